"""Fetch a release of Kubernetes from conda-forge."""

from __future__ import annotations

from pathlib import Path

from kubewright.binaries.conda import conda_prefix
from kubewright.events import Listener

_KUBERNETES_PACKAGES = ("kubernetes-server", "kubernetes-node", "kubernetes-client")


def kubernetes_prefix(version: str, listener: Listener) -> Path:
    return conda_prefix("kubernetes", version, listener, _KUBERNETES_PACKAGES)
