"""Keep control-plane hosts findable: by each other, by workers and from outside."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path

from kubewright.files import write_atomically
from kubewright.node.agent.host import Host
from kubewright.node.agent.platform import HostInfo
from kubewright.node.agent.store_layout import SERVING_FILE, ApiServers
from kubewright.node.config.machine import API_PORT, MachineConfig, peer_host
from kubewright.node.probes import answers

_HOSTS = Path("/etc/hosts")


def write_hosts(hosts: Sequence[HostInfo]) -> None:
    """Put each etcd member's address in /etc/hosts."""
    lines = sorted(
        f"{each.address} {peer_host(each.etcd_member)}\n" for each in hosts if each.etcd_member
    )
    before = _HOSTS.read_text()
    after = re.sub(rf"(?m)^.*{re.escape(peer_host(''))}\n", "", before.rstrip("\n") + "\n")
    if (after := after + "".join(lines)) != before:
        write_atomically(_HOSTS, after.encode(), 0o644)


class Peers:
    def __init__(self, host: Host, config: MachineConfig) -> None:
        self._host, self._config = host, config
        self._published: list[HostInfo] = []
        self.is_leader = False
        """Whether this host runs the tasks that only one of them should."""

    def refresh(self) -> None:
        """Find the ready API servers, elect the first by name, and have it publish the list."""
        host, hosts = self._host, self._host.platform.control_plane()
        write_hosts(hosts)
        ready = [each for each in hosts if answers(f"https://{each.address}:{API_PORT}/readyz")]
        ready.sort(key=lambda each: each.name)
        self.is_leader = bool(ready) and ready[0].name == host.name
        content = ApiServers(
            {each.name: each.address for each in ready},
            [each.name for each in ready if each.deregistered],
        ).to_json()
        stored = blob.content if (blob := host.store.read(SERVING_FILE)) else b""
        # A host that is cut off sees nobody, and may only take back what it said of itself.
        if content != stored and (self.is_leader or (not ready and host.name.encode() in stored)):
            host.store.write(SERVING_FILE, content)
        in_service = [each for each in ready if not each.deregistered] or ready
        if self.is_leader and in_service != self._published:
            host.platform.publish_api_servers(self._config, in_service)
        self._published = in_service if self.is_leader else []
