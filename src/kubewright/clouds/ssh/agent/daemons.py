"""Stop and start all of a host's daemons."""

from __future__ import annotations

import os
import shutil
import signal
import subprocess
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from kubewright.clouds.ssh.agent import host_files
from kubewright.clouds.ssh.agent.layout import RUN
from kubewright.node.commands import run
from kubewright.node.config.machine import AGENT, BOOT, WATCH, MachineConfig
from kubewright.node.init.interface import ETCD_DAEMONS
from kubewright.node.init.systemd import TARGET, enable_at_boot

POLICY_INIT = "network-policy-init"
_GRACE_SECONDS = 10
_NOT_LOADED = 5


def units(config: MachineConfig) -> list[str]:
    daemons = (f"{each.name}.service" for each in config.daemons)
    return [TARGET, f"{WATCH}.service", *daemons, *config.settings["hooks"]]


def stop(config: MachineConfig, *, containers: bool, grace: float = _GRACE_SECONDS) -> None:
    """Stop the daemons. Unless told to end them, containers go on running without them."""
    _stop(f"{BOOT}.service")
    if containers:
        _stop("kubelet.service")
        _end_containers(grace)
    # Running that one again would cut the pods off until the API is back.
    names = [each for each in units(config) if containers or each != f"{POLICY_INIT}.service"]
    # The API server goes on answering for some seconds, which it cannot without its etcd.
    _stop(*(each for each in names if each.removesuffix(".service") not in ETCD_DAEMONS))
    _stop(*names)
    # Otherwise their count of restarts would be held against the next configuration.
    subprocess.run(["systemctl", "reset-failed", "--", *names], capture_output=True)
    shutil.rmtree(RUN, ignore_errors=True)
    # With these gone, the next start is as after a boot.
    for marker in Path("/run").glob("kubewright-*"):
        if marker.is_file():
            marker.unlink()


def halt() -> None:
    """Stop everything until `start`, even across a reboot."""
    run("systemctl", "disable", BOOT, tolerated=(1,))
    if config := host_files.config():
        stop(config, containers=True)


def start() -> None:
    host_files.mark_booted()
    _stop(f"{BOOT}.service")
    enable_at_boot(BOOT, [*AGENT, "boot"])


def _stop(*names: str) -> None:
    run("systemctl", "stop", "--", *names, tolerated=(_NOT_LOADED,))


def _end_containers(grace: float) -> None:
    """End them by their cgroups, which works whatever state containerd is in."""
    if grace:
        _signal("/kubepods", signal.SIGTERM, grace)
    _signal("/kubepods", signal.SIGKILL, _GRACE_SECONDS)
    _stop("containerd.service")
    # The shims, which containerd's unit lets outlive it.
    _signal("/containerd.service", signal.SIGKILL, _GRACE_SECONDS)


def _signal(cgroup: str, number: int, seconds: float) -> None:
    """Signal each process in such a cgroup once, and wait until all have ended."""
    deadline, signalled = time.monotonic() + seconds, set[int]()
    while (running := set(_processes_in(cgroup))) and time.monotonic() < deadline:
        for pid in running - signalled:
            with suppress(ProcessLookupError):
                os.kill(pid, number)
        signalled |= running
        time.sleep(0.05)


def _processes_in(cgroup: str) -> Iterator[int]:
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            # A zombie has no command line.
            if cgroup in (process / "cgroup").read_text() and (process / "cmdline").read_bytes():
                yield int(process.name)
