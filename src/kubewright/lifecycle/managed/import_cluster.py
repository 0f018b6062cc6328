"""Import a managed cluster that something else created. Nothing in the cloud changes."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from kubewright.clouds.managed.model import Setting, Settings
from kubewright.clouds.managed.observation import ObservedState, with_retries
from kubewright.clouds.managed.settings import nested
from kubewright.clouds.managed.status import ManagedStatus
from kubewright.errors import Conflict, KubewrightError, NotFound
from kubewright.lifecycle.context import Context
from kubewright.lifecycle.managed.changes import connected
from kubewright.lifecycle.managed.cluster import ManagedCluster
from kubewright.lifecycle.stored.records import checked, resolved_status
from kubewright.registry import clouds_with, descriptor_of
from kubewright.registry.features import Feature
from kubewright.spec.document import API_VERSION, Document
from kubewright.spec.manifest import Manifest
from kubewright.spec.model.cluster import ClusterSpec
from kubewright.spec.model.values import choose
from kubewright.store.status import ClusterStatus


def location_fields(cloud: str) -> tuple[str, ...]:
    """Return the fields that say where to look for a cluster."""
    if cloud not in (managed := clouds_with(Feature.MANAGED)):
        raise KubewrightError(
            f"No cluster on {cloud!r} can be imported.", fix=choose(cloud, managed)
        )
    return descriptor_of(cloud).location_fields


def adopt(
    context: Context, name: str, place: Settings, known_id: str = "", *, write: bool = True
) -> Manifest:
    """Store and return a manifest of the live cluster.

    `place` has cloudProvider and `location_fields`.
    """
    store = context.state.cluster(name)
    if write and store.find():
        raise Conflict(f"Cluster {name} already exists at {store.url}.", fix="Use another --state.")
    sketch = Manifest(name, ClusterSpec.model_validate(nested(place)), {})
    cloud = ManagedCluster(context, store, None, sketch, ClusterStatus()).cloud
    live = with_retries(cloud, lambda: cloud.find(known_id))
    if live is None:
        raise NotFound(f"{cloud.title} has no cluster {name} there.", fix="Check where it is.")
    observed = ObservedState(live, with_retries(cloud, lambda: cloud.pools(live)))
    if observed.busy:
        raise Conflict(
            f"{cloud.title} is busy with {observed.busy}.", fix="Import it once that ends."
        )
    own = _without_defaults(live.settings, cloud.cluster_settings) | with_retries(
        cloud, lambda: cloud.adopted(live)
    )
    documents = [_document("Cluster", name, place | own)] + [
        _document(
            "InstanceGroup",
            p.name,
            {"role": "Node"} | _without_defaults(p.settings, cloud.pool_settings),
        )
        for p in observed.pools
    ]
    manifest = checked(documents, None)
    if write:
        with store.lock("import"):
            status = cloud.status_after_import(
                resolved_status(store, None, manifest), observed.pools
            )
            known = replace(ManagedStatus.of(status), cloud_id=live.id, imported_id=live.id)
            cluster = ManagedCluster(context, store, None, manifest, known.merged_into(status))
            connected(cluster.recorded(), observed)
    return manifest


def _without_defaults(settings: Settings, known: Mapping[str, Setting]) -> Settings:
    """Return the settings without those that an unset field would mean as well."""
    return {
        path: value
        for path, value in settings.items()
        if value not in (None, "", [], {}) and (path not in known or value != known[path].default)
    }


def _document(kind: str, name: str, settings: Settings) -> Document:
    data: dict[str, Any] = {"apiVersion": API_VERSION, "kind": kind, "metadata": {"name": name}}
    return Document(data | {"spec": nested(settings)})
