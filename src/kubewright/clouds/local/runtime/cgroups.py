"""Manage a cgroup subtree of the cluster's own, below the cgroup that it was started in.

A cgroup is given as its directories: one with version 2, and one for each hierarchy with version 1.
"""

from __future__ import annotations

import errno
import os
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

ROOT = Path("/sys/fs/cgroup")
NEEDED = {"cpu", "memory", "pids"}
_EMPTY_WITHIN = 10.0


def is_version_2() -> bool:
    return (ROOT / "cgroup.controllers").exists()


def hierarchies() -> dict[str, str]:
    """Return this process's cgroup by controllers, such as `cpu,cpuacct`. Version 2 has just ``."""
    lines = (line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines())
    unified = is_version_2()
    return {names: path for _, names, path in lines if (names == "") == unified}


def mount_point(controllers: str) -> Path:
    return ROOT / controllers.removeprefix("name=")


def own() -> list[Path]:
    """Return this process's cgroup, if it may make others below it."""
    directories = [mount_point(names) / path.lstrip("/") for names, path in hierarchies().items()]
    return directories if all(os.access(directory, os.W_OK) for directory in directories) else []


def claim(name: str) -> list[Path]:
    """Make the subtree and move into a leaf of it. Empty if the host does not allow that."""
    parents = own()
    claimed = below(parents, name)
    try:
        enter(below(claimed, "supervisor"))
        if is_version_2():
            for directory in parents + claimed:
                delegate(directory)
    except OSError:
        with suppress(OSError):
            enter(parents)
            remove(claimed)
        return []
    return claimed


def below(cgroup: Sequence[Path], name: str) -> list[Path]:
    return [directory / name for directory in cgroup]


def enter(cgroup: Sequence[Path]) -> None:
    for directory in cgroup:
        _make(directory)
        (directory / "cgroup.procs").write_text("0")


def favour(cgroup: Sequence[Path]) -> None:
    """Give the cgroup ten times the default CPU weight of the cgroups beside it."""
    for directory in cgroup:
        for name, share in (("cpu.weight", 1000), ("cpu.shares", 10240)):
            if (directory / name).exists():
                (directory / name).write_text(str(share))


def delegate(directory: Path) -> None:
    """Enable all controllers for a cgroup v2's children, which otherwise have none."""
    available = (directory / "cgroup.controllers").read_text().split()
    if not NEEDED.issubset(available):
        raise OSError(errno.ENOTSUP, f"{directory} lacks one of {', '.join(sorted(NEEDED))}")
    (directory / "cgroup.subtree_control").write_text(" ".join(f"+{name}" for name in available))


def remove(cgroup: Sequence[Path]) -> None:
    deadline = time.monotonic() + _EMPTY_WITHIN
    for top in cgroup:
        for directory, _, _ in os.walk(top, topdown=False):
            # Processes that were killed take a moment to leave.
            while not _removed(Path(directory), give_up=time.monotonic() > deadline):
                time.sleep(0.02)
        # systemd does not always remove the scope that it made for us. One in use refuses.
        if top.parent.match("run-*.scope"):
            with suppress(OSError):
                top.parent.rmdir()


def _removed(directory: Path, *, give_up: bool) -> bool:
    try:
        directory.rmdir()
    except OSError as error:
        if error.errno == errno.EBUSY and not give_up:
            return False
        if error.errno != errno.ENOENT:
            raise
    return True


def _make(directory: Path) -> None:
    if directory.exists():
        return
    _make(directory.parent)
    directory.mkdir()
    # With version 1, a new cpuset is empty and takes no process.
    for name in () if is_version_2() else ("cpuset.cpus", "cpuset.mems"):
        if (directory / name).exists():
            (directory / name).write_text((directory.parent / name).read_text())
