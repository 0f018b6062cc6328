"""One multiplexed connection to each host, on which scripts run as root.

The master's own session is a root shell that answers queries. It reads from a pipe of this
process, so the connection ends when this process does, however that happens.
"""

from __future__ import annotations

import atexit
import getpass
import io
import os
import random
import re
import select
import shlex
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO

from kubewright.clouds.ssh.login import Login, LoginFailed, Unreachable, no_ssh, plain_key
from kubewright.errors import KubewrightError
from kubewright.node.config.machine import BIN, SEARCH_PATH

SUDO_PASSWORD = "KUBEWRIGHT_SUDO_PASSWORD"
_MASTER = """-M -T -a -x -oControlPersist=no -oBatchMode=yes -oClearAllForwardings=yes
    -oPermitLocalCommand=no -oLogLevel=INFO -oConnectTimeout=8 -oServerAliveInterval=10
    -oServerAliveCountMax=3"""
_ANSWER_SECONDS = 40
# The login shell may be any, so these are single lines with nothing that csh or fish reads apart.
_BECOME_ROOT = (
    'echo "kubewright:from $SSH_CONNECTION"; '
    'if [ "$(id -u)" = 0 ]; then echo kubewright:root; exec sh; fi; '
    "command -v sudo >/dev/null || { echo kubewright:no-sudo; exit; }; "
    'exec sudo -k -S -p kubewright:password sh -c "echo kubewright:sudo; exec sh" 2>&1'
)
# It skips a password that sudo did not ask for, and leaves the rest of its input to the script.
_RUN = 'until [ "$mark" = run ]; do read -r mark text || exit; done; eval "$(printf %b "$text")"'
_SETUP = f"export PATH={SEARCH_PATH.removeprefix(f'{BIN}:')} LC_ALL=C; umask 022; cd /"
_START, _END = b"kubewright:start\n", b"kubewright:end\n"
_STAGE = re.compile(rb"kubewright:(root\n|sudo\n|no-sudo\n|password)")
# sshd drops some of many logins at once, as through a jump host: see MaxStartups.
_THROTTLED = re.compile(r"exchange_identification: (read: )?Connection (reset|closed)")
_TRIES = 4


class ScriptFailed(KubewrightError):
    """A script ran on a host, and exited with an error. The message is the end of its stderr."""


