"""Build a tree of nodes from YAML events, within limits.

The library's own loader would forget how a scalar was spelled, stop at the first repeated key and
expand aliases without bound.
"""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ruamel.yaml import events

from kubewright.spec.document import spell
from kubewright.spec.yaml.limits import MAX_CHARACTERS, MAX_VALUES, TOO_LARGE
from kubewright.spec.yaml.scalars import NOT_TEXT, Unquoted

MAX_DEPTH = 64

_CORE_TAG = re.compile(r"!|tag:yaml\.org,2002:(str|int|float|bool|null|map|seq|merge)")
_NUMBER = re.compile(r"-?[0-9]{1,30}(\.[0-9]+(e[-+][0-9]+)?)?")
_WORDS = {"true": True, "false": False} | dict.fromkeys(("", "~", "null", "Null", "NULL"))


class Unreadable(Exception):
    def __init__(self, message: str, fix: str, line: int) -> None:
        super().__init__(message)
        self.message = message
        self.fix = fix
        self.line = line


@dataclass(frozen=True)
class Scalar:
    line: int
    text: str
    bare: bool

    @property
    def value(self) -> str | int | float | bool | None:
        """The scalar's value: a number or a boolean only if that gives the same text back, unlike
        1.30 or 007.
        """
        if self.bare and self.text in _WORDS:
            return _WORDS[self.text]
        if self.bare and _NUMBER.fullmatch(self.text):
            number = float(self.text) if "." in self.text else int(self.text)
            if math.isfinite(number) and spell(number) == self.text:
                return number
        return Unquoted(self.text) if self.bare and NOT_TEXT.match(self.text) else self.text


@dataclass(frozen=True)
class Collection:
    line: int
    is_map: bool
    children: list["Node"]
    """A list's items, or a map's keys and values in turn."""
    height: int


Node = Scalar | Collection


class TreeBuilder:
    """Builds one file's documents. Aliases count towards the limits as what they stand for."""

    def __init__(self, stream: Iterator[Any]) -> None:
        self.line = 1
        self._stream = stream
        self._anchors: dict[str, tuple[Node, int, int]] = {}
        self._values = 0
        self._characters = 0

    def roots(self) -> Iterator[Node]:
        for event in self._stream:
            if isinstance(event, events.DocumentStartEvent):
                self._anchors.clear()
                yield self._node(next(self._stream), 0)

    def _node(self, event: Any, depth: int) -> Node:
        self.line = line = event.start_mark.line + 1
        if isinstance(event, events.AliasEvent):
            return self._alias(str(event.anchor), depth)
        tag = event.tag
        if tag and not _CORE_TAG.fullmatch(tag):
            fix = "Remove the tag, or quote a value that starts with !."
            raise Unreadable("YAML tags are not supported", fix, line)
        values, characters = self._values, self._characters
        node: Node
        if isinstance(event, events.ScalarEvent):
            self._spend(1, len(event.value), depth)
            bare = not tag.endswith(("!", ":str")) if tag else not event.style
            node = Scalar(line, _join_surrogates(event.value), bare)
        else:
            self._spend(1, 0, depth + 1)
            children = []
            while not isinstance(child := next(self._stream), events.CollectionEndEvent):
                children.append(self._node(child, depth + 1))
            height = 1 + max(map(_height, children), default=0)
            node = Collection(line, isinstance(event, events.MappingStartEvent), children, height)
        if event.anchor:
            size = self._values - values, self._characters - characters
            self._anchors[event.anchor] = (node, *size)
        return node

    def _alias(self, name: str, depth: int) -> Node:
        if name not in self._anchors:
            message = "this alias has no finished anchor before it in the same document"
            raise Unreadable(message, "Define it, or quote a value that starts with *.", self.line)
        node, values, characters = self._anchors[name]
        self._spend(values, characters, depth + _height(node))
        return node

    def _spend(self, values: int, characters: int, depth: int) -> None:
        self._values += values
        self._characters += characters
        if depth > MAX_DEPTH:
            message = f"is nested more than {MAX_DEPTH} levels deep"
            raise Unreadable(message, "Flatten it, or look for unclosed brackets.", self.line)
        if self._values > MAX_VALUES or self._characters > MAX_CHARACTERS:
            raise Unreadable(TOO_LARGE, "Use fewer aliases, or split the file.", self.line)


def _height(node: Node) -> int:
    return node.height if isinstance(node, Collection) else 0


def _join_surrogates(text: str) -> str:
    # JSON escapes an emoji as two halves, which the YAML scanner leaves apart.
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16")
