"""The interface of a managed cloud's adapter. The logic that uses it is in this package.

A write starts one operation and returns at once. It is made only while nothing is busy, with what
was read just before. It may carry out only part of what it is given, and is then called again with
the rest. No method waits or retries: each raises `Busy` if the cloud did not take the request,
`TemporaryError` if it may have, and `KubewrightError`, with the cloud's words, if it refused.
"""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar, Protocol, runtime_checkable

from kubewright.clouds.cloud import Cloud, Teardown
from kubewright.clouds.managed import settings
from kubewright.clouds.managed.faults import Fault, as_problems
from kubewright.clouds.managed.model import (
    MAX_SURGE,
    MAX_UNAVAILABLE,
    PRIVATE_NODES,
    Connection,
    LiveCluster,
    LivePool,
    Operation,
    Pool,
    Setting,
    Settings,
)
from kubewright.clouds.managed.names import Naming
from kubewright.clouds.managed.overrides import Overrides
from kubewright.clouds.managed.status import ManagedStatus
from kubewright.codegen.module import Address, Module
from kubewright.errors import Problem
from kubewright.kube.client import Object
from kubewright.pki.kubeconfig import Credential
from kubewright.registry import descriptor_of
from kubewright.spec.manifest import Manifest
from kubewright.store.status import ClusterStatus

ID_LABEL = "kubewright-cluster-id"
"""The key of the label or tag that holds our id, on clouds that allow no slash in it."""


