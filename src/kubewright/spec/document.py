"""One document of a manifest, as plain data that remembers where it came from."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from kubewright.errors import FieldPath, Problem

API_VERSION = "kubewright/v1"
CLUSTER_LABEL = "kops.k8s.io/cluster"
UNKNOWN = object()
"""Stands for a value that is set, but not known yet. Only `check_known` takes it."""


@dataclass(frozen=True)
class Document:
    data: dict[str, Any]
    file: str = ""
    lines: Mapping[FieldPath, int] = field(default_factory=dict, compare=False, repr=False)
    problems: tuple[Problem, ...] = field(default=(), compare=False)
    """Faults that `data` cannot show, such as a repeated key. `build` reports them."""
    notes: tuple[Problem, ...] = field(default=(), compare=False)
    """Warnings about what was done to it on the way."""
    origins: Mapping[FieldPath, "tuple[Document, FieldPath]"] = field(
        default_factory=dict, compare=False, repr=False
    )
    """For each part that an environment set, where that was written."""

    @property
    def kind(self) -> str:
        return self.text("kind") or ""

    @property
    def name(self) -> str:
        return self.text("metadata", "name") or ""

    @property
    def cluster(self) -> str | None:
        """The cluster that the document's label names."""
        return self.text("metadata", "labels", CLUSTER_LABEL)

    def line(self, path: FieldPath) -> int | None:
        """Return the line of a field or, if it is not written, of the nearest field around it."""
        for length in range(len(path), -1, -1):
            if path[:length] in self.lines:
                return self.lines[path[:length]]
        return None

    def origin(self, path: FieldPath) -> "tuple[Document, FieldPath]":
        for length in range(len(path), -1, -1):
            if found := self.origins.get(path[:length]):
                return found[0], found[1] + path[length:] if length else found[1]
        return self, path

    def problem(self, message: str, fix: str, path: FieldPath) -> Problem:
        source, path = self.origin(path)
        if source is not self:
            return source.problem(message, fix, path)
        # A name that would garble each of the document's problems is left to its own.
        name = self.name if self.name.isprintable() and len(self.name) <= 253 else ""
        return Problem(message, fix, self.kind, name, path, self.file, self.line(path))

    def text(self, *path: str) -> str | None:
        value: object = self.data
        for key in path:
            value = value.get(key) if isinstance(value, Mapping) else None
        return spell(value) if isinstance(value, str | int | float) else None


def spell(value: str | int | float) -> str:
    """Return a scalar's one canonical text, which YAML 1.1, YAML 1.2 and JSON all read back."""
    if isinstance(value, bool):
        return "true" if value else "false"
    text = str(value)
    return text.replace("e", ".0e") if isinstance(value, float) and "." not in text else text
