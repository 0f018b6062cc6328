"""AKS' adapter. Each change is a PUT of what was read, which fails if that has changed since."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import permutations
from typing import Any
from urllib.parse import quote

from kubewright.clouds.aks import convert, credential_cache, limits, overrides, system, terraform
from kubewright.clouds.aks.api import Api, Forbidden
from kubewright.clouds.aks.extensions import Extensions
from kubewright.clouds.aks.system import AksStatus
from kubewright.clouds.managed.cloud import ID_LABEL, ManagedCloud
from kubewright.clouds.managed.kubeconfig import connection_in, credential_in
from kubewright.clouds.managed.model import (
    LOGS,
    MAX_SURGE,
    MAX_UNAVAILABLE,
    PRIVATE_NODES,
    WINDOW,
    Busy,
    Connection,
    LiveCluster,
    LivePool,
    Operation,
    Pool,
    Settings,
    Status,
)
from kubewright.clouds.managed.names import Naming, Rule
from kubewright.clouds.managed.observation import with_retries
from kubewright.clouds.managed.settings import at
from kubewright.clouds.managed.status import ManagedStatus
from kubewright.codegen.module import Address, Module
from kubewright.errors import InvalidInput, KubewrightError, NotFound, Problem
from kubewright.graph.plan import Change
from kubewright.graph.resources import Graph
from kubewright.pki.kubeconfig import Credential
from kubewright.spec.manifest import Manifest
from kubewright.spec.model.operations import is_none
from kubewright.spec.versions import minor_text
from kubewright.store.status import ClusterStatus

_SUBNETS = ("vnetSubnetID", "podSubnetID")
_POOL_NAME = Rule(r"[a-z][a-z0-9]*", 12, "lower-case letters and digits, with a letter first")
_LONGEST_ON_WINDOWS = 6


class AksCloud(ManagedCloud):
    naming = Naming(
        Rule(r"[a-zA-Z0-9]([-\w]*[a-zA-Z0-9])?", 63, "letters, digits and dashes"),
        _POOL_NAME,
        separator="",
    )
    _windows_naming = replace(naming, pool=replace(_POOL_NAME, longest=_LONGEST_ON_WINDOWS))
    cluster_fields, pool_fields = convert.CLUSTER, convert.POOL
    cluster_overrides, pool_overrides = overrides.CLUSTER, overrides.POOL
    usual_pool_values = {
        "rootVolumeType": "Managed",
        "imageType": "Ubuntu",
        MAX_SURGE: "10%",
        MAX_UNAVAILABLE: "0",
    }
    kept_notes = (
        "AKS deletes the node resource group, with the disks of PersistentVolumes, whatever their "
        "reclaim policy. What Kubernetes made in another group is kept, and so are the logs.",
    )
    pool_label = "kubernetes.azure.com/agentpool"
    keeps_failed_requests = True

    @classmethod
    def problems(cls, manifest: Manifest) -> list[Problem]:
        return super().problems(manifest) + limits.problems(manifest)

    @classmethod
    def resolve_status(
        cls, manifest: Manifest, status: ClusterStatus, store_url: str
    ) -> ClusterStatus:
        """Also choose the system group. Terraform cannot give its default pool to another group."""
        group = AksStatus.of(status).system_group
        if not (group and status.terraform):
            group = system.system_group(manifest, group)
        return AksStatus(group).merged_into(super().resolve_status(manifest, status, store_url))

    @cached_property
    def desired_pools(self) -> list[Pool]:
        """The System pool comes first, so that it is there before another gives up that part."""
        return sorted(super().desired_pools, key=lambda pool: pool.group != self._system_group)

    def group_settings(self, name: str) -> Settings:
        found = super().group_settings(name)
        if found["spot"]:
            return {path: value for path, value in found.items() if path not in convert.PACE_KEYS}
        # AKS takes only one of the two above zero.
        for path, other in permutations(convert.PACE_KEYS):
            if path in found and not is_none(found[path]):
                found.setdefault(other, "0")
        return found

    def group_of(self, pool: LivePool) -> str | None:
        groups = self.managed_status.groups if _is_windows(pool) else ()
        return super().group_of(pool) or self._windows_naming.group_of(pool.name, groups)

    def successor_name(self, pool: Pool, old: LivePool, taken: Collection[str]) -> str:
        naming = self._windows_naming if _is_windows(old) else self.naming
        return naming.successor(pool.group, pool.settings, taken)

    def canonical(self, path: str, value: Any) -> Any:
        if path in ("region", "machineType", "aks.subnetID", convert.WORKSPACE):
            return value.lower().replace(" ", "")
        if path == "cloudLabels":
            return {key.lower(): item for key, item in value.items()}
        return super().canonical(path, value)

    def check(self, graph: Graph, changes: Sequence[Change]) -> None:
        if with_retries(self, self._api.cluster):
            return
        self._check_system_group()
        if not with_retries(self, self._api.has_group):
            group = self.manifest.cluster.aks.resource_group
            message = f"the subscription has no resource group {group}"
            fix = f"Create it with `az group create --name {group} --location {self._region}`."
            path = ("spec", "aks", "resourceGroup")
            raise InvalidInput([self.manifest.problem(message, fix, path=path)])

    def find(self, known_id: str) -> LiveCluster | None:
        if (raw := self._api.cluster()) is None:
            return None
        own, settings = raw["properties"], convert.cluster_settings(raw)
        # The subnet is the pools'. Those of an imported cluster may have several.
        subnets = [each.get("vnetSubnetID") or "" for each in own.get("agentPoolProfiles") or ()]
        ours = self.desired["aks.subnetID"]
        given = ours.lower() in map(str.lower, subnets) or not subnets
        settings["aks.subnetID"] = ours if given else subnets[0]
        version = own.get("currentKubernetesVersion") or own["kubernetesVersion"]
        # Its resource id is that of every cluster that has had its name.
        known = own.get("resourceUID") or raw["id"].lower()
        wanted = {LOGS, WINDOW} if self.is_being_imported else set(self.desired)
        settings |= Extensions(self._api, raw).read(wanted)
        return LiveCluster(known, version, settings, convert.status(raw), raw, raw)

    def carries_our_id(self, live: LiveCluster, status: ManagedStatus) -> bool:
        return convert.id_tag(live.raw) == {ID_LABEL: self.cluster_id}

    def status_after_import(
        self, status: ClusterStatus, pools: Sequence[LivePool]
    ) -> ClusterStatus:
        able = (p.name for p in pools if system.is_system(p) and system.can_be_system(p.settings))
        return AksStatus(group).merged_into(status) if (group := min(able, default="")) else status

    def pools(self, live: LiveCluster) -> list[LivePool]:
        found = list(map(convert.live_pool, self._api.pools()))
        return [
            replace(
                each, version=each.version or live.version, creation_failed=self._dead(each, found)
            )
            for each in found
        ]

    def adopted(self, live: LiveCluster) -> Settings:
        usual = live.settings["aks.outboundType"] == "loadBalancer"
        found: Settings = {"region": convert.location(live.raw["location"])}
        found[PRIVATE_NODES] = False if self.private_nodes(live) is False else None
        return found | ({"aks.outboundType": None} if usual else {})

    # A role on the resource group alone may not read these lists, and is enough for all else.
    def regions(self) -> Collection[str] | None:
        with suppress(Forbidden):
            listed = self._api.listed("/locations?api-version=2022-12-01", "the regions")
            return [each["name"] for each in listed if at(each, "metadata.regionType") != "Logical"]
        return None

    def versions(self, live: LiveCluster | None) -> Collection[str] | None:
        with suppress(Forbidden):
            listed = self._api.upgrades() if live else self._api.versions(self._region)
            return {minor_text(each["kubernetesVersion" if live else "version"]) for each in listed}
        return None

    def machine_types(self) -> Collection[str] | None:
        here = quote(f"location eq '{self._region}'")
        path = f"/providers/Microsoft.Compute/skus?api-version=2021-07-01&$filter={here}"
        with suppress(Forbidden):
            return [
                each["name"]
                for each in self._api.listed(path, "the VM sizes")
                if each["resourceType"] == "virtualMachines"
                and all(limit["type"] != "Location" for limit in each.get("restrictions") or ())
            ]
        return None

    def create(
        self, desired: Settings, version: str | None, pools: Sequence[Pool]
    ) -> tuple[str, Operation]:
        """Start creating the cluster, with only its System pool."""
        self._check_system_group()
        first = next(pool for pool in pools if pool.group == self._system_group)
        group = str(self.manifest.cluster.aks.resource_group)
        body = convert.new_cluster(self.name, group, self._region, desired, self.cluster_id)
        body = self.cluster_overrides.laid_over(body, desired)
        profile = convert.new_pool(first.settings, first.size) | {"name": first.name}
        if subnet := desired["aks.subnetID"]:
            profile["vnetSubnetID"] = subnet
        profile = self.pool_overrides.laid_over(profile, first.settings)
        body["properties"]["agentPoolProfiles"] = [profile | {"mode": "System"}]
        if version:
            body["properties"]["kubernetesVersion"] = version
        made, operation = self._api.put_cluster(body, None)
        return at(made, "properties.resourceUID") or "", operation

    def change(self, live: LiveCluster, changes: Settings) -> Operation:
        if changes.keys() & {LOGS, convert.WORKSPACE}:
            return Extensions(self._api, live.raw).set_logs(live.settings | changes)
        if WINDOW in changes:
            return Extensions(self._api, live.raw).set_window(changes[WINDOW])
        body = self.cluster_overrides.laid_over(convert.changed_cluster(live.raw, changes), changes)
        return self._api.put_cluster(body, live.raw)[1]

    def upgrade(self, live: LiveCluster, version: str) -> Operation:
        body = convert.changed_cluster(live.raw, {})
        body["properties"]["kubernetesVersion"] = version
        return self._api.put_cluster(body, live.raw)[1]

    def delete(self, live: LiveCluster) -> Operation:
        credential_cache.forget(live.id)
        return self._api.delete_cluster()

    def create_pool(self, live: LiveCluster, pool: Pool) -> Operation:
        if old := pool.replaces:
            body, leads = convert.successor(old, pool.settings, pool.size), system.is_system(old)
        else:
            body, leads = (
                convert.new_pool(pool.settings, pool.size),
                pool.group == self._system_group,
            )
            for model in sorted(self.pools(live), key=lambda each: not system.is_system(each))[:1]:
                body |= {key: model.raw[key] for key in _SUBNETS if model.raw.get(key)}
        body["mode"] = "System" if leads and system.can_be_system(pool.settings) else "User"
        return self._api.put_pool(
            pool.name, self.pool_overrides.laid_over(body, pool.settings), None
        )

    def change_pool(self, live: LiveCluster, pool: LivePool, changes: Settings) -> Operation:
        body = self.pool_overrides.laid_over(convert.changed_pool(pool, changes), changes)
        if system.is_system(pool) and not system.can_be_system(pool.settings | changes):
            self._relieve(live, pool)
            body["mode"] = "User"
        return self._api.put_pool(pool.name, body, pool.raw)

    def upgrade_pool(self, live: LiveCluster, pool: LivePool) -> Operation:
        """Upgrade a pool to the control plane's very patch.

        The minor's newest may be beyond it.
        """
        body = convert.changed_pool(pool, {}) | {"orchestratorVersion": live.version}
        return self._api.put_pool(pool.name, body, pool.raw)

    def newer_image(self, live: LiveCluster, pool: LivePool) -> tuple[str, str] | None:
        old, new = pool.raw.get("nodeImageVersion", ""), self._api.newest_image(pool.name)
        return (old, new) if new and new != old else None

    def upgrade_image(self, live: LiveCluster, pool: LivePool) -> Operation:
        return self._api.upgrade_image(pool.name)

    def check_removal(self, pool: LivePool, pools: list[LivePool]) -> None:
        if _is_last_system(pool, pools):
            self._check_system_group()

    def delete_pool(self, live: LiveCluster, pool: LivePool) -> Operation:
        if system.is_system(pool):
            self._relieve(live, pool)
        return self._api.delete_pool(pool.name)

    def connection(self, live: LiveCluster) -> Connection:
        with suppress(Forbidden):
            return connection_in(self._api.kubeconfig(admin=_has_local_accounts(live.raw)))
        return connection_in(self._api.kubeconfig(admin=False))

    def credential(self, known_id: str) -> Credential:
        return credential_cache.cached(known_id, self.clock.now(), self._new_credential)

    def _new_credential(self) -> Credential:
        """Return the administrator's certificate or, without that role, what a user gets."""
        if (raw := self._api.cluster()) is None:
            raise NotFound(f"AKS does not have the cluster {self.manifest.name}.")
        if _has_local_accounts(raw):
            with suppress(Forbidden):
                return credential_in(self._api.kubeconfig(admin=True))
        if raw["properties"].get("aadProfile") or not _has_local_accounts(raw):
            return self._api.entra_token()
        return credential_in(self._api.kubeconfig(admin=False))

    def module(self) -> Module:
        self._check_system_group()
        return terraform.module(self)

    def find_import_ids(
        self, live: LiveCluster, pools: Mapping[str, LivePool]
    ) -> dict[Address, str]:
        return terraform.import_ids(self, live, pools)

    @cached_property
    def _api(self) -> Api:
        own = self.manifest.cluster.aks
        return Api(str(own.subscription_id), str(own.resource_group), self.name)

    @property
    def _region(self) -> str:
        return convert.location(self.manifest.cluster.region)

    @cached_property
    def _system_group(self) -> str:
        return system.system_group(self.manifest, AksStatus.of(self.status).system_group)

    def _check_system_group(self) -> None:
        if not self._system_group:
            raise KubewrightError(
                f"Cluster {self.manifest.name} has no group that can be AKS' System pool.",
                fix=f"Add a group with {system.NEEDS}.",
            )

    def _dead(self, pool: LivePool, pools: list[LivePool]) -> bool:
        """Return whether a failed pool never came up.

        After a failed update, its machines still run.
        """
        if not (pool.status.failure or pool.status.resume) or _is_last_system(pool, pools):
            return False
        return not self._api.has_machines(pool.name)

    def _relieve(self, live: LiveCluster, pool: LivePool) -> None:
        """Raise that the cloud is busy until the cluster has another System pool."""
        if not _is_last_system(pool, present := self.pools(live)):
            return
        self._check_system_group()
        for heir in (each for each in present if self.group_of(each) == self._system_group):
            able = system.can_be_system(heir.settings) and heir.status == Status()
            if able and heir.name != pool.name:
                body = convert.changed_pool(heir, {}) | {"mode": "System"}
                self._api.put_pool(heir.name, body, heir.raw)
                raise Busy(f"pool {heir.name} first has to become the System pool")
        raise KubewrightError(
            f"{pool.name} is the only System pool, and no other can take its place yet.",
            fix=f"See that group {self._system_group} has a sound pool, and run this again.",
        )


def _is_last_system(pool: LivePool, pools: list[LivePool]) -> bool:
    others = (each for each in pools if each.name != pool.name and not each.status.failure)
    return system.is_system(pool) and not any(map(system.is_system, others))


def _is_windows(pool: LivePool) -> bool:
    return bool(pool.raw.get("osType") == "Windows")


def _has_local_accounts(raw: convert.Raw) -> bool:
    return not raw["properties"].get("disableLocalAccounts")
