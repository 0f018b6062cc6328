"""Write the cluster for Terraform's google provider."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from kubewright.clouds.gke import convert, sizes
from kubewright.clouds.managed.cloud import ManagedCloud
from kubewright.clouds.managed.model import LivePool, Pool
from kubewright.clouds.managed.steps import least_version
from kubewright.clouds.managed.terraform import arguments, cluster_lifecycle, pool_lifecycle
from kubewright.codegen.module import Address, Block, Module
from kubewright.graph.values import Map

PROVIDER = ("hashicorp/google", "~> 7.33.0")
_CLUSTER, _POOL = "google_container_cluster", "google_container_node_pool"
_EVERYBODY = {"cidr_blocks": [{"cidr_block": "0.0.0.0/0"}]}
# What would replace the cluster, and what the spec has no field for.
_CLUSTER_IGNORED = arguments("""
    initial_node_count min_master_version remove_default_node_pool network subnetwork
    networking_mode ip_allocation_policy addons_config allow_net_admin
    anonymous_authentication_config authenticator_groups_config autopilot_cluster_policy_config
    binary_authorization cluster_autoscaling confidential_nodes control_plane_endpoints_config
    cost_management_config database_encryption default_snat_status description
    disable_l4_lb_firewall_reconciliation dns_config enable_autopilot
    enable_cilium_clusterwide_network_policy enable_fqdn_network_policy enable_k8s_beta_apis
    enable_kubernetes_alpha enable_legacy_abac enable_multi_networking enable_shielded_nodes
    enable_tpu fleet gateway_api_config gke_auto_upgrade_config identity_service_config
    in_transit_encryption_config logging_config maintenance_policy master_auth mesh_certificates
    monitoring_config network_performance_config network_policy node_config
    node_pool_auto_config node_pool_defaults notification_config pod_autoscaling
    rbac_binding_config resource_usage_export_config secret_manager_config secret_sync_config
    security_posture_config service_external_ips_config user_managed_keys_config
    vertical_pod_autoscaling
""") + arguments("enable_private_nodes private_endpoint_subnetwork", "private_cluster_config")
# A resize changes the first, and a change to it would replace the pool.
_POOL_IGNORED = arguments("""
    initial_node_count cluster network_config placement_policy queued_provisioning upgrade_settings
""") + arguments(
    """
    tags resource_manager_tags storage_pools containerd_config fast_socket gcfs_config gvnic
    kubelet_config linux_node_config
    """,
    "node_config",
)


def module(cloud: ManagedCloud) -> Module:
    name, spec = cloud.manifest.name, cloud.manifest.cluster
    place, known_id = (
        {"project": spec.project, "location": spec.region},
        Address(_CLUSTER, name, "id"),
    )
    blocks = [Block(_CLUSTER, name, place | _cluster(cloud))]
    blocks += [
        Block(_POOL, p.group, {**place, "cluster": known_id, **_pool(cloud, p)})
        for p in cloud.desired_pools
    ]
    outputs = {"cluster_name": name, "cluster_id": known_id, "region": spec.region}
    return Module({"google": PROVIDER}, blocks, outputs, {"google": {}})


def import_ids(cloud: ManagedCloud, pools: Mapping[str, LivePool]) -> dict[Address, str]:
    name, spec = cloud.manifest.name, cloud.manifest.cluster
    cluster = f"{spec.project}/{spec.region}/{name}"
    found = {Address(_POOL, group): f"{cluster}/{pool.name}" for group, pool in pools.items()}
    return found | {Address(_CLUSTER, name): cluster}


def _cluster(cloud: ManagedCloud) -> dict[str, Any]:
    spec, desired = cloud.manifest.cluster, cloud.desired
    body = convert.cluster_body(desired, str(spec.project), cloud.cluster_id)
    body = {"name": cloud.manifest.name, **body}
    if least := least_version(cloud):
        body["min_master_version"] = least
    return body | {
        "deletion_protection": spec.deletion_protection,
        "networking_mode": "VPC_NATIVE",
        # A cluster cannot be made without a pool, and a change to an inline one would replace it.
        "initial_node_count": 1,
        "remove_default_node_pool": True,
        "resource_labels": Map(body["resource_labels"]),
        # Both are always written, because the provider leaves alone what a missing block had set.
        "master_authorized_networks_config": convert.authorized_networks(desired) or _EVERYBODY,
        "private_cluster_config": {"enable_private_endpoint": desired["privateEndpoint"]},
        "lifecycle": cluster_lifecycle(cloud, _CLUSTER_IGNORED),
    }


def _pool(cloud: ManagedCloud, pool: Pool) -> dict[str, Any]:
    made = convert.pool_body(
        pool, sizes.usual_zones(str(cloud.manifest.cluster.region)), cloud.desired
    )
    config, scaling = made["config"], made.get("autoscaling")
    config |= {key: Map(config[key]) for key in ("labels", "resource_labels")}
    if taints := config.pop("taints"):
        config["taint"] = taints
    body = {
        "name": cloud.lasting_name(pool),
        "initial_node_count" if scaling else "node_count": made["initial_node_count"],
        "node_locations": made["locations"],
        "autoscaling": scaling and {k: v for k, v in scaling.items() if k != "enabled"},
        "management": made["management"],
        "node_config": config,
        "node_drain_config": made["node_drain_config"],
        "lifecycle": pool_lifecycle(_POOL_IGNORED),
    }
    return {key: value for key, value in body.items() if value not in (None, [])}
