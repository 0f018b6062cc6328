"""Show progress on a terminal: a spinner for each running step, below the finished ones."""

import threading
from typing import Self

from rich.console import Console
from rich.progress import Progress, SpinnerColumn, TaskID, TextColumn, TimeElapsedColumn
from rich.table import Column
from rich.text import Text

from kubewright.events import Event, Finished, Notice, Started, Waiting


class Live:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._running: dict[str, list[TaskID]] = {}
        self._progress = Progress(
            SpinnerColumn(),
            TimeElapsedColumn(),
            TextColumn("{task.description}", markup=False, table_column=Column(overflow="fold")),
            console=Console(stderr=True),
            transient=True,
            redirect_stdout=False,
        )

    def __enter__(self) -> Self:
        self._progress.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._progress.stop()

    def __call__(self, event: Event) -> None:
        with self._lock:
            match event:
                case Started(step):
                    task = self._progress.add_task(step, total=None)
                    self._running.setdefault(step, []).append(task)
                case Waiting(step, reason) if self._running.get(step):
                    self._progress.update(self._running[step][0], description=f"{step}: {reason}")
                case Finished(step, ok) if self._running.get(step):
                    self._finish(self._running[step].pop(0), step, ok)
                case Notice(text, warning):
                    self._print(("Warning: " if warning else "", "yellow"), text)

    def _finish(self, task: TaskID, step: str, ok: bool) -> None:
        seconds = next(each.elapsed for each in self._progress.tasks if each.id == task)
        self._progress.remove_task(task)
        mark = ("✓ ", "green") if ok else ("✗ ", "red")
        self._print(mark, step, (f" {seconds:.1f}s", "dim"))

    def _print(self, *parts: str | tuple[str, str]) -> None:
        self._progress.console.print(Text.assemble(*parts), soft_wrap=True)
