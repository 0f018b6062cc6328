"""Ask the control plane for this worker's configuration and certificates."""

from __future__ import annotations

import random
from typing import Any

import urllib3

from kubewright.errors import KubewrightError, TemporaryError
from kubewright.kube.client import trusting
from kubewright.node.agent.certificates import KUBELET_CERTIFICATE
from kubewright.node.agent.host import Host
from kubewright.node.agent.store_layout import api_servers
from kubewright.node.config.machine import (
    ENCRYPTION_CONFIG,
    JOIN_NAME,
    JOIN_PATH,
    JOIN_PORT,
    WARM_PATH,
    MachineConfig,
)


def join(host: Host) -> tuple[MachineConfig, dict[str, str]]:
    """Return the configuration, and the certificates and keys by path."""
    answer = _ask(host, JOIN_PATH)
    config = MachineConfig.from_json(answer["config"].encode())
    if config.serves_api and ENCRYPTION_CONFIG not in answer["files"]:
        raise TemporaryError("the control plane must be rolled before it can admit an API server")
    return config, answer["files"]


def warming_plan(host: Host) -> tuple[MachineConfig, list[str]]:
    """Return the configuration that a warmed instance will run, and the images to pull for it."""
    answer = _ask(host, WARM_PATH)
    return MachineConfig.from_json(answer["config"].encode()), answer.get("images", [])


def _ask(host: Host, path: str) -> dict[str, Any]:
    if not (addresses := api_servers(host.store).in_service()):
        raise TemporaryError("no API server is ready yet")
    proof = host.platform.prove_identity()
    tls = trusting(host.stored("authority.crt").decode())
    if KUBELET_CERTIFICATE.exists():
        tls.load_cert_chain(KUBELET_CERTIFICATE, KUBELET_CERTIFICATE.with_suffix(".key"))
    address = random.choice(addresses)
    pool = urllib3.HTTPSConnectionPool(
        address,
        JOIN_PORT,
        ssl_context=tls,
        server_hostname=JOIN_NAME,
        retries=False,
    )
    try:
        with pool:
            answer = pool.request("POST", path, json=proof, timeout=60)
    except urllib3.exceptions.HTTPError as error:
        raise TemporaryError(f"the control plane does not answer: {type(error).__name__}") from None
    if answer.status != 200:
        kind = TemporaryError if answer.status == 503 else KubewrightError
        raise kind(f"the control plane answers: {answer.json()['error']}")
    return dict(answer.json())
