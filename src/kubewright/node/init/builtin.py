"""Supervise a machine's daemons where there is no systemd, as the machine's first process."""

from __future__ import annotations

import json
import os
import signal
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kubewright.node.config.machine import (
    CONFIG,
    FACTS,
    LOGS,
    SEARCH_PATH,
    STATUS,
    Daemon,
    Facts,
    MachineConfig,
    fill,
)
from kubewright.node.init.files import install_files
from kubewright.node.init.interface import ETCD_DAEMONS
from kubewright.node.probes import answers, rest

LOG_LIMIT = 20 * 2**20
_STABLE_AFTER = 10.0
_STOP_TIMEOUT = 5.0
_FAILURES_TOLERATED = 2
_SIGNALS = {signal.SIGCHLD, signal.SIGTERM, signal.SIGUSR1}


@dataclass
class _Unit:
    daemon: Daemon
    unmet: list[str]
    pid: int | None = None
    finished: bool = False
    held: bool = False
    # Failures in a row, each soon after its start.
    failures: int = 0
    exit_code: int | None = None
    started_at: float = 0.0
    not_before: float = 0.0


class Runner:
    def __init__(self, daemons: Sequence[Daemon], facts: Facts, logs: Path, status: Path) -> None:
        self._units = {daemon.name: _Unit(daemon, list(daemon.needs)) for daemon in daemons}
        self._facts = facts
        self._logs = logs
        self._status = status
        self._reported = ""

    def run(self) -> None:
        """Supervise the daemons until SIGTERM has stopped them.

        SIGUSR1 stops all but etcd for good.
        """
        self._logs.mkdir(parents=True, exist_ok=True)
        self._status.parent.mkdir(parents=True, exist_ok=True)
        signal.pthread_sigmask(signal.SIG_BLOCK, _SIGNALS)
        while True:
            began = time.thread_time()
            self._reap()
            units = self._units.values()
            idle = [unit for unit in units if not (unit.pid or unit.finished or unit.held)]
            self._start_those_due(idle)
            # A full disk must not take the services down with the agent.
            with suppress(OSError):
                self._report()
                self._trim_logs()
            pauses = (unit.not_before - time.monotonic() for unit in idle if not unit.pid)
            received = signal.sigtimedwait(_SIGNALS, max(0.05, rest(began), min([2, *pauses])))
            if received and received.si_signo == signal.SIGTERM:
                return self._stop(list(units))
            if received and received.si_signo == signal.SIGUSR1:
                self._stop([unit for unit in units if unit.daemon.name not in ETCD_DAEMONS])

    def _start_those_due(self, idle: list[_Unit]) -> None:
        met = {need: self._is_met(need) for need in {unit.unmet[0] for unit in idle if unit.unmet}}
        for unit in idle:
            while unit.unmet and met.get(unit.unmet[0]):
                del unit.unmet[0]
            if not unit.unmet and time.monotonic() >= unit.not_before:
                self._start(unit)

    def _is_met(self, need: str) -> bool:
        kind, _, name = need.partition(":")
        return self._units[name].finished if kind == "service" else answers(need)

    def _start(self, unit: _Unit) -> None:
        daemon = unit.daemon
        command = daemon.command + [fill(flag, self._facts) for flag in daemon.templates]
        log = self._logs / f"{daemon.name}.log"
        unit.started_at = time.monotonic()
        try:
            unit.pid = os.posix_spawn(
                command[0],
                command,
                os.environ,
                file_actions=[
                    (os.POSIX_SPAWN_OPEN, 1, log, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600),
                    (os.POSIX_SPAWN_DUP2, 1, 2),
                ],
                setsid=True,
                setsigmask=(),
                setsigdef=(signal.SIGPIPE,),
            )
        except OSError as error:
            with suppress(OSError), log.open("a") as file:
                file.write(f"cannot start {command[0]}: {error.strerror}\n")
            self._exited(unit, 127)

    def _reap(self) -> None:
        """Collect the daemons that have exited, and the orphans that a first process inherits."""
        with suppress(ChildProcessError):
            while (child := os.waitpid(-1, os.WNOHANG))[0]:
                for unit in self._units.values():
                    if unit.pid == child[0]:
                        self._exited(unit, os.waitstatus_to_exitcode(child[1]))

    def _exited(self, unit: _Unit, code: int) -> None:
        unit.pid, unit.exit_code = None, code
        unit.finished = unit.daemon.runs_once and code == 0
        rests = unit.daemon.every if code == 0 else 0
        unit.failures = 0 if unit.finished or rests else self._failures(unit) + 1
        unit.not_before = time.monotonic() + (rests or min(0.1 * 2 ** min(unit.failures, 6), 5))

    def _failures(self, unit: _Unit) -> int:
        return 0 if time.monotonic() - unit.started_at > _STABLE_AFTER else unit.failures

    def _report(self) -> None:
        status = {
            name: {
                "waitsFor": unit.unmet[0] if unit.unmet else None,
                "failures": self._failures(unit) if unit.pid else unit.failures,
                "exitCode": unit.exit_code,
                "held": unit.held,
            }
            for name, unit in self._units.items()
        }
        text = json.dumps(status)
        if text != self._reported:
            draft = self._status.with_suffix(".draft")
            draft.write_text(text)
            draft.replace(self._status)
            self._reported = text

    def _trim_logs(self) -> None:
        for log in self._logs.glob("*.log"):
            if log.stat().st_size > LOG_LIMIT:
                # In place, because the service holds the file open for appending.
                with log.open("r+b") as file:
                    file.seek(-LOG_LIMIT // 20, os.SEEK_END)
                    newest = file.read()
                    file.seek(0)
                    file.write(newest)
                    file.truncate()

    def _stop(self, units: list[_Unit]) -> None:
        """Stop daemons in reverse order.

        That way etcd hands over its leadership after its clients left.
        """
        for unit in reversed(units):
            unit.held = True
            if unit.pid:
                os.kill(unit.pid, signal.SIGTERM)
                deadline = time.monotonic() + _STOP_TIMEOUT
                while unit.pid and time.monotonic() < deadline:
                    signal.sigtimedwait({signal.SIGCHLD}, 0.1)
                    self._reap()


@dataclass(frozen=True)
class BuiltinInit:
    """The `InitSystem` of a machine with no systemd, which `Runner` supervises as process 1."""

    root: Path = Path("/")
    """The machine's root directory. Its status and logs can be read from outside it too."""

    def start(self, daemons: Sequence[Daemon], facts: Facts) -> None:
        """Supervise the daemons in this process, and return only when the machine shuts down."""
        Runner(daemons, facts, self._path(LOGS), self._path(STATUS)).run()

    def stop_all_but_etcd(self, daemons: Sequence[Daemon]) -> None:
        os.kill(1, signal.SIGUSR1)
        while not self._status()["kube-apiserver"]["held"]:
            time.sleep(0.05)

    def crash_looping(self, daemons: Sequence[Daemon]) -> list[str]:
        status = self._status()
        return [
            each.name
            for each in daemons
            if status.get(each.name, {}).get("failures", 0) > _FAILURES_TOLERATED
        ]

    def log(self, name: str, lines: int | None = None) -> str:
        file = self._path(f"{LOGS}/{name}.log")
        text = file.read_text(errors="replace") if file.exists() else ""
        return "".join(text.splitlines(keepends=True)[-lines:]) if lines else text

    def _status(self) -> dict[str, Any]:
        file = self._path(STATUS)
        return json.loads(file.read_bytes()) if file.exists() else {}

    def _path(self, path: str) -> Path:
        return self.root / path.lstrip("/")


def run_as_process_one() -> None:
    """Install the machine's files and supervise its daemons: the verb `kubewright-agent run`."""
    config = MachineConfig.from_json(Path(CONFIG).read_bytes())
    facts = json.loads(Path(FACTS).read_bytes())
    install_files(config, facts, Path("/"))
    os.environ.clear()
    os.environ.update(PATH=SEARCH_PATH, HOME="/root")
    BuiltinInit().start(config.daemons, facts)
