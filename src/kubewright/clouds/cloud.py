"""What the lifecycle asks of any cloud, and of a self-managed one.

`clouds.managed.cloud.ManagedCloud` is the other kind.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol, runtime_checkable

from kubewright.clock import Clock
from kubewright.clouds.fleet import Fleet
from kubewright.codegen.module import Address, Block, Module
from kubewright.errors import Problem
from kubewright.events import Listener
from kubewright.graph.plan import Change
from kubewright.graph.resources import Graph
from kubewright.kube.client import Object
from kubewright.registry import descriptor_of
from kubewright.spec.manifest import Manifest
from kubewright.store.status import ClusterStatus


@dataclass(frozen=True)
class Asset:
    """A file that machines download: its upstream URL, and the URL that they use."""

    canonical: str
    download: str


@dataclass(frozen=True)
class ExplicitDefaults:
    """The values that a cloud would choose, for `create cluster --dry-run` to write out."""

    cluster_fields: Mapping[str, str] = field(default_factory=dict)
    subnet_cidrs: Mapping[str, str] = field(default_factory=dict)
    group_images: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Teardown:
    """What deleting a cluster removes from its cloud."""

    graph: Graph
    """A graph with no desired resources, so that its differences are all deletions."""
    first: tuple[str, ...] = ()
    """The kinds that are deleted before the rest is observed again."""
    kept_notes: tuple[str, ...] = ()
    """A sentence for each resource that is kept."""


class Cloud(ABC):
    """One cluster in one cloud. Constructing this object contacts nothing."""

    def __init__(
        self,
        manifest: Manifest,
        cluster_id: str,
        status: ClusterStatus,
        store_url: str,
        listener: Listener,
        clock: Clock,
    ) -> None:
        self.manifest = manifest
        self.cluster_id = cluster_id
        self.status = status
        self.store_url = store_url
        self.listener = listener
        self.clock = clock

    def machines_read_store_key(self) -> bool:
        """Return whether every machine that reads the store could use an encrypted one."""
        return True

    def encrypt_published(self) -> None:  # noqa: B027
        """Encrypt what was stored for machines that could not."""

    @property
    def title(self) -> str:
        return descriptor_of(self.manifest.cluster.cloud_provider).title

    @classmethod
    def problems(cls, manifest: Manifest) -> list[Problem]:
        """Return what this cloud cannot deliver of a manifest that is valid in itself."""
        return []

    @classmethod
    @abstractmethod
    def resolve_status(
        cls, manifest: Manifest, status: ClusterStatus, store_url: str
    ) -> ClusterStatus:
        """Return `status` with whatever this cloud resolves once, and has not resolved yet."""

    @classmethod
    def explicit_defaults(cls, manifest: Manifest) -> ExplicitDefaults:
        return ExplicitDefaults()

    def prepare(self) -> None:  # noqa: B027
        """Check and download what an apply needs, so that it fails before it changes anything."""

    def graph(self) -> Graph:
        """Return the resources that the cluster needs beside its machines, and their drivers."""
        return Graph((), ())

    def check(self, graph: Graph, changes: Sequence[Change]) -> None:  # noqa: B027
        """Raise whatever would stop these changes halfway."""

    def teardown(self, retained: Collection[str]) -> Teardown:
        """Return what to delete. `retained` are the ids of volumes that must be kept."""
        return Teardown(replace(self.graph(), resources=()))

    def assets(self) -> list[Asset]:
        """Return the files that machines download as they boot."""
        return []

    def images(self, mirror: str, helm: str) -> list[Asset]:
        """Return the images of the add-ons, whose charts are in the directory `mirror`."""
        return []


class SelfManagedCloud(Cloud):
    """A cloud that provides machines, on which Kubewright runs Kubernetes and etcd."""

    @property
    @abstractmethod
    def fleet(self) -> Fleet: ...

    @classmethod
    @abstractmethod
    def newest_versions(
        cls, manifest: Manifest, kubernetes: str, status: ClusterStatus
    ) -> dict[str, str]:
        """Return the versions, beside that of Kubernetes, that `upgrade cluster` moves to."""

    @abstractmethod
    def add_ons(self) -> list[Object]:
        """Return the objects that every apply keeps in the cluster, such as CoreDNS."""

    def warnings(self) -> list[str]:
        """Return what a plan should say of this cluster, beside its changes."""
        return []

    def publish(self) -> None:
        """Store what new machines will read. That changes nothing that runs."""

    def holds_etcd(self, change: Change, member: str) -> bool:
        """Return whether the changed resource is the disk of this etcd member."""
        return (change.kind, change.name) == ("Disk", member)

    def endpoint(self) -> str:
        """Return the API's URL, which a cloud may know only once its resources exist."""
        return self.status.endpoint or ""

    @property
    def has_pod_network(self) -> bool:
        """False if nodes are not Ready until one of the user's services has installed a CNI."""
        return True


@runtime_checkable
class GeneratesTerraform(Protocol):
    """A cloud whose resources can be written as Terraform code."""

    def module(self) -> Module:
        """Return the cluster's resources as a Terraform module."""

    def import_ids(self) -> dict[Address, str]:
        """Return the id by which Terraform imports each of the module's resources that exists."""


@runtime_checkable
class GuardsTerraformPlans(Protocol):
    def drain_checks(self, machines: Sequence[str]) -> list[Block]:
        """Return data sources that fail a Terraform plan while any of these machines runs."""


@runtime_checkable
class TunnelsToApi(Protocol):
    def tunnel(self) -> str:
        """Return a URL on this machine that leads to the API for as long as this process runs."""


@runtime_checkable
class FetchesAhead(Protocol):
    """A cloud whose machines get their binaries from the operator's cache."""

    def fetch(self, architectures: Collection[str]) -> None:
        """Download all that hosts of these architectures need, without contacting any."""


@runtime_checkable
class RetainsVolumes(Protocol):
    """A cloud whose PersistentVolumes can outlive the cluster."""

    def mark_retained(self, volumes: Collection[str]) -> None:
        """Tag these volumes as kept, for a later run that finds no API to ask."""


@runtime_checkable
class Stoppable(Protocol):
    """A cloud whose clusters can be stopped. Converging one starts it again."""

    def is_running(self) -> bool: ...

    def stop(self) -> None:
        """Stop every machine, and keep all data."""
