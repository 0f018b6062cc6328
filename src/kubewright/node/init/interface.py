"""What the agent and the etcd manager need of whatever runs a machine's daemons."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from kubewright.node.config.machine import Daemon, Facts

ETCD_DAEMONS = ("etcd", "etcd-events")


@dataclass(frozen=True)
class Failure:
    """A daemon that crash-loops, or the `agent` of a machine that never started its daemons."""

    daemon: str
    log: str


class InitSystem(Protocol):
    def start(self, daemons: Sequence[Daemon], facts: Facts) -> None:
        """Start each daemon once what it needs answers, and restart it whenever it exits."""

    def stop_all_but_etcd(self, daemons: Sequence[Daemon]) -> None:
        """Stop etcd's clients, and return once they have stopped."""

    def crash_looping(self, daemons: Sequence[Daemon]) -> list[str]:
        """Name the daemons that keep exiting soon after they start."""

    def log(self, name: str, lines: int | None = None) -> str:
        """Return the last lines of a daemon's log, or all that are kept."""
