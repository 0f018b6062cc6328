"""Render an add-on's chart into objects."""

from __future__ import annotations

import base64
import json
import tempfile
from pathlib import Path
from typing import Any

from kubewright.applier.documents import read_objects, with_data_only
from kubewright.kube.client import Object
from kubewright.node.agent.downloads import mirrored_chart
from kubewright.node.agent.images import ImageMirror, add_environment
from kubewright.node.commands import run
from kubewright.node.config.machine import BIN
from kubewright.spec.yaml.origin import Origin

Release = dict[str, Any]
"""An entry of the store's charts file, as `addons.releases.for_agent` writes it."""


def render(
    name: str, release: Release, kubernetes: str, mirror: str | None, helm: str = f"{BIN}/helm"
) -> list[Object]:
    """Return the objects of a chart, as `helm template` gives them without asking the cluster."""
    with tempfile.TemporaryDirectory() as directory:
        (values := Path(directory, "values.json")).write_text(json.dumps(release["values"]))
        flags = [f"--namespace={release['namespace']}", f"--kube-version={kubernetes}"]
        flags += [f"--api-versions={each}" for each in api_versions(kubernetes)]
        flags += ["--include-crds", "--no-hooks", f"--values={values}"]
        text = run(helm, "template", name, *source(release, mirror), *flags)
    objects = list(map(with_data_only, read_objects(text, Origin.CHART)))
    ImageMirror(**release.get("imageMirror", {})).rewrite(objects)
    add_environment(objects, release.get("environment", {}))
    return objects


def source(release: Release, mirror: str | None) -> list[str]:
    """Return the arguments that tell Helm where a chart is."""
    chart, version, repository = release["chart"], release["version"], release["repository"]
    if mirror:
        return [mirrored_chart(chart, version, mirror)]
    if repository.startswith("oci://"):
        return [f"{repository}/{chart}", f"--version={version}"]
    return [chart, f"--repo={repository}", f"--version={version}"]


def api_versions(kubernetes: str) -> list[str]:
    """Return the kinds that charts ask about and this version serves. Helm alone knows none."""
    minor = int(kubernetes.split(".")[1])
    return ["storage.k8s.io/v1/VolumeAttributesClass"] if minor >= 34 else []


def with_secret(release: Release, secret: Object) -> Release:
    """Return the release with the contents of its generated Secret among its values."""
    section, keys = release["secret"]["section"], release["secret"]["keys"]
    kept = {value: base64.b64decode(secret["data"][key]).decode() for value, key in keys.items()}
    return {**release, "values": release["values"] | {section: kept}}
