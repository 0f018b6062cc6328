"""Convert between the manifest's settings and the messages of GKE's API."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from google.cloud.container_v1 import Cluster, NodePool

from kubewright.clouds.gke import maintenance, sizes
from kubewright.clouds.gke.overrides import as_json
from kubewright.clouds.managed.cloud import ID_LABEL
from kubewright.clouds.managed.model import (
    LOGS,
    MAX_PODS,
    MAX_SURGE,
    MAX_UNAVAILABLE,
    NETWORK_POLICY,
    PRIVATE_NODES,
    SECRETS_KEY,
    WINDOW,
    ZONAL_POOL,
    LivePool,
    Pool,
    Setting,
    Settings,
    Status,
)
from kubewright.clouds.managed.settings import EFFECTS, at, canonical, nested, taint_text
from kubewright.node.config.labels import GROUP_LABEL
from kubewright.spec.model.labels import parse_taint

Raw = dict[str, Any]

ACCOUNT, SCOPES = "iam.serviceAccount", "iam.oauthScopes"
CLUSTER = {
    "podCIDR": Setting(fixed=True),
    "serviceClusterIPRange": Setting(fixed=True),
    "kubernetesApiAccess": Setting([]),
    "privateEndpoint": Setting(False),
    "cloudLabels": Setting({}),
    "workloadIdentity": Setting(False),
    "gke.network": Setting(fixed=True),
    "gke.subnetwork": Setting(fixed=True),
    "gke.releaseChannel": Setting(),
    PRIVATE_NODES: Setting(),
    NETWORK_POLICY: Setting(
        fixed=True,
        safe_default=True,
        change_with="gcloud container clusters update --[no-]enable-network-policy",
    ),
    LOGS: Setting(once_removed=[]),
    WINDOW: Setting(safe_default={"start": "03:00"}, once_removed={}),
    SECRETS_KEY: Setting(),
}
POOL = ZONAL_POOL | {
    "rootVolumeEncryptionKey": Setting(fixed=True, once_removed=""),
    ACCOUNT: Setting(fixed=True),
    SCOPES: Setting(fixed=True),
    "gpu": Setting(fixed=True, once_removed={}),
    "localSSDs": Setting(fixed=True, once_removed=0),
}
LOG_COMPONENTS = {
    "api": "APISERVER",
    "controllerManager": "CONTROLLER_MANAGER",
    "scheduler": "SCHEDULER",
}
"""The audit log is always on."""
RESERVED = "goog-"
"""What the keys of Google's own labels start with."""
NOBODY = "0.0.0.0/32"
"""How a spec says that authorized networks are on and have no CIDR. An empty list is open."""
RESPECT_PDBS = {"respect_pdb_during_node_pool_deletion": True}
_CLUSTER_KEYS = {
    "podCIDR": "ip_allocation_policy.cluster_ipv4_cidr_block",
    "serviceClusterIPRange": "ip_allocation_policy.services_ipv4_cidr_block",
    "cloudLabels": "resource_labels",
    "gke.network": "network",
    "gke.subnetwork": "subnetwork",
    "gke.releaseChannel": "release_channel.channel",
}
_NODE_KEYS = {
    "machineType": "machine_type",
    "rootVolumeSize": "disk_size_gb",
    "spot": "spot",
    "nodeLabels": "labels",
    "cloudLabels": "resource_labels",
}
_OPTIONAL_NODE_KEYS = {
    "rootVolumeType": "disk_type",
    "rootVolumeEncryptionKey": "boot_disk_kms_key",
    "imageType": "image_type",
    ACCOUNT: "service_account",
    SCOPES: "oauth_scopes",
}
CONFIG_KEYS = _OPTIONAL_NODE_KEYS | {
    "gpu": "accelerators",
    "localSSDs": "ephemeral_storage_local_ssd_config",
}
"""The keys of a pool's config that a successor takes from the spec only if they were edited."""
# gcloud's defaults. The API's own would not let a node pull from the project's registry.
USUAL_SCOPES = [
    f"https://www.googleapis.com/auth/{name}"
    for name in (
        "devstorage.read_only",
        "logging.write",
        "monitoring",
        "service.management.readonly",
        "servicecontrol",
        "trace.append",
    )
]


