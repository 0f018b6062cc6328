"""GKE's adapter. Each write changes one thing, as its API demands, and returns an operation."""

from __future__ import annotations

import base64
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, partial
from ipaddress import ip_network
from typing import Any
from urllib.parse import quote

from google.cloud.container_v1 import Cluster, NodePool, WorkloadMetadataConfig

from kubewright.clouds.gke import convert, limits, sizes, successor, terraform
from kubewright.clouds.gke.api import Api
from kubewright.clouds.managed.cloud import ID_LABEL, ManagedCloud
from kubewright.clouds.managed.model import (
    Connection,
    LiveCluster,
    LivePool,
    Operation,
    Pool,
    Settings,
    in_turn,
)
from kubewright.clouds.managed.names import Naming, Rule
from kubewright.clouds.managed.status import ManagedStatus
from kubewright.codegen.module import Address, Module
from kubewright.errors import KubewrightError, NotFound, Problem, TemporaryError
from kubewright.pki.kubeconfig import Credential
from kubewright.spec.manifest import Manifest
from kubewright.spec.versions import minor, minor_text

_NAME = r"[a-z]([-a-z0-9]*[a-z0-9])?"
_WORDS = "lower-case letters, digits and dashes, with a letter first"
_RANGES = ("podCIDR", "serviceClusterIPRange")


