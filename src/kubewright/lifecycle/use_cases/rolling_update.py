"""Replace machines on request, with the last applied spec. Edits in the store stay pending."""

from __future__ import annotations

from collections.abc import Collection

from kubewright.errors import KubewrightError, NotFound
from kubewright.graph.data_loss import check_data_loss
from kubewright.graph.plan import Plan
from kubewright.lifecycle.context import Context
from kubewright.lifecycle.dispatch import applied_cluster, engine_of
from kubewright.lifecycle.options import RollOptions
from kubewright.lifecycle.stored.records import stored_manifest
from kubewright.spec.model.roles import Role


def select_groups(
    context: Context, name: str, groups: list[str], roles: list[Role]
) -> set[str] | None:
    """Return the groups that are both named and of one of the roles, or None for all."""
    # A group that is stored but not applied yet can be updated, and one that was removed rolled.
    stored = stored_manifest(context.state.cluster(name).read()).groups
    known = applied_cluster(context, name).manifest.groups | stored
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


def plan_rolling_update(context: Context, name: str, options: RollOptions) -> Plan:
    return engine_of(applied_cluster(context, name).startable()).plan_roll(options)


def rolling_update(
    context: Context, name: str, options: RollOptions, *, allow_data_loss: Collection[str] = ()
) -> Plan:
    applied_cluster(context, name).startable().cloud.prepare()
    with context.state.cluster(name).lock("rolling-update") as lease:
        engine = engine_of(applied_cluster(context, name).allowing(allow_data_loss))
        plan = engine.plan_roll(options)
        check_data_loss(plan, allow_data_loss)
        engine.roll(plan, options, lease.check)
    return plan
