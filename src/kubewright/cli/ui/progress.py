"""Show progress on stderr, as plain lines or, on a terminal, live."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from kubewright.cli.ui.output import note, warn
from kubewright.events import Event, Finished, Listener, Notice, Started, Waiting

_SLOW_SECONDS = 30


@contextmanager
def progress(*, verbose: bool = False) -> Iterator[Listener]:
    if verbose or not sys.stderr.isatty():
        lines, ended = Lines(verbose=verbose), threading.Event()

        def watch() -> None:
            while not ended.wait(_SLOW_SECONDS):
                lines.report_slow_steps()

        threading.Thread(target=watch, daemon=True).start()
        try:
            yield lines
        finally:
            ended.set()
        return
    from kubewright.cli.ui.live import Live

    with Live() as live:
        yield live


class Lines:
    """One line for each step, when it ends. A slow one also says what it is waiting for."""

    def __init__(self, *, verbose: bool = False) -> None:
        self._lock, self._verbose = threading.Lock(), verbose
        self._started: dict[str, float] = {}
        self._reasons: dict[str, str] = {}

    def __call__(self, event: Event) -> None:
        with self._lock:
            match event:
                case Started(step):
                    self._started[step] = time.monotonic()
                    if self._verbose:
                        note(f"{step} ...")
                case Waiting(step, reason):
                    self._reasons[step] = reason
                    if self._verbose:
                        note(f"{step}: {reason}")
                case Finished(step, ok):
                    now = time.monotonic()
                    seconds = now - self._started.pop(step, now)
                    self._reasons.pop(step, None)
                    note(f"{step}: {'done' if ok else 'failed'} after {seconds:.1f}s")
                case Notice(text, warning):
                    (warn if warning else note)(text)

    def report_slow_steps(self) -> None:
        with self._lock:
            for step, started in self._started.items():
                if (seconds := time.monotonic() - started) >= _SLOW_SECONDS:
                    reason = f": {self._reasons[step]}" if step in self._reasons else ""
                    note(f"{step}: still running after {seconds:.0f}s{reason}")
