"""Map the spec's fields to the arguments of terraform-provider-kops."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, get_origin

from kubewright.provider import attributes
from kubewright.provider.kops import names
from kubewright.provider.protocol.handlers import Diagnostic, Key, Path, Refused, spell_path
from kubewright.provider.protocol.schema import Attribute, ListOf, Object, Primitive
from kubewright.provider.protocol.unknown import Unknown, is_known
from kubewright.provider.protocol.values import Values
from kubewright.registry import has_feature
from kubewright.spec.document import UNKNOWN
from kubewright.spec.model.section import (
    Section,
    bare,
    element,
    fields_by_key,
    innermost,
    is_section,
)


def blocks(description: str, /, **inner: Attribute) -> Attribute:
    return Attribute(ListOf(Object(inner)), description, block=True)


def block(description: str, /, **inner: Attribute) -> Attribute:
    """Return a block's attribute. Even a single block is a list there, referred to as `iam[0]`."""
    return replace(blocks(description, **inner), most=1)


def only(values: Values, name: str) -> Any:
    """Return the content of a single block, which is empty if the block is absent."""
    found = values.get(name) or [{}]
    return found[0] if isinstance(found, list) else {}


@dataclass(frozen=True)
class Argument:
    key: str
    """The manifest's name for it."""
    attribute: Attribute
    read: Callable[[Any, Path], Any] = lambda value, path: value
    """From Terraform's value to the manifest's. None stands for unset."""
    write: Callable[[Any], Any] = lambda data: data
    inner: type[Section] | None = None


@cache
def arguments(model: type[Section], release: str) -> dict[str, Argument]:
    found: dict[str, Argument] = {}
    for name, attribute in attributes.attributes_of(model).items():
        key = attributes.keys(model)[name]
        if attribute is attributes.REFUSED:
            if name not in names.NOT_TEXT:
                found.setdefault(name, Argument(key, attribute))
        elif f"{model.__name__}.{name}" not in names.OURS_ALONE and is_served(model, key):
            found |= dict(_spellings(model, name, release))
    for name, (value, reason) in names.WITHOUT_EFFECT.get(model.__name__, {}).items():
        found[name] = _without_effect(value, reason)
    return found


def is_served(model: type[Section], key: str) -> bool:
    feature = model.features.get(key)
    return feature is None or any(has_feature(cloud, feature) for cloud in names.CLOUDS)


def schema_of(model: type[Section], release: str) -> dict[str, Attribute]:
    return {name: each.attribute for name, each in arguments(model, release).items()}


def to_data(model: type[Section], release: str, values: Any, path: Path = ()) -> Any:
    if isinstance(values, Unknown):
        return UNKNOWN
    data: dict[str, Any] = {}
    for name, argument in arguments(model, release).items():
        # That provider could not tell an empty text from none, and modules rely on that.
        if (value := values.get(name)) in (None, "") or (argument.attribute.block and value == []):
            continue
        unknown = isinstance(value, Unknown) and argument.key
        found = UNKNOWN if unknown else argument.read(value, (*path, name))
        if (
            found is not None
            and argument.key in data
            and UNKNOWN not in (found, data[argument.key])
        ):
            raise refusal(
                (*path, name), "is a second name for an argument that is set", "Keep one."
            )
        if found is not None:
            data[argument.key] = found
    return data


def to_values(model: type[Section], release: str, data: dict[str, Any]) -> Values:
    by_key = {each.key: name for name, each in reversed(arguments(model, release).items())}
    return {
        name: arguments(model, release)[name].write(data[key])
        for key, name in by_key.items()
        if key in data
    }


def argument_path(model: type[Section], release: str, path: tuple[str | int, ...]) -> Path:
    """Return a path into a manifest's section, as a path into its arguments."""
    for name, argument in arguments(model, release).items() if path else ():
        if argument.key != path[0]:
            continue
        if argument.inner is None:
            steps = () if argument.attribute.block else path[1:]
            return (name, *(step if isinstance(step, int) else Key(step) for step in steps))
        index, *rest = (0, *path[1:]) if argument.attribute.most else path[1:] or (0,)
        return (name, index, *argument_path(argument.inner, release, tuple(rest)))
    return ()


def refusal(path: Path, message: str, fix: str) -> Refused:
    detail = f"{spell_path(path)}: {message}.\n\n{fix}"
    return Refused([Diagnostic("Invalid argument", detail, path)])


def from_pairs(given: list[Any], path: Path) -> dict[str, Any]:
    pairs = {each["key"]: each["value"] for each in given}
    if len(pairs) < len(given):
        raise refusal(path, "has two blocks with one key", "Merge them.")
    return pairs


