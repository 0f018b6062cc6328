"""Plan what an apply would change. Planning writes nothing."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from kubewright.graph.data_loss import unmatched_warnings
from kubewright.graph.plan import Action, Change, Plan
from kubewright.lifecycle.cluster import Cluster
from kubewright.lifecycle.context import Context
from kubewright.lifecycle.dispatch import desired_cluster, engine_of
from kubewright.lifecycle.options import ApplyOptions
from kubewright.lifecycle.stored.renderings import digests
from kubewright.lifecycle.stored.spec_changes import spec_changes
from kubewright.spec.document import Document


def plan(
    context: Context, name: str, documents: Sequence[Document] | None, options: ApplyOptions
) -> Plan:
    """Return the changes that `documents`, or else the stored spec, ask for."""
    cluster = desired_cluster(context, name, documents)
    found = plan_cluster(cluster if documents is None else cluster.rendering(), options)
    unmatched = unmatched_warnings(found, options.allow_data_loss)
    return replace(found, warnings=(*found.warnings, *unmatched))


def plan_cluster(cluster: Cluster, options: ApplyOptions) -> Plan:
    """Return the changes to the stored spec, followed by those that the engine finds."""
    engine, manifest = engine_of(cluster), cluster.manifest
    engine.check_record()
    found = engine.plan(options)
    stored = cluster.record.documents if cluster.record else []
    changes = [*spec_changes(stored, manifest.documents()), *found.changes]
    if not changes and not found.unobserved:
        changes = _outdated_renderings(cluster)
    return replace(
        found,
        changes=tuple(changes),
        warnings=(*map(str, manifest.warnings), *found.warnings),
        deferred=tuple(
            each for each in changes if options.defers(each, manifest.cluster.cloud_provider)
        ),
    )


def _outdated_renderings(cluster: Cluster) -> list[Change]:
    """Return the services whose files match the cluster but differ from the stored rendering."""
    stored = digests(cluster.record)
    return [
        Change(Action.UPDATE, "Rendering", name, effect="only in the state store")
        for name, rendering in sorted((cluster.rendered or {}).items())
        if stored.get(name) != rendering.digest
    ]
