"""NodePools and EC2NodeClasses that, between them, have every field that Kubewright writes."""

from dataclasses import replace

from kubewright.clouds.aws.machine_spec import machine_config
from kubewright.clouds.aws.model import karpenter
from kubewright.clouds.aws.status import AwsStatus, RootDevice
from tests.clouds.aws.nodes import aws_manifest, model_context

_REQUIREMENTS = {"cpu": {"min": 2, "max": 8}, "memory": {"min": "4Gi", "max": "32Gi"}}
_GROUPS = (
    {},
    {"minSize": 2, "maxSize": 4, "machineType": "m5.large", "maxInstanceLifetime": "72h"},
    {"maxSize": 9, "mixedInstancesPolicy": {"instances": ["m5.large"], "onDemandAboveBase": 0}},
    {"mixedInstancesPolicy": {"instanceRequirements": _REQUIREMENTS, "onDemandAboveBase": 50}},
    {
        "additionalSecurityGroups": ["sg-0123"],
        "cloudLabels": {"team": "shop"},
        "detailedInstanceMonitoring": True,
        "kubelet": {"maxPods": 50, "kubeReserved": {"cpu": "500m"}, "systemReserved": {"pid": "9"}},
        "nodeLabels": {"node-role.kubernetes.io/web": "", "example.com/a": "b"},
        "rootVolumeEncryptionKey": "arn:aws:kms:us-east-1:123456789012:key/a",
        "taints": ["a=b:NoSchedule", "c:NoExecute"],
        "volumes": [{"device": "/dev/xvdd", "size": 200, "type": "io2", "iops": 500}],
    },
)
_IPV6 = {
    "nonMasqueradeCIDR": "::/0",
    "subnets": [{"name": "a", "zone": "us-east-1a", "ipv6CIDR": "/64#1"}],
}
_SHARED = {"networkID": "vpc-1", "subnets": [{"name": "a", "zone": "us-east-1a", "id": "subnet-1"}]}


def node_pool_objects():
    for cluster, group in [*(({}, each) for each in _GROUPS), (_IPV6, {}), (_SHARED, {})]:
        desired = aws_manifest(
            cluster | {"karpenter": {"enabled": True}}, group | {"manager": "Karpenter"}
        )
        context = model_context(desired, {"image/default/amd64": "ami-1", "kubernetes": "1.34.3"})
        known = AwsStatus.of(context.status)
        known.bucket_regions, known.root_devices = (
            {"state": "us-east-1"},
            {"ami-1": RootDevice("/dev/sda1", 8)},
        )
        context = replace(context, status=known.merged_into(context.status))
        for each in karpenter.objects(context, {"nodes": machine_config(context, "nodes")}):
            if "userData" in each["spec"]:
                # Any text will do, and these two change with every change to a machine.
                each["spec"]["userData"] = each["spec"]["tags"]["kubewright/config"] = "text"
            yield each
