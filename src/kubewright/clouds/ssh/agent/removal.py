"""Reset a host that was removed from its cluster while no operator could reach it."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path

from kubewright.clouds.ssh.agent import host_files
from kubewright.clouds.ssh.agent.layout import REMOVED_HOSTS, REPLACED
from kubewright.errors import KubewrightError
from kubewright.kube.client import Client, tls_context
from kubewright.kube.health import NODES
from kubewright.node.agent.console import log
from kubewright.node.commands import run
from kubewright.node.config.machine import AGENT, API_PORT, PKI

_LIST = f"/api/v1/namespaces/kube-system/configmaps/{REMOVED_HOSTS}"


def reset_if_removed() -> None:
    peers = host_files.peers()
    files = ("ca.crt", "kubelet.crt", "kubelet.key")
    tls = tls_context(*(Path(PKI, name).read_text() for name in files))
    # Each in turn, since a removed control-plane host's own API server has no etcd.
    for name in peers.api_servers:
        with suppress(KubewrightError):
            if _is_removed(Client(f"https://{peers.hosts[name]['address']}:{API_PORT}", tls)):
                log("was removed from its cluster, and resets itself")
                # In a unit of its own, since it stops this one.
                run("systemd-run", "--collect", "--unit=kubewright-reset", *AGENT, "reset")
            return


def _is_removed(api: Client) -> bool:
    own = host_files.identity()
    # Only a mention counts: a list that lacks this host may be an old one, from a restore.
    how = (api.get(_LIST) or {}).get("data", {}).get(own.id)
    # While it has a Node, it may yet be drained or stay.
    return how is not None and (how == REPLACED or not api.get(f"{NODES}/{own.name}"))
