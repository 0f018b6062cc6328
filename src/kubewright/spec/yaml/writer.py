"""Write plain data as YAML that means the same to every reader."""

import io
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from ruamel.yaml import YAML, events
from ruamel.yaml.tag import Tag

from kubewright.spec.document import spell

# Generous on purpose: everything that YAML 1.1 or 1.2 could take for another type.
_NOT_TEXT = re.compile(
    r"|~|<<|=|y|n|yes|no|on|off|true|false|null|[-+]?\.(inf|nan)|[-+.0-9][-+.:_ 0-9a-fotxz]*",
    re.IGNORECASE,
)


def write_documents(documents: Iterable[Mapping[str, Any]]) -> str:
    stream: list[Any] = [events.StreamStartEvent()]
    for document in documents:
        stream += [events.DocumentStartEvent(), *_events(document), events.DocumentEndEvent()]
    stream.append(events.StreamEndEvent())
    yaml, text = YAML(pure=True), io.StringIO()
    yaml.width = sys.maxsize
    yaml.emit(stream, text)
    return text.getvalue()


def _events(value: Any) -> Iterator[Any]:
    if isinstance(value, Mapping):
        yield events.MappingStartEvent(None, None, True, flow_style=False)
        for key, item in value.items():
            yield from _events(key)
            yield from _events(item)
        yield events.MappingEndEvent()
    elif isinstance(value, list | tuple):
        yield events.SequenceStartEvent(None, None, True, flow_style=False)
        for item in value:
            yield from _events(item)
        yield events.SequenceEndEvent()
    else:
        text = "null" if value is None else spell(value)
        style = _style(text) if isinstance(value, str) else None
        yield events.ScalarEvent(None, Tag(), (True, True, True), text, style=style)


def _style(text: str) -> str | None:
    """Return how to quote a string.

    None leaves the choice to the emitter, which quotes what YAML's syntax requires.
    """
    if text.isprintable():
        return '"' if _NOT_TEXT.fullmatch(text) else None
    is_block = text.replace("\n", "").isprintable() and not text[0].isspace()
    return "|" if is_block and not text.endswith("\n\n") else '"'
