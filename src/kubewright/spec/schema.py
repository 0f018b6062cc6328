"""Write the models as a JSON Schema for editors, and as the field reference."""

import json
from collections.abc import Iterable, Iterator
from typing import Any, Literal, get_args, get_origin

from pydantic.fields import FieldInfo
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue, models_json_schema

from kubewright.registry import clouds_with
from kubewright.spec.model.components.component import Flag, mark
from kubewright.spec.model.kinds import ALL_KINDS, Envelope
from kubewright.spec.model.roles import ROLE_SPELLINGS, Role
from kubewright.spec.model.section import (
    Section,
    bare,
    element,
    fields_by_key,
    innermost,
    is_section,
)
from kubewright.spec.model.values import BOOLEANS, INTEGER, NUMBER

_TYPE_NAMES = {str: "string", int: "integer", float: "number", bool: "boolean", object: "any"}


class _AsTheLoaderReads(GenerateJsonSchema):
    """Widens each type to every spelling that the loader takes for it."""

    def str_schema(self, schema: Any) -> JsonSchemaValue:
        return {"type": ["string", "number", "boolean"]}

    def int_schema(self, schema: Any) -> JsonSchemaValue:
        spelled = {"type": ["integer", "string"], "pattern": f"^{INTEGER}$"}
        return super().int_schema(schema) | spelled

    def float_schema(self, schema: Any) -> JsonSchemaValue:
        spelled = {"type": ["number", "string"], "pattern": f"^{NUMBER}$"}
        return super().float_schema(schema) | spelled

    def bool_schema(self, schema: Any) -> JsonSchemaValue:
        return {"type": ["boolean", "string"], "pattern": _in_any_case(BOOLEANS)}

    def enum_schema(self, schema: Any) -> JsonSchemaValue:
        if schema["cls"] is not Role:
            return super().enum_schema(schema)
        spelled = {"type": "string", "pattern": _in_any_case(ROLE_SPELLINGS)}
        return {"anyOf": [{"enum": [role.value for role in Role]}, spelled]}

    def default_schema(self, schema: Any) -> JsonSchemaValue:
        nullable = self.get_union_of_schemas(
            [self.generate_inner(schema["schema"]), {"type": "null"}]
        )
        default = schema.get("default")
        return nullable | ({"default": default} if isinstance(default, str | int) else {})

    def model_schema(self, schema: Any) -> JsonSchemaValue:
        result = super().model_schema(schema)
        for key in schema["cls"].set_aside:
            result["properties"][key] = {"description": "Accepted, and not kept."}
        # Null is unset, even for a field that is refused.
        if refused := schema["cls"].refused:
            result["patternProperties"] = {f"^({'|'.join(refused)})$": {"type": "null"}}
        return result

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def _in_any_case(words: Iterable[str]) -> str:
    # JSON Schema's patterns have no flags.
    spelled = ("".join(f"[{c}{c.upper()}]" if c.isalpha() else c for c in word) for word in words)
    return f"^({'|'.join(spelled)})$"


def json_schema() -> dict[str, Any]:
    """Return one schema for a document of any kind, or a list of them. `build` checks more."""
    _, schema = models_json_schema(
        [(model, "validation") for model in ALL_KINDS.values()], schema_generator=_AsTheLoaderReads
    )
    documents = {"type": "array", "items": {"$ref": "#"}}
    by_kind = {kind: {"$ref": f"#/$defs/{kind}"} for kind in ALL_KINDS} | {
        "List": {"required": ["items"], "properties": {"items": documents}}
    }
    return {
        "$schema": GenerateJsonSchema.schema_dialect,
        "title": "Kubewright manifest",
        "type": ["object", "array", "null"],
        "items": {"$ref": "#"},
        "required": ["kind"],
        "properties": {"kind": {"enum": list(by_kind)}},
        "allOf": [
            {
                "if": {
                    "type": "object",
                    "required": ["kind"],
                    "properties": {"kind": {"const": kind}},
                },
                "then": then,
            }
            for kind, then in by_kind.items()
        ],
        **schema,
    }


def field_reference() -> str:
    """Return markdown tables of every accepted field."""
    lines = [
        "# Fields",
        "",
        "Every field that a manifest accepts, generated from the models. [The spec](spec.md) has",
        "the rules. A field with no default is unset unless you set it.",
    ]
    headings: dict[type[Section], str] = {}
    lines += _tables("Every document", Envelope, "", headings)
    for kind, model in ALL_KINDS.items():
        spec = bare(model.model_fields["spec"].annotation)
        lines += _tables(f"{kind} spec", spec, "", headings)
    return "\n".join(lines) + "\n"


def _tables(
    heading: str, model: type[Section], prefix: str, headings: dict[type[Section], str]
) -> Iterator[str]:
    """Return a section's table, then those of the sections first met in it."""
    fields = {key: info for key, (_, info) in fields_by_key(model).items()}
    inner = {}
    for key, info in fields.items():
        shape = innermost(bare(info.annotation))
        if is_section(shape) and shape.model_fields and shape not in headings:
            headings[shape] = prefix + key
            inner[prefix + key] = shape
    rows = [["Field", "Type", "Default", "Flag", "Description"], ["---"] * 5]
    rows += [_row(model, key, info, headings) for key, info in fields.items()]
    if not any(row[3] for row in rows[2:]):
        rows = [[*row[:3], *row[4:]] for row in rows]
    yield from ("", f"{'###' if prefix else '##'} {heading}", "")
    yield from (f"| {' | '.join(row)} |" for row in rows)
    for name, section in inner.items():
        yield from _tables(name, section, f"{name}.", headings)


def _row(
    model: type[Section], key: str, info: FieldInfo, headings: dict[type[Section], str]
) -> list[str]:
    default = "required" if info.is_required() else ""
    if isinstance(info.default, str | int) and info.default != "":
        default = f"`{json.dumps(info.default)}`"
    flag = mark(info, Flag)
    description = (info.description or "").replace("<", "&lt;").replace("*", r"\*")
    if key in model.features:
        clouds = ", ".join(f"`{cloud}`" for cloud in clouds_with(model.features[key]))
        description += f" Only on {clouds}."
    if key in model.inert:
        description += f" It has no effect: {model.inert[key]}."
    kind = _type_name(bare(info.annotation), headings)
    return [f"`{key}`", kind, default, f"`--{flag.name}`" if flag else "", description]


def _type_name(shape: Any, headings: dict[type[Section], str]) -> str:
    origin = get_origin(shape)
    if origin in (list, dict):
        return f"{'list' if origin is list else 'map'} of {_type_name(element(shape), headings)}"
    if origin is Literal or shape is Role:
        return ", ".join(f"`{choice}`" for choice in get_args(shape) or Role)
    if shape in headings:
        return f"[{headings[shape]}](#{headings[shape].replace('.', '').lower()})"
    return "`{}`" if is_section(shape) else _TYPE_NAMES[shape]
