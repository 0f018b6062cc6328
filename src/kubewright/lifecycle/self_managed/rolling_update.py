"""Replace machines on request, with the last applied spec. Edits in the store stay pending."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace

from kubewright.errors import KubewrightError, NotFound
from kubewright.graph.data_loss import check_data_loss
from kubewright.graph.plan import Plan
from kubewright.lifecycle.context import Context
from kubewright.lifecycle.options import RollOptions
from kubewright.lifecycle.self_managed.cluster import SelfManagedCluster
from kubewright.lifecycle.self_managed.etcd import check_record
from kubewright.lifecycle.self_managed.plan import check_launches, launch_warnings, plan_machines
from kubewright.lifecycle.self_managed.reconcile import converge
from kubewright.lifecycle.stored.records import stored_manifest
from kubewright.spec.model.roles import Role


def select_groups(
    context: Context, name: str, groups: list[str], roles: list[Role]
) -> set[str] | None:
    """Return the groups that are both named and of one of the roles, or None for all."""
    # A group that is stored but not applied yet can be updated, and one that was removed rolled.
    stored = stored_manifest(context.state.cluster(name).read()).groups
    known = SelfManagedCluster.applied(context, name).manifest.groups | stored
    if unknown := [group for group in groups if group not in known]:
        raise NotFound(
            f"Cluster {name} has no instance group {', '.join(unknown)}.",
            fix=f"Its groups: {', '.join(known)}.",
        )
    if not groups and not roles:
        return None
    chosen = {group for group in groups or known if not roles or known[group].role in roles}
    if not chosen:
        raise KubewrightError("No instance group has both such a name and such a role.")
    return chosen


def for_instance(context: Context, name: str, instance: str, options: RollOptions) -> RollOptions:
    machines = SelfManagedCluster.applied(context, name).fleet.machines()
    for machine in machines:
        if machine.name == instance:
            return replace(options, force=True, machines={instance}, groups={machine.group})
    raise NotFound(
        f"Cluster {name} has no instance {instance}.", fix="`kubewright get instances` lists them."
    )


def plan_rolling_update(context: Context, name: str, options: RollOptions) -> Plan:
    return _plan(SelfManagedCluster.applied(context, name).startable(), options)


def rolling_update(
    context: Context, name: str, options: RollOptions, *, allow_data_loss: Collection[str] = ()
) -> Plan:
    SelfManagedCluster.applied(context, name).startable().cloud.prepare()
    with context.state.cluster(name).lock("rolling-update") as lease:
        cluster = SelfManagedCluster.applied(context, name).allowing(allow_data_loss)
        plan = _plan(cluster, options)
        check_launches(cluster, plan)
        check_data_loss(plan, allow_data_loss)
        converge(cluster, lease.check, options)
    return plan


def _plan(cluster: SelfManagedCluster, options: RollOptions) -> Plan:
    check_record(cluster)
    plan, record = plan_machines(cluster, options), cluster.store.read()
    plan = replace(plan, warnings=(*plan.warnings, *launch_warnings(cluster)))
    if record.documents == record.applied and not record.status.pending_versions:
        return plan
    pending = (
        "The stored spec has changes that were not applied, and that this leaves out. "
        f"`kubewright reconcile cluster {record.name}` includes them."
    )
    return replace(plan, warnings=(pending, *plan.warnings))
