"""Compare the desired resources with those that exist."""

from __future__ import annotations

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

from kubewright.graph.plan import Action, Change, differences, in_order
from kubewright.graph.resources import Attributes, Graph


def diff(graph: Graph) -> list[Change]:
    with ThreadPoolExecutor() as pool:
        batches = list(pool.map(lambda driver: driver.observe(), graph.drivers))
    changes, groups = [], {(r.kind, r.name): r.group for r in graph.resources}
    for driver, observed in zip(graph.drivers, batches, strict=True):
        desired = {r.name: r.attributes for r in graph.resources if r.kind == driver.kind}
        for name in observed.keys() | desired.keys():
            found = tuple(
                differences(_by_item(observed.get(name, {})), _by_item(desired.get(name, {})))
            )
            if name not in observed:
                action = Action.CREATE
            elif name not in desired:
                action = Action.DELETE
            elif found:
                action = Action.UPDATE
            else:
                continue
            change = Change(action, driver.kind, name, found, *driver.disruption(action, found))
            exposure = (
                driver.exposure(observed.get(name), desired[name]) if name in desired else None
            )
            group = groups.get((driver.kind, name), "")
            changes.append(replace(change, group=group, exposure=exposure))
    return in_order(changes)


def _by_item(attributes: Attributes) -> dict[str, Any]:
    """Give each map in a list its own key, so that a plan shows only the field that differs."""
    found: dict[str, Any] = {}
    for key, value in attributes.items():
        if isinstance(value, list) and value and all(isinstance(one, Mapping) for one in value):
            found |= {f"{key}[{index}]": _by_item(one) for index, one in enumerate(value)}
        else:
            found[key] = _by_item(value) if isinstance(value, Mapping) else value
    return found
