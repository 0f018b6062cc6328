"""Start and stop a cluster's supervisor, and send it requests."""

from __future__ import annotations

import fcntl
import json
import os
import select
import signal
import socket
import struct
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kubewright.clock import Clock, wait_until
from kubewright.clouds.local import isolation, python
from kubewright.clouds.local.home import Home
from kubewright.clouds.local.runtime import cgroups, names
from kubewright.errors import KubewrightError

_TIMEOUT = 30
# Importing a large image is the slowest request.
_REPLY_TIMEOUT = 900


class Stopped(KubewrightError):
    def __init__(self) -> None:
        super().__init__(
            "The cluster is not running.", fix="Start it with `kubewright start cluster`."
        )


@dataclass(frozen=True)
class Control:
    home: Home
    clock: Clock

    def status(self) -> dict[str, Any]:
        """Return the supervisor's status, which is empty while the cluster is stopped."""
        try:
            return dict(self.request("status"))
        except Stopped:
            return {}

    def request(self, request: str, **arguments: Any) -> Any:
        with self._connect() as connection:
            try:
                connection.sendall(json.dumps({"request": request, **arguments}).encode() + b"\n")
                line = connection.makefile("rb").read()
            except ConnectionError:
                raise Stopped from None
        if not line:
            raise Stopped
        reply = json.loads(line)
        if "error" in reply:
            raise KubewrightError(f"The cluster's supervisor failed to {request}: {reply['error']}")
        return reply["result"]

    def start(self, settings: Mapping[str, Any]) -> None:
        log = self.home.path / names.LOG
        with log.open("wb") as output:
            failed = isolation.run_as_root(
                python.module_command("supervisor", json.dumps(settings)),
                self.home.path,
                output,
                prefix=isolation.delegating_prefix(),
                environment=python.environment(),
            )
        if failed:
            reason = "".join(log.read_text(errors="replace").strip().splitlines()[-1:])
            raise KubewrightError(
                f"The cluster's namespaces could not be set up: {reason}",
                fix=f"Run `kubewright doctor`. The whole log is {log}.",
            )
        # A run that was killed may have left a supervisor that is still starting.
        wait_until(
            lambda: None if self.status() else "it does not answer",
            goal="the cluster's supervisor",
            timeout=_TIMEOUT,
            clock=self.clock,
        )

    def stop(self) -> None:
        """End every process of the cluster at once, as a power cut would."""
        wait_until(self._kill, goal="the cluster to stop", timeout=_TIMEOUT, clock=self.clock)
        note = self.home.path / names.CGROUP
        if note.exists():
            cgroups.remove([Path(line) for line in note.read_text().splitlines()])

    def _kill(self) -> str | None:
        with suppress(Stopped, ProcessLookupError), self._connect() as connection:
            # The kernel names the listener, so no stale process id can make us kill a stranger.
            peer = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
            with os.fdopen(os.pidfd_open(struct.unpack("3i", peer)[0])) as process:
                signal.pidfd_send_signal(process.fileno(), signal.SIGKILL)
                # The first process of a namespace ends last.
                select.select([process], [], [], _TIMEOUT)
        try:
            with suppress(FileNotFoundError), (self.home.path / names.LOCK).open() as lock:
                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return "its supervisor is still running"
        return None

    def _connect(self) -> socket.socket:
        connection = socket.socket(socket.AF_UNIX)
        try:
            directory = os.open(self.home.path, os.O_PATH)
            try:
                # A socket's path may have only 107 bytes.
                connection.connect(f"/proc/self/fd/{directory}/{names.SOCKET}")
            finally:
                os.close(directory)
        except (FileNotFoundError, ConnectionRefusedError):
            connection.close()
            raise Stopped from None
        connection.settimeout(_REPLY_TIMEOUT)
        return connection
