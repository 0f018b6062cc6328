"""Compare the spec's settings with those that a cloud reports, many of which it chose itself."""

from __future__ import annotations

import json
from collections.abc import Callable, Collection, Mapping
from copy import copy
from functools import reduce
from typing import Any

from kubewright.clouds.managed.model import LOGS, WINDOW, Setting, Settings
from kubewright.clouds.managed.status import ManagedStatus
from kubewright.spec.manifest import Manifest
from kubewright.spec.model.group import InstanceGroupSpec
from kubewright.spec.model.labels import parse_taint
from kubewright.spec.model.section import Section

_SHARED = ("cloudLabels", "nodeLabels", "taints")
"""The cloud and its policies add to these, and what they add is left alone."""
EFFECTS = {
    "NoSchedule": "NO_SCHEDULE",
    "PreferNoSchedule": "PREFER_NO_SCHEDULE",
    "NoExecute": "NO_EXECUTE",
}
"""As both EKS and GKE spell them."""


def desired(
    spec: Section, known: Mapping[str, Setting], status: ManagedStatus, group: str = ""
) -> Settings:
    """Return the settings that a spec asks for, with the defaults that its cluster has."""
    written, found = spec.dump(), {}
    for path, setting in known.items():
        # An empty list of zones leaves them to the cloud, as none does.
        given = None if (value := at(written, path)) == [] and setting.fixed else value
        choices = (
            given,
            setting.safe_default if status.safe_defaults else None,
            setting.once_removed if f"{group}/{path}" in status.named_fields else None,
            setting.default,
        )
        found[path] = next((each for each in choices if each is not None), None)
    return present(found)


def named_fields(spec: Section, known: Mapping[str, Setting], group: str = "") -> set[str]:
    """Return the entries that a spec adds to `ManagedStatus.named_fields`."""
    removable = (path for path, setting in known.items() if setting.once_removed is not None)
    return {f"{group}/{path}" for path in removable if at(spec.dump(), path)}


def present(values: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value is not None}


def merged(under: Any, over: Any) -> Any:
    """Lay one value over another. Maps are merged at every depth, and all else is replaced."""
    if not (isinstance(under, dict) and isinstance(over, dict)):
        return over
    found = copy(under)
    found.update({key: merged(under.get(key), value) for key, value in over.items()})
    return found


def of_group(
    name: str, group: InstanceGroupSpec, known: Mapping[str, Setting], status: ManagedStatus
) -> Settings:
    bounds = {"minSize": group.minimum, "maxSize": group.maximum}
    return desired(group, known, status, name) | bounds


def at(data: Any, path: str) -> Any:
    """Return what is at a dotted path, or None."""
    return reduce(lambda inner, key: (inner or {}).get(key), path.split("."), data)


def truthy(values: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value}


def nested(settings: Settings) -> dict[str, Any]:
    spec: dict[str, Any] = {}
    for path, value in settings.items():
        *outer, last = path.split(".")
        reduce(lambda data, key: data.setdefault(key, {}), outer, spec)[last] = value
    return spec


def canonical(path: str, value: Any) -> Any:
    if path == "taints":
        value = [taint_text(*parse_taint(each)) for each in value]
    if path == "kubernetesApiAccess" and "0.0.0.0/0" in value:
        return []
    if path == WINDOW and value:
        days = sorted(set(value.get("days", ())))
        exclusions = sorted((each["start"], each["end"]) for each in value.get("exclusions", ()))
        return [value["start"], value.get("hours", 4), days if len(days) < 7 else [], exclusions]
    if path == "gpu" and value:
        return {"count": 1} | value
    if path == LOGS:
        return sorted(set(value))
    if isinstance(value, list):
        return sorted(value, key=lambda each: json.dumps(each, sort_keys=True))
    return value


def taint_text(key: str, value: str | None, effect: str) -> str:
    return f"{key}={value}:{effect}" if value else f"{key}:{effect}"


def own_keys(manifest: Manifest) -> dict[str, set[str]]:
    """Return the keys that the spec sets in each setting that the cloud adds to as well."""
    specs = [manifest.cluster.dump(), *(group.dump() for group in manifest.groups.values())]
    return {
        path: {key for spec in specs for key in _by_key(spec.get(path, {}))} for path in _SHARED
    }


def changes(
    live: Settings,
    want: Settings,
    owned_keys: Mapping[str, Collection[str]],
    same: Callable[[str, Any], Any],
) -> Settings:
    """Return the new value of each setting that differs."""
    found = {}
    for path, value in want.items():
        now = live.get(path)
        if path in _SHARED:
            value = _with_others(now or {}, value, owned_keys[path])
        if (now or value) and (now is None or same(path, now) != same(path, value)):
            found[path] = value
    return found


def _with_others(now: Any, value: Any, ours: Collection[str]) -> Any:
    others = {key: item for key, item in _by_key(now).items() if key not in ours}
    merged = others | _by_key(value)
    return list(merged.values()) if isinstance(value, list) else merged


def _by_key(value: Any) -> dict[str, Any]:
    if isinstance(value, list):
        return {f"{parse_taint(each).key}:{parse_taint(each).effect}": each for each in value}
    return dict(value)
