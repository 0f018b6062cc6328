"""A TCP load balancer, for the API's stable address and for published ports."""

from __future__ import annotations

import socket
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

from kubewright.node.probes import api_is_ready, rest

Targets = Callable[[], Sequence[tuple[str, int]]]
_CONNECT_TIMEOUT = 2.0
_FAILURES_TOLERATED = 2


def in_background(work: Callable[..., None], *arguments: object) -> None:
    threading.Thread(target=work, args=arguments, daemon=True).start()


class Balancer:
    """Forwards connections from `listener`, in the network namespace of the thread that made it."""

    def __init__(self, listener: socket.socket, targets: Targets) -> None:
        self.targets = targets
        self._listener = listener
        self._open = True
        in_background(self._accept)

    def close(self) -> None:
        self._open = False
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self) -> None:
        turn = 0
        while self._open:
            try:
                client, _ = self._listener.accept()
            except OSError:
                # Out of descriptors, which closing connections will cure.
                time.sleep(0.1)
            else:
                turn += 1
                in_background(self._serve, client, turn)

    def _serve(self, client: socket.socket, turn: int) -> None:
        targets = self.targets()
        with client:
            for attempt in range(len(targets)):
                target = targets[(turn + attempt) % len(targets)]
                with (
                    suppress(OSError),
                    socket.create_connection(target, _CONNECT_TIMEOUT) as server,
                ):
                    return _relay(client, server)
        return None


class ApiHealth:
    """Follows one API server's /readyz for as long as its machine runs."""

    def __init__(self, address: str, is_running: Callable[[], bool]) -> None:
        self.serving = False
        self.has_served = False
        in_background(self._follow, address, is_running)

    def _follow(self, address: str, is_running: Callable[[], bool]) -> None:
        failures = 0
        while is_running():
            began = time.thread_time()
            if api_is_ready(address):
                failures, self.serving, self.has_served = 0, True, True
            elif (failures := failures + 1) > _FAILURES_TOLERATED:
                self.serving = False
            time.sleep(max(1 if self.serving and not failures else 0.1, rest(began)))


class ReadyServers:
    """Follows a list of API servers that may change, and offers those that are ready."""

    def __init__(self) -> None:
        self._health: dict[str, tuple[ApiHealth, threading.Event]] = {}

    def follow(self, addresses: Sequence[str]) -> None:
        for address in self._health.keys() - set(addresses):
            self._health.pop(address)[1].clear()
        for address in set(addresses) - self._health.keys():
            (is_listed := threading.Event()).set()
            self._health[address] = ApiHealth(address, is_listed.is_set), is_listed

    def ready(self) -> list[str]:
        return sorted(each for each, (health, _) in self._health.copy().items() if health.serving)


def _relay(client: socket.socket, server: socket.socket) -> None:
    server.settimeout(None)
    for end in (client, server):
        end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    # A machine that vanishes closes nothing.
    server.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    for option, value in ((socket.TCP_KEEPIDLE, 10), (socket.TCP_KEEPINTVL, 2)):
        server.setsockopt(socket.IPPROTO_TCP, option, value)
    upward = threading.Thread(target=_copy, args=(client, server), daemon=True)
    upward.start()
    _copy(server, client)
    upward.join()


def _copy(source: socket.socket, sink: socket.socket) -> None:
    try:
        while data := source.recv(65536):
            sink.sendall(data)
        sink.shutdown(socket.SHUT_WR)
    except OSError:
        for end in (source, sink):
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)
