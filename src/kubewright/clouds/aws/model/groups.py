"""Model each instance group's launch template and autoscaling group."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from typing import Any

from kubewright.clouds.aws import tag_names
from kubewright.clouds.aws.model.access import target_groups
from kubewright.clouds.aws.model.context import ModelContext
from kubewright.clouds.aws.model.firewall import group_of
from kubewright.clouds.aws.model.gpus import with_gpus
from kubewright.clouds.aws.user_data import user_data
from kubewright.graph.resources import Resource
from kubewright.graph.values import Map, Ref
from kubewright.node.config.labels import node_labels
from kubewright.node.config.machine import MachineConfig
from kubewright.spec.durations import parse_duration
from kubewright.spec.model.aws.disks import Disk
from kubewright.spec.model.group import InstanceGroupSpec
from kubewright.spec.model.labels import parse_taint
from kubewright.spec.model.roles import Role
from kubewright.spec.quantities import parse_quantity

ROLE_TAGS = {
    Role.CONTROL_PLANE: {tag_names.CONTROL_PLANE: "1", "k8s.io/role/master": "1"},
    Role.API_SERVER: {tag_names.API_SERVER: "1"},
    Role.NODE: {"k8s.io/role/node": "1"},
    Role.BASTION: {tag_names.BASTION: "1"},
}
_AUTOSCALER = "k8s.io/cluster-autoscaler"


def groups(context: ModelContext, configs: Mapping[str, MachineConfig]) -> Iterator[Resource]:
    if isinstance(key := _key(context), Ref):
        (credential,) = context.manifest.ssh_keys.values()
        attributes = {"KeyName": key.name, "PublicKey": credential.public_key.strip()}
        yield Resource("KeyPair", key.name, attributes | {"Tags": context.tags(key.name)})
    for name, group in context.manifest.groups.items():
        if not group.uses_karpenter:
            yield _template(context, name, group, configs[name])
            yield _autoscaling_group(context, name, group)
            yield from _warm_pool(context, name, group)


def hardware(context: ModelContext, group: InstanceGroupSpec) -> dict[str, Any]:
    """Return the part of a launch template that takes effect only on a new instance."""
    image, metadata = context.image(group), group.instance_metadata
    root = _ebs(group.root_disk, group.root_volume_encryption, group.root_volume_encryption_key)
    volumes = {context.aws_status.root_devices[image].name: root} | {
        each.device: _ebs(each.disk, each.encrypted, each.key, deleted=each.delete_on_termination)
        for each in group.volumes
    }
    public = all(each.is_public for each in context.spec.subnets_of(group))
    profile = Ref("InstanceProfile", context.names.role(group.role))
    interface = {
        "DeviceIndex": 0,
        "AssociatePublicIpAddress": public and group.associate_public_ip,
        "DeleteOnTermination": True,
        "Groups": sorted({group_of(context, group), *group.additional_security_groups}, key=str),
    }
    ipv6 = {}
    if context.spec.is_ipv6:
        interface["Ipv6AddressCount"] = 1
        if group.role is not Role.BASTION:
            # The node's podCIDR. Given at launch, it costs the node no permission.
            interface["Ipv6PrefixCount"] = 1
        ipv6 = {"HttpProtocolIpv6": "enabled"}
    spot = {"MarketType": "spot", "SpotOptions": {"MaxPrice": _price(group)}}
    found = {
        "ImageId": image,
        "InstanceType": group.machine_types[0],
        "KeyName": _key(context),
        "IamInstanceProfile": {"Arn": group.iam.profile}
        if group.iam.profile
        else {"Name": profile},
        "BlockDeviceMappings": [{"DeviceName": name, "Ebs": ebs} for name, ebs in volumes.items()],
        "NetworkInterfaces": [interface],
        "MetadataOptions": {
            "HttpEndpoint": "enabled",
            "HttpTokens": metadata.http_tokens,
            "HttpPutResponseHopLimit": metadata.http_put_response_hop_limit,
            **ipv6,
        },
        "Monitoring": group.detailed_instance_monitoring and {"Enabled": True},
        "EbsOptimized": group.root_volume_optimization,
        "Placement": group.tenancy != "default" and {"Tenancy": group.tenancy},
        "CreditSpecification": group.cpu_credits and {"CpuCredits": group.cpu_credits},
        "InstanceMarketOptions": group.max_price and not group.mixed_instances_policy and spot,
    }
    return {name: value for name, value in found.items() if value}


def _ebs(disk: Disk, encrypted: bool, key: str | None, *, deleted: bool = True) -> dict[str, Any]:
    volume = {"VolumeType": disk.type, "VolumeSize": disk.size, **disk.settings()}
    volume |= {"Encrypted": encrypted, "DeleteOnTermination": deleted}
    return volume | ({"KmsKeyId": key} if key else {})


def instance_requirements(group: InstanceGroupSpec) -> dict[str, Any] | None:
    policy = group.mixed_instances_policy
    if not policy or not (spec := policy.instance_requirements):
        return None
    cpu = {"Min": spec.cpu.min} | ({"Max": spec.cpu.max} if spec.cpu.max else {})
    memory = {"Min": math.floor(_mebibytes(spec.memory.min))}
    if spec.memory.max:
        memory["Max"] = math.ceil(_mebibytes(spec.memory.max))
    found = {"VCpuCount": cpu, "MemoryMiB": memory, "BurstablePerformance": "included"}
    excluded = sorted(spec.excluded_instance_types)
    return found | ({"ExcludedInstanceTypes": excluded} if excluded else {})


def _mebibytes(quantity: str) -> float:
    """Return binary units exactly, and decimal ones as kOps does: 1M counts as 1 MiB."""
    # Nobody means thousandths of a byte, so 1m counts as 1M.
    amount = parse_quantity(quantity.replace("m", "M"))
    return float(amount / (2**20 if quantity.endswith("i") else 10**6))


def _key(context: ModelContext) -> Ref | str | None:
    if context.spec.ssh_key_name is not None or not context.manifest.ssh_keys:
        return context.spec.ssh_key_name
    (credential,) = context.manifest.ssh_keys.values()
    return Ref("KeyPair", context.names.key_pair(credential.public_key))


def _price(group: InstanceGroupSpec) -> str | None:
    """Return the maximum spot price in the form in which AWS reports it."""
    return f"{float(group.max_price):.6f}" if group.max_price else None


def instance_tags(context: ModelContext, name: str, group: InstanceGroupSpec) -> Map:
    own = group.cloud_labels | ROLE_TAGS[group.role] | {tag_names.GROUP: name}
    if (handler := context.spec.node_termination_handler).uses_queue and not group.uses_karpenter:
        own[handler.managed_asg_tag] = ""
    return context.tags(context.names.group(name, group.role), own)


def _template(
    context: ModelContext, name: str, group: InstanceGroupSpec, config: MachineConfig
) -> Resource:
    full, tags = context.names.group(name, group.role), instance_tags(context, name, group)
    launched = [
        {"ResourceType": "instance", "Tags": Map(tags | {tag_names.CONFIG: config.digest})},
        {"ResourceType": "volume", "Tags": tags},
        {"ResourceType": "network-interface", "Tags": tags},
    ]
    attributes = {"LaunchTemplateName": full, **hardware(context, group)}
    attributes |= {"UserData": user_data(context, group, config), "TagSpecifications": launched}
    return Resource("LaunchTemplate", full, attributes | {"Tags": tags}, name)


def _autoscaling_group(context: ModelContext, name: str, group: InstanceGroupSpec) -> Resource:
    full, external = context.names.group(name, group.role), group.external_load_balancers
    template = {"LaunchTemplateId": Ref("LaunchTemplate", full), "Version": "$Latest"}
    targets = {*target_groups(context, group.role), *(e.target_group_arn for e in external)}
    lifetime = parse_duration(group.max_instance_lifetime or "0").total_seconds()
    launch = (
        {"MixedInstancesPolicy": _mixed(group, template)} if group.mixed_instances_policy else {}
    )
    attributes = {
        "AutoScalingGroupName": full,
        "MinSize": group.minimum,
        "MaxSize": group.maximum,
        "VPCZoneIdentifier": sorted(map(context.subnet, context.spec.subnets_of(group)), key=str),
        **(launch or {"LaunchTemplate": template}),
        "CapacityRebalance": group.capacity_rebalance,
        "MaxInstanceLifetime": int(lifetime),
        "NewInstancesProtectedFromScaleIn": group.instance_protection,
        "SuspendedProcesses": sorted(set(group.suspend_processes)),
        "TargetGroupARNs": sorted(filter(None, targets), key=str),
        "LoadBalancerNames": sorted(
            {e.load_balancer_name for e in external if e.load_balancer_name}
        ),
        "Tags": Map(instance_tags(context, name, group) | _autoscaler_tags(context, name, group)),
    }
    return Resource("AutoscalingGroup", full, attributes, name)


def _warm_pool(context: ModelContext, name: str, group: InstanceGroupSpec) -> Iterator[Resource]:
    if not (pool := context.spec.warm_pool_of(group)):
        return
    full = context.names.group(name, group.role)
    of_group = {"AutoScalingGroupName": Ref("AutoscalingGroup", full)}
    sizes = {"MinSize": pool.min_size, "MaxGroupPreparedCapacity": pool.max_size}
    yield Resource("WarmPool", full, of_group | sizes | {"PoolState": "Stopped"}, name)
    if pool.enable_lifecycle_hook:
        hook = {
            "LifecycleHookName": tag_names.WARM_POOL_HOOK,
            "LifecycleTransition": "autoscaling:EC2_INSTANCE_LAUNCHING",
            "DefaultResult": "ABANDON",
            "HeartbeatTimeout": pool.lifecycle_hook_timeout,
        }
        yield Resource("WarmPoolHook", f"{tag_names.WARM_POOL_HOOK}-{name}", of_group | hook, name)


def _mixed(group: InstanceGroupSpec, template: dict[str, Any]) -> dict[str, Any]:
    policy = group.mixed_instances_policy
    assert policy
    lowest = policy.spot_strategy == "lowest-price"
    types = dict.fromkeys(policy.instances) or group.machine_types
    overrides: list[dict[str, Any]] = [{"InstanceType": each} for each in types]
    if requirements := instance_requirements(group):
        overrides = [{"InstanceRequirements": requirements}]
    distribution = {
        "OnDemandAllocationStrategy": policy.on_demand_strategy,
        "OnDemandBaseCapacity": policy.on_demand_base,
        "OnDemandPercentageAboveBaseCapacity": policy.on_demand_above_base,
        "SpotAllocationStrategy": policy.spot_strategy,
        "SpotInstancePools": (policy.spot_instance_pools or 2) if lowest else None,
        "SpotMaxPrice": group.max_price,
    }
    return {
        "LaunchTemplate": {
            "LaunchTemplateSpecification": template,
            "Overrides": overrides,
        },
        "InstancesDistribution": {k: v for k, v in distribution.items() if v is not None},
    }


def _autoscaler_tags(context: ModelContext, name: str, group: InstanceGroupSpec) -> dict[str, str]:
    """Return the tags from which the cluster autoscaler knows the nodes of an empty group."""
    if group.role is not Role.NODE or not group.autoscale:
        return {}
    tags = {f"{_AUTOSCALER}/enabled": "true", f"{_AUTOSCALER}/{context.name}": "owned"}
    group = with_gpus(context, group)
    for key, value in node_labels(name, group).items():
        tags[f"{_AUTOSCALER}/node-template/label/{key}"] = value
    for taint in map(parse_taint, group.taints):
        tags[f"{_AUTOSCALER}/node-template/taint/{taint.key}"] = f"{taint.value}:{taint.effect}"
    return tags
