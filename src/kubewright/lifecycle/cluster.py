"""One cluster as a use case sees it: its spec, its status, its cloud and its API."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol, Self

from kubewright.applier.owner import ADD_ONS
from kubewright.clouds.cloud import Cloud
from kubewright.clouds.loading import cloud_class
from kubewright.errors import InvalidInput, KubewrightError, TemporaryError
from kubewright.graph.plan import Change
from kubewright.kube.client import Client, Object, tls_context
from kubewright.kube.read_only import ReadOnlyClient
from kubewright.lifecycle.context import Context
from kubewright.lifecycle.stored import renderings
from kubewright.lifecycle.stored.records import save
from kubewright.pki.kubeconfig import Entry, as_document
from kubewright.pki.kubeconfig_file import kubeconfig_paths, token_login
from kubewright.services.helm import Helm
from kubewright.services.rendering import RenderedService, Rendering
from kubewright.services.service_set import ServiceSet
from kubewright.spec.manifest import Manifest
from kubewright.spec.model.services import Service
from kubewright.spec.validation.startup import startup_problems
from kubewright.spec.versions import newest_kubernetes_version
from kubewright.store.cluster import ClusterStore
from kubewright.store.provenance import Provenance
from kubewright.store.record import Record, Result
from kubewright.store.status import ClusterStatus, StatusEdit


class ApiLogin(Protocol):
    """How Kubewright itself logs in to a cluster's API."""

    def client(self) -> Client: ...

    def entry(self, state_url: str, name: str) -> Entry:
        """Return the same login as a kubeconfig entry, for Helm."""


@dataclass(frozen=True)
class Cluster(ABC):
    """The base of `SelfManagedCluster` and `ManagedCluster`. `dispatch` chooses between them."""

    context: Context
    store: ClusterStore
    record: Record | None
    manifest: Manifest
    status: ClusterStatus
    rendered: renderings.Renderings | None = None
    """What the user's files render to. If None, the services are as the store has them."""
    allow_data_loss: frozenset[str] = frozenset()
    """The objects whose data an apply may destroy, by the names that the plan gives them."""
    provenance: Provenance | None = None
    """What the history is to say of the spec, unless that is the manifest's git commit."""
    is_read_only: bool = False
    """Whether it is opened for a preview that has no keys, and may only read the cluster."""

    @property
    @abstractmethod
    def cloud(self) -> Cloud: ...

    @property
    @abstractmethod
    def login(self) -> ApiLogin: ...

    @cached_property
    def client(self) -> Client:
        return self._read_only_client() if self.is_read_only else self.login.client()

    def _read_only_client(self) -> Client:
        """Log in with the token that the kubeconfig has for this cluster."""
        server, token = token_login(kubeconfig_paths(None), self.manifest.name)
        if not token or not (ca := self.store.ca_certificate()):
            raise TemporaryError("the kubeconfig has no token for this cluster")
        return ReadOnlyClient(server, tls_context(ca.decode(), "", ""), lambda: token)

    @property
    def kubernetes(self) -> str:
        """The version to render charts for.

        They need one even before a managed cloud has chosen.
        """
        return self.status.kubernetes or newest_kubernetes_version()

    def add_ons(self) -> list[Object]:
        """Return the objects that every apply keeps in the cluster, beside the services."""
        return []

    def startable(self) -> Self:
        """Return this cluster, or raise if a new machine's components would refuse to start."""
        if problems := startup_problems(self.manifest, self.status.kubernetes):
            raise InvalidInput(problems)
        return self

    def rendering(self, *, lenient: bool = False) -> Self:
        """Return this cluster with its services rendered from their files."""
        helm, kubernetes = Helm(self.context.listener, self.context.clock), self.kubernetes
        found = renderings.render(
            self.store, self.record, self.manifest, helm, kubernetes, lenient=lenient
        )
        if found:
            renderings.check_apart(self.manifest, found, self.add_ons())
        return replace(self, rendered=found)

    def allowing(self, names: Collection[str]) -> Self:
        """Return this cluster, with permission to destroy the data of the named objects."""
        return replace(self, allow_data_loss=frozenset(names))

    def leave_to_terraform(self, changes: Sequence[Change]) -> None:
        """Raise if there are any changes, since only Terraform may make them."""
        if changes:
            more = f" and to make {len(changes) - 1} more" if len(changes) > 1 else ""
            raise KubewrightError(
                f"Cluster {self.manifest.name} is built by Terraform, which has yet to "
                f"{changes[0].heading}{more}.",
                fix="Write the code with `--target terraform`, and apply that first. "
                "To go on without Terraform, add `--target direct`.",
            )

    @property
    def id(self) -> str:
        return self.record.id if self.record else ""

    def service_set(self, *, running: bool = True, with_services: bool = True) -> ServiceSet:
        services = [RenderedService(ADD_ONS, Service.empty(), Rendering(self.add_ons()))]
        specs = self.manifest.cluster.services if with_services else {}
        for name in sorted(specs):
            given = self.rendered and self.rendered[name]
            rendering = given or renderings.stored(self.store, self.record, name)
            services.append(RenderedService(name, specs[name], rendering))
        kubeconfig = None
        if running and with_services:
            kubeconfig = as_document(self.login.entry(self.context.state.url, self.manifest.name))
        helm = Helm(self.context.listener, self.context.clock, kubeconfig)
        return ServiceSet(services, helm, self.kubernetes, self.allow_data_loss)

    def update_status(self, edit: StatusEdit) -> Self:
        """Edit the stored status, which may be newer than this object's.

        The caller holds the lock.
        """
        record = self.store.read()
        record = self.store.update(record, status=edit(record.status))
        return replace(self, record=record, status=record.status)

    def recorded(self, result: Result | None = None) -> Self:
        """Store all that a later run needs to find what this one is about to create."""
        record = save(
            self.store, self.manifest, self.record, self.rendered, provenance=self.provenance
        )
        status = replace(self.status, service_digests=record.status.service_digests)
        status = self._initialized(record, status)
        record = self.store.update(record, status=status, applied=record.documents, result=result)
        return replace(self, record=record, status=record.status)

    def _initialized(self, record: Record, status: ClusterStatus) -> ClusterStatus:
        """Create whatever a cluster needs once it has an id, and return its status after that."""
        return status

    def _open_cloud(self) -> Cloud:
        kind, context = cloud_class(self.manifest.cluster.cloud_provider), self.context
        return kind(
            self.manifest, self.id, self.status, self.store.url, context.listener, context.clock
        )
