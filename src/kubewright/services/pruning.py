"""Delete what has left the spec, waiting for each object as long as its service's timeout."""

from __future__ import annotations

import json
from collections.abc import Generator, Sequence
from dataclasses import replace

from kubewright.applier.live_objects import LiveObjects
from kubewright.applier.objects import key_of, title_of, waves
from kubewright.applier.owner import SERVICE_LABEL
from kubewright.applier.ownership import CLAIM, CRD, NAMESPACE, Ownership
from kubewright.clock import Task
from kubewright.events import step
from kubewright.kube.client import Client, Object
from kubewright.kube.health import has_finished
from kubewright.services.departures import is_prunable
from kubewright.services.hooks import is_hook
from kubewright.services.run import Run
from kubewright.services.service_applier import ServiceApplier
from kubewright.services.uninstall import still_there, uninstall
from kubewright.tasks import together

_OUTER = (NAMESPACE, CRD)


def prune(run: Run, applier: ServiceApplier) -> Task:
    """Prune, and forget what is no longer needed. `applier` is only a means of waiting."""

    def look() -> tuple[list[Object], list[Object]]:
        # A new listing, because objects have changed hands since the first.
        return run.desired.leftovers(LiveObjects(run.client))

    found, in_use = yield from applier.ask(look)
    if found or run.desired.removed or run.terminating:
        with step(run.service_set.helm.listener, "Pruning") as report:
            applier = replace(applier, report=report)
            yield from _prune_inner(run, applier, found)
            for release in list(run.desired.removed):
                yield from uninstall(run, applier, release)
            yield from _await_gone(run, applier, run.terminating)
            # Last come Namespaces and CRDs, among them those that the releases have just left.
            found, in_use = yield from applier.ask(look)
            going = yield from _remove(applier, found)
            yield from _await_gone(run, applier, going)
    yield from applier.ask(lambda: _forget(run, in_use))


def _prune_inner(run: Run, applier: ServiceApplier, found: list[Object]) -> Task:
    """Remove all but Namespaces and CRDs, while any operator that they wait for still runs."""
    in_releases = json.dumps([release.objects for release in run.desired.removed])
    for wave in reversed(waves(each for each in found if key_of(each)[:2] not in _OUTER)):
        going = yield from _remove(applier, wave)
        # A claim cannot go before the pods of a release that mounts it.
        mounted = [
            (service, live)
            for service, live in going
            if key_of(live)[:2] == CLAIM and json.dumps(key_of(live).name) in in_releases
        ]
        run.terminating += mounted
        yield from _await_gone(run, applier, [each for each in going if each not in mounted])


def _remove(
    applier: ServiceApplier, lives: Sequence[Object]
) -> Generator[float, None, list[tuple[str, Object]]]:
    """Remove the objects, and return those that were deleted, each with its service."""
    yield from applier.remove(lives, is_prunable)
    return [(_service_of(live), live) for live in lives if is_prunable(live)]


def _await_gone(run: Run, applier: ServiceApplier, going: Sequence[tuple[str, Object]]) -> Task:
    def of_service(service: str) -> Task:
        waiting = [live for owner, live in going if owner == service]

        def pending_reason() -> str | None:
            while waiting:
                if live := still_there(run.client, waiting[-1]):
                    return _holder(run.client, live)
                waiting.pop()
            return None

        patient = replace(applier, timeout=run.ledger.timeout_of(service))
        return patient.wait(f"what was pruned from service {service} to go", pending_reason)

    services = sorted({service for service, _ in going})
    return together(map(of_service, services), run.service_set.helm.clock)


def _holder(client: Client, live: Object) -> str:
    """Say what keeps a deleted object. A finished hook's pod, which Helm leaves, is deleted."""
    ownership = Ownership(client)
    for pod in ownership.pods_that_mount(live) if key_of(live)[:2] == CLAIM else ():
        if not has_finished(pod) or not any(map(is_hook, [pod, *ownership.owners(pod)])):
            return f"{title_of(live)} is mounted by the pod {pod['metadata']['name']}"
        client.discard(pod)
    holders = ", ".join(live["metadata"].get("finalizers", ())) or "its contents"
    return f"{title_of(live)} is held by {holders}"


def _forget(run: Run, in_use: Sequence[Object]) -> None:
    run.live_objects.record_kinds(run.service_set.objects, pruned=True)
    run.jobs.keep_only(run.desired.plain | run.desired.in_releases)
    run.ledger.keep_timeouts(
        {service.name for service in run.service_set.services} | set(map(_service_of, in_use))
    )


def _service_of(live: Object) -> str:
    return str(live["metadata"]["labels"][SERVICE_LABEL])
