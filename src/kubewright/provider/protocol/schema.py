"""The types of Terraform's values, and the attributes that have them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Literal


class Primitive(StrEnum):
    STRING = "string"
    NUMBER = "number"
    BOOL = "bool"


@dataclass(frozen=True)
class ListOf:
    element: Type


@dataclass(frozen=True)
class SetOf(ListOf):
    """In Python it is a list, in Terraform's order."""


@dataclass(frozen=True)
class MapOf:
    element: Type


@dataclass(frozen=True)
class Object:
    attributes: Mapping[str, Attribute]


Type = Primitive | ListOf | MapOf | Object


@dataclass(frozen=True)
class Attribute:
    type: Type
    description: str
    use: Literal["required", "optional", "computed", "optional or computed"] = "optional"
    sensitive: bool = False
    block: bool = False
    """Whether this object is written `name { ... }`, with no equals sign."""
    most: int = 0
    """How many such blocks there may be, if that is limited."""
    dynamic: bool = False
    """Whether Terraform passes the value as it was written. Only for a top-level attribute."""


@dataclass(frozen=True)
class Schema(Object):
    description: str
    version: int = 0


def object_in(kind: Type) -> Object | None:
    """Return the object that a type is, or is a list or a map of."""
    inner = kind.element if isinstance(kind, ListOf | MapOf) else kind
    return inner if isinstance(inner, Object) else None
