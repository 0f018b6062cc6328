"""Show progress on stderr, as plain lines or, on a terminal, live."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from kubewright.cli.ui.output import note, warn
from kubewright.events import Event, Finished, Listener, Notice, Started, Waiting


@contextmanager
def progress() -> Iterator[Listener]:
    if not sys.stderr.isatty():
        yield Lines()
        return
    from kubewright.cli.ui.live import Live

    with Live() as live:
        yield live


class Lines:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._started: dict[str, float] = {}

    def __call__(self, event: Event) -> None:
        with self._lock:
            match event:
                case Started(step):
                    self._started[step] = time.monotonic()
                    note(f"{step} ...")
                case Waiting(step, reason):
                    note(f"{step}: {reason}")
                case Finished(step, ok):
                    now = time.monotonic()
                    seconds = now - self._started.pop(step, now)
                    note(f"{step}: {'done' if ok else 'failed'} after {seconds:.1f}s")
                case Notice(text, warning):
                    (warn if warning else note)(text)
