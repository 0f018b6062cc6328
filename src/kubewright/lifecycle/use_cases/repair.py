"""Repair a cluster's record that is damaged, missing or out of date."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace

from kubewright.errors import KubewrightError
from kubewright.graph.plan import Action, Change, Difference, Plan, differences
from kubewright.lifecycle.context import Context
from kubewright.lifecycle.dispatch import engine_of, open_cluster
from kubewright.lifecycle.stored.records import applied_manifest
from kubewright.store.cluster import COPY, RECORD, ClusterStore
from kubewright.store.record import DamagedRecord, Record


def plan_repair(context: Context, name: str) -> Plan:
    return _repaired(context, context.state.cluster(name))[0]


def repair(context: Context, name: str) -> Plan:
    """Write the repaired record. No machine and no cloud resource changes."""
    store = context.state.cluster(name)
    # Once before the lock too, so that nothing is written where there is no cluster of ours.
    _repaired(context, store)
    with store.lock("repair", for_repair=True):
        plan, record = _repaired(context, store)
        if plan.changes:
            store.overwrite(record)
    return plan


def _repaired(context: Context, store: ClusterStore) -> tuple[Plan, Record]:
    records = store.readable_records()
    if not records:
        with suppress(DamagedRecord):
            # Raises if there is no such cluster, or it is not ours to change.
            store.read()
        raise KubewrightError(
            f"{store.url} has no readable record, in {RECORD} or in history/.",
            fix=f"Put back any earlier version of {RECORD}, from the bucket's versions or a copy "
            "of the store. Then run this command again, to bring it up to date.",
        )
    # Of equal ones this takes the first, which is the record itself.
    source = max(records, key=lambda path: records[path].position)
    newest, present = records[source], records.get(RECORD)
    # Without the copy of the current record, later changes of the spec may have left no trace.
    is_exact = COPY in records
    record = newest
    if newest.applied:
        cluster = open_cluster(context, newest, applied_manifest(newest), newest.status)
        record = replace(newest, status=engine_of(cluster).running_status(is_exact=is_exact))
    if source == RECORD and record == newest:
        return Plan(store.name, ()), record
    found = [
        Difference("generation", present and present.generation, record.generation),
        *differences((present or newest).status.encode(), record.status.encode(), "pins."),
    ]
    effect = "from what the machines run" if source == RECORD else f"from {source}"
    changed = tuple(each for each in found if each.old != each.new)
    change = Change(Action.UPDATE, "Record", RECORD, changed, effect=effect)
    warning = (
        f"The spec is that of generation {record.generation}, and may lack later edits. "
        "Apply the newest manifest next, and read its preview first."
    )
    is_whole = is_exact and record == newest
    return Plan(store.name, (change,), () if is_whole else (warning,)), record
