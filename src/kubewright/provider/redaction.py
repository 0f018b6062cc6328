"""Copy sensitive attributes without their secrets, so that a plan can still show their diff.

Terraform hides a dynamic attribute as a whole or not at all.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from kubewright.provider.attributes import REFUSED, URLS_WITH_LOGINS
from kubewright.provider.protocol.schema import (
    Attribute,
    ListOf,
    MapOf,
    Object,
    Primitive,
    Type,
    object_in,
)
from kubewright.provider.protocol.unknown import Unknown
from kubewright.provider.protocol.values import Values
from kubewright.redaction import HIDDEN, without_logins
from kubewright.spec.model.services import is_path

REDACTED = "redacted"
_URLS = {name for _, name in URLS_WITH_LOGINS}


def holds_secret(attribute: Attribute) -> bool:
    inner = object_in(attribute.type)
    return attribute.sensitive or bool(inner and any(map(holds_secret, inner.attributes.values())))


def redacted_attribute(attributes: Mapping[str, Attribute]) -> Attribute:
    """Return the computed attribute that has a copy of each sensitive one."""
    sensitive = Object({name: each for name, each in attributes.items() if each.sensitive})
    description = (
        f"A copy of {', '.join(sensitive.attributes)}, which are sensitive, with {HIDDEN} in "
        "place of each secret. Plans show their diff here, and outputs can refer to it."
    )
    return Attribute(_computed(sensitive), description, "computed")


def with_redacted(attributes: Mapping[str, Attribute], values: Values) -> Values:
    """Add the copies of the sensitive attributes to a state."""
    copies = {
        name: _redacted(each.type, values[name], secret=False)
        for name, each in attributes.items()
        if each.sensitive and name in values
    }
    others = {name: value for name, value in values.items() if name != REDACTED}
    return others | {REDACTED: copies} if copies else others


def _computed(kind: Type) -> Type:
    if isinstance(kind, ListOf | MapOf):
        return replace(kind, element=_computed(kind.element))
    if not isinstance(kind, Object):
        return kind
    return Object(
        {
            name: Attribute(_computed(each.type), "", "computed")
            for name, each in kind.attributes.items()
            if each is not REFUSED
        }
    )


def _redacted(kind: Type, value: Any, *, secret: bool) -> Any:
    if value is None:
        return None
    if isinstance(value, Unknown):
        # What Terraform knows of the original, such as its prefix, may not hold for the copy.
        return Unknown()
    match kind:
        case Object(attributes):
            return {
                name: _redacted_member(name, attributes[name], item)
                for name, item in value.items()
                if attributes[name] is not REFUSED
            }
        case ListOf(element):
            return [_redacted(element, item, secret=secret) for item in value]
        case MapOf(element):
            return {key: _redacted(element, item, secret=secret) for key, item in value.items()}
    if secret:
        return HIDDEN
    return without_logins(value) if isinstance(value, str) else value


def _redacted_member(name: str, attribute: Attribute, value: Any) -> Any:
    if name == "manifests" and isinstance(value, list):
        return [_redacted(Primitive.STRING, one, secret=not _names_files(one)) for one in value]
    return _redacted(attribute.type, value, secret=attribute.sensitive and name not in _URLS)


def _names_files(source: Any) -> bool:
    """Return whether this is a path. A SHA-256 reads like one, but stands for an inline object."""
    return is_path(source) and not re.fullmatch("[0-9a-f]{64}", source)
