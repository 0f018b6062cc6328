"""What a self-managed cloud provides so that one roll can run its machines.

Every fleet implements `Fleet`. The other protocols are optional, and the engine looks for them with
`isinstance`. tests/clouds/fleet_contract.py checks each fleet against all of them.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, BinaryIO, ClassVar, Protocol, runtime_checkable

from kubewright.errors import InvalidInput, Problem
from kubewright.kube.client import Client, Object
from kubewright.node.config.machine import MachineConfig
from kubewright.node.init.interface import Failure
from kubewright.pki.keyring import Keyring
from kubewright.store.backups import Backups


@dataclass(frozen=True)
class Machine:
    name: str
    group: str
    control_plane: bool
    address: str
    digest: str
    # When it started, or None while it is stopped.
    booted: datetime | None = None
    # Whether its own API server passes the load balancer's health check.
    serving: bool = False
    etcd_member: str | None = None
    replaces: str | None = None
    # The stamp of the keyring that it started with, once it has, and when its certificates end.
    keys: str = ""
    expires: datetime | None = None
    # Whether its etcd member's disk is gone.
    diskless: bool = False
    # Whether it has been taken out of the load balancers.
    deregistered: bool = False
    # Whether a roll has taken it out of its group, which cannot take it back.
    detached: bool = False
    zone: str = ""
    machine_type: str = ""
    spot: bool = False
    # Whether its group chooses among a list of types, which no longer has this machine's.
    unlisted_type: bool = False
    # Why it cannot be reached, if so. Whether it runs is then not known, and `booted` is None.
    unreachable: str = ""
    # Its kernel's host name, where that may differ from `name`. Leader election uses it.
    hostname: str = ""
    # Whether it runs an API server without etcd.
    api_server: bool = False


@dataclass(frozen=True)
class Launch:
    """A request for one machine with its group's current configuration."""

    group: str
    etcd_member: str | None = None
    replaces: str | None = None
    host: str | None = None
    """The host to install, in a group that names its hosts."""


class HostProblems(InvalidInput):
    """What keeps some of the spec's hosts from being used. Nothing was changed on any."""

    def __init__(self, problems: Iterable[Problem], *, may_pass: bool) -> None:
        super().__init__(problems)
        self.may_pass = may_pass
        """Whether all of them can be those of hosts that are still booting."""


class Machines(Protocol):
    """Lists, launches and removes a cluster's control-plane machines and workers."""

    join_time: ClassVar[timedelta]
    """How long after its start a machine may be without a Node before it counts as lost."""
    poll_seconds: ClassVar[float] = 0.1

    @property
    def configs(self) -> Mapping[str, MachineConfig]:
        """The configuration that each group's machines should run."""

    def machines(self) -> list[Machine]:
        """Return all machines, the oldest first within each group."""

    def machine(self, name: str) -> Machine | None:
        """Return one machine, at a cost that does not grow with the cluster."""

    def config_of(self, machine: Machine) -> MachineConfig:
        """Return the configuration that the machine was launched with."""

    def launch(self, requests: Sequence[Launch], keyring: Keyring) -> list[str]:
        """Create and start machines, and return their names without waiting for their daemons."""

    def start(self, name: str) -> None:
        """Start a machine that is stopped. One that runs is left alone."""

    def set_deregistered(self, name: str, deregistered: bool) -> None:
        """Take a machine out of the load balancers, or put it back. The last one stays in."""

    def remove(self, name: str) -> None:
        """Terminate a machine, if it still exists. An etcd member's disk is kept."""


class NodeAgents(Protocol):
    """Reaches the agents that run on a cluster's machines."""

    @property
    def backups_url(self) -> str:
        """Where machines write etcd's backups: in the state store, if they can reach it."""

    def request(self, name: str, request: str, **arguments: str) -> Any:
        """Send a request to a control-plane machine's etcd manager. `EtcdManagerClient` calls this.

        A machine that does not answer raises TemporaryError.
        """

    def renew_certificates(self, name: str, keyring: Keyring, *, reboot: bool) -> None:
        """Give a machine new certificates, without using the Kubernetes API."""

    def failure(self, name: str) -> Failure | None:
        """Return the first daemon that crash-loops on the machine, with its log."""

    def crash_looping(self, machine: Machine, node: Object | None) -> list[str]:
        """Name the machine's daemons that crash-loop, cheaply enough for every plan."""
        failure = self.failure(machine.name)
        return [failure.daemon] if failure else []

    def log(self, name: str, daemon: str) -> str:
        """Return the log of one of the machine's daemons, or of its `agent`."""

    def resolves(self, node: Object, server: str, host: str) -> bool | None:
        """Return whether the DNS server resolves `host` from the Node, or None if not known yet."""


class Fleet(Machines, NodeAgents, Protocol):
    """All that a self-managed cloud must provide for its machines."""


@runtime_checkable
class AutoscalingGroups(Protocol):
    """A fleet whose groups launch machines by themselves, to keep their size."""

    def suspend_launches(self, group: str) -> None:
        """Stop the group from launching machines."""

    def resume_launches(self, group: str) -> None:
        """Undo `suspend_launches`."""

    def scale_in(self, name: str) -> None:
        """Remove a machine that its group has no room for, so that none takes its place."""


@runtime_checkable
class PermanentHosts(Protocol):
    """A fleet of hosts that the spec names. A roll updates them in place, and replaces none."""

    def stage(self, names: Collection[str]) -> None:
        """Give the hosts the binaries of their group's configuration, and restart nothing."""

    def switch(self, name: str, config: MachineConfig, keyring: Keyring) -> None:
        """Restart a host's daemons with this configuration, without waiting for them."""

    def stop(self, name: str) -> None:
        """Stop a host's daemons and containers until `start`, even across a reboot."""

    def sync(self) -> None:
        """Give each host that answers the current list of its peers, and etcd's settings."""

    def own_backups(self) -> list[Backups]:
        """Return the directory of backups of each control-plane host that answers."""


@runtime_checkable
class ChecksLaunches(Protocol):
    """A fleet that can tell ahead of time that a launch would fail, as without its AMI."""

    def check_can_launch(self, groups: Collection[str]) -> None:
        """Raise InvalidInput if a machine of one of these groups could not be launched."""


@runtime_checkable
class HasBastions(Protocol):
    def bastions(self) -> list[Machine]:
        """Return the bastions. They join no cluster, so `machines` leaves them out."""


@runtime_checkable
class HasWarmPools(Protocol):
    def warmed(self) -> list[Machine]:
        """Return the machines in warm pools. None has joined, so `machines` leaves them out."""

    def remove_warmed(self, name: str) -> None:
        """Terminate one of them. Its pool launches another."""


@runtime_checkable
class HasNodePools(Protocol):
    """A fleet in which Karpenter launches some groups' machines, and `launch` cannot."""

    def node_pool_lag(self, client: Client, group: str) -> str | None:
        """Return why Karpenter would not yet launch the group's current configuration."""


@runtime_checkable
class LoadsImages(Protocol):
    def load_image(self, archive: BinaryIO, title: str) -> list[str]:
        """Import an archive's images on every machine, present and future. Return their names."""

    def images(self) -> dict[str, list[str]]:
        """Return the names of the images that each running machine has."""


@runtime_checkable
class OpensShells(Protocol):
    def shell_command(self, name: str, command: Sequence[str], user: str | None) -> list[str]:
        """Return what to run here for a shell on the machine, or to run `command` there."""
