"""The base of every model, and what tools that walk the models need to know of a field."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, ClassVar, Self, TypeGuard, Union, cast, get_args, get_origin

from pydantic import BaseModel, ConfigDict, Field, model_validator
from pydantic.alias_generators import to_camel
from pydantic.fields import FieldInfo

from kubewright.registry.features import Feature

CONVERT = "`kubewright convert -f FILE` rewrites a kOps manifest, and explains each change."


@dataclass(frozen=True)
class Refusal:
    """Why a field or a value that kOps has cannot be used, and what replaces it."""

    reason: str
    instead: str
    use: str = ""
    """The field that replaces it, if there is one."""
    unless_disabled: bool = False
    """Whether the field is a section that asks for nothing while it is not `enabled`."""

    @property
    def fix(self) -> str:
        return f"{self.instead} {CONVERT}"

    def applies_to(self, value: object) -> bool:
        """Return whether the value asks for anything. kOps takes an empty one as unset."""
        if self.unless_disabled and isinstance(value, Mapping):
            return value.get("enabled") not in (None, False, "false")
        return value not in (None, "", [])


def refuse(names: str, reason: str, *, use: str = "", instead: str = "") -> dict[str, Refusal]:
    """Return entries for `Section.refused`, for fields that will never be supported."""
    instead = f"Use {use}." if use else instead or "Remove it: nothing has to take its place."
    return dict.fromkeys(names.split(), Refusal(f"cannot be set: {reason}", instead, use))


def not_yet(
    names: str, why: str, instead: str, *, unless_disabled: bool = False
) -> dict[str, Refusal]:
    """Return entries for `Section.refused`, for fields that a later release may support."""
    reason = f"is a kOps field that is not supported yet: {why}"
    return dict.fromkeys(names.split(), Refusal(reason, instead, "", unless_disabled))


def needs(feature: Feature, keys: str) -> dict[str, Feature]:
    """Return entries for `Section.features`: each of these keys needs the feature."""
    return dict.fromkeys(keys.split(), feature)


class Section(BaseModel):
    # Deferred: `build` validates only the fields that a manifest sets, so most commands never
    # pay for compiling whole models.
    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        defer_build=True,
        alias_generator=to_camel,
        validate_by_name=True,
        serialize_by_alias=True,
        hide_input_in_errors=True,
    )

    refused: ClassVar[Mapping[str, Refusal]] = {}
    set_aside: ClassVar[tuple[str, ...]] = ()
    """Keys that tools write and that mean nothing to a cluster: accepted, and not kept."""
    features: ClassVar[Mapping[str, Feature]] = {}
    """For each key that some clouds lack, the feature that a cloud must declare to accept it."""
    inert: ClassVar[Mapping[str, str]] = {}
    """For each key that is accepted, as kOps' manifests have it, why it has nothing to do here."""
    secret: ClassVar[tuple[str, ...]] = ()
    """The keys whose values no plan and no dump shows."""

    @model_validator(mode="before")
    @classmethod
    def _drop_unset(cls, data: object) -> object:
        if not isinstance(data, Mapping):
            return data
        return {k: v for k, v in data.items() if v is not None and k not in cls.set_aside}

    @classmethod
    def empty(cls) -> Self:
        return cast(Self, cls.model_construct())

    def over(self, base: Self) -> Self:
        """Return `base`, with each field that is set here replaced. Maps and sections merge."""
        values = {name: getattr(self, name) for name in self.model_fields_set}
        for name, value in values.items():
            if isinstance(value, dict):
                values[name] = getattr(base, name) | value
            elif isinstance(value, Section):
                values[name] = value.over(getattr(base, name))
        return base.model_copy(update=values)

    def dump(self) -> dict[str, Any]:
        """Return what the user set, as JSON-safe data under the manifest's names."""
        return {
            key: plain(getattr(self, name))
            for key, (name, _) in fields_by_key(type(self)).items()
            if name in self.model_fields_set
        }


def plain(value: object) -> object:
    if isinstance(value, Section):
        return value.dump()
    if isinstance(value, list):
        return [plain(item) for item in value]
    if isinstance(value, dict):
        return {key: plain(value[key]) for key in sorted(value)}
    return value.value if isinstance(value, Enum) else value


def required(description: str, *, key: str | None = None) -> Any:
    return Field(description=description, alias=key)


def option(description: str, default: object = None, *, key: str | None = None) -> Any:
    """Declare an optional field.

    `key` is kOps' name, where that is not the attribute in camel case.
    """
    return Field(default, description=description, alias=key)


def nested(model: type[Section], description: str, *, key: str | None = None) -> Any:
    return Field(default_factory=cache(model.empty), description=description, alias=key)


@cache
def fields_by_key(model: type[Section]) -> dict[str, tuple[str, FieldInfo]]:
    """Return each field's attribute name and definition, by its name in the manifest."""
    return {info.alias or name: (name, info) for name, info in model.model_fields.items()}


def bare(annotation: Any) -> Any:
    """Return a type without its validators and without `| None`."""
    origin = get_origin(annotation)
    if origin is Annotated or origin in (Union, UnionType):
        return bare(next(arg for arg in get_args(annotation) if arg is not NoneType))
    return annotation


def element(annotation: Any) -> Any:
    """Return the bare type of a list's items or a map's values."""
    return bare(get_args(annotation)[-1])


def innermost(shape: Any) -> Any:
    """Return a bare type, or that of what it holds if it is a list or a map."""
    return innermost(element(shape)) if get_origin(shape) in (list, dict) else shape


def is_section(annotation: Any) -> TypeGuard[type[Section]]:
    return isinstance(annotation, type) and issubclass(annotation, Section)
