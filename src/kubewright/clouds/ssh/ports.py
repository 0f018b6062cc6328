"""Find the ports that are closed between hosts. A new host listens on its own for a moment."""

from __future__ import annotations

import subprocess
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from ipaddress import IPv4Interface
from weakref import WeakKeyDictionary

from kubewright.clouds.ssh.agent.layout import VXLAN_PORT
from kubewright.clouds.ssh.connection import Connection, ScriptFailed
from kubewright.clouds.ssh.hosts import SeenHost, on_each
from kubewright.node.config.machine import API_PORT, CLIENT_PORTS, JOIN_PORT, PEER_PORTS
from kubewright.spec.manifest import Manifest
from kubewright.spec.model.cluster import ClusterSpec
from kubewright.spec.model.networking import BUILT_IN
from kubewright.spec.model.roles import Role

_KUBELET_PORT = 10250
_ETCD = {PEER_PORTS["main"]: "etcd", CLIENT_PORTS["main"]: "etcd"}
_FOR_WORKERS = {API_PORT: "the API", JOIN_PORT: "renewing certificates"}
_CONNECT_SECONDS = 3
# The end of its input ends it, and so does the end of the connection.
_LISTEN = """\
systemd-socket-activate {tcp} --accept --inetd true >/dev/null 2>&1 & pids=$!
{udp}
for try in $(seq 100); do
    [ "$(ss -Hlntu 'src {address} and ( {filter} )' | wc -l)" -lt {count} ] || break; sleep 0.02
done
echo listening
read -r done || true
kill $pids 2>/dev/null || true
"""
_RECEIVE = (
    "systemd-socket-activate --datagram -l {address}:{port} "
    """sh -c 'exec cat <&3' 2>/dev/null & pids="$pids $!\""""
)
_Port = tuple[str, int]


@dataclass(frozen=True)
class _Probe:
    source: str
    target: str
    address: str
    protocol: str
    port: int

    @property
    def mark(self) -> str:
        return f"{self.source},{self.target},{self.protocol},{self.port}"

    @property
    def script(self) -> str:
        device = f"/dev/{self.protocol}/{self.address}/{self.port}"
        if self.protocol == "udp":
            # Three, since the first may wait for ARP.
            return f"bash -c 'for try in 1 2 3; do echo {self.mark} >{device}; sleep 0.1; done' &"
        return f"timeout {_CONNECT_SECONDS} bash -c ': >{device}' && echo {self.mark} &"


# An apply checks more than once.
_passed: WeakKeyDictionary[Connection, set[_Probe]] = WeakKeyDictionary()


def listened_on(spec: ClusterSpec, *, control_plane: bool) -> dict[_Port, str]:
    """Return what needs each port of a host."""
    tcp = {_KUBELET_PORT: "the kubelet", 10248: "the kubelet", API_PORT: "the API"}
    if spec.kube_proxy.enabled:
        tcp |= {10249: "kube-proxy", 10256: "kube-proxy"}
    if control_plane:
        tcp |= _ETCD | _FOR_WORKERS | {10257: "the controller manager", 10259: "the scheduler"}
    found = {("tcp", port): use for port, use in tcp.items()}
    return found | {("udp", port): "the pod network" for port in _tunnel_ports(spec)}


def _tunnel_ports(spec: ClusterSpec) -> list[int]:
    cilium, calico = spec.networking.cilium, spec.networking.calico
    if spec.pod_network == BUILT_IN:
        return [VXLAN_PORT]
    if cilium is not None:
        return [51871 if cilium.enable_encryption else VXLAN_PORT]
    if calico is not None and calico.wireguard_enabled:
        return [51820]
    return [4789] if calico and calico.encapsulation_mode == "vxlan" else []


