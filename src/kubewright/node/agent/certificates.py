"""Issue certificates on the control plane, and install them on any host."""

from __future__ import annotations

from datetime import UTC, datetime
from pathlib import Path

from kubewright.errors import TemporaryError
from kubewright.files import write_atomically
from kubewright.node.agent.host import Host
from kubewright.node.agent.platform import HostInfo, HostReport
from kubewright.node.config.machine import PKI, Facts, MachineConfig
from kubewright.node.credentials import RENEW_WITHIN, credentials
from kubewright.pki.certificates import dns_names, expiry
from kubewright.pki.keyring import Keyring
from kubewright.store.keys import KEYRING

KUBELET_CERTIFICATE = Path(PKI, "kubelet.crt")
# The name that the API server's certificate was issued for.
LOAD_BALANCER = Path("/etc/kubewright/load-balancer")


def are_due() -> bool:
    return (
        not KUBELET_CERTIFICATE.exists()
        or expiry(KUBELET_CERTIFICATE.read_text()) - datetime.now(UTC) < RENEW_WITHIN
    )


def lack_name(load_balancer: str) -> bool:
    """Return whether this API server's certificate is from before the load balancer was made."""
    names = dns_names(Path(PKI, "apiserver.crt").read_text())
    return bool(load_balancer) and load_balancer not in names


def install(files: dict[str, str]) -> None:
    """Write the files.

    The kubelet's certificate goes last, since its presence stands for them all.
    """
    for path in sorted(files, key=lambda path: path == str(KUBELET_CERTIFICATE)):
        write_atomically(Path(path), files[path].encode())


def issue(host: Host, holder: HostInfo, config: MachineConfig, facts: Facts) -> dict[str, str]:
    """Issue any host's certificates, and report that to the platform.

    Only the control plane can.
    """
    keyring = Keyring.from_json(host.store_key.open_file(host.stored(KEYRING)))
    files = credentials(config, facts, keyring, datetime.now(UTC))
    # Daemons read the CAs that they trust only once, so a renewal leaves the first stamp.
    stamp = holder.keys_stamp or keyring.stamp
    host.platform.report(holder.name, HostReport(stamp, expiry(files[str(KUBELET_CERTIFICATE)])))
    return files


def issue_own(host: Host, config: MachineConfig, facts: Facts) -> None:
    """Issue this control-plane host's certificates if they are due, or the load balancer is new."""
    named = LOAD_BALANCER.read_text() if LOAD_BALANCER.exists() else None
    name = host.platform.load_balancer_name(config)
    if not are_due() and named is not None and name in (None, named):
        return
    if name is None:
        raise TemporaryError("the API's load balancer does not exist")
    holder = host.platform.find_host(host.name) or host.info
    install(issue(host, holder, config, {**facts, "load_balancer": name}))
    write_atomically(LOAD_BALANCER, name.encode())