class Connection:
    def __init__(self, login: Login) -> None:
        """Log in and become root, or raise LoginFailed."""
        self.login, self._lock = login, threading.RLock()
        self._directory = _new_directory()
        self._answers: dict[str, tuple[float, str]] = {}
        self._forwarded: dict[int, int] = {}
        self._unread, self._sudo, self._password = b"", "", b""
        options = [*_MASTER.split(), "-S", self._socket]
        command = login.command(*options, presented=self._directory / "key")
        with (self._directory / "log").open("wb") as log:
            try:
                # With no terminal, a jump host cannot ask a question in the middle of our output.
                self._master = subprocess.Popen(
                    [*command, shlex.join(["sh", "-c", _BECOME_ROOT])],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=log,
                    bufsize=0,
                    start_new_session=True,
                )
            except FileNotFoundError:
                raise no_ssh() from None
        try:
            self._become_root()
        except BaseException:
            self.close()
            raise
        self.key = login.key or self._presented_key()
        """The host's key."""
        self.is_first_contact = (self._directory / "key.new").exists()
        """Whether that key was checked against nothing."""

    @property
    def is_open(self) -> bool:
        return self._master.poll() is None

    def close(self) -> None:
        self._master.terminate()
        self._master.wait()

    def query(self, script: str, max_age: float = 0) -> str:
        """Return the output of a script that changes nothing, in one round trip.

        An answer of up to `max_age` seconds ago will do, unless a script has been `run` since.
        """
        with self._lock:
            taken, answer = self._answers.get(script, (0, ""))
            if not taken or time.monotonic() - taken >= max_age:
                self._send(f"({_SETUP}\n{script}\n) </dev/null 2>/dev/null; echo {_END.decode()}")
                if not (found := self._read_until(re.compile(re.escape(_END)))):
                    self.close()
                    raise self._lost()
                answer = found[0].decode(errors="replace")
                self._answers[script] = time.monotonic(), answer
            return answer

    def run(self, script: str, content: bytes | Path = b"") -> bytes:
        """Run a script with `content` as its input, and return its output."""
        with tempfile.TemporaryFile() as output:
            # If the script has failed, its exit says why.
            with self.session(script, output) as process, suppress(BrokenPipeError):
                assert process.stdin
                with (
                    io.BytesIO(content)
                    if isinstance(content, bytes)
                    else content.open("rb") as file
                ):
                    shutil.copyfileobj(file, process.stdin, 2**20)
            output.seek(0)
            return output.read().partition(_START)[2]

    @contextmanager
    def session(self, script: str, output: IO[bytes] | int) -> Iterator[subprocess.Popen[bytes]]:
        """Start a script beside the others. The block's end closes its input, and waits for it."""
        text = f"{_SETUP}; echo {_START.decode()}set -e\n{script}"
        line = "run " + text.replace("\\", "\\\\").replace("\n", "\\n") + "\n"
        command = self._client("-T", f"{self._sudo}{shlex.join(['sh', '-c', _RUN])}")
        with tempfile.TemporaryFile() as errors:
            process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=output, stderr=errors)
            assert process.stdin
            try:
                with suppress(BrokenPipeError):
                    process.stdin.write(self._password + line.encode())
                    process.stdin.flush()
                yield process
            except BaseException:
                process.kill()
                raise
            finally:
                with suppress(BrokenPipeError):
                    process.stdin.close()
                process.wait()
                with self._lock:
                    self._answers.clear()
            if process.returncode == 255:
                raise self._lost()
            if process.returncode:
                errors.seek(0)
                lines = errors.read().decode(errors="replace").strip().splitlines()
                raise ScriptFailed("\n".join(lines[-5:]) or f"exit status {process.returncode}")

    def download(self, path: str, target: IO[bytes]) -> None:
        """Copy a file of the host's, however large it is."""
        with self.session(shlex.join(["cat", path]), subprocess.PIPE) as process:
            assert process.stdout
            with process.stdout:
                next((line for line in process.stdout if line.endswith(_START)), None)
                shutil.copyfileobj(process.stdout, target, 2**20)
        target.flush()

    def forward(self, port: int) -> int:
        """Return a port of this machine's loopback address that leads to one of the host's."""
        with self._lock:
            if port not in self._forwarded:
                with socket.create_server(("127.0.0.1", 0)) as free:
                    own = free.getsockname()[1]
                command = self._client("-Oforward", "", f"-L127.0.0.1:{own}:127.0.0.1:{port}")
                if subprocess.run(command, capture_output=True).returncode:
                    raise self._lost()
                self._forwarded[port] = own
            return self._forwarded[port]

    @property
    def _socket(self) -> str:
        return str(self._directory / "socket").replace("%", "%%")

    def _client(self, mode: str, remote: str, *options: str) -> list[str]:
        # Where the master has gone, ssh would make a connection of its own, with no check of ours.
        alone = ["-F", os.devnull, "-oProxyCommand=false", "-S", self._socket]
        return ["ssh", *alone, mode, *options, "host", *filter(None, [remote])]

    def _become_root(self) -> None:
        found = self._read_until(_STAGE)
        heard = found[0] if found else self._unread
        if not (origin := re.search(rb"kubewright:from (.*)", heard)):
            raise self._no_shell(heard)
        self.server_address = "".join(origin[1].decode().split()[2:3])
        """The host's own address at which sshd was reached."""
        stage, user = found[1].strip() if found else b"", self.login.user or "the user"
        if stage == b"password":
            self._sudo, self._password = 'sudo -k -S -p "" ', _password(user).encode() + b"\n"
            self._send(self._password.decode())
            found = self._read_until(_STAGE)
            if (stage := found[1].strip() if found else b"") == b"password":
                _typed.clear()
                fix = f"Type it again, or correct {SUDO_PASSWORD}."
                raise WrongPassword("refuses the password for sudo", fix=fix)
        elif stage == b"sudo":
            self._sudo = "sudo -n "
        fix = f"Log in as root, or install sudo and let {user} run any command with it."
        if stage == b"no-sudo":
            raise LoginFailed("has no sudo, and the login is not root", fix=fix)
        if not stage:
            said = "".join(self._unread.decode(errors="replace").strip().splitlines()[-1:])
            raise LoginFailed(f"refuses sudo: {said}", fix=fix)

    def _no_shell(self, heard: bytes) -> LoginFailed:
        with suppress(subprocess.TimeoutExpired):
            self._master.wait(1)
        if self._master.returncode in (None, 255):
            said = (self._directory / "log").read_text(errors="replace")
            failure = self.login.failure(said or "the login timed out", self._presented_key())
            is_dropped = isinstance(failure, Unreachable) and _THROTTLED.search(failure.message)
            return _Dropped(failure.message, fix=failure.fix) if is_dropped else failure
        said = " ".join(heard.decode(errors="replace").split()) or "the session ends at once"
        return LoginFailed(f"gives no shell: {said}", fix="Log in as another user.")

    def _presented_key(self) -> str:
        file = self._directory / "key"
        return (
            plain_key(text)
            if file.exists() and "NONE" not in (text := file.read_text()).split()
            else ""
        )

    def _lost(self) -> Unreachable:
        return Unreachable("does not answer: the connection was lost", fix="Run the command again.")

    def _send(self, text: str) -> None:
        assert self._master.stdin
        with suppress(BrokenPipeError):
            self._master.stdin.write(text.encode())

    def _read_until(self, pattern: re.Pattern[bytes]) -> tuple[bytes, bytes] | None:
        """Return what comes before the pattern, and its last group. None if it never comes."""
        assert self._master.stdout
        deadline, waiting = time.monotonic() + _ANSWER_SECONDS, select.poll()
        waiting.register(self._master.stdout, select.POLLIN)
        while not (match := pattern.search(self._unread)):
            if not waiting.poll(max(deadline - time.monotonic(), 0) * 1000):
                return None
            if not (more := self._master.stdout.read(2**16)):
                return None
            self._unread += more
        before, self._unread = self._unread[: match.start()], self._unread[match.end() :]
        return before, match[match.lastindex or 0]


