"""Put a node's settings into effect and start its units, once their files are written."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path

from kubewright.node.agent.platform import HostPlatform
from kubewright.node.commands import run
from kubewright.node.config.machine import BIN, STATIC_PODS, MachineConfig

ACTIVATED = Path("/opt/kubewright/system-activated")


def activate(config: MachineConfig, platform: HostPlatform) -> None:
    """Apply the settings on the first boot. On later ones, systemd has read the files itself."""
    if ACTIVATED.exists():
        return
    Path(STATIC_PODS).mkdir(parents=True, exist_ok=True)
    # Hooks that were written for kOps call it there.
    with suppress(FileExistsError):
        Path("/usr/bin/ctr").symlink_to(f"{BIN}/ctr")
    for name in ("systemd-modules-load", "systemd-sysctl"):
        run("systemctl", "restart", name, tolerated=(1,))
    for name in config.settings["disabledUnits"]:
        # Either fails if the image has no such unit.
        run("systemctl", "stop", "--", name, tolerated=(5,))
        run("systemctl", "disable", "--", name, tolerated=(1,))
    platform.prepare_network(config)
    ACTIVATED.touch()
