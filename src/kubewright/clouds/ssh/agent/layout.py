"""The files on a host that both the operator and the agent use. Their paths may not change."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass, fields
from typing import Self

from kubewright.node.config.machine import ETC, ETCD_DISK

HOME = "/opt/kubewright"
RELEASES = f"{HOME}/releases"
"""Each directory in it is named after its content, and appears whole."""
SETTINGS = "/etc/kubewright"
IDENTITY = f"{SETTINGS}/boot.json"
DIRECTORIES_BEFORE = f"{SETTINGS}/directories-before"
"""Those in `OWNED` that were there before the cluster, such as mount points."""
INSTALLED = f"{SETTINGS}/installed.json"
PEERS = f"{SETTINGS}/peers.json"
SYNCED = f"{SETTINGS}/synced"
"""The digests of the peers and of etcd's settings, as last pushed."""
STATE = "/var/lib/kubewright"
STORE = f"{STATE}/store"
BACKUPS = f"{STORE}/backups"
RUN = "/run/kubewright"
BOOTED = f"{RUN}/booted"
"""When the daemons were started: the time, and the host's uptime. It is absent while they stop."""
STATUS = f"{RUN}/status.json"

OWNED = (
    ETC,
    "/etc/cni",
    "/etc/containerd",
    "/opt/cni",
    "/opt/containerd",
    "/var/lib/cni",
    "/var/lib/containerd",
    "/var/lib/kubelet",
    ETCD_DISK,
    "/var/log/containers",
    "/var/log/pods",
    STATE,
    HOME,
    SETTINGS,
)
"""Directories that must hold no file before the cluster, and that a reset empties in this order."""

REMOVED_HOSTS = "kubewright-removed-hosts"
"""A ConfigMap in kube-system. It has the id of each host that left without being reset."""
REPLACED = "replaced"
"""The value there for a host whose name another machine has now."""

VXLAN_PORT = 8472


@dataclass(frozen=True)
class JsonRecord:
    def to_json(self) -> str:
        return json.dumps(asdict(self), sort_keys=True)

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        """Fields that a later release adds are ignored, because hosts outlive releases."""
        data = json.loads(text)
        return cls(**{each.name: data[each.name] for each in fields(cls) if each.name in data})


@dataclass(frozen=True)
class Identity(JsonRecord):
    """Which cluster a host belongs to, and as what. It is written first, and removed last."""

    cluster: str
    cluster_id: str
    name: str
    id: str
    address: str
    pod_range: str
    mtu: int
    store: str = f"file://{STORE}"


@dataclass(frozen=True)
class Installed(JsonRecord):
    digest: str
    keys: str
    """The stamp of the keyring that its daemons started with."""
    releases: list[str]


@dataclass(frozen=True)
class Peers(JsonRecord):
    hosts: dict[str, dict[str, str]]
    """By name: `address`, `subnet`, `podRange`, and `idDigest`."""
    etcd_members: list[str]
    api_servers: list[str]
    """The names of those that nodes may use, which leaves out a dead one that is leaving."""
    api_names: list[str]
    """The names and addresses that every API server's certificate has."""
    always_vxlan: bool


@dataclass(frozen=True)
class Status(JsonRecord):
    uptime: float
    """The host's uptime when this was written."""
    serving: bool
    failing: list[str]
