"""From the spec to the configuration that all machines of a group share."""

from __future__ import annotations

import base64

from kubewright.node import api_server, controllers, etcd, worker
from kubewright.node.config import API_PORT, File, MachineConfig
from kubewright.node.labels import node_labels
from kubewright.node.parts import LOCAL_API, Parts
from kubewright.node.platform import Platform
from kubewright.spec.group import Role
from kubewright.spec.manifest import Manifest

# Pinned in each cluster's record. Whatever changes this package's output for an unchanged spec
# must take a new revision and keep the old one, or a new release would replace every machine.
AGENT_REVISION = "1"


def render(manifest: Manifest, name: str, platform: Platform, extra: Parts) -> MachineConfig:
    cluster, group = manifest.cluster, manifest.groups[name]
    control_plane = group.role is Role.CONTROL_PLANE
    labels = node_labels(name, group)
    # A control-plane machine uses its own API server, which is never older than its kubelet.
    server = LOCAL_API if control_plane else f"https://{platform.api_host}:{API_PORT}"

    parts = Parts()
    if control_plane:
        parts += etcd.etcd(cluster, platform) + api_server.api_server(cluster, platform)
        parts += controllers.controller_manager(manifest.name, cluster, platform)
        parts += controllers.scheduler(cluster, platform)
    parts += worker.containerd(cluster, platform)
    parts += worker.kubelet(cluster, group, labels, server, platform)
    parts += worker.kube_proxy(cluster, server, platform) + extra

    files = {file.path: file for file in parts.files}
    for asset in (*cluster.file_assets, *group.file_assets):
        if asset.applies_to(group.role):
            content = base64.b64encode(asset.data).decode()
            files[asset.path] = File(asset.path, content, int(asset.mode, 8), is_base64=True)

    versions = {k: v for k, v in platform.versions.items() if control_plane or k != "etcd"}
    return MachineConfig(
        control_plane,
        versions,
        labels,
        [files[path] for path in sorted(files)],
        parts.services,
        parts.certificates,
    )
