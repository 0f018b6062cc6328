"""How a section's fields become a component's flags."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypeVar

from pydantic.fields import FieldInfo

from kubewright.spec.document import spell
from kubewright.spec.model.section import Section, is_section

_Mark = TypeVar("_Mark")


@dataclass(frozen=True)
class Flag:
    """Marks a field that is passed as this flag, named without its dashes."""

    name: str


@dataclass(frozen=True)
class ConfigKey:
    """Annotates a field that has no flag with its dotted path in the configuration file."""

    path: str


def mark(info: FieldInfo, kind: type[_Mark]) -> _Mark | None:
    return next((item for item in info.metadata if isinstance(item, kind)), None)


class Component(Section):
    def flags(self) -> dict[str, str]:
        """Return the flags for the fields that the user set. An empty list or map adds none."""
        flags: dict[str, str] = {}
        for name, info in type(self).model_fields.items():
            value = getattr(self, name)
            if isinstance(value, Component):
                flags |= value.flags()
            elif value not in (None, [], {}) and (flag := mark(info, Flag)):
                flags[flag.name] = _argument(value)
        return flags


def flag_names(model: type[Section]) -> Iterator[str]:
    for info in model.model_fields.values():
        if is_section(info.annotation):
            yield from flag_names(info.annotation)
        elif flag := mark(info, Flag):
            yield flag.name


def _argument(value: str | int | float | list[str] | dict[str, str]) -> str:
    if isinstance(value, dict):
        return ",".join(f"{key}={value[key]}" for key in sorted(value))
    if isinstance(value, list):
        return ",".join(map(_csv_cell, value))
    return spell(value).removesuffix(".0") if isinstance(value, float) else spell(value)


def _csv_cell(text: str) -> str:
    # The components read a list as one line of CSV.
    return '"' + text.replace('"', '""') + '"' if "," in text or '"' in text else text
