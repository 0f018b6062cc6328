"""Time, behind an object that tests can replace, and the one way to wait."""

from __future__ import annotations

import time
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from datetime import UTC, datetime
from typing import Any, cast

from kubewright.errors import DeadlineExceeded, TemporaryError

_LONGEST_PAUSE = 5


class Clock:
    def now(self) -> datetime:
        return datetime.now(UTC)

    def monotonic(self) -> float:
        return time.monotonic()

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds)


Task = Iterator[float]
"""Work that can go on beside other work. It yields the seconds until it wants to continue."""


def finish(task: Task, clock: Clock) -> None:
    with closing(cast(Generator[float, None, None], task)):
        for pause in task:
            clock.sleep(pause)


def wait_until(pending_reason: Callable[[], str | None], *, clock: Clock, **how: Any) -> None:
    finish(until(pending_reason, clock=clock, **how), clock)


def until(
    pending_reason: Callable[[], str | None],
    *,
    goal: str,
    timeout: float,
    clock: Clock,
    interval: float = 0.1,
    report: Callable[[str], None] = lambda reason: None,
    fix: str = "",
) -> Task:
    """Poll until `pending_reason` returns nothing. A temporary error counts as a reason to wait."""
    started = clock.monotonic()
    reported = None
    while True:
        try:
            reason = pending_reason()
        except TemporaryError as error:
            reason = error.message
        if not reason:
            return
        if reason != reported:
            report(reason)
            reported = reason
        waited = clock.monotonic() - started
        if waited >= timeout:
            raise DeadlineExceeded(f"Waited {timeout:g}s for {goal}: {reason}", fix=fix)
        # A short wait must end promptly; a long one need not keep the other side busy.
        yield min(
            max(interval, waited / 20 if waited > 20 else 0), _LONGEST_PAUSE, timeout - waited
        )
