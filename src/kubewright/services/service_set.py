"""A cluster and its services, as planning and applying both see them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from kubewright.applier.objects import key_of
from kubewright.kube.client import Object
from kubewright.services.helm import Helm
from kubewright.services.masking import Masking
from kubewright.services.rendering import RenderedService


@dataclass(frozen=True)
class ServiceSet:
    services: Sequence[RenderedService]
    helm: Helm
    kubernetes: str
    allow_data_loss: frozenset[str] = frozenset()

    @cached_property
    def masking(self) -> Masking:
        return Masking(self.services)

    @cached_property
    def objects(self) -> list[Object]:
        """The objects that we apply ourselves, rather than through Helm."""
        return [body for service in self.services for body in service.objects]

    @cached_property
    def namespaces(self) -> dict[str, tuple[RenderedService, Object]]:
        """Each declared Namespace with its service.

        One that several declare belongs to the first.
        """
        return {
            body["metadata"]["name"]: (service, body)
            for service in reversed(self.services)
            for body in service.objects
            if key_of(body)[:2] == ("", "Namespace")
        }

    def objects_of(self, service: RenderedService) -> list[Object]:
        return [
            body
            for body in service.objects
            if key_of(body)[:2] != ("", "Namespace")
            or self.namespaces[body["metadata"]["name"]][0] is service
        ]
