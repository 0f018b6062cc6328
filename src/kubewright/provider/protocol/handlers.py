"""What a provider implements. A method fails by raising a KubewrightError or `Refused`."""

from __future__ import annotations

import sys
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from kubewright.provider.protocol.schema import Schema
from kubewright.provider.protocol.values import Values


class Key(str):
    """A step into a map. A plain string is a step into an object."""


Path = tuple[str | int, ...]


def spell_path(path: Path) -> str:
    def spell(step: str | int) -> str:
        if isinstance(step, Key):
            return f'["{step}"]'
        return f"[{step}]" if isinstance(step, int) else f".{step}"

    return "".join(map(spell, path)).removeprefix(".")


@dataclass(frozen=True)
class Diagnostic:
    summary: str
    detail: str
    path: Path = ()


class Refused(Exception):
    def __init__(self, errors: Iterable[Diagnostic]) -> None:
        self.errors = list(errors)
        super().__init__(self.errors)


@dataclass
class Call:
    """One request from Terraform."""

    stopping: threading.Event
    """Set once the user has interrupted Terraform, or Terraform has gone."""
    warnings: list[Diagnostic] = field(default_factory=list)
    state_on_failure: Values | None = None
    """What Terraform is to store if this change fails. It starts as the prior state."""
    advice_on_failure: str = ""
    replaced_for: list[str] = field(default_factory=list)
    """The attributes whose planned change needs a new resource."""
    private: dict[str, str] = field(default_factory=dict)
    """What Terraform keeps beside a resource's state, and never shows. A refresh starts it anew."""

    def warn(self, summary: str, detail: str, path: Path = ()) -> None:
        self.warnings.append(Diagnostic(summary, detail, path))


def log(text: str, level: str = "INFO") -> None:
    """Write to Terraform's log, which takes a line's level from its start."""
    sys.stderr.write("".join(f"[{level}] {line}\n" for line in text.splitlines()))


class Configurable(ABC):
    schema: Schema

    def validate(self, call: Call, config: Values) -> None:  # noqa: B027
        """Validate a configuration.

        This is called before `configure`, and any value may be unknown.
        """


class Source(Configurable):
    """A data source or an ephemeral resource."""

    @abstractmethod
    def read(self, call: Call, config: Values) -> Values: ...


class Resource(Configurable):
    def upgrade(self, version: int, state: Values) -> Values:
        """Return a state of an earlier schema version, in the form of today's."""
        return state

    @abstractmethod
    def read(self, call: Call, state: Values) -> Values | None:
        """Return the state as things are now, or None if the resource is gone."""

    @abstractmethod
    def import_by_id(self, call: Call, identifier: str) -> Values:
        """Return enough of a state for `read` to find the rest."""

    @abstractmethod
    def plan(self, call: Call, prior: Values | None, config: Values) -> Values:
        """Return the planned state. Return `prior` itself if the configuration means the same."""

    @abstractmethod
    def check_delete(self, call: Call, prior: Values) -> None: ...

    @abstractmethod
    def create(self, call: Call, planned: Values) -> Values: ...

    @abstractmethod
    def update(self, call: Call, prior: Values, planned: Values) -> Values: ...

    @abstractmethod
    def delete(self, call: Call, prior: Values) -> None: ...


class Provider(Configurable):
    resources: Mapping[str, Resource]
    data_sources: Mapping[str, Source]
    ephemerals: Mapping[str, Source]

    @abstractmethod
    def configure(self, call: Call, config: Values) -> None: ...
