"""Fetch the kubectl of a cluster's own version, and open a way to its API."""

from __future__ import annotations

from pathlib import Path

from kubewright.binaries.conda import conda_prefix
from kubewright.binaries.kubernetes import kubernetes_prefix
from kubewright.events import Listener
from kubewright.lifecycle.context import Context
from kubewright.lifecycle.stored.applied import applied_record
from kubewright.registry import has_feature
from kubewright.registry.features import Feature


def kubectl_binary(context: Context, name: str) -> Path:
    record = applied_record(context, name)
    version = record.status.kubernetes
    if has_feature(record.cloud, Feature.LINUX_NAMESPACES):
        return kubernetes_prefix(version, context.listener) / "bin/kubectl"
    return kubectl_for(version, context.listener)


def kubectl_for(version: str, listener: Listener) -> Path:
    # conda-forge lacks most patch releases, and kubectl supports a server one minor version away.
    minor = int(version.split(".")[1])
    release = f">=1.{minor - 1},<1.{minor + 1}"
    prefix = conda_prefix("kubectl", f"1.{minor}", listener, ["kubernetes-client"], release)
    return prefix / "bin/kubectl"


def tunnel(context: Context, name: str) -> str | None:
    """Return a URL that leads to the API while this process runs, on a cloud that tunnels."""
    if not has_feature(applied_record(context, name).cloud, Feature.SSH_HOSTS):
        return None
    from kubewright.clouds.cloud import TunnelsToApi
    from kubewright.lifecycle.dispatch import applied_cluster

    cloud = applied_cluster(context, name).cloud
    return cloud.tunnel() if isinstance(cloud, TunnelsToApi) else None
