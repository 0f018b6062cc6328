"""The control plane's server that gives a joining worker its own configuration and certificates."""

from __future__ import annotations

import json
import socket
import ssl
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from kubewright.errors import TemporaryError
from kubewright.kube.client import trusting
from kubewright.node.agent import certificates
from kubewright.node.agent.console import error_text, log
from kubewright.node.agent.host import Host
from kubewright.node.agent.images import images_in
from kubewright.node.agent.platform import HostInfo, HostReport, JoinRefused
from kubewright.node.config.machine import JOIN_PORT, PKI, WARM_PATH, MachineConfig

_LONGEST_REQUEST = 2**14


def admit(host: Host, proof: dict[str, str], address: str, known_as: str | None) -> dict[str, Any]:
    """Return a worker's configuration and certificates, or raise JoinRefused.

    `known_as` is the name in the client certificate that the caller has shown, if any.
    """
    caller, config = _verified(host, proof, address, known_as)
    facts = {"name": caller.name, "address": address}
    if config.serves_api:
        if (balancer := host.platform.load_balancer_name(config)) is None:
            raise TemporaryError("the API's load balancer does not exist")
        facts["load_balancer"] = balancer
    if not known_as:
        config = _no_newer_than_the_api(host, caller.name, config)
    files = certificates.issue(host, caller, config, facts)
    return {"config": config.to_json().decode(), "files": files}


def warm(host: Host, proof: dict[str, str], address: str, known_as: str | None) -> dict[str, Any]:
    """Return the configuration and the images of an instance in a warm pool, and no certificate."""
    _, config = _verified(host, proof, address, known_as)
    daemon_sets = host.api().find("/apis/apps/v1/namespaces/kube-system/daemonsets")
    on_it = (
        {**each, "kind": "DaemonSet"}
        for each in daemon_sets
        if _selects(each["spec"]["template"]["spec"].get("nodeSelector", {}), config)
    )
    return {"config": config.to_json().decode(), "images": sorted(images_in(on_it))}


def _selects(selector: dict[str, str], config: MachineConfig) -> bool:
    return selector.items() <= {"kubernetes.io/os": "linux", **config.labels}.items()


def _verified(
    host: Host, proof: dict[str, str], address: str, known_as: str | None
) -> tuple[HostInfo, MachineConfig]:
    caller = host.platform.verify_identity(proof)
    name = caller.name
    if caller.control_plane or caller.address != address:
        raise JoinRefused(f"{name} is not a worker at {address}")
    if host.platform.is_pushed_to and known_as != f"system:node:{name}":
        raise JoinRefused(f"only the certificate of {name} gets it another")
    config = host.platform.worker_config() or host.stored_config(caller.config_digest)
    if config.control_plane or not config.certificates:
        raise JoinRefused(f"{name} is not a worker")
    # Its configuration goes by a tag, which whoever may launch workers could choose.
    if config.serves_api and config.settings["identity"] != caller.identity:
        raise JoinRefused(f"{name} does not have the identity of its group of API servers")
    # A pod on the host network can prove the host's identity, but cannot read its key.
    if known_as != f"system:node:{name}" and host.api().get(f"/api/v1/nodes/{name}"):
        raise JoinRefused(f"{name} has joined already, and only its certificate gets it another")
    return caller, config


def _no_newer_than_the_api(host: Host, name: str, config: MachineConfig) -> MachineConfig:
    """Hold a worker's Kubernetes version back to that of the oldest API server.

    All groups may have changed at once. The report makes the worker outdated, to be replaced later.
    """
    hosts = host.platform.control_plane() + (
        [] if config.serves_api else host.platform.api_servers()
    )
    servers = (host.stored_config(each.config_digest) for each in hosts)
    versions = [config.versions["kubernetes"], *(each.versions["kubernetes"] for each in servers)]
    oldest = min(versions, key=lambda version: int(version.split(".")[1]))
    if oldest != config.versions["kubernetes"]:
        host.platform.report(name, HostReport(held_back_at=oldest))
    return replace(config, versions=config.versions | {"kubernetes": oldest})


def serve(host: Host) -> None:
    class Handler(BaseHTTPRequestHandler):
        timeout = 30

        def setup(self) -> None:
            # Here, so that a slow caller holds up no other, and a new certificate is used at once.
            tls = trusting(Path(PKI, "ca.crt").read_text(), ssl.Purpose.CLIENT_AUTH)
            tls.load_cert_chain(f"{PKI}/join.crt", f"{PKI}/join.key")
            tls.verify_mode = ssl.CERT_OPTIONAL
            self.request.settimeout(self.timeout)
            self.request = tls.wrap_socket(self.request, server_side=True)
            super().setup()

        def do_POST(self) -> None:
            subject = (self.request.getpeercert() or {}).get("subject", ())
            known_as = dict(pair for part in subject for pair in part).get("commonName")
            try:
                length = min(abs(int(self.headers["Content-Length"])), _LONGEST_REQUEST)
                proof = json.loads(self.rfile.read(length))
                respond = warm if self.path == WARM_PATH else admit
                status, answer = 200, respond(host, proof, self.client_address[0], known_as)
            except Exception as error:
                status, answer = (
                    403 if isinstance(error, JoinRefused) else 503,
                    {"error": error_text(error)},
                )
                if status == 403:
                    log(f"refuses {self.client_address[0]}: {error_text(error)}")
            self.send_response(status)
            self.send_header("Content-Length", str(len(body := json.dumps(answer).encode())))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *arguments: Any) -> None:
            pass

    class Server(ThreadingHTTPServer):
        address_family = socket.AF_INET6 if ":" in host.info.address else socket.AF_INET

    Server((host.info.address, JOIN_PORT), Handler).serve_forever()
