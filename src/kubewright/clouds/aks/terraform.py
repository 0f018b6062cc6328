"""Write the cluster for Terraform's azurerm provider, from the bodies that an apply sends."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from kubewright.clouds.aks import convert, extensions, system
from kubewright.clouds.aks.system import AksStatus
from kubewright.clouds.managed.cloud import ManagedCloud
from kubewright.clouds.managed.model import (
    LOGS,
    MAX_SURGE,
    MAX_UNAVAILABLE,
    SECRETS_KEY,
    WINDOW,
    LiveCluster,
    LivePool,
    Pool,
    Settings,
)
from kubewright.clouds.managed.settings import at, nested
from kubewright.clouds.managed.steps import least_version
from kubewright.clouds.managed.terraform import (
    arguments,
    cluster_lifecycle,
    ignoring,
    pool_lifecycle,
    with_arguments,
    with_overrides,
)
from kubewright.codegen.module import Address, Block, Module
from kubewright.errors import KubewrightError
from kubewright.graph.values import Map
from kubewright.spec.model.operations import is_none

PROVIDER = ("hashicorp/azurerm", "~> 4.74.0")
_CLUSTER = "azurerm_kubernetes_cluster"
_WORKSPACE, _DIAGNOSTICS = "azurerm_log_analytics_workspace", "azurerm_monitor_diagnostic_setting"
_PRIORITY = f"{convert.RESERVED}scalesetpriority"
_CLUSTER_KEYS = {
    "location": "location",
    "dns_prefix": "properties.dnsPrefix",
    "node_resource_group": "properties.nodeResourceGroup",
    "sku_tier": "sku.tier",
    "automatic_upgrade_channel": "properties.autoUpgradeProfile.upgradeChannel",
    "private_cluster_enabled": "properties.apiServerAccessProfile.enablePrivateCluster",
    "oidc_issuer_enabled": "properties.oidcIssuerProfile.enabled",
    "workload_identity_enabled": "properties.securityProfile.workloadIdentity.enabled",
    "tags": "tags",
    "identity.type": "identity.type",
    "api_server_access_profile.authorized_ip_ranges": (
        "properties.apiServerAccessProfile.authorizedIPRanges"
    ),
    "network_profile.network_plugin": "properties.networkProfile.networkPlugin",
    "network_profile.network_plugin_mode": "properties.networkProfile.networkPluginMode",
    "network_profile.network_policy": "properties.networkProfile.networkPolicy",
    "network_profile.network_data_plane": "properties.networkProfile.networkDataplane",
    "network_profile.outbound_type": "properties.networkProfile.outboundType",
    "network_profile.pod_cidr": "properties.networkProfile.podCidr",
    "network_profile.service_cidr": "properties.networkProfile.serviceCidr",
    "network_profile.dns_service_ip": "properties.networkProfile.dnsServiceIP",
}
_POOL_KEYS = {
    "vm_size": "vmSize",
    "zones": "availabilityZones",
    "os_disk_size_gb": "osDiskSizeGB",
    "os_sku": "osSKU",
    "max_pods": "maxPods",
    "node_public_ip_enabled": "enableNodePublicIP",
    "priority": "scaleSetPriority",
    "eviction_policy": "scaleSetEvictionPolicy",
    "auto_scaling_enabled": "enableAutoScaling",
    "min_count": "minCount",
    "max_count": "maxCount",
    "node_count": "count",
    "node_taints": "nodeTaints",
    "tags": "tags",
}
_UNLESS_SET = {"aks.tier": "sku_tier", "aks.upgradeChannel": "automatic_upgrade_channel"}
"""The provider would put these back to its defaults, where the spec leaves them alone."""
# Given back as it was, the version would be a downgrade. The others would replace the cluster, or
# the spec has no field for them.
_CLUSTER_IGNORED = arguments("""
    kubernetes_version dns_prefix dns_prefix_private_cluster node_resource_group network_profile
    private_cluster_enabled identity aci_connector_linux ai_toolchain_operator_enabled
    auto_scaler_profile azure_active_directory_role_based_access_control azure_policy_enabled
    bootstrap_profile confidential_computing cost_analysis_enabled
    custom_ca_trust_certificates_base64 disk_encryption_set_id edge_zone
    http_application_routing_enabled http_proxy_config image_cleaner_enabled
    image_cleaner_interval_hours ingress_application_gateway key_management_service
    key_vault_secrets_provider kubelet_identity linux_profile local_account_disabled
    maintenance_window maintenance_window_auto_upgrade maintenance_window_node_os
    microsoft_defender monitor_metrics node_os_upgrade_channel node_provisioning_profile
    oms_agent open_service_mesh_enabled private_cluster_public_fqdn_enabled
    role_based_access_control_enabled run_command_enabled service_mesh_profile
    service_principal storage_profile support_plan upgrade_override web_app_routing
    windows_profile workload_autoscaler_profile
