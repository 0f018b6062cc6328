"""Our IAM actions, security group rules and flags beside kOps' and the makers', for each feature.

kOps' are those that it writes for the fixture of the same name, at the commit of its fixtures.
Karpenter's are those of its CloudFormation template of release 1.14.1.
"""

import json
import re
import tomllib

import pytest

from kubewright.clouds.aws.machine_spec import machine_config
from kubewright.codegen.labels import plain_label
from kubewright.node.config.machine import MachineConfig
from kubewright.node.host.machine_config import HOST_VERSIONS
from kubewright.spec.model.roles import Role
from tests.clouds.aws.account import APPLY, changes
from tests.clouds.aws.kops_fixtures import FILES, take
from tests.clouds.aws.nodes import aws_manifest, model_context
from tests.clouds.aws.policies import policy_of
from tests.fakes.aws import REGION
from tests.fakes.karpenter import stored_objects
from tests.spec.samples import needs_shared

pytestmark = [pytest.mark.slow, needs_shared]

_BOTH = """ec2:CreateFleet ec2:CreateLaunchTemplate ec2:CreateTags ec2:DeleteLaunchTemplate
    ec2:DescribeCapacityReservations ec2:DescribeImages ec2:DescribeInstanceStatus
    ec2:DescribeInstanceTypeOfferings ec2:DescribeInstanceTypes ec2:DescribeInstances
    ec2:DescribeLaunchTemplates ec2:DescribePlacementGroups ec2:DescribeSecurityGroups
    ec2:DescribeSpotPriceHistory ec2:DescribeSubnets ec2:RunInstances ec2:TerminateInstances
    iam:GetInstanceProfile iam:ListInstanceProfiles iam:PassRole pricing:GetProducts
    ssm:GetParameter"""
_KEYS = "kms:CreateGrant kms:Decrypt kms:DescribeKey kms:GenerateDataKey* kms:ReEncrypt*"
_QUEUE = "sqs:DeleteMessage sqs:GetQueueUrl sqs:ReceiveMessage"
_PROFILES = """iam:AddRoleToInstanceProfile iam:CreateInstanceProfile iam:DeleteInstanceProfile
    iam:RemoveRoleFromInstanceProfile iam:TagInstanceProfile"""
_EKS = "arc-zonal-shift:GetManagedResource eks:DescribeCluster"
_BUCKET = """s3:Get* s3:GetBucketLocation s3:GetEncryptionConfiguration s3:ListBucket
    s3:ListBucketVersions"""
_PINNED = {"ssm:GetParameter": "the AMI is pinned by its id"}
_SPOT = {"iam:CreateServiceLinkedRole": "the makers have users create Spot's role by hand"}
_AGENT = {"s3:GetObject kms:Decrypt": "the agent and the CA's certificate are in the store"}
_KARPENTER = "karpenter.kube-system.sa"
# The fixture, the role, their actions, why we lack some, and why we have more.
ACTIONS = {
    "kOps' Karpenter": (
        *("karpenter", _KARPENTER, f"{_BOTH} {_KEYS} kms:Encrypt ec2:DeleteTags"),
        _PINNED
        | {"ec2:DeleteTags": "Karpenter never calls it", "kms:Encrypt": "EBS does not need it"},
        _SPOT | {_QUEUE: "kOps gives Karpenter no interruption queue"},
    ),
    "the makers' Karpenter": (
        *("karpenter", _KARPENTER, f"{_BOTH} {_QUEUE} {_PROFILES} {_EKS}"),
        _PINNED | {_PROFILES: "the instance profile exists", _EKS: "the cluster is not EKS'"},
        _SPOT | {_KEYS: "the makers have users put Karpenter in the key's own policy"},
    ),
    "a warm pool": (
        *("minimal-warmpool", "nodes"),
        "autoscaling:CompleteLifecycleAction autoscaling:DescribeLifecycleHooks",
        {"autoscaling:DescribeLifecycleHooks": "the instance's state says whether a hook waits"},
        _AGENT | {"autoscaling:DescribeAutoScalingInstances": "that is where it reads its state"},
    ),
    "IPv6": (
        *("minimal-ipv6", "nodes", "ec2:AssignIpv6Addresses"),
        {"ec2:AssignIpv6Addresses": "the launch template gives the prefix"},
        _AGENT,
    ),
    "kindnet": ("privatekindnet", "nodes", "ec2:ModifyInstanceAttribute", {}, _AGENT),
    "GPUs": ("nvidia", "nodes", "", {}, _AGENT),
    "API servers": (
        *("apiservernodes", "apiservers", f"{_BUCKET} {_KEYS} kms:Encrypt"),
        {
            _BUCKET: "the control plane gives it its keys, so it cannot read the CAs'",
            _KEYS.replace("kms:Decrypt ", "") + " kms:Encrypt": "it attaches no volume",
        },
        {"s3:GetObject": "the agent and the CA's certificate are in the store"},
    ),
}


