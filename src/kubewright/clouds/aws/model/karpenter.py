"""Model each group that Karpenter manages as a NodePool and an EC2NodeClass."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from typing import Any

from kubewright.clouds.aws import tag_names
from kubewright.clouds.aws.model.context import ModelContext
from kubewright.clouds.aws.model.gpus import with_gpus
from kubewright.clouds.aws.model.groups import hardware, instance_requirements, instance_tags
from kubewright.clouds.aws.user_data import user_data
from kubewright.graph.values import Ref
from kubewright.kube.client import Object
from kubewright.node.config.machine import ETC, MachineConfig
from kubewright.spec.durations import parse_duration
from kubewright.spec.model.aws.machines import UserData
from kubewright.spec.model.group import InstanceGroupSpec
from kubewright.spec.model.kubelets import kubelet_settings
from kubewright.spec.model.labels import parse_taint

UNREGISTERED = "karpenter.sh/unregistered:NoExecute"
"""The taint with which a kubelet registers, until Karpenter has matched its Node to a NodeClaim."""
NODE_CLASSES = "/apis/karpenter.k8s.aws/v1/ec2nodeclasses"
_GROUP = "karpenter.k8s.aws"
_EBS_KEYS = {"KmsKeyId": "kmsKeyID"}
_DEFAULT_MAX_PODS = 110


def managed_groups(context: ModelContext) -> dict[str, InstanceGroupSpec]:
    return {name: each for name, each in context.manifest.groups.items() if each.uses_karpenter}


def objects(context: ModelContext, configs: Mapping[str, MachineConfig]) -> Iterator[Object]:
    for name, group in managed_groups(context).items():
        yield {
            "apiVersion": f"{_GROUP}/v1",
            "kind": "EC2NodeClass",
            "metadata": {"name": name},
            "spec": _node_class(context, name, group, configs[name]),
        }
        yield {
            "apiVersion": "karpenter.sh/v1",
            "kind": "NodePool",
            "metadata": {"name": name},
            "spec": _node_pool(context, name, with_gpus(context, group), configs[name]),
        }


def _node_class(
    context: ModelContext, name: str, group: InstanceGroupSpec, config: MachineConfig
) -> Object:
    """Return the same instance as a launch template would give, in Karpenter's terms."""
    template = hardware(context, group)
    (interface,), metadata = template["NetworkInterfaces"], template["MetadataOptions"]
    tags = instance_tags(context, name, group) | {tag_names.CONFIG: config.digest}
    script = user_data(context, _with_ssh_key(context, group), config)
    root, *others = map(_block_device, template["BlockDeviceMappings"])
    subnets = sorted(map(context.subnet, context.spec.subnets_of(group)), key=str)
    spec = {
        "amiFamily": "Custom",
        "amiSelectorTerms": [{"id": template["ImageId"]}],
        "instanceProfile": context.instance_profile(group),
        "subnetSelectorTerms": [_selector(context, each) for each in subnets],
        "securityGroupSelectorTerms": [_selector(context, each) for each in interface["Groups"]],
        "associatePublicIPAddress": interface["AssociatePublicIpAddress"],
        "blockDeviceMappings": [root | {"rootVolume": True}, *others],
        "metadataOptions": {
            "httpEndpoint": metadata["HttpEndpoint"],
            "httpProtocolIPv6": metadata.get("HttpProtocolIpv6", "disabled"),
            "httpPutResponseHopLimit": metadata["HttpPutResponseHopLimit"],
            "httpTokens": metadata["HttpTokens"],
        },
        "detailedMonitoring": group.detailed_instance_monitoring,
        "kubelet": _kubelet(context, group, config),
        # Karpenter sets the one for the cluster itself, and refuses it here.
        "tags": {k: v for k, v in tags.items() if not k.startswith("kubernetes.io/cluster/")},
        "userData": script.text if script else "",
    }
    return spec | ({"ipPrefixCount": 1} if context.spec.is_ipv6 else {})


