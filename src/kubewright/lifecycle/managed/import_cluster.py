"""Import a managed cluster that something else created. Nothing in the cloud changes."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from kubewright.clouds.managed.model import Setting, Settings
from kubewright.clouds.managed.observation import ObservedState, with_retries
from kubewright.clouds.managed.settings import nested, present
from kubewright.clouds.managed.status import ManagedStatus
from kubewright.errors import Conflict, KubewrightError, NotFound
from kubewright.lifecycle.context import Context
from kubewright.lifecycle.managed.changes import connected
from kubewright.lifecycle.managed.cluster import ManagedCluster
from kubewright.lifecycle.stored.records import checked, version
from kubewright.registry import clouds_with, descriptor_of
from kubewright.registry.features import Feature
from kubewright.spec.document import API_VERSION, Document
from kubewright.spec.manifest import Manifest
from kubewright.spec.model.cluster import ClusterSpec
from kubewright.spec.model.values import choose
from kubewright.spec.names import MAX_CLUSTER_NAME, MAX_GROUP_NAME, valid_name
from kubewright.spec.versions import minor_text
from kubewright.store.status import ClusterStatus


def location_fields(cloud: str) -> tuple[str, ...]:
    """Return the fields that say where to look for a cluster."""
    if cloud not in (managed := clouds_with(Feature.MANAGED)):
        raise KubewrightError(
            f"No cluster on {cloud!r} can be imported.", fix=choose(cloud, managed)
        )
    return descriptor_of(cloud).location_fields


@dataclass(frozen=True)
class FoundCluster:
    """A cluster as its cloud describes it, with a manifest whose plan is empty."""

    cluster: ManagedCluster
    observed: ObservedState
    manifest: Manifest

    @property
    def cloud_id(self) -> str:
        assert self.observed.cluster
        return self.observed.cluster.id

    def is_stored(self) -> bool:
        """Return whether it was imported before, or raise if another cluster has its name."""
        store = self.cluster.store
        if (record := store.find()) and ManagedStatus.of(
            record.status
        ).imported_id != self.cloud_id:
            raise already_stored(self.cluster)
        return record is not None

    def store(self) -> None:
        cloud, live, store = self.cluster.cloud, self.observed.cluster, self.cluster.store
        assert live
        endpoint = with_retries(cloud, lambda: cloud.connection(live)).server
        with store.lock("import"):
            if store.find():
                raise already_stored(self.cluster)
            status = ClusterStatus({"kubernetes": version(self.manifest, None)}, endpoint=endpoint)
            status = cloud.resolve_status(self.manifest, status, store.url)
            status = cloud.status_after_import(status, self.observed.pools)
            known = replace(
                ManagedStatus.of(status),
                cloud_id=live.id,
                imported_id=live.id,
                add_ons_version=minor_text(live.version),
            )
            cluster = replace(
                self.cluster, manifest=self.manifest, status=known.merged_into(status)
            )
            connected(cluster.recorded(), self.observed)


def already_stored(cluster: ManagedCluster) -> Conflict:
    message = f"Cluster {cluster.manifest.name} already exists at {cluster.store.url}."
    return Conflict(message, fix="Use another --state.")


def find(context: Context, cloud_name: str, place: Settings, known_id: str = "") -> FoundCluster:
    """Describe the cluster that has this name in its cloud.

    `place` has cloudProvider and `location_fields`, and any further field for the manifest.
    """
    name = valid_name(cloud_name, MAX_CLUSTER_NAME)
    place = place | _other_name(name, cloud_name)
    sketch = Manifest(name, ClusterSpec.model_validate(nested(place)), {})
    cluster = ManagedCluster(context, context.state.cluster(name), None, sketch, ClusterStatus())
    cloud = cluster.cloud
    live = with_retries(cloud, lambda: cloud.find(known_id))
    if live is None:
        message = f"{cloud.title} has no cluster {cloud_name} there."
        raise NotFound(message, fix="Check where it is.")
    observed = ObservedState(live, with_retries(cloud, lambda: cloud.pools(live)))
    if observed.busy:
        raise Conflict(
            f"{cloud.title} is busy with {observed.busy}.", fix="Import it once that ends."
        )
    own = _without_defaults(live.settings, cloud.cluster_fields)
    own |= cloud.cluster_overrides.for_import(live.as_request)
    own |= with_retries(cloud, lambda: cloud.adopted(live))
    documents, taken = [_document("Cluster", name, place | own)], {p.name for p in observed.pools}
    for pool in observed.pools:
        group = valid_name(pool.name, MAX_GROUP_NAME, taken - {pool.name})
        taken.add(group)
        fields = _without_defaults(cloud.adopted_pool(pool), cloud.pool_fields)
        fields |= cloud.pool_overrides.for_import(pool.as_request) | _other_name(group, pool.name)
        documents.append(_document("InstanceGroup", group, {"role": "Node"} | fields))
    return FoundCluster(cluster, observed, checked(documents, None))


def _other_name(name: str, cloud_name: str) -> Settings:
    return {} if name == cloud_name else {"cloudName": cloud_name}


def _without_defaults(settings: Settings, known: Mapping[str, Setting]) -> Settings:
    """Return the settings without those that an unset field would mean as well."""

    def is_needed(value: Any, setting: Setting) -> bool:
        if setting.safe_default is not None:
            # A cluster that is built anew from the manifest would get that default.
            return value is not None
        return value not in (None, "", [], {}) and value != setting.default

    return {k: v for k, v in settings.items() if is_needed(v, known.get(k, Setting()))}


def _document(kind: str, name: str, settings: Settings) -> Document:
    data: dict[str, Any] = {"apiVersion": API_VERSION, "kind": kind, "metadata": {"name": name}}
    return Document(data | {"spec": nested(present(settings))})
