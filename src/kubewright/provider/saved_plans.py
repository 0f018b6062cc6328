"""Refuse to apply a plan that would now do more than it showed.

When Terraform applies a plan, it asks the provider to plan again, and passes it nothing of the
first plan except the refreshed state. So a refresh records what it saw in the resource's private
state, and a plan leaves the digests of the user's files in the cache. Without that cache entry,
Terraform itself still refuses a plan whose digests have changed.
"""

from __future__ import annotations

import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from kubewright.directories import cache_directory
from kubewright.errors import Conflict
from kubewright.graph.plan import Change, Disruption
from kubewright.provider.documents import digest
from kubewright.provider.protocol.handlers import Call
from kubewright.provider.protocol.memory import Slot
from kubewright.provider.protocol.unknown import is_known
from kubewright.provider.protocol.values import Values
from kubewright.store.record import Record
from kubewright.store.status import ClusterStatus

_STORE, _REFRESH = "store", "refresh"
_THIS_PROCESS = os.urandom(16).hex()
_FILES = {"manifest_digest": "manifest", "services_digest": "services' files"}
_PLAN_AGAIN = "Run `terraform plan` again, without -refresh=false, and apply the new plan."


def spec_of(record: Record) -> list[Any]:
    """Return all that a record asks for: the documents, the renderings and any chosen upgrade."""
    status = record.status
    asked = ClusterStatus(
        pending_versions=status.pending_versions, service_digests=status.service_digests
    )
    return [*record.documents, asked.encode()]


def note_store(call: Call, stored: list[Any]) -> None:
    """Record the part of the store that a resource's state stands for."""
    call.private = {_STORE: digest(stored)}


def note_refresh(call: Call, record: Record) -> None:
    note_store(call, spec_of(record))
    call.private[_REFRESH] = _THIS_PROCESS


def note_apply(call: Call, record: Record) -> None:
    note_store(call, spec_of(record))
    _slot(Path.cwd(), record.name).write(b"{}")


def check_store(call: Call, record: Record) -> None:
    check_stored(call, record.name, spec_of(record))


def check_stored(call: Call, cluster: str, stored: list[Any]) -> None:
    """Refuse if someone has edited the store since the refresh that the plan was made from."""
    if _STORE in call.private and call.private[_STORE] != digest(stored):
        raise Conflict(
            f"The plan for cluster {cluster} is out of date. Its stored spec was changed after "
            "Terraform last read it, so an apply would make changes that the plan did not show.",
            fix=_PLAN_AGAIN,
        )


def check_drift(cluster: str, changes: Iterable[Change], prior: Values) -> None:
    """Refuse a disruptive repair that the plan did not list in `pending_changes`."""
    shown = prior.get("pending_changes", ())
    new = [
        f"  {change.heading}"
        for change in changes
        if change.disruption is not Disruption.NOTHING
        and not any(_covers(heading, change) for heading in shown)
    ]
    if new:
        raise Conflict(
            f"The plan for cluster {cluster} is out of date. The cluster has changed since, so an "
            "apply would also do this, which the plan did not show:\n" + "\n".join(new),
            fix=_PLAN_AGAIN,
        )


def _covers(heading: str, change: Change) -> bool:
    """Return whether a heading showed this change, or the same for these machines and more."""
    if change.kind != "Machines" or heading.split(" (")[0] != change.heading.split(" (")[0]:
        return heading == change.heading

    def names(text: str) -> set[str]:
        return set(text.partition(": ")[2].removesuffix(")").split(";")[0].split(", "))

    return names(change.heading) <= names(heading)


def check_files(call: Call, cluster: str, config: Values, planned: Values) -> None:
    """Remember the digests of a plan's files or, if the plan is being applied, compare them."""
    now = {name: planned.get(name) for name in _FILES if is_known(planned.get(name))}
    if call.private.get(_REFRESH) == _THIS_PROCESS:
        note = {"files": now, "unknowns": not is_known(config)}
        _slot(_THIS_PROCESS, cluster).write(json.dumps(note).encode())
    elif saved := _saved_plan(call, cluster):
        if changed := _changed(saved["files"], now):
            raise Conflict(
                f"The plan for cluster {cluster} is out of date. Its {changed} changed after the "
                "plan was made, so an apply would make changes that the plan did not show.",
                fix=_PLAN_AGAIN,
            )
    elif any(now.values()):
        _warn_of_edited_files(call, cluster, config, now)


def had_unknowns(call: Call, cluster: str) -> bool:
    """Return whether a plan is being applied that was made while some values were unknown."""
    return bool(_saved_plan(call, cluster).get("unknowns"))


def _warn_of_edited_files(call: Call, cluster: str, config: Values, now: Values) -> None:
    """Warn that files have changed.

    With no refresh, as for a create, a new plan cannot be told from the apply of a saved one.
    """
    slot, written = _slot(Path.cwd(), cluster), digest([{"config": repr(config)}])
    last = json.loads(slot.read() or "{}")
    if last.get("config") == written and (changed := _changed(last["files"], now)):
        call.warn(
            f"The {changed} of cluster {cluster} changed since the last plan",
            "A plan that was saved before that change is out of date. Terraform refuses it as an "
            '"inconsistent final plan", and blames the provider. Plan again, and apply that.',
        )
    slot.write(json.dumps({"config": written, "files": now}).encode())


def _saved_plan(call: Call, cluster: str) -> Values:
    refresh = call.private.get(_REFRESH, _THIS_PROCESS)
    if refresh == _THIS_PROCESS:
        return {}
    note: Values = json.loads(_slot(refresh, cluster).read() or "{}")
    return note


def _changed(before: Values, now: Values) -> str:
    return " and ".join(_FILES[name] for name in before if before[name] != now.get(name))


def _slot(origin: object, cluster: str) -> Slot:
    return Slot(cache_directory() / "provider/plans", f"{origin}\0{cluster}".encode())