def version(text: str) -> str:
    return text.partition("-")[0]


def status(raw: Any) -> Status:
    """Return the status of a cluster or a pool.

    A state that is newer than the SDK comes as a number.
    """
    state = getattr(raw.status, "name", str(raw.status))
    if "ERROR" in state or state == "DEGRADED":
        words = "; ".join(each.message for each in raw.conditions) or raw.status_message
        return Status(failure=words or f"its status is {state}")
    return Status(busy="" if state == "RUNNING" else f"it is {state}")


def cluster_settings(raw: Cluster, project: str, closed: list[str]) -> Settings:
    """Return the cluster's settings.

    `closed` stands for authorized networks that are on and empty.
    """

    def named(path: str, name: str) -> str:
        return path if path and not path.startswith(f"projects/{project}/") else name

    ip, channel = (
        raw.control_plane_endpoints_config.ip_endpoints_config,
        raw.release_channel.channel,
    )
    allowed = _allowed(raw)
    cidrs = [each.cidr_block for each in allowed.cidr_blocks] or closed
    private = raw.private_cluster_config.enable_private_endpoint
    described = as_json(raw)
    components = at(described, "loggingConfig.componentConfig.enableComponents") or ()
    encryption = described.get("databaseEncryption", {})
    return {
        "podCIDR": raw.cluster_ipv4_cidr,
        "serviceClusterIPRange": raw.services_ipv4_cidr,
        "kubernetesApiAccess": cidrs if allowed.enabled else [],
        "privateEndpoint": not ip.enable_public_endpoint if "enabled" in ip else private,
        "cloudLabels": _without_googles(raw.resource_labels),
        "workloadIdentity": bool(raw.workload_identity_config.workload_pool),
        "gke.network": named(raw.network_config.network, raw.network),
        "gke.subnetwork": named(raw.network_config.subnetwork, raw.subnetwork),
        "gke.releaseChannel": getattr(channel, "name", None) if channel else None,
        PRIVATE_NODES: has_private_nodes(raw),
        NETWORK_POLICY: raw.network_policy.enabled
        or at(described, "networkConfig.datapathProvider") == "ADVANCED_DATAPATH",
        LOGS: ["audit", *(log for log, name in LOG_COMPONENTS.items() if name in components)],
        WINDOW: maintenance.window_in(described.get("maintenancePolicy", {})),
        SECRETS_KEY: encryption.get("keyName") if encryption.get("state") != "DECRYPTED" else None,
    }


def cluster_body(desired: Settings, project: str, cluster_id: str) -> Raw:
    """Return the part of a cluster's request that Terraform spells as the API does."""
    given = {key: desired[path] for path, key in _CLUSTER_KEYS.items() if desired.get(path)}
    given["resource_labels"] = desired["cloudLabels"] | {ID_LABEL: cluster_id}
    if desired["workloadIdentity"]:
        given["workload_identity_config"] = workload_identity(project)
    return nested(given)


def has_private_nodes(raw: Cluster) -> bool:
    """Return whether a pool that does not say so itself has private nodes."""
    if "default_enable_private_nodes" in raw.network_config:
        return bool(raw.network_config.default_enable_private_nodes)
    return bool(raw.private_cluster_config.enable_private_nodes)


def further_keys(settings: Settings, present: Raw) -> Raw:
    """Return the keys of a cluster, in JSON, for these of its settings that Terraform respells."""
    found: Raw = {}
    if LOGS in settings:
        before = at(present, "loggingConfig.componentConfig.enableComponents")
        others = set(before or ("SYSTEM_COMPONENTS", "WORKLOADS")) - set(LOG_COMPONENTS.values())
        named = {name for log, name in LOG_COMPONENTS.items() if log in settings[LOGS]}
        found["loggingConfig.componentConfig.enableComponents"] = sorted(others | named)
    if WINDOW in settings:
        before = present.get("maintenancePolicy", {})
        found["maintenancePolicy"] = maintenance.policy(settings[WINDOW], before)
    if key := settings.get(SECRETS_KEY):
        found["databaseEncryption"] = {"state": "ENCRYPTED", "keyName": key}
    if PRIVATE_NODES in settings:
        found["networkConfig.defaultEnablePrivateNodes"] = settings[PRIVATE_NODES]
    if at(settings.get("gke.overrides.networkPolicy"), "enabled"):
        # That is Calico, which needs its add-on, and excludes Dataplane V2.
        found["addonsConfig.networkPolicyConfig.disabled"] = False
    elif settings.get(NETWORK_POLICY):
        found["networkConfig.datapathProvider"] = "ADVANCED_DATAPATH"
    return nested(found)


