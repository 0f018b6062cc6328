"""Make a cluster match its spec. A run that is cut short is finished by running it again."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

from kubewright.errors import KubewrightError
from kubewright.events import Notice
from kubewright.graph.data_loss import check_data_loss, unmatched_warnings
from kubewright.graph.plan import Plan
from kubewright.lifecycle import store_protection
from kubewright.lifecycle.cluster import Cluster
from kubewright.lifecycle.context import Context
from kubewright.lifecycle.dispatch import desired_cluster, engine_of
from kubewright.lifecycle.engine import CheckLock
from kubewright.lifecycle.options import ApplyOptions, ApplyResult
from kubewright.lifecycle.use_cases.plan import plan_cluster
from kubewright.spec.document import Document
from kubewright.store.record import FORMAT, Result


def apply(
    context: Context,
    name: str,
    documents: Sequence[Document] | None,
    options: ApplyOptions,
    check_plan: Callable[[Cluster, Plan], None] = lambda cluster, plan: None,
) -> ApplyResult:
    """Store `documents`, if given, and carry out their plan, unless `check_plan` raises.

    A plan that destroys data raises DataLossRefused before anything is written, unless
    `options.allow_data_loss` has the name of each of `Plan.data_losses`.
    """
    # Once before the lock too, so that bad input does not touch the store at all.
    first = with_keys(desired_cluster(context, name, documents), options)
    rendered = None if documents is None else first.rendering().rendered
    first.cloud.prepare()
    with context.state.cluster(name).lock("apply") as lease:
        cluster = replace(desired_cluster(context, name, documents), rendered=rendered)
        return apply_under_lock(cluster, options, lease.check, check_plan)


def with_keys(cluster: Cluster, options: ApplyOptions) -> Cluster:
    """Return the cluster, or raise if the caller could only preview it."""
    if options.read_only:
        raise KubewrightError("Only a preview can be read-only.", fix="Leave that option out.")
    if cluster.record and cluster.record.format == FORMAT:
        cluster.store.key.check_available()
    return cluster


def apply_under_lock(
    cluster: Cluster,
    options: ApplyOptions,
    check_lock: CheckLock,
    check_plan: Callable[[Cluster, Plan], None] = lambda cluster, plan: None,
) -> ApplyResult:
    cluster = cluster.allowing(options.allow_data_loss)
    check_plan(cluster, plan := plan_cluster(cluster, options))
    _check(cluster, plan, options)
    terraform = None if options.take_over else cluster.status.terraform
    if terraform:
        engine_of(cluster).check_terraform_is_done()
    cluster = store_protection.migrated(cluster)
    before = cluster.record
    status = replace(cluster.status, applying=True, terraform=terraform)
    cluster = replace(cluster, status=status).recorded(Result.UNFINISHED)
    store = cluster.store
    try:
        store_protection.before_changes(cluster)
        ready = engine_of(cluster).apply(options, check_lock, replan=bool(plan.unobserved))
        store_protection.after_changes(cluster)
    except KubewrightError:
        with suppress(KubewrightError):
            check_lock()
            store.update(store.read(), result=Result.FAILED)
        raise
    record = store.read()
    was_applied = before and (before.generation, before.result) == (
        record.generation,
        Result.APPLIED,
    )
    store.update(
        record,
        status=replace(record.status, applying=False, unfinished_create=False),
        result=Result.APPLIED if ready or was_applied else Result.CLOUD_ONLY,
    )
    return ApplyResult(plan, ready)


def _check(cluster: Cluster, plan: Plan, options: ApplyOptions) -> None:
    listener = cluster.context.listener
    engine_of(cluster).check_plan(plan)
    store_protection.check_can_wrap(cluster, plan.changes)
    if not options.stops_at_resources(cluster.manifest.cluster.cloud_provider):
        check_data_loss(plan, options.allow_data_loss)
        for loss in plan.data_losses:
            text = "\n".join(loss.lines())
            listener(Notice(f"Destroying data, as allowed: {text}", warning=True))
    for warning in (*plan.warnings, *unmatched_warnings(plan, options.allow_data_loss)):
        if warning not in plan.unobserved:
            listener(Notice(warning, warning=True))
