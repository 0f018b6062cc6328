"""Have the supervisor listen for each Service of type LoadBalancer, and publish where it does."""

from __future__ import annotations

import json
import socket
from typing import Any

from kubewright.clouds.local.runtime.load_balancers import DIRECTORY, SOCKET
from kubewright.errors import TemporaryError
from kubewright.kube.client import Client, Object
from kubewright.node.config.machine import API_PORT
from kubewright.node.controller import keep_running

USER = "service-controller"
_IN_USE = "kubewright/HostPortInUse"


def reconcile(client: Client, services: list[Object]) -> None:
    ours = {
        f"{each['metadata']['namespace']}/{each['metadata']['name']}": each
        for each in services
        if each["spec"]["type"] == "LoadBalancer" and not each["spec"].get("loadBalancerClass")
    }
    opened = _ask(
        {
            name: [[port["port"], port["nodePort"]] for port in _ports(each) if not _fault(port)]
            for name, each in ours.items()
        }
    )
    statuses = {name: _status(each, opened[name]) for name, each in ours.items()}
    for name, service in ours.items():
        if service["status"].get("loadBalancer") != statuses[name]:
            path = client.path_of({"apiVersion": "v1", "kind": "Service"} | service)
            client.patch(f"{path}/status", {"status": {"loadBalancer": statuses[name]}})
    if any(0 in each["ports"] for each in opened.values()):
        raise TemporaryError("something else on the host listens on a Service's port")


def _status(service: Object, opened: Object) -> Object:
    on_host, ports = iter(opened["ports"]), []
    for port in _ports(service):
        number = 0 if _fault(port) else next(on_host)
        error = {} if number else {"error": _fault(port) or _IN_USE}
        ports.append({"port": number or port["port"], "protocol": port["protocol"], **error})
    # Otherwise kube-proxy would take the address for its own.
    return {"ingress": [{"ip": opened["address"], "ipMode": "Proxy", "ports": ports}]}


def _ports(service: Object) -> list[Object]:
    return list(service["spec"].get("ports", ()))


def _fault(port: Object) -> str:
    if port["protocol"] != "TCP":
        return "kubewright/OnlyTCP"
    return "" if port.get("nodePort") else "kubewright/NeedsNodePort"


def _ask(wanted: dict[str, list[list[int]]]) -> Any:
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(10)
        connection.connect(f"{DIRECTORY}/{SOCKET}")
        connection.sendall(json.dumps(wanted).encode() + b"\n")
        return json.loads(connection.makefile("rb").read())


def main() -> None:
    def work(client: Client) -> None:
        for services in client.mirror("/api/v1/services"):
            reconcile(client, services)

    keep_running(f"https://127.0.0.1:{API_PORT}", USER, work)
