"""GKE's adapter. Each write changes one thing, as its API demands, and returns an operation."""

from __future__ import annotations

import base64
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from ipaddress import ip_network
from typing import Any
from urllib.parse import quote

from google.cloud.container_v1 import (
    Cluster,
    ClusterUpdate,
    MaintenancePolicy,
    NodePool,
    WorkloadMetadataConfig,
)

from kubewright.clouds.cloud import Teardown
from kubewright.clouds.gke import (
    convert,
    infrastructure,
    limits,
    overrides,
    sizes,
    successor,
    terraform,
)
from kubewright.clouds.gke.api import Api
from kubewright.clouds.gke.infrastructure import GkeStatus, Infrastructure
from kubewright.clouds.gke.overrides import as_json, from_json
from kubewright.clouds.gke.resizing import Resizer, compute_path
from kubewright.clouds.managed.cloud import ID_LABEL, ManagedCloud
from kubewright.clouds.managed.faults import as_problems
from kubewright.clouds.managed.model import (
    LOGS,
    MAX_PODS,
    MAX_SURGE,
    MAX_UNAVAILABLE,
    PRIVATE_NODES,
    SECRETS_KEY,
    WINDOW,
    Connection,
    LiveCluster,
    LivePool,
    Operation,
    Pool,
    Settings,
    in_turn,
)
from kubewright.clouds.managed.names import Naming, Rule
from kubewright.clouds.managed.settings import at, merged
from kubewright.clouds.managed.status import ManagedStatus
from kubewright.codegen.module import Address, Module
from kubewright.errors import InvalidInput, KubewrightError, NotFound, Problem, TemporaryError
from kubewright.graph.plan import Change
from kubewright.graph.resources import Graph
from kubewright.pki.kubeconfig import Credential
from kubewright.spec.manifest import Manifest
from kubewright.spec.versions import minor, minor_text
from kubewright.store.status import ClusterStatus

_NAME = r"[a-z]([-a-z0-9]*[a-z0-9])?"
_WORDS = "lower-case letters, digits and dashes, with a letter first"
_RANGES = ("podCIDR", "serviceClusterIPRange")


