"""The resources that a cloud should have, and the drivers that observe and change them."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from kubewright.graph.plan import Action, Difference, Disruption, Risk

Attributes = Mapping[str, Any]


@dataclass(frozen=True)
class Resource:
    kind: str
    name: str
    attributes: Attributes
    group: str = ""
    """The instance group whose machines it launches, if any."""


class DeletingDriver(ABC):
    """Finds and deletes one kind of resource. Every method can be run again after a crash."""

    kind: ClassVar[str]
    # The kinds that are made before this one, and deleted after it.
    needs: ClassVar[tuple[str, ...]] = ()
    is_deleted_at_once: ClassVar[bool] = False
    """Whether one that is no longer wanted need not wait for the machines to be replaced."""

    @abstractmethod
    def observe(self) -> Mapping[str, Attributes]:
        """Return this cluster's existing resources by name, looked up in one batch."""

    @abstractmethod
    def delete(self, name: str) -> None:
        """Delete a resource. One that is already gone counts as deleted."""

    def disruption(self, action: Action, found: Sequence[Difference]) -> tuple[Disruption, str]:
        return Disruption.NOTHING, ""

    def exposure(self, old: Attributes | None, new: Attributes) -> Risk | None:
        """Return how the new attributes open access. `old` is None for a new resource."""
        return None


class Driver(DeletingDriver):
    """Also creates and updates its kind of resource."""

    @abstractmethod
    def create(self, resource: Resource) -> None: ...

    def update(self, resource: Resource) -> None:
        self.create(resource)


@dataclass(frozen=True)
class Graph:
    drivers: Sequence[DeletingDriver]
    resources: Sequence[Resource]

    def __post_init__(self) -> None:
        # The differ goes by drivers, so such a resource would silently never be made.
        creatable = {each.kind for each in self.drivers if isinstance(each, Driver)}
        orphans = {each.kind for each in self.resources} - creatable
        if orphans:
            raise ValueError(f"no driver for {', '.join(sorted(orphans))}")
