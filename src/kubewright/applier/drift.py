"""Find what others have changed in an object, from the live object alone and with no dry run."""

from __future__ import annotations

import json
from collections.abc import Collection
from contextlib import suppress
from typing import Any

from kubewright.applier.fields import changed, owned_by
from kubewright.applier.ignored_fields import without_controlled_fields
from kubewright.applier.live_objects import LiveObjects
from kubewright.errors import TemporaryError
from kubewright.graph.plan import Difference
from kubewright.kube.client import Object
from kubewright.redaction import HIDDEN


def drift(
    live: Object, desired: Object, manager: str, live_objects: LiveObjects, unknown: Collection[str]
) -> tuple[Difference, ...]:
    """Return the desired fields that differ and that `manager` no longer owns.

    Whoever changes a field takes it over, so in one that is still ours only the server has
    respelled the value. A desired value among `unknown` is not compared.
    """
    with suppress(TemporaryError):
        desired = without_controlled_fields(desired, live, live_objects.is_scaled)
    expected = _expected(desired, live, owned_by(manager, live) or None, unknown)
    # The server drops empty values.
    return tuple(each for each in changed(live, expected, partial=True) if each.old or each.new)


def filled(stored: Any, source: Any) -> Any:
    """Return `stored` with each hidden value taken from the same place in `source`."""
    if isinstance(stored, dict):
        others = source if isinstance(source, dict) else {}
        return {key: filled(value, others.get(key)) for key, value in stored.items()}
    if isinstance(stored, list):
        return [filled(item, _partner(item, index, source)) for index, item in enumerate(stored)]
    return source if stored == HIDDEN and source is not None else stored


def _expected(desired: Any, live: Any, owned: Object | None, unknown: Collection[str]) -> Any:
    """Return `desired`, with the live value wherever that cannot be drift."""
    if owned == {} or desired is None or (isinstance(desired, str) and desired in unknown):
        return live
    if isinstance(desired, dict) and isinstance(live, dict):
        return {
            key: _expected(value, live.get(key), (owned or {}).get(f"f:{key}"), unknown)
            for key, value in desired.items()
        }
    if not (isinstance(desired, list) and isinstance(live, list)):
        return desired
    keyed = [(json.loads(k[2:]).items(), v) for k, v in (owned or {}).items() if k[:2] == "k:"]
    is_set = any(name.startswith("v:") for name in owned or ())
    if is_set and all(each in live for each in desired):
        return live
    found = []
    for index, item in enumerate(desired):
        partner = _partner(item, index, live)
        fields = next((v for k, v in keyed if partner and k <= partner.items()), None)
        found.append(_expected(item, partner, fields, unknown))
    return found


def _partner(item: Any, index: int, others: Any) -> Any:
    """Return the item of another list that has the same name or else the same position."""
    if not isinstance(others, list):
        return None
    if isinstance(item, dict) and item.get("name") not in (None, HIDDEN):
        named = (each for each in others if isinstance(each, dict))
        same = [each for each in named if each.get("name") == item["name"]]
        if len(same) < 2:
            return next(iter(same), None)
    return others[index] if index < len(others) else None
