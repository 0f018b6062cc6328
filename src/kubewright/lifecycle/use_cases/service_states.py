"""Find the state of each of a cluster's services."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from kubewright.applier.live_objects import LiveObjects
from kubewright.applier.objects import key_of, title_of
from kubewright.applier.secrets import without_secrets
from kubewright.errors import KubewrightError, TemporaryError
from kubewright.kube.client import Object
from kubewright.kube.parallel import in_parallel
from kubewright.lifecycle.context import Context
from kubewright.lifecycle.dispatch import open_cluster
from kubewright.lifecycle.stored.records import stored_manifest
from kubewright.services import releases
from kubewright.services.expiring_jobs import expires
from kubewright.services.readiness import WORKLOADS, workload_problem
from kubewright.services.rendering import RenderedService


@dataclass(frozen=True)
class ServiceState:
    name: str
    source: str
    state: str
    """It is `ready`, `not ready` or `not applied`."""
    detail: str = ""


def service_states(context: Context, name: str) -> list[ServiceState]:
    record = context.state.cluster(name).read()
    cluster = open_cluster(context, record, stored_manifest(record), record.status)
    service_set = cluster.service_set(running=False) if cluster.manifest.cluster.services else None
    if service_set is None:
        return []
    services = [
        each for each in service_set.services if each.name in cluster.manifest.cluster.services
    ]
    if not record.applied:
        return [ServiceState(each.name, _source(each), "not applied") for each in services]
    live_objects, installed = LiveObjects(cluster.client), releases.releases(cluster.client)
    found = []
    for service in services:
        release = installed.get((service.namespace, service.name))
        state, detail = _state(live_objects, service, release)
        found.append(
            ServiceState(service.name, _source(service), state, service_set.masking.text(detail))
        )
    return found


def _source(service: RenderedService) -> str:
    kinds = ("helm", "kustomize", "channel", "manifests")
    return next(kind for kind in kinds if kind in service.spec.model_fields_set)


def _state(
    live_objects: LiveObjects, service: RenderedService, release: releases.Release | None
) -> tuple[str, str]:
    bodies: Sequence[Object] = service.objects
    if service.spec.helm:
        if release is None:
            return "not applied", "it has no release"
        if release.status != "deployed":
            return "not ready", f"revision {release.revision} is {release.status}"
        if not release.is_current(service):
            return "not applied", "its release has another chart or other values"
        bodies = release.objects
    lasting = [body for body in bodies if not expires(body)]
    lives = in_parallel(lambda body: live_objects.find(body, service.namespace), lasting)
    if missing := [body for body, live in zip(lasting, lives, strict=True) if not live]:
        return "not ready" if any(lives) else "not applied", f"{title_of(missing[0])} is missing"
    for live in (each for each in lives if each and key_of(each)[:2] in WORKLOADS):
        try:
            problem = workload_problem(live_objects.client, live)
        except TemporaryError:
            raise
        except KubewrightError as error:
            problem = error.message
        if problem:
            return "not ready", without_secrets(problem, bodies)
    return "ready", ""
