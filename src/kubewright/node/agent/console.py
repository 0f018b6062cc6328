"""Log to the machine's console, which an operator can read when nothing else works.

Machines outlive releases, so the form of these lines may not change.
"""

from __future__ import annotations

import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from kubewright.errors import KubewrightError, TemporaryError
from kubewright.node.init.interface import Failure

_PREFIX = "kubewright: "
FAILS, RECOVERS = "FAILED ", "RUNNING "
_Result = TypeVar("_Result")
# IAM roles and policies take seconds to work, so the first refusals mean nothing.
_FAILURES_TOLERATED = 5


def log(*lines: str) -> None:
    """Write to the journal and to the console."""
    text = "".join(f"{_PREFIX}{one[:500]}\n" for line in lines for one in line.splitlines())
    sys.stderr.write(text)
    with suppress(OSError), Path("/dev/console").open("a") as console:
        console.write(text)


def error_text(error: Exception) -> str:
    return (
        error.message if isinstance(error, KubewrightError) else f"{type(error).__name__}: {error}"
    )


def retry_forever(what: str, work: Callable[[], _Result]) -> _Result:
    """Retry until `work` succeeds, since nobody is there to start it again.

    Log a lasting failure.
    """
    logged, failures = "", 0
    while True:
        try:
            result = work()
        except Exception as error:
            failures += not isinstance(error, TemporaryError)
            if failures == _FAILURES_TOLERATED + 1 or error_text(error) != logged:
                logged = error_text(error)
                heading = [f"{FAILS}agent"] if failures > _FAILURES_TOLERATED else []
                log(*heading, f"waits to {what}: {logged}")
            time.sleep(min(2 + 2 * failures, 60))
        else:
            if failures > _FAILURES_TOLERATED:
                log(f"{RECOVERS}agent")
            return result


def agent_lines(console_output: str) -> list[str]:
    """Return what the agent has logged, out of all that a console shows."""
    parts = (line.partition(_PREFIX) for line in console_output.splitlines())
    return ["".join(filter(str.isprintable, text)) for _, prefix, text in parts if prefix]


def first_failure(lines: list[str]) -> Failure | None:
    """Return the first daemon that has failed and not recovered, with what was logged of it."""
    failing: dict[str, list[str]] = {}
    current: list[str] = []
    for line in lines:
        if line.startswith(FAILS):
            failing[line.removeprefix(FAILS)] = current = []
        elif line.startswith(RECOVERS):
            failing.pop(line.removeprefix(RECOVERS), None)
            current = []
        else:
            current.append(line)
    return next((Failure(name, "\n".join(logged)) for name, logged in failing.items()), None)
