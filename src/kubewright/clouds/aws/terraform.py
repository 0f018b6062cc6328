"""Translate the resource graph into the resources of Terraform's aws provider."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from pydantic.alias_generators import to_snake

from kubewright.clouds.aws.model.access import owner_name
from kubewright.clouds.aws.model.context import ModelContext, api_balancer, api_name, api_port
from kubewright.clouds.aws.model.firewall import groups_of
from kubewright.codegen.labels import plain_label
from kubewright.codegen.module import Address, Block, Call, Code, Module
from kubewright.graph.resources import Resource
from kubewright.graph.values import Ref
from kubewright.spec.model.aws.values import ipv6_subnet_number
from kubewright.spec.model.roles import Role

PROVIDER = ("hashicorp/aws", "~> 6.46.0")

# For each kind: its type, the attribute by which others refer to it, and the names of arguments
# that are not the API's in snake case.
_TYPES = {
    "AutoscalingGroup": (
        "aws_autoscaling_group",
        "name",
        """AutoScalingGroupName=name LaunchTemplateId=id LoadBalancerNames=load_balancers
        NewInstancesProtectedFromScaleIn=protect_from_scale_in Overrides=override
        TargetGroupARNs=target_group_arns VCpuCount=vcpu_count MemoryMiB=memory_mib""",
    ),
    "DnsOwner": ("aws_route53_record", "id", ""),
    "DnsRecord": ("aws_route53_record", "id", ""),
    "EgressOnlyGateway": ("aws_egress_only_internet_gateway", "id", ""),
    "ElasticIp": ("aws_eip", "id", ""),
    "EventRule": ("aws_cloudwatch_event_rule", "name", ""),
    "EventTarget": ("aws_cloudwatch_event_target", "id", ""),
    "File": ("aws_s3_object", "id", "Body=content"),
    "InstanceProfile": ("aws_iam_instance_profile", "name", "InstanceProfileName=name"),
    "InternetGateway": ("aws_internet_gateway", "id", ""),
    "KeyPair": ("aws_key_pair", "key_name", ""),
    "LaunchTemplate": (
        "aws_launch_template",
        "id",
        """LaunchTemplateName=name Groups=security_groups HttpProtocolIpv6=http_protocol_ipv6
        Ipv6AddressCount=ipv6_address_count Ipv6PrefixCount=ipv6_prefix_count""",
    ),
    "LifecycleHook": (
        "aws_autoscaling_lifecycle_hook",
        "id",
        "AutoScalingGroupName=autoscaling_group_name LifecycleHookName=name",
    ),
    "Listener": ("aws_lb_listener", "arn", ""),
    "LoadBalancer": (
        "aws_lb",
        "arn",
        "SubnetMappings=subnet_mapping PrivateIPv4Address=private_ipv4_address",
    ),
    "NatGateway": ("aws_nat_gateway", "id", ""),
    "OidcProvider": ("aws_iam_openid_connect_provider", "arn", ""),
    "PolicyAttachment": ("aws_iam_role_policy_attachment", "id", "RoleName=role"),
    "Queue": (
        "aws_sqs_queue",
        "url",
        "QueueName=name MessageRetentionPeriod=message_retention_seconds",
    ),
    "Role": ("aws_iam_role", "name", "RoleName=name AssumeRolePolicyDocument=assume_role_policy"),
    "RolePolicy": (
        "aws_iam_role_policy",
        "id",
        "RoleName=role PolicyName=name PolicyDocument=policy",
    ),
    "Route": (
        "aws_route",
        "id",
        """DestinationIpv6CidrBlock=destination_ipv6_cidr_block
        EgressOnlyInternetGatewayId=egress_only_gateway_id""",
    ),
    "RouteTable": ("aws_route_table", "id", ""),
    "RouteTableAssociation": ("aws_route_table_association", "id", ""),
    "SecurityGroup": ("aws_security_group", "id", "GroupName=name"),
    "SecurityGroupRule": ("aws_security_group_rule", "id", "Ipv6CidrBlocks=ipv6_cidr_blocks"),
    "Subnet": (
        "aws_subnet",
        "id",
        """AssignIpv6AddressOnCreation=assign_ipv6_address_on_creation EnableDns64=enable_dns64
        Ipv6CidrBlock=ipv6_cidr_block Ipv6Native=ipv6_native""",
    ),
    "TargetGroup": ("aws_lb_target_group", "arn", ""),
    "Volume": ("aws_ebs_volume", "id", "VolumeType=type"),
    "Vpc": ("aws_vpc", "id", "AmazonProvidedIpv6CidrBlock=assign_generated_ipv6_cidr_block"),
    "VpcRange": ("aws_vpc_ipv4_cidr_block_association", "id", ""),
    "ZoneAssociation": ("aws_route53_zone_association", "id", ""),
}
_TYPES["WarmPoolHook"] = _TYPES["LifecycleHook"]
INLINE_KINDS = ("WarmPool",)
"""The kinds that the provider has as a block of another resource."""
_ATTRIBUTES = {"DNSName": "dns_name", "CanonicalHostedZoneId": "zone_id", "QueueArn": "arn"}
_FILES = "aws.files"
_MADE_AFTER = {"NatGateway": "InternetGateway", "Role": "OidcProvider", "Subnet": "VpcRange"}
_ROLE_WORDS = {
    Role.CONTROL_PLANE: "master",
    Role.API_SERVER: "apiserver",
    Role.NODE: "node",
    Role.BASTION: "bastion",
}


def module(context: ModelContext, resources: Sequence[Resource]) -> Module:
    outputs = _arguments(_outputs(context, resources), {}, convert=False)
    return Module(
        {"aws": PROVIDER},
        [_with_provider(context, _with_kops_label(context, each)) for each in blocks(resources)],
        outputs,
        provider_settings(context),
        _instance_lookups(resources),
    )


def _with_kops_label(context: ModelContext, block: Block) -> Block:
    """kOps' name for a target group can have a double dash, which ours has only in its label."""
    if block.type != "aws_lb_target_group":
        return block
    kops_names = replace(context.names, single_dashes=False)
    return replace(block, labelled_as=kops_names.balancer(block.name.partition("-")[0]))


