"""Bring a self-managed cluster's resources, machines and services to its recorded spec."""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import replace

from kubewright.clock import Task, finish
from kubewright.clouds.fleet import AutoscalingGroups
from kubewright.errors import KubewrightError
from kubewright.events import Notice, step
from kubewright.graph.diff import diff
from kubewright.graph.executor import build, prune
from kubewright.graph.plan import Change, Disruption
from kubewright.graph.resources import Graph
from kubewright.lifecycle.options import RollOptions
from kubewright.lifecycle.self_managed import backups, certificates, etcd
from kubewright.lifecycle.self_managed.cluster import SelfManagedCluster
from kubewright.lifecycle.self_managed.etcd import RESTORE_ADVICE
from kubewright.lifecycle.self_managed.machines.groups import group_work
from kubewright.lifecycle.self_managed.machines.waits import Waits
from kubewright.lifecycle.self_managed.roll.roll import Roll
from kubewright.lifecycle.self_managed.roll.steps import MachineSteps
from kubewright.lifecycle.self_managed.terraform import check_terraform_is_done
from kubewright.lifecycle.self_managed.version_skew import upgrade_is_ahead
from kubewright.lifecycle.workloads.services import deliver_services
from kubewright.node.config.etcd import members
from kubewright.services.apply import apply_add_ons

_VOLUMES_STAY = "etcd's volumes stay until `reconcile cluster` has removed their members from etcd."


def deliver(
    cluster: SelfManagedCluster,
    check_lock: Callable[[], None],
    options: RollOptions,
    *,
    replan: bool = False,
) -> None:
    """Converge the cluster, then apply its services. `replan` first checks them for data loss."""
    clock, has_network = cluster.context.clock, cluster.cloud.has_pod_network
    cluster = converge(cluster, check_lock, options, waits_for_all=has_network)
    if options.cloud_only:
        return
    deliver_services(cluster, check_lock, options.timeout, replan=replan)
    if not has_network:
        finish(_usable(cluster, Roll(cluster, options, check_lock).staying(), options), clock)


def build_only(cluster: SelfManagedCluster, options: RollOptions) -> None:
    cluster, graph, changes = _built(cluster, options)
    if options.groups is not None:
        left = "The other groups stay as they are, and nothing is deleted, until a full update."
    elif any(work.surplus for work in group_work(cluster, cluster.fleet.machines())):
        left = (
            "Machines that the spec no longer has stay until `rolling-update cluster` drains them."
        )
    elif _deletes_etcd_disks(changes):
        left = _VOLUMES_STAY
    else:
        prune(graph, changes, cluster.context.listener)
        return
    cluster.context.listener(Notice(left))


def converge(
    cluster: SelfManagedCluster,
    check_lock: Callable[[], None],
    options: RollOptions,
    *,
    waits_for_all: bool = True,
) -> SelfManagedCluster:
    """Bring resources and machines to the spec. `waits_for_all` ends it with every node and DNS."""
    if cluster.status.restoring:
        cluster = _cleared(cluster, MachineSteps(cluster, options, check_lock))
    cluster, graph, changes = _built(cluster, options)
    if cluster.status.etcd_restore_backup and not cluster.status.etcd_members:
        backups.hand_over(cluster, cluster.status.etcd_restore_backup)
    certificates.renew(cluster)
    finish(
        bring_up(cluster, check_lock, options, waits_for_all=waits_for_all), cluster.context.clock
    )
    check_lock()
    # Without the API or a record of etcd's members, nothing has shown that they have left.
    unchecked = options.cloud_only and not cluster.status.etcd_members
    if unchecked and _deletes_etcd_disks(changes):
        cluster.context.listener(Notice(_VOLUMES_STAY))
    # A roll that was told to leave a group alone has not emptied it.
    elif options.groups is None or not isinstance(cluster.fleet, AutoscalingGroups):
        prune(graph, changes, cluster.context.listener)
    backups.collect(cluster)
    return cluster


