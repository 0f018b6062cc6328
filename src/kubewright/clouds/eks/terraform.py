"""Write the cluster for Terraform's aws provider."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from kubewright.clouds.aws import tag_names, terraform_imports
from kubewright.clouds.aws import terraform as aws
from kubewright.clouds.aws.api import Raw, tags_of
from kubewright.clouds.aws.drivers.base import ResourceCache
from kubewright.clouds.aws.model.context import ModelContext
from kubewright.clouds.aws.model.iam import AUDIENCE
from kubewright.clouds.eks import (
    add_ons,
    convert,
    defaults,
    infrastructure,
    parts,
    templates,
    user_data,
)
from kubewright.clouds.eks.status import EksStatus
from kubewright.clouds.managed.cloud import ManagedCloud
from kubewright.clouds.managed.model import LOGS, LiveCluster, LivePool, Pool
from kubewright.clouds.managed.status import ManagedStatus
from kubewright.clouds.managed.steps import PROTECTION, least_version
from kubewright.clouds.managed.terraform import (
    arguments,
    cluster_lifecycle,
    ignoring,
    pool_lifecycle,
    with_arguments,
    with_overrides,
)
from kubewright.codegen.module import Address, Block, Call, Module
from kubewright.graph.resources import Resource
from kubewright.graph.values import Content, Map, Ref

_CLUSTER, _POOL, _ENTRY = "aws_eks_cluster", "aws_eks_node_group", "aws_eks_access_entry"
_PROVIDER = "aws_iam_openid_connect_provider"
_ADD_ON, _POLICY = "aws_eks_addon", "aws_eks_access_policy_association"
_TEMPLATE, _ASSOCIATION = "aws_launch_template", "aws_eks_pod_identity_association"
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


def module(cloud: ManagedCloud, context: ModelContext) -> Module:
    name, around = context.name, infrastructure.resources(context)
    owner = {"cluster_name": Address(_CLUSTER, name, "name")}
    blocks = [*aws.blocks(around), Block(_CLUSTER, name, _cluster(cloud, context, around))]
    for pool in cloud.desired_pools:
        blocks.append(Block(_POOL, pool.group, owner | _pool(cloud, context, pool, around)))
        if templates.is_needed(pool.settings):
            blocks.append(Block(_TEMPLATE, pool.group, _template(context, pool)))
    blocks += [*_add_ons(cloud, context, owner), *_entries(cloud, context, owner)]
    blocks += _associations(context, owner, around)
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
    cache: ResourceCache,
    live: LiveCluster,
    pools: Mapping[str, LivePool],
    associations: Mapping[str, Raw],
) -> dict[Address, str]:
    name = cache.context.name
    found = {**terraform_imports.import_ids(cache), Address(_CLUSTER, name): name}
    found |= {Address(_POOL, group): f"{name}:{pool.name}" for group, pool in pools.items()}
    for group, pool in pools.items():
        if template := pool.raw.get("launchTemplate"):
            found[Address(_TEMPLATE, group)] = template["id"]
    for key, raw in associations.items():
        found[Address(_ASSOCIATION, key)] = f"{name},{raw['associationId']}"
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
    body = {key: value for key, value in body.items() if key != "logging"}
    body = _arguments(body | {"roleArn": _role(context, infrastructure.CLUSTER)})
    if services := cloud.desired.get("serviceClusterIPRange"):
        body["kubernetes_network_config"] = {"service_ipv4_cidr": services}
    if PROTECTION in cloud.desired:
        body["deletion_protection"] = cloud.desired[PROTECTION]
    named = {
        "enabled_cluster_log_types": cloud.desired.get(LOGS),
        "encryption_config": body.get("encryption_config"),
        "vpc_config.security_group_ids": cloud.desired.get(convert.SECURITY_GROUPS),
    }
    body, ignored = with_arguments(body, _CLUSTER_IGNORED, named)
    body, ignored = with_overrides(body, ignored, cloud.cluster_overrides, cloud.desired)
    lifecycle = cluster_lifecycle(cloud, ignored)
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
    role = context.manifest.groups[pool.group].iam.role_arn or _role(context, infrastructure.NODES)
    body = _arguments(body | {"nodeRole": role})
    if templates.is_needed(pool.settings):
        keys = {"id": "id", "version": "latest_version"}
        body["launch_template"] = {k: Address(_TEMPLATE, pool.group, v) for k, v in keys.items()}
    if "overrides.updateConfig" in pool.settings:
        body.setdefault("update_config", {"max_unavailable": 1})
    body, ignored = with_arguments(body, ignored, {"update_config": body.get("update_config")})
    own = {k: v for k, v in pool.settings.items() if not k.startswith(templates.OVERRIDES)}
    body, ignored = with_overrides(body, ignored, cloud.pool_overrides, own)
    return {
        "node_group_name": cloud.lasting_name(pool),
        **body,
        **aws.after(around, "PolicyAttachment", "Route", "RouteTableAssociation"),
        "lifecycle": pool_lifecycle(ignored),
    }


def _template(context: ModelContext, pool: Pool) -> dict[str, Any]:
    """Return a group's template. An edit makes a new version, which only a new pool gets."""
    outputs = {
        "apiServerEndpoint": "endpoint",
        "certificateAuthority": "certificate_authority[0].data",
        "cidr": "kubernetes_network_config[0].service_ipv4_cidr",
    }
    cluster = templates.ClusterFacts(
        Address(_CLUSTER, context.name, "vpc_config[0].cluster_security_group_id"),
        {"name": context.name} | {key: f"@{key}@" for key in outputs},
    )
    data = templates.data(pool.settings, pool.settings.keys(), {}, cluster)
    if "UserData" in data:
        text: Any = Content(user_data.text(pool.settings, cluster.node_config))
        for key, output in outputs.items() if "ImageId" in data else ():
            text = Call("replace", [text, f"@{key}@", Address(_CLUSTER, context.name, output)])
        data["UserData"] = Call("base64encode", [text])
    if groups := data.pop("SecurityGroupIds", None):
        data["VpcSecurityGroupIds"] = groups
    for each in data.get("TagSpecifications", ()):
        each["Tags"] = Map(tags_of(each))
    name = templates.name_of(context, pool.group)
    # One that is handed over has another name.
    lifecycle = pool_lifecycle(["name", 'tags["Name"]', f'tags["{tag_names.RESOURCE}"]'])
    return {"name": name, **aws.arguments(data), "tags": context.tags(name), "lifecycle": lifecycle}


