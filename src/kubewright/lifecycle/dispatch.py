"""Open a cluster, and choose its engine. No other module knows both kinds of cluster."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from kubewright.errors import KubewrightError
from kubewright.lifecycle.cluster import Cluster
from kubewright.lifecycle.context import Context
from kubewright.lifecycle.engine import Engine
from kubewright.lifecycle.managed.cluster import ManagedCluster
from kubewright.lifecycle.managed.engine import ManagedEngine
from kubewright.lifecycle.self_managed.cluster import SelfManagedCluster
from kubewright.lifecycle.self_managed.engine import SelfManagedEngine
from kubewright.lifecycle.stored.applied import applied_record
from kubewright.lifecycle.stored.records import applied_manifest, checked, resolved_status
from kubewright.registry import has_feature
from kubewright.registry.features import Feature
from kubewright.spec.document import Document
from kubewright.spec.manifest import Manifest
from kubewright.store.record import Record
from kubewright.store.status import ClusterStatus

_ENGINES: dict[type[Cluster], Callable[[Any], Engine[Cluster]]] = {
    SelfManagedCluster: SelfManagedEngine,
    ManagedCluster: ManagedEngine,
}


def engine_of(cluster: Cluster) -> Engine[Cluster]:
    return _ENGINES[type(cluster)](cluster)


def open_cluster(
    context: Context, record: Record | None, manifest: Manifest, status: ClusterStatus
) -> Cluster:
    """Return the cluster with exactly this status."""
    is_managed = has_feature(manifest.cluster.cloud_provider, Feature.MANAGED)
    kind = ManagedCluster if is_managed else SelfManagedCluster
    return kind(context, context.state.cluster(manifest.name), record, manifest, status)


def applied_cluster(context: Context, name: str) -> Cluster:
    """Return the cluster as it was last applied."""
    record = applied_record(context, name)
    return open_cluster(context, record, applied_manifest(record), record.status)


def desired_cluster(context: Context, name: str, documents: Sequence[Document] | None) -> Cluster:
    """Return the cluster as `documents` describe it or, without them, as the store does."""
    store = context.state.cluster(name)
    if documents is None:
        documents = [Document(data) for data in store.read().documents]
    record = store.find()
    manifest = checked(documents, record)
    if manifest.name != name:
        raise KubewrightError(f"The manifest describes {manifest.name}, not {name}.")
    return resolved_cluster(context, record, manifest)


def resolved_cluster(context: Context, record: Record | None, manifest: Manifest) -> Cluster:
    """Return the cluster with the status that an apply of the manifest would store."""
    status = resolved_status(context.state.cluster(manifest.name), record, manifest)
    return open_cluster(context, record, manifest, status)