def words(texts):
    return {word for text in texts for word in text.split()}


@pytest.mark.parametrize("feature", ACTIONS)
def test_iam_actions(aws, kw, feature):
    fixture, role, theirs, lacking, further = ACTIONS[feature]
    cluster = take(aws, fixture)
    kw(APPLY)
    listed = (each["Action"] for each in policy_of(aws, f"{role}.{cluster}"))
    ours = words(each if isinstance(each, str) else " ".join(each) for each in listed)
    assert (words([theirs]) - ours, ours - words([theirs])) == (words(lacking), words(further))


# By a pattern for the rule's label, why only kOps has it, or only we do.
ONLY_THEIRS = {
    "egress-all-0to0-__--0": "an IPv4 cluster's VPC has no IPv6",
    "ingress-tcp-443to443-masters": "the API server listens on 6443",
    "^(https-elb-to-master|icmp-pmtu-|icmpv6-pmtu-)": "ours is named by its ports",
}
ONLY_OURS = {
    "ingress-tcp-6443to6443-masters": "the API server listens on 6443",
    "ingress-icmp-3to4-|ingress-icmpv6-2to0-api-elb": "kOps has these under names of their own",
    "^from-nodes-.*ingress-(icmp|icmpv6)--1to-1-masters": "networks check nodes' health by ping",
    "^from-nodes-.*ingress-4-0to0-masters": "kOps opens IP in IP only where Calico is the network",
}


@pytest.mark.parametrize(
    "fixture",
    [
        "apiservernodes",
        "karpenter",
        "minimal-ipv6",
        "minimal-warmpool",
        "nvidia",
        "shared_vpc_ipv6",
    ],
)
def test_security_group_rules(aws, kw, fixture):
    take(aws, fixture)
    planned = changes(kw, "apply -f c.yaml").values()
    ours = {plain_label(each["name"]) for each in planned if each["kind"] == "SecurityGroupRule"}
    text = FILES[fixture].with_suffix(".resources.json").read_text().replace("us-test-1", REGION)
    theirs = set(json.loads(text)["aws_security_group_rule"])
    for labels, reasons in ((theirs - ours, ONLY_THEIRS), (ours - theirs, ONLY_OURS)):
        assert [e for e in labels if not any(re.search(each, e) for each in reasons)] == []
    assert ("ipv6" in fixture) == any("egress-all-0to0-__--0" in each for each in ours)


def flags(config: MachineConfig, daemon):
    (found,) = (each for each in config.daemons if each.name == daemon)
    return dict(each[2:].split("=", 1) for each in (*found.command[1:], *found.templates))


def test_an_ipv6_clusters_flags():
    subnets = [{"name": "a", "zone": "us-east-1a", "ipv6CIDR": "/64#1"}]
    main = configs({"nonMasqueradeCIDR": "::/0", "subnets": subnets})["main"]
    server, manager = flags(main, "kube-apiserver"), flags(main, "kube-controller-manager")
    assert (server["bind-address"], server["service-cluster-ip-range"]) == (
        "::",
        "fd00:5e4f:ce::/108",
    )
    assert manager["allocate-node-cidrs"] == "false"
    assert "cluster-cidr" not in manager | flags(main, "kube-proxy")
    # kOps gives both `::`, and waits for the cloud controller to choose. We know the address.
    assert flags(main, "kubelet")["node-ip"] == server["advertise-address"] == "${address}"


