"""Parse YAML or JSON into documents that know the line of each field."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.reader import ReaderError

from kubewright.errors import FieldPath, InvalidInput, Problem
from kubewright.spec.document import Document
from kubewright.spec.yaml.hints import pasted_hint
from kubewright.spec.yaml.tree import Collection, Node, Scalar, TreeBuilder, Unreadable

_Entries = dict[str, tuple[int, Node]]

# Where the library's description of a problem quotes a part of a value.
_QUOTED_TEXT = re.compile(r"(?<=tag handle) .*|(?<=escape character) .*|,? but found (?!'<).*")


def read_documents(content: bytes, file: str) -> list[Document]:
    try:
        return [document for root in _roots(content) for document in _documents(root, file)]
    except Unreadable as error:
        problem = Problem(error.message, error.fix, file=file, line=error.line)
        raise InvalidInput([problem]) from None


def _roots(content: bytes) -> list[Node]:
    builder = TreeBuilder(YAML(typ="safe", pure=True).parse(content))
    try:
        return list(builder.roots())
    except ReaderError as error:
        line = content.count(b"\n", 0, error.position) + 1
        message = f"is not UTF-8 text: {error.reason}"
        raise Unreadable(message, "Save it as UTF-8, with no control characters.", line) from None
    except MarkedYAMLError as error:
        raise _syntax_error(error, content, builder.line) from None
    # The library lets the others escape for an unknown %YAML version or a bad \U escape.
    except (YAMLError, AssertionError, OverflowError, ValueError):
        fix = "Check the escapes and % directives from this line on."
        raise Unreadable("is not valid YAML or JSON", fix, builder.line) from None


def _syntax_error(error: Any, content: bytes, last_good_line: int) -> Unreadable:
    # Built from the parts: the library's own text quotes the line, which may hold a secret.
    line = (error.problem_mark or error.context_mark).line + 1
    fix = "Check the indentation, quotes and brackets"
    if error.context_mark and error.context_mark.line + 1 != line:
        fix += f" from line {error.context_mark.line + 1} on"
    if "'\\t'" in str(error.problem):
        fix = "Use spaces, not tabs"
    fix = pasted_hint(content, last_good_line, line) or f"{fix}."
    problem = _QUOTED_TEXT.sub("", str(error.problem))
    return Unreadable(f"is not valid YAML or JSON: {problem}", fix, line)


def _documents(node: Node, file: str) -> Iterator[Document]:
    if isinstance(node, Scalar):
        if node.value is None:
            return
        fix = "Start each document with apiVersion: and kind:."
        raise Unreadable("expected a document with fields, not a single value", fix, node.line)
    converter = _Converter()
    items = converter.list_items(node) if node.is_map else node.children
    if items is not None:
        for item in items:
            yield from _documents(item, file)
        return
    document = Document(converter.convert(node, (), node.line), file, converter.lines)
    problems = (
        replace(document.problem(message, "Keep one of them.", path), line=line)
        for (path, line), message in converter.repeats.items()
    )
    yield replace(document, problems=tuple(problems))


class _Converter:
    """Turns one document's nodes into plain data, with a copy for each use of an alias."""

    def __init__(self) -> None:
        self.lines: dict[FieldPath, int] = {}
        self.repeats: dict[tuple[FieldPath, int], str] = {}

    def list_items(self, node: Collection) -> list[Node] | None:
        """Return the items of a `kind: List`, or None for any other document."""
        fields = {key: value for key, (_, value) in self._entries(node, ()).items()}
        kind, items = fields.get("kind"), fields.get("items")
        if not isinstance(kind, Scalar) or kind.text != "List":
            return None
        for (path, line), message in self.repeats.items():
            raise Unreadable(f"{path[-1]} {message}", "Keep one of them.", line)
        if not isinstance(items, Collection) or items.is_map:
            raise Unreadable("a List needs items", "List the documents under items.", kind.line)
        return items.children

    def convert(self, node: Node, path: FieldPath, line: int) -> Any:
        self.lines[path] = line
        if isinstance(node, Scalar):
            return node.value
        if not node.is_map:
            return [self.convert(one, (*path, i), one.line) for i, one in enumerate(node.children)]
        return {
            key: self.convert(value, (*path, key), key_line)
            for key, (key_line, value) in self._entries(node, path).items()
        }

    def _entries(self, node: Collection, path: FieldPath) -> _Entries:
        own: _Entries = {}
        merged: _Entries = {}
        for key, value in zip(node.children[::2], node.children[1::2], strict=True):
            if not isinstance(key, Scalar):
                fix = "Quote the value, or fill in the template, if it holds {{ }}."
                raise Unreadable("a key must be text, not a map or a list", fix, key.line)
            if key.bare and key.text == "<<":
                merged = self._merge(value, path) | merged
            elif key.text in own:
                message = f"is repeated, after line {own[key.text][0]}"
                self.repeats[(*path, key.text), key.line] = message
            else:
                own[key.text] = (key.line, value)
        return merged | own

    def _merge(self, node: Node, path: FieldPath) -> _Entries:
        merged: _Entries = {}
        for source in node.children if isinstance(node, Collection) and not node.is_map else [node]:
            if not isinstance(source, Collection) or not source.is_map:
                raise Unreadable("<< merges only maps", "Give it an alias of a map.", source.line)
            merged = self._entries(source, path) | merged
        return merged