def drain_check(context: ModelContext, instances: Sequence[str]) -> Block:
    """Return a data source that fails the plan while any of these instances runs."""
    message = (
        "This would terminate instances that have not been drained. First run: "
        f"kubewright rolling-update cluster {context.name} --yes"
    )
    condition = {"condition": Code("length(self.ids) == 0"), "error_message": message}
    body = {
        "filter": {"name": "instance-id", "values": sorted(instances)},
        "lifecycle": {"postcondition": condition},
    }
    return Block("aws_instances", "undrained", body)


def blocks(resources: Sequence[Resource]) -> list[Block]:
    return [
        Block(
            _TYPES[each.kind][0],
            each.name,
            _finished(each, _arguments(dict(each.attributes), _renamed(each.kind)), resources),
            "ebs-" if each.kind == "Volume" else "prefix_",
        )
        for each in resources
        if each.kind not in INLINE_KINDS
    ]


def address(kind: str, name: str) -> Address:
    return Address(_TYPES[kind][0], name)


def provider_settings(context: ModelContext) -> dict[str, dict[str, Any]]:
    own = {"region": context.region, "allowed_account_ids": [context.aws_status.account]}
    target = context.spec.target.terraform
    found = {"aws": own | target.provider_extra_config}
    if files := target.files_provider_extra_config:
        found[_FILES] = {"alias": "files", "region": context.region, **files}
    return found


def _with_provider(context: ModelContext, block: Block) -> Block:
    if block.type == "aws_s3_object" and context.spec.target.terraform.files_provider_extra_config:
        return replace(block, body={"provider": Code(_FILES), **block.body})
    return block


def arguments(value: Any) -> Any:
    """Return the value with its keys in snake case, and Terraform addresses for its references."""
    return _arguments(value, {})


def _renamed(kind: str) -> dict[str, str]:
    return dict(pair.split("=") for pair in _TYPES[kind][2].split())


def _arguments(value: Any, renamed: dict[str, str], *, convert: bool = True) -> Any:
    if isinstance(value, Ref):
        resource_type, usual, _ = _TYPES[value.kind]
        attribute = _ATTRIBUTES.get(value.attribute, value.attribute) or usual
        return Address(resource_type, value.name, attribute)
    if isinstance(value, list):
        return [_arguments(item, renamed) for item in value]
    if type(value) is not dict:
        return value
    return {
        renamed.get(key) or (to_snake(key) if convert else key): _arguments(item, renamed)
        for key, item in value.items()
    }


def _finished(
    resource: Resource, body: dict[str, Any], everything: Sequence[Resource]
) -> dict[str, Any]:
    match resource.kind:
        case "AutoscalingGroup":
            return _autoscaling_group(body, everything)
        case "DnsRecord":
            owner = Address("aws_route53_record", owner_name(resource.attributes["Name"]))
            written = (
                {"lifecycle": {"ignore_changes": [Code("records")]}} if "records" in body else {}
            )
            return {**body, "depends_on": [owner], **written}
        case "KeyPair":
            # An import does not read the key, whose fingerprint is in the name anyway.
            return {**body, "lifecycle": {"ignore_changes": [Code("public_key")]}}
        case "LoadBalancer":
            return {
                **body,
                "load_balancer_type": "network",
                **after(everything, "InternetGateway"),
            }
        case "Route" if "instance_id" in body:
            # The provider takes only a network interface.
            label = plain_label(body.pop("instance_id"))
            return {
                **body,
                "network_interface_id": Code(f"data.aws_instance.{label}.network_interface_id"),
            }
        case "Subnet" if "ipv6_cidr_block" in body:
            return _ipv6_subnet(body) | after(everything, "VpcRange")
        case "NatGateway" | "Role" | "Subnet":
            return {**body, **after(everything, _MADE_AFTER[resource.kind])}
        case "TargetGroup" if body["health_check"]["protocol"] == "TCP":
            # The provider would keep those of an earlier HTTPS check, and then refuse them.
            return {**body, "health_check": {**body["health_check"], "matcher": "", "path": ""}}
        case "Volume":
            return {**body, "lifecycle": {"prevent_destroy": True}}
    return body


