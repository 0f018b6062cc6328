"""Runs a command on the processor time that everything else leaves.

`nice` alone counts only within a terminal session: Linux first shares the processor between
sessions and cgroups, and a cluster has its own. So the command gets a session, which is made nice.
"""

import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

NICENESS = 10


def step_back() -> None:
    os.nice(NICENESS)
    # The file is missing where the kernel does not group by session.
    with suppress(OSError):
        Path("/proc/self/autogroup").write_text(str(NICENESS))


def main() -> int:
    command = subprocess.Popen(sys.argv[1:], start_new_session=True, preexec_fn=step_back)
    # The terminal's signals do not reach another session.
    for each in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(each, lambda number, _: os.killpg(command.pid, number))
    return command.wait()


if __name__ == "__main__":
    sys.exit(main())
