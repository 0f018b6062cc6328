"""Convert values between their wire form and Python.

An object is a dict without its null attributes. A number is an int or a Decimal, because Terraform
tells 0.1 from the float nearest to it.
"""

from __future__ import annotations

import json
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import msgpack

from kubewright.provider.protocol.dynamic import Typed, converted, typed
from kubewright.provider.protocol.schema import Attribute, ListOf, MapOf, Object, Primitive, Type
from kubewright.provider.protocol.unknown import Unknown, is_known

__all__ = ["Unknown", "Values", "decode", "encode", "from_json", "is_known", "stored_to_wire"]

Values = dict[str, Any]


def decode(kind: Object, content: bytes) -> Values | None:
    values: Values | None = _from_wire(kind, _unpack(content))
    return values


def encode(kind: Object, values: Values | None, written: Sequence[bytes] = ()) -> bytes:
    """Encode a value.

    Attributes that `kind` lacks are left out, so an older state needs no more.

    Dynamic attributes keep the types that they have in `written`, which Terraform has sent.
    """
    dynamic = [name for name in _dynamic(kind) if values and name in values]
    if values and dynamic:
        sent = [wire for content in written if content and (wire := _unpack(content))]
        values = values | {
            name: typed(
                kind.attributes[name].type,
                values[name],
                [Typed.from_wire(wire[name]) for wire in sent],
            )
            for name in dynamic
        }
    return _pack(_to_wire(kind, values))


def from_json(content: bytes) -> Values:
    values: Values = json.loads(content, parse_float=Decimal)
    return values


def stored_to_wire(kind: Object, state: Values) -> bytes:
    """Encode a state of the current schema, whose JSON has each dynamic value with its type."""
    dynamic = {name: Typed(**state[name]) for name in _dynamic(kind) if state.get(name)}
    return _pack(_to_wire(kind, state | dynamic))


def _dynamic(kind: Object) -> list[str]:
    return [name for name, attribute in kind.attributes.items() if attribute.dynamic]


def _unpack(content: bytes) -> Any:
    return msgpack.unpackb(content, ext_hook=Unknown)


def _pack(wire: Any) -> bytes:
    def packable(value: Unknown | Decimal | int) -> Any:
        # A number as text has room for any size and precision.
        return msgpack.ExtType(value.code, value.data) if isinstance(value, Unknown) else str(value)

    content: bytes = msgpack.packb(wire, default=packable)
    return content


def _from_wire(kind: Type, value: Any) -> Any:
    if value is None or isinstance(value, Unknown):
        return value
    match kind:
        case Object(attributes):
            found = {
                name: converted(each.type, Typed.from_wire(value[name]).plain())
                if each.dynamic
                else _from_wire(each.type, value[name])
                for name, each in attributes.items()
            }
            return {name: item for name, item in found.items() if item is not None}
        case ListOf(element):
            return [_from_wire(element, item) for item in value]
        case MapOf(element):
            return {key: _from_wire(element, item) for key, item in value.items()}
        case Primitive.NUMBER if not isinstance(value, int):
            return Decimal(value)
    return value


def _absent(attribute: Attribute) -> Any:
    """Return the value of an attribute that is absent. A list of blocks is never null."""
    return [] if attribute.block and isinstance(attribute.type, ListOf) else None


def _to_wire(kind: Type, value: Any) -> Any:
    if value is None or isinstance(value, Unknown):
        return value
    if isinstance(value, Typed):
        return value.to_wire()
    match kind:
        case Object(attributes):
            given = {name: value.get(name, _absent(each)) for name, each in attributes.items()}
            return {name: _to_wire(each.type, given[name]) for name, each in attributes.items()}
        case ListOf(element):
            return [_to_wire(element, item) for item in value]
        case MapOf(element):
            return {key: _to_wire(element, item) for key, item in value.items()}
    return value
