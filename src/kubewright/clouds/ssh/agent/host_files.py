"""Read and write the agent's own files on this host."""

from __future__ import annotations

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from kubewright.clouds.ssh.agent.layout import BOOTED, IDENTITY, PEERS, SETTINGS, Identity, Peers
from kubewright.node.config.machine import CONFIG, MachineConfig


def identity() -> Identity:
    return Identity.from_json(Path(IDENTITY).read_bytes())


def peers() -> Peers:
    return Peers.from_json(Path(PEERS).read_bytes())


def config() -> MachineConfig | None:
    return MachineConfig.from_json(Path(CONFIG).read_bytes()) if Path(CONFIG).exists() else None


def uptime() -> float:
    return time.clock_gettime(time.CLOCK_BOOTTIME)


def mark_booted() -> None:
    Path(BOOTED).parent.mkdir(exist_ok=True)
    with suppress(FileExistsError), Path(BOOTED).open("x") as file:
        file.write(f"{time.time()} {uptime()}\n")


@contextmanager
def locked() -> Iterator[None]:
    """Wait for any other change. One goes on to its end after its operator has been killed."""
    descriptor = os.open(SETTINGS, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)
