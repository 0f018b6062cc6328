"""The errors that Kubewright raises. Each says what is wrong and, where known, the fix."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

FieldPath = tuple[str | int, ...]


class KubewrightError(Exception):
    """A failure that a user can act on.

    The command line and the provider show it without a traceback.
    """

    def __init__(self, message: str, *, fix: str = "") -> None:
        super().__init__(f"{message}\n{fix}" if fix else message)
        self.message = message
        self.fix = fix


class NotFound(KubewrightError):
    """The named cluster, group or node does not exist."""


class Conflict(KubewrightError):
    """Something else holds the name, the lock or the port."""


class TemporaryError(KubewrightError):
    """The same call may work later. Only these are retried."""


class DeadlineExceeded(KubewrightError):
    """A wait ran out of time."""


@dataclass(frozen=True)
class Problem:
    """One fault in the input, or one warning about it."""

    message: str
    fix: str = ""
    kind: str = ""
    name: str = ""
    path: FieldPath = ()
    file: str = ""
    line: int | None = None

    @property
    def field(self) -> str:
        parts = (f"[{part}]" if isinstance(part, int) else f".{part}" for part in self.path)
        return "".join(parts).removeprefix(".")

    def __str__(self) -> str:
        position = f"{self.file}:{self.line}" if self.line else self.file
        subject = f"{self.kind} {self.name}".strip()
        text = ": ".join(part for part in (position, subject, self.field, self.message) if part)
        return f"{text}\n  {self.fix}" if self.fix else text


class InvalidInput(KubewrightError):
    """Every problem found in the input, raised once and before anything is written."""

    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = tuple(problems)
        super().__init__("\n".join(str(problem) for problem in self.problems))


class Invalid(ValueError):
    """A value that its field cannot take."""

    def __init__(self, message: str, fix: str) -> None:
        super().__init__(f"{message}. {fix}")
        self.message = message
        self.fix = fix


class NoAddress(KubewrightError):
    """The control plane has failed, and its cloud reports no address for it."""