@dataclass(frozen=True)
class OriginalLayout:
    """The arguments of one release of eddycharly/kops, which follow the manifest's structure."""

    release: str

    def schema_of(self, model: type[Section]) -> dict[str, Attribute]:
        return schema_of(model, self.release)

    def to_data(self, model: type[Section], values: Values) -> Any:
        return to_data(model, self.release, values)

    def to_values(self, model: type[Section], data: dict[str, Any]) -> Values:
        return to_values(model, self.release, data)

    def argument_path(self, model: type[Section], path: tuple[str | int, ...]) -> Path:
        return argument_path(model, self.release, path)


def _spellings(model: type[Section], name: str, release: str) -> Iterator[tuple[str, Argument]]:
    field, plain = f"{model.__name__}.{name}", _plain(model, name, release)
    if field == "ClusterSpec.cloud_provider" and release != names.EARLIER:
        plain = _choice(plain)
    if opposite := names.OPPOSITES.get(field):
        description = f"The opposite of {name}."
        inverse = Argument(
            plain.key, Attribute(Primitive.BOOL, description), lambda v, _: not v, lambda d: not d
        )
        is_wrapped = opposite == "tag_subnets" and release != names.EARLIER
        yield opposite, _wrapped(inverse) if is_wrapped else inverse
    for spelling in names.RENAMED.get(field, name).split():
        yield spelling, _wrapped(plain) if name in names.NULLABLE else plain


def _plain(model: type[Section], name: str, release: str) -> Argument:
    key, attribute = attributes.keys(model)[name], attributes.attributes_of(model)[name]
    shape = bare(fields_by_key(model)[key][1].annotation)
    if is_section(inner := innermost(shape)):
        return _section(key, attribute.description, inner, release, repeats=inner is not shape)
    leaf = Argument(
        key,
        attribute,
        lambda value, _: attributes.to_data(shape, value),
        lambda data: attributes.from_data(model, {key: data})[name],
    )
    is_map_of_lists = get_origin(shape) is dict and get_origin(element(shape)) is list
    return _pairs(leaf) if is_map_of_lists else leaf


def _section(
    key: str, description: str, model: type[Section], release: str, *, repeats: bool
) -> Argument:
    def read(given: list[Any], path: Path) -> Any:
        found = [to_data(model, release, each, (*path, i)) for i, each in enumerate(given)]
        return found if repeats else found[0]

    def write(data: Any) -> list[Values]:
        return [to_values(model, release, each) for each in (data if repeats else [data])]

    attribute = (blocks if repeats else block)(description, **schema_of(model, release))
    return Argument(key, attribute, read, write, model)


def _wrapped(plain: Argument) -> Argument:
    """Map a field to `name { value = ... }`, by which that provider told false and 0 from unset."""

    def read(given: list[Any], path: Path) -> Any:
        if not is_known(given):
            return UNKNOWN
        return plain.read(given[0]["value"], path) if "value" in given[0] else None

    attribute = block(plain.attribute.description, value=plain.attribute)
    return Argument(plain.key, attribute, read, lambda data: [{"value": plain.write(data)}])


def _pairs(plain: Argument) -> Argument:
    """Map a map of lists to one block for each key."""

    def read(given: list[Any], path: Path) -> Any:
        return from_pairs(given, path) if is_known(given) else UNKNOWN

    attribute = blocks(
        plain.attribute.description,
        key=Attribute(Primitive.STRING, "The key.", "required"),
        value=Attribute(
            ListOf(Primitive.STRING), "Its list.", "required", plain.attribute.sensitive
        ),
    )
    return Argument(
        plain.key, attribute, read, lambda data: [{"key": k, "value": v} for k, v in data.items()]
    )


def _choice(plain: Argument) -> Argument:
    """Map the cloud's name to `cloud_provider { aws {} }`."""

    def read(given: list[Any], path: Path) -> Any:
        if not is_known(given):
            return UNKNOWN
        chosen = [cloud for cloud in names.CLOUDS if given[0].get(cloud)]
        if len(chosen) != 1:
            raise refusal(path, "must hold one cloud", "Put `aws {}` or `local {}` in it.")
        return chosen[0]

    attribute = block(
        plain.attribute.description, **{cloud: block("No arguments.") for cloud in names.CLOUDS}
    )
    return replace(plain, attribute=attribute, read=read, write=lambda cloud: [{cloud: [{}]}])


def _without_effect(allowed: bool | None, reason: str) -> Argument:
    def read(value: Any, path: Path) -> None:
        if allowed is not None and value is (not allowed):
            raise refusal(path, f"must be {str(allowed).lower()}: {reason}", "Change or remove it.")

    kind = Primitive.STRING if allowed is None else Primitive.BOOL
    return Argument("", Attribute(kind, f"It has no effect: {reason}."), read)
