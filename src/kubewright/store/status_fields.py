"""Map a dataclass's typed fields to the flat map of strings that a record stores them in."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from copy import copy
from dataclasses import dataclass, field, fields
from typing import Any


@dataclass(frozen=True)
class Codec:
    """Converts one value to and from its stored text."""

    decode: Callable[[str], Any]
    encode: Callable[[Any], str]


TEXT = Codec(str, str)
FLAG = Codec(bool, lambda _: "true")
INTEGER = Codec(int, str)
WORDS = Codec(lambda text: tuple(text.split()), " ".join)
JSON = Codec(json.loads, lambda value: json.dumps(value, sort_keys=True))
JSON_LIST = Codec(lambda text: tuple(json.loads(text)), json.dumps)


@dataclass(frozen=True)
class _Mapping:
    key: str
    codec: Codec
    is_prefix: bool = False
    always: bool = False


def stored(key: str, default: object = "", codec: Codec = TEXT, *, always: bool = False) -> Any:
    """Declare a field that is stored under `key`. Its default is left out, unless `always`."""
    metadata = {_Mapping: _Mapping(key, codec, always=always)}
    return field(default_factory=lambda: copy(default), metadata=metadata)


def stored_by_prefix(prefix: str, codec: Codec = TEXT) -> Any:
    """Declare a dictionary field, each of whose entries is stored under `prefix` and its key."""
    return field(default_factory=dict, metadata={_Mapping: _Mapping(prefix, codec, is_prefix=True)})


def decode_fields(model: Any, entries: Mapping[str, str]) -> dict[str, Any]:
    """Return the values that `entries` has for the model's fields, by field name."""
    values: dict[str, Any] = {}
    for name, mapping in _mappings(model).items():
        if mapping.is_prefix:
            values[name] = {
                key.removeprefix(mapping.key): mapping.codec.decode(text)
                for key, text in entries.items()
                if key.startswith(mapping.key)
            }
        # An empty string stands for the default, except where it is a value of its own.
        elif (text := entries.get(mapping.key)) or (text == "" and mapping.codec is TEXT):
            values[name] = mapping.codec.decode(text)
    return values


def encode_fields(instance: Any) -> dict[str, str]:
    """Return the entries that store the instance's fields."""
    entries, defaults = dict[str, str](), type(instance)()
    for name, mapping in _mappings(type(instance)).items():
        value = getattr(instance, name)
        if mapping.is_prefix:
            entries |= {mapping.key + key: mapping.codec.encode(v) for key, v in value.items()}
        elif mapping.always or value != getattr(defaults, name):
            entries[mapping.key] = "" if value is None else mapping.codec.encode(value)
    return entries


def other_entries(model: Any, entries: Mapping[str, str]) -> dict[str, str]:
    """Return the entries that belong to none of the model's fields."""
    keys = {each.key for each in _mappings(model).values() if not each.is_prefix}
    prefixes = tuple(each.key for each in _mappings(model).values() if each.is_prefix)
    return {k: v for k, v in entries.items() if k not in keys and not k.startswith(prefixes)}


def _mappings(model: Any) -> dict[str, _Mapping]:
    return {each.name: each.metadata[_Mapping] for each in fields(model) if each.metadata}
