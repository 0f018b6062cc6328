"""Remove what may be a secret from a document, for plans, dumps and the store."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from kubewright.redaction import ENCRYPTED, HIDDEN, without_logins
from kubewright.spec.model.kinds import KINDS
from kubewright.spec.model.section import bare, fields_by_key, innermost, is_section
from kubewright.spec.model.services import Service, rewritten


def without_secrets(document: Mapping[str, Any]) -> dict[str, Any]:
    return dict(_hidden(KINDS[document["kind"]], document, lambda key, value: HIDDEN, HIDDEN))


def with_placeholders(document: Mapping[str, Any]) -> dict[str, Any]:
    """Return the document without its secrets, in a form that is still valid."""
    return dict(_hidden(KINDS.get(str(document.get("kind"))), document, _placeholder, ENCRYPTED))


def _placeholder(key: str, value: object) -> object:
    if isinstance(value, Mapping):
        return {ENCRYPTED: ENCRYPTED}
    if isinstance(value, list):
        return [ENCRYPTED]
    return f"# {ENCRYPTED}" if key == "configOverride" else ENCRYPTED


def _hidden(shape: Any, data: Any, hide: Callable[[str, object], object], login: str) -> Any:
    if isinstance(data, str):
        return without_logins(data, login)
    if isinstance(data, list):
        return [_hidden(innermost(shape), item, hide, login) for item in data]
    if not isinstance(data, Mapping):
        return data
    if not is_section(shape):
        return {key: _hidden(innermost(shape), item, hide, login) for key, item in data.items()}
    if shape is Service:
        data = rewritten(data, lambda value: hide("", value))
    shapes = {key: bare(info.annotation) for key, (_, info) in fields_by_key(shape).items()}
    return {
        key: hide(key, item) if key in shape.secret else _hidden(shapes.get(key), item, hide, login)
        for key, item in data.items()
    }
