"""Keep control-plane hosts findable: by each other, by workers and from outside."""

from __future__ import annotations

import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import compress
from pathlib import Path

from kubewright.files import write_atomically
from kubewright.node.agent.certificates import LOAD_BALANCER
from kubewright.node.agent.host import Host
from kubewright.node.agent.platform import HostInfo
from kubewright.node.agent.store_layout import SERVING_FILE, ApiServers
from kubewright.node.config.machine import MachineConfig, peer_host
from kubewright.node.probes import api_is_ready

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


def _ready(hosts: Sequence[HostInfo]) -> list[HostInfo]:
    """Ask them side by side, since each that is down takes seconds."""
    with ThreadPoolExecutor(8) as pool:
        answers = pool.map(api_is_ready, (each.address for each in hosts))
        return sorted(compress(hosts, answers), key=lambda each: each.name)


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
        ready = _ready(hosts)
        self.is_leader = bool(ready) and ready[0].name == host.name
        others = _ready(host.platform.api_servers()) if self.is_leader else []
        content = ApiServers(
            {each.name: each.address for each in ready},
            [each.name for each in ready + others if each.deregistered],
            {each.name: each.address for each in others},
            LOAD_BALANCER.read_text() if others else "",
        ).to_json()
        stored = blob.content if (blob := host.store.read(SERVING_FILE)) else b""
        # A host that is cut off sees nobody, and may only take back what it said of itself.
        if content != stored and (self.is_leader or (not ready and host.name.encode() in stored)):
            host.store.write(SERVING_FILE, content)
        in_service = [each for each in ready + others if not each.deregistered] or ready
        if self.is_leader and in_service != self._published:
            host.platform.publish_api_servers(self._config, in_service)
        self._published = in_service if self.is_leader else []
