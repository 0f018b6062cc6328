"""Start a process as root of a new user namespace, with as many ids as the host allows."""

from __future__ import annotations

import os
import pwd
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO

from kubewright.binaries.distribution import on_path
from kubewright.clouds.local.runtime import cgroups
from kubewright.errors import KubewrightError

_ID_COUNT = 65535
# Root has no entry in /etc/subuid. This is past what useradd and systemd-nspawn hand out.
_ROOTS_FIRST_ID = 0x70000000
_KINDS = ("uid", "gid")
# Says that the namespace exists, then waits for its ids: a program started earlier has no
# privileges.
_GATE = 'echo; read _ && exec "$@" </dev/null >&2'


def subordinate_ids() -> dict[str, int]:
    """Return the first subordinate id of each kind, or nothing if the user has none."""
    first = {kind: _first_subordinate_id(kind) for kind in _KINDS}
    return {} if None in first.values() else {k: v for k, v in first.items() if v is not None}


def delegating_prefix() -> list[str]:
    """Return the systemd-run command that delegates a cgroup v2 to its child, if it works here."""
    if not cgroups.is_version_2() or not on_path("systemd-run"):
        return []
    manager = "--system" if os.geteuid() == 0 else "--user"
    prefix = ["systemd-run", manager, "--scope", "--quiet", "--collect", "--property=Delegate=yes"]
    return [] if subprocess.run([*prefix, "true"], capture_output=True).returncode else prefix


def run_as_root(
    command: Sequence[str],
    directory: Path,
    output: IO[bytes],
    *,
    prefix: Sequence[str] = (),
    environment: Mapping[str, str] | None = None,
) -> int:
    """Run the command, and return its exit code.

    What it leaves running is in a session of its own.
    """
    with subprocess.Popen(
        [*prefix, "unshare", "--user", "sh", "-c", _GATE, "sh", *command],
        cwd=directory,
        env=environment,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=output,
        start_new_session=True,
    ) as process:
        assert process.stdout
        if process.stdout.readline():
            _map_ids(process.pid)
            process.communicate(b"\n")
    return process.returncode


def remove_tree(path: Path) -> None:
    """Remove a directory as root of a user namespace, which alone may remove containers' files."""
    if not path.exists():
        return
    with tempfile.TemporaryFile() as output:
        if run_as_root(["rm", "-rf", "--one-file-system", str(path)], path.parent, output):
            output.seek(0)
            reason = output.readline().decode(errors="replace").strip()
            raise KubewrightError(
                f"Could not remove {path}: {reason}",
                fix="Remove it as root, then run the command again.",
            )


def _first_subordinate_id(kind: str) -> int | None:
    if os.geteuid() == 0:
        ranges = (line.split() for line in Path(f"/proc/self/{kind}_map").read_text().splitlines())
        desired = range(_ROOTS_FIRST_ID, _ROOTS_FIRST_ID + _ID_COUNT)
        ours = any(
            int(a) <= desired.start and desired.stop <= int(a) + int(n) for a, _, n in ranges
        )
        return desired.start if ours else None
    listing = Path(f"/etc/sub{kind}")
    if not on_path(f"new{kind}map") or not listing.exists():
        return None
    owners = {str(os.geteuid())}
    with suppress(KeyError):
        owners.add(pwd.getpwuid(os.geteuid()).pw_name)
    for line in listing.read_text().splitlines():
        match line.split(":"):
            case [owner, first, count] if owner in owners and int(count) >= _ID_COUNT:
                return int(first)
    return None


def _map_ids(pid: int) -> None:
    subordinate = subordinate_ids()
    if not subordinate:
        Path(f"/proc/{pid}/setgroups").write_text("deny")
    for kind, own in zip(_KINDS, (os.geteuid(), os.getegid()), strict=True):
        lines = [f"0 {own} 1", *([f"1 {subordinate[kind]} {_ID_COUNT}"] if subordinate else [])]
        if subordinate and os.geteuid() != 0:
            _run_mapper([f"new{kind}map", str(pid), *" ".join(lines).split()])
        else:
            Path(f"/proc/{pid}/{kind}_map").write_text("\n".join(lines))


def _run_mapper(command: list[str]) -> None:
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise KubewrightError(
            f"{command[0]} failed: {done.stderr.strip()}",
            fix="Check your lines in /etc/subuid and /etc/subgid.",
        )
