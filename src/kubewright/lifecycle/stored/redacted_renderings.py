"""Keep, for read-only previews, each service's objects as they were last applied."""

from __future__ import annotations

import gzip
import zlib
from contextlib import suppress
from dataclasses import replace

from kubewright.errors import KubewrightError
from kubewright.kube.client import Client
from kubewright.kube.parallel import in_parallel
from kubewright.lifecycle.stored.renderings import DIRECTORY, REDACTED_SUFFIX
from kubewright.services import redacted
from kubewright.services.read_only_plan import expected_drift
from kubewright.services.redacted import RedactedRendering
from kubewright.services.rendering import RenderedService
from kubewright.services.service_set import ServiceSet
from kubewright.store.cluster import ClusterStore


def read_all(store: ClusterStore) -> dict[str, RedactedRendering]:
    found = {}
    for path in store.files(DIRECTORY):
        if path.endswith(REDACTED_SUFFIX):
            # The next apply writes a damaged one again.
            with suppress(OSError, EOFError, zlib.error, ValueError, TypeError):
                content = gzip.decompress(store.read_file(path) or b"")
                name = path.removeprefix(f"{DIRECTORY}/").removesuffix(REDACTED_SUFFIX)
                found[name] = RedactedRendering.decode(content)
    return found


def store_before_apply(store: ClusterStore, cluster_id: str, services: ServiceSet) -> None:
    """Store them first, since an apply that fails may still have changed the cluster."""
    stored = read_all(store)
    for service in services.services:
        old = stored.get(service.name)
        if not old or old.fingerprint != redacted.fingerprint(service, cluster_id):
            served = tuple(old.api_versions) if old else ()
            _write(store, service.name, _rendered(service, cluster_id, services, served))


def store_after_apply(
    store: ClusterStore, cluster_id: str, services: ServiceSet, client: Client
) -> None:
    """Add what only the running cluster shows, and forget the services that have gone."""
    stored = read_all(store)
    for service in services.services:
        if (found := stored.get(service.name)) and found.expected_drift is None:
            if b".Capabilities.APIVersions" in service.rendering.chart:
                found = _rendered(service, cluster_id, services, _served(client))
            # The apply itself has succeeded, and the next one tries again.
            with suppress(KubewrightError):
                found = replace(found, expected_drift=expected_drift(found, client))
            _write(store, service.name, found)
    if gone := stored.keys() - {service.name for service in services.services}:
        store.remove_files(DIRECTORY, keep=set(store.files(DIRECTORY)) - set(map(_path, gone)))


def _rendered(
    service: RenderedService, cluster_id: str, services: ServiceSet, served: tuple[str, ...]
) -> RedactedRendering:
    helm = replace(services.helm, api_versions=served)
    previewed = redacted.for_preview(service, cluster_id, helm, services.kubernetes)
    return redacted.for_store(service, previewed)


def _served(client: Client) -> tuple[str, ...]:
    def with_kinds(version: str) -> list[str]:
        # An aggregated API may be down.
        with suppress(KubewrightError):
            return [version, *(f"{version}/{each['kind']}" for each in client.resources(version))]
        return [version]

    with suppress(KubewrightError):
        return tuple(
            each for found in in_parallel(with_kinds, client.api_versions()) for each in found
        )
    return ()


def _write(store: ClusterStore, name: str, rendering: RedactedRendering) -> None:
    store.write_file(_path(name), gzip.compress(rendering.encode(), 1, mtime=0))


def _path(name: str) -> str:
    return f"{DIRECTORY}/{name}{REDACTED_SUFFIX}"
