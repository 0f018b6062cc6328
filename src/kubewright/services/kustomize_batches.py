"""Split a service's objects into batches that kustomize can build apart, with the same result.

Its time grows faster than the square of the objects. A service's overlay changes each object by
itself, with two exceptions: a patch with no target must find its object, and a reference follows
an object that moves to another namespace or is renamed.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from kubewright.applier.hidden_fields import leaves
from kubewright.kube.client import Object

_SIZE = 100
# The fields whose references name a namespace, and the kinds that they refer to.
_REFERENCES = ("subjects", "webhooks")
_REFERRED = ("ServiceAccount", "Service")
_CHANGES_REFERENCES = re.compile(
    r"|/kind|/apiVersion|/metadata(/name|/namespace)?|/(subjects|webhooks).*"
)


def batches(objects: Sequence[Object], patches: Sequence[Any]) -> list[list[Object]]:
    """Return the batches. The first has every object that a strategic merge patch names."""
    if len(objects) <= _SIZE or any(map(_changes_references, patches)):
        return [list(objects)]
    patched = {each for patch in patches if isinstance(patch, dict) for each in _own_key(patch)}
    ties = [{*_keys(each), *(["patched"] if _own_key(each) & patched else [])} for each in objects]
    found: list[list[Object]] = [[]]
    for group in _groups(ties):
        if len(found[-1]) >= _SIZE:
            found.append([])
        found[-1] += (objects[index] for index in sorted(group))
    return found


def _changes_references(patch: Any) -> bool:
    if isinstance(patch, dict):
        return not patch.keys().isdisjoint(_REFERENCES) or not _own_key(patch)
    paths = (str(value) for field, value in leaves(patch) if field in ("path", "from"))
    return any(map(_CHANGES_REFERENCES.fullmatch, paths))


def _own_key(body: Object) -> set[tuple[str, str]]:
    name = metadata.get("name") if isinstance(metadata := body.get("metadata"), dict) else None
    return {(str(body.get("kind")), str(name))} if name else set()


def _keys(body: Object) -> Iterator[str]:
    """Yield the names by which the object refers to another, or may be referred to."""
    yield from (f"name {name}" for kind, name in _own_key(body) if kind in _REFERRED)
    for field, value in leaves([body.get(key) for key in _REFERENCES]):
        if field in ("name", "clientConfig.service.name"):
            yield f"name {value}"


def _groups(ties: Sequence[set[str]]) -> Iterator[set[int]]:
    """Yield the indexes of the objects that share a tie, directly or not, the patched first."""
    holders, seen = defaultdict[str, list[int]](list), set[int]()
    for index, own in enumerate(ties):
        for tie in own:
            holders[tie].append(index)
    for first in (*holders["patched"][:1], *range(len(ties))):
        group, pending = set[int](), [first]
        while pending:
            if (index := pending.pop()) not in seen:
                seen.add(index)
                group.add(index)
                pending += (other for tie in ties[index] for other in holders.pop(tie, ()))
        if group:
            yield group
