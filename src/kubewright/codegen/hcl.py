"""Write a module as `terraform fmt` would leave it."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Iterator, Mapping
from itertools import groupby
from typing import Any

from kubewright.codegen.labels import Labels
from kubewright.codegen.module import Address, Body, Call, Code, Module
from kubewright.graph.values import Content, Json, Map

HEADER = "# Written by Kubewright. Change the cluster's spec, and write it again.\n"
MAIN, PROVIDERS, IMPORTS, DATA = "kubernetes.tf", "providers.tf", "imports.tf", "data"

_ESCAPES = {'"': '\\"', "\\": "\\\\", "\n": "\\n", "\r": "\\r", "\t": "\\t"}
_LONGEST_LIST = 80


def render(module: Module, labels: Labels) -> dict[str, bytes]:
    """Return the files, by their path in the module's directory."""
    writer = _Writer(labels)
    providers = {
        name: Json(source=source, version=version)
        for name, (source, version) in module.providers.items()
    }
    for name in (each for each in module.provider_settings if "." in each):
        # Without this, a caller could not pass it to the directory as a module.
        providers[name.partition(".")[0]]["configuration_aliases"] = [Code(name)]
    required = {"required_version": ">= 1.5", "required_providers": providers}
    parts = [writer.block("terraform", required)]
    if outputs := dict(sorted(module.outputs.items())):
        parts.append(writer.block("locals", outputs))
    parts += [
        writer.block(f'output "{name}"', {"value": Code(f"local.{name}")}) for name in outputs
    ]
    parts += [writer.block(f'data "{b.type}" "{b.name}"', b.body) for b in module.data_sources]
    for block in sorted(module.blocks, key=lambda each: (each.type, labels[each.type][each.name])):
        label = labels[block.type][block.name]
        writer.subject = f"{block.type}_{label}"
        parts.append(writer.block(f'resource "{block.type}" "{label}"', block.body))
    settings = [
        writer.block(f'provider "{name.partition(".")[0]}"', body)
        for name, body in module.provider_settings.items()
    ]
    texts = {MAIN: parts, PROVIDERS: settings}
    return writer.files | {path: "\n".join([HEADER, *t]).encode() for path, t in texts.items()}


def render_imports(ids: Mapping[Address, str], labels: Labels) -> bytes:
    """Return an `import` block for each resource that exists already."""
    writer, ordered = _Writer(labels), sorted(ids, key=lambda each: (each.type, each.name))
    blocks = [writer.block("import", {"to": each, "id": ids[each]}) for each in ordered]
    return "\n".join([HEADER, *blocks]).encode()


def quoted(text: str) -> str:
    escaped = "".join(
        _ESCAPES.get(each) or (each if each.isprintable() else f"\\U{ord(each):08x}")
        for each in text
    )
    # Doubling the sign would not do after another such sign, where it would be ambiguous.
    escaped = re.sub(r"([$%])(\1*)\{", lambda m: _escaped_opening(m[1], m[2]), escaped)
    return f'"{escaped}"'


def _escaped_opening(sign: str, more: str) -> str:
    return f"\\u{ord(sign):04x}" * (len(more) + 1) + "{" if more else f"{sign}{sign}{{"


class _Writer:
    def __init__(self, labels: Labels) -> None:
        self.files: dict[str, bytes] = {}
        self.subject = ""
        self._labels = labels

    def block(self, heading: str, body: Body, indent: str = "") -> str:
        inner = indent + "  "
        blocks = {key: value for key, value in body.items() if _is_block(value)}
        plain = {key: value for key, value in body.items() if key not in blocks}
        parts = (
            ["".join(self._aligned(plain, inner, top=heading != "required_providers"))]
            if plain
            else []
        )
        for key, value in blocks.items():
            parts += [
                self.block(key, one, inner)
                for one in (value if isinstance(value, list) else [value])
            ]
        return f"{indent}{heading} {{\n" + "\n".join(parts) + f"{indent}}}\n"

    def _aligned(self, pairs: Mapping[str, Any], indent: str, *, top: bool) -> Iterator[str]:
        """Line up the equals signs within each run of values that take one line."""
        written = [(key, self._value(key, value, indent, top)) for key, value in pairs.items()]
        for long, found in groupby(written, lambda pair: "\n" in pair[1]):
            run = list(found)
            width = 0 if long else max(len(key) for key, _ in run)
            yield from (f"{indent}{key:<{width}} = {text}\n" for key, text in run)

    def _value(self, key: str, value: Any, indent: str, top: bool = False) -> str:
        match value:
            case Code():
                return value.text
            case Address():
                label = self._labels[value.type][value.name]
                return ".".join(filter(None, (value.type, label, value.attribute)))
            case Call():
                given = (self._value(f"{key}_text", each, indent) for each in value.arguments)
                return f"{value.function}({', '.join(given)})"
            case Content():
                return self._file(key, value)
            case Json() if top:
                return f"jsonencode({self._value(key, value, indent)})"
            case Mapping():
                return self._object(value, indent)
            case list() | tuple():
                return self._list([self._value(key, item, indent + "  ") for item in value], indent)
            case str():
                return quoted(value)
        return json.dumps(value)

    def _object(self, value: Mapping[str, Any], indent: str) -> str:
        plain = all(re.fullmatch(r"[A-Za-z]\w*", key, re.ASCII) and key != "for" for key in value)
        keys = sorted(value) if isinstance(value, Map) else value
        pairs = {key if plain else quoted(key): value[key] for key in keys}
        lines = "".join(self._aligned(pairs, indent + "  ", top=False))
        return f"{{\n{lines}{indent}}}" if value else "{}"

    def _list(self, items: list[str], indent: str) -> str:
        if "\n" not in (line := ", ".join(items)) and (
            len(line) <= _LONGEST_LIST or len(items) == 1
        ):
            return f"[{line}]"
        return "[\n" + "".join(f"{indent}  {item},\n" for item in items) + f"{indent}]"

    def _file(self, key: str, content: Content) -> str:
        name = f"{self.subject}_{key}"
        if len(name) > 200:
            name = f"{name[:180]}-{hashlib.sha256(name.encode()).hexdigest()[:12]}"
        self.files[f"{DATA}/{name}"] = content.text.encode()
        path = f'"${{path.module}}/{DATA}/{name}"'
        if key != "user_data":
            return f"file({path})"
        return f"base64gzip(file({path}))" if content.gzipped else f"filebase64({path})"


def _is_block(value: Any) -> bool:
    first = value[0] if isinstance(value, list) and value else value
    return type(first) is dict
