"""Find the fields of a document that need a feature which its cloud lacks."""

from collections.abc import Iterator, Mapping
from copy import deepcopy
from dataclasses import replace
from typing import Any, get_origin

from kubewright.errors import FieldPath, Problem
from kubewright.registry import has_feature
from kubewright.spec.document import Document
from kubewright.spec.model.kinds import KINDS
from kubewright.spec.model.section import bare, element, fields_by_key, is_section


def foreign_fields(document: Document, cloud: str | None) -> list[FieldPath]:
    """Return the fields that a document sets, and that this cloud does not have."""
    return list(_foreign(KINDS[document.kind], document.data, cloud, ()))


def set_aside(document: Document, cloud: str | None) -> Document:
    """Return the document without the fields that this cloud lacks, with a note for each."""
    paths = foreign_fields(document, cloud)
    if not paths:
        return document
    data = deepcopy(document.data)
    for *outer, last in paths:
        holder: Any = data
        for step in outer:
            holder = holder[step]
        del holder[last]
    fields = ", ".join(Problem("", path=path[1:]).field for path in paths)
    note = Problem(f"set aside on the {cloud} cloud: {fields}", "", document.kind, document.name)
    return replace(document, data=data, notes=(*document.notes, note))


def _foreign(shape: Any, data: object, cloud: str | None, path: FieldPath) -> Iterator[FieldPath]:
    if get_origin(shape) is list and isinstance(data, list):
        for index, item in enumerate(data):
            yield from _foreign(element(shape), item, cloud, (*path, index))
    elif is_section(shape) and isinstance(data, Mapping):
        for key, (_, info) in fields_by_key(shape).items():
            if data.get(key) is None:
                continue
            if key in shape.features and not has_feature(cloud, shape.features[key]):
                yield (*path, key)
            else:
                yield from _foreign(bare(info.annotation), data[key], cloud, (*path, key))
