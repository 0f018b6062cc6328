"""Apply kOps' --set and --unset to a document, reading their paths by the models' types."""

import copy
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, get_origin

from kubewright.errors import FieldPath, Invalid, InvalidInput, Problem
from kubewright.spec.document import Document
from kubewright.spec.model.kinds import KINDS
from kubewright.spec.model.section import bare, element, fields_by_key, is_section
from kubewright.spec.model.values import choose, to_boolean, to_integer, to_number
from kubewright.spec.validation.reading import guess_field
from kubewright.spec.yaml.scalars import NOT_TEXT, typed

_EVERY = "[*]"
_NAME = r"\.([^.[]+)|\[([^]]+)\]"
# Where nothing can follow a key, a dot is part of it.
_KEY = r"\.([^[]+)|\[([^]]+)\]"
_CONVERTERS: dict[object, Callable[[object], object]] = {
    bool: to_boolean,
    int: to_integer,
    float: to_number,
    object: lambda text: typed(str(text)) if NOT_TEXT.match(str(text)) else text,
}


def set_field(document: dict[str, Any], assignment: str) -> None:
    """Apply `path=value`. A list is appended to, and a map takes `path=key=value`."""
    path, equals, text = assignment.partition("=")

    def change(edited: dict[str, Any]) -> None:
        if not equals:
            raise Invalid("has no value", f"Write {path}=VALUE.")
        steps, shape = _resolve(edited, path)
        for holder, key in _places(edited, steps, create=True):
            holder[key] = _assigned(_get(holder, key), shape, text)

    _edit(document, path, change)


def unset_field(document: dict[str, Any], path: str) -> None:
    """Remove a field, a map's entry or a list's item. One that is not set stays so."""

    def change(edited: dict[str, Any]) -> None:
        steps, _ = _resolve(edited, path, removing=True)
        # Backwards, so that removing an item does not move those still to be removed.
        for holder, key in reversed(list(_places(edited, steps, create=False))):
            del holder[key]

    _edit(document, path, change)


def _edit(document: dict[str, Any], path: str, change: Callable[[dict[str, Any]], None]) -> None:
    edited = copy.deepcopy(document)
    try:
        change(edited)
    except Invalid as error:
        subject = Document(document)
        problem = Problem(error.message, error.fix, subject.kind, subject.name, (path,))
        raise InvalidInput([problem]) from None
    document.clear()
    document.update(edited)


def _resolve(
    document: dict[str, Any], path: str, *, removing: bool = False
) -> tuple[FieldPath, Any]:
    """Return the keys and indexes that a path stands for, and the type at its end."""
    kind = Document(document).kind
    if kind not in KINDS:
        raise Invalid("is in a document of no known kind", choose(kind, KINDS))
    rest = re.sub(rf"^{kind}\.", "", path, flags=re.IGNORECASE)
    if rest.partition(".")[0] not in ("spec", "metadata"):
        rest = f"spec.{rest}"
    steps: list[str | int] = []
    shape: Any = KINDS[kind]
    rest = f".{rest}"
    while rest:
        step: str | int
        if is_section(shape) and (match := re.match(r"\.([^.[]+)", rest)):
            step = match[1]
            if removing and step in shape.refused and match.end() == len(rest):
                return (*steps, step), None
            shape = _field_type(shape, step)
        elif get_origin(shape) is list and (match := re.match(r"\[([0-9]{1,9}|\*)\]", rest)):
            step, shape = match[0] if match[0] == _EVERY else int(match[1]), element(shape)
        elif shape is object and (match := re.match(_NAME, rest)):
            step = match[1] or match[2]
        elif get_origin(shape) is dict and (
            match := re.match(_NAME if is_section(element(shape)) else _KEY, rest)
        ):
            step, shape = match[1] or match[2], element(shape)
        else:
            fix = "Write it like spec.kubelet.maxPods, with [0] for a list's first item."
            raise Invalid(f"cannot be followed at {rest!r}", fix)
        steps.append(step)
        rest = rest[match.end() :]
    return tuple(steps), shape


def _field_type(model: Any, key: str) -> Any:
    if key in model.refused:
        raise Invalid(f"{key} {model.refused[key].reason}", model.refused[key].fix)
    if key not in fields_by_key(model):
        raise Invalid(f"{key} is not a known field", guess_field(model, key)[1])
    return bare(fields_by_key(model)[key][1].annotation)


def _places(holder: Any, steps: FieldPath, *, create: bool) -> Iterator[tuple[Any, Any]]:
    """Return each (list or map, index or key) at the end of `steps`."""
    for key in _keys(holder, steps[0], create=create):
        if len(steps) == 1:
            yield holder, key
            continue
        if create and _get(holder, key) is None:
            holder[key] = [] if _is_index(steps[1]) else {}
        if holder[key] is not None:
            yield from _places(holder[key], steps[1:], create=create)


def _keys(holder: Any, step: str | int, *, create: bool) -> list[Any]:
    container: type[Any] = list if _is_index(step) else dict
    if not isinstance(holder, container):
        raise Invalid("leads through a value of the wrong type", "Correct the document first.")
    if step == _EVERY:
        return list(range(len(holder)))
    if isinstance(step, str):
        return [step] if create or step in holder else []
    if create and step > len(holder):
        raise Invalid(f"the list has no item {step}", f"Use an index up to {len(holder)}.")
    if create and step == len(holder):
        holder.append(None)
    return [step] if step < len(holder) else []


def _is_index(step: str | int) -> bool:
    return isinstance(step, int) or step == _EVERY


def _get(holder: Any, key: Any) -> Any:
    return holder.get(key) if isinstance(holder, dict) else holder[key]


def _assigned(current: Any, shape: Any, text: str) -> object:
    if is_section(shape):
        if text not in ("", "{}"):
            raise Invalid("is a section, not a single value", "Set its fields one by one.")
        return current or {}
    if get_origin(shape) is list:
        if is_section(element(shape)):
            raise Invalid("is a list of sections", "Set an item's fields, like [0].name=VALUE.")
        items = [_assigned(None, element(shape), item) for item in text.split(",") if item]
        return [*current, *items] if isinstance(current, list) else items
    if get_origin(shape) is dict:
        key, equals, text = text.partition("=")
        if not equals:
            raise Invalid("is a map", "Add the key to the path, like nodeLabels.tier=web.")
        entries = current if isinstance(current, dict) else {}
        return entries | {key: _assigned(entries.get(key), element(shape), text)}
    # A bad value stays text, for `build` to report along with every other problem.
    with suppress(Invalid):
        return _CONVERTERS.get(shape, str)(text)
    return text
