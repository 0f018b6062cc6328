"""Install the packages that a node needs and its image lacks, and the user's."""

from __future__ import annotations

import shutil
from collections.abc import Sequence
from pathlib import Path

from kubewright.node.commands import run

_SCRIPT = "/opt/kubewright/agent/install-packages.sh"
_DONE = Path("/opt/kubewright/packages-installed")
_FROM_APT = {"iptables": "iptables", "nft": "nftables"}
_FROM_DNF = _FROM_APT | {"iptables": "iptables-nft"}


def missing_packages(commands: Sequence[str]) -> list[str]:
    providers = _FROM_APT if shutil.which("apt-get") else _FROM_DNF
    return [providers[command] for command in commands if not shutil.which(command)]


def install_packages(commands: Sequence[str], desired: Sequence[str]) -> None:
    """Install them once, so that a reboot does not depend on the distribution's repositories."""
    if not _DONE.exists():
        if packages := sorted({*missing_packages(commands), *desired}):
            run("bash", _SCRIPT, *packages)
        _DONE.touch()
