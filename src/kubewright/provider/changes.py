"""Create, update and delete a cluster, so that the next apply continues after a failure."""

from __future__ import annotations

from kubewright.api.manifest import LoadedManifest
from kubewright.api.store import Store
from kubewright.clouds.fleet import HostProblems
from kubewright.errors import Conflict, KubewrightError
from kubewright.lifecycle.context import Context
from kubewright.lifecycle.dispatch import desired_cluster
from kubewright.lifecycle.options import ApplyOptions, RollOptions
from kubewright.lifecycle.stored.records import backups_of_earlier_clusters, is_protected
from kubewright.lifecycle.stored.renderings import digests
from kubewright.provider import data_loss, saved_plans
from kubewright.provider.cluster_schema import TIMEOUTS
from kubewright.provider.connection import FACTS, as_promised, facts
from kubewright.provider.documents import services_digest, to_documents
from kubewright.provider.drift import UNFINISHED, own_record, stored_plan
from kubewright.provider.planning import delete_command, existing
from kubewright.provider.protocol.handlers import Call, Refused
from kubewright.provider.protocol.values import Values
from kubewright.provider.settings import Settings
from kubewright.registry import has_feature
from kubewright.registry.features import Feature
from kubewright.spec.document import Document
from kubewright.spec.durations import parse_duration
from kubewright.store.record import Record
from kubewright.store.status import ClusterStatus

_AFTER_CREATE = (
    "What was built stays, but is not in Terraform's state yet. The next `terraform apply` goes "
    "on from here, and destroys nothing. To give up instead, run:\n  {command}"
)
_BOOT_SECONDS = 600
_AFTER_UPDATE = "The next apply goes on from here."


def create(settings: Settings, call: Call, planned: Values) -> Values:
    """Create the cluster.

    A failure returns no state: Terraform would taint it, and destroy the cluster next time.
    """
    name, timeout = planned["name"], _timeout(planned, "create")
    context, documents = settings.context(call, timeout=timeout), to_documents(planned)
    store = context.state.cluster(name)
    record = store.find()
    _wait_for_hosts(context, name, documents, timeout)
    if not (record and record.status.unfinished_create):
        check_is_new(context, name)
        cluster = desired_cluster(context, name, documents)
        # Before anything is stored, so that a machine that cannot run it leaves nothing behind.
        cluster.cloud.prepare()
        status = ClusterStatus({"kubernetes": cluster.status.kubernetes}, unfinished_create=True)
        with store.lock("create"):
            record = store.create(cluster.manifest.documents(), status)
    call.advice_on_failure = _AFTER_CREATE.format(command=delete_command(context, record))
    _apply(context, planned, documents, timeout)
    return _finished(call, context, planned)


def update(settings: Settings, call: Call, prior: Values, planned: Values) -> Values:
    timeout = _timeout(planned, "update")
    context = settings.context(call, recorded=prior["state_store"], timeout=timeout)
    record = existing(context, prior)
    documents = to_documents(planned, record.documents)
    _wait_for_hosts(context, record.name, documents, timeout)
    saved_plans.check_drift(record.name, stored_plan(context, record.name).changes, prior)
    saved_plans.check_store(call, record)
    call.advice_on_failure = _AFTER_UPDATE
    call.state_on_failure = _state(call, context, planned, UNFINISHED)
    try:
        _apply(context, planned, documents, timeout)
    except (KubewrightError, Refused):
        call.state_on_failure = _state(call, context, planned, UNFINISHED)
        raise
    return _finished(call, context, planned)


def delete(settings: Settings, call: Call, prior: Values) -> None:
    timeout = _timeout(prior, "delete")
    destroy(call, settings.context(call, recorded=prior["state_store"], timeout=timeout), prior)


def destroy(call: Call, context: Context, state: Values) -> None:
    """Delete the cluster. Backups and keys that were kept from an earlier cluster stay."""
    if record := _deletable(context, state):
        keep = _keeps_backups(call, context, record)
        Store(context).cluster(record.name).delete(keep_backups=keep)


def plan_deletion(call: Call, context: Context, state: Values) -> None:
    """Refuse to delete a protected cluster, and say what happens to its backups."""
    record = _deletable(context, state)
    if not record or _keeps_backups(call, context, record):
        return
    if count := len(context.state.cluster(record.name).backups().paths()):
        call.warn(
            f"The backups of cluster {record.name} are deleted with it",
            f"It has {count}. To keep them and their keys, first run:\n"
            f"  {delete_command(context, record)} --keep-backups",
        )


def _keeps_backups(call: Call, context: Context, record: Record) -> bool:
    if not backups_of_earlier_clusters(context, record):
        return False
    call.warn(
        f"The backups and keys of cluster {record.name} are kept",
        "Some of them were kept from an earlier cluster of that name. To delete them too, remove "
        f"{context.state.cluster(record.name).url} once the cluster is gone.",
    )
    return True


def check_is_new(context: Context, name: str) -> None:
    if context.state.cluster(name).find():
        raise Conflict(
            f"Cluster {name} already exists in {context.state.url}.",
            fix=f"Choose another name, or take it over:\n  terraform import ADDRESS {name}",
        )


def _deletable(context: Context, state: Values) -> Record | None:
    """Return the cluster's record, if there is anything left to delete."""
    record = own_record(context, state)
    if record and is_protected(record):
        setting = "deletionProtection" if "manifest_path" in state else "deletion_protection"
        raise KubewrightError(
            f"Cluster {record.name} is protected from deletion.",
            fix=f"Set {setting} to false and apply that first.",
        )
    return record


def _wait_for_hosts(context: Context, name: str, documents: list[Document], timeout: float) -> None:
    """Wait for sshd on machines that Terraform may have made a moment ago."""
    clouds = (each.text("spec", "cloudProvider") for each in documents)
    if not any(has_feature(cloud, Feature.SSH_HOSTS) for cloud in clouds):
        return None
    cloud = desired_cluster(context, name, documents).cloud
    deadline = context.clock.monotonic() + min(timeout / 2, _BOOT_SECONDS)
    while True:
        try:
            return cloud.prepare()
        except HostProblems as error:
            if not error.may_pass or context.clock.monotonic() >= deadline:
                raise
        context.clock.sleep(2)


def _apply(context: Context, planned: Values, documents: list[Document], timeout: float) -> None:
    roll = RollOptions(timeout=timeout, drain_timeout=timeout)
    options = ApplyOptions(allow_data_loss=data_loss.allowed(planned), roll=roll)
    with data_loss.explained(planned):
        Store(context).apply(LoadedManifest(documents), options)


def _state(call: Call, context: Context, planned: Values, *pending: str) -> Values:
    record = context.state.cluster(planned["name"]).read()
    saved_plans.note_apply(call, record)
    given = {key: value for key, value in planned.items() if key not in (*FACTS, "services_digest")}
    found = facts(context, record, planned) | services_digest(digests(record))
    return given | found | {"pending_changes": list(pending)}


def _finished(call: Call, context: Context, planned: Values) -> Values:
    done = _state(call, context, planned)
    found = {key: done[key] for key in FACTS if key in done}
    return done | as_promised(call, planned["name"], found, planned)


def _timeout(values: Values, verb: str) -> float:
    return parse_duration(values.get("timeouts", {}).get(verb, TIMEOUTS[verb])).total_seconds()
