"""Compare the spec's settings with those that a cloud reports, many of which it chose itself."""

from __future__ import annotations

import json
from collections.abc import Callable, Collection, Mapping
from functools import reduce
from typing import Any

from kubewright.clouds.managed.model import Setting, Settings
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


def desired(spec: Section, known: Mapping[str, Setting]) -> Settings:
    written = spec.dump()
    found = {path: at(written, path) for path in known}
    # An empty list of zones leaves them to the cloud, as none does.
    found = {
        path: None if value == [] and known[path].fixed else value for path, value in found.items()
    }
    found = {path: known[path].default if value is None else value for path, value in found.items()}
    return {path: value for path, value in found.items() if value is not None}


def of_group(group: InstanceGroupSpec, known: Mapping[str, Setting]) -> Settings:
    return desired(group, known) | {"minSize": group.minimum, "maxSize": group.maximum}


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
        present = live.get(path)
        if path in _SHARED:
            value = _with_others(present or {}, value, owned_keys[path])
        if (present or value) and (present is None or same(path, present) != same(path, value)):
            found[path] = value
    return found


def _with_others(present: Any, value: Any, ours: Collection[str]) -> Any:
    others = {key: item for key, item in _by_key(present).items() if key not in ours}
    merged = others | _by_key(value)
    return list(merged.values()) if isinstance(value, list) else merged


def _by_key(value: Any) -> dict[str, Any]:
    if isinstance(value, list):
        return {f"{parse_taint(each).key}:{parse_taint(each).effect}": each for each in value}
    return dict(value)