def _ipv6_subnet(body: dict[str, Any]) -> dict[str, Any]:
    if (place := body["ipv6_cidr_block"]).startswith("/"):
        whole = replace(body["vpc_id"], attribute="ipv6_cidr_block")
        body["ipv6_cidr_block"] = Call("cidrsubnet", [whole, 8, ipv6_subnet_number(place)])
    # AWS turns it on in such a subnet, and refuses the provider's default.
    native = {"enable_resource_name_dns_aaaa_record_on_launch": True}
    return body | native if body.get("ipv6_native") else body


def _autoscaling_group(body: dict[str, Any], everything: Sequence[Resource]) -> dict[str, Any]:
    tags = sorted(body.pop("tags").items())
    if mixed := body.get("mixed_instances_policy"):
        template = mixed["launch_template"]["launch_template_specification"]
        template["launch_template_id"] = template.pop("id")
    for pool in (e for e in everything if (e.kind, e.name) == ("WarmPool", body["name"])):
        body["warm_pool"] = arguments(dict(pool.attributes))
        del body["warm_pool"]["auto_scaling_group_name"]
    return {
        **{key: value for key, value in body.items() if value != []},
        # A volume can be deleted only once its instance has gone.
        **after(everything, "RolePolicy", "Route", "Volume"),
        "tag": [{"key": k, "value": v, "propagate_at_launch": True} for k, v in tags],
    }


def after(everything: Sequence[Resource], *kinds: str) -> dict[str, list[Address]]:
    found = [address(each.kind, each.name) for each in everything if each.kind in kinds]
    return {"depends_on": found} if found else {}


def _outputs(context: ModelContext, resources: Sequence[Resource]) -> dict[str, Any]:
    spec, have = context.spec, {(each.kind, each.name) for each in resources}
    found: dict[str, Any] = {
        "cluster_name": context.name,
        "region": context.region,
        "vpc_id": context.vpc,
    }
    found["vpc_cidr_block"] = context.aws_status.existing_vpc_cidr or Ref(
        "Vpc", context.name, "cidr_block"
    )
    for role, word in _ROLE_WORDS.items():
        if not (groups := context.groups(role)):
            continue
        further = sorted({each for g in groups.values() for each in g.additional_security_groups})
        found[f"{word}_security_group_ids"] = [*groups_of(context, role), *further]
        found[f"{word}_autoscaling_group_ids"] = [
            Ref("AutoscalingGroup", context.names.group(name, role), "id")
            for name, group in groups.items()
            if not group.uses_karpenter
        ]
        if ("Role", name := context.names.role(role)) in have:
            found |= {f"{word}s_role_{key}": Ref("Role", name, key) for key in ("arn", "name")}
    used = {
        s.name: s for group in context.groups(Role.NODE).values() for s in spec.subnets_of(group)
    }
    found["node_subnet_ids"] = [context.subnet(used[name]) for name in sorted(used)]
    for subnet in sorted(spec.subnets, key=lambda each: each.name):
        name = plain_label(f"subnet_{subnet.name}_id")
        while name in found:
            name = re.sub("_id$", "__id", name)
        found[name] = context.subnet(subnet)
    for table in (name for kind, name in have if kind == "RouteTable"):
        short = table.removesuffix(context.name).rstrip(".") or "public"
        found[f"route_table_{short}_id"] = Ref("RouteTable", table)
    return found | _api_outputs(context) | _irsa_outputs(context, resources)


def _api_outputs(context: ModelContext) -> dict[str, Any]:
    spec, balancer = context.spec, Ref("LoadBalancer", context.names.of("api"), "DNSName")
    host = balancer if spec.dns_type == "None" else api_name(context.manifest)
    found = {"api_host": host, "api_port": api_port(spec)}
    return found | ({"api_load_balancer_dns_name": balancer} if api_balancer(spec) else {})


def _irsa_outputs(context: ModelContext, resources: Sequence[Resource]) -> dict[str, Any]:
    if not context.spec.service_account_issuer_discovery.enable_aws_oidc_provider:
        return {}
    found: dict[str, Any] = {
        "iam_openid_connect_provider_arn": Ref("OidcProvider", context.name),
        "iam_openid_connect_provider_issuer": str(context.issuer).removeprefix("https://"),
    }
    for role in (each for each in resources if each.kind == "Role"):
        (trust,) = role.attributes["AssumeRolePolicyDocument"]["Statement"]
        for condition in trust.get("Condition", {}).values():
            (subject,) = condition.values()
            namespace, account = subject.replace("*", "wildcard").split(":")[2:]
            label = plain_label(f"{namespace}-{account}")
            found |= {f"{label}_role_{key}": Ref("Role", role.name, key) for key in ("arn", "name")}
    return found


def _instance_lookups(resources: Sequence[Resource]) -> list[Block]:
    instances = {each.attributes.get("InstanceId") for each in resources if each.kind == "Route"}
    return [
        Block("aws_instance", each, {"instance_id": each})
        for each in sorted(filter(None, instances))
    ]
