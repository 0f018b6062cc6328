"""Read a machine's logs, and load images into machines."""

from __future__ import annotations

from pathlib import Path

from kubewright.clouds.fleet import LoadsImages
from kubewright.errors import KubewrightError, NotFound
from kubewright.lifecycle.context import Context
from kubewright.lifecycle.self_managed.cluster import SelfManagedCluster
from kubewright.lifecycle.self_managed.scrubbing import scrubber


def logs(context: Context, name: str, node: str, daemon: str, lines: int | None = None) -> str:
    cluster = SelfManagedCluster.applied(context, name)
    fleet = cluster.fleet
    machines = {machine.name: machine for machine in fleet.machines()}
    if node not in machines:
        known = ", ".join(machines) or "none"
        raise NotFound(f"Cluster {name} has no node {node}.", fix=f"Its nodes: {known}.")
    daemons = ["agent", *(each.name for each in fleet.config_of(machines[node]).daemons)]
    if daemon not in daemons:
        raise NotFound(f"{node} runs no {daemon}.", fix=f"Its daemons: {', '.join(daemons)}.")
    found = scrubber(cluster)(fleet.log(node, daemon)).splitlines(keepends=True)
    return "".join(found if lines is None else found[max(len(found) - lines, 0) :])


def load_image(context: Context, name: str, archive: Path) -> list[str]:
    cluster = SelfManagedCluster.applied(context, name)
    fleet = cluster.fleet
    if not isinstance(fleet, LoadsImages):
        raise KubewrightError(
            f"Images cannot be loaded into machines on {cluster.cloud.title}.",
            fix="Push them to a registry.",
        )
    with cluster.store.lock("load image"):
        return fleet.load_image(archive)
