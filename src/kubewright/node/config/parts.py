"""Building blocks shared by the components of a machine."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from ipaddress import ip_network
from typing import Any

from kubewright.node.config.machine import API_PORT, BIN, ETC, PKI, Certificate, Daemon, File
from kubewright.spec.model.cluster import ClusterSpec
from kubewright.spec.model.components.shared import ComponentWithRequests
from kubewright.spec.quantities import parse_quantity

API_ANSWERS = "/livez/ping"
"""A health check that passes before /readyz, which also waits for the built-in RBAC roles."""
LOCAL_API = f"https://127.0.0.1:{API_PORT}"


@dataclass(frozen=True)
class Parts:
    files: list[File] = field(default_factory=list)
    daemons: list[Daemon] = field(default_factory=list)
    certificates: list[Certificate] = field(default_factory=list)

    def __add__(self, other: Parts) -> Parts:
        return Parts(
            self.files + other.files,
            self.daemons + other.daemons,
            self.certificates + other.certificates,
        )


def command(binary: str, *layers: Mapping[str, str]) -> list[str]:
    """Return a binary's command line.

    Later layers of flags override earlier ones, but gates add up.
    """
    flags: dict[str, str] = {}
    gates: dict[str, str] = {}
    for layer in layers:
        flags.update(layer)
        pairs = filter(None, layer.get("feature-gates", "").split(","))
        gates.update((pair.partition("=")[0], pair) for pair in pairs)
    if gates:
        flags["feature-gates"] = ",".join(sorted(gates.values()))
    return [f"{BIN}/{binary}", *(f"--{name}={value}" for name, value in sorted(flags.items()))]


def json_file(path: str, data: Mapping[str, Any], *, is_template: bool = False) -> File:
    """Return a file of JSON, which is YAML too, and quotes every string."""
    return File(path, json.dumps(data, indent=2, sort_keys=True) + "\n", is_template=is_template)


def unit_limits(daemon: str, component: ComponentWithRequests) -> Parts:
    """Return a systemd drop-in with a component's cpuLimit and memoryLimit, if it has any."""
    lines = []
    if component.cpu_limit:
        lines.append(f"CPUQuota={math.ceil(parse_quantity(component.cpu_limit) * 100)}%\n")
    if component.memory_limit:
        lines.append(f"MemoryMax={math.ceil(parse_quantity(component.memory_limit))}\n")
    path = f"/etc/systemd/system/{daemon}.service.d/limits.conf"
    return Parts([File(path, "[Service]\n" + "".join(lines))] if lines else [])


def kubeconfig_path(name: str) -> str:
    return f"{ETC}/{name}.conf"


def api_client(name: str, server: str, user: str, *groups: str) -> Parts:
    """Return a client certificate and the kubeconfig that presents it."""
    kubeconfig = {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [
            {
                "name": "cluster",
                "cluster": {"server": server, "certificate-authority": f"{PKI}/ca.crt"},
            }
        ],
        "users": [
            {
                "name": name,
                "user": {
                    "client-certificate": f"{PKI}/{name}.crt",
                    "client-key": f"{PKI}/{name}.key",
                },
            }
        ],
        "contexts": [{"name": name, "context": {"cluster": "cluster", "user": name}}],
        "current-context": name,
    }
    return Parts(
        files=[json_file(kubeconfig_path(name), kubeconfig)],
        certificates=[Certificate(name, "kubernetes", user, ["client"], list(groups))],
    )


def api_service_address(cluster: ClusterSpec) -> str:
    return str(ip_network(cluster.service_cluster_ip_range)[1])


def dns_service_address(cluster: ClusterSpec) -> str:
    return str(ip_network(cluster.service_cluster_ip_range)[10])
