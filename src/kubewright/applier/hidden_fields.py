"""Record which fields of an object come from an inline object or a patch, and so are never shown.

The record goes to the cluster in an annotation, so that the old value of a field stays hidden in
the plan that removes its patch, or that moves an inline object to a file.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from kubewright.kube.client import Object

ANNOTATION = "kubewright/hidden"
"""Holds one field on each line, with no list indexes, or else `EVERYTHING`."""
EVERYTHING = "*"

_NAMING = ("apiVersion", "kind", "metadata.name", "metadata.namespace")
_OUR_MARKS = ("metadata.labels.kubewright/", "metadata.annotations.kubewright/")
# All of an object's annotations together may hold 256 KiB.
_LONGEST = 4096


def find_hidden(
    objects: Sequence[Object],
    inline: Sequence[Object],
    in_files: Sequence[Object],
    patches: Iterable[Any],
) -> list[str]:
    """Return the annotation's value for each of the objects that these sources came to."""
    # Kustomize can rename an object, so one counts as inline unless a file surely has it.
    public = set(map(identity, in_files)) - set(map(identity, inline))
    patched = {_trace(*leaf) for patch in patches for leaf in _patched(patch)}
    found = []
    for body in objects:
        if inline and identity(body) not in public:
            found.append(EVERYTHING)
            continue
        fields = {f for f, value in _values(body) if _trace(f, value) in patched} if patched else ()
        text = "\n".join(sorted(fields))
        found.append(text if len(text) <= _LONGEST else EVERYTHING)
    return found


def hidden_in(*bodies: Object) -> set[str]:
    """Return the fields that the annotation of any of these objects names."""
    notes = (body["metadata"].get("annotations") or {} for body in bodies)
    return {field for each in notes for field in str(each.get(ANNOTATION, "")).splitlines()}


def is_naming(field: str) -> bool:
    """Return whether the field is part of an object's identity, which every plan shows."""
    return field in _NAMING


def is_hidden(field: str, hidden: set[str]) -> bool:
    """Tell whether the field, which has no list indexes, is hidden or holds one that is."""
    if field in _NAMING or field.startswith(_OUR_MARKS):
        return False
    return any(each == EVERYTHING or f"{each}.".startswith(f"{field}.") for each in hidden)


def hidden_values(body: Object) -> Iterator[Any]:
    if hidden := hidden_in(body):
        yield from (value for field, value in _values(body) if is_hidden(field, hidden))


def values_of(document: Any) -> Iterator[Any]:
    """Yield the values of an object or a patch, other than those that name an object."""
    return (value for _, value in _patched(document))


def _patched(patch: Any) -> Iterator[tuple[str, Any]]:
    """Yield the fields and values that a strategic merge patch or a JSON patch sets."""
    if not isinstance(patch, list):
        yield from _values(patch)
        return
    for operation in patch:
        if not isinstance(operation, dict):
            yield from leaves(operation)
            continue
        steps = str(operation.get("path")).split("/")
        keys = [step for step in steps if step not in ("", "-") and not step.isdigit()]
        field = ".".join(keys).replace("~1", "/").replace("~0", "~")
        yield from leaves(operation.get("value"), field)


def leaves(data: Any, field: str = "") -> Iterator[tuple[str, Any]]:
    """Yield each scalar in the data with its field, which has no list indexes."""
    if isinstance(data, dict):
        for key, value in data.items():
            yield from leaves(value, f"{field}.{key}" if field else key)
    elif isinstance(data, list):
        for item in data:
            yield from leaves(item, field)
    elif data is not None:
        yield field, data


def _values(body: Any) -> Iterator[tuple[str, Any]]:
    return (leaf for leaf in leaves(body) if leaf[0] not in _NAMING)


def _trace(field: str, value: Any) -> tuple[str, Any]:
    """Return what identifies a value: a string alone, and a number or a boolean with its key."""
    return ("" if isinstance(value, str) else field.rpartition(".")[2], value)


def identity(body: Object) -> tuple[str, str]:
    return body["kind"], body["metadata"]["name"]
