"""The `Engine` of a managed cluster."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace

from kubewright.clouds.managed.status import ManagedStatus
from kubewright.codegen.module import Block
from kubewright.errors import TemporaryError
from kubewright.graph.plan import Change, Plan
from kubewright.kube.client import Untrusted
from kubewright.lifecycle.engine import CheckLock, Engine, Instance
from kubewright.lifecycle.managed import changes, nodes, rolling_update, terraform, upgrade
from kubewright.lifecycle.managed.cluster import ManagedCluster
from kubewright.lifecycle.options import ApplyOptions, RollOptions
from kubewright.lifecycle.workloads.local_volumes import group_loss_name
from kubewright.pki.kubeconfig import Credential
from kubewright.spec.manifest import Manifest
from kubewright.store.record import Record
from kubewright.store.status import ClusterStatus


class ManagedEngine(Engine[ManagedCluster]):
    def plan(self, options: ApplyOptions) -> Plan:
        return changes.plan(self.cluster, cloud_only=options.cloud_only)

    def apply(self, options: ApplyOptions, check_lock: CheckLock, *, replan: bool) -> bool:
        """Apply the spec. A managed cloud is always waited for, and always replaces its pools."""
        roll = replace(options.roll, cloud_only=options.cloud_only)
        changes.deliver(self.cluster, check_lock, roll, replan=replan)
        return not options.cloud_only

    def plan_upgrade(self, kubernetes: str | None) -> tuple[Plan, Manifest]:
        return upgrade.plan_upgrade(self.cluster, kubernetes)

    def status_after_upgrade(self, record: Record, versions: Mapping[str, str]) -> ClusterStatus:
        status = ManagedStatus.of(record.status)
        if version := versions.get("kubernetes"):
            return replace(status, upgrade_to=version).merged_into(record.status)
        return replace(status, updates_due=True).merged_into(record.status)

    def plan_roll(self, options: RollOptions) -> Plan:
        return rolling_update.plan(self.cluster, options)

    def roll(self, plan: Plan, options: RollOptions, check_lock: CheckLock) -> None:
        rolling_update.roll(self.cluster, options, check_lock)

    def plan_removal(self, group: str = "") -> list[Change]:
        return changes.plan_deletion(self.cluster, group)

    def remove_group(self, group: str, remaining: Manifest, check_lock: CheckLock) -> None:
        emptied = replace(self.cluster, manifest=remaining).allowing([group_loss_name(group)])
        changes.converge(emptied, check_lock, RollOptions(), group)

    def prepare_teardown(self, check_lock: CheckLock, *, keep_backups: bool) -> None:
        changes.delete(self.cluster, check_lock)

    def instances(self) -> list[Instance]:
        with suppress(TemporaryError, Untrusted):
            return list(nodes.pool_instances(self.cluster))
        return []

    def failures(self) -> Iterator[str]:
        return nodes.failures(self.cluster)

    def connection(self) -> tuple[str, bytes | None]:
        found = self.cluster.login.connection
        return found.server, found.ca.encode()

    def credential(self) -> Credential:
        return self.cluster.login.credential()

    def check_can_generate(self) -> None:
        terraform.check_not_imported(self.cluster)
        terraform.check_overrides(self.cluster)

    def prepare_generation(self) -> tuple[ClusterStatus, list[Block]]:
        return terraform.status_for_code(self.cluster), []