def workload_identity(project: str) -> Raw:
    return {"workload_pool": f"{project}.svc.id.goog"}


def authorized_networks(settings: Settings) -> Raw:
    """Return the authorized networks, or nothing if all may connect.

    A private endpoint needs them on.
    """
    cidrs = canonical("kubernetesApiAccess", settings["kubernetesApiAccess"])
    if not cidrs and not settings["privateEndpoint"]:
        return {}
    blocks = {"cidr_blocks": [{"cidr_block": each} for each in cidrs]} if cidrs else {}
    # Or else every machine that anybody rents from Google would be let in too.
    return {"gcp_public_cidrs_access_enabled": False, **blocks}


def endpoints(settings: Settings, present: Cluster) -> Raw:
    """Return the endpoints' configuration, with what the spec has no field for: it is replaced
    whole.
    """
    old, before = present.control_plane_endpoints_config, _allowed(present)
    old_ip, allowed = old.ip_endpoints_config, authorized_networks(settings)
    names = {each.cidr_block: each.display_name for each in before.cidr_blocks}
    for block in allowed.get("cidr_blocks", ()):
        block["display_name"] = names.get(block["cidr_block"], "")
    if allowed and before.private_endpoint_enforcement_enabled:
        allowed["private_endpoint_enforcement_enabled"] = True
    if allowed and before.enabled and before.gcp_public_cidrs_access_enabled:
        allowed["gcp_public_cidrs_access_enabled"] = True
    ip = {
        "enabled": old_ip.enabled or "enabled" not in old_ip,
        "private_endpoint_subnetwork": old_ip.private_endpoint_subnetwork,
        "enable_public_endpoint": not settings["privateEndpoint"],
        "global_access": old_ip.global_access,
        "authorized_networks_config": allowed | {"enabled": bool(allowed)},
    }
    dns = {"dns_endpoint_config": old.dns_endpoint_config} if "dns_endpoint_config" in old else {}
    return {"ip_endpoints_config": ip, **dns}


def _allowed(raw: Cluster) -> Any:
    ip = raw.control_plane_endpoints_config.ip_endpoints_config
    return ip.authorized_networks_config or raw.master_authorized_networks_config


def live_pool(raw: NodePool, groups: Sequence[Raw], cluster: Cluster) -> LivePool:
    """Convert a pool's description. `groups` are its instance groups, which alone know its size."""
    config, scaling, zones = raw.config, raw.autoscaling, len(raw.locations) or 1
    by_zone = tuple(each.get("targetSize", 0) for each in groups)
    size = sum(by_zone)
    if not scaling.enabled:
        least = most = size
    elif scaling.total_max_node_count:
        least, most = scaling.total_min_node_count, scaling.total_max_node_count
    else:
        least, most = scaling.min_node_count * zones, scaling.max_node_count * zones
    effects = {theirs: ours for ours, theirs in EFFECTS.items()}
    found = {ours: getattr(config, theirs) for ours, theirs in _NODE_KEYS.items()} | {
        "minSize": least,
        "maxSize": most,
        "zones": sorted(raw.locations),
        "nodeLabels": dict(config.labels),
        "cloudLabels": _without_googles(config.resource_labels),
        "taints": [
            taint_text(each.key, each.value, effects[each.effect.name]) for each in config.taints
        ],
    }
    found |= _further_pool_settings(raw, cluster)
    # A failed upgrade ends in the same state as a failed creation, but leaves machines running.
    running = any(each.get("currentActions", {}).get("none") for each in groups)
    creation_failed = raw.status == NodePool.Status.ERROR and not running
    described = (creation_failed, by_zone, raw, as_json(raw))
    return LivePool(raw.name, version(raw.version), size, found, status(raw), *described)