""")
_POOL_IGNORED = arguments("""
    orchestrator_version upgrade_settings vnet_subnet_id fips_enabled gpu_driver kubelet_config
    linux_os_config node_network_profile scale_down_mode
""")


def module(cloud: ManagedCloud) -> Module:
    name, default = cloud.manifest.name, _default(cloud)
    cluster = _cluster(cloud, default)
    owner = {"kubernetes_cluster_id": Address(_CLUSTER, name, "id")}
    blocks = [Block(_CLUSTER, name, cluster)] + [
        Block(f"{_CLUSTER}_node_pool", pool.group, owner | _further_pool(cloud, pool))
        for pool in cloud.desired_pools
        if pool is not default
    ]
    blocks += _logs(cloud, cluster)
    outputs = {"cluster_name": name, "cluster_id": Address(_CLUSTER, name, "id")}
    outputs["region"] = cluster["location"]
    if cloud.desired["workloadIdentity"]:
        outputs["oidc_issuer_url"] = Address(_CLUSTER, name, "oidc_issuer_url")
    subscription = cloud.manifest.cluster.aks.subscription_id
    provider: dict[str, Any] = {"subscription_id": subscription, "features": {}}
    return Module({"azurerm": PROVIDER}, blocks, outputs, {"azurerm": provider})


def import_ids(
    cloud: ManagedCloud, live: LiveCluster, pools: Mapping[str, LivePool]
) -> dict[Address, str]:
    name, own = cloud.manifest.name, cloud.manifest.cluster.aks
    cluster = (
        f"/subscriptions/{own.subscription_id}/resourceGroups/{own.resource_group}"
        f"/providers/Microsoft.ContainerService/managedClusters/{cloud.name}"
    )
    found = {Address(_CLUSTER, name): cluster}
    if live.settings.get(LOGS):
        found[Address(_DIAGNOSTICS, name)] = f"{cluster}|{extensions.DIAGNOSTICS}"
        kind = "Microsoft.OperationalInsights/workspaces"
        group, own_name = cluster.partition("/providers/")[0], extensions.workspace_name(cloud.name)
        if live.settings[convert.WORKSPACE].lower().endswith(f"/{own_name}".lower()):
            found[Address(_WORKSPACE, name)] = f"{group}/providers/{kind}/{own_name}"
    return found | {
        Address(f"{_CLUSTER}_node_pool", group): f"{cluster}/agentPools/{pool.name}"
        for group, pool in pools.items()
        if group != AksStatus.of(cloud.status).system_group
    }


def _logs(cloud: ManagedCloud, cluster: Mapping[str, Any]) -> Iterator[Block]:
    name, logs = cloud.manifest.name, cloud.desired.get(LOGS)
    workspace = cloud.desired.get(convert.WORKSPACE)
    # It stays once the logs are off, since it holds the earlier ones.
    if logs is not None and not workspace:
        body = {key: cluster[key] for key in ("location", "resource_group_name")}
        body |= {"name": extensions.workspace_name(cloud.name), "sku": "PerGB2018"}
        yield Block(_WORKSPACE, name, body | {"lifecycle": ignoring(["retention_in_days"])})
    if logs:
        categories = sorted({extensions.LOG_CATEGORIES[each] for each in logs})
        body = {
            "name": extensions.DIAGNOSTICS,
            "target_resource_id": Address(_CLUSTER, name, "id"),
            "log_analytics_workspace_id": workspace or Address(_WORKSPACE, name, "id"),
            "enabled_log": [{"category": each} for each in categories],
        }
        yield Block(_DIAGNOSTICS, name, body)


def _further_arguments(desired: Settings) -> dict[str, Any]:
    found = {
        "support_plan": "AKSLongTermSupport" if desired.get("aks.tier") == "Premium" else None,
        "key_management_service.key_vault_key_id": desired.get(SECRETS_KEY),
    }
    if window := desired.get(WINDOW):
        body = {
            "frequency": "Weekly" if window.get("days") else "Daily",
            "interval": 1,
            "duration": window.get("hours", 4),
            "start_time": window["start"],
            "utc_offset": "+00:00",
        } | ({"day_of_week": window["days"][0]} if window.get("days") else {})
        dates = [{k: f"{v}T00:00:00Z" for k, v in e.items()} for e in window.get("exclusions", ())]
        body |= {"not_allowed": dates} if dates else {}
        found |= dict.fromkeys(
            ("maintenance_window_auto_upgrade", "maintenance_window_node_os"), body
        )
    return found


def _default(cloud: ManagedCloud) -> Pool:
    """Return the default node pool, which is part of the cluster's own resource."""
    group = AksStatus.of(cloud.status).system_group
    pool = next((each for each in cloud.desired_pools if each.group == group), None)
    if pool is None or not system.can_be_system(pool.settings):
        raise KubewrightError(
            f"Group {group} is Terraform's default pool, and only a new cluster can have another.",
            fix=f"Keep it, with {system.NEEDS}. Or leave Terraform, with `--target direct`.",
        )
    if pool.settings["taints"] not in ([], [system.CRITICAL_ONLY]):
        raise KubewrightError(
            f"Group {group} is Terraform's default pool, which cannot have its taints.",
            fix=f"Give it no taint, or {system.CRITICAL_ONLY} alone.",
        )
    return pool


