"""The events by which the library reports progress. The library itself never prints."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass


@dataclass(frozen=True)
class Started:
    step: str


@dataclass(frozen=True)
class Waiting:
    """A started step is held up. Sent only when the reason changes."""

    step: str
    reason: str


@dataclass(frozen=True)
class Finished:
    step: str
    ok: bool


@dataclass(frozen=True)
class Notice:
    text: str
    warning: bool = False


Event = Started | Waiting | Finished | Notice
Listener = Callable[[Event], None]
"""Called from any thread: steps run in parallel."""


def ignore(event: Event) -> None:
    """Discard an event, for callers that want no progress."""


@contextmanager
def step(listener: Listener, title: str) -> Iterator[Callable[[str], None]]:
    """Report a step's start and end. Yields a function that reports what it is waiting for."""
    listener(Started(title))
    ok = False
    try:
        yield lambda reason: listener(Waiting(title, reason))
        ok = True
    finally:
        listener(Finished(title, ok))
