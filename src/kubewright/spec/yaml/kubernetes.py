"""Read YAML that is meant for Kubernetes or Helm. There may be much of it, so libyaml parses it.

The library's own loader keeps the last of two equal keys, expands aliases without bound, and quotes
the text in its errors.
"""

import json
import re
from collections.abc import Iterator
from typing import Any, NoReturn

import yaml

from kubewright.errors import Invalid
from kubewright.spec.yaml.hints import pasted_hint
from kubewright.spec.yaml.limits import MAX_CHARACTERS, MAX_VALUES, TOO_LARGE
from kubewright.spec.yaml.origin import Origin
from kubewright.spec.yaml.scalars import NOT_TEXT, typed

# The schemas in CRDs nest far deeper than a cluster's manifest does.
MAX_DEPTH = 200

_CORE = "tag:yaml.org,2002:"
_TEXT_TAGS = ("!", f"{_CORE}str", f"{_CORE}binary", f"{_CORE}timestamp")
_OTHER_TYPES = ("int", "float", "bool", "null", "map", "seq", "merge")
_TAGS = {*_TEXT_TAGS, *(_CORE + name for name in _OTHER_TYPES)}
_NULLS = {"", "~", "null", "Null", "NULL"}
_SURROGATE_PAIR = re.compile(rb"(?i)(?<!\\)((?:\\\\)*)(\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2})")
_LINES_SEARCHED = 3
_LOST_SEPARATOR = "If another object starts there, put a line with --- before it."


class TooLarge(Invalid):
    """The aliases stand for more than the limits allow."""


def read_all(content: str | bytes, origin: Origin = Origin.ACCEPTED) -> list[Any]:
    """Return the documents that are not empty, as JSON data."""
    try:
        content = _without_surrogates(content.encode() if isinstance(content, str) else content)
        reader = _Reader(yaml.parse(content, yaml.CSafeLoader), origin)
        documents = [each for each in reader.documents() if each is not None]
    except yaml.MarkedYAMLError as error:
        # The library's own text quotes the line, which may hold a secret.
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        fix = _syntax_fix(content.encode() if isinstance(content, str) else content, line)
        raise Invalid(f"is not valid YAML on line {line}: {error.problem}", fix) from None
    except (yaml.reader.ReaderError, UnicodeError) as error:
        reason = getattr(error, "reason", "")
        raise Invalid(f"is not UTF-8 text: {reason}", "Save it as UTF-8.") from None
    # Each use of an alias gets a copy of its own.
    return list(json.loads(json.dumps(documents))) if reader.aliased_values else documents


def _without_surrogates(content: bytes) -> bytes:
    """Join the surrogate pairs by which JSON escapes an emoji, and which libyaml refuses."""
    if not _SURROGATE_PAIR.search(content):
        return content
    try:
        json.loads(content)
    except (ValueError, RecursionError):
        return content
    return _SURROGATE_PAIR.sub(lambda m: m[1] + json.loads(b'"%s"' % m[2]).encode(), content)


def _syntax_fix(content: bytes, line: int) -> str:
    if hint := pasted_hint(content, max(line - _LINES_SEARCHED, 1), line):
        return hint
    if re.match(rb" *\t", b"".join(content.splitlines()[line - 1 : line])):
        return "Use spaces, not tabs."
    return "Check the indentation, quotes and brackets."