def _with_ssh_key(context: ModelContext, group: InstanceGroupSpec) -> InstanceGroupSpec:
    """An EC2NodeClass names no key pair, so cloud-init installs the key."""
    keys = [each.public_key.strip() for each in context.manifest.ssh_keys.values()]
    if not keys or context.spec.ssh_key_name is not None:
        return group
    content = f"#cloud-config\n{json.dumps({'ssh_authorized_keys': keys})}\n"
    part = UserData.model_construct(
        name="kubewright-ssh", type="text/cloud-config", content=content
    )
    return group.model_copy(update={"additional_user_data": [part, *group.additional_user_data]})


def _selector(context: ModelContext, resource: Ref | str) -> Object:
    if isinstance(resource, str):
        return {"id": resource}
    return {"tags": {tag_names.CLUSTER_ID: context.cluster_id, tag_names.RESOURCE: resource.name}}


def _block_device(mapping: Mapping[str, Any]) -> Object:
    ebs = {_EBS_KEYS.get(k, k[0].lower() + k[1:]): v for k, v in mapping["Ebs"].items()}
    return {
        "deviceName": mapping["DeviceName"],
        "ebs": ebs | {"volumeSize": f"{ebs['volumeSize']}Gi"},
    }


def _kubelet(context: ModelContext, group: InstanceGroupSpec, config: MachineConfig) -> Object:
    """Return what Karpenter must know to work out a node's room. It configures no kubelet."""
    desired = kubelet_settings(context.spec, group)
    own = (e for e in config.files if e.path == f"{ETC}/kubelet.json" and not e.is_base64)
    usual = next((json.loads(each.content).get("maxPods") for each in own), None)
    reserved = {"kubeReserved": desired.kube_reserved, "systemReserved": desired.system_reserved}
    return {"maxPods": desired.max_pods or usual or _DEFAULT_MAX_PODS} | {
        k: dict(v) for k, v in reserved.items() if v
    }


def _node_pool(
    context: ModelContext, name: str, group: InstanceGroupSpec, config: MachineConfig
) -> Object:
    lifetime = int(parse_duration(group.max_instance_lifetime or "0").total_seconds())
    claim = {
        "nodeClassRef": {"group": _GROUP, "kind": "EC2NodeClass", "name": name},
        "requirements": [
            {"key": key, "operator": operator, "values": values}
            for key, operator, values in _requirements(context, group)
        ],
        "taints": [_taint(each) for each in group.taints],
        "expireAfter": f"{lifetime}s" if lifetime else "Never",
    }
    if context.spec.pod_network == "cilium":
        claim["startupTaints"] = [_taint("node.cilium.io/agent-not-ready:NoSchedule")]
    spec: Object = {
        "template": {"metadata": {"labels": config.labels}, "spec": claim},
        "disruption": {
            "consolidateAfter": "1m",
            # A roll replaces outdated nodes, after the control plane and once it has been planned.
            "budgets": [{"nodes": "0", "reasons": ["Drifted"]}, {"nodes": "10%"}],
        },
    }
    if group.minimum:
        spec["replicas"] = group.minimum
    if group.max_size is not None:
        spec["limits"] = {"nodes": str(group.max_size)}
    return spec


def _taint(text: str) -> Object:
    return {key: value for key, value in parse_taint(text)._asdict().items() if value}


def _requirements(
    context: ModelContext, group: InstanceGroupSpec
) -> Iterator[tuple[str, str, list[str]]]:
    yield "kubernetes.io/os", "In", ["linux"]
    yield "kubernetes.io/arch", "In", [context.architecture(group)]
    mixed = group.mixed_instances_policy
    share = mixed.on_demand_above_base if mixed else 100
    markets = {"on-demand": share > 0, "spot": share < 100}
    yield "karpenter.sh/capacity-type", "In", [each for each, used in markets.items() if used]
    if wanted := instance_requirements(group):
        for key, bounds in (("cpu", wanted["VCpuCount"]), ("memory", wanted["MemoryMiB"])):
            if bounds["Min"]:
                yield f"{_GROUP}/instance-{key}", "Gt", [str(bounds["Min"] - 1)]
            if "Max" in bounds:
                yield f"{_GROUP}/instance-{key}", "Lt", [str(bounds["Max"] + 1)]
    elif group.names_types:
        yield "node.kubernetes.io/instance-type", "In", sorted(group.machine_types)
    if context.spec.is_ipv6:
        yield f"{_GROUP}/instance-hypervisor", "NotIn", ["xen"]
