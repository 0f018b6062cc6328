"""Turn the entries of `helm.valuesFrom` into values, and merge values as Helm does."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from kubewright.applier.documents import read_file
from kubewright.errors import Invalid
from kubewright.services.secret_inputs import SecretInputs, is_encrypted
from kubewright.spec.model.services import ValuesSource, keys_of


def from_variable(source: ValuesSource, inputs: SecretInputs) -> dict[str, Any]:
    *outer, last = keys_of(str(source.path))
    values: dict[str, Any] = {last: inputs.variable(str(source.env))}
    for key in reversed(outer):
        values = {key: values}
    return values


def from_file(source: ValuesSource, content: bytes, inputs: SecretInputs) -> dict[str, Any]:
    if source.sops and not is_encrypted(content):
        raise Invalid("is not encrypted", "Run `sops encrypt -i` on it before you commit it.")
    if source.file and is_encrypted(content):
        raise Invalid("is encrypted with SOPS", "Name it under sops, not file.")
    values: dict[str, Any] = {}
    for document in read_file(inputs.opened(content)):
        if not isinstance(document, dict):
            raise Invalid("must be a map", "Write the chart's values, as in its values.yaml.")
        values = merged(values, document)
    return values


def merged(under: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    """Merge maps key by key. Anything else, a list or a null too, replaces what is under it."""
    return {**under} | {
        key: merged(under[key], value)
        if isinstance(value, Mapping) and isinstance(under.get(key), Mapping)
        else value
        for key, value in over.items()
    }
