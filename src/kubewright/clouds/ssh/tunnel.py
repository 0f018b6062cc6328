"""Balance the operator's own calls over the API servers, through SSH where a port is closed."""

from __future__ import annotations

import socket
import threading
from contextlib import suppress
from functools import partial
from urllib.parse import urlsplit
from weakref import WeakKeyDictionary

from kubewright.clouds.ssh.connection import Connection
from kubewright.clouds.ssh.hosts import Hosts, SeenHost, on_each
from kubewright.errors import KubewrightError
from kubewright.events import Listener, Notice
from kubewright.node.balancer import Balancer
from kubewright.node.config.machine import API_PORT
from kubewright.node.probes import answers

_Address = tuple[str, int]
_DIRECT_WITHIN = 1.0
# One for each cluster, for as long as this process runs.
_balancers: dict[str, tuple[Balancer, int]] = {}
_routes: WeakKeyDictionary[Connection, _Address] = WeakKeyDictionary()
_opening = threading.Lock()


def open_tunnel(cluster_id: str, hosts: Hosts, endpoint: str, listener: Listener) -> str:
    targets = partial(_targets, hosts, endpoint, listener)
    with _opening:
        if cluster_id not in _balancers:
            server = socket.create_server(("127.0.0.1", 0))
            _balancers[cluster_id] = Balancer(server, targets), server.getsockname()[1]
        balancer, port = _balancers[cluster_id]
        balancer.targets = targets
    return f"https://127.0.0.1:{port}"


def _targets(hosts: Hosts, endpoint: str, listener: Listener) -> list[_Address]:
    with suppress(KubewrightError):
        names = [name for name, each in hosts.inventory.read().hosts.items() if each.control_plane]
        found = hosts.some(names)
        if any(each.is_ours for each in found):
            serving = [
                each for each in found if each.installed and each.status and each.status.serving
            ]
            return on_each(lambda host: _route(host, listener), serving)
    # For somebody who may use the API, and has no login to the hosts.
    url = urlsplit(endpoint)
    return [(url.hostname or "", url.port or API_PORT)]


def _route(host: SeenHost, listener: Listener) -> _Address:
    assert host.connection
    if host.connection not in _routes:
        route = (host.login.hostname, API_PORT)
        # From here, the address of a host behind a jump host may be another machine's.
        if host.login.is_proxied or not _is_open(route):
            route = ("127.0.0.1", host.connection.forward(API_PORT))
            if not answers(f"https://127.0.0.1:{route[1]}/livez/ping"):
                text = (
                    f"Port {API_PORT} of {host.name} is closed to this machine, and its sshd "
                    "forwards no port. Open it, or set AllowTcpForwarding to local."
                )
                listener(Notice(text, warning=True))
        _routes[host.connection] = route
    return _routes[host.connection]


def _is_open(address: _Address) -> bool:
    with suppress(OSError), socket.create_connection(address, _DIRECT_WITHIN):
        return True
    return False
