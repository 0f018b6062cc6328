"""Build the request for a node pool that replaces another, from the old one's description."""

from __future__ import annotations

from collections.abc import Iterable

from google.cloud.container_v1 import NodePool, NodePoolAutoscaling

from kubewright.clouds.gke import convert
from kubewright.clouds.managed.model import MAX_PODS, PRIVATE_NODES, LivePool, Settings

# Output only, but for the version: a new pool has the control plane's.
_NOT_INHERITED = (
    *("version", "self_link", "instance_group_urls", "status", "status_message", "conditions"),
    *("pod_ipv4_cidr_size", "update_info", "etag", "kubelet_cert_info"),
    *("config.effective_cgroup_mode", "management.upgrade_options"),
    *("network_config.pod_ipv4_range_utilization", "network_config.network_tier_config"),
    # The old pool's pod CIDR exists now, and is named by pod_range.
    *("network_config.create_pod_range", "network_config.pod_ipv4_cidr_block"),
)
_SANDBOX = "sandbox.gke.io/"
"""The prefix of a label and a taint that GKE derives from sandbox_config."""


def body(old: LivePool, new: Settings, fresh: convert.Raw) -> NodePool:
    """Return the old pool with the edits. `fresh` is what the spec alone would ask for."""
    pool: NodePool = NodePool.deserialize(NodePool.serialize(old.raw))
    _clear(pool, _NOT_INHERITED)
    for key in ("name", "initial_node_count", "locations"):
        setattr(pool, key, fresh[key])
    config, asked = pool.config, fresh["config"]
    for key in ("machine_type", "disk_size_gb", "spot", "resource_labels"):
        setattr(config, key, asked[key])
    config.labels = {k: v for k, v in asked["labels"].items() if not k.startswith(_SANDBOX)}
    config.taints = [each for each in asked["taints"] if not each["key"].startswith(_SANDBOX)]
    _deliver_edits(pool, old, new, fresh)
    if config.spot:
        config.preemptible = False
    if not config.workload_metadata_config.mode and "workload_metadata_config" in asked:
        config.workload_metadata_config = asked["workload_metadata_config"]
    if "respect_pdb_during_node_pool_deletion" not in pool.node_drain_config:
        pool.node_drain_config = respecting_pdbs(pool)
    if any(new[path] != old.settings[path] for path in ("minSize", "maxSize", "zones")):
        scaling = convert.autoscaling(new["minSize"], new["maxSize"], old.raw)
        if "autoscaling" in fresh:
            pool.autoscaling = NodePoolAutoscaling(scaling)
        else:
            _clear(pool, ["autoscaling"])
    return pool


def _deliver_edits(pool: NodePool, old: LivePool, new: Settings, fresh: convert.Raw) -> None:
    """Set what was edited. The rest keeps the details that its fields do not say."""
    config, asked = pool.config, fresh["config"]
    edited = {path for path, value in new.items() if value != old.settings.get(path)}
    for key in (key for path, key in convert.CONFIG_KEYS.items() if path in edited):
        setattr(config, key, asked.get(key))
    if MAX_PODS in edited:
        pool.max_pods_constraint = fresh["max_pods_constraint"]
    if PRIVATE_NODES in edited:
        pool.network_config.enable_private_nodes = new[PRIVATE_NODES]
    for key, count in convert.upgrade_settings(new).items():
        setattr(pool.upgrade_settings, key, count)
    if config.boot_disk.size_gb:
        config.boot_disk.size_gb = config.disk_size_gb
    if config.boot_disk.disk_type:
        config.boot_disk.disk_type = config.disk_type


def respecting_pdbs(pool: NodePool) -> NodePool.NodeDrainConfig:
    """Return the pool's drain settings, with disruption budgets respected when it is deleted."""
    return NodePool.NodeDrainConfig(pool.node_drain_config, **convert.RESPECT_PDBS)


def _clear(pool: NodePool, paths: Iterable[str]) -> None:
    message = NodePool.pb(pool)
    for outer, _, name in (path.rpartition(".") for path in paths):
        if not outer:
            message.ClearField(name)
        elif message.HasField(outer):
            getattr(message, outer).ClearField(name)