class GkeCloud(ManagedCloud):
    naming = Naming(Rule(_NAME, 40, _WORDS), Rule(_NAME, 39, _WORDS))
    cluster_fields, pool_fields = convert.CLUSTER, convert.POOL
    cluster_overrides, pool_overrides = overrides.CLUSTER, overrides.POOL
    usual_pool_values = {
        "imageType": "COS_CONTAINERD",
        convert.SCOPES: sorted(convert.USUAL_SCOPES),
        MAX_PODS: 110,
        MAX_SURGE: "1",
        MAX_UNAVAILABLE: "0",
    }
    kept_notes = (
        "GKE keeps the disks of PersistentVolumes, and may keep the load balancers of Services "
        "and Ingresses. Delete those objects first, or the resources afterwards.",
    )
    pool_label = "cloud.google.com/gke-nodepool"

    @classmethod
    def problems(cls, manifest: Manifest) -> list[Problem]:
        return super().problems(manifest) + limits.problems(manifest)

    @classmethod
    def resolve_status(
        cls, manifest: Manifest, status: ClusterStatus, store_url: str
    ) -> ClusterStatus:
        own = manifest.cluster.gke
        if status.endpoint is None:
            status = GkeStatus(not (own.network or own.subnetwork)).merged_into(status)
        return super().resolve_status(manifest, status, store_url)

    @cached_property
    def desired(self) -> Settings:
        name = self._around.network
        own = {"gke.network": name, "gke.subnetwork": name, PRIVATE_NODES: True} if name else {}
        return own | super().desired

    def group_settings(self, name: str) -> Settings:
        group, found = self.manifest.groups[name], super().group_settings(name)
        if found.keys() & {MAX_SURGE, MAX_UNAVAILABLE}:
            pace = group.rolling_update.over(self.manifest.cluster.rolling_update)
            counts = map(str, pace.limits(group.maximum))
            found |= dict(zip((MAX_SURGE, MAX_UNAVAILABLE), counts, strict=True))
        if self.managed_status.safe_defaults:
            found.setdefault(convert.ACCOUNT, self._around.account)
        return found

    def graph(self) -> Graph:
        return self._around.graph()

    def check(self, graph: Graph, changes: Sequence[Change]) -> None:
        kinds = {each.kind for each in graph.resources}
        if faults := list(limits.of_infrastructure(self.manifest.cluster, kinds)):
            raise InvalidInput(as_problems(self.manifest, faults, lambda group: iter(())))
        infrastructure.check_names(graph)

    def teardown(self, retained: Collection[str]) -> Teardown:
        return Teardown(self._around.graph(teardown=True), kept_notes=self.kept_notes)

    def canonical(self, path: str, value: Any) -> Any:
        if path == "imageType":
            return value.upper()
        if path == LOGS:
            value = [each for each in value if each != "audit"]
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
        return LiveCluster(raw.id, version, found, convert.status(raw), raw, as_json(raw))

    def carries_our_id(self, live: LiveCluster, status: ManagedStatus) -> bool:
        return bool(live.raw.resource_labels.get(ID_LABEL) == self.cluster_id)

    def pools(self, live: LiveCluster) -> list[LivePool]:
        listed = () if live.raw.autopilot.enabled else live.raw.node_pools
        return [self._live_pool(raw, live) for raw in listed if not raw.autoscaling.autoprovisioned]

    def adopted(self, live: LiveCluster) -> Settings:
        name, endpoints = self.name, live.raw.control_plane_endpoints_config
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
        return {PRIVATE_NODES: self.private_nodes(live) or None} | (
            {} if fit else dict.fromkeys(_RANGES)
        )

    def adopted_pool(self, pool: LivePool) -> Settings:
        """Return the pool's fields. Its GPUs are among its overrides, with all their settings."""
        return super().adopted_pool(pool) | {"gpu": None}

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
            "name": self.name,
            "initial_cluster_version": version or "",
            "control_plane_endpoints_config": convert.endpoints(desired, Cluster()),
            "node_pools": [self._pool_request(pool, zones, desired) for pool in pools],
        }
        whole = merged(as_json(Cluster(body)), convert.further_keys(desired, {}))
        request = from_json(Cluster, self.cluster_overrides.laid_over(whole, desired))
        return "", self._start("create_cluster", parent=self._parent, cluster=request)

    def change(self, live: LiveCluster, changes: Settings) -> Operation:
        path, value = next(iter(changes.items()))
        if path == "cloudLabels":
            return self._start(
                "set_labels",
                name=self._cluster,
                resource_labels=convert.with_googles(value, live.raw.resource_labels),
                label_fingerprint=live.raw.label_fingerprint,
            )
        further = convert.further_keys({path: value}, dict(live.as_request))
        if path == WINDOW:
            policy = from_json(MaintenancePolicy, further["maintenancePolicy"])
            return self._start(
                "set_maintenance_policy", name=self._cluster, maintenance_policy=policy
            )
        update: Any
        if key := self.cluster_overrides.key_of(path):
            whole = {str(overrides.update_key(key)): merged(at(live.as_request, key), value)}
            update = from_json(ClusterUpdate, whole)
        elif path in (LOGS, SECRETS_KEY):
            update = from_json(
                ClusterUpdate, {overrides.update_key(k) or k: further[k] for k in further}
            )
        elif path == PRIVATE_NODES:
            update = {"desired_default_enable_private_nodes": value}
        elif path == "gke.releaseChannel":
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
        made = self._pool_request(pool, len(live.raw.locations), live.settings)
        return self._start("create_node_pool", parent=self._cluster, node_pool=made)

    def can_grow(self, pool: LivePool, size: int, desired: Settings) -> bool:
        """Return whether no zone would shrink, since a resize gives every zone the same count."""
        count = sizes.per_zone(size, desired, len(pool.raw.locations))
        return count >= max(pool.zone_sizes, default=0)

    def drains_when_shrunk(self, pool: LivePool, size: int, desired: Settings) -> bool:
        """Return whether GKE's own resize will do, which gives every zone the same count."""
        zones = len(pool.raw.locations)
        fits = sizes.per_zone(size, desired, zones) * zones <= desired["maxSize"]
        return fits or not self.managed_status.safe_defaults

    def shrink_pool(
        self, live: LiveCluster, pool: LivePool, changes: Settings, drained: Sequence[str]
    ) -> Operation:
        return self._resizer(pool).shrink(changes, drained)

    def change_pool(self, live: LiveCluster, pool: LivePool, changes: Settings) -> Operation:
        if changes.keys() & {"minSize", "maxSize", "size"}:
            return self._resizer(pool).scale(changes)
        update: convert.Raw
        given = self.pool_overrides.within(changes)
        whole = from_json(NodePool, merged(dict(pool.as_request), given))
        for key in given.keys() & {"autoscaling", "management"}:
            request = {"name": self._pool(pool), key: getattr(whole, key)}
            return self._start(f"set_node_pool_{key}", **request)
        if "config" in given:
            update = {"tags": {"tags": list(whole.config.tags)}}
        elif "nodeDrainConfig" in given:
            update = {"node_drain_config": whole.node_drain_config}
        elif given or changes.keys() & {MAX_SURGE, MAX_UNAVAILABLE}:
            counts = convert.upgrade_settings(changes)
            update = {
                "upgrade_settings": NodePool.UpgradeSettings(whole.upgrade_settings, **counts)
            }
        elif "nodeLabels" in changes:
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

    def newer_image(self, live: LiveCluster, pool: LivePool) -> tuple[str, str] | None:
        """Return the two versions, since each version of GKE comes with its own node image."""
        old, new = pool.raw.version, live.raw.current_master_version
        return None if old == new else (old, new)

    def upgrade_image(self, live: LiveCluster, pool: LivePool) -> Operation:
        return self.upgrade_pool(live, pool)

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
        return terraform.module(self, self._around)

    def find_import_ids(
        self, live: LiveCluster, pools: Mapping[str, LivePool]
    ) -> dict[Address, str]:
        return terraform.import_ids(self, self._around, pools)

    @cached_property
    def _api(self) -> Api:
        return Api()

    @cached_property
    def _around(self) -> Infrastructure:
        return Infrastructure(self, lambda: self._api)

    def _pool_request(self, pool: Pool, zones: int, cluster: Settings) -> NodePool:
        body = convert.pool_body(pool, zones, cluster)
        made = (
            successor.body(pool.replaces, pool.settings, body) if pool.replaces else NodePool(body)
        )
        request: NodePool = from_json(
            NodePool, self.pool_overrides.laid_over(as_json(made), pool.settings)
        )
        return request

    @property
    def _project(self) -> str:
        return self._around.project

    @property
    def _location(self) -> str:
        return quote(str(self.manifest.cluster.region), safe="")

    @property
    def _parent(self) -> str:
        return f"{self._project}/locations/{self._location}"

    @property
    def _cluster(self) -> str:
        return f"{self._parent}/clusters/{self.name}"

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
        if listed.missing_zones or any(each.name == self.name for each in listed.clusters):
            raise TemporaryError("GKE neither describes the cluster nor confirms that it is gone")

    def _live_pool(self, raw: NodePool, live: LiveCluster) -> LivePool:
        groups = []
        for url in raw.instance_group_urls:
            # They come after the pool does, and go before it.
            with suppress(NotFound):
                groups.append(self._api.compute(compute_path(url)))
        found = convert.live_pool(raw, groups, live.raw)
        if self.managed_status.safe_defaults or found.size is None:
            return found
        return replace(
            found, size=sizes.without_surplus(found.size, found.settings, len(raw.locations) or 1)
        )

    def _resizer(self, pool: LivePool) -> Resizer:
        is_exact = self.managed_status.safe_defaults
        return Resizer(self._api, self._start, pool, self._pool(pool), is_exact)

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