def closed_ports(
    manifest: Manifest, hosts: Sequence[SeenHost], addresses: Mapping[str, IPv4Interface]
) -> Iterator[tuple[str, tuple[str, str]]]:
    """Yield each host that others cannot reach, with the fault and its fix.

    Only connections from or to a new host are tried, and UDP only towards one.
    """
    usable = {each.name: each for each in hosts if each.name in addresses}
    connections = {name: each.connection for name, each in usable.items() if each.connection}
    probes = {
        probe
        for probe in _probes(manifest, usable, addresses)
        if probe not in _passed.get(connections[probe.target], ())
    }
    heard = _try(probes, usable, connections) if probes else set()
    closed: dict[str, dict[_Port, list[str]]] = defaultdict(lambda: defaultdict(list))
    for probe in sorted(probes, key=lambda each: (each.protocol, each.port, each.source)):
        if probe.mark in heard:
            _passed.setdefault(connections[probe.target], set()).add(probe)
        else:
            closed[probe.target][probe.protocol, probe.port].append(probe.source)
    for name, by_port in closed.items():
        ports = ", ".join(f"{protocol.upper()} {port}" for protocol, port in by_port)
        sources = ", ".join(sorted({each for found in by_port.values() for each in found}))
        fix = (
            f"Open them to the other hosts and to the pods, {manifest.cluster.pod_cidr}, in its "
            "firewall and in any between them. Kubewright changes no firewall's settings."
        )
        yield name, (f"cannot be reached at {addresses[name].ip} on {ports} from {sources}", fix)


def _probes(
    manifest: Manifest, hosts: Mapping[str, SeenHost], addresses: Mapping[str, IPv4Interface]
) -> Iterator[_Probe]:
    spec = manifest.cluster
    control_plane = {
        name
        for name, each in hosts.items()
        if manifest.groups[each.group].role is Role.CONTROL_PLANE
    }
    new = [name for name, each in hosts.items() if each.is_new]
    for source, target in {pair for a in new for b in hosts if a != b for pair in ((a, b), (b, a))}:
        seen = hosts[target]
        tcp = {_KUBELET_PORT} if source in control_plane else set()
        if target in control_plane:
            tcp |= {*_ETCD, API_PORT} if source in control_plane else {*_FOR_WORKERS}
        is_direct = spec.pod_network == BUILT_IN and not spec.ssh.vxlan
        is_direct &= addresses[source].network == addresses[target].network
        udp = [] if is_direct or not seen.is_new else _tunnel_ports(spec)
        # One whose daemons are down says nothing of its firewall.
        is_up = (
            seen.status
            and not seen.status.failing
            and (seen.status.serving or target not in control_plane)
        )
        for protocol, numbers in (("tcp", tcp), ("udp", udp)) if seen.is_new or is_up else ():
            for port in numbers:
                yield _Probe(source, target, str(addresses[target].ip), protocol, port)


def _try(
    probes: set[_Probe], hosts: Mapping[str, SeenHost], connections: Mapping[str, Connection]
) -> set[str]:
    """Return the marks of the probes that got through."""
    heard: set[str] = set()
    with suppress(ScriptFailed), ExitStack() as stack:
        listeners = [
            stack.enter_context(
                connections[name].session(
                    _listener([each for each in probes if each.target == name]), subprocess.PIPE
                )
            )
            for name in sorted({each.target for each in probes if hosts[each.target].is_new})
        ]
        outputs = [each.stdout for each in listeners if each.stdout]
        for output in outputs:
            next((line for line in output if line == b"listening\n"), None)

        def send(name: str) -> str:
            lines = [each.script for each in probes if each.source == name]
            return connections[name].query("\n".join([*lines, "wait"]))

        heard.update(" ".join(on_each(send, {each.source for each in probes})).split())
        for listener in listeners:
            assert listener.stdin
            listener.stdin.close()
        for output in outputs:
            with output:
                heard.update(output.read().decode(errors="replace").split())
    return heard


def _listener(probes: Sequence[_Probe]) -> str:
    address = probes[0].address
    tcp = {_KUBELET_PORT, *(each.port for each in probes if each.protocol == "tcp")}
    udp = {each.port for each in probes if each.protocol == "udp"}
    return _LISTEN.format(
        address=address,
        tcp=" ".join(f"-l {address}:{port}" for port in tcp),
        udp="\n".join(_RECEIVE.format(address=address, port=port) for port in udp),
        filter=" or ".join(f"sport = :{port}" for port in tcp | udp),
        count=len(tcp) + len(udp),
    )
