"""Identify a process so exactly that another one can later prove that it has ended."""

from __future__ import annotations

import hashlib
import os
import time
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path


@dataclass(frozen=True)
class Process:
    """A process' identity.

    What the system does not tell is empty, and nothing is concluded from it.
    """

    host: str
    pid: int
    machine: str
    boot: str
    namespace: str
    started: str


def this_process() -> Process:
    machine = _read("/etc/machine-id")
    namespace = ""
    with suppress(OSError):
        # Otherwise /proc shows the processes of another namespace.
        if Path("/proc/self").readlink().name == str(os.getpid()):
            namespace = str(Path("/proc/self/ns/pid").readlink())
    return Process(
        host=os.uname().nodename,
        pid=os.getpid(),
        # The machine's id is confidential, so only a digest of it leaves the machine.
        machine=machine and hashlib.sha256(f"kubewright {machine}".encode()).hexdigest()[:32],
        boot=_read("/proc/sys/kernel/random/boot_id"),
        namespace=namespace,
        started=_status(os.getpid())[1],
    )


def has_ended(process: Process, last_seen: datetime, here: Process) -> bool:
    """Return True only if the process has provably ended.

    One on another machine may always be alive.
    """
    if not (process.boot and here.boot):
        return False
    if process.boot != here.boot:
        same = bool(here.machine) and (process.machine, process.host) == (here.machine, here.host)
        # Clones share an id and a name, but only a clone can have been seen since this boot.
        return same and last_seen < _booted()
    if not here.namespace or process.namespace != here.namespace or process.pid < 1:
        return False
    try:
        os.kill(process.pid, 0)
    except ProcessLookupError:
        return True
    except PermissionError:
        pass
    state, started = _status(process.pid)
    return state in ("Z", "X") or started not in ("", process.started)


def _booted() -> datetime:
    return datetime.now(UTC) - timedelta(seconds=time.clock_gettime(time.CLOCK_BOOTTIME))


def _status(pid: int) -> tuple[str, str]:
    """Return a process's state and start time.

    The name before them may hold spaces and brackets.
    """
    fields = _read(f"/proc/{pid}/stat").rpartition(")")[2].split()
    return (fields[0], fields[19]) if fields else ("", "")


def _read(path: str) -> str:
    try:
        return Path(path).read_text(errors="replace").strip()
    except OSError:
        return ""
