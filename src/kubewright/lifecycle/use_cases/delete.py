"""Delete a cluster, by walking its graph backwards, or one of its instance groups."""

from __future__ import annotations

from kubewright.clouds.cloud import RetainsVolumes
from kubewright.errors import KubewrightError, NotFound
from kubewright.events import Notice
from kubewright.graph.diff import diff
from kubewright.graph.executor import prune
from kubewright.graph.plan import Action, Change, Disruption, Plan
from kubewright.lifecycle.cluster import Cluster
from kubewright.lifecycle.context import Context
from kubewright.lifecycle.dispatch import applied_cluster, engine_of
from kubewright.lifecycle.stored.records import (
    checked,
    is_protected,
    stored_manifest,
    without_group,
)
from kubewright.lifecycle.stored.spec_changes import spec_changes
from kubewright.registry import has_feature
from kubewright.registry.features import Feature
from kubewright.spec.document import Document
from kubewright.spec.manifest import build
from kubewright.spec.model.roles import Role
from kubewright.store.record import Record

_OLD_VERSIONS = (
    "If the state store's bucket has versioning on, the cluster's keys and backups stay in it as "
    "noncurrent versions until a lifecycle rule expires them. docs/state.md has such a rule."
)


def plan_deletion(context: Context, name: str, *, keep_backups: bool = False) -> Plan:
    record = _deletable(context, name)
    changes, kept_notes = spec_changes(record.documents, []), tuple[str, ...]()
    if record.applied:
        cluster = applied_cluster(context, name)
        teardown = cluster.cloud.teardown(engine_of(cluster).retained_volumes())
        changes, kept_notes = changes + diff(teardown.graph), teardown.kept_notes
        changes += engine_of(cluster).plan_removal()
    if not keep_backups and (count := len(context.state.cluster(name).backups().paths())):
        noun = "backup" if count == 1 else "backups"
        effect = f"destroys {count} {noun}; --keep-backups keeps them"
        changes.append(Change(Action.DELETE, "Backups", name, (), Disruption.DESTROYS_DATA, effect))
    if record.applied and not context.state.url.startswith("file://"):
        kept_notes += (_OLD_VERSIONS,)
    return Plan(name, tuple(changes), kept_notes)


def delete_cluster(
    context: Context, name: str, *, unregister: bool = False, keep_backups: bool = False
) -> None:
    """Delete the cluster.

    With `unregister`, only the store forgets the cluster, and its machines go on running.
    """
    store = context.state.cluster(name)
    _deletable(context, name, unregister=unregister)
    with store.lock("delete", needs_secrets=False) as lease:
        if _deletable(context, name, unregister=unregister).applied and not unregister:
            cluster = applied_cluster(context, name)
            engine_of(cluster).prepare_teardown(lease.check, keep_backups=keep_backups)
            _tear_down(cluster)
        lease.check()
        store.delete(keep_backups=keep_backups)


def plan_group_deletion(context: Context, name: str, group: str) -> Plan:
    record = context.state.cluster(name).read()
    _check_group_can_go(record, group)
    changes = [Change(Action.DELETE, "InstanceGroup", group)]
    if record.applied:
        changes += engine_of(applied_cluster(context, name)).plan_removal(group)
    return Plan(name, tuple(changes))


def delete_group(context: Context, name: str, group: str) -> None:
    """Drain and remove the group's machines. Other edits in the store stay pending."""
    store = context.state.cluster(name)
    _check_group_can_go(store.read(), group)
    with store.lock("delete instancegroup") as lease:
        record = store.read()
        _check_group_can_go(record, group)
        if record.applied:
            cluster = applied_cluster(context, name)
            if cluster.status.terraform:
                raise KubewrightError(
                    f"Cluster {name} is built by Terraform.",
                    fix="Take the group out of the manifest, and apply with --target terraform.",
                )
            documents = list(map(Document, without_group(record.applied, group)))
            remaining = build(documents, pinned_version=cluster.status.kubernetes)
            engine_of(cluster).remove_group(group, remaining, lease.check)
            record = store.read()
        # Last, so that a run that was cut short still finds the group.
        applied = without_group(record.applied, group) if record.applied else None
        store.update(record, documents=without_group(record.documents, group), applied=applied)


def _deletable(context: Context, name: str, *, unregister: bool = False) -> Record:
    record = context.state.cluster(name).read()
    # The store has nothing of a managed cluster that an import would not bring back.
    if is_protected(record) and not (unregister and has_feature(record.cloud, Feature.MANAGED)):
        raise KubewrightError(
            f"Cluster {name} is protected from deletion.",
            fix="Lift the protection first:\n"
            f"  kubewright edit cluster {name} --set spec.deletionProtection=false",
        )
    return record


def _tear_down(cluster: Cluster) -> None:
    cloud, listener = cluster.cloud, cluster.context.listener
    retained = engine_of(cluster).retained_volumes()
    teardown = cloud.teardown(retained)
    if isinstance(cloud, RetainsVolumes):
        cloud.mark_retained(retained)
    if teardown.first:
        changes = [change for change in diff(teardown.graph) if change.kind in teardown.first]
        prune(teardown.graph, changes, listener)
        teardown = cloud.teardown(retained)
    prune(teardown.graph, diff(teardown.graph), listener)
    for sentence in teardown.kept_notes:
        listener(Notice(sentence, warning=True))


def _check_group_can_go(record: Record, group: str) -> None:
    groups = stored_manifest(record).groups
    if group not in groups:
        raise NotFound(
            f"Cluster {record.name} has no instance group {group}.",
            fix=f"Its groups: {', '.join(groups)}.",
        )
    if record.applied and groups[group].role is Role.CONTROL_PLANE:
        raise KubewrightError(
            f"Group {group} holds members of etcd, so it cannot be deleted by itself.",
            fix="Take it out of the manifest and apply that, which moves the members out first.",
        )
    remaining = [Document(data) for data in without_group(record.documents, group)]
    checked(remaining, record, must_start=False)
