"""A manifest's text while it is being converted, with the changes made so far."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from kubewright.errors import FieldPath, Problem
from kubewright.spec.document import Document
from kubewright.spec.loader import parse
from kubewright.spec.yaml.editor import YamlText

LABEL = "<converted>"
"""The name by which problems refer to the converted text."""


@dataclass(frozen=True)
class Change:
    subject: str
    action: str
    reason: str
    consequence: str

    def __str__(self) -> str:
        return (
            f"{self.subject}: {self.action}\n"
            f"  Reason: {self.reason}\n  Consequence: {self.consequence}"
        )


class WorkingCopy:
    """A path starts with the index of a document."""

    def __init__(self, text: str) -> None:
        self.yaml = YamlText(text)
        self.changes: list[Change] = []
        self._parsed: tuple[str, list[Document]] = ("", [])

    @property
    def documents(self) -> list[Document]:
        if self._parsed[0] != self.yaml.text:
            self._parsed = self.yaml.text, parse(self.yaml.text.encode(), LABEL)
        return self._parsed[1]

    def indexes(self, kind: str) -> list[int]:
        return [index for index, each in enumerate(self.documents) if each.kind == kind]

    def get(self, path: FieldPath) -> Any:
        found: Any = self.documents[int(path[0])].data
        with suppress(LookupError, TypeError):
            for step in path[1:]:
                found = found[step]
            return found
        return None

    def subject(self, path: FieldPath) -> str:
        document = self.documents[int(path[0])]
        field = Problem("", path=path[1:]).field
        return ": ".join(filter(None, [f"{document.kind} {document.name}".strip(), field]))
