"""A managed cluster and its pools, in the manifest's terms."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from kubewright.errors import TemporaryError

Settings = dict[str, Any]
"""Values as a manifest has them, by their dotted path below `spec`. What is unset is absent."""

Operation = Callable[[], str | None]
"""Polled: says what it still waits for, or None once it is done. Raises the cloud's own error."""


def in_turn(*starts: Callable[[], Operation]) -> Operation:
    """Start the first operation now, and each of the others once the one before it is done."""
    running, waiting = starts[0](), list(starts[1:])

    def pending_reason() -> str | None:
        nonlocal running
        while not (reason := running()) and waiting:
            running = waiting[0]()
            del waiting[0]
        return reason

    return pending_reason


def done() -> None:
    """Poll a write that takes effect at once, and so has nothing to wait for."""


class Busy(TemporaryError):
    """The cloud did not take the request: it is throttling, or another operation is under way."""


@dataclass(frozen=True)
class Setting:
    default: Any = None
    """What holds when the spec is silent. None leaves it to the cloud, and compares nothing."""
    fixed: bool = False
    """Whether only a new pool, or a new cluster, can have another value."""
    safe_default: Any = None
    """What takes the place of `default` in a cluster that has the safe defaults."""
    once_removed: Any = None
    """What holds when the spec is silent, and once had the field."""
    fixed_once_set: bool = False
    change_with: str = ""
    """For a fixed setting that the cloud can change by disrupting nodes, the command that does."""
    after_upgrade: bool = False
    """Whether its new value may need the new version of the control plane."""
    secret: bool = False
    """Whether a plan shows only a digest of it."""


LOGS, WINDOW, SECRETS_KEY = "controlPlaneLogs", "maintenanceWindow", "secretsEncryptionKey"
NETWORK_POLICY, PRIVATE_NODES, MAX_PODS = "networkPolicy", "privateNodes", "kubelet.maxPods"
MAX_SURGE, MAX_UNAVAILABLE = "rollingUpdate.maxSurge", "rollingUpdate.maxUnavailable"
ZONAL_POOL = {
    "machineType": Setting(fixed=True),
    "zones": Setting(fixed=True),
    "rootVolumeSize": Setting(fixed=True),
    "rootVolumeType": Setting(fixed=True),
    "spot": Setting(False, fixed=True),
    "imageType": Setting(fixed=True),
    MAX_PODS: Setting(fixed=True),
    PRIVATE_NODES: Setting(fixed=True),
    MAX_SURGE: Setting(),
    MAX_UNAVAILABLE: Setting(),
    "nodeLabels": Setting({}),
    "taints": Setting([]),
    "cloudLabels": Setting({}),
}
"""What a pool has on both GKE and AKS."""


@dataclass(frozen=True)
class Status:
    busy: str = ""
    """The operation under way, if any. An autoscaler's work does not count."""
    failure: str = ""
    """In the cloud's own words."""
    resume: str = ""
    """If an operator aborted its last operation, the command that resumes it."""
    start: str = ""
    """If an operator stopped it, the command that starts it."""


@dataclass(frozen=True)
class Pool:
    """A node pool as the spec asks for it."""

    name: str
    group: str
    settings: Settings
    size: int
    """What it starts with."""
    replaces: LivePool | None = None
    """The pool that it succeeds, from which it takes every setting that the spec does not name."""


@dataclass(frozen=True)
class LivePool:
    name: str
    version: str
    size: int | None
    """The number of nodes asked for, if the cloud tells."""
    settings: Settings
    status: Status = Status()
    creation_failed: bool = False
    """Whether its creation failed, so that only a new pool can help."""
    zone_sizes: tuple[int, ...] = ()
    """The number of nodes in each zone, on a cloud that resizes a pool by zone."""
    raw: Any = field(default=None, repr=False, compare=False)
    as_request: Mapping[str, Any] = field(default_factory=dict, repr=False, compare=False)
    """Its description with the keys of the request that creates it, which `overrides` name."""
    has_own_image: bool = False
    """Whether it runs an image of the user's, which the cloud cannot upgrade."""


@dataclass(frozen=True)
class LiveCluster:
    id: str
    """Differs from that of any other cluster that has had its name."""
    version: str
    """As 1.33 or 1.33.4, with no suffix."""
    settings: Settings
    status: Status = Status()
    raw: Any = field(default=None, repr=False, compare=False)
    as_request: Mapping[str, Any] = field(default_factory=dict, repr=False, compare=False)


@dataclass(frozen=True)
class Connection:
    server: str
    ca: str
    """As PEM."""
