"""Render the spec into the configuration that all machines of a group share."""

from __future__ import annotations

import base64
from collections.abc import Mapping

from kubewright.errors import KubewrightError
from kubewright.node.config import api_server, controllers, etcd, worker
from kubewright.node.config.cloud_settings import CloudSettings
from kubewright.node.config.containerd import containerd
from kubewright.node.config.labels import node_labels
from kubewright.node.config.machine import API_PORT, FORWARDED_ETCDS, File, MachineConfig
from kubewright.node.config.parts import LOCAL_API, Parts
from kubewright.pki.user_secrets import BACKUP_SECRET, ENCRYPTION_SECRET, SECRET_PREFIX
from kubewright.spec.manifest import Manifest
from kubewright.spec.model.roles import Role

# Part of every machine's digest, and pinned in each cluster's record. Changing what is rendered for
# an unchanged spec replaces every machine, so it takes a new revision and a step in CHANGELOG.md.
AGENT_REVISION = "2"


def with_current_agent(versions: Mapping[str, str]) -> dict[str, str]:
    """Return the versions with this release's agent revision, the only one that it can run."""
    stored = versions.get("agent", AGENT_REVISION)
    if int(stored) > int(AGENT_REVISION):
        raise KubewrightError(
            f"The cluster's machines run revision {stored} of the agent, "
            f"and this Kubewright has {AGENT_REVISION}.",
            fix="Install the release that last changed the cluster, or a later one.",
        )
    return {**versions, "agent": AGENT_REVISION}


def render(manifest: Manifest, name: str, cloud: CloudSettings, extra: Parts) -> MachineConfig:
    group = manifest.groups[name]
    cluster = manifest.cluster.for_group(group)
    control_plane = group.role is Role.CONTROL_PLANE
    labels = node_labels(name, group)
    # A machine that has an API server uses its own, which is never older than its kubelet.
    server = LOCAL_API if group.role.serves_api else f"https://{cloud.api_host}:{API_PORT}"

    parts = Parts()
    if control_plane:
        parts += etcd.etcd(cluster, cloud) + api_server.api_server(cluster, cloud)
        parts += controllers.controller_manager(manifest.name, cluster, cloud)
        parts += controllers.scheduler(cluster, cloud)
    elif group.role is Role.API_SERVER:
        # Its agent forwards etcd's ports to the control plane, so the flags are the same.
        parts += api_server.api_server(cluster, cloud)
    parts += containerd(cluster, cloud.containerd)
    parts += worker.kubelet(cluster, group, labels, server, cloud)
    parts += worker.kube_proxy(cluster, server, cloud) + extra

    files = {file.path: file for file in parts.files}
    for asset in (*cluster.file_assets, *group.file_assets):
        if asset.applies_to(group.role):
            content = base64.b64encode(asset.data).decode()
            files[asset.path] = File(asset.path, content, int(asset.mode, 8), is_base64=True)

    unused = () if control_plane else ("etcd", SECRET_PREFIX + BACKUP_SECRET)
    versions = {name: version for name, version in cloud.versions.items() if name not in unused}
    settings: dict[str, object] = {}
    if not group.role.serves_api:
        versions.pop(SECRET_PREFIX + ENCRYPTION_SECRET, None)
    elif cluster.encryption_config:
        settings["encryptionConfig"] = True
    if group.role is Role.API_SERVER:
        settings[FORWARDED_ETCDS] = etcd.cluster_names(cluster)
    return MachineConfig(
        control_plane,
        versions,
        labels,
        [files[path] for path in sorted(files)],
        parts.daemons,
        parts.certificates,
        settings,
    )
