"""Gather what helps to find a fault, as files that can be handed to someone else."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

from kubewright.errors import Conflict, KubewrightError
from kubewright.events import step
from kubewright.files import write_atomically
from kubewright.kube.client import Object
from kubewright.lifecycle.context import Context
from kubewright.lifecycle.engine import Validation
from kubewright.lifecycle.self_managed import etcd
from kubewright.lifecycle.self_managed.cluster import SelfManagedCluster
from kubewright.lifecycle.self_managed.scrubbing import scrubber
from kubewright.spec.privacy import without_secrets


def dump(context: Context, name: str, directory: Path, validate: Callable[[], Validation]) -> int:
    """Write the files, and return their number.

    What cannot be reached is noted, and stops nothing.
    """
    cluster = SelfManagedCluster.applied(context, name)
    if directory.exists() and any(directory.iterdir()):
        raise Conflict(f"{directory} is not empty.", fix="Name another directory with --dir.")
    count, scrub = 0, scrubber(cluster)
    with step(context.listener, f"Gathering from {name}"):
        for path, found in _files(cluster, validate):
            text = found if isinstance(found, str) else json.dumps(found, indent=1, default=str)
            write_atomically(directory / path, scrub(text).encode())
            count += 1
    return count


def _files(
    cluster: SelfManagedCluster, validate: Callable[[], Validation]
) -> Iterator[tuple[str, Any]]:
    documents = list(map(without_secrets, cluster.manifest.documents()))
    machines = cluster.fleet.machines()
    yield "spec.json", {"documents": documents, "pins": cluster.status.encode()}
    yield "machines.json", [asdict(machine) for machine in machines]
    yield "etcd.json", asdict(etcd.observe_members(cluster))["clusters"]
    yield "validation.json", asdict(validate())
    for kind in ("nodes", "pods", "events"):
        try:
            yield f"{kind}.json", list(map(_outline, cluster.client.find(f"/api/v1/{kind}")))
        except KubewrightError as error:
            yield f"{kind}.error", error.message
    for machine in machines:
        for daemon in (
            "agent",
            *(each.name for each in cluster.fleet.config_of(machine).daemons),
        ):
            yield f"logs/{machine.name}/{daemon}.log", cluster.fleet.log(machine.name, daemon)


def _outline(found: Object) -> Object:
    """Return only the named fields of an object.

    A pod's spec or any annotation may hold a password.
    """
    metadata = ("name", "namespace", "labels", "creationTimestamp", "deletionTimestamp")
    spec = ("nodeName", "taints", "unschedulable", "priorityClassName")
    return found | {
        part: {key: found[part][key] for key in keys if key in found[part]}
        for part, keys in (("metadata", metadata), ("spec", spec))
        if part in found
    }
