"""Plan the services with no key and no dry run: from redacted renderings and what GET returns."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass

from kubewright.applier.compare import HELM_MANAGER, ObjectChange
from kubewright.applier.data_guard import DataGuard, loss_name, unchecked
from kubewright.applier.drift import drift, filled
from kubewright.applier.fields import changed
from kubewright.applier.hidden_fields import leaves
from kubewright.applier.live_objects import LiveObjects
from kubewright.applier.objects import CRD_KIND, ObjectKey, key_of, name_of, title_of
from kubewright.applier.owner import ADD_ONS, was_created
from kubewright.graph.plan import Action, Change, Difference, Plan, in_order
from kubewright.kube.client import FIELD_MANAGER, Client, Object
from kubewright.kube.parallel import in_parallel
from kubewright.kube.read_only import Denied
from kubewright.redaction import HIDDEN
from kubewright.services.departures import is_kept
from kubewright.services.expiring_jobs import expires
from kubewright.services.plan import change_of, of_service
from kubewright.services.redacted import SECRET, RedactedRendering

Redacted = Mapping[str, RedactedRendering]
_MAY_HOLD_DATA = ("PersistentVolumeClaim", "PersistentVolume", "Namespace", CRD_KIND)


@dataclass(frozen=True)
class _Seen:
    """What GET says of an object."""

    key: ObjectKey
    body: Object
    """The object as it is desired, with its namespace resolved where that is known."""
    live: Object | None = None
    is_known: bool = False


def plan_read_only(name: str, before: Redacted, after: Redacted, client: Client | None) -> Plan:
    """Return what turns the services as they were last applied into `after`."""
    planner = _Planner(before, after, client)
    changes = [
        change
        for service in sorted({*after, *before})
        for change in of_service(service, in_order(planner.service(service)))
    ]
    failed = [
        f"Service {s} cannot be previewed. {each.error}" for s, each in after.items() if each.error
    ]
    secrets = (each for rendering in after.values() for each in _secret_fields(rendering))
    not_compared = sorted({*secrets, *planner.not_compared})
    return Plan(
        name, tuple(changes), tuple(failed), " ".join(failed), not_compared=tuple(not_compared)
    )


def expected_drift(rendering: RedactedRendering, client: Client) -> list[str]:
    """Return how a cluster that was just applied differs, such as where a chart looks things up."""
    found = _Planner({"": rendering}, {"": rendering}, client).service("")
    return sorted(each for change in found for each in _drift_names(change))


class _Planner:
    def __init__(self, before: Redacted, after: Redacted, client: Client | None) -> None:
        self.not_compared: list[str] = []
        self._before, self._after = before, after
        self._live_objects = client and LiveObjects(client)
        self._guard = client and DataGuard(client)
        self._old, self._new = _by_key(before), _by_key(after)

    def service(self, name: str) -> list[Change]:
        old, new = self._before.get(name), self._after.get(name)
        is_same = bool(old and new and old.fingerprint == new.fingerprint)
        changes: list[Change] = []
        if new and not new.error and (old or self._live_objects or name != ADD_ONS):
            # An unchanged chart is not rendered again, so its random values stay as they are.
            bodies = old.objects if old and is_same and new.is_release else new.objects
            seen = in_parallel(lambda body: self._get(body, new.namespace), bodies)
            found = (self._object(each, new, old, is_same) for each in seen)
            changes += filter(None, found)
        if old and not is_same and not (new and new.error):
            gone = (b for b in old.objects if _key(b, old.namespace) not in self._new)
            changes += filter(None, (self._deletion(body, old) for body in gone))
        return changes if is_same else [*changes, *_whole_service(name, old, new, changes)]

    def _object(
        self, seen: _Seen, new: RedactedRendering, old: RedactedRendering | None, is_same: bool
    ) -> Change | None:
        body, live = seen.body, seen.live
        stored = self._old.get(seen.key)
        expected = (old and old.expected_drift) or ()
        if (seen.is_known and not live) or (not live and not stored):
            created = Change(Action.CREATE, body["kind"], name_of(body))
            is_due = not stored or not (expires(body) or _drift_names(created)[0] in expected)
            return created if is_due else None
        edits: tuple[Difference, ...] = ()
        if stored and not is_same:
            stored = stored | {"metadata": _named_like(stored, body)}
            if not live and HIDDEN in (value for _, value in leaves(stored)):
                self.not_compared.append(f"{title_of(body)}: what comes from the spec's values")
            edits = changed(filled(stored, live or body), body)
        if live:
            manager = HELM_MANAGER if new.is_release else FIELD_MANAGER
            assert self._live_objects
            # Without an earlier rendering, even a field that we own may be about to change.
            moved = drift(
                live, body, manager if stored else "", self._live_objects, (SECRET, HIDDEN)
            )
            known = {each.field for each in edits}
            edits += tuple(
                each
                for each in moved
                if each.field not in known and f"{title_of(body)} {each.field}" not in expected
            )
        if not edits:
            return None
        change = change_of(ObjectChange(Action.UPDATE, body, "", live, edits))
        if not (live and self._guard and body["kind"] == "StatefulSet"):
            return change
        return self._guard.with_owner_metadata(change, live, body)

    def _deletion(self, body: Object, old: RedactedRendering) -> Change | None:
        seen = self._get(body, old.namespace)
        change = Change(Action.DELETE, body["kind"], name_of(seen.body))
        if old.is_release and (is_kept(body) or body["kind"] == CRD_KIND):
            return None
        if seen.live and self._guard:
            is_ours = old.is_release or was_created(seen.live)
            return self._guard.with_owner_metadata(change, seen.live) if is_ours else None
        if body["kind"] in _MAY_HOLD_DATA:
            change = change.losing(unchecked(loss_name(seen.body), "the preview may not read it"))
        return None if seen.is_known else change

    def _get(self, body: Object, namespace: str) -> _Seen:
        key = _key(body, namespace)
        if not self._live_objects:
            return _Seen(key, body)
        if not (placed := self._live_objects.placed(body, namespace)):
            return _Seen(key, body, is_known=True)
        # Even an identity that may read Secrets is not used for that.
        if body["kind"] != "Secret":
            with suppress(Denied):
                return _Seen(key, placed, self._live_objects.live(placed), is_known=True)
        return _Seen(key, placed)


def _whole_service(
    name: str, old: RedactedRendering | None, new: RedactedRendering | None, found: list[Change]
) -> Iterator[Change]:
    """Yield the changes to a service's release and its hooks, or say that a secret has changed."""
    if old and old.is_release and not (new and new.is_release and new.namespace == old.namespace):
        yield Change(Action.DELETE, "Release", f"{old.namespace}/{name}")
        old = None
    if new and new.is_release:
        is_upgrade = bool(old and old.is_release)
        action = Action.UPDATE if is_upgrade else Action.CREATE
        yield Change(action, "Release", f"{new.namespace}/{name}")
        for kind, _, hook in (each.partition(" ") for each in new.hooks if is_upgrade):
            yield Change(Action.REPLACE, kind, hook, effect="upgrade hook")
    elif old and new and not found and name != ADD_ONS:
        yield Change(Action.UPDATE, "Rendering", name, effect="in values that are not compared")


def _named_like(stored: Object, body: Object) -> Object:
    others = {key: value for key, value in stored["metadata"].items() if key != "namespace"}
    return others | {key: value for key, value in body["metadata"].items() if key == "namespace"}


def _secret_fields(rendering: RedactedRendering) -> Iterator[str]:
    for body in rendering.objects:
        yield from (f"{title_of(body)}: {path}" for path, value in leaves(body) if value == SECRET)


def _drift_names(change: Change) -> list[str]:
    title = f"{change.kind} {change.name}"
    return [f"{title} {each.field}" for each in change.differences] or [title]


def _by_key(renderings: Redacted) -> dict[ObjectKey, Object]:
    return {
        _key(body, each.namespace): body for each in renderings.values() for body in each.objects
    }


def _key(body: Object, namespace: str) -> ObjectKey:
    key = key_of(body)
    return key._replace(namespace=key.namespace or namespace)
