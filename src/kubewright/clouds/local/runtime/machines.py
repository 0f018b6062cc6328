"""The running machines, each a child of the supervisor and process 1 of its own namespaces."""

from __future__ import annotations

import subprocess
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from kubewright.clouds.local.runtime import cgroups, linux
from kubewright.clouds.local.runtime.network import Network
from kubewright.node import dns
from kubewright.node.balancer import ApiHealth
from kubewright.node.config.machine import API_PORT

_STOP_TIMEOUT = 20


@dataclass
class _Started:
    process: subprocess.Popen[bytes]
    address: str
    port: str
    pod_range: str
    api: ApiHealth | None
    booted: float = field(default_factory=time.time)
    stopping: bool = False
    withdrawn: bool = False

    @property
    def running(self) -> bool:
        return not self.stopping and self.process.poll() is None


def _in_service(machines: Sequence[_Started]) -> list[str]:
    return [each.address for each in [one for one in machines if not one.withdrawn] or machines]


class Machines:
    def __init__(self, network: Network, cgroup: Sequence[Path]) -> None:
        self._network = network
        self._cgroup = cgroup
        self._started: dict[str, _Started] = {}
        self._locks: dict[str, threading.RLock] = {}

    def status(self) -> dict[str, Any]:
        return {
            name: {
                "booted": machine.booted if machine.running else None,
                "exited": not machine.stopping and not machine.running,
                "serving": bool(machine.running and machine.api and machine.api.serving),
                "withdrawn": machine.withdrawn,
            }
            for name, machine in self._started.copy().items()
        }

    def addresses(self) -> list[str]:
        return _in_service([each for each in self._started.copy().values() if each.running])

    def api_servers(self) -> list[tuple[str, int]]:
        """Return the ready API servers or, if there are none, those that were ready before."""
        running = [each for each in self._started.copy().values() if each.running]
        ready = [each for each in running if each.api and each.api.serving]
        ready = ready or [each for each in running if each.api and each.api.has_served]
        return [(address, API_PORT) for address in _in_service(ready)]

    def api_servers_for_machines(self) -> list[tuple[str, int]]:
        """Return those or, when the cluster starts, any: each daemon has its own health check."""
        starting = (each for each in self._started.copy().values() if each.running and each.api)
        return self.api_servers() or [(each.address, API_PORT) for each in starting]

    def withdraw(self, name: str, withdrawn: bool) -> None:
        if machine := self._started.get(name):
            machine.withdrawn = withdrawn

    def start(
        self,
        name: str,
        address: str,
        pod_range: str,
        control_plane: bool,
        command: list[str],
        environment: Mapping[str, str],
        log: str,
    ) -> None:
        port = f"to-{address.rpartition('.')[2]}"

        def spawn() -> subprocess.Popen[bytes]:
            linux.unshare(linux.NEW_NETWORK)
            self._network.build_machine(address, port)
            linux.unshare(linux.NEW_PIDS)
            with Path(log).open("wb") as output:
                return subprocess.Popen(command, env=environment, stdout=output, stderr=output)

        with self._lock(name):
            if name in self._started and self._started[name].running:
                return
            self.stop(name)
            process = linux.in_own_thread(spawn)
            api = ApiHealth(address, lambda: process.poll() is None) if control_plane else None
            self._started[name] = _Started(process, address, port, pod_range, api)
            self._network.plug_in(address, port, pod_range)

    def stop(self, name: str) -> None:
        with self._lock(name):
            if machine := self._started.get(name):
                machine.stopping = True
                machine.process.terminate()
                with suppress(subprocess.TimeoutExpired):
                    machine.process.wait(_STOP_TIMEOUT)
                machine.process.kill()
                machine.process.wait()
                self._network.unplug(machine.port, machine.pod_range)
                del self._started[name]
            cgroups.remove(cgroups.below(self._cgroup, name))

    def run(self, name: str, command: list[str]) -> dict[str, Any]:
        target = f"--target={self._started[name].process.pid}"
        done = subprocess.run(
            ["nsenter", target, "--mount", "--pid", "--net", *command],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
        )
        return {"code": done.returncode, "output": done.stdout}

    def resolves(self, name: str, server: str, host: str) -> bool:
        def ask(pid: int) -> bool:
            linux.join_network(pid)
            return dns.resolves(server, host)

        machine = self._started.get(name)
        if machine is None or not machine.running:
            return False
        return linux.in_own_thread(lambda: ask(machine.process.pid))

    def _lock(self, name: str) -> threading.RLock:
        return self._locks.setdefault(name, threading.RLock())
