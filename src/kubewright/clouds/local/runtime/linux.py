"""The system calls for namespaces and mounts, which Python 3.11 lacks."""

from __future__ import annotations

import ctypes
import os
import struct
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

NEW_MOUNTS = 0x00020000
NEW_CGROUP = 0x02000000
NEW_HOSTNAME = 0x04000000
NEW_IPC = 0x08000000
NEW_PIDS = 0x20000000
NEW_NETWORK = 0x40000000

_BIND, _RECURSIVE, _PRIVATE, _SHARED = 0x1000, 0x4000, 0x40000, 0x100000
NO_PROGRAMS = 0x2 | 0x4 | 0x8  # nosuid, nodev, noexec
_DETACH = 2
_SET_SECCOMP, _FILTER = 22, 2
_MOUNT_SETATTR, _AT_FDCWD, _AT_RECURSIVE, _ATTR_READ_ONLY = 442, -100, 0x8000, 1

_libc = ctypes.CDLL(None, use_errno=True)
_Result = TypeVar("_Result")


def unshare(namespaces: int) -> None:
    """Enter new namespaces.

    This affects only the calling thread, and whatever it starts afterwards.
    """
    _check(_libc.unshare(namespaces), "unshare")


def join_network(pid: int) -> None:
    with Path(f"/proc/{pid}/ns/net").open() as namespace:
        _check(_libc.setns(namespace.fileno(), NEW_NETWORK), "setns")


def in_own_thread(work: Callable[[], _Result]) -> _Result:
    """Run work that changes its thread's namespaces, and return its result."""
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(work).result()


def mount(kind: str, target: str, options: str = "", flags: int = 0) -> None:
    Path(target).mkdir(parents=True, exist_ok=True)
    _mount(kind, target, kind, flags, options)


def bind(source: str, target: str) -> None:
    place = Path(target)
    if Path(source).is_dir():
        place.mkdir(parents=True, exist_ok=True)
    elif not place.exists():
        place.parent.mkdir(parents=True, exist_ok=True)
        place.touch()
    _mount(source, target, "", _BIND | _RECURSIVE)


def set_read_only(target: str) -> None:
    attributes = struct.pack("4Q", _ATTR_READ_ONLY, 0, 0, 0)
    call = (_MOUNT_SETATTR, _AT_FDCWD, os.fsencode(target), _AT_RECURSIVE, attributes)
    _check(_libc.syscall(*call, ctypes.c_size_t(len(attributes))), f"making {target} read-only")


def set_propagation(*, shared: bool) -> None:
    _mount("", "/", "", _RECURSIVE | (_SHARED if shared else _PRIVATE))


def pivot_root(new: str, old: str) -> None:
    _check(_libc.pivot_root(os.fsencode(new), os.fsencode(old)), "pivot_root")
    os.chdir("/")


def unmount(target: str) -> None:
    _check(_libc.umount2(os.fsencode(target), _DETACH), f"unmounting {target}")


def filter_calls(instructions: Sequence[bytes]) -> None:
    code = ctypes.create_string_buffer(b"".join(instructions))
    program = struct.pack("HP", len(instructions), ctypes.addressof(code))
    _check(_libc.prctl(_SET_SECCOMP, ctypes.c_ulong(_FILTER), program), "seccomp")


def _mount(source: str, target: str, kind: str, flags: int, options: str = "") -> None:
    paths = map(os.fsencode, (source, target, kind))
    result = _libc.mount(*paths, ctypes.c_ulong(flags), options.encode())
    _check(result, f"mounting {source} on {target}")


def _check(result: int, doing: str) -> None:
    if result < 0:
        number = ctypes.get_errno()
        raise OSError(number, f"{doing}: {os.strerror(number)}")
