"""Creating, updating and deleting a cluster, so that a failure leaves a state to go on from."""

from __future__ import annotations

from kubewright.errors import Conflict, KubewrightError
from kubewright.lifecycle import specs
from kubewright.lifecycle.apply import apply
from kubewright.lifecycle.cluster import Cluster
from kubewright.lifecycle.context import Context
from kubewright.lifecycle.delete import delete_cluster
from kubewright.lifecycle.records import is_protected
from kubewright.lifecycle.renderings import digests
from kubewright.lifecycle.roll.options import RollOptions
from kubewright.provider.cluster_schema import TIMEOUTS
from kubewright.provider.connection import FACTS, as_promised, facts
from kubewright.provider.documents import services_digest, to_documents
from kubewright.provider.drift import UNFINISHED, own_record
from kubewright.provider.planning import existing
from kubewright.provider.protocol.handlers import Call
from kubewright.provider.protocol.values import Values
from kubewright.provider.settings import Settings
from kubewright.spec.document import Document
from kubewright.spec.durations import parse_duration

_AFTER_CREATE = (
    "What was made is in Terraform's state, marked as tainted, so the next apply would destroy "
    "it and start again. To go on from here instead:\n"
    "  terraform untaint ADDRESS\n  terraform apply"
)
_AFTER_UPDATE = "The next apply goes on from here."


def create(settings: Settings, call: Call, planned: Values) -> Values:
    name, timeout = planned["name"], _timeout(planned, "create")
    context, documents = settings.context(call, timeout=timeout), to_documents(planned)
    check_is_new(context, name)
    # Before anything is stored, so that a machine that cannot run it leaves nothing to untaint.
    Cluster.wanted(context, name, documents).cloud.prepare()
    specs.create(context, documents)
    call.advice_on_failure = _AFTER_CREATE
    return _converge(call, context, planned, documents, timeout)


def update(settings: Settings, call: Call, prior: Values, planned: Values) -> Values:
    timeout = _timeout(planned, "update")
    context = settings.context(call, recorded=prior["state_store"], timeout=timeout)
    documents = to_documents(planned, existing(context, prior).documents)
    call.advice_on_failure = _AFTER_UPDATE
    return _converge(call, context, planned, documents, timeout)


def delete(settings: Settings, call: Call, prior: Values) -> None:
    timeout = _timeout(prior, "delete")
    context = settings.context(call, recorded=prior["state_store"], timeout=timeout)
    if deletable(context, prior):
        delete_cluster(context, prior["name"])


def check_is_new(context: Context, name: str) -> None:
    if context.state.cluster(name).find():
        raise Conflict(
            f"Cluster {name} already exists in {context.state.url}.",
            fix=f"Choose another name, or take it over:\n  terraform import ADDRESS {name}",
        )


def deletable(context: Context, state: Values) -> bool:
    """Whether there is anything left to delete."""
    record = own_record(context, state)
    if record and is_protected(record):
        setting = "deletionProtection" if "manifest_path" in state else "deletion_protection"
        raise KubewrightError(
            f"Cluster {record.name} is protected from deletion.",
            fix=f"Set {setting} to false and apply that first.",
        )
    return record is not None


def _converge(
    call: Call, context: Context, planned: Values, documents: list[Document], timeout: float
) -> Values:
    name = planned["name"]
    given = {key: value for key, value in planned.items() if key not in (*FACTS, "services_digest")}

    def state(*pending: str) -> Values:
        record = context.state.cluster(name).read()
        found = facts(context, record, planned) | services_digest(digests(record))
        return given | found | {"pending_changes": list(pending)}

    call.state_on_failure = state(UNFINISHED)
    try:
        apply(context, name, documents, options=RollOptions(timeout=timeout, drain_timeout=timeout))
    except KubewrightError:
        call.state_on_failure = state(UNFINISHED)
        raise
    done = state()
    found = {key: done[key] for key in FACTS if key in done}
    return done | as_promised(call, name, found, planned)


def _timeout(values: Values, verb: str) -> float:
    return parse_duration(values.get("timeouts", {}).get(verb, TIMEOUTS[verb])).total_seconds()
