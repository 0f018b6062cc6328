"""Move a cluster's stored versions on. The next apply delivers them."""

from __future__ import annotations

from kubewright.graph.plan import Plan
from kubewright.lifecycle.context import Context
from kubewright.lifecycle.dispatch import desired_cluster, engine_of
from kubewright.lifecycle.stored.records import save


def plan_upgrade(context: Context, name: str, kubernetes: str | None) -> Plan:
    """Return the versions that would change: by one minor, unless `kubernetes` names a version."""
    return engine_of(desired_cluster(context, name, None)).plan_upgrade(kubernetes)[0]


def upgrade(context: Context, name: str, kubernetes: str | None) -> Plan:
    """Store the versions that `plan_upgrade` returns."""
    store = context.state.cluster(name)
    with store.lock("upgrade"):
        engine = engine_of(desired_cluster(context, name, None))
        plan, manifest = engine.plan_upgrade(kubernetes)
        record = save(store, manifest, engine.cluster.record)
        if versions := {each.field: each.new for c in plan.changes for each in c.differences}:
            store.update(record, status=engine.status_after_upgrade(record, versions))
    return plan
