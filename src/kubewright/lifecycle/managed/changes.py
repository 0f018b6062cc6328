"""Plan, apply and delete a managed cluster. Its API is needed only for services and drains."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from kubewright.clouds.managed import preflight, steps
from kubewright.clouds.managed.model import LiveCluster
from kubewright.clouds.managed.observation import ObservedState, check_control_plane, with_retries
from kubewright.clouds.managed.operations import Operations
from kubewright.clouds.managed.status import ManagedStatus
from kubewright.errors import KubewrightError, NoAddress, TemporaryError
from kubewright.graph.diff import diff
from kubewright.graph.executor import build, prune
from kubewright.graph.plan import Change, Plan
from kubewright.kube.client import Untrusted
from kubewright.kube.health import NODES
from kubewright.lifecycle.managed.cluster import ManagedCluster
from kubewright.lifecycle.managed.nodes import (
    draining_surplus,
    ends_nodes,
    prepare_pool_deletion,
    with_losses,
)
from kubewright.lifecycle.options import RollOptions
from kubewright.lifecycle.workloads.health_warnings import health_warnings
from kubewright.lifecycle.workloads.services import deliver_services
from kubewright.services.plan import plan_services
from kubewright.spec.versions import minor_text
from kubewright.store.cluster import CA_CERTIFICATE


def plan(cluster: ManagedCluster, *, cloud_only: bool) -> Plan:
    cloud, name = cluster.cloud, cluster.manifest.name
    preflight.check_region(cloud)
    graph, observed = cloud.graph(), cluster.observe()
    around, due = diff(graph), steps.steps(cloud, observed)
    preflight.check(cloud, observed, due)
    cloud.check(graph, around)
    changes, warnings = (
        (*around, *(step.change for step in due)),
        preflight.warnings(cloud, observed),
    )
    if not cloud_only and any(map(ends_nodes, due)):
        try:
            changes = (*around, *with_losses(cluster, due, observed.pools))
        except (TemporaryError, Untrusted, NoAddress) as error:
            unobserved = f"Volumes and services were not compared: {error.message}."
            return Plan(name, changes, (*warnings, unobserved), unobserved)
    if cloud_only or cluster.is_read_only or not _has_services(cluster):
        return Plan(name, changes, tuple(warnings))
    cluster = _as_delivered(cluster, observed.cluster)
    running = bool(
        observed.cluster and cluster.record and (cluster.status.endpoint or not observed.busy)
    )
    try:
        found = plan_services(
            name, cluster.service_set(running=running), cluster.client if running else None
        )
        if running:
            nodes = {node["metadata"]["name"]: node for node in cluster.client.find(NODES)}
            warnings += health_warnings(cluster, nodes)
    except (TemporaryError, Untrusted, NoAddress) as error:
        unobserved = f"Services were not compared: {error.message}."
        return Plan(name, changes, (*warnings, unobserved), unobserved)
    return Plan(name, (*changes, *found.changes), (*warnings, *found.warnings), found.unobserved)


def deliver(
    cluster: ManagedCluster,
    check_lock: Callable[[], None],
    options: RollOptions,
    *,
    replan: bool = False,
) -> None:
    cluster = _following(cluster)
    cloud, listener = cluster.cloud, cluster.context.listener
    graph = cloud.graph()
    around = diff(graph)
    if cluster.status.terraform:
        due = partial(_left_by_terraform, cluster, around, options)
        observed = operations(cluster, check_lock).run(due)
        cluster.update_managed_status(lambda status: replace(status, terraform_largest_sizes={}))
    else:
        build(graph, around, listener)
        observed = converge(cluster, check_lock, options)
        prune(graph, around, listener)
    check_control_plane(cloud, observed)
    if observed.failures:
        raise KubewrightError(
            f"On {cloud.title}, {'; '.join(observed.failures)}",
            fix="Correct the cause, and run the command again.",
        )
    cluster = connected(cluster, observed)
    cluster = cluster.update_managed_status(partial(_followed, cluster.status.kubernetes))
    if _has_services(cluster) and not options.cloud_only:
        cluster.update_managed_status(lambda status: replace(status, has_services=True))
        deliver_services(cluster, check_lock, options.timeout, replan=replan)
        remain = bool(cluster.manifest.cluster.services or cluster.add_ons())
        cluster.update_managed_status(lambda status: replace(status, has_services=remain))


def _following(cluster: ManagedCluster) -> ManagedCluster:
    """Store that an upgrade is ours before it starts, so that a killed run still finishes it."""
    cloud = cluster.cloud
    if cloud.managed_status.updates_due or not steps.least_version(cloud):
        return cluster
    if (live := cluster.observe().cluster) and steps.following_version(cloud, live):
        return cluster.update_managed_status(lambda status: replace(status, updates_due=True))
    return cluster


def _followed(version: str, status: ManagedStatus) -> ManagedStatus:
    """Return the status once pools and add-ons are as this version of the control plane needs."""
    if status.add_ons_version and not status.updates_due:
        return status
    return replace(status, updates_due=False, add_ons_version=minor_text(version))


def _as_delivered(cluster: ManagedCluster, live: LiveCluster | None) -> ManagedCluster:
    """Return the cluster with the version that an apply would choose its add-ons for."""
    cloud = cluster.cloud
    following = steps.following_version(cloud, live) if live else steps.least_version(cloud)
    status = replace(cloud.managed_status, updates_due=bool(following))
    status = _followed(following or (live.version if live else cluster.kubernetes), status)
    return replace(cluster, status=status.merged_into(cluster.status))


def converge(
    cluster: ManagedCluster, check_lock: Callable[[], None], options: RollOptions, group: str = ""
) -> ObservedState:
    """Carry out the steps that are due or, with `group`, only those of that group's pools."""

    def due(observed: ObservedState) -> list[steps.Step]:
        if observed.name_conflict:
            preflight.check(cluster.cloud, observed, ())
        found = [step for step in steps.steps(cluster.cloud, observed) if group in ("", step.group)]
        if found and (pool := found[0].retires):
            cluster.cloud.check_removal(pool, observed.pools)
        return [draining_surplus(cluster, options, step) for step in found]

    return operations(cluster, check_lock).run(
        due, partial(prepare_pool_deletion, cluster, options)
    )


