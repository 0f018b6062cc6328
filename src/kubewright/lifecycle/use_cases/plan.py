"""Plan what an apply would change. Planning writes nothing."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from kubewright.events import Notice
from kubewright.graph.data_loss import unmatched_warnings
from kubewright.graph.plan import Action, Change, Plan
from kubewright.lifecycle.cluster import Cluster
from kubewright.lifecycle.context import Context
from kubewright.lifecycle.dispatch import desired_cluster, engine_of
from kubewright.lifecycle.options import ApplyOptions
from kubewright.lifecycle.store_protection import check_is_migrated, plan_protection
from kubewright.lifecycle.stored.renderings import digests
from kubewright.lifecycle.stored.spec_changes import spec_changes
from kubewright.lifecycle.workloads.read_only import plan_services_read_only
from kubewright.spec.document import Document
from kubewright.spec.privacy import with_placeholders
from kubewright.store.keys import KeysUnavailable
from kubewright.store.record import FORMAT


def plan(
    context: Context, name: str, documents: Sequence[Document] | None, options: ApplyOptions
) -> Plan:
    """Return the changes that `documents`, or else the stored spec, ask for."""
    if options.read_only:
        context = replace(context, state=context.state.without_keys())
    cluster = desired_cluster(context, name, documents)
    if options.read_only or _lacks_keys(cluster):
        found = _plan_read_only(cluster, options, from_files=documents is not None)
    else:
        found = plan_cluster(cluster if documents is None else cluster.rendering(), options)
    unmatched = unmatched_warnings(found, options.allow_data_loss)
    return replace(found, warnings=(*found.warnings, *unmatched))


def plan_cluster(cluster: Cluster, options: ApplyOptions) -> Plan:
    """Return the changes to the stored spec, followed by those that the engine finds."""
    engine, manifest = engine_of(cluster), cluster.manifest
    engine.check_record()
    found = engine.plan(options)
    stored = cluster.record.documents if cluster.record else []
    desired = manifest.documents()
    if cluster.record and cluster.record.locked_out:
        desired = list(map(with_placeholders, desired))
    changes = [*spec_changes(stored, desired), *found.changes]
    if not changes and not found.unobserved:
        changes = _outdated_renderings(cluster)
    changes += plan_protection(cluster)
    return replace(
        found,
        changes=tuple(changes),
        warnings=(*map(str, manifest.warnings), *found.warnings),
        deferred=tuple(
            each for each in changes if options.defers(each, manifest.cluster.cloud_provider)
        ),
    )


def _lacks_keys(cluster: Cluster) -> bool:
    if cluster.record is None or cluster.record.format != FORMAT:
        return False
    try:
        cluster.store.key.check_available()
    except KeysUnavailable as error:
        text = f"This preview is read-only. {error.message}"
        cluster.context.listener(Notice(text, warning=True))
        return True
    return False


def _plan_read_only(cluster: Cluster, options: ApplyOptions, *, from_files: bool) -> Plan:
    if cluster.record:
        check_is_migrated(cluster.store)
    cluster = replace(cluster, is_read_only=True)
    found = plan_cluster(cluster, options)
    if options.cloud_only:
        return found
    services = plan_services_read_only(cluster, from_files=from_files)
    cloud = cluster.manifest.cluster.cloud_provider
    return replace(
        found,
        changes=(*found.changes, *services.changes),
        warnings=(*found.warnings, *services.warnings),
        unobserved=f"{found.unobserved} {services.unobserved}".strip(),
        deferred=(*found.deferred, *(c for c in services.changes if options.defers(c, cloud))),
        not_compared=services.not_compared,
    )


def _outdated_renderings(cluster: Cluster) -> list[Change]:
    """Return the services whose files match the cluster but differ from the stored rendering."""
    stored = digests(cluster.record)
    return [
        Change(Action.UPDATE, "Rendering", name, effect="only in the state store")
        for name, rendering in sorted((cluster.rendered or {}).items())
        if stored.get(name) != rendering.digest
    ]
