"""Write the cluster for Terraform's google provider."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from pydantic.alias_generators import to_snake

from kubewright.clouds.gke import convert, infrastructure, sizes
from kubewright.clouds.gke.infrastructure import Infrastructure
from kubewright.clouds.managed.cloud import ManagedCloud
from kubewright.clouds.managed.model import (
    MAX_PODS,
    NETWORK_POLICY,
    PRIVATE_NODES,
    LivePool,
    Pool,
    Settings,
)
from kubewright.clouds.managed.settings import at, truthy
from kubewright.clouds.managed.steps import least_version
from kubewright.clouds.managed.terraform import (
    arguments,
    cluster_lifecycle,
    pool_lifecycle,
    with_arguments,
    with_overrides,
)
from kubewright.codegen.module import Address, Block, Module
from kubewright.graph.values import Map

PROVIDER = ("hashicorp/google", "~> 7.33.0")
_CLUSTER, _POOL = "google_container_cluster", "google_container_node_pool"
_NAT = "google_compute_router_nat"
_TYPES = {
    "Network": "google_compute_network",
    "Subnetwork": "google_compute_subnetwork",
    "Router": "google_compute_router",
    "ServiceAccount": "google_service_account",
    "RoleBinding": "google_project_iam_member",
}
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


def module(cloud: ManagedCloud, around: Infrastructure) -> Module:
    name, spec = cloud.manifest.name, cloud.manifest.cluster
    place, known_id = (
        {"project": spec.project, "location": spec.region},
        Address(_CLUSTER, name, "id"),
    )
    blocks = [*_infrastructure(around), Block(_CLUSTER, name, place | _cluster(cloud, around))]
    blocks += [
        Block(_POOL, p.group, {**place, "cluster": known_id, **_pool(cloud, p), **_after(around)})
        for p in cloud.desired_pools
    ]
    outputs = {"cluster_name": name, "cluster_id": known_id, "region": spec.region}
    return Module({"google": PROVIDER}, blocks, outputs, {"google": {}})


def import_ids(
    cloud: ManagedCloud, around: Infrastructure, pools: Mapping[str, LivePool]
) -> dict[Address, str]:
    name, spec = cloud.manifest.name, cloud.manifest.cluster
    cluster = f"{spec.project}/{spec.region}/{cloud.name}"
    found = {Address(_POOL, group): f"{cluster}/{pool.name}" for group, pool in pools.items()}
    regional = f"{spec.project}/{around.region}/{around.network}"
    for driver in around.graph().drivers:
        for each in driver.observe():
            found[Address(_TYPES[driver.kind], each)] = {
                "Network": f"{spec.project}/{each}",
                "ServiceAccount": f"{around.project}/serviceAccounts/{around.account}",
                "RoleBinding": f"{spec.project} roles/{each} serviceAccount:{around.account}",
            }.get(driver.kind, regional)
            if driver.kind == "Router":
                found[Address(_NAT, each)] = f"{regional}/{infrastructure.NAT['name']}"
    return found | {Address(_CLUSTER, name): cluster}


def _infrastructure(around: Infrastructure) -> Iterator[Block]:
    project, network = {"project": around.cloud.manifest.cluster.project}, around.network
    inside = {"region": around.region, "network": Address(_TYPES["Network"], network, "id")}
    for each in around.resources():
        own = {to_snake(key): value for key, value in each.attributes.items() if key != "nats"}
        body = project | {"name": each.name, "description": around.description} | own
        if each.kind == "ServiceAccount":
            body = project | {"account_id": each.name, "description": around.description}
        elif each.kind == "RoleBinding":
            member = Address(_TYPES["ServiceAccount"], around.account_id, "member")
            body = project | {"role": f"roles/{each.name}", "member": member}
        elif each.kind != "Network":
            body |= inside
        yield Block(_TYPES[each.kind], each.name, body)
        for nat in each.attributes.get("nats", ()):
            router = {"region": around.region, "router": Address(_TYPES["Router"], network, "name")}
            yield Block(_NAT, network, project | router | {to_snake(k): v for k, v in nat.items()})


def _after(around: Infrastructure) -> dict[str, Any]:
    return truthy({"depends_on": [Address(b.type, b.name) for b in _infrastructure(around)]})


def _further_arguments(desired: Settings) -> dict[str, Any]:
    keys = convert.further_keys(desired, {})
    window = at(keys, "maintenancePolicy.window") or {}
    recurring, exclusions = window.get("recurringWindow"), window.get("maintenanceExclusions", {})
    policy = {
        "daily_maintenance_window": _snake(window.get("dailyMaintenanceWindow", {})),
        "recurring_window": recurring
        and _snake(recurring["window"]) | {"recurrence": recurring["recurrence"]},
        "maintenance_exclusion": [
            {"exclusion_name": k, **_snake(v)} for k, v in exclusions.items()
        ],
    }
    return {
        "logging_config.enable_components": at(
            keys, "loggingConfig.componentConfig.enableComponents"
        ),
        "maintenance_policy": truthy(policy) or None,
        "database_encryption": _snake(keys.get("databaseEncryption", {})) or None,
        "private_cluster_config.enable_private_nodes": desired.get(PRIVATE_NODES),
    }


def _snake(body: Mapping[str, Any]) -> dict[str, Any]:
    return {to_snake(key): value for key, value in body.items()}


def _cluster(cloud: ManagedCloud, around: Infrastructure) -> dict[str, Any]:
    spec, desired = cloud.manifest.cluster, cloud.desired
    body = convert.cluster_body(desired, str(spec.project), cloud.cluster_id)
    body = {"name": cloud.name, **body}
    if least := least_version(cloud):
        body["min_master_version"] = least
    ignored = list(_CLUSTER_IGNORED)
    if desired.get(NETWORK_POLICY):
        body["datapath_provider"] = "ADVANCED_DATAPATH"
    if account := next(
        filter(None, (p.settings.get(convert.ACCOUNT) for p in cloud.desired_pools)), None
    ):
        # For the pool that the provider creates first, and then removes.
        body["node_config"] = {"service_account": account}
    body |= _after(around) | {
        "deletion_protection": spec.deletion_protection,
        "networking_mode": "VPC_NATIVE",
        # A cluster cannot be made without a pool, and a change to an inline one would replace it.
        "initial_node_count": 1,
        "remove_default_node_pool": True,
        "resource_labels": Map(body["resource_labels"]),
        # Both are always written, because the provider leaves alone what a missing block had set.
        "master_authorized_networks_config": convert.authorized_networks(desired) or _EVERYBODY,
        "private_cluster_config": {"enable_private_endpoint": desired["privateEndpoint"]},
    }
    body, ignored = with_arguments(body, ignored, _further_arguments(desired))
    body, ignored = with_overrides(body, ignored, cloud.cluster_overrides, desired)
    return body | {"lifecycle": cluster_lifecycle(cloud, ignored)}


def _pool(cloud: ManagedCloud, pool: Pool) -> dict[str, Any]:
    made = convert.pool_body(
        pool, sizes.usual_zones(str(cloud.manifest.cluster.region)), cloud.desired
    )
    config, scaling = made["config"], made.get("autoscaling")
    config |= {key: Map(config[key]) for key in ("labels", "resource_labels")}
    if taints := config.pop("taints"):
        config["taint"] = taints
    for each in config.pop("accelerators", ()):
        config["guest_accelerator"] = {k.removeprefix("accelerator_"): v for k, v in each.items()}
    body = {
        "name": cloud.lasting_name(pool),
        "max_pods_per_node": pool.settings.get(MAX_PODS),
        "network_config": made.get("network_config"),
        "initial_node_count" if scaling else "node_count": made["initial_node_count"],
        "node_locations": made["locations"],
        "autoscaling": scaling and {k: v for k, v in scaling.items() if k != "enabled"},
        "management": made["management"],
        "node_config": config,
        "node_drain_config": made["node_drain_config"],
    }
    body = {key: value for key, value in body.items() if value not in (None, [])}
    pace = {"upgrade_settings": made.get("upgrade_settings")}
    body, ignored = with_arguments(body, _POOL_IGNORED, pace)
    body, ignored = with_overrides(body, ignored, cloud.pool_overrides, pool.settings)
    return body | {"lifecycle": pool_lifecycle(ignored)}
