"""Cache, from run to run, the replies that depend on nothing but the request and the code.

Two of the three processes that a plan starts are asked only for such replies, and loading the code
to work them out would take longer than all else that they do.
"""

from __future__ import annotations

import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from kubewright.files import write_atomically

Answer = Callable[[str, bytes], bytes | None]
"""From a method and its request to the reply, or to None if the method is not served."""


class Slot:
    """A cache entry. It may be lost at any time, and an unusable directory is no error."""

    def __init__(self, directory: Path, key: bytes) -> None:
        self._digest = hashlib.sha256(key).hexdigest().encode()
        # At most 4,096 files: an entry takes the place of any other whose digest starts alike.
        self._file = directory / self._digest[:3].decode()

    def read(self) -> bytes | None:
        with suppress(OSError):
            if (content := self._file.read_bytes()).startswith(self._digest):
                return content.removeprefix(self._digest)
        return None

    def write(self, content: bytes) -> None:
        with suppress(OSError):
            write_atomically(self._file, self._digest + content)


def remembering(answer: Answer, directory: Path, code: str) -> Answer:
    """Return a handler whose replies are cached.

    `code` must differ whenever the provider's code does.
    """

    def remembered(method: str, request: bytes) -> bytes | None:
        is_schema = method.startswith("Get")
        if not is_schema and not method.startswith("Validate"):
            return answer(method, request)
        slot = Slot(directory, f"{code}\0{method}\0".encode() + request)
        if (content := slot.read()) is not None:
            return content
        reply = answer(method, request)
        # A verdict that is not empty may quote the configuration.
        if reply is not None and (is_schema or not reply):
            slot.write(reply)
        return reply

    return remembered
