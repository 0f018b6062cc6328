"""Report an unexpected exception as one line, and write its traceback to a private log."""

from __future__ import annotations

import sys
import tempfile
import textwrap
import threading
import traceback
from collections.abc import Iterator

from kubewright.version import __version__

# Their messages hold only names from the code. Any other may quote a value, and so a secret.
_SAFE_TO_QUOTE = (AttributeError, ImportError, NameError)


def report(error: BaseException) -> str:
    """Write the log, and return the line to show in place of the traceback."""
    line = f"Kubewright failed unexpectedly with {type(error).__name__}."
    header = f"Kubewright {__version__}, Python {sys.version} on {sys.platform}\n\n"
    try:
        # This creates the file with mode 0600.
        with tempfile.NamedTemporaryFile(prefix="kubewright-", suffix=".log", delete=False) as log:
            log.write("".join([header, *_tracebacks(error, set())]).encode(errors="replace"))
    except OSError as failure:
        return f"{line} Its log could not be written: {failure.strerror}."
    return f"{line} To report this bug, attach {log.name}"


class Hooks:
    """Takes over the three places where Python itself would print a traceback."""

    def __init__(self) -> None:
        self.crashed = False
        self.stream = sys.stderr
        sys.excepthook = lambda kind, error, frames: self._uncaught(error)
        threading.excepthook = lambda failure: self._uncaught(failure.exc_value)
        sys.unraisablehook = lambda failure: self._show("Warning", failure.exc_value)

    def _uncaught(self, error: BaseException | None) -> None:
        self.crashed = True
        self._show("Error", error)

    def _show(self, level: str, error: BaseException | None) -> None:
        if error is not None and not isinstance(error, KeyboardInterrupt):
            self.stream.write(f"{level}: {report(error)}\n")
            self.stream.flush()


def _tracebacks(error: BaseException, seen: set[int]) -> Iterator[str]:
    """Format an exception with its causes and members, without messages, notes or locals."""
    seen.add(id(error))
    if (cause := error.__cause__ or error.__context__) is not None and id(cause) not in seen:
        yield from _tracebacks(cause, seen)
        yield "\nThat led to:\n\n"
    yield "Traceback (most recent call last):\n"
    yield from traceback.format_tb(error.__traceback__)
    message = str(error) if isinstance(error, _SAFE_TO_QUOTE) else "(message withheld)"
    yield f"{type(error).__module__}.{type(error).__qualname__}: {message}\n"
    for member in error.exceptions if isinstance(error, BaseExceptionGroup) else ():
        yield textwrap.indent("".join(_tracebacks(member, seen)), "    ")