class ManagedCloud(Cloud):
    naming: ClassVar[Naming]
    cluster_fields: ClassVar[Mapping[str, Setting]]
    pool_fields: ClassVar[Mapping[str, Setting]]
    """Beside minSize and maxSize, which every pool has."""
    cluster_overrides: ClassVar[Overrides]
    pool_overrides: ClassVar[Overrides]
    usual_pool_values: ClassVar[Mapping[str, Any]] = {}
    """What the cloud chooses for a pool's unset fields, which an import therefore leaves out."""
    pool_label: ClassVar[str]
    """The label by which a Node names its pool."""
    keeps_failed_requests: ClassVar[bool] = False
    """Whether it shows the values of a request that failed, and tries again if sent the same."""
    pools_go_first: ClassVar[bool] = False
    """Whether a cluster can be deleted only once its pools are."""
    updates_pools_together: ClassVar[bool] = False
    """Whether a new node image can be given only to all pools at once."""
    failed_pools_have_nodes: ClassVar[bool] = False
    """Whether some nodes of a pool whose creation failed may have joined, and run pods."""
    kept_notes: ClassVar[tuple[str, ...]] = ()
    """A sentence for each kind of resource that outlives a deleted cluster."""
    poll_seconds: ClassVar[float] = 2
    lag_seconds: ClassVar[float] = 60
    """How long after a write its reads may still show nothing of it."""

    @abstractmethod
    def find(self, known_id: str) -> LiveCluster | None:
        """Return the cluster with this id or, if there is no id or no way to ask by it, with our
        name.
        """

    @abstractmethod
    def carries_our_id(self, live: LiveCluster, status: ManagedStatus) -> bool:
        """Return whether `create` or the generated code made this cluster for our record."""

    @abstractmethod
    def pools(self, live: LiveCluster) -> list[LivePool]:
        """Return the cluster's node pools, without those that the cloud creates by itself."""

    def regions(self) -> Collection[str] | None:
        """Return the regions.

        This and the next two return None if the cloud has no way to list them.
        """
        return None

    def versions(self, live: LiveCluster | None) -> Collection[str] | None:
        """Return the minor versions, like 1.33, for a new cluster or an upgrade of `live`."""
        return None

    def machine_types(self) -> Collection[str] | None:
        return None

    @abstractmethod
    def create(
        self, desired: Settings, version: str | None, pools: Sequence[Pool]
    ) -> tuple[str, Operation]:
        """Start creating the cluster, and return its id if that is known yet.

        Whatever the request leaves out is applied afterwards.
        """

    @abstractmethod
    def change(self, live: LiveCluster, changes: Settings) -> Operation:
        """Start updating the cluster.

        `changes` has the whole new value of each setting that differs. None of them is fixed.
        """

    @abstractmethod
    def upgrade(self, live: LiveCluster, version: str) -> Operation:
        """Start upgrading the control plane to the next minor version."""

    @abstractmethod
    def delete(self, live: LiveCluster) -> Operation:
        """Start deleting the cluster.

        What is not found counts as deleted, here and in `delete_pool`.
        """

    @abstractmethod
    def create_pool(self, live: LiveCluster, pool: Pool) -> Operation: ...

    @abstractmethod
    def change_pool(self, live: LiveCluster, pool: LivePool, changes: Settings) -> Operation:
        """Start updating a pool, as `change` does the cluster.

        `size` is given if it is out of bounds.
        """

    @abstractmethod
    def newer_image(self, live: LiveCluster, pool: LivePool) -> tuple[str, str] | None:
        """Return the pool's node image and the newest for its minor version, if they differ."""

    @abstractmethod
    def upgrade_image(self, live: LiveCluster, pool: LivePool) -> Operation:
        """Start replacing the pool's nodes by ones with the newest image."""

    @abstractmethod
    def delete_pool(self, live: LiveCluster, pool: LivePool) -> Operation: ...

    @abstractmethod
    def connection(self, live: LiveCluster) -> Connection: ...

    @abstractmethod
    def credential(self, known_id: str) -> Credential:
        """Return an administrator's credential."""

    @abstractmethod
    def module(self) -> Module:
        """Return the cluster as Terraform code, without calling the cloud.

        The code ignores changes to versions, which an apply delivers.
        """

    @abstractmethod
    def find_import_ids(
        self, live: LiveCluster, pools: Mapping[str, LivePool]
    ) -> dict[Address, str]:
        """Return the Terraform import ID of each resource that exists. `pools` is by group."""

    def import_ids(self) -> dict[Address, str]:
        """Return the ids that `find_import_ids` found when the cluster was handed over."""
        return dict(self.managed_status.terraform_import_ids)

    def can_grow(self, pool: LivePool, size: int, desired: Settings) -> bool:
        """Return whether the pool can be given this larger size without losing a node."""
        return True

    def drains_when_shrunk(self, pool: LivePool, size: int, desired: Settings) -> bool:
        """Return whether the cloud drains the nodes that go, so that we need not choose them."""
        return False

    def replacement_faults(self, pool: Pool) -> Iterable[Fault]:
        """Name the edits that `pool` cannot take without losing a setting of its predecessor."""
        return ()

    def deletion_blockers(self, live: LiveCluster) -> Iterable[tuple[str, str]]:
        """Name what would keep the cluster from being deleted after its pools, with the fix."""
        return ()

    def confirm_deletion(self) -> None:
        """Raise if the cloud would refuse to delete the cluster. It has a pool, which is next."""

    def teardown(self, retained: Collection[str]) -> Teardown:
        return replace(super().teardown(retained), kept_notes=self.kept_notes)

    def status_after_import(
        self, status: ClusterStatus, pools: Sequence[LivePool]
    ) -> ClusterStatus:
        """Return `status` with what an import must store that its manifest cannot say."""
        return status

    def check_removal(self, pool: LivePool, pools: list[LivePool]) -> None:
        """Raise what `delete_pool` would, before the pool is drained."""

    def adopted(self, live: LiveCluster) -> Settings:
        """Return what an imported manifest needs beside its location and `live.settings`."""
        return {}

    def private_nodes(self, live: LiveCluster) -> bool | None:
        """Return whether all nodes are private, or all public. It is None for a mix."""
        found = {bool(each.settings.get(PRIVATE_NODES)) for each in self.pools(live)}
        return found.pop() if len(found) == 1 else None

    def adopted_pool(self, pool: LivePool) -> Settings:
        """Return the fields of an imported pool's group."""
        return {
            path: value
            for path, value in pool.settings.items()
            if path != PRIVATE_NODES and value != self.usual_pool_values.get(path)
        }

    def creation_warnings(self) -> Iterable[str]:
        """Name the choices that cannot be changed once the cluster exists."""
        return ()

    def add_on_objects(self, kubernetes: str) -> list[Object]:
        """Return the objects that every apply keeps in a cluster of this minor version."""
        return []

    def upgrade_warnings(self, live: LiveCluster) -> Iterable[str]:
        """Name what an upgrade of the control plane leaves behind."""
        return ()

    def successor_name(self, pool: Pool, old: LivePool, taken: Collection[str]) -> str:
        return self.naming.successor(pool.group, pool.settings, taken)

    def canonical(self, path: str, value: Any) -> Any:
        """Return one spelling for all those that the cloud takes as the same.

        Lists have no order.
        """
        return settings.canonical(path, value)

    @classmethod
    def problems(cls, manifest: Manifest) -> list[Problem]:
        title, overrides = descriptor_of(manifest.cluster.cloud_provider).title, cls.pool_overrides
        return cls.naming.problems(manifest, title) + as_problems(
            manifest, cls.cluster_overrides.faults(manifest.cluster), overrides.faults
        )

    @classmethod
    def resolve_status(
        cls, manifest: Manifest, status: ClusterStatus, store_url: str
    ) -> ClusterStatus:
        """Remember the spec's groups and keys, so that they can be removed once it lacks them."""
        before = ManagedStatus.of(status)
        named = settings.named_fields(manifest.cluster, cls.cluster_fields).union(
            before.named_fields,
            *(settings.named_fields(g, cls.pool_fields, n) for n, g in manifest.groups.items()),
        )
        pools = {each.cloud_name: name for name, each in manifest.groups.items() if each.cloud_name}
        after = replace(
            before,
            # Only a cluster that was never applied, generated or imported has no endpoint at all.
            safe_defaults=before.safe_defaults or status.endpoint is None,
            named_fields=tuple(sorted(named)),
            groups_by_pool={**before.groups_by_pool, **pools},
            groups=tuple(sorted({*before.groups, *manifest.groups})),
            owned_keys={
                path: tuple(sorted(keys.union(before.owned_keys.get(path, ()))))
                for path, keys in settings.own_keys(manifest).items()
            },
        )
        return replace(after.merged_into(status), endpoint=status.endpoint or "")

    @cached_property
    def managed_status(self) -> ManagedStatus:
        return ManagedStatus.of(self.status)

    @property
    def name(self) -> str:
        """The cluster's name in the cloud."""
        return self.manifest.cluster.cloud_name or self.manifest.name

    @cached_property
    def cluster_settings(self) -> Mapping[str, Setting]:
        return {**self.cluster_fields, **self.cluster_overrides.settings(self.manifest.cluster)}

    @cached_property
    def pool_settings(self) -> Mapping[str, Setting]:
        overrides = map(self.pool_overrides.settings, self.manifest.groups.values())
        return {**self.pool_fields, **{k: v for each in overrides for k, v in each.items()}}

    @property
    def is_being_imported(self) -> bool:
        """Whether this object only serves `import cluster`, and so has no status yet."""
        return self.status == ClusterStatus()

    def changed_settings(self, live: Settings, desired: Settings) -> Settings:
        """Return the new value of each setting that differs."""
        return settings.changes(live, desired, self.managed_status.owned_keys, self.canonical)

    @cached_property
    def desired(self) -> Settings:
        return settings.desired(self.manifest.cluster, self.cluster_settings, self.managed_status)

    @cached_property
    def desired_pools(self) -> list[Pool]:
        """The pools that the spec asks for, each with the name of a group's first pool."""
        return [
            Pool(group.cloud_name or name, name, self.group_settings(name), group.minimum)
            for name, group in self.manifest.groups.items()
        ]

    def group_settings(self, name: str) -> Settings:
        """Return the settings of a group's pool, with those that it takes from the cluster."""
        group, spec = self.manifest.groups[name], self.manifest.cluster
        pace = group.rolling_update.over(spec.rolling_update)
        inherited = {
            MAX_SURGE: pace.max_surge,
            MAX_UNAVAILABLE: pace.max_unavailable,
            PRIVATE_NODES: self.desired.get(PRIVATE_NODES, spec.private_nodes),
        }
        known = {path: value for path, value in inherited.items() if path in self.pool_fields}
        own = settings.of_group(name, group, self.pool_settings, self.managed_status)
        return own | settings.present(known)

    def lasting_name(self, pool: Pool) -> str:
        """Return the pool's name in Terraform code, which changes only when it is replaced."""
        derived = self.derived_name(pool)
        return self.managed_status.terraform_pool_names.get(derived, derived)

    def derived_name(self, pool: Pool) -> str:
        """Return the name that the group and the settings that need a new pool give."""
        fixed = {
            path: self.canonical(path, value)
            for path, value in pool.settings.items()
            if path in self.pool_settings and self.pool_settings[path].fixed
        }
        return self.naming.successor(pool.group, fixed)

    def group_of(self, pool: LivePool) -> str | None:
        """Return the pool's group, among all the groups that the spec has ever had."""
        status = self.managed_status
        named = status.groups_by_pool.get(pool.name)
        return named or self.naming.group_of(pool.name, status.groups)

    def desired_of(self, pool: LivePool) -> Settings:
        """Return what the spec asks of the pool's group, or nothing if it has no such group."""
        group = self.group_of(pool)
        return next((each.settings for each in self.desired_pools if each.group == group), {})


@runtime_checkable
class RemovesNamedNodes(Protocol):
    """A cloud that shrinks a pool without draining it, and lets us choose the nodes to remove."""

    def shrink_pool(
        self, live: LiveCluster, pool: LivePool, changes: Settings, drained: Sequence[str]
    ) -> Operation:
        """Do what `change_pool` does, but remove only the nodes that have these provider IDs."""


@runtime_checkable
class UpgradesPools(Protocol):
    """A cloud whose pools have versions of their own. Any other upgrades them with the cluster."""

    def upgrade_pool(self, live: LiveCluster, pool: LivePool) -> Operation:
        """Start upgrading a pool to the version of the control plane."""


@runtime_checkable
class UpgradesAddOns(Protocol):
    """A cloud whose add-ons stay at their versions when the control plane moves on."""

    def newer_add_ons(self, live: LiveCluster, kubernetes: str) -> dict[str, tuple[str, str]]:
        """Return the version of each unpinned add-on, and the newer default for `kubernetes`."""

    def upgrade_add_on(self, name: str, version: str) -> Operation: ...
