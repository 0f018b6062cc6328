"""The `Engine` of a self-managed cluster."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import groupby

from kubewright.clock import finish
from kubewright.clouds.cloud import GuardsTerraformPlans, RetainsVolumes
from kubewright.clouds.fleet import AutoscalingGroups, HasBastions, HasWarmPools, Machine
from kubewright.codegen.module import Block
from kubewright.errors import KubewrightError, TemporaryError
from kubewright.graph.diff import diff
from kubewright.graph.executor import prune
from kubewright.graph.plan import Change, Plan
from kubewright.kube.client import Object, Untrusted
from kubewright.kube.volumes import retained_volumes
from kubewright.lifecycle import store_protection
from kubewright.lifecycle.engine import CheckLock, Engine, Instance
from kubewright.lifecycle.options import ApplyOptions, RollOptions
from kubewright.lifecycle.self_managed import (
    backups,
    etcd,
    reconcile,
    repair,
    rolling_update,
    terraform,
    upgrade,
    validate,
)
from kubewright.lifecycle.self_managed.cluster import SelfManagedCluster
from kubewright.lifecycle.self_managed.machines import health
from kubewright.lifecycle.self_managed.machines.changes import removal
from kubewright.lifecycle.self_managed.machines.nodes import our_nodes
from kubewright.lifecycle.self_managed.plan import check_launches, plan_changes
from kubewright.lifecycle.self_managed.reconcile import converge
from kubewright.lifecycle.self_managed.roll.steps import MachineSteps
from kubewright.lifecycle.stored.keyring import issue_admin_certificate
from kubewright.pki.certificates import KeyPair
from kubewright.spec.manifest import Manifest
from kubewright.spec.model.roles import Role
from kubewright.store.cluster import CA_CERTIFICATE
from kubewright.store.record import Record
from kubewright.store.status import ClusterStatus
from kubewright.tasks import together


class SelfManagedEngine(Engine[SelfManagedCluster]):
    def check_record(self) -> None:
        etcd.check_record(self.cluster)

    def running_status(self, *, is_exact: bool) -> ClusterStatus:
        return repair.running_status(self.cluster, is_exact=is_exact)

    def plan(self, options: ApplyOptions) -> Plan:
        self.cluster.check_secrets()
        return plan_changes(self.cluster, options)

    def check_plan(self, plan: Plan) -> None:
        check_launches(self.cluster, plan)

    def check_terraform_is_done(self) -> None:
        terraform.check_terraform_is_done(self.cluster)

    def apply(self, options: ApplyOptions, check_lock: CheckLock, *, replan: bool) -> bool:
        if options.stops_at_resources(self.cluster.manifest.cluster.cloud_provider):
            reconcile.build_only(self.cluster, options.roll)
            return False
        reconcile.deliver(self.cluster, check_lock, options.effective_roll, replan=replan)
        return True

    def plan_roll(self, options: RollOptions) -> Plan:
        return rolling_update.plan_roll(self.cluster, options)

    def roll(self, plan: Plan, options: RollOptions, check_lock: CheckLock) -> None:
        check_launches(self.cluster, plan)
        store_protection.after_changes(converge(self.cluster, check_lock, options))

    def plan_upgrade(self, kubernetes: str | None) -> tuple[Plan, Manifest]:
        return upgrade.plan_upgrade(self.cluster, kubernetes)

    def status_after_upgrade(self, record: Record, versions: Mapping[str, str]) -> ClusterStatus:
        if not record.applied:
            return record.status.with_versions(versions)
        return replace(
            record.status, pending_versions={**record.status.pending_versions, **versions}
        )

    def plan_removal(self, group: str = "") -> list[Change]:
        by_group = groupby(self.cluster.fleet.machines(), lambda machine: machine.group)
        return [removal(name, list(machines)) for name, machines in by_group if group in ("", name)]

    def remove_group(self, group: str, remaining: Manifest, check_lock: CheckLock) -> None:
        cluster, clock = self.cluster, self.cluster.context.clock
        machines = cluster.fleet.machines()
        if isinstance(cluster.fleet, AutoscalingGroups):
            cluster.fleet.suspend_launches(group)
        stopped = not any(machine.booted for machine in machines)
        steps = MachineSteps(cluster, RollOptions(cloud_only=stopped), check_lock)
        members = (machine for machine in machines if machine.group == group)
        finish(together(map(steps.retire, members), clock), clock)
        # Only what the group had. Other deletions may be waiting for a roll.
        had = {(each.kind, each.name) for each in cluster.cloud.graph().resources}
        graph = replace(cluster, manifest=remaining).cloud.graph()
        changes = [change for change in diff(graph) if (change.kind, change.name) in had]
        prune(graph, changes, cluster.context.listener)

    def retained_volumes(self) -> list[str]:
        cluster = self.cluster
        if isinstance(cluster.cloud, RetainsVolumes) and any(
            each.serving for each in cluster.fleet.machines()
        ):
            with suppress(KubewrightError):
                return [name for name, kept in retained_volumes(cluster.client).items() if kept]
        return []

    def prepare_teardown(self, check_lock: CheckLock, *, keep_backups: bool) -> None:
        if keep_backups:
            backups.collect(self.cluster, every_one=True)

    def instances(self) -> list[Instance]:
        cluster, nodes = self.cluster, dict[str, Object]()
        with suppress(TemporaryError, Untrusted):
            nodes = our_nodes(cluster)

        def described(machine: Machine, role: Role) -> Instance:
            # A bastion has no Node.
            problems = () if role is Role.BASTION else health.node_problems([machine], nodes)
            return Instance(
                machine.name,
                machine.group,
                role.value,
                machine.address,
                running=bool(machine.booted),
                up_to_date=cluster.is_current(machine),
                ready=bool(machine.booted) and not any(problems),
                zone=machine.zone,
                machine_type=machine.machine_type,
                started=machine.booted,
                spot=machine.spot,
            )

        fleet = cluster.fleet
        bastions = fleet.bastions() if isinstance(fleet, HasBastions) else []
        warmed = fleet.warmed() if isinstance(fleet, HasWarmPools) else []
        return [
            *(described(machine, _role_of(machine)) for machine in fleet.machines()),
            *(replace(described(each, _role_of(each)), warmed=True) for each in warmed),
            *(described(machine, Role.BASTION) for machine in bastions),
        ]

    def failures(self) -> Iterator[str]:
        return validate.failures(self.cluster)

    def warnings(self) -> Iterator[str]:
        return validate.warnings(self.cluster)

    def connection(self) -> tuple[str, bytes | None]:
        return self.cluster.cloud.endpoint(), self.cluster.store.read_file(CA_CERTIFICATE)

    def prepare_generation(self) -> tuple[ClusterStatus, list[Block]]:
        cloud, undrained = self.cluster.cloud, terraform.undrained_machines(self.cluster)
        guards = cloud.drain_checks(undrained) if isinstance(cloud, GuardsTerraformPlans) else []
        return self.cluster.status, guards

    def publish(self) -> None:
        self.cluster.cloud.publish()
        etcd.publish_settings(self.cluster)

    def credential(self) -> KeyPair:
        return issue_admin_certificate(self.cluster.context, self.cluster.manifest.name)


def _role_of(machine: Machine) -> Role:
    if machine.control_plane:
        return Role.CONTROL_PLANE
    return Role.API_SERVER if machine.api_server else Role.NODE
