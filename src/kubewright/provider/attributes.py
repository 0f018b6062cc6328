"""Turn the spec's models into Terraform attributes, and convert values in both directions."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Mapping
from decimal import Decimal
from functools import cache
from typing import Any, Literal, get_args, get_origin

from pydantic.alias_generators import to_snake
from pydantic.fields import FieldInfo

from kubewright.provider.protocol.handlers import Key, Path
from kubewright.provider.protocol.schema import Attribute, ListOf, MapOf, Object, Primitive, Type
from kubewright.provider.protocol.unknown import Unknown
from kubewright.spec.document import UNKNOWN, spell
from kubewright.spec.model.cluster import ClusterSpec
from kubewright.spec.model.containerd import Containerd
from kubewright.spec.model.group import InstanceGroupSpec
from kubewright.spec.model.roles import Role
from kubewright.spec.model.section import (
    Section,
    bare,
    element,
    fields_by_key,
    innermost,
    is_section,
)
from kubewright.spec.model.services import Helm, Patch, Service, is_path
from kubewright.spec.model.ssh import SSHCredentialSpec

REFUSED = Attribute(Primitive.STRING, "Not available. Setting it is an error that says why.")

_PRIMITIVES = {int: Primitive.NUMBER, float: Primitive.NUMBER, bool: Primitive.BOOL}
# What `spec.services.rewritten` hides. Other models list their own in `secret`.
_SERVICE_SECRETS = {(Helm, "values"), (Patch, "patch"), (Service, "manifests")}
URLS_WITH_LOGINS = {(Containerd, "registry_mirrors"), (Service, "kustomize")}
"""Sensitive too, although a plan hides only the login."""


@cache
def attributes_of(model: type[Section]) -> dict[str, Attribute]:
    attributes = {
        name: Attribute(
            _type(bare(info.annotation)),
            _description(info),
            "required" if info.is_required() else "optional",
            sensitive=_is_secret(model, name) or (model, name) in URLS_WITH_LOGINS,
        )
        for name, info in model.model_fields.items()
    }
    # Declared, so that the error can say why a kOps field is not available.
    refused = (name for name in keys(model) if name not in attributes)
    return attributes | dict.fromkeys(refused, REFUSED)


def to_data(shape: Any, value: Any) -> Any:
    """Return terraform's value as a manifest would have it."""
    if isinstance(value, Unknown):
        return UNKNOWN
    if isinstance(value, Decimal):
        return float(value)
    if isinstance(value, list):
        return [to_data(element(shape), item) for item in value]
    if isinstance(value, dict) and is_section(shape):
        given = {name: key for name, key in keys(shape).items() if name in value}
        return {key: _field_data(shape, name, value[name]) for name, key in given.items()}
    if isinstance(value, dict):
        return {key: to_data(element(shape), item) for key, item in value.items()}
    return value


def from_data(shape: Any, data: Any) -> Any:
    """Return a stored value as Terraform would have it, with a digest in place of each secret."""
    if shape is object:
        # A free-form map is text in Terraform.
        return json.dumps(data, sort_keys=True)
    if isinstance(data, float):
        return Decimal(repr(data))
    if isinstance(data, list):
        return [from_data(element(shape), item) for item in data]
    if is_section(shape):
        return {
            name: _digests(attributes_of(shape)[name].type, data[key], paths=name == "manifests")
            if _is_secret(shape, name)
            else from_data(bare(info.annotation), data[key])
            for key, (name, info) in fields_by_key(shape).items()
            if key in data
        }
    if isinstance(data, dict):
        return {key: from_data(element(shape), item) for key, item in data.items()}
    return data


def _is_secret(model: type[Section], name: str) -> bool:
    return (model, name) in _SERVICE_SECRETS or keys(model)[name] in model.secret


def _digests(kind: Type, secret: Any, *, paths: bool) -> Any:
    """Replace each secret by its digest.

    With `paths`, an element that names a file stays as it is.
    """
    if isinstance(kind, ListOf):
        return [_digests(kind.element, each, paths=paths) for each in secret]
    if isinstance(kind, MapOf):
        return {key: _digests(kind.element, each, paths=paths) for key, each in secret.items()}
    if paths and is_path(secret):
        return secret
    text = secret if isinstance(secret, str) else json.dumps(secret, sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()


def attribute_path(shape: Any, path: tuple[str | int, ...]) -> Path:
    """Return a path into a manifest's section, as a path into its attributes."""
    if not path:
        return ()
    step, rest = path[0], path[1:]
    if not is_section(shape):
        return (step if isinstance(step, int) else Key(step), *attribute_path(element(shape), rest))
    if field := fields_by_key(shape).get(str(step)):
        return (field[0], *attribute_path(bare(field[1].annotation), rest))
    return (to_snake(str(step)),)


def in_hcl_terms(text: str) -> str:
    """Return a message about a manifest, with the names and forms that a Terraform user writes."""

    def rename(match: re.Match[str]) -> str:
        return _names().get(match[0], match[0])

    def assign(match: re.Match[str]) -> str:
        key, value = match.groups()
        if key not in _names() and key != "key":
            return match[0]
        return f"{key} = {value}" if value == "{}" or value.isdigit() else f'{key} = "{value}"'

    text = re.sub(
        r"(?<=\w )(\w+): (\{\}|[A-Z0-9][\w,]*\w|\d|value)(?=\.$| and |, or )", assign, text
    )
    # What is in quotes is the user's own.
    return re.sub(r"(?<!\w)'[^']*'|\w+", rename, text)


def _field_data(model: type[Section], name: str, value: Any) -> Any:
    info = model.model_fields.get(name)
    return to_data(bare(info.annotation) if info else str, value)


@cache
def keys(model: type[Section]) -> dict[str, str]:
    """Return the manifest's name for each attribute."""
    accepted = {name: key for key, (name, _) in fields_by_key(model).items()}
    return {to_snake(key): key for key in model.refused} | accepted


@cache
def _names() -> Mapping[str, str]:
    names = {"InstanceGroup": "instance group", "Cluster": "cluster"}
    models: list[type[Section]] = [ClusterSpec, InstanceGroupSpec, SSHCredentialSpec]
    for model in models:
        for key, (name, info) in fields_by_key(model).items():
            names[key] = name
            shape = innermost(bare(info.annotation))
            if is_section(shape) and shape not in models:
                models.append(shape)
    return names


def _type(shape: Any) -> Type:
    if is_section(shape):
        return Object(attributes_of(shape))
    if get_origin(shape) in (list, dict):
        return (ListOf if get_origin(shape) is list else MapOf)(_type(element(shape)))
    return _PRIMITIVES.get(shape, Primitive.STRING)


def _description(info: FieldInfo) -> str:
    shape, sentences = bare(info.annotation), [in_hcl_terms(info.description or "")]
    if get_origin(shape) is Literal or shape is Role:
        sentences.append(f"One of {', '.join(get_args(shape) or Role)}.")
    if isinstance(info.default, str | int) and info.default != "":
        sentences.append(f"Default: {spell(info.default)}.")
    return " ".join(sentences)
