"""Run a command in a temporary directory.

That way neither outlives Kubewright, even if it is killed.
"""

from __future__ import annotations

import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, cast

# The watchdog's input ends when Kubewright does, however that comes about. Its last line is the
# id of the program that is running, if any. The subshell survives a kill of our direct children.
_WATCHDOG = """\
exec 3<&0
(
  running=
  while read -r line; do running=$line; done
  [ -z "$running" ] || kill -s KILL "$running"
  command -p rm -rf -- "$1"
) <&3 &
wait
"""
# The program reports its own id, so that there is no moment at which it runs unknown.
_REPORT_AND_RUN = 'echo $$ >&0 && exec "$@" </dev/null'


@dataclass(frozen=True)
class Scratch:
    directory: Path
    _watchdog: IO[bytes]

    @contextmanager
    def start(
        self, command: Sequence[str | Path], **options: Any
    ) -> Iterator[subprocess.Popen[bytes]]:
        """Start a command with no input and with Popen's options, and stop it on leaving."""
        wrapped = ["/bin/sh", "-c", _REPORT_AND_RUN, "sh", *command]
        try:
            with subprocess.Popen(wrapped, stdin=self._watchdog, **options) as process:
                try:
                    yield process
                finally:
                    process.terminate()
        finally:
            self._watchdog.write(b"\n")


@contextmanager
def scratch() -> Iterator[Scratch]:
    """Make a private directory in which to run one command at a time, and remove it on leaving."""
    directory = Path(tempfile.mkdtemp(prefix="kubewright-")).resolve()
    with subprocess.Popen(
        ["/bin/sh", "-c", _WATCHDOG, "sh", directory],
        bufsize=0,
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    ) as watchdog:
        yield Scratch(directory, cast(IO[bytes], watchdog.stdin))
