"""Make a plan that a later apply can be held to."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from kubewright.errors import KubewrightError
from kubewright.graph.data_loss import unmatched_warnings
from kubewright.graph.plan import Plan
from kubewright.lifecycle.context import Context
from kubewright.lifecycle.dispatch import desired_cluster, engine_of
from kubewright.lifecycle.options import ApplyOptions
from kubewright.lifecycle.saved_plan import SavedPlan
from kubewright.lifecycle.use_cases.apply import with_keys
from kubewright.lifecycle.use_cases.plan import plan_cluster
from kubewright.spec.document import Document


def save_plan(
    context: Context,
    name: str,
    documents: Sequence[Document],
    options: ApplyOptions,
    path: Path,
    source: tuple[list[str], str | None],
) -> Plan:
    """Write the plan to `path`. `source` has the manifest's files and its environment."""
    if options != replace(
        ApplyOptions(),
        cloud_only=options.cloud_only,
        take_over=options.take_over,
        allow_data_loss=options.allow_data_loss,
    ):
        raise KubewrightError(
            "A saved plan keeps only the options cloud_only, take_over and allow_data_loss.",
            fix="Leave the others out. It needs the keys, so it cannot be read-only.",
        )
    if path.resolve() in (Path(each.file).resolve() for each in documents):
        raise KubewrightError(f"{path} is the manifest.", fix="Name another file for the plan.")
    cluster = with_keys(desired_cluster(context, name, documents), options).rendering()
    plan = plan_cluster(cluster, options)
    engine_of(cluster).check_plan(plan)
    if plan.unobserved and not options.cloud_only:
        raise KubewrightError(
            f"The plan is incomplete, so it cannot be saved. {plan.unobserved}",
            fix="Correct that, or apply without a saved plan.",
        )
    # A new cluster, or one in format 1, has no key for the HMAC yet.
    cluster.store.create_key(cluster.manifest.documents())
    SavedPlan.of(cluster, plan, options, *source).write(path)
    return replace(
        plan, warnings=(*plan.warnings, *unmatched_warnings(plan, options.allow_data_loss))
    )