def test_an_api_servers_flags():
    found = configs({}, {"role": "APIServer"})
    # kOps' differ in etcd's address, a DNS name. Ours is forwarded by the agent, so none differs.
    assert flags(found["nodes"], "kube-apiserver") == flags(found["main"], "kube-apiserver")
    taint = flags(found["nodes"], "kubelet")["register-with-taints"]
    assert taint == "node-role.kubernetes.io/api-server:NoSchedule"
    assert found["nodes"].labels["node-role.kubernetes.io/api-server"] == ""
    assert {each.name for each in found["nodes"].daemons} == {
        *("containerd", "kube-apiserver", "kube-proxy", "kubelet")
    }


def test_a_gpu_nodes_flags_and_runtime():
    found = configs({"containerd": {"nvidiaGPU": {"enabled": True}}}, {"machineType": "g5.xlarge"})
    worker, settings = found["nodes"], {}
    assert flags(worker, "kubelet")["register-with-taints"] == "nvidia.com/gpu:NoSchedule"
    # The second is for the chart's affinity, and the third for the autoscaler.
    added = worker.labels.keys() - configs({})["nodes"].labels.keys()
    assert added == {"kops.k8s.io/gpu", "nvidia.com/gpu.present", "k8s.amazonaws.com/accelerator"}
    for name, config in found.items():
        (file,) = (each for each in config.files if each.path == "/etc/containerd/config.toml")
        runtime = tomllib.loads(file.content)["plugins"]["io.containerd.cri.v1.runtime"]
        settings[name] = runtime["containerd"]["runtimes"].get("nvidia")
    # kOps also spells out three settings that are containerd's defaults.
    options = {"SystemdCgroup": True, "BinaryName": "/usr/bin/nvidia-container-runtime"}
    nvidia = {"runtime_type": "io.containerd.runc.v2", "options": options}
    assert settings == {"main": None, "nodes": nvidia}


def test_a_warm_pool_changes_no_flag():
    assert configs({"warmPool": {}})["nodes"].daemons == configs({})["nodes"].daemons


def test_karpenters_kubelet_and_objects(aws, kw):
    worker = configs({"karpenter": {"enabled": True}}, {"manager": "Karpenter"})["nodes"]
    # The makers ask this of a custom AMI.
    assert flags(worker, "kubelet")["register-with-taints"] == "karpenter.sh/unregistered:NoExecute"
    cluster = take(aws, "karpenter")
    kw(APPLY)
    found = {
        key: each["spec"] for key, each in stored_objects(aws, cluster).items() if "spec" in each
    }
    static, dynamic = (f"karpenter-nodes-{end}" for end in ("single-machinetype", "default"))
    assert (found["NodePool", static]["replicas"], found["NodePool", static]["limits"]) == (
        2,
        {"nodes": "10"},
    )
    assert "replicas" not in found["NodePool", dynamic]
    reserved = {"cpu": "500m", "memory": "1G"}
    kubelet = {"maxPods": 50, "kubeReserved": reserved, "systemReserved": reserved}
    assert found["EC2NodeClass", dynamic]["kubelet"] == kubelet
    (root,) = found["EC2NodeClass", static]["blockDeviceMappings"]
    assert root["ebs"].pop("kmsKeyID").endswith("1234567890ab")
    assert root["ebs"] == {
        "volumeSize": "200Gi",
        "volumeType": "gp3",
        "iops": 4000,
        "throughput": 200,
        "encrypted": True,
        "deleteOnTermination": True,
    }
    # kOps leaves both to Karpenter, which then replaces nodes that no plan has shown.
    assert found["NodePool", static]["template"]["spec"]["expireAfter"] == "Never"
    assert {"nodes": "0", "reasons": ["Drifted"]} in found["NodePool", static]["disruption"][
        "budgets"
    ]


def configs(cluster, group=None):
    desired = aws_manifest(cluster, group or {})
    context = model_context(desired, HOST_VERSIONS | {"kubernetes": "1.34.3"})
    context.aws_status.type_traits = {"g5.xlarge": ("nitro", "nvidia"), "t3.medium": ("nitro",)}
    return {
        "main" if each.role is Role.CONTROL_PLANE else name: machine_config(context, name)
        for name, each in desired.groups.items()
    }