def _associations(
    context: ModelContext, owner: dict[str, Address], around: Sequence[Resource]
) -> Iterator[Block]:
    for role in defaults.account_roles(context):
        arn = aws.arguments(Ref("Role", infrastructure.account_role_name(context, role), "arn"))
        body = {"namespace": role.namespace, "service_account": role.name, "role_arn": arn}
        body |= {"tags": Map(parts.own_tags(context))}
        after = aws.after(around, "PolicyAttachment", "RolePolicy")
        yield Block(_ASSOCIATION, role.key, {**owner, **body, **after})


def _add_ons(
    cloud: ManagedCloud, context: ModelContext, owner: dict[str, Address]
) -> Iterator[Block]:
    for name, add_on in cloud.desired[convert.ADD_ONS].items():
        given = {new: add_on[key] for key, new in add_ons.ADD_ON_KEYS.items() if key in add_on}
        if "values" in add_on:
            given["configurationValues"] = json.dumps(add_on["values"])
        body = {
            **owner,
            "addon_name": name,
            **_arguments(given | {"tags": parts.own_tags(context)}),
        }
        for verb, keep in (("create", "NONE"), ("update", "PRESERVE")):
            resets = add_ons.overwrites(context, name, creating=verb == "create")
            body[f"resolve_conflicts_on_{verb}"] = "OVERWRITE" if resets else keep
        unset = [] if "roleARN" in add_on else ["service_account_role_arn"]
        # A new version may need a new control plane, so an apply delivers both.
        ignored = ["addon_version", "namespace_config", "pod_identity_association", *unset]
        body["lifecycle"] = ignoring(ignored)
        if name in defaults.BUILT_IN:
            body["preserve"] = True
        needs = []
        if name not in defaults.BEFORE_NODES:
            needs += [Address(_POOL, group) for group in context.manifest.groups]
            # A pod gets its role only as it starts.
            if roles := defaults.account_roles(context):
                needs += [Address(_ASSOCIATION, each.key) for each in roles]
                needs.append(Address(_ADD_ON, defaults.IDENTITY_AGENT))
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
