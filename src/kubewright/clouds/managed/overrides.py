"""Turn `overrides` into settings, so that they are compared and delivered as fields are.

Each top-level key of the vendor's request is one setting, such as `overrides.updateConfig`. Only
the keys that the spec names in it are compared.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

from pydantic import TypeAdapter
from pydantic.alias_generators import to_snake

from kubewright.clouds.managed.faults import Fault
from kubewright.clouds.managed.model import Setting, Settings
from kubewright.clouds.managed.settings import at, merged, nested
from kubewright.clouds.managed.shapes import Shape, shape_faults
from kubewright.errors import FieldPath
from kubewright.spec.model.section import Section

_ISO_DURATION = re.compile(r"P(?=.)(\d+D)?(T(?=.)(\d+H)?(\d+M)?(\d+S)?)?")


def reserved(keys: str, reason: str) -> dict[str, str]:
    """Return entries for `Overrides.reserved`."""
    return dict.fromkeys(keys.split(), reason)


def set_by(fields: Mapping[str, str], within: str = "") -> dict[str, str]:
    """Return entries for `Overrides.reserved`, from the request's key for each field."""
    return {within + key: f"the field {path} sets it" for path, key in fields.items()}


@dataclass(frozen=True)
class Overrides:
    """What a cloud takes in the `overrides` of a cluster, or of a pool."""

    path: str
    """The field, below `spec`."""
    shape: Callable[[], Shape]
    in_place: Callable[[str], bool]
    """Whether the cloud can change a key on a cluster or a pool that exists."""
    reserved: Mapping[str, str]
    """For each dotted key that cannot be overridden, the reason."""
    containers: Collection[str] = ()
    """The keys whose members are each a setting, since they change in different ways."""
    imported: Mapping[str, Any] = field(default_factory=dict)
    """The dotted keys that an import writes, each with the value that a new cluster has anyway."""
    terraform: Mapping[str, str] = field(default_factory=dict)
    """The provider's argument for each dotted key that generated code can express."""

    def written(self, spec: Section) -> dict[str, Any]:
        return at(spec.dump(), self.path) or {}

    def settings(self, spec: Section) -> dict[str, Setting]:
        keys = self._keys(self.written(spec))
        return {f"{self.path}.{key}": Setting(fixed=not self.in_place(key)) for key in keys}

    def key_of(self, path: str) -> str:
        """Return the request's key for a setting, or nothing if it is no override."""
        return path.removeprefix(f"{self.path}.") if path.startswith(f"{self.path}.") else ""

    def within(self, settings: Settings) -> dict[str, Any]:
        """Return the overrides among some settings, as a part of the request."""
        return nested({self.key_of(path): v for path, v in settings.items() if self.key_of(path)})

    def laid_over(self, body: Mapping[str, Any], settings: Settings) -> dict[str, Any]:
        return dict(merged(body, self.within(settings)))

    def observed(self, described: Mapping[str, Any], desired: Settings) -> Settings:
        """Return what the cloud has for the keys that the desired overrides name."""
        return {
            path: projected(at(described, key), value)
            for path, value in desired.items()
            if (key := self.key_of(path))
        }

    def for_import(self, described: Mapping[str, Any]) -> Settings:
        found = {key: _unusual(at(described, key), usual) for key, usual in self.imported.items()}
        request = _known(nested({k: v for k, v in found.items() if v is not None}), self.shape())
        return {self.path: request} if request else {}

    def faults(self, spec: Section) -> Iterator[Fault]:
        if not (given := self.written(spec)):
            return
        start = tuple(self.path.split("."))
        yield from shape_faults(given, self.shape(), start)
        for path in _paths(given):
            if reason := self.reserved.get(".".join(map(str, path))):
                yield (*start, *path), f"cannot be overridden: {reason}", "Remove it."

    def arguments(self, settings: Settings) -> dict[str, Any]:
        """Return the overrides as Terraform's arguments, by their dotted paths."""
        given = self.within(settings)
        found = {argument: at(given, key) for key, argument in self.terraform.items()}
        return {argument: value for argument, value in found.items() if value is not None}

    def terraform_faults(self, spec: Section) -> Iterator[Fault]:
        def lost(value: Any, path: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
            if ".".join(path) in self.terraform:
                return
            if isinstance(value, dict) and (value or not path):
                yield from (each for key in value for each in lost(value[key], (*path, key)))
            else:
                yield path

        fix = "Remove it, or use `--target direct` or the kubewright_cluster resource."
        for path in lost(self.written(spec), ()):
            yield (*self.path.split("."), *path), "cannot be written as Terraform code", fix

    def _keys(self, given: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
        for key, value in given.items():
            if prefix + key in self.containers and isinstance(value, dict):
                yield from self._keys(value, f"{prefix}{key}.")
            else:
                yield prefix + key


def projected(live: Any, wanted: Any) -> Any:
    """Return as much of `live` as `wanted` speaks of, in its spelling where both mean the same."""
    if isinstance(wanted, dict):
        found = {_plain(key): value for key, value in (live or {}).items()}
        return {key: projected(found.get(_plain(key)), item) for key, item in wanted.items()}
    if isinstance(wanted, list) and len(live or ()) == len(wanted):
        same = all(any(projected(one, item) == item for one in live) for item in wanted)
        return wanted if same else live
    # A cloud may leave out what is false, zero or empty.
    return wanted if _plain(live) == _plain(wanted) or (live is None and not wanted) else live


def _plain(value: Any) -> Any:
    """Return one spelling of what clouds respell: 64-bit integers, durations and Azure's ids."""
    if not isinstance(value, str):
        return value
    if re.fullmatch("0|[1-9][0-9]{0,18}", value):
        return int(value)
    if _ISO_DURATION.fullmatch(value):
        return TypeAdapter(timedelta).validate_python(value)
    return value.lower() if value.startswith("/subscriptions/") else value


def _paths(value: Any, path: FieldPath = ()) -> Iterator[FieldPath]:
    for key, item in value.items() if isinstance(value, dict) else ():
        yield (*path, key)
        yield from _paths(item, (*path, key))


def _unusual(value: Any, usual: Any) -> Any:
    """Return the part of a value that differs from the usual one, or None."""
    if isinstance(value, dict) and value:
        found = {key: _unusual(item, (usual or {}).get(key)) for key, item in value.items()}
        return {key: item for key, item in found.items() if item is not None} or None
    return None if value == usual or not (value or usual) else value


def _known(value: Any, shape: Shape) -> Any:
    """Return a description without what only an answer can have."""
    if shape.members:
        members = shape.members()
        return {key: _known(item, members[key]) for key, item in value.items() if key in members}
    if shape.item and isinstance(value, dict):
        return {key: _known(item, shape.item()) for key, item in value.items()}
    if shape.item:
        return [_known(item, shape.item()) for item in value]
    return int(value) if shape.kind is int else value


def argument_names(text: str, **renamed: str) -> dict[str, str]:
    """Parse a table for `Overrides.terraform`: KEY=ARGUMENT, or KEY where that is in snake case.

    `renamed` has the provider's other names for parts of a key.
    """
    pairs = (word.partition("=") for word in text.split())
    return {
        key: name or ".".join(filter(None, (renamed.get(p, to_snake(p)) for p in key.split("."))))
        for key, _, name in pairs
    }


def when_set(keys: str) -> dict[str, Any]:
    """Return entries for `Overrides.imported`, for keys that a new cluster does not have."""
    return dict.fromkeys(keys.split())
