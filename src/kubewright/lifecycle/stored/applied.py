"""Tell a cluster that has been built from one whose spec is only stored."""

from __future__ import annotations

from kubewright.errors import NotFound
from kubewright.lifecycle.context import Context
from kubewright.store.cluster import ClusterStore
from kubewright.store.record import Record


def applied_record(context: Context, name: str) -> Record:
    store = context.state.cluster(name)
    record = store.read()
    if not record.applied:
        raise not_built(store)
    return record


def not_built(store: ClusterStore) -> NotFound:
    return NotFound(
        f"The cluster {store.name} at {store.url} has not been built yet.",
        fix=f"Build it with `kubewright update cluster {store.name} --yes`.",
    )