class GkeCloud(ManagedCloud):
    naming = Naming(Rule(_NAME, 40, _WORDS), Rule(_NAME, 39, _WORDS))
    cluster_settings, pool_settings = convert.CLUSTER, convert.POOL
    pool_label = "cloud.google.com/gke-nodepool"

    @classmethod
    def problems(cls, manifest: Manifest) -> list[Problem]:
        return super().problems(manifest) + limits.problems(manifest)

    def canonical(self, path: str, value: Any) -> Any:
        if path in ("gke.network", "gke.subnetwork") and value.startswith(f"{self._project}/"):
            return _last(value)
        return super().canonical(path, value)

    def find(self, known_id: str) -> LiveCluster | None:
        try:
            raw = self._api.call("get_cluster", name=self._cluster)
        except NotFound:
            self._check_absent()
            return None
        version = convert.version(raw.current_master_version or raw.initial_cluster_version)
        # A spec that names no CIDR does not open a closed API. An import, with no status, names
        # one.
        silent = not self.is_being_imported and not self.manifest.cluster.kubernetes_api_access
        closed = [] if silent else [convert.NOBODY]
        found = convert.cluster_settings(raw, str(self.manifest.cluster.project), closed)
        return LiveCluster(raw.id, version, found, convert.status(raw), raw)

    def carries_our_id(self, live: LiveCluster, status: ManagedStatus) -> bool:
        return bool(live.raw.resource_labels.get(ID_LABEL) == self.cluster_id)

    def pools(self, live: LiveCluster) -> list[LivePool]:
        listed = () if live.raw.autopilot.enabled else live.raw.node_pools
        return [self._live_pool(raw) for raw in listed if not raw.autoscaling.autoprovisioned]

    def adopted(self, live: LiveCluster) -> Settings:
        name, endpoints = self.manifest.name, live.raw.control_plane_endpoints_config
        if live.raw.autopilot.enabled:
            raise KubewrightError(
                f"{name} is an Autopilot cluster: GKE chooses its nodes, so it can have no groups.",
                fix="Only a Standard cluster can be imported.",
            )
        if "enabled" in endpoints.ip_endpoints_config and not endpoints.ip_endpoints_config.enabled:
            raise KubewrightError(
                f"{name} has only a DNS endpoint, and Kubewright reaches a cluster by its address.",
                fix=f"Run `gcloud container clusters update {name} --enable-ip-access`.",
            )
        # GKE allows CIDRs that a spec does not. Unset, they are not compared.
        pods, services = (ip_network(live.settings[path]) for path in _RANGES)
        fit = (
            pods.prefixlen <= 16 and 12 <= services.prefixlen <= 27 and not pods.overlaps(services)
        )
        return {} if fit else dict.fromkeys(_RANGES)

    def regions(self) -> Collection[str]:
        listed = self._api.compute_list(f"{self._project}/regions")
        return [_last(name) for each in listed for name in (each["name"], *each.get("zones", ()))]

    def versions(self, live: LiveCluster | None) -> Collection[str]:
        config = self._api.call("get_server_config", name=self._parent)
        channel = ((live.settings if live else {}) | self.desired).get("gke.releaseChannel")
        by_channel = {getattr(c.channel, "name", ""): c.valid_versions for c in config.channels}
        listed = list(by_channel.get(channel or "-", config.valid_master_versions))
        if live:
            return {minor_text(each) for each in listed if minor(each) == minor(live.version) + 1}
        if not channel:
            # A new cluster then joins whichever channel has its version.
            listed += [each for versions in by_channel.values() for each in versions]
        return set(map(minor_text, listed))

    def machine_types(self) -> Collection[str]:
        region = self._api.compute(f"{self._project}/regions/{sizes.region_of(self._location)}")
        paths = (f"{self._project}/zones/{_last(zone)}/machineTypes" for zone in region["zones"])
        listed = {each["name"] for path in paths for each in self._api.compute_list(path)}
        # Custom types are in no list.
        asked = (group.machine_type or "" for group in self.manifest.groups.values())
        return listed | {each for each in asked if "custom-" in each}

    def create(
        self, desired: Settings, version: str | None, pools: Sequence[Pool]
    ) -> tuple[str, Operation]:
        if not pools:
            fix = "Add an InstanceGroup with role: Node."
            raise KubewrightError("GKE cannot create a cluster that has no pool.", fix=fix)
        body = convert.cluster_body(desired, str(self.manifest.cluster.project), self.cluster_id)
        body.setdefault("ip_allocation_policy", {})["use_ip_aliases"] = True
        zones = sizes.usual_zones(self._location)
        body |= {
            "name": self.manifest.name,
            "initial_cluster_version": version or "",
            "control_plane_endpoints_config": convert.endpoints(desired, Cluster()),
            "node_pools": [convert.pool_body(pool, zones, desired) for pool in pools],
        }
        return "", self._start("create_cluster", parent=self._parent, cluster=body)

    def change(self, live: LiveCluster, changes: Settings) -> Operation:
        path, value = next(iter(changes.items()))
        if path == "cloudLabels":
            return self._start(
                "set_labels",
                name=self._cluster,
                resource_labels=convert.with_googles(value, live.raw.resource_labels),
                label_fingerprint=live.raw.label_fingerprint,
            )
        if path == "gke.releaseChannel":
            update = {"desired_release_channel": {"channel": value}}
        elif path == "workloadIdentity":
            update = {"desired_workload_identity_config": self._identity(live, on=value)}
        else:
            endpoints = convert.endpoints(live.settings | changes, live.raw)
            update = {"desired_control_plane_endpoints_config": endpoints}
        return self._start("update_cluster", name=self._cluster, update=update)

    def upgrade(self, live: LiveCluster, version: str) -> Operation:
        return self._start("update_master", name=self._cluster, master_version=version)

    def delete(self, live: LiveCluster) -> Operation:
        return self._deleted("delete_cluster", self._cluster)

    def create_pool(self, live: LiveCluster, pool: Pool) -> Operation:
        body = convert.pool_body(pool, len(live.raw.locations), live.settings)
        made = successor.body(pool.replaces, pool.settings, body) if pool.replaces else body
        return self._start("create_node_pool", parent=self._cluster, node_pool=made)

    def can_grow(self, pool: LivePool, size: int, desired: Settings) -> bool:
        """Return whether no zone would shrink, since a resize gives every zone the same count."""
        count = sizes.per_zone(size, desired, len(pool.raw.locations))
        return count >= max(pool.zone_sizes, default=0)

    def change_pool(self, live: LiveCluster, pool: LivePool, changes: Settings) -> Operation:
        if changes.keys() & {"minSize", "maxSize", "size"}:
            return self._scale(pool, changes)
        update: convert.Raw
        if "nodeLabels" in changes:
            update = {"labels": {"labels": changes["nodeLabels"]}}
        elif "taints" in changes:
            update = {"taints": {"taints": convert.taints(changes["taints"])}}
        else:
            labels = convert.with_googles(changes["cloudLabels"], pool.raw.config.resource_labels)
            update = {"resource_labels": {"labels": labels}}
        return self._start("update_node_pool", name=self._pool(pool), etag=pool.raw.etag, **update)

    def upgrade_pool(self, live: LiveCluster, pool: LivePool) -> Operation:
        return self._start(
            "update_node_pool",
            name=self._pool(pool),
            node_version=live.raw.current_master_version,
            image_type=pool.raw.config.image_type,
        )

    def delete_pool(self, live: LiveCluster, pool: LivePool) -> Operation:
        name = self._pool(pool)
        delete = partial(self._deleted, "delete_node_pool", name)
        if pool.raw.node_drain_config.respect_pdb_during_node_pool_deletion or pool.status.failure:
            return delete()
        config = successor.respecting_pdbs(pool.raw)
        update = partial(self._start, "update_node_pool", name=name, node_drain_config=config)
        return in_turn(update, delete)

    def connection(self, live: LiveCluster) -> Connection:
        ca = base64.b64decode(live.raw.master_auth.cluster_ca_certificate).decode()
        return Connection(f"https://{live.raw.endpoint}", ca)

    def credential(self, known_id: str) -> Credential:
        return self._api.credential()

    def module(self) -> Module:
        return terraform.module(self)

    def find_import_ids(
        self, live: LiveCluster, pools: Mapping[str, LivePool]
    ) -> dict[Address, str]:
        return terraform.import_ids(self, pools)

    @cached_property
    def _api(self) -> Api:
        return Api()

    @property
    def _project(self) -> str:
        return f"projects/{quote(str(self.manifest.cluster.project), safe=':')}"

    @property
    def _location(self) -> str:
        return quote(str(self.manifest.cluster.region), safe="")

    @property
    def _parent(self) -> str:
        return f"{self._project}/locations/{self._location}"

    @property
    def _cluster(self) -> str:
        return f"{self._parent}/clusters/{self.manifest.name}"

    def _pool(self, pool: LivePool) -> str:
        return f"{self._cluster}/nodePools/{pool.name}"

    def _check_absent(self) -> None:
        """Raise unless the location's list confirms it: a 404 may also be about the project."""
        try:
            listed = self._api.call("list_clusters", parent=self._parent)
        except NotFound as error:
            raise KubewrightError(
                f"Cannot tell whether GKE has the cluster {self.manifest.name}. {error.message}",
                fix="Check the project, the region and the account. If the project was deleted, "
                f"run `kubewright delete cluster {self.manifest.name} --unregister --yes`.",
            ) from None
        if listed.missing_zones or any(each.name == self.manifest.name for each in listed.clusters):
            raise TemporaryError("GKE neither describes the cluster nor confirms that it is gone")

    def _live_pool(self, raw: NodePool) -> LivePool:
        groups = []
        for url in raw.instance_group_urls:
            # They come after the pool does, and go before it.
            with suppress(NotFound):
                groups.append(self._api.compute(url[url.index("projects/") :]))
        return convert.live_pool(raw, groups)

    def _scale(self, pool: LivePool, changes: Settings) -> Operation:
        """Resize a pool. The bounds go first, so that the autoscaler does not undo the new size."""
        new, zones = pool.settings | changes, len(pool.raw.locations)
        autoscaled = pool.raw.autoscaling.enabled or sizes.needs_autoscaler(new, zones)
        # Without a size, only the autoscaler can bring it within new bounds.
        autoscaled = autoscaled or "size" not in changes
        if autoscaled and changes.keys() & {"minSize", "maxSize"}:
            if not new["maxSize"] and pool.settings["minSize"]:
                # Turned off at once, it might read just as it did, which counts as a failure.
                new["maxSize"] = pool.settings["maxSize"]
            scaling = convert.autoscaling(new["minSize"], new["maxSize"], pool.raw)
            return self._start(
                "set_node_pool_autoscaling", name=self._pool(pool), autoscaling=scaling
            )
        count = sizes.per_zone(changes["size"], new, zones)
        return self._start("set_node_pool_size", name=self._pool(pool), node_count=count)

    def _identity(self, live: LiveCluster, *, on: bool) -> convert.Raw:
        if on:
            return convert.workload_identity(str(self.manifest.cluster.project))
        for raw in live.raw.node_pools:
            if raw.config.workload_metadata_config.mode == WorkloadMetadataConfig.Mode.GKE_METADATA:
                raise KubewrightError(
                    f"workloadIdentity cannot be turned off while the pool {raw.name} uses it.",
                    fix="Take it off that pool first, which replaces its machines:\n"
                    f"  gcloud container node-pools update {raw.name} --cluster {live.raw.name}"
                    f" --location {self._location} --workload-metadata GCE_METADATA",
                )
        return {}

    def _start(self, method: str, **request: Any) -> Operation:
        name = f"{self._parent}/operations/{self._api.call(method, **request).name}"

        def pending_reason() -> str | None:
            try:
                found = self._api.call("get_operation", name=name)
            except NotFound:
                # The next look at the cluster shows what became of it.
                return None
            if found.status != found.Status.DONE:
                return str(found.detail) or "it is under way"
            if found.error.code or found.status_message:
                words = found.error.message or found.status_message
                raise KubewrightError(
                    f"GKE failed to {method.replace('_', ' ')}: {words}",
                    fix="Correct the cause, and run the command again.",
                )
            return None

        return pending_reason

    def _deleted(self, method: str, name: str) -> Operation:
        try:
            return self._start(method, name=name)
        except NotFound:
            return lambda: None


def _last(path: str) -> str:
    return path.rpartition("/")[2]
