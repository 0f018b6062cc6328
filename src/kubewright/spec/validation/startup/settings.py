"""One component's settings, and the place in the manifest where each was written."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from kubewright.errors import Problem
from kubewright.spec.durations import parse_duration
from kubewright.spec.manifest import Manifest
from kubewright.spec.model.components.component import Component
from kubewright.spec.model.section import CONVERT
from kubewright.spec.model.values import nearest
from kubewright.spec.validation.startup import facts

Values = TypeVar("Values", bound=Component, covariant=True)
_Section = TypeVar("_Section", bound=Component)


@dataclass(frozen=True)
class Source:
    """A section of the Cluster or, with `group`, of that InstanceGroup."""

    key: str
    section: Component
    group: str | None = None


@dataclass(frozen=True)
class Settings(Generic[Values]):
    manifest: Manifest
    minor: int
    component: str
    values: Values
    sources: Sequence[Source]
    """The sections that were merged into `values`. A later one overrides."""

    @staticmethod
    def of(
        manifest: Manifest, minor: int, component: str, key: str, section: _Section
    ) -> Settings[_Section]:
        """Return the settings of a component that has one section in the Cluster."""
        return Settings(manifest, minor, component, section, [Source(key, section)])

    def problem(self, path: str | tuple[str | int, ...], message: str, fix: str) -> Problem:
        """Return a problem with a field, located in the section whose value takes effect."""
        path = (path,) if isinstance(path, str) else path
        setters = [each for each in self.sources if _has(each.section.dump(), path)]
        source = (setters or self.sources)[-1]
        return self.manifest.problem(
            message, fix, path=("spec", source.key, *path), group=source.group
        )

    def missing(
        self, kind: str, name: str, what: str, path: tuple[str | int, ...]
    ) -> list[Problem]:
        """Return a problem if this Kubernetes version lacks `name`, and say which have it."""
        present = facts.known(kind, self.minor)
        if name in present:
            return []
        having = [each for each in facts.minors() if name in facts.known(kind, each)]
        message = (
            f"Kubernetes 1.{self.minor} has no {what} {name}, so {self.component} would not start"
        )
        if earlier := [each for each in having if each < self.minor]:
            fix = f"Remove it: Kubernetes removed it in 1.{earlier[-1] + 1}."
        elif having:
            fix = f"Remove it until the cluster runs 1.{having[0]}, which adds it."
        else:
            fix = f"Remove it: it is misspelled, or was removed before 1.{facts.minors()[0]}."
            if guess := nearest(name, present):
                fix += f" The nearest name is {guess}."
        return [self.problem(path, message, f"{fix} {CONVERT}")]


def seconds(duration: str) -> float:
    return parse_duration(duration).total_seconds()


def _has(data: object, path: Sequence[str | int]) -> bool:
    # Maps merge across sections, and a list is replaced whole.
    if not path or not isinstance(data, dict):
        return True
    return path[0] in data and _has(data[path[0]], path[1:])
