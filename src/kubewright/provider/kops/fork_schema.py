"""Read the schema of terraform-kops/kops, and bind each argument to its field in the models."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

from kubewright.provider import attributes
from kubewright.provider.kops import fork_names, names
from kubewright.spec.model.cluster import ClusterSpec
from kubewright.spec.model.section import Section, bare, fields_by_key, innermost, is_section

Keys = tuple[str, ...]


@dataclass(frozen=True)
class Binding:
    label: str
    """`Type.argument`."""
    kind: tuple[str, ...]
    """As in fork_schema.txt, such as ("list", "string") or ("block", "IAMSpec")."""
    keys: Keys | None
    """Its field, from the spec or from the nearest item of a list. None if there is no such."""
    owner: type[Section] | None = None
    """The model that has or refuses that field."""
    inner: Mapping[str, Binding] = field(default_factory=dict)

    @property
    def shape(self) -> Any:
        """The field's type, or None if the field is refused or does not exist."""
        found = fields_by_key(self.owner).get(self.keys[-1]) if self.owner and self.keys else None
        return bare(found[1].annotation) if found else None


@cache
def bindings(model: type[Section]) -> Mapping[str, Binding]:
    return _bound("Cluster" if model is ClusterSpec else "InstanceGroup", model, ())


@cache
def _types() -> dict[str, list[list[str]]]:
    text = re.sub(r"#.*", "", Path(__file__).with_suffix(".txt").read_text())
    found = re.findall(r"^(\w+)((?:\n .*)*)", text, re.MULTILINE)
    return {
        name: [entry.split(":") for entry in (*body.split(), *fork_names.ADDED.get(name, ()))]
        for name, body in found
    }


def _bound(type_name: str, root: type[Section] | None, around: Keys | None) -> dict[str, Binding]:
    found = {}
    for name, *kind in _types()[type_name]:
        label = f"{type_name}.{name}"
        keys = _keys(label, root, around)
        binding = Binding(
            label, tuple(kind or ["string"]), keys, _model_at(root, keys and keys[:-1])
        )
        if kind[:1] == ["block"]:
            is_open = is_section(binding.shape) or label in fork_names.CONTAINERS
            binding = replace(binding, inner=_bound(kind[1], root if is_open else None, keys))
        elif kind[:1] == ["blocks"]:
            item = innermost(binding.shape) if is_section(innermost(binding.shape)) else None
            binding = replace(binding, inner=_bound(kind[1], item, () if item else None))
        found[name] = binding
    return found


def _keys(label: str, root: type[Section] | None, around: Keys | None) -> Keys | None:
    if root is None:
        return None
    if moved := fork_names.MOVED.get(label):
        start = around if moved.startswith(".") else ()
        return None if start is None else (*start, *moved.lstrip(".").split("."))
    if around is None or (model := _model_at(root, around)) is None:
        return None
    for name, key in reversed(attributes.keys(model).items()):
        spellings = [name, key, *names.RENAMED.get(f"{model.__name__}.{name}", "").split()]
        if _letters(label.partition(".")[2]) in map(_letters, spellings):
            return (*around, key)
    return None


def _model_at(model: type[Section] | None, keys: Keys | None) -> type[Section] | None:
    for key in keys or ():
        found = fields_by_key(model).get(key) if model else None
        shape = bare(found[1].annotation) if found else None
        model = shape if is_section(shape) else None
    return None if keys is None else model


def _letters(name: str) -> str:
    return name.replace("_", "").lower()