class WrongPassword(LoginFailed):
    pass


class _Dropped(Unreachable):
    pass


@dataclass
class _Slot:
    lock: threading.Lock = field(default_factory=threading.Lock)
    connection: Connection | None = None
    failure: LoginFailed | None = None
    retry_at: float = 0


_slots: dict[tuple[Login, str | None], _Slot] = {}
_typed: list[str] = []
_scratch: list[str] = []
_asking, _making = threading.Lock(), threading.Lock()


def connect(login: Login) -> Connection:
    """Return this process's connection to a host, and open it if there is none.

    A failure is remembered for a while, so that a dead host does not hold up each poll of the rest.
    """
    password = os.environ.get(SUDO_PASSWORD)
    slot = _slots.setdefault((login, password), _Slot())
    with slot.lock:
        if slot.connection and slot.connection.is_open:
            return slot.connection
        if slot.failure and time.monotonic() < slot.retry_at:
            raise slot.failure
        started = time.monotonic()
        try:
            slot.connection = _open(login)
        except LoginFailed as error:
            # Each wrong password counts towards locking the account.
            least = 600 if isinstance(error, WrongPassword) else 2
            slot.failure = error
            slot.retry_at = time.monotonic() + max(least, 4 * (time.monotonic() - started))
            raise
        # So that pinning its key takes no second connection.
        _slots.setdefault((replace(login, key=slot.connection.key), password), slot)
        return slot.connection


def _open(login: Login) -> Connection:
    for attempt in range(1, _TRIES):
        with suppress(_Dropped):
            return Connection(login)
        time.sleep(random.uniform(0.2, 0.7) * attempt)
    return Connection(login)


def _password(user: str) -> str:
    if (given := os.environ.get(SUDO_PASSWORD)) is not None:
        return given.removesuffix("\n")
    if not (sys.stdin and sys.stdin.isatty()):
        raise LoginFailed(
            "asks for sudo's password",
            fix=f"Set {SUDO_PASSWORD}, or let {user} use sudo without one, or log in as root.",
        )
    with _asking:
        if not _typed:
            # On a line of its own, which the display of progress leaves alone.
            _typed.append(getpass.getpass("Password for sudo on the hosts:\n"))
        return _typed[0]


def _new_directory() -> Path:
    with _making:
        if not _scratch:
            # Not in TMPDIR, which may be too long for a socket's path.
            _scratch.append(tempfile.mkdtemp(prefix="kubewright-", dir="/tmp"))
            atexit.register(shutil.rmtree, _scratch[0], ignore_errors=True)
    return Path(tempfile.mkdtemp(dir=_scratch[0]))
