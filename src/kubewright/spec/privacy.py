"""Remove what may be a secret from a document, for plans and dumps."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from kubewright.redaction import HIDDEN, without_logins
from kubewright.spec.model.kinds import KINDS
from kubewright.spec.model.section import bare, fields_by_key, innermost, is_section
from kubewright.spec.model.services import Service, rewritten


def without_secrets(document: Mapping[str, Any]) -> dict[str, Any]:
    return dict(_hidden(KINDS[document["kind"]], document))


def _hidden(shape: Any, data: Any) -> Any:
    if isinstance(data, str):
        return without_logins(data)
    if isinstance(data, list):
        return [_hidden(innermost(shape), item) for item in data]
    if not isinstance(data, Mapping):
        return data
    if not is_section(shape):
        return {key: _hidden(innermost(shape), item) for key, item in data.items()}
    if shape is Service:
        data = rewritten(data, lambda _: HIDDEN)
    shapes = {key: bare(info.annotation) for key, (_, info) in fields_by_key(shape).items()}
    return {
        key: HIDDEN if key in shape.secret else _hidden(shapes.get(key), item)
        for key, item in data.items()
    }
