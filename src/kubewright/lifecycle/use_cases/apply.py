"""Make a cluster match its spec. A run that is cut short is finished by running it again."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from kubewright.events import Notice
from kubewright.graph.data_loss import check_data_loss, unmatched_warnings
from kubewright.graph.plan import Plan
from kubewright.lifecycle.context import Context
from kubewright.lifecycle.dispatch import desired_cluster, engine_of
from kubewright.lifecycle.options import ApplyOptions, ApplyResult
from kubewright.lifecycle.use_cases.plan import plan_cluster
from kubewright.spec.document import Document


def apply(
    context: Context, name: str, documents: Sequence[Document] | None, options: ApplyOptions
) -> ApplyResult:
    """Store `documents`, if given, and carry out their plan.

    A plan that destroys data raises DataLossRefused before anything is written, unless
    `options.allow_data_loss` has the name of each of `Plan.data_losses`.
    """
    # Once before the lock too, so that bad input does not touch the store at all.
    first = desired_cluster(context, name, documents)
    rendered = None if documents is None else first.rendering().rendered
    first.cloud.prepare()
    with context.state.cluster(name).lock("apply") as lease:
        cluster = desired_cluster(context, name, documents).allowing(options.allow_data_loss)
        cluster = replace(cluster, rendered=rendered)
        plan = plan_cluster(cluster, options)
        engine_of(cluster).check_plan(plan)
        if not options.stops_at_resources(cluster.manifest.cluster.cloud_provider):
            _check_data_loss(context, plan, options)
        for warning in (*plan.warnings, *unmatched_warnings(plan, options.allow_data_loss)):
            if warning not in plan.unobserved:
                context.listener(Notice(warning, warning=True))
        terraform = None if options.take_over else cluster.status.terraform
        if terraform:
            engine_of(cluster).check_terraform_is_done()
        status = replace(cluster.status, applying=True, terraform=terraform)
        cluster = replace(cluster, status=status).recorded()
        ready = engine_of(cluster).apply(options, lease.check, replan=bool(plan.unobserved))
        cluster.update_status(lambda now: replace(now, applying=False, unfinished_create=False))
    return ApplyResult(plan, ready)


def _check_data_loss(context: Context, plan: Plan, options: ApplyOptions) -> None:
    check_data_loss(plan, options.allow_data_loss)
    for loss in plan.data_losses:
        text = "\n".join(loss.lines())
        context.listener(Notice(f"Destroying data, as allowed: {text}", warning=True))
