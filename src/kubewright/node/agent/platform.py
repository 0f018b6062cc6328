"""What a cloud provides to the agent on its hosts.

A cloud subclasses `HostPlatform`, and names the class in its agent's `__main__` module.
"""

from __future__ import annotations

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, ClassVar, Protocol, runtime_checkable

from kubewright.errors import KubewrightError
from kubewright.kube.client import Client, Object
from kubewright.node.config.machine import Facts, MachineConfig
from kubewright.store.blobs import Blobs

BOOT_SETTINGS = Path("/etc/kubewright/boot.json")


def boot_settings() -> dict[str, str]:
    """Return what `install.sh` was given: `cluster_id`, `store` and the cloud's own keys.

    A control-plane machine also gets `config`, the digest of its configuration.
    """
    return dict(json.loads(BOOT_SETTINGS.read_bytes()))


@dataclass(frozen=True)
class HostInfo:
    """One of the cluster's hosts, as its cloud describes it."""

    name: str
    address: str
    zone: str = ""
    control_plane: bool = False
    config_digest: str = ""
    etcd_member: str | None = None
    deregistered: bool = False
    keys_stamp: str = ""
    """What `report` last stored."""
    lifecycle: str = "on-demand"
    public_address: str = ""
    identity: str = ""
    """What the host acts as in its cloud, such as its instance profile."""
    pod_cidr: str = ""
    """The addresses that its cloud routes to it, for its pods."""


@dataclass(frozen=True)
class HostReport:
    """What the control plane records of a host, for operators to read.

    Empty values are left out.
    """

    keys_stamp: str = ""
    certificates_expire: datetime | None = None
    held_back_at: str = ""
    """The older version of Kubernetes that the host was given, to keep within the version skew."""


@dataclass(frozen=True)
class PeriodicTask:
    what: str
    """Completes "cannot ..." in the log."""
    seconds: float
    work: Callable[[], None]
    leader_only: bool = False


class JoinRefused(KubewrightError):
    """The caller may not join the cluster, and asking again will not help."""


@runtime_checkable
class UnwrapsKeys(Protocol):
    """A platform whose hosts read the cluster's state store, where the key may be wrapped."""

    def unwrap_key(self, cluster: str, recipient: str, wrapped: str) -> bytes:
        """Unwrap the store key with this host's own credentials, or raise KubewrightError."""


class HostPlatform(ABC):
    """Of the abstract methods, workers use only the first three, and need no other permission."""

    is_pushed_to: ClassVar[bool] = False
    """Whether an operator installs the binaries, the first certificates and the add-ons.

    The store is then a directory on the host, which holds only what the operator has put there.
    """

    @classmethod
    @abstractmethod
    def open_store(cls, url: str) -> Blobs:
        """Open a directory of the state store with this host's own credentials."""

    @abstractmethod
    def this_host(self) -> HostInfo:
        """Return this host's name, address and zone."""

    @abstractmethod
    def prove_identity(self) -> dict[str, str]:
        """Return a proof of which host this is, for `verify_identity`."""

    @abstractmethod
    def verify_identity(self, proof: Mapping[str, str]) -> HostInfo:
        """Return the host that made the proof, or raise JoinRefused."""

    @abstractmethod
    def find_host(self, name: str) -> HostInfo | None:
        """Return a host of this cluster, unless it has been terminated."""

    @abstractmethod
    def control_plane(self) -> list[HostInfo]:
        """Return the control-plane hosts, each with the etcd member whose disk it holds."""

    @abstractmethod
    def report(self, name: str, report: HostReport) -> None:
        """Store the report where the cloud's fleet reads it."""

    @abstractmethod
    def mount_etcd_disks(self, etcds: Sequence[str]) -> str:
        """Take a free etcd member, mount its disk for each etcd cluster, and return its name."""

    # The rest is optional.

    def prepare_network(self, config: MachineConfig) -> None:  # noqa: B027
        """Configure the network on the first boot, once systemd-networkd's files are written."""

    def api_servers(self) -> list[HostInfo]:
        """Return the hosts of the role APIServer."""
        return []

    def is_in_warm_pool(self) -> bool:
        """Return whether this host is only to get ready, since its cloud will stop it."""
        return False

    def finish_launch(self) -> None:  # noqa: B027
        """Tell the cloud to go on, if it waits for this host: to stop it, or to count it in."""

    def load_balancer_name(self, config: MachineConfig) -> str | None:
        """Return the DNS name for the API's certificate: empty for none, None if not known yet."""
        return ""

    def publish_api_servers(self, config: MachineConfig, hosts: Sequence[HostInfo]) -> None:  # noqa: B027
        """Point the API's DNS record at these hosts. The leader calls this when they change."""

    def chart_variables(self) -> Mapping[str, Callable[[], str]]:
        """Return, by NAME, how to look up each value that an add-on's values give as $(NAME)."""
        return {}

    def adapt_add_on(self, release: Mapping[str, Any], objects: list[Object]) -> None:  # noqa: B027
        """Change a rendered add-on in place, to give its controller the cloud's credentials."""

    def periodic_tasks(
        self, config: MachineConfig, api: Callable[[], Client]
    ) -> list[PeriodicTask]:
        """Return what else this host does regularly."""
        return []

    def host_facts(self) -> Facts:
        """Return the further facts that the cloud's own templates name."""
        return {}

    def note_failures(self, daemons: Sequence[str]) -> None:  # noqa: B027
        """Record which daemons crash-loop, for an operator who has no API to ask."""

    def worker_config(self) -> MachineConfig | None:
        """Return a configuration with a worker's certificates, if the store has no worker's."""
        return None
