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
    # A core that runs only such work counts as free when the kernel places a thread that wakes.
    os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))
    # The file is missing where the kernel does not group by session.
    with suppress(OSError):
        Path("/proc/self/autogroup").write_text(str(NICENESS))


def main() -> int:
    # make hands its job slots down in open files.
    command = subprocess.Popen(
        sys.argv[1:], start_new_session=True, preexec_fn=step_back, close_fds=False
    )
    # The terminal's signals do not reach another session.
    for each in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(each, lambda number, _: os.killpg(command.pid, number))
    return command.wait()


if __name__ == "__main__":
    sys.exit(main())
