"""Prepare this machine to run local clusters."""

from __future__ import annotations

from kubewright.binaries.sops import sops_binary
from kubewright.clouds.local import host, images, node_binaries
from kubewright.clouds.local.host import Finding
from kubewright.events import Listener
from kubewright.services.tools import PACKAGES, binary
from kubewright.spec.versions import resolve_kubernetes_version


def fetch(kubernetes_version: str | None, listener: Listener) -> None:
    """Download all that a local cluster of this version needs."""
    kubernetes = resolve_kubernetes_version("local", kubernetes_version)
    versions = node_binaries.newest_versions({}) | {"kubernetes": kubernetes}
    node_binaries.fetch_all(versions, listener)
    images.busybox_archive(listener)
    for name in PACKAGES:
        binary(name, listener)
    sops_binary(listener)


def doctor() -> list[Finding]:
    return host.findings()
