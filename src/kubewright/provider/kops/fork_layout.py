"""Convert between the arguments of terraform-kops/kops and the spec's fields."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from decimal import Decimal
from typing import Any

from kubewright.provider import attributes
from kubewright.provider.kops import fork_names, names
from kubewright.provider.kops.arguments import block, blocks, from_pairs, refusal
from kubewright.provider.kops.fork_schema import Binding, Keys, bindings
from kubewright.provider.protocol.handlers import Path
from kubewright.provider.protocol.schema import Attribute, ListOf, MapOf, Primitive, Type
from kubewright.provider.protocol.unknown import Unknown, is_known
from kubewright.provider.protocol.values import Values
from kubewright.spec.document import UNKNOWN, spell
from kubewright.spec.model.section import Section, fields_by_key

_Bindings = Mapping[str, Binding]
_CLOUD = "Cluster.cloud_provider"


class ForkLayout:
    def schema_of(self, model: type[Section]) -> dict[str, Attribute]:
        return _schema(bindings(model))

    def to_data(self, model: type[Section], values: Values) -> Any:
        return _item_data(bindings(model), values, ())

    def to_values(self, model: type[Section], data: dict[str, Any]) -> Values:
        return _values(bindings(model), data, set())

    def argument_path(self, model: type[Section], path: tuple[str | int, ...]) -> Path:
        return _argument_path(bindings(model), path)


def _schema(bound: _Bindings) -> dict[str, Attribute]:
    return {name: _attribute(binding) for name, binding in bound.items()}


def _attribute(binding: Binding) -> Attribute:
    like, (form, *rest) = _own_attribute(binding), binding.kind
    leaf = replace(like, type=_type(rest or binding.kind), use="optional")
    match form:
        case "block" | "blocks":
            return (block if form == "block" else blocks)(
                like.description, **_schema(binding.inner)
            )
        case "nullable":
            return block(like.description, value=leaf)
        case "pairs":
            key = Attribute(Primitive.STRING, "The key.", "required")
            return blocks(like.description, key=key, value=replace(leaf, use="required"))
    return replace(leaf, type=_type(binding.kind))


def _own_attribute(binding: Binding) -> Attribute:
    """Return the attribute of `kubewright_cluster` that has its description and sensitivity."""
    if binding.owner and binding.keys and binding.shape:
        return attributes.attributes_of(binding.owner)[_field_name(binding)]
    if reason := fork_names.WITHOUT_EFFECT.get(binding.label):
        return Attribute(Primitive.STRING, f"It has no effect: {reason}.")
    if binding.label in fork_names.CONTAINERS:
        return Attribute(Primitive.STRING, "A group of arguments.")
    return attributes.REFUSED


def _field_name(binding: Binding) -> str:
    assert binding.owner
    assert binding.keys
    return fields_by_key(binding.owner)[binding.keys[-1]][0]


def _type(kind: tuple[str, ...] | list[str]) -> Type:
    if kind[0] in ("list", "map"):
        return (ListOf if kind[0] == "list" else MapOf)(_type(kind[1:]))
    return Primitive(kind[0]) if kind[0] in tuple(Primitive) else Primitive.STRING


def _item_data(bound: _Bindings, values: Any, path: Path) -> Any:
    if isinstance(values, Unknown):
        return UNKNOWN
    data: dict[str, Any] = {}
    for keys, value, at in _fields(bound, values, path):
        inside = data
        for key in keys[:-1]:
            inside = inside.setdefault(key, {}) if inside is not UNKNOWN else inside
        if inside is UNKNOWN or (value == {} and keys[-1] in inside):
            continue
        if keys[-1] in inside and UNKNOWN not in (value, inside[keys[-1]]):
            raise refusal(at, "is a second name for an argument that is set", "Keep one.")
        inside[keys[-1]] = value
    return data


def _fields(bound: _Bindings, values: Values, path: Path) -> Iterator[tuple[Keys, Any, Path]]:
    """Yield each field that these arguments set, with its value and its argument."""
    for name, binding in bound.items():
        value, at = values.get(name), (*path, name)
        if value is None or binding.label in fork_names.WITHOUT_EFFECT:
            continue
        if isinstance(value, Unknown):
            yield from ((keys, UNKNOWN, at) for keys in _accepted_keys(binding))
        elif _is_unset(binding, value):
            continue
        elif binding.label in fork_names.CONTAINERS or (
            binding.shape and binding.kind[0] == "block"
        ):
            yield from _block_fields(binding, value[0], at)
        elif binding.keys is None:
            fix = "Remove it. docs/terraform.md says what this provider takes."
            raise refusal(at, "is not supported", fix)
        elif (data := _data(binding, value, at)) is not None:
            yield binding.keys, data, at


def _block_fields(binding: Binding, values: Any, at: Path) -> Iterator[tuple[Keys, Any, Path]]:
    if isinstance(values, Unknown):
        yield from ((keys, UNKNOWN, at) for keys in _accepted_keys(binding))
        return
    if binding.keys and binding.label not in fork_names.CONTAINERS:
        yield binding.keys, {}, at
    yield from _fields(binding.inner, values, (*at, 0))
    if binding.keys and binding.label == _CLOUD:
        chosen = [cloud for cloud in names.CLOUDS if values.get(cloud)]
        is_open = any(isinstance(values[cloud], Unknown) for cloud in chosen)
        if len(chosen) != 1 and not is_open:
            raise refusal(at, "must hold one cloud", "Put `aws {}` or `local {}` in it.")
        yield binding.keys, UNKNOWN if is_open else chosen[0], at


def _accepted_keys(binding: Binding) -> Iterator[Keys]:
    """Yield the fields that an argument may turn out to set."""
    if binding.keys and binding.shape:
        yield binding.keys
    if binding.kind[0] == "block":
        for each in binding.inner.values():
            yield from _accepted_keys(each)


def _is_unset(binding: Binding, value: Any) -> bool:
    if value is False:
        return binding.shape is None
    return not value and binding.label not in fork_names.ZERO_IS_SET


def _data(binding: Binding, value: Any, at: Path) -> Any:
    form = binding.kind[0]
    if form == "blocks" and binding.shape:
        return [_item_data(binding.inner, each, (*at, i)) for i, each in enumerate(value)]
    if form in ("block", "blocks"):
        # It is refused. Some sections ask for nothing unless they are enabled.
        return {"enabled": value[0].get("enabled")} if is_known(value) else None
    is_reshaped = form in ("nullable", "pairs") or binding.label in fork_names.CONVERTED
    if is_reshaped and not is_known(value):
        return UNKNOWN
    if form == "pairs":
        value = from_pairs(value, at)
    elif form == "nullable" and (value := value[0].get("value")) is None:
        return None
    if converted := fork_names.CONVERTED.get(binding.label):
        value = converted[0](value)
    return attributes.to_data(binding.shape, value) if binding.shape else value


def _values(bound: _Bindings, data: dict[str, Any], written: set[Keys]) -> Values:
    """`written` has the fields so far, since some have two arguments and may be set only once."""
    found = {name: _value(binding, data, written) for name, binding in bound.items()}
    return {name: value for name, value in found.items() if value is not None}


def _value(binding: Binding, data: dict[str, Any], written: set[Keys]) -> Any:
    stored: Any = data if binding.keys and binding.shape else None
    for key in binding.keys or ():
        stored = stored.get(key) if stored else None
    form = binding.kind[0]
    if binding.label == _CLOUD:
        return [{stored: [_values(binding.inner[stored].inner, data, written)]}]
    if binding.label in fork_names.CONTAINERS:
        return [inner] if (inner := _values(binding.inner, data, written)) else None
    if stored is None or not binding.keys or binding.keys in written:
        return None
    if form == "block":
        return [_values(binding.inner, data, written)]
    if form == "blocks":
        return [_values(binding.inner, each, set()) for each in stored]
    written.add(binding.keys)
    return _leaf_value(binding, stored)


def _leaf_value(binding: Binding, stored: Any) -> Any:
    assert binding.keys
    value = attributes.from_data(binding.owner, {binding.keys[-1]: stored})[_field_name(binding)]
    if converted := fork_names.CONVERTED.get(binding.label):
        value = converted[1](value)
    if binding.kind == ("string",) and isinstance(value, int | Decimal):
        return spell(stored)
    if binding.kind[0] == "pairs":
        return [{"key": key, "value": each} for key, each in value.items()]
    return [{"value": value}] if binding.kind[0] == "nullable" else value


def _argument_path(bound: _Bindings, path: tuple[str | int, ...]) -> Path:
    """Return the deepest argument that the path is in."""
    found: Path = ()
    for name, binding in bound.items():
        keys = binding.keys or ()
        is_inside, rest = bool(keys) and path[: len(keys)] == keys, path[len(keys) :]
        inner: Path = ()
        if binding.kind[0] == "block" and (deeper := _argument_path(binding.inner, path)):
            inner = (0, *deeper)
        elif binding.kind[0] == "blocks" and is_inside and rest:
            inner = (rest[0], *_argument_path(binding.inner, rest[1:]))
        if (inner or is_inside) and len(inner) >= len(found):
            found = (name, *inner)
    return found
