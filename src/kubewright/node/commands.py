"""Run a command on a machine, and report its failure in its own words."""

from __future__ import annotations

import subprocess
from pathlib import Path

from kubewright.errors import KubewrightError


def run(*command: str, tolerated: tuple[int, ...] = ()) -> str:
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if done.returncode not in (0, *tolerated):
        said = "\n".join(done.stderr.strip().splitlines()[-5:])
        raise KubewrightError(f"{Path(command[0]).name} {command[1]} failed: {said}")
    return done.stdout
