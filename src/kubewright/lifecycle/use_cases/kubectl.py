"""Fetch the kubectl of a cluster's own version."""

from __future__ import annotations

from pathlib import Path

from kubewright.binaries.conda import conda_prefix
from kubewright.binaries.kubernetes import kubernetes_prefix
from kubewright.lifecycle.context import Context
from kubewright.lifecycle.stored.applied import applied_record
from kubewright.registry import has_feature
from kubewright.registry.features import Feature


def kubectl_binary(context: Context, name: str) -> Path:
    record = applied_record(context, name)
    version = record.status.kubernetes
    if has_feature(record.cloud, Feature.LINUX_NAMESPACES):
        return kubernetes_prefix(version, context.listener) / "bin/kubectl"
    # conda-forge lacks most patch releases, and kubectl supports a server one minor version away.
    minor = int(version.split(".")[1])
    release = f">=1.{minor - 1},<1.{minor + 1}"
    return (
        conda_prefix("kubectl", f"1.{minor}", context.listener, ["kubernetes-client"], release)
        / "bin/kubectl"
    )
