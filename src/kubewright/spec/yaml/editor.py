"""Change fields in the text of a YAML or JSON file, and leave its comments and layout alone."""

from __future__ import annotations

import json
import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from ruamel.yaml import YAML, events

from kubewright.errors import FieldPath
from kubewright.spec.yaml.writer import write_documents


class AnchorLost(Exception):
    """An edit removed an anchor that an alias still needs. The text is no longer usable."""


@dataclass
class _Node:
    start: int
    end: int
    text: str | None = None
    is_map: bool = False
    is_flow: bool = False
    children: list[_Node] = field(default_factory=list)
    """A list's items, or a map's keys and values in turn."""
    anchor: _Node | None = None
    """For an alias, what it stands for."""


@dataclass(frozen=True)
class _Entry:
    """A map's key with its value, or a list's item."""

    parent: _Node
    first: _Node
    value: _Node


class YamlText:
    """Valid YAML. A path starts with the index of a document among those that the loader reads.

    A change to what an alias stands for is made at the anchor.
    """

    def __init__(self, text: str) -> None:
        self._read(text)

    def source(self, document: int) -> str:
        """Return one document's own text."""
        node = self._documents[document].value
        return textwrap.dedent(" " * self._column(node.start) + self.text[node.start : node.end])

    def set(self, path: FieldPath, value: object) -> None:
        """Give a field this value. The maps on the way to it are made if they are missing."""
        if entry := self._find(path):
            self._replace(entry, value)
        elif (around := self._find(path[:-1])) and _target(around.value).children:
            self._append(_target(around.value), str(path[-1]), value)
        else:
            self.set(path[:-1], {path[-1]: value})

    def remove(self, path: FieldPath, *, keep_comments: bool = True) -> None:
        entry = self._find(path)
        assert entry, path
        parent, start, end = entry.parent, self._start(entry), entry.value.end
        if len(path) > 1 and len(parent.children) == (2 if parent.is_map else 1):
            self._splice_empty(path[:-1], parent)
        elif parent.is_flow:
            after = re.compile(r"\s*,").match(self._code, end)
            start = start if after else self._code.rindex(",", 0, start)
            self._splice(start, after.end() if after else end, "")
        elif self.text[start - self._column(start) : start].strip():
            # The line starts with the dash of the list's item, which the next key takes over.
            following = len(self._code) - len(self._code[end:].lstrip())
            self._splice(start, following, "")
        else:
            start, end = start - self._column(start), self.text.index("\n", end) + 1
            comments = self._comment_lines(start, end, self._column(self._start(entry)))
            self._splice(start, end, comments if keep_comments else "", with_comments=False)

    def _read(self, text: str) -> None:
        self.text = text if text.endswith("\n") else f"{text}\n"
        self._scalars: list[_Node] = []
        self._anchors: dict[str, _Node] = {}
        stream = YAML(typ="safe", pure=True).parse(self.text)
        starts = (each for each in stream if isinstance(each, events.DocumentStartEvent))
        roots = _Node(0, 0, children=[self._node(next(stream), stream) for _ in starts])
        self._documents = list(_documents_in(roots))
        code, position = [], 0
        for scalar in [*self._scalars, _Node(len(self.text), len(self.text))]:
            between = self.text[position : scalar.start]
            code += [re.sub(r"#.*", lambda comment: " " * len(comment[0]), between)]
            code += [self.text[scalar.start : scalar.end]]
            position = scalar.end
        self._code = "".join(code)
        """The text with spaces in place of its comments."""

    def _node(self, event: Any, stream: Iterator[Any]) -> _Node:
        node = _Node(event.start_mark.index, event.end_mark.index)
        if isinstance(event, events.AliasEvent):
            if event.anchor not in self._anchors:
                raise AnchorLost(event.anchor)
            node.anchor = self._anchors[event.anchor]
            return node
        if event.anchor:
            self._anchors[event.anchor] = node
        if isinstance(event, events.ScalarEvent):
            node.text = event.value
            if node.end > node.start:
                node.end = node.start + len(self.text[node.start : node.end].rstrip())
                self._scalars.append(node)
            return node
        node.is_map, node.is_flow = isinstance(event, events.MappingStartEvent), event.flow_style
        while not isinstance(event := next(stream), events.CollectionEndEvent):
            child = self._node(event, stream)
            if child.start == child.end and node.is_map and len(node.children) % 2:
                # The parser places a value that is left out at the next token.
                colon = re.compile(r" *:?").match(self.text, node.children[-1].end)
                child.start = child.end = colon.end() if colon else child.end
            node.children.append(child)
        node.end = event.end_mark.index if node.is_flow else node.children[-1].end
        return node

    def _find(self, path: FieldPath) -> _Entry | None:
        entry: _Entry | None = self._documents[int(path[0])]
        for step in path[1:]:
            entry = _entry(entry.value, step) if entry else None
        return entry

    def _start(self, entry: _Entry) -> int:
        """Return where the entry starts, which for an item of a block is at its dash."""
        parent = entry.parent
        if parent.is_map or parent.is_flow or not parent.end:
            return entry.first.start
        return self._code.rindex("-", 0, entry.first.start)

    def _column(self, position: int) -> int:
        return position - self.text.rfind("\n", 0, position) - 1

    def _splice_empty(self, path: FieldPath, collection: _Node) -> None:
        entry = self._find(path)
        if entry and entry.value is collection:
            self._replace(entry, {} if collection.is_map else [])
        else:
            # It was reached through an alias or a merge.
            anchor = re.compile(r"(&\S+)?").match(self.text, collection.start)
            empty = " {}" if collection.is_map else " []"
            self._splice(anchor.end() if anchor else 0, collection.end, empty)

    def _replace(self, entry: _Entry, value: object) -> None:
        node, anchor = entry.value, re.compile(r"&\S+").match(self.text, entry.value.start)
        if entry.parent.is_flow or not entry.parent.is_map or anchor:
            name = f"{anchor[0]} " if anchor else ""
            self._splice(node.start, node.end, name + json.dumps(value))
        else:
            block = _block(str(entry.first.text), value, self._column(entry.first.start))
            # A comment that stayed at the end of several lines could become part of a text.
            end = self.text.index("\n", node.end) if "\n" in block.strip() else node.end
            self._splice(entry.first.start, end, block.strip())

    def _append(self, parent: _Node, key: str, value: object) -> None:
        end = parent.children[-1].end
        if parent.is_flow:
            self._splice(end, end, f", {json.dumps(key)}: {json.dumps(value)}")
        else:
            end = self.text.index("\n", end) + 1
            self._splice(end, end, _block(key, value, self._column(parent.children[0].start)))

    def _comment_lines(self, start: int, end: int, indent: int) -> str:
        pairs = zip(
            self.text[start:end].split("\n"), self._code[start:end].split("\n"), strict=True
        )
        comments = (line[len(code.rstrip()) :].strip() for line, code in pairs)
        return "".join(f"{' ' * indent}{each}\n" for each in comments if each)

    def _splice(self, start: int, end: int, new: str, *, with_comments: bool = True) -> None:
        """Replace a span. The comments that were in it go above its first line."""
        line = start - self._column(start)
        indent = len(self.text[line:start]) - len(self.text[line:start].lstrip())
        comments = self._comment_lines(start, end, indent) if with_comments else ""
        self._read(self.text[:line] + comments + self.text[line:start] + new + self.text[end:])


def _target(node: _Node) -> _Node:
    return node.anchor or node


def _entry(node: _Node, step: str | int) -> _Entry | None:
    node = _target(node)
    if not node.is_map:
        items = node.children[step : step + 1] if isinstance(step, int) else []
        return _Entry(node, items[0], items[0]) if items else None
    pairs = {
        key.text: (key, value)
        for key, value in zip(node.children[::2], node.children[1::2], strict=True)
    }
    if step in pairs:
        return _Entry(node, *pairs[str(step)])
    if "<<" not in pairs:
        return None
    merged = _target(pairs["<<"][1])
    found = (_entry(each, step) for each in ([merged] if merged.is_map else merged.children))
    return next(filter(None, found), None)


def _documents_in(parent: _Node) -> Iterator[_Entry]:
    for node in parent.children:
        kind, items = _entry(node, "kind"), _entry(node, "items")
        if kind and kind.value.text == "List" and items:
            yield from _documents_in(items.value)
        elif node.is_map:
            yield _Entry(parent, node, node)
        else:
            yield from _documents_in(node)


def _block(key: str, value: object, indent: int) -> str:
    return textwrap.indent(write_documents([{key: value}]).removesuffix("...\n"), " " * indent)
