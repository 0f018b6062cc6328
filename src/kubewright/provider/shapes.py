"""Check the names and types inside dynamic attributes, which Terraform leaves to the provider."""

from __future__ import annotations

from decimal import Decimal
from typing import Any

from pydantic.alias_generators import to_snake

from kubewright.provider.attributes import REFUSED
from kubewright.provider.documents import INVALID
from kubewright.provider.protocol.handlers import Diagnostic, Key, Path, spell_path
from kubewright.provider.protocol.schema import ListOf, MapOf, Object, Primitive, Type
from kubewright.provider.protocol.unknown import Unknown
from kubewright.provider.protocol.values import Values
from kubewright.spec.model.values import nearest

_MOST_NAMES_LISTED = 12
_NOUNS = {
    str: "a string",
    bool: "a bool",
    int: "a number",
    Decimal: "a number",
    list: "a list",
    dict: "an object",
}


def check_shapes(schema: Object, config: Values) -> tuple[Values, list[Diagnostic]]:
    """Return the configuration without its misspelt names and wrong types, and an error for each.

    What was wrong becomes unknown, so that the spec's own checks can run on the rest.
    """
    errors: list[Diagnostic] = []
    return _checked(schema, config, (), errors), errors


def _checked(kind: Type, value: Any, path: Path, errors: list[Diagnostic]) -> Any:
    if value is None or isinstance(value, Unknown):
        return value
    match kind, value:
        case Object(), dict():
            return _checked_object(kind, value, path, errors)
        case MapOf(element), dict():
            return {k: _checked(element, v, (*path, Key(k)), errors) for k, v in value.items()}
        case ListOf(element), list():
            return [_checked(element, one, (*path, i), errors) for i, one in enumerate(value)]
        case Primitive(), _ if _NOUNS[type(value)] == f"a {kind}":
            return value
    desired, fix = _expectation(kind, value)
    errors.append(_error(path, f"must be {desired}, not {_NOUNS[type(value)]}", fix))
    return Unknown()


def _checked_object(kind: Object, value: Values, path: Path, errors: list[Diagnostic]) -> Values:
    result: dict[str, Any] = {}
    for name, item in value.items():
        attribute = kind.attributes.get(name)
        if attribute is None:
            meant, fix = _guess(kind, name)
            errors.append(_error((*path, name), "is not a known attribute", fix))
            if meant and meant not in value:
                result[meant] = Unknown()
        elif attribute is REFUSED:
            # The spec's check says why it cannot be set, whatever its type.
            result[name] = item if isinstance(item, Unknown) or item in (None, "") else "set"
        else:
            result[name] = _checked(attribute.type, item, (*path, name), errors)
    return result


def _guess(kind: Object, name: str) -> tuple[str | None, str]:
    """Return the attribute that an unknown name may stand for, and the fix to suggest."""
    usable = {key: each for key, each in kind.attributes.items() if each is not REFUSED}
    homes = [
        key
        for key, each in usable.items()
        if isinstance(each.type, Object) and name in each.type.attributes
    ]
    if homes:
        return None, f"It belongs inside {' or '.join(homes)}."
    if meant := nearest(to_snake(name), usable):
        return meant, f"Did you mean {meant}?"
    if 0 < len(usable) <= _MOST_NAMES_LISTED:
        return None, f"Remove it, or use one of: {', '.join(usable)}."
    return None, "Remove it. docs/attributes.md lists every attribute."


def _expectation(kind: Type, value: Any) -> tuple[str, str]:
    match kind:
        case Object():
            return "an object", "Write it like { name = value }."
        case MapOf():
            return "a map", "Write it like { key = value }."
        case ListOf():
            return "a list", "Write it like [first, second]."
        case Primitive.NUMBER:
            return "a number", "Write it like 2."
        case Primitive.BOOL:
            return "a bool", "Write true or false."
    is_structure = isinstance(value, dict | list)
    return "a string", "For YAML, wrap it in yamlencode()." if is_structure else "Quote it."


def _error(path: Path, message: str, fix: str) -> Diagnostic:
    return Diagnostic(INVALID, f"{spell_path(path)}: {message}.\n\n{fix}", path)
