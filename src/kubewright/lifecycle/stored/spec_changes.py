"""Compare two specs, and show nothing that may be a secret."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from kubewright.graph.plan import Action, Change, Difference, differences
from kubewright.spec.document import CLUSTER_LABEL
from kubewright.spec.environments import is_identity_label
from kubewright.spec.model.services import is_path
from kubewright.spec.privacy import without_secrets

Documents = Sequence[dict[str, Any]]


def spec_changes(stored: Documents, desired: Documents) -> list[Change]:
    old, new = _by_identity(stored), _by_identity(desired)
    changes = []
    for identity in sorted(old.keys() | new.keys()):
        before, after = old.get(identity), new.get(identity)
        if after is None:
            changes.append(Change(Action.DELETE, *identity))
        elif before != after:
            action = Action.CREATE if before is None else Action.UPDATE
            changes.append(Change(action, *identity, _differences(before or {}, after)))
    return changes


def _by_identity(documents: Documents) -> dict[tuple[str, str], dict[str, Any]]:
    return {(each["kind"], each["metadata"]["name"]): each for each in documents}


def _differences(before: dict[str, Any], after: dict[str, Any]) -> tuple[Difference, ...]:
    """Return the fields that differ, with each value hidden that may be a secret."""
    old, new = _showable(before), _showable(after)
    return tuple(
        each
        if (each.old, each.new) == (old.get(each.field), new.get(each.field))
        else each.concealed()
        for each in differences(_comparable(before), _comparable(after))
    )


def _showable(document: dict[str, Any]) -> dict[str, Any]:
    found = differences({}, _comparable(document and without_secrets(document)))
    return {each.field: each.new for each in found}


def _comparable(document: dict[str, Any]) -> dict[str, Any]:
    """Return the document without kind and name, and with each file's content as a field."""
    spec = dict(document.get("spec", {}))
    for key in ("fileAssets", "additionalUserData", "hooks"):
        spec |= {f"{key}[{index}]": one for index, one in enumerate(spec.pop(key, ()))}
    spec["services"] = {
        name: _comparable_service(service) for name, service in spec.get("services", {}).items()
    }
    metadata = document.get("metadata", {})
    labels = {k: v for k, v in metadata.get("labels", {}).items() if k != CLUSTER_LABEL}
    return {"spec": spec, "metadata": {**metadata, "name": None, "labels": labels}}


def _comparable_service(service: dict[str, Any]) -> dict[str, Any]:
    """Return the service with each patch and each inline object as a `content` of its own."""
    lists = {key: service.get(key, ()) for key in ("manifests", "patches")}
    return {key: value for key, value in service.items() if key not in lists} | {
        f"{key}[{index}]": item if is_path(item) else {"content": json.dumps(item, sort_keys=True)}
        for key, items in lists.items()
        for index, item in enumerate(items)
    }


def environment_differences(first: Documents, second: Documents) -> list[Change]:
    """Return how two environments' specs differ, but for the names and labels that always do."""
    renamed = [
        second[0] | {"metadata": second[0]["metadata"] | {"name": first[0]["metadata"]["name"]}}
    ]
    found = []
    for change in spec_changes(first, [*renamed, *second[1:]]):
        kept = tuple(each for each in change.differences if not is_identity_label(each.field))
        if kept or change.action is not Action.UPDATE:
            found.append(replace(change, differences=kept))
    return found
