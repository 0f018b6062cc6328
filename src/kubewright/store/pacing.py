"""Keep to Google Cloud Storage's limit of one write a second for each object."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from kubewright.clock import Clock

_INTERVAL = 1.05


class WritePacer:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._locks: dict[str, threading.Lock] = {}
        self._written: dict[str, float] = {}

    @contextmanager
    def writing(self, url: str) -> Iterator[None]:
        """Wait until a second has passed since the last write of this object ended."""
        with self._locks.setdefault(url, threading.Lock()):
            if url in self._written:
                self._clock.sleep(max(self._written[url] + _INTERVAL - self._clock.monotonic(), 0))
            try:
                yield
            finally:
                self._written[url] = self._clock.monotonic()
