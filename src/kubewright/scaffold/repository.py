"""Write the repository that `init` creates."""

from __future__ import annotations

import re
import string
from importlib.resources import files
from pathlib import Path

from kubewright.errors import Conflict, KubewrightError
from kubewright.files import write_atomically
from kubewright.registry import CLOUDS, descriptor_of, has_feature
from kubewright.registry.features import Feature
from kubewright.spec.model.values import choose
from kubewright.version import __version__

_FILES = {
    "README.md": "README.md",
    "cluster.yaml": "cluster.yaml",
    "services/hello/kustomization.yaml": "services/hello/kustomization.yaml",
    "services/hello/hello.yaml": "services/hello/hello.yaml",
    ".github/workflows/kubewright.yaml": "github/kubewright.yaml",
    ".gitignore": "gitignore",
}
_GROUP = """\
---
apiVersion: kubewright/v1
kind: InstanceGroup
metadata:
  name: {}
spec: {}"""
_INSTALL = """\
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - name: Install Kubewright
        run: |
          cd "$(mktemp -d -p "$RUNNER_TEMP")"
          git clone --quiet -- "${SOURCE:?Set the variable KUBEWRIGHT_SOURCE: see README.md}" .
          git checkout --quiet "${COMMIT:?Set the variable KUBEWRIGHT_COMMIT: see README.md}" --
          pip install -c constraints.txt '.[%%cloud]'
        env:
          SOURCE: ${{ vars.KUBEWRIGHT_SOURCE }}
          COMMIT: ${{ vars.KUBEWRIGHT_COMMIT }}"""
_PRIVATE_ONLY = """
      - name: Refuse a public repository
        if: ${{ !github.event.repository.private }}
        run: |
          echo "::error::Anyone's fork can run code on this runner. Make the repository private."
          exit 1"""


class _Template(string.Template):
    # Workflows and Terraform both have their own use for $.
    delimiter = "%%"


_OWN_CONTROL_PLANE = "  instanceGroups:\n    control-plane: {role: ControlPlane}\n"


def write_repository(directory: Path, cloud: str, *, terraform: bool) -> list[str]:
    """Write a new repository for the cloud, and return the paths of its files."""
    if cloud not in CLOUDS:
        raise KubewrightError(f"--cloud: {cloud!r} is not supported.", fix=choose(cloud, CLOUDS))
    sources = _FILES | ({"main.tf": "main.tf"} if terraform else {})
    if taken := [name for name in sources if (directory / name).exists()]:
        raise Conflict(
            f"{directory} already has {', '.join(taken)}.",
            fix="Move that away, or name a new directory.",
        )
    name = "-".join(re.findall("[a-z0-9]+", directory.resolve().name.lower()[:30])) or "platform"
    values = _template_values(name, cloud)
    for path, source in sources.items():
        text = files(__package__).joinpath(f"templates/{source}").read_text("utf-8")
        write_atomically(directory / path, _Template(text).substitute(values).encode(), 0o644)
    return list(sources)


def _template_values(name: str, cloud: str) -> dict[str, str]:
    starter, setup = descriptor_of(cloud).starter, descriptor_of(cloud).starter.setup
    is_managed = has_feature(cloud, Feature.MANAGED)
    if is_managed:
        setup += "\nThe workflow also needs the credentials of the state store."
    return {
        # A GKE cluster's name must start with a letter.
        "name": f"k{name}" if has_feature(cloud, Feature.GKE) and name[0].isdigit() else name,
        "cloud": cloud,
        "version": __version__,
        "cluster": f"  cloudProvider: {cloud}{starter.cluster_fields}",
        "groups": "\n".join(_GROUP.format(group, spec) for group, spec, _ in starter.groups),
        "staging": "\n".join(f"    {group}: {edit}" for group, _, edit in starter.groups if edit),
        "local": _OWN_CONTROL_PLANE if is_managed else "",
        "runner": "[self-hosted, linux]"
        if starter.self_hosted_runner
        else "${{ vars.RUNNER || 'ubuntu-latest' }}",
        "guard": _PRIVATE_ONLY if starter.self_hosted_runner else "",
        "install": _Template(_INSTALL).substitute(cloud=cloud),
        "preview_login": _Template(starter.login_steps).substitute(job="PREVIEW_"),
        "apply_login": _Template(starter.login_steps).substitute(job=""),
        "needs": setup,
    }