class _Reader:
    """Builds data from the parser's events. The limits count only what aliases add."""

    def __init__(self, events: Iterator[Any], origin: Origin) -> None:
        self.aliased_values = self._aliased_characters = 0
        self._events, self._origin = events, origin
        # An installed release must stay readable, and Helm's own limit is higher than ours.
        self._slack = 8 if origin is Origin.ACCEPTED else 1
        self._anchors: dict[str, tuple[Any, int, int, int]] = {}
        self._values = self._characters = self._deepest = 0

    def documents(self) -> Iterator[Any]:
        for event in self._events:
            if isinstance(event, yaml.DocumentStartEvent):
                self._anchors.clear()
                yield self._node(next(self._events), 0)

    def _node(self, event: Any, depth: int) -> Any:
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event, depth)
        if event.tag and event.tag not in _TAGS:
            _refuse(event, "has a YAML tag", "Remove it, or quote a value that starts with !.")
        if not event.anchor:
            return self._value(event, depth)
        values, characters, deepest = self._values, self._characters, self._deepest
        self._deepest = depth
        value = self._value(event, depth)
        size = self._values - values, self._characters - characters, self._deepest - depth
        self._anchors[event.anchor] = (value, *size)
        self._deepest = max(self._deepest, deepest)
        return value

    def _value(self, event: Any, depth: int) -> Any:
        self._values += 1
        if isinstance(event, yaml.ScalarEvent):
            self._characters += len(event.value)
            return _scalar(event)
        self._descend(event, depth + 1)
        if isinstance(event, yaml.MappingStartEvent):
            return self._map(depth + 1)
        items = []
        while not isinstance(child := next(self._events), yaml.SequenceEndEvent):
            items.append(self._node(child, depth + 1))
        return items

    def _map(self, depth: int) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        repeated: dict[str, Any] = {}
        while not isinstance(event := next(self._events), yaml.MappingEndEvent):
            key, value = self._node(event, depth), self._node(next(self._events), depth)
            if key == "<<" and not getattr(event, "style", ""):
                merged |= _merged(event, value)
                continue
            if isinstance(key, dict | list):
                fix = "Quote the value, or fill in the template, if it holds {{ }}."
                _refuse(event, "has a map or a list as a key", fix)
            if (key := key if isinstance(key, str) else json.dumps(key)) in own:
                repeated.setdefault(key, event)
            own[key] = value
        if repeated:
            self._check_repeated(repeated, depth)
        return merged | own if merged else own

    def _check_repeated(self, repeated: dict[str, Any], depth: int) -> None:
        key, event = next(iter(repeated.items()))
        if self._origin is Origin.USER:
            fix = f"{_LOST_SEPARATOR} Otherwise, keep" if depth == 1 else "Keep"
            _refuse(event, f"repeats the key {key}", f"{fix} one of the two.")
        if self._origin is Origin.CHART and depth == 1 and {"kind", "metadata"} <= repeated.keys():
            _refuse(event, f"repeats the key {key}", _LOST_SEPARATOR)

    def _alias(self, event: Any, depth: int) -> Any:
        if event.anchor not in self._anchors:
            fix = "Define it earlier in the same document, or quote a value that starts with *."
            _refuse(event, "has an alias with no finished anchor", fix)
        value, values, characters, height = self._anchors[event.anchor]
        self._descend(event, depth + height)
        self._values += values
        self._characters += characters
        self.aliased_values += values
        self._aliased_characters += characters
        if (
            self.aliased_values > MAX_VALUES * self._slack
            or self._aliased_characters > MAX_CHARACTERS * self._slack
        ):
            message = f"{TOO_LARGE}, on line {event.start_mark.line + 1}"
            raise TooLarge(message, "Use fewer aliases, or split the file.")
        return value

    def _descend(self, event: Any, depth: int) -> None:
        if depth > MAX_DEPTH:
            fix = "Flatten it, or look for unclosed brackets."
            _refuse(event, f"is nested more than {MAX_DEPTH} levels deep", fix)
        self._deepest = max(self._deepest, depth)


def _scalar(event: Any) -> Any:
    text = event.value
    if event.tag in _TEXT_TAGS or (event.style and not event.tag):
        return text
    if text in _NULLS:
        return None
    return typed(text) if NOT_TEXT.match(text) else text


def _merged(event: Any, value: Any) -> dict[str, Any]:
    """Return the entries that a merge key brings. In a list of maps, the earlier map wins."""
    sources = value if isinstance(value, list) else [value]
    if not all(isinstance(each, dict) for each in sources):
        _refuse(event, "merges something other than a map", "Give << an alias of a map.")
    return {key: item for source in reversed(sources) for key, item in source.items()}


def _refuse(event: Any, message: str, fix: str) -> NoReturn:
    raise Invalid(f"{message} on line {event.start_mark.line + 1}", fix)