def _deletes_etcd_disks(changes: list[Change]) -> bool:
    """Return whether any etcd disk goes. No other resource that an apply deletes holds data."""
    return any(change.disruption is Disruption.DESTROYS_DATA for change in changes)


def _cleared(cluster: SelfManagedCluster, steps: MachineSteps) -> SelfManagedCluster:
    """Remove the machines from before a restore, or stop them if they are permanent hosts."""
    fleet, groups = cluster.fleet, cluster.manifest.node_groups
    machines = sorted(fleet.machines(), key=lambda each: each.control_plane)
    cluster.check_can_launch(groups)
    if isinstance(fleet, AutoscalingGroups):
        # Otherwise a new machine would start on the data that is to be discarded.
        for group in groups:
            fleet.suspend_launches(group)
    for machine in machines:
        if cluster.updates_in_place:
            with step(cluster.context.listener, f"Stopping {machine.name}"):
                cluster.hosts.stop(machine.name)
        else:
            steps.remove(machine)
    if isinstance(fleet, AutoscalingGroups):
        etcd.publish_settings(cluster)
        for group in groups:
            fleet.resume_launches(group)
    return cluster.update_status(lambda status: replace(status, restoring=False))


def _built(
    cluster: SelfManagedCluster, options: RollOptions
) -> tuple[SelfManagedCluster, Graph, list[Change]]:
    """Create and update resources, and return those to delete once no machine needs them."""
    listener, graph = cluster.context.listener, cluster.cloud.graph()
    changes = diff(graph)
    if loss := etcd.data_loss(cluster, cluster.fleet.machines(), changes):
        raise KubewrightError(loss, fix=RESTORE_ADVICE)
    if cluster.status.terraform:
        check_terraform_is_done(cluster)
        changes = []
    cluster.cloud.publish()
    build(graph, [change for change in changes if not options.leaves(change)], listener)
    etcd.publish_settings(cluster)
    urgent = {driver.kind for driver in graph.drivers if driver.is_deleted_at_once}
    prune(graph, [change for change in changes if change.kind in urgent], listener)
    if (endpoint := cluster.cloud.endpoint()) != cluster.status.endpoint:
        cluster = cluster.update_status(lambda status: replace(status, endpoint=endpoint))
    return cluster, graph, [change for change in changes if change.kind not in urgent]


def bring_up(
    cluster: SelfManagedCluster,
    check_lock: Callable[[], None],
    options: RollOptions,
    *,
    waits_for_all: bool = True,
) -> Task:
    """Start the API, apply the add-ons, and roll the control plane and then the workers."""
    roll = Roll(cluster, options, check_lock)
    known, desired = etcd.known_members(cluster), members(cluster.manifest)
    replaces = options.machines is None or options.machines
    upgrading = replaces and known and upgrade_is_ahead(cluster, cluster.fleet.machines())

    roll.bastions()
    roll.warm_pools()
    yield from roll.start_api()
    if not options.cloud_only:
        # Until the surplus members have left, losing their disks costs the quorum too.
        etcd.record_members(cluster, {*known, *desired})
    if upgrading:
        backups.back_up(cluster, "before-upgrade")
    if not options.cloud_only:
        yield from apply_add_ons(
            cluster.service_set(with_services=False), cluster.client, options.timeout
        )
    if known - desired.keys() and cluster.updates_in_place:
        # A host's own backups go with it.
        backups.collect(cluster, every_one=True)
    yield from roll.control_plane(shrinks=bool(known - desired.keys()))
    if known - desired.keys():
        etcd.record_members(cluster, desired)
    yield from roll.workers()
    if not options.cloud_only and options.fail_on_validate_error and waits_for_all:
        yield from _usable(cluster, roll.staying(), options)


def _usable(cluster: SelfManagedCluster, machines: Collection[str], options: RollOptions) -> Task:
    waits = Waits(cluster, options.timeout)
    yield from waits.for_nodes(machines)
    yield from waits.for_dns(machines)
