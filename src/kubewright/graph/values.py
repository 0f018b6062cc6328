"""What a resource's attributes can hold, beside plain values, lists and groups of attributes."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Ref:
    """Another resource's id or, if named, another of its attributes."""

    kind: str
    name: str
    attribute: str = ""

    def __str__(self) -> str:
        return f"({self.kind} {self.name})"


@dataclass(frozen=True)
class Content:
    """A file's text, which a plan does not show."""

    text: str = field(repr=False)
    gzipped: bool = False

    def __str__(self) -> str:
        data = self.text.encode()
        form = ", gzipped" if self.gzipped else ""
        return f"({len(data)} bytes, {hashlib.sha256(data).hexdigest()[:12]}{form})"


class Map(dict[str, str]):
    """Keys that the user chooses, such as tags."""


class Json(dict[str, Any]):
    """A document that the cloud takes as JSON text."""
