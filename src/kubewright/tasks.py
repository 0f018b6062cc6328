"""Tasks that take turns on one thread, so that their work is the same on any clock."""

from __future__ import annotations

from collections.abc import Generator, Iterable
from typing import cast

from kubewright.clock import Clock, Task


class TaskPool:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._due: dict[Task, float] = {}

    def __len__(self) -> int:
        return len(self._due)

    def add(self, task: Task) -> None:
        self._due[task] = self._clock.monotonic()

    def until_one_ends(self) -> Task:
        count = len(self._due)
        while True:
            for task, due in list(self._due.items()):
                if due <= self._clock.monotonic():
                    self._advance(task)
            if len(self._due) < count:
                return
            yield max(min(self._due.values()) - self._clock.monotonic(), 0.001)

    def close(self) -> None:
        for task in self._due:
            cast(Generator[float, None, None], task).close()

    def _advance(self, task: Task) -> None:
        pause = next(task, None)
        if pause is None:
            del self._due[task]
        else:
            self._due[task] = self._clock.monotonic() + pause


def together(tasks: Iterable[Task], clock: Clock) -> Task:
    """Run the tasks side by side. The first failure ends them all."""
    pool = TaskPool(clock)
    for task in tasks:
        pool.add(task)
    try:
        while pool:
            yield from pool.until_one_ends()
    finally:
        pool.close()
