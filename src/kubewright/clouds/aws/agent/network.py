"""Keep the operating system from configuring the ENIs that a CNI attaches for pods."""

from __future__ import annotations

import json
from pathlib import Path

from kubewright.errors import KubewrightError
from kubewright.node.commands import run

_SECONDARY_ENIS = Path("/etc/systemd/network/75-kubewright-enis.network")

_ENI_MANAGERS = ("policy-routes@*", "refresh-policy-routes@*", "nm-cloud-setup.*")


def release_secondary_enis(address: str) -> None:
    """Leave only the ENI that has this address to systemd-networkd."""
    # The CNI has not run yet, so they have taken no pod's address that we would have to remove.
    run("systemctl", "stop", *_ENI_MANAGERS)
    _SECONDARY_ENIS.write_text(_unmanaged_enis(_interface_of(address)))


def _interface_of(address: str) -> str:
    """Find an interface by its address, since its name depends on the instance type."""
    for interface in json.loads(run("ip", "-json", "address")):
        if any(each.get("local") == address for each in interface.get("addr_info", ())):
            return str(interface["ifname"])
    raise KubewrightError(f"no network interface has the instance's address, {address}")


def _unmanaged_enis(primary: str) -> str:
    """Return a .network file that keeps networkd, and so DHCP, off every ENI but the primary."""
    # A negated Name= would still match the primary ENI by one of its alternative names.
    match = f"Driver=ena ixgbevf vif\nProperty=!INTERFACE={primary}"
    return f"[Match]\n{match}\n\n[Link]\nUnmanaged=yes\n"
