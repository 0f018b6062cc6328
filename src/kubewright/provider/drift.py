"""Find the cluster that a Terraform state stands for, and its drift since."""

from __future__ import annotations

import shlex
from contextlib import suppress

from kubewright.api.store import Store
from kubewright.clouds.fleet import HostProblems
from kubewright.errors import InvalidInput, KubewrightError
from kubewright.graph.plan import Change, Plan
from kubewright.lifecycle.context import Context
from kubewright.lifecycle.store_protection import STORE_KIND
from kubewright.lifecycle.stored.renderings import digests
from kubewright.provider import saved_plans
from kubewright.provider.cluster_schema import SPEC
from kubewright.provider.connection import facts
from kubewright.provider.documents import (
    digest,
    respelled,
    services_digest,
    to_documents,
    to_values,
)
from kubewright.provider.protocol.handlers import Call
from kubewright.provider.protocol.values import Values
from kubewright.provider.settings import Settings
from kubewright.spec.manifest import build
from kubewright.store.record import Record

# A failed apply may leave nothing that differs, only machines that have yet to become healthy.
UNFINISHED = "finish the apply that failed"


def own_record(context: Context, state: Values) -> Record | None:
    """Return the record of the state's cluster.

    It is None if it is gone, even if another has its name.
    """
    name = state["name"]
    record = context.state.cluster(name).find()
    # Placeholders must not reach Terraform's state.
    if record and record.locked_out:
        raise record.locked_out
    if record and record.id == state.get("uid", record.id):
        return record
    if context.state.url != state.get("state_store", context.state.url):
        # Calling it gone would build a second cluster, and orphan the first.
        raise KubewrightError(
            f"Cluster {name} is in another state store. It was recorded in "
            f"{state['state_store']}, but the provider now uses {context.state.url}.",
            fix="Set the provider's state_store to the first, or copy the cluster's directory to "
            "the second. If the cluster is really gone, forget it with `terraform state rm`.",
        )
    return None


def refreshed(settings: Settings, call: Call, state: Values) -> Values | None:
    context = settings.context(call, recorded=state["state_store"])
    record = own_record(context, state)
    if record is None:
        return None
    saved_plans.note_refresh(call, record)
    kept = ("manifest_path", "environment", "timeouts", "allow_data_loss")
    values = {name: state[name] for name in kept if name in state} | services_digest(
        digests(record)
    )
    if "manifest_path" in state:
        values["manifest_digest"] = digest(record.documents)
    else:
        values |= _spec(state, record)
    unfinished = record.status.applying or UNFINISHED in state.get("pending_changes", ())
    pending = [UNFINISHED] if unfinished else []
    pending += [change.heading for change in observed_changes(call, context, record)]
    return values | facts(context, record, state) | {"pending_changes": pending}


def _spec(state: Values, record: Record) -> Values:
    stored = to_values(record.documents)
    # An import starts with no attributes, and so with no spelling to keep.
    with suppress(InvalidInput):
        meant = build(to_documents(state), pinned_version=record.status.kubernetes).documents()
        written = {name: state[name] for name in SPEC if name in state}
        stored = respelled(stored, written, to_values(meant))
    return stored


def stored_plan(context: Context, name: str) -> Plan:
    """Plan the stored spec. A host that is lost must not block the plan that removes it."""
    try:
        return Store(context).cluster(name).plan()
    except HostProblems as error:
        return Plan(name, (), unobserved=error.message)


def observed_changes(call: Call, context: Context, record: Record) -> tuple[Change, ...]:
    found = stored_plan(context, record.name)
    if found.unobserved:
        call.warn(
            f"Part of cluster {record.name} could not be compared",
            f"{found.unobserved}\n\nIf its API is down and other providers fail for that reason, "
            "bring the cluster back first: apply with -target set to this resource.",
        )
    # A newer provider alone must plan no change, so the migration waits for the next one.
    changes = tuple(change for change in found.changes if change.kind != STORE_KIND)
    if changes != found.changes:
        command = ["kubewright", "update", "cluster", record.name, "--state", context.state.url]
        call.warn(
            f"The next update of cluster {record.name} encrypts its secrets in the state store",
            "That is format 2, which older releases cannot read. To migrate now, run:\n"
            f"  {shlex.join([*command, '--yes'])}",
        )
    return changes
