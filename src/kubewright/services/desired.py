"""Which objects the services declare or depend on, those of their charts included."""

from __future__ import annotations

from collections.abc import Iterable

from kubewright.applier.live_objects import LiveObjects
from kubewright.applier.objects import ObjectKey, key_of, possible_keys
from kubewright.applier.owner import is_ours
from kubewright.applier.ownership import CRD, NAMESPACE
from kubewright.kube.client import Client, Object
from kubewright.services import releases
from kubewright.services.chart_contents import ChartContents, expected_contents
from kubewright.services.releases import Release
from kubewright.services.rendering import RenderedService
from kubewright.services.service_set import ServiceSet


class Desired:
    def __init__(self, service_set: ServiceSet, client: Client | None) -> None:
        self._service_set = service_set
        self.releases = releases.releases(client) if client else {}
        self.removed = releases.removed(self.releases, service_set.services)
        self.plain = _union(
            possible_keys(service.objects, service.namespace) for service in service_set.services
        )
        self._helm_services = [service for service in service_set.services if service.spec.helm]
        self.charts = {
            service.name: expected_contents(service_set, service, self.release_of(service))
            for service in self._helm_services
        }
        self._index()

    @property
    def managed_releases(self) -> list[Release]:
        """Return the releases of the services, and those that have left the spec."""
        return [*filter(None, map(self.release_of, self._helm_services)), *self.removed]

    def release_of(self, service: RenderedService) -> Release | None:
        return self.releases.get((service.namespace, service.name))

    def update(self, service: RenderedService, contents: ChartContents) -> None:
        self.charts[service.name] = contents
        self._index()

    def keys_of(self, release: Release) -> set[ObjectKey]:
        """Return the objects that the release is to have, which are none if it is removed."""
        return self._by_release.get((release.namespace, release.name), set())

    def declares(self, live: Object) -> bool:
        key = key_of(live)
        return key in self.plain or key in self.in_releases or key in self._crd_owners

    def needs(self, live: Object) -> bool:
        """Return whether a service declares it, or has objects in this Namespace or of this CRD."""
        if self.declares(live):
            return True
        key = key_of(live)
        if key[:2] == CRD:
            return (live["spec"]["group"], live["spec"]["names"]["kind"]) in self._kinds
        return key[:2] == NAMESPACE and key.name in self._namespaces

    def owns_crd(self, service: RenderedService, body: Object) -> bool:
        """Return whether the unit's crds/ decides how this object looks.

        A service that declares it elsewhere goes first, and otherwise the first chart by name.
        """
        key = key_of(body)._replace(namespace="")
        is_declared = key in self.plain or key in self.in_releases
        return not is_declared and self._crd_owners[key] == service.name

    def leftovers(self, live_objects: LiveObjects) -> tuple[list[Object], list[Object]]:
        """Return what has our label and is not declared: what to prune, and what is in use."""
        used = {key_of(body)[:2]: body["apiVersion"] for body in self._service_set.objects}
        found = [
            live
            for group, kind in sorted(live_objects.kinds())
            if (version := used.get((group, kind)) or live_objects.client.version_of(group, kind))
            for live in live_objects.labelled(version, kind).values()
            if not self.declares(live) and is_ours(live)
        ]
        return [each for each in found if not self.needs(each)], list(filter(self.needs, found))

    def _index(self) -> None:
        charts = [(service, self.charts[service.name]) for service in self._helm_services]
        self._by_release = {
            (service.namespace, service.name): possible_keys(chart.objects, service.namespace)
            for service, chart in charts
        }
        self.in_releases = _union(self._by_release.values())
        self._crd_owners = {
            key: service.name
            for service, chart in reversed(charts)
            for key in possible_keys(chart.crds, service.namespace)
        }
        hooks = _union(possible_keys(chart.hooks, service.namespace) for service, chart in charts)
        keys = self.plain | self.in_releases | hooks
        self._kinds = {key[:2] for key in keys}
        self._namespaces = {key.namespace for key in keys}
        self._namespaces |= {service.namespace for service in self._service_set.services}


def _union(sets: Iterable[set[ObjectKey]]) -> set[ObjectKey]:
    return {key for each in sets for key in each}
