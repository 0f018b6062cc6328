"""Compare an object's fields with those that the cluster has."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

from kubewright.applier.hidden_fields import ANNOTATION, hidden_in, is_hidden, leaves
from kubewright.graph.plan import Difference
from kubewright.kube.client import Object
from kubewright.redaction import without_logins

_NOT_COMPARED = (
    "status",
    "metadata.generation",
    "metadata.managedFields",
    "metadata.resourceVersion",
    "metadata.annotations.deprecated.daemonset.template.generation",
    # It follows the other fields, and is no reason to change an object.
    f"metadata.annotations.{ANNOTATION}",
)
_SHOWN_OF_SECRETS = ("type", "immutable", "metadata.labels")


def owned_by(manager: str, live: Object) -> Object:
    """Return the fields that a manager has applied, in the form of `managedFields`."""
    for entry in live["metadata"].get("managedFields", ()):
        if (entry["manager"], entry["operation"]) == (manager, "Apply"):
            return entry.get("fieldsV1") or {}
    return {}


def is_settled(live: Object, desired: Object, owned: Object) -> bool:
    """Return True only if applying `desired` is sure to change nothing, which saves a dry run."""
    return _covers(live, desired, {"f:metadata": {"f:name": {}}} | owned)


def _covers(live: Any, desired: Any, owned: Object) -> bool:
    if not owned:
        # Written as a whole, or no longer ours.
        return type(live) is type(desired) and live == desired
    if isinstance(live, dict) and isinstance(desired, dict):
        dropped = any(name[2:] not in desired for name in owned if name.startswith("f:"))
        return not dropped and all(
            _covers(live.get(name), value, owned.get(f"f:{name}", {}))
            for name, value in desired.items()
        )
    if isinstance(live, list) and isinstance(desired, list) and len(live) == len(desired):
        keyed = [(json.loads(k[2:]).items(), v) for k, v in owned.items() if k.startswith("k:")]
        return all(
            _covers(have, want, next((v for k, v in keyed if k <= have.items()), {}))
            for have, want in zip(live, desired, strict=True)
        )
    return False


def changed(old: Object, new: Object, *, partial: bool = False) -> tuple[Difference, ...]:
    """Return the fields that differ, with secrets hidden.

    With `partial`, `new` has only the fields that we set, and no other is compared.
    """
    hidden, is_secret = hidden_in(old, new), new["kind"] == "Secret"
    return tuple(
        each.concealed()
        if is_hidden(path, hidden)
        or (is_secret and not path.startswith(_SHOWN_OF_SECRETS))
        or _has_login(each)
        else each
        for path, each in _changed(old, new, "", "", partial)
    )


def _has_login(difference: Difference) -> bool:
    texts = (str(value) for _, value in leaves([difference.old, difference.new]))
    return any(without_logins(text) != text for text in texts)


def _changed(
    old: Any, new: Any, field: str, path: str, partial: bool
) -> Iterator[tuple[str, Difference]]:
    """Yield each difference with its `path`, which is its field without list indexes."""
    if old == new or field in _NOT_COMPARED:
        return
    if all(isinstance(each, dict | None) for each in (old, new)) and (old or new):
        before, after, form = old or {}, new or {}, "{}.{}" if field else "{}{}"
    elif isinstance(old, list) and isinstance(new, list) and (keyed := _keyed(old, new)):
        (before, after), form = keyed, "{}[{}]"
    else:
        yield path, Difference(field, old, new)
        return
    for name in after if partial else before | after:
        inner = form.format(field, name), path if isinstance(new, list) else form.format(path, name)
        yield from _changed(before.get(name), after.get(name), *inner, partial)


def _keyed(old: list[Any], new: list[Any]) -> tuple[dict[Any, Any], dict[Any, Any]] | None:
    """Return two lists' items by name or else by position, if either pairs them up."""
    before, after = (
        {str(item["name"]): item for item in items if isinstance(item, dict) and "name" in item}
        for items in (old, new)
    )
    same_order = [name for name in before if name in after] == [n for n in after if n in before]
    if (len(before), len(after)) == (len(old), len(new)) and same_order:
        return before, after
    return (dict(enumerate(old)), dict(enumerate(new))) if len(old) == len(new) else None
