"""Write the cluster for Terraform's aws provider."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from kubewright.clouds.aws import terraform as aws
from kubewright.clouds.aws import terraform_imports
from kubewright.clouds.aws.drivers.base import ResourceCache
from kubewright.clouds.aws.model.context import ModelContext
from kubewright.clouds.aws.model.iam import AUDIENCE
from kubewright.clouds.eks import convert, infrastructure, parts
from kubewright.clouds.eks.status import EksStatus
from kubewright.clouds.managed.cloud import ManagedCloud
from kubewright.clouds.managed.model import LiveCluster, LivePool, Pool
from kubewright.clouds.managed.status import ManagedStatus
from kubewright.clouds.managed.steps import PROTECTION, least_version
from kubewright.clouds.managed.terraform import (
    arguments,
    cluster_lifecycle,
    ignoring,
    pool_lifecycle,
)
from kubewright.codegen.module import Address, Block, Module
from kubewright.graph.resources import Resource
from kubewright.graph.values import Map, Ref

_CLUSTER, _POOL, _ENTRY = "aws_eks_cluster", "aws_eks_node_group", "aws_eks_access_entry"
_PROVIDER = "aws_iam_openid_connect_provider"
_ADD_ON, _POLICY = "aws_eks_addon", "aws_eks_access_policy_association"
# What would replace the cluster, and what the spec has no field for.
_CLUSTER_IGNORED = [
    *arguments("version role_arn access_config bootstrap_self_managed_addons compute_config"),
    *arguments("control_plane_scaling_config enabled_cluster_log_types encryption_config"),
    *arguments("kubernetes_network_config outpost_config remote_network_config storage_config"),
    *arguments("zonal_shift_config vpc_config[0].security_group_ids"),
]
# Another instance type comes with another name, which replaces the node group.
_POOL_IGNORED = [
    *arguments("version release_version ami_type instance_types"),
    *arguments("launch_template node_repair_config remote_access update_config"),
]
# Their names, where those are not the API's in snake case.
_RENAMED = {
    "resourcesVpcConfig": "vpc_config",
    "nodeRole": "node_role_arn",
    "subnets": "subnet_ids",
    "taints": "taint",
}
# These are done with no node, and nodes should start with their settings.
_BEFORE_NODES = ("kube-proxy", "vpc-cni")


def module(cloud: ManagedCloud, context: ModelContext) -> Module:
    name, around = context.name, infrastructure.resources(context)
    owner = {"cluster_name": Address(_CLUSTER, name, "name")}
    blocks = [*aws.blocks(around), Block(_CLUSTER, name, _cluster(cloud, context, around))]
    blocks += [
        Block(_POOL, pool.group, owner | _pool(cloud, context, pool, around))
        for pool in cloud.desired_pools
    ]
    blocks += [*_add_ons(cloud, context, owner), *_entries(cloud, context, owner)]
    outputs = {
        "cluster_name": name,
        "region": context.region,
        "vpc_id": aws.arguments(context.vpc),
        "cluster_endpoint": Address(_CLUSTER, name, "endpoint"),
        "cluster_security_group_id": Address(
            _CLUSTER, name, "vpc_config[0].cluster_security_group_id"
        ),
    }
    if context.spec.workload_identity:
        issuer = Address(_CLUSTER, name, "identity[0].oidc[0].issuer")
        body = {"url": issuer, "client_id_list": [AUDIENCE], "tags": Map(parts.own_tags(context))}
        blocks.append(Block(_PROVIDER, name, body))
        outputs["oidc_provider_arn"] = Address(_PROVIDER, name, "arn")
    return Module({"aws": aws.PROVIDER}, blocks, outputs, aws.provider_settings(context))


def import_ids(
    cache: ResourceCache, live: LiveCluster, pools: Mapping[str, LivePool]
) -> dict[Address, str]:
    name = cache.context.name
    found = {**terraform_imports.import_ids(cache), Address(_CLUSTER, name): name}
    found |= {Address(_POOL, group): f"{name}:{pool.name}" for group, pool in pools.items()}
    found |= {Address(_ADD_ON, each): f"{name}:{each}" for each in live.settings[convert.ADD_ONS]}
    for arn, entry in live.settings[convert.ACCESS].items():
        found[Address(_ENTRY, _entry_name(arn))] = f"{name}:{arn}"
        for policy in entry["policies"]:
            policy_arn = parts.policy_body(cache.context, policy, [])["policyArn"]
            found[Address(_POLICY, f"{_entry_name(arn)}-{policy}")] = f"{name}#{arn}#{policy_arn}"
    if live.settings["workloadIdentity"]:
        found[Address(_PROVIDER, name)] = parts.provider_arn(live.raw)
    return found


def _cluster(
    cloud: ManagedCloud, context: ModelContext, around: Sequence[Resource]
) -> dict[str, Any]:
    subnets = infrastructure.subnets(context, EksStatus.of(context.status).control_plane_subnets)
    body = convert.cluster_body(
        cloud.desired, least_version(cloud), subnets, parts.own_tags(context)
    )
    body = _arguments(body | {"roleArn": _role(context, infrastructure.CLUSTER)})
    if services := cloud.desired.get("serviceClusterIPRange"):
        body["kubernetes_network_config"] = {"service_ipv4_cidr": services}
    if PROTECTION in cloud.desired:
        body["deletion_protection"] = cloud.desired[PROTECTION]
    lifecycle = cluster_lifecycle(cloud, _CLUSTER_IGNORED)
    after = aws.after(around, "PolicyAttachment")
    return {"name": context.name, **body, **after, "lifecycle": lifecycle}


def _pool(
    cloud: ManagedCloud, context: ModelContext, pool: Pool, around: Sequence[Resource]
) -> dict[str, Any]:
    subnets = infrastructure.subnets(context, pool.settings["subnets"])
    architecture = infrastructure.architecture(context, pool.group)
    body = convert.pool_body(pool.settings, pool.size, architecture, subnets)
    # Terraform is never given a lower size, since EKS would not drain the nodes that go.
    largest = ManagedStatus.of(context.status).terraform_largest_sizes.get(pool.group, 0)
    ignored = list(_POOL_IGNORED)
    if pool.settings["minSize"] < max(pool.settings["maxSize"], largest):
        ignored.append("scaling_config[0].desired_size")
    return {
        "node_group_name": cloud.lasting_name(pool),
        **_arguments(body | {"nodeRole": _role(context, infrastructure.NODES)}),
        **aws.after(around, "PolicyAttachment", "Route", "RouteTableAssociation"),
        "lifecycle": pool_lifecycle(ignored),
    }


def _add_ons(
    cloud: ManagedCloud, context: ModelContext, owner: dict[str, Address]
) -> Iterator[Block]:
    for name, add_on in cloud.desired[convert.ADD_ONS].items():
        given = {new: add_on[key] for key, new in parts.ADD_ON_KEYS.items() if key in add_on}
        body = {
            **owner,
            "addon_name": name,
            **_arguments(given | {"tags": parts.own_tags(context)}),
        }
        for verb, keep in (("create", "NONE"), ("update", "PRESERVE")):
            resets = parts.overwrites(context, name, creating=verb == "create")
            body[f"resolve_conflicts_on_{verb}"] = "OVERWRITE" if resets else keep
        unset = [] if "roleARN" in add_on else ["service_account_role_arn"]
        body["lifecycle"] = ignoring(["namespace_config", "pod_identity_association", *unset])
        if name in parts.BUILT_IN:
            body["preserve"] = True
        groups = () if name in _BEFORE_NODES else context.manifest.groups
        needs = [Address(_POOL, group) for group in groups]
        if "roleARN" in add_on:
            needs.append(Address(_PROVIDER, context.name))
        yield Block(_ADD_ON, name, body | ({"depends_on": needs} if needs else {}))


def _entries(
    cloud: ManagedCloud, context: ModelContext, owner: dict[str, Address]
) -> Iterator[Block]:
    for arn, entry in cloud.desired[convert.ACCESS].items():
        label = _entry_name(arn)
        body = {"principal_arn": arn, "kubernetes_groups": entry["kubernetesGroups"]}
        yield Block(_ENTRY, label, {**owner, **body, "tags": Map(parts.own_tags(context))})
        for name, namespaces in entry["policies"].items():
            body = {**owner, "principal_arn": Address(_ENTRY, label, "principal_arn")}
            body |= _arguments(parts.policy_body(context, name, namespaces))
            yield Block(_POLICY, f"{label}-{name}", body)


def _entry_name(arn: str) -> str:
    return arn.split(":", 4)[4]


def _role(context: ModelContext, holder: str) -> Ref | str:
    own = Ref("Role", infrastructure.role_name(context, holder), "arn")
    return infrastructure.existing_role(context, holder) or own


def _arguments(body: dict[str, Any]) -> dict[str, Any]:
    maps = {key: Map(body[key]) for key in ("labels", "tags") if key in body}
    return dict(aws.arguments({_RENAMED.get(k, k): value for k, value in (body | maps).items()}))
