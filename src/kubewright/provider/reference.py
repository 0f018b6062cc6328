"""Write the provider's schema as Markdown."""

from __future__ import annotations

from collections.abc import Iterator

from kubewright.provider.attributes import REFUSED
from kubewright.provider.kubewright import Kubewright
from kubewright.provider.protocol.schema import ListOf, MapOf, Object, SetOf, Type, object_in
from kubewright.provider.redaction import REDACTED

_Headings = dict[int, str]
"""Where each object is described, by the identity of its attributes: models are shared."""


def attribute_reference() -> str:
    provider = Kubewright()
    lines = [
        "# Terraform attributes",
        "",
        "Every attribute of the provider, generated from its schema. [Terraform](terraform.md) has",
        "the rules.",
    ]
    schemas = {"provider kubewright": provider.schema}
    for kind, handlers in (
        ("resource", provider.resources),
        ("data", provider.data_sources),
        ("ephemeral", provider.ephemerals),
    ):
        schemas |= {f"{kind} {name}": handler.schema for name, handler in handlers.items()}
    headings: _Headings = {}
    for title, schema in schemas.items():
        lines += ["", f"## {title}", "", schema.description, *_tables(schema, "", headings)]
    return "\n".join(lines) + "\n"


def _tables(kind: Object, prefix: str, headings: _Headings) -> Iterator[str]:
    inner = {}
    yield from ("", "| Attribute | Type | Use | Description |", "|---|---|---|---|")
    for name, attribute in kind.attributes.items():
        if attribute is REFUSED:
            continue
        nested = object_in(attribute.type)
        if name == REDACTED:
            yield f"| `{name}` | object | computed | {attribute.description} |"
            continue
        if nested and nested.attributes and id(nested.attributes) not in headings:
            headings[id(nested.attributes)] = prefix + name
            inner[prefix + name] = nested
        use = attribute.use + (", sensitive" if attribute.sensitive else "")
        use += ", a block" if attribute.block else ""
        description = attribute.description.replace("<", "&lt;").replace("*", r"\*")
        yield f"| `{name}` | {_type_name(attribute.type, headings)} | {use} | {description} |"
    for path, nested in inner.items():
        yield from ("", f"### {path}", *_tables(nested, f"{path}.", headings))


def _type_name(kind: Type, headings: _Headings) -> str:
    if isinstance(kind, ListOf | MapOf):
        container = {ListOf: "list", SetOf: "set", MapOf: "map"}[type(kind)]
        return f"{container} of {_type_name(kind.element, headings)}"
    if isinstance(kind, Object):
        heading = headings.get(id(kind.attributes))
        return f"[{heading}](#{heading.replace('.', '')})" if heading else "`{}`"
    return kind.value
