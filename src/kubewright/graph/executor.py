"""Carry out changes in parallel, each after those of the kinds that it needs."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from graphlib import TopologicalSorter

from kubewright.events import Listener, step
from kubewright.graph.plan import Action, Change
from kubewright.graph.resources import Driver, Graph

_VERBS = {Action.CREATE: "Creating", Action.UPDATE: "Updating", Action.DELETE: "Deleting"}


def build(graph: Graph, changes: Sequence[Change], listener: Listener) -> None:
    """Create and update. Deletions are left for `prune`, once nothing uses those resources."""
    drivers = {driver.kind: driver for driver in graph.drivers if isinstance(driver, Driver)}
    desired = {(resource.kind, resource.name): resource for resource in graph.resources}

    def make(change: Change) -> None:
        driver, resource = drivers[change.kind], desired[change.kind, change.name]
        (driver.create if change.action is Action.CREATE else driver.update)(resource)

    _run(_layers(graph), [c for c in changes if c.action is not Action.DELETE], make, listener)


def prune(graph: Graph, changes: Sequence[Change], listener: Listener) -> None:
    drivers = {driver.kind: driver for driver in graph.drivers}
    _run(
        _layers(graph)[::-1],
        [change for change in changes if change.action is Action.DELETE],
        lambda change: drivers[change.kind].delete(change.name),
        listener,
    )


def _layers(graph: Graph) -> list[tuple[str, ...]]:
    sorter = TopologicalSorter({driver.kind: driver.needs for driver in graph.drivers})
    sorter.prepare()
    layers = []
    while sorter.is_active():
        layers.append(sorter.get_ready())
        sorter.done(*layers[-1])
    return layers


def _run(
    layers: Sequence[tuple[str, ...]],
    changes: Sequence[Change],
    carry_out: Callable[[Change], None],
    listener: Listener,
) -> None:
    def report(change: Change) -> None:
        with step(listener, f"{_VERBS[change.action]} {change.kind} {change.name}"):
            carry_out(change)

    with ThreadPoolExecutor(8) as pool:
        for kinds in layers:
            list(pool.map(report, [change for change in changes if change.kind in kinds]))
