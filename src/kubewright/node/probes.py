"""Probe sockets and HTTPS health checks."""

from __future__ import annotations

import socket
import ssl
import time
from functools import cache

from kubewright.node.config.machine import API_PORT

_TIMEOUT = 2.0
_REST_PER_WORK = 20
_LONGEST_REST = 2.0


def answers(target: str) -> bool:
    """Return whether the target answers.

    `target` is `unix:PATH`, `tcp:PORT` on this machine, or an `https://HOST:PORT/PATH` check.
    """
    kind, _, place = target.partition(":")
    try:
        if kind == "https":
            return _healthy(place.removeprefix("//"))
        with socket.socket(socket.AF_UNIX if kind == "unix" else socket.AF_INET) as connection:
            connection.settimeout(_TIMEOUT)
            connection.connect(place if kind == "unix" else ("127.0.0.1", int(place)))
    except OSError:
        return False
    return True


def api_is_ready(address: str) -> bool:
    host = f"[{address}]" if ":" in address else address
    return answers(f"https://{host}:{API_PORT}/readyz")


def rest(busy_since: float) -> float:
    """Return the seconds until the next probe, given `time.thread_time()` before the last.

    On a slow processor, probing at a fixed rate starves the very process that is waited for.
    """
    return min(_REST_PER_WORK * (time.thread_time() - busy_since), _LONGEST_REST)


def _healthy(place: str) -> bool:
    host_port, _, path = place.partition("/")
    host, _, port = host_port.rpartition(":")
    with (
        socket.create_connection((host.strip("[]"), int(port)), _TIMEOUT) as plain,
        _context().wrap_socket(plain) as connection,
    ):
        connection.sendall(f"GET /{path} HTTP/1.0\r\n\r\n".encode())
        # 401: the user turned anonymous access off, and answering is all that can be asked.
        return connection.recv(12)[9:] in (b"200", b"401")


@cache
def _context() -> ssl.SSLContext:
    """Return a TLS context that verifies nothing, as a load balancer's health check does not."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    context.verify_mode = ssl.CERT_NONE
    return context