def connected(cluster: ManagedCluster, observed: ObservedState) -> ManagedCluster:
    """Store what a kubeconfig needs, so that writing one takes no call to the cloud."""
    cloud, live = cluster.cloud, observed.cluster
    assert live
    found = with_retries(cloud, lambda: cloud.connection(live))
    if cluster.store.read_file(CA_CERTIFICATE) != found.ca.encode():
        cluster.store.write_file(CA_CERTIFICATE, found.ca.encode())
    return cluster.update_status(
        lambda status: replace(
            status.with_versions({"kubernetes": live.version}), endpoint=found.server
        )
    )


def plan_deletion(cluster: ManagedCluster, group: str = "") -> list[Change]:
    cloud = cluster.cloud
    observed = cluster.observe()
    if group:
        observed = replace(
            observed, pools=[pool for pool in observed.pools if cloud.group_of(pool) == group]
        )
    else:
        preflight.check_deletion(cloud, observed)
    found = [step.change for step in steps.teardown(cloud, observed)]
    return [change for change in found if not group or change.kind == steps.POOL]


def delete(cluster: ManagedCluster, check_lock: Callable[[], None]) -> None:
    cloud = cluster.cloud

    def due(observed: ObservedState) -> list[steps.Step]:
        preflight.check_deletion(cloud, observed)
        return steps.teardown(cloud, observed)

    def prepare(step: steps.Step) -> None:
        if step.change.kind == steps.POOL:
            with_retries(cloud, cloud.confirm_deletion)

    operations(cluster, check_lock).run(due, prepare)


def operations(cluster: ManagedCluster, check_lock: Callable[[], None]) -> Operations:
    def store(status: ManagedStatus) -> None:
        check_lock()
        cluster.update_status(status.merged_into)

    return Operations(cluster.cloud, store)


def _left_by_terraform(
    cluster: ManagedCluster, around: list[Change], options: RollOptions, observed: ObservedState
) -> list[steps.Step]:
    due = steps.steps(cluster.cloud, observed)
    cluster.leave_to_terraform(around + [s.change for s in due if not s.is_beyond_terraform])
    return [draining_surplus(cluster, options, step) for step in due]


def _has_services(cluster: ManagedCluster) -> bool:
    wanted = cluster.manifest.cluster.services or cluster.add_ons()
    return bool(wanted or cluster.cloud.managed_status.has_services)
