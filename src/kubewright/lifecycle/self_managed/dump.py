"""Gather what helps to find a fault, as files that can be handed to someone else."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from kubewright.errors import Conflict, KubewrightError
from kubewright.events import step
from kubewright.files import write_atomically
from kubewright.kube.client import Object
from kubewright.kube.health import pod_name
from kubewright.kube.parallel import in_parallel
from kubewright.lifecycle.context import Context
from kubewright.lifecycle.engine import Validation
from kubewright.lifecycle.self_managed import etcd
from kubewright.lifecycle.self_managed.cluster import SelfManagedCluster
from kubewright.lifecycle.self_managed.scrubbing import scrubber
from kubewright.services.pod_logs import container_log
from kubewright.spec.privacy import without_secrets

_POD_LOG_LINES = 1000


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
    yield from _pods_logs(cluster)
    for machine in machines:
        for daemon in (
            "agent",
            *(each.name for each in cluster.fleet.config_of(machine).daemons),
        ):
            yield f"logs/{machine.name}/{daemon}.log", cluster.fleet.log(machine.name, daemon)


def _pods_logs(cluster: SelfManagedCluster) -> Iterator[tuple[str, str]]:
    def of_pod(pod: Object) -> list[tuple[str, str]]:
        found = []
        for container in (*pod["spec"].get("initContainers", ()), *pod["spec"]["containers"]):
            # One that has not started has none, and a node that is down gives none.
            with suppress(KubewrightError):
                text = container_log(cluster.client, pod, container["name"], _POD_LOG_LINES)
                found.append((f"pods/{pod_name(pod)}/{container['name']}.log", text))
        return found

    with suppress(KubewrightError):
        for found in in_parallel(of_pod, cluster.client.find("/api/v1/pods")):
            yield from found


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
