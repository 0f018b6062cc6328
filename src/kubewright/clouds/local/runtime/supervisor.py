"""A cluster's outermost process. Killing it stops the whole cluster and leaves no mount behind.

It starts as root of a new user namespace, in the cluster's directory, and takes one line of JSON
per connection on `SOCKET`. It outlives upgrades of Kubewright, so requests can only be added to.
"""

from __future__ import annotations

import fcntl
import json
import os
import resource
import shutil
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from ipaddress import IPv4Interface
from pathlib import Path
from typing import Any

from kubewright.clouds.local.runtime import cgroups, linux, load_balancers
from kubewright.clouds.local.runtime.machines import Machines
from kubewright.clouds.local.runtime.names import CGROUP, LOCK, SHARED, SOCKET
from kubewright.clouds.local.runtime.network import Network, start_egress
from kubewright.node.balancer import Balancer, Targets, in_background
from kubewright.node.config.machine import API_PORT


class Supervisor:
    def __init__(self, settings: Mapping[str, Any], cgroup: Sequence[Path]) -> None:
        self._abilities = {
            "cgroup": [str(directory) for directory in cgroup],
            "manyIds": len(Path("/proc/self/uid_map").read_text().splitlines()) > 1,
            "overlay": _overlay_works(),
            "egress": os.access("/dev/net/tun", os.R_OK | os.W_OK),
        }
        # One thread stays behind in the host's network, to listen there and to start pasta.
        self._host = ThreadPoolExecutor(1)
        self._host.submit(os.getpid).result()
        linux.unshare(linux.NEW_NETWORK)

        network = Network(settings["ip"], IPv4Interface(settings["gateway"]))
        network.build(settings["innerRanges"])
        self._machines = Machines(network, cgroup)
        inside = socket.create_server((str(network.gateway.ip), API_PORT))
        Balancer(inside, self._machines.api_servers_for_machines)
        self._published: dict[str, tuple[int | str, Balancer]] = {}
        self._publishing = threading.Lock()
        self._gateway = str(network.gateway.ip)
        self._registry: tuple[int, Balancer] | None = None
        Path(SHARED).mkdir(exist_ok=True)
        (path := Path(SHARED, load_balancers.SOCKET)).unlink(missing_ok=True)
        balancers = load_balancers.LoadBalancers(settings["name"], self._listen, self._targets)
        in_background(balancers.serve, socket.create_server(str(path), family=socket.AF_UNIX))
        if self._abilities["egress"]:
            in_background(self._keep_egress, settings["pasta"])
        in_background(_repeat, settings["renewal"], settings["renewalSeconds"])

    def serve(self, control: socket.socket) -> None:
        while True:
            in_background(self._answer, control.accept()[0])

    def _answer(self, connection: socket.socket) -> None:
        requests: dict[str, Callable[..., Any]] = {
            "status": self._status,
            "publish": self._publish,
            "registry": self._open_registry,
            "start": self._machines.start,
            "stop": self._machines.stop,
            "withdraw": self._machines.withdraw,
            "run": self._machines.run,
            "resolves": self._machines.resolves,
        }
        with suppress(OSError), connection, connection.makefile("rb") as reader:
            if line := reader.readline():
                arguments = json.loads(line)
                try:
                    reply = {"result": requests[arguments.pop("request")](**arguments)}
                except Exception as error:
                    reply = {"error": f"{type(error).__name__}: {error}"}
                connection.sendall(json.dumps(reply).encode())

    def _status(self) -> dict[str, Any]:
        ports = {port: target for port, (target, _) in self._published.copy().items()}
        forwarded = {"ports": ports, "registryPort": self._registry and self._registry[0]}
        return {**self._abilities, **forwarded, "machines": self._machines.status()}

    def _listen(self, address: str, port: int) -> socket.socket:
        """Listen in the host's network."""
        return self._host.submit(socket.create_server, (address, port)).result()

    def _open_registry(self, port: int | None) -> None:
        """Forward this one port of the gateway to the same port of the host's loopback."""
        with self._publishing:
            if self._registry and self._registry[0] != port:
                self._registry[1].close()
                self._registry = None
            if port and not self._registry:
                inside = socket.create_server((self._gateway, port))
                made = self._host.submit(Balancer, inside, lambda: [("127.0.0.1", port)])
                self._registry = port, made.result()

    def _publish(self, ports: Mapping[str, int | str]) -> list[str]:
        """Forward the host's ports to the nodes' or to `api`, and return those that are taken."""
        taken = []
        with self._publishing:
            for port, (target, balancer) in self._published.copy().items():
                if ports.get(port) != target:
                    balancer.close()
                    del self._published[port]
            for port in ports.keys() - self._published.keys():
                try:
                    listener = self._listen("127.0.0.1", int(port))
                except OSError:
                    taken.append(port)
                else:
                    balancer = Balancer(listener, self._targets(ports[port]))
                    self._published[port] = (ports[port], balancer)
        return taken

    def _targets(self, port: int | str) -> Targets:
        if isinstance(port, str):
            return self._machines.api_servers
        return lambda: [(address, port) for address in self._machines.addresses()]

    def _keep_egress(self, pasta: str) -> None:
        pause = 1
        while True:
            self._host.submit(start_egress, pasta).result().wait()
            time.sleep(pause := min(pause * 2, 300))


def _repeat(command: Sequence[str], seconds: float) -> None:
    while True:
        time.sleep(seconds)
        # Kubewright may have been uninstalled since.
        with suppress(OSError):
            subprocess.run(command)


def _overlay_works() -> bool:
    """Return whether overlayfs works here. It does not on an overlay or a network file system."""
    for name in ("lower", "upper", "work"):
        Path("trial", name).mkdir(parents=True, exist_ok=True)
    layers = "lowerdir=trial/lower,upperdir=trial/upper,workdir=trial/work,userxattr"
    try:
        linux.mount("overlay", "trial/merged", layers)
        Path("trial/merged/file").touch()
        linux.unmount("trial/merged")
    except OSError:
        return False
    finally:
        shutil.rmtree("trial", ignore_errors=True)
    return True


def _claim_cgroup(name: str) -> list[Path]:
    note = Path(CGROUP)
    if note.exists():
        cgroups.remove([Path(line) for line in note.read_text().splitlines()])
    # Noted before it is made, so that a deletion finds it whenever we are killed.
    note.write_text("".join(f"{directory}\n" for directory in cgroups.below(cgroups.own(), name)))
    return cgroups.claim(name)


def main() -> None:
    """Start the supervisor in the background, and return once it takes requests."""
    settings = json.loads(sys.argv[1])
    os.umask(0o022)
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    try:
        fcntl.flock(os.open(LOCK, os.O_CREAT | os.O_RDWR), fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return
    cgroup = _claim_cgroup(settings["name"])
    linux.unshare(linux.NEW_MOUNTS | linux.NEW_PIDS)
    ready, announce = os.pipe()
    if os.fork():
        os.close(announce)
        sys.exit(0 if os.read(ready, 1) else 1)

    Path(SOCKET).unlink(missing_ok=True)
    control = socket.create_server(SOCKET, family=socket.AF_UNIX)
    linux.set_propagation(shared=False)
    linux.mount("proc", "/proc", flags=linux.NO_PROGRAMS)
    supervisor = Supervisor(settings, cgroup)
    os.write(announce, b".")
    supervisor.serve(control)


if __name__ == "__main__":
    main()
