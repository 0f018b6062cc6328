"""Build the command that enters a running machine's namespaces from the host."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from kubewright.clouds.local.control import Control
from kubewright.errors import TemporaryError
from kubewright.node.config.machine import SEARCH_PATH

_NAMESPACES = ("--user", "--mount", "--pid", "--net", "--uts", "--ipc", "--cgroup")


def shell_command(control: Control, name: str, command: Sequence[str]) -> list[str]:
    # The supervisor knows the machine only by an id in its own pid namespace.
    asked = control.request("run", name=name, command=["readlink", "/proc/1/ns/pid"])
    target = f"--target={_first_process(asked['output'].strip(), name)}"
    enter = ["nsenter", target, *_NAMESPACES, "--root", "--wd", "--preserve-credentials"]
    variables = {"PATH": SEARCH_PATH, "HOME": "/", "CONTAINERD_NAMESPACE": "k8s.io"}
    variables |= {"TERM": os.environ.get("TERM", "dumb"), "PS1": f"{name}# "}
    return [*enter, "/usr/bin/env", "-i", *map("=".join, variables.items()), *(command or ["sh"])]


def _first_process(namespace: str, name: str) -> str:
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if str((process / "ns/pid").readlink()) == namespace:
                ids = (process / "status").read_text().partition("NSpid:")[2].splitlines()[0]
                if ids.split()[-1] == "1":
                    return process.name
    raise TemporaryError(f"machine {name} is not running")
