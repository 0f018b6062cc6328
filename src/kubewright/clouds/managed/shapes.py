"""Check free-form data against a vendor's model of a request."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from kubewright.clouds.managed.faults import Fault
from kubewright.errors import FieldPath
from kubewright.spec.model.values import choose, describe, nearest

_NAMES: dict[type, str] = {
    dict: "a map",
    list: "a list",
    str: "text",
    bool: "true or false",
    int: "a whole number",
    float: "a number",
}


@dataclass(frozen=True)
class Shape:
    """One type in a vendor's model. Its parts are made on demand, since models are recursive."""

    kind: type
    members: Callable[[], Mapping[str, Shape]] | None = None
    """The fields of a structure."""
    item: Callable[[], Shape] | None = None
    """The items of a list, or the values of a map."""
    choices: Sequence[str] = ()


def structure(**members: Shape) -> Shape:
    return Shape(dict, lambda: members)


def shape_faults(value: Any, shape: Shape, path: FieldPath) -> Iterator[Fault]:
    if type(value) is not shape.kind and (shape.kind, type(value)) != (float, int):
        fix = "Put it in quotes." if shape.kind is str else "Correct it."
        yield path, f"must be {_NAMES[shape.kind]}", "Remove it." if value is None else fix
    elif shape.members:
        members = shape.members()
        for key, item in value.items():
            if key in members:
                yield from shape_faults(item, members[key], (*path, key))
                continue
            guess = nearest(str(key), members)
            fix = f"Did you mean {guess}?" if guess else f"It has {', '.join(sorted(members))}."
            yield (*path, key), "is not a field of the cloud's request", fix
    elif shape.item:
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from shape_faults(item, shape.item(), (*path, key))
    elif shape.choices and value not in shape.choices:
        yield path, f"cannot be {describe(value)}", choose(value, shape.choices)