def _cluster(cloud: ManagedCloud, default: Pool) -> dict[str, Any]:
    spec = cloud.manifest.cluster
    group, region = str(spec.aks.resource_group), convert.location(spec.region)
    body = _renamed(
        convert.new_cluster(cloud.name, group, region, cloud.desired, cloud.cluster_id),
        _CLUSTER_KEYS,
    )
    if body.get("automatic_upgrade_channel") == "none":
        # The provider has no word for it.
        del body["automatic_upgrade_channel"]
    if least := least_version(cloud):
        body["kubernetes_version"] = least
    pool, ignored_in_pool = _pool(cloud, default)
    if pool.pop("node_taints", None):
        pool["only_critical_addons_enabled"] = True
    # Another name would replace the cluster, so a stand-by pool carries it through a replacement.
    stand_by = cloud.naming.successor(default.group, "rotation")
    present = cloud.managed_status.terraform_pool_names.get(default.group, default.name)
    body["default_node_pool"] = {"name": present, **pool}
    body["default_node_pool"]["temporary_name_for_rotation"] = stand_by
    ignored = [*_CLUSTER_IGNORED, *(v for k, v in _UNLESS_SET.items() if k not in cloud.desired)]
    body, ignored = with_arguments(body, ignored, _further_arguments(cloud.desired))
    body, ignored = with_overrides(body, ignored, cloud.cluster_overrides, cloud.desired)
    if ids := body["identity"].get("identity_ids"):
        body["identity"]["identity_ids"] = sorted(ids)
    ignored += [f"default_node_pool[0].{each}" for each in ignored_in_pool]
    lifecycle = cluster_lifecycle(cloud, ignored)
    return {"name": cloud.name, "resource_group_name": group, **body, "lifecycle": lifecycle}


def _further_pool(cloud: ManagedCloud, pool: Pool) -> dict[str, Any]:
    body, ignored = _pool(cloud, pool)
    if pool.settings["spot"]:
        # AKS adds both, and the provider would keep trying to take them away.
        body["node_labels"][_PRIORITY] = "spot"
        body["node_taints"] = [*body.get("node_taints", ()), f"{_PRIORITY}=spot:NoSchedule"]
    # Another size or zone comes with another name, so this hides no edit of them.
    lifecycle = pool_lifecycle([*ignored, "vm_size", "zones", "mode"])
    return {"name": cloud.lasting_name(pool), **body, "lifecycle": lifecycle}


def _pool(cloud: ManagedCloud, pool: Pool) -> tuple[dict[str, Any], list[str]]:
    """Return a pool's arguments, and those whose changes are left to Azure."""
    body = _renamed(convert.new_pool(pool.settings, pool.size), _POOL_KEYS)
    if subnet := cloud.desired["aks.subnetID"]:
        body["vnet_subnet_id"] = _spelled(subnet)
    # Even if there are none: left out, they would stay as they were.
    body["node_labels"] = Map(pool.settings["nodeLabels"])
    surge, unavailable = (pool.settings.get(path) for path in (MAX_SURGE, MAX_UNAVAILABLE))
    # The provider takes just one of the two.
    pace = {"max_surge": surge} if is_none(unavailable or "0") else {"max_unavailable": unavailable}
    if "overrides.upgradeSettings" in pool.settings and not any(pace.values()):
        pace = {"max_surge": "10%"}
    more = {f"upgrade_settings.{key}": value for key, value in pace.items()}
    more["os_disk_type"] = pool.settings.get("rootVolumeType")
    body, ignored = with_arguments(body, _left_to_azure(body), more)
    return with_overrides(body, ignored, cloud.pool_overrides, pool.settings)


def _left_to_azure(pool: Mapping[str, Any]) -> list[str]:
    moved = ["node_count"] if pool["auto_scaling_enabled"] else []
    return [*moved, *_POOL_IGNORED]


def _renamed(body: convert.Raw, keys: Mapping[str, str]) -> dict[str, Any]:
    found = {ours: value for ours, key in keys.items() if (value := at(body, key)) is not None}
    return nested({k: Map(v) if isinstance(v, dict) else v for k, v in found.items()})


def _spelled(subnet: str) -> str:
    """Normalize the case of an id's fixed parts, which Azure ignores and the provider does not."""
    subscription, group, _, network, name = subnet.split("/")[2::2]
    return (
        f"/subscriptions/{subscription}/resourceGroups/{group}/providers/Microsoft.Network"
        f"/virtualNetworks/{network}/subnets/{name}"
    )
