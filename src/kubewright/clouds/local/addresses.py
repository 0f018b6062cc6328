"""Allocate machines' addresses, and the cluster's ports on the host."""

from __future__ import annotations

import json
import socket
import zlib
from ipaddress import IPv4Interface, IPv4Network
from pathlib import Path

from kubewright.clouds.local.home import Home
from kubewright.errors import Conflict
from kubewright.spec.model.cluster import ClusterSpec

Ports = dict[str, int | str]
"""From the host's port to a port of the nodes, or to `api`."""

# Below the ports that Linux picks for outgoing connections.
_API_PORTS = range(20000, 32768)


def gateway(cluster: ClusterSpec) -> IPv4Interface:
    network = IPv4Network(cluster.network_cidr)
    return IPv4Interface((network[1], network.prefixlen))


def machine_address(cluster: ClusterSpec, slot: int) -> str:
    return str(gateway(cluster).ip + 1 + slot)


def pod_range(cluster: ClusterSpec, slot: int) -> str:
    return f"{IPv4Network(cluster.pod_cidr)[slot * 256]}/24"


def desired_ports(cluster: ClusterSpec, api_port: str) -> Ports:
    ports: Ports = {str(each.host_port): each.node_port for each in cluster.local.ports}
    return ports | {api_port: "api"}


def choose_api_port(name: str, cluster: ClusterSpec, parent: Path) -> int:
    """Return a free port.

    The search starts from the name, so that a preview shows the port that the apply takes.
    """
    reserved = {each.host_port for each in cluster.local.ports}
    for directory in parent.glob("*"):
        reserved.update(map(int, saved_ports(Home(directory)) or ()))
    start = zlib.crc32(name.encode()) % len(_API_PORTS)
    candidates: list[int] = [*_API_PORTS[start:], *_API_PORTS[:start]]
    return next(port for port in candidates if port not in reserved and is_free(port))


def saved_ports(home: Home) -> Ports | None:
    if not home.ports.exists():
        return None
    ports: Ports = json.loads(home.ports.read_bytes())
    return ports


def is_free(port: int) -> bool:
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError:
        return False
    return True


def port_conflict(port: str, ports: Ports) -> Conflict:
    field = "spec.local.apiPort" if ports[port] == "api" else "spec.local.ports"
    return Conflict(
        f"Something else on this machine listens on 127.0.0.1:{port}.",
        fix=f"Stop it, or choose another port in {field}.",
    )
