"""Run the modules of `runtime` with this Python, without its site packages."""

from __future__ import annotations

import os
import sys
from pathlib import Path

# Not the virtual environment's, which machines do not see.
INTERPRETER = Path(getattr(sys, "_base_executable", sys.executable)).resolve()
PACKAGE = Path(__file__).resolve().parents[2]
FLAGS = ("-S", "-P")
# Those after PATH are for systemd-run. No other variable is passed on: any may hold a secret.
_INHERITED = ("PATH", "XDG_RUNTIME_DIR", "DBUS_SESSION_BUS_ADDRESS")


def module_command(module: str, *arguments: str) -> list[str]:
    return [str(INTERPRETER), *FLAGS, "-m", f"kubewright.clouds.local.runtime.{module}", *arguments]


def environment() -> dict[str, str]:
    inherited = {name: os.environ[name] for name in _INHERITED if name in os.environ}
    return inherited | {"PYTHONPATH": str(PACKAGE.parent)}
