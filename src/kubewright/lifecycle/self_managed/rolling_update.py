"""Plan the replacement of a self-managed cluster's machines, or of one of them."""

from __future__ import annotations

from dataclasses import replace

from kubewright.errors import NotFound
from kubewright.graph.plan import Plan
from kubewright.lifecycle.context import Context
from kubewright.lifecycle.options import RollOptions
from kubewright.lifecycle.self_managed.cluster import SelfManagedCluster
from kubewright.lifecycle.self_managed.etcd import check_record
from kubewright.lifecycle.self_managed.plan import launch_warnings, plan_machines


def for_instance(context: Context, name: str, instance: str, options: RollOptions) -> RollOptions:
    machines = SelfManagedCluster.applied(context, name).fleet.machines()
    for machine in machines:
        if machine.name == instance:
            return replace(options, force=True, machines={instance}, groups={machine.group})
    raise NotFound(
        f"Cluster {name} has no instance {instance}.", fix="`kubewright get instances` lists them."
    )


def plan_roll(cluster: SelfManagedCluster, options: RollOptions) -> Plan:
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
