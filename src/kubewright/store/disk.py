"""A store's files in a directory."""

from __future__ import annotations

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from kubewright.errors import KubewrightError
from kubewright.files import write_atomically
from kubewright.store.blobs import Blob


class DiskBlobs:
    def __init__(self, root: Path) -> None:
        self._root = root

    def read(self, path: str) -> Blob | None:
        with self._explained("read"), suppress(FileNotFoundError, IsADirectoryError):
            return Blob((self._root / path).read_bytes())
        return None

    def write(self, path: str, content: bytes) -> None:
        with self._alone():
            self._put(path, content)

    def create(self, path: str, content: bytes) -> bool:
        with self._alone():
            if self.read(path) is not None:
                return False
            self._put(path, content)
            return True

    def replace(self, path: str, content: bytes, seen: Blob) -> bool:
        with self._alone():
            if self.read(path) != seen:
                return False
            self._put(path, content)
            return True

    def remove(self, path: str) -> None:
        with self._alone():
            (self._root / path).unlink(missing_ok=True)
            # As in a bucket, a directory lasts only while it holds a file.
            with suppress(OSError):
                for directory in Path(path).parents[:-1]:
                    (self._root / directory).rmdir()

    def files(self, directory: str) -> list[str]:
        with self._explained("read"):
            return sorted(
                Path(parent, name).relative_to(self._root).as_posix()
                for parent, _, names in os.walk(self._root / directory)
                for name in names
            )

    def directories(self) -> list[str]:
        with self._explained("read"), suppress(FileNotFoundError):
            return sorted(entry.name for entry in self._root.iterdir() if entry.is_dir())
        return []

    def _put(self, path: str, content: bytes) -> None:
        for directory in reversed(Path(path).parents[:-1]):
            (self._root / directory).mkdir(mode=0o700, exist_ok=True)
        write_atomically(self._root / path, content)

    @contextmanager
    def _alone(self) -> Iterator[None]:
        """Keep other writers out for one write. Locking the directory itself leaves no file."""
        with self._explained("write to"):
            self._root.mkdir(mode=0o700, parents=True, exist_ok=True)
            descriptor = os.open(self._root, os.O_RDONLY)
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX)
                yield
            finally:
                os.close(descriptor)

    @contextmanager
    def _explained(self, action: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise KubewrightError(
                f"Cannot {action} the state store file://{self._root}: "
                f"{error.strerror}: {error.filename or self._root}",
                fix="Check that path, or choose another store with --state.",
            ) from error
