"""Reach into machines: their logs, their images and a shell."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from typing import BinaryIO

from kubewright.binaries.container_engines import open_archive
from kubewright.clouds.fleet import LoadsImages, Machine, OpensShells
from kubewright.errors import KubewrightError, NotFound
from kubewright.lifecycle.context import Context
from kubewright.lifecycle.self_managed.cluster import SelfManagedCluster
from kubewright.lifecycle.self_managed.scrubbing import scrubber

_FOLLOW_SECONDS = 0.5


def logs(context: Context, name: str, node: str, daemon: str, lines: int | None = None) -> str:
    return next(follow_logs(context, name, node, daemon, lines))


def follow_logs(
    context: Context, name: str, node: str, daemon: str, lines: int | None = None
) -> Iterator[str]:
    """Yield the log, and then the lines that are added, for as long as the machine exists."""
    cluster = SelfManagedCluster.applied(context, name)
    fleet, scrub = cluster.fleet, scrubber(cluster)
    daemons = ["agent", *(each.name for each in fleet.config_of(_machine(cluster, node)).daemons)]
    if daemon not in daemons:
        subject = f"{node} runs no {daemon}." if daemon else f"Name one of the daemons of {node}."
        raise NotFound(subject, fix=f"Its daemons: {', '.join(daemons)}.")
    found = scrub(seen := fleet.log(node, daemon)).splitlines(keepends=True)
    yield "".join(found if lines is None else found[max(len(found) - lines, 0) :])
    while fleet.machine(node):
        context.clock.sleep(_FOLLOW_SECONDS)
        # Only whole lines, since half of a secret would not be recognized.
        text = "".join(fleet.log(node, daemon).rpartition("\n")[:2])
        # A long log loses its start, so what is new is found by what came last.
        if text and (added := text.rpartition(seen[-1000:])[2] if seen else text):
            yield scrub(added)
        seen = text or seen


def shell_command(
    context: Context, name: str, node: str, command: Sequence[str], user: str | None
) -> list[str]:
    cluster = SelfManagedCluster.applied(context, name)
    if not isinstance(cluster.fleet, OpensShells):
        raise KubewrightError(f"Machines on {cluster.cloud.title} have no shell.")
    return cluster.fleet.shell_command(_machine(cluster, node).name, command, user)


def load_image(context: Context, name: str, source: str | BinaryIO) -> list[str]:
    """Load an archive, given as a stream or a path, or an image of Docker or Podman by name."""
    title = source if isinstance(source, str) else "the input"
    with open_archive(source) if isinstance(source, str) else nullcontext(source) as archive:
        fleet = _with_images(cluster := SelfManagedCluster.applied(context, name))
        with cluster.store.lock("load image"):
            return fleet.load_image(archive, title)


def images(context: Context, name: str) -> dict[str, list[str]]:
    """Return, for each image, the nodes that have it."""
    by_node = _with_images(SelfManagedCluster.applied(context, name)).images()
    names = sorted({image for found in by_node.values() for image in found})
    return {image: [node for node in by_node if image in by_node[node]] for image in names}


def _machine(cluster: SelfManagedCluster, node: str) -> Machine:
    machines = {machine.name: machine for machine in cluster.fleet.machines()}
    if node not in machines:
        known = ", ".join(machines) or "none"
        message = f"Cluster {cluster.manifest.name} has no node {node}."
        raise NotFound(message, fix=f"Its nodes: {known}.")
    return machines[node]


def _with_images(cluster: SelfManagedCluster) -> LoadsImages:
    if not isinstance(fleet := cluster.fleet, LoadsImages):
        raise KubewrightError(
            f"Images cannot be loaded into machines on {cluster.cloud.title}.",
            fix="Push them to a registry.",
        )
    return fleet
