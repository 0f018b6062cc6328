"""The interface between the use cases and the engines for self-managed and managed clusters."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Generic, TypeVar

from kubewright.codegen.module import Block
from kubewright.graph.plan import Change, Plan
from kubewright.lifecycle.cluster import Cluster
from kubewright.lifecycle.options import ApplyOptions, RollOptions
from kubewright.pki.certificates import KeyPair
from kubewright.pki.kubeconfig import Credential
from kubewright.spec.manifest import Manifest
from kubewright.store.record import Record
from kubewright.store.status import ClusterStatus

_Cluster = TypeVar("_Cluster", bound=Cluster, covariant=True)
CheckLock = Callable[[], None]
"""Raises once another writer has taken over the cluster's lock."""


@dataclass(frozen=True)
class Instance:
    name: str
    group: str
    role: str
    address: str
    running: bool
    up_to_date: bool
    ready: bool
    zone: str = ""
    machine_type: str = ""
    started: datetime | None = None
    spot: bool = False
    warmed: bool = False
    """Whether it waits in a warm pool, outside the cluster."""


@dataclass(frozen=True)
class Validation:
    instances: tuple[Instance, ...]
    failures: tuple[str, ...]
    """Each ends with what to look at."""
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True)
class Engine(ABC, Generic[_Cluster]):
    cluster: _Cluster

    def check_record(self) -> None:
        """Raise StaleRecord if anything shows that the record has gone back in time."""
        self.cluster.store.check_not_stale()

    def running_status(self, *, is_exact: bool) -> ClusterStatus:
        """Return the status, corrected where the cluster is ahead of a record from the history."""
        return self.cluster.status

    # Plan and apply

    @abstractmethod
    def plan(self, options: ApplyOptions) -> Plan:
        """Return what an apply would change, beside the stored spec."""

    def check_plan(self, plan: Plan) -> None:
        """Raise if the cloud could not carry out the plan."""

    def check_terraform_is_done(self) -> None:
        """Raise, before anything is stored, if generated code must be applied first."""

    @abstractmethod
    def apply(self, options: ApplyOptions, check_lock: CheckLock, *, replan: bool) -> bool:
        """Bring the cluster to its recorded spec, and return whether it is ready for use.

        With `replan`, the services are checked for data loss once the API answers.
        """

    # Rolling update

    @abstractmethod
    def plan_roll(self, options: RollOptions) -> Plan:
        """Return the replacement of the machines that are out of date."""

    @abstractmethod
    def roll(self, plan: Plan, options: RollOptions, check_lock: CheckLock) -> None:
        """Replace the machines that are out of date."""

    # Upgrade

    @abstractmethod
    def plan_upgrade(self, kubernetes: str | None) -> tuple[Plan, Manifest]:
        """Return the versions that would change, and the manifest to store with them."""

    @abstractmethod
    def status_after_upgrade(self, record: Record, versions: Mapping[str, str]) -> ClusterStatus:
        """Return the record's status, with these versions left for the next apply."""

    # Delete

    @abstractmethod
    def plan_removal(self, group: str = "") -> list[Change]:
        """Return the removal of one group's machines, or else of all."""

    @abstractmethod
    def remove_group(self, group: str, remaining: Manifest, check_lock: CheckLock) -> None:
        """Drain and remove the group's machines."""

    def retained_volumes(self) -> list[str]:
        """Return the ids of the cloud's volumes whose reclaim policy is Retain."""
        return []

    @abstractmethod
    def prepare_teardown(self, check_lock: CheckLock, *, keep_backups: bool) -> None:
        """Do what must come before the cloud's resources are deleted."""

    # Inspect

    @abstractmethod
    def instances(self) -> list[Instance]: ...

    @abstractmethod
    def failures(self) -> Iterator[str]:
        """Yield what keeps the cluster from being healthy, each with what to look at."""

    def warnings(self) -> Iterator[str]:
        """Yield what will need attention, such as certificates that expire."""
        return iter(())

    @abstractmethod
    def connection(self) -> tuple[str, bytes | None]:
        """Ask the cloud for the API's URL, and return it with the CA certificate."""

    @abstractmethod
    def credential(self) -> KeyPair | Credential:
        """Return an administrator's short-lived credential."""

    # Generated Terraform code

    def check_can_generate(self) -> None:
        """Raise if code that is generated from the spec must never manage this cluster."""

    @abstractmethod
    def prepare_generation(self) -> tuple[ClusterStatus, list[Block]]:
        """Raise what forbids writing the code. Return the status and data sources that it needs."""

    def publish(self) -> None:
        """Store what the machines that Terraform launches will read."""
