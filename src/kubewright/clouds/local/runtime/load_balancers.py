"""Give each Service of type LoadBalancer an address of its own on the host's loopback.

Only the supervisor can listen on the host, and only a control-plane machine can use the API. So a
controller there sends the supervisor all the Services' ports, over a socket that no pod sees.
"""

from __future__ import annotations

import hashlib
import json
import socket
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from kubewright.node.balancer import Balancer, Targets

DIRECTORY = "/var/lib/kubewright/cloud"
"""Where a control-plane machine sees the directory of the supervisor's socket."""
SOCKET = "load-balancers.sock"
PRIVILEGED_PORT_OFFSET = 8000

Listen = Callable[[str, int], socket.socket]


class LoadBalancers:
    """The supervisor's side."""

    def __init__(self, cluster: str, listen: Listen, targets: Callable[[int], Targets]) -> None:
        self._cluster, self._listen, self._targets = cluster, listen, targets
        self._open: dict[tuple[str, int], tuple[int, Balancer]] = {}

    def serve(self, listener: socket.socket) -> None:
        while True:
            with suppress(OSError, ValueError), listener.accept()[0] as connection:
                connection.settimeout(10)
                wanted = json.loads(connection.makefile("rb").readline())
                connection.sendall(json.dumps(self.open(wanted)).encode())

    def open(self, wanted: Mapping[str, Sequence[Sequence[int]]]) -> dict[str, Any]:
        """Listen for exactly these pairs of a port and a node port, by Service.

        Return each Service's address, and for each pair the host's port, or 0 if that is taken.
        """
        ports = {(name, port): node_port for name in wanted for port, node_port in wanted[name]}
        for key in self._open.keys() - ports.keys():
            self._open.pop(key)[1].close()
        # The highest first, so that 80 does not take 8080 from a Service that has both.
        for key in sorted(ports, reverse=True):
            if key in self._open:
                self._open[key][1].targets = self._targets(ports[key])
            elif listener := self._listener(*key):
                balancer = Balancer(listener, self._targets(ports[key]))
                self._open[key] = listener.getsockname()[1], balancer
        return {
            name: {
                "address": self._address(name),
                "ports": [self._open.get((name, port), [0])[0] for port, _ in pairs],
            }
            for name, pairs in wanted.items()
        }

    def _listener(self, name: str, port: int) -> socket.socket | None:
        with suppress(OSError):
            try:
                return self._listen(self._address(name), port)
            except PermissionError:
                return self._listen(self._address(name), port + PRIVILEGED_PORT_OFFSET)
        return None

    def _address(self, name: str) -> str:
        """Derive it from the names, so that it outlasts a restart and needs no record."""
        first, second, third = hashlib.sha256(f"{self._cluster}/{name}".encode()).digest()[:3]
        return f"127.{first % 254 + 1}.{second}.{third % 254 + 1}"