def _further_pool_settings(raw: NodePool, cluster: Cluster) -> Settings:
    config, network, pace = raw.config, raw.network_config, raw.upgrade_settings
    gpus = ({"type": e.accelerator_type, "count": e.accelerator_count} for e in config.accelerators)
    found = {ours: getattr(config, theirs) or None for ours, theirs in _OPTIONAL_NODE_KEYS.items()}
    if pace.max_surge or pace.max_unavailable:
        found |= {MAX_SURGE: str(pace.max_surge), MAX_UNAVAILABLE: str(pace.max_unavailable)}
    says = "enable_private_nodes" in network
    return found | {
        ACCOUNT: config.service_account or "default",
        SCOPES: sorted(config.oauth_scopes) or None,
        "gpu": next(gpus, None),
        "localSSDs": config.ephemeral_storage_local_ssd_config.local_ssd_count or None,
        MAX_PODS: raw.max_pods_constraint.max_pods_per_node or None,
        PRIVATE_NODES: network.enable_private_nodes if says else has_private_nodes(cluster),
    }


def upgrade_settings(settings: Settings) -> Raw:
    keys = {MAX_SURGE: "max_surge", MAX_UNAVAILABLE: "max_unavailable"}
    return {theirs: int(settings[ours]) for ours, theirs in keys.items() if ours in settings}


def pool_body(pool: Pool, usual_zones: int, cluster: Settings) -> Raw:
    desired, zones = pool.settings, sizes.zones_of(pool.settings, usual_zones)
    config = {theirs: desired[ours] for ours, theirs in _NODE_KEYS.items() if ours in desired}
    config |= {"oauth_scopes": USUAL_SCOPES, "taints": taints(desired["taints"])}
    config |= {k: desired[path] for path, k in _OPTIONAL_NODE_KEYS.items() if desired.get(path)}
    if gpu := desired.get("gpu"):
        driver = {"gpu_driver_installation_config": {"gpu_driver_version": "DEFAULT"}}
        attached = {"accelerator_type": gpu["type"], "accelerator_count": gpu.get("count", 1)}
        config["accelerators"] = [attached | driver]
    if count := desired.get("localSSDs"):
        config["ephemeral_storage_local_ssd_config"] = {"local_ssd_count": count}
    # Terraform's provider cannot remove a pool's last label, so there is always this one.
    config["labels"] = {GROUP_LABEL: pool.group} | config["labels"]
    if cluster["workloadIdentity"]:
        config["workload_metadata_config"] = {"mode": "GKE_METADATA"}
    body = {
        "name": pool.name,
        "initial_node_count": sizes.at_first(pool.size, desired, zones),
        "locations": desired.get("zones", []),
        "config": config,
        # A release channel demands both.
        "management": {"auto_repair": True, "auto_upgrade": True},
        # Otherwise deleting the pool deletes its pods, whatever their disruption budgets.
        "node_drain_config": RESPECT_PDBS,
    }
    if pace := upgrade_settings(desired):
        body["upgrade_settings"] = pace
    if pods := desired.get(MAX_PODS):
        body["max_pods_constraint"] = {"max_pods_per_node": pods}
    if PRIVATE_NODES in desired:
        body["network_config"] = {"enable_private_nodes": desired[PRIVATE_NODES]}
    if sizes.needs_autoscaler(desired, zones):
        body["autoscaling"] = autoscaling(desired["minSize"], desired["maxSize"])
    return body


def autoscaling(least: int, most: int, present: NodePool | None = None) -> Raw:
    found: Raw = {"enabled": most > 0, "total_min_node_count": least, "total_max_node_count": most}
    if most and present and present.autoscaling.location_policy:
        found["location_policy"] = present.autoscaling.location_policy
    return found


def taints(texts: Sequence[str]) -> list[Raw]:
    return [each._asdict() | {"effect": EFFECTS[each.effect]} for each in map(parse_taint, texts)]


def with_googles(labels: Mapping[str, str], present: Mapping[str, str]) -> Raw:
    return {key: present[key] for key in present if _is_reserved(key)} | dict(labels)


def _without_googles(labels: Mapping[str, str]) -> Raw:
    """Leave out what Google has added, so that an imported manifest does not claim it."""
    return {key: labels[key] for key in labels if not _is_reserved(key)}


def _is_reserved(key: str) -> bool:
    return key.startswith(RESERVED) or key == ID_LABEL
