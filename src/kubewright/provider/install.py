"""Install the provider's executable: a shim that runs `kubewright` from PATH."""

from __future__ import annotations

import platform
from pathlib import Path

from kubewright.files import write_atomically
from kubewright.provider.kops.names import EARLIER, FORK, LATEST
from kubewright.version import __version__

NAMESPACE = "terraform.local/kubewright"
DEFAULT_DIRECTORY = Path("~/.terraform.d/plugins")
RELEASES = (("kubewright", __version__), ("kops", FORK), ("kops", LATEST), ("kops", EARLIER))

_GO_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}
# Lock files hold this text's hash, so it must not depend on the machine, nor change within a
# version. Terraform shows a plugin's standard output, and hides the shell's own complaint.
_SHIM = """#!/bin/sh
command -v kubewright >/dev/null || {{ echo "kubewright is not on PATH. Add its folder."; exit 1; }}
exec kubewright provider serve {name} {version}
"""


def install(mirror: Path) -> list[tuple[str, str]]:
    """Install the shims, and return each provider's source address and version."""
    machine = platform.machine()
    target = f"{platform.system().lower()}_{_GO_ARCHITECTURES.get(machine, machine)}"
    for name, version in RELEASES:
        directory = mirror / NAMESPACE / name / version / target
        shim = _SHIM.format(name=name, version=version).encode()
        write_atomically(directory / f"terraform-provider-{name}_v{version}", shim, 0o755)
    return [(f"{NAMESPACE}/{name}", version) for name, version in RELEASES]
