"""What the store needs from a directory or a bucket."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Protocol

from kubewright.errors import KubewrightError


class NoBucket(KubewrightError):
    """The store's bucket does not exist."""


@dataclass(frozen=True, repr=False)
class Blob:
    """A file as it was read. It has no repr because it may hold keys."""

    content: bytes
    version: Any = None


class Blobs(Protocol):
    """Files under one root. Paths are relative and use slashes. Every write is atomic."""

    def read(self, path: str) -> Blob | None: ...

    def write(self, path: str, content: bytes) -> None: ...

    def create(self, path: str, content: bytes) -> bool:
        """Write only if there is no such file."""

    def replace(self, path: str, content: bytes, seen: Blob) -> bool:
        """Write only if the file is still as it was seen."""

    def remove(self, path: str) -> None:
        """Remove a file. One that is already gone is no error."""

    def files(self, directory: str) -> list[str]:
        """Return the path of every file under a directory, at any depth, sorted."""

    def directories(self) -> list[str]:
        """Return the names of the directories at the root, sorted."""
