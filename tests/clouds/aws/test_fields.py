"""Every field that AWS accepts changes a resource, a node's files or an add-on."""

import copy
import json
from contextlib import suppress
from typing import Literal, get_args, get_origin

from kubewright.clouds.aws.cloud import AwsCloud
from kubewright.clouds.aws.machine_spec import machine_config
from kubewright.clouds.aws.model.cluster import resources
from kubewright.clouds.aws.model.context import ModelContext
from kubewright.errors import InvalidInput
from kubewright.registry import has_feature
from kubewright.spec.document import Document
from kubewright.spec.manifest import build
from kubewright.spec.model.cluster import ClusterSpec
from kubewright.spec.model.group import InstanceGroupSpec
from kubewright.spec.model.roles import Role
from kubewright.spec.model.section import bare, element, fields_by_key, is_section
from kubewright.spec.model.ssh import SSHCredentialSpec
from kubewright.spec.validation.reading import _validator
from kubewright.store.status import ClusterStatus
from tests.addons.settings import WALKED as ADD_ONS
from tests.clouds.aws.account import KEY, NAME, existing_vpc
from tests.fakes.aws import REGION

ELSEWHERE = {
    **dict.fromkeys([*ADD_ONS, "networking"], "test_add_ons.py walks these"),
    "addons": "they become services",
    "cloudProvider": "it chooses the cloud",
    "containerd.nvidiaGPU.image": "test_add_ons.py has it",
    "deletionProtection": "it stops a delete",
    "keyring": "test_least_privilege.py wraps one",
    "kubeScheduler.config": "test_kops_extras.py has it",
    "subnets.ipv6CIDR": "test_ipv6.py has it, with the cluster that it needs",
    "rollingUpdate": "it sets the pace of a roll",
    "services": "they go to the API",
    "fileAssets.name": "it is for readers of the manifest",
    "etcdClusters.etcdMembers.instanceGroup": "one cannot change alone: each group has one member",
    "etcdClusters.manager.env.name": "only one variable is accepted",
    "etcdClusters.name": "there are two names, and main is required",
}
ARN = "arn:aws:iam::123456789012:policy/one"
STATEMENTS = json.dumps([{"Effect": "Deny", "Action": "*", "Resource": "*"}])
WORDS = """other 30s 48h /srv/a /srv/c 0600 0.5 10.1.0.0/16 172.20.64.0/20 1.33 2.2.4
    https://example.com s3://discovery/other sg-1 nat-1 subnet-1 m5.large a=1 ami-amd6420260101
    other.example.com example.com jump.shop.example.com a:NoSchedule a b 192.0.2.1 20000-30000
    RBAC Webhook Node,RBAC,Webhook Node,Webhook,RBAC memory.available<1Gi memory.available=1m
    gp2 1Mi true cpu=1 10% YQ== text pods main 1 1073741824 3.5.21 /dev/xvdf tgw-1 172.20.0.9
    172.20.32.9 alias/a ELBSecurityPolicy-2016-08"""
TEXTS = [*WORDS.split(), ARN, STATEMENTS, f"{REGION}b", KEY.replace("AAAAIOMq", "AAAAIOMr")]
NUMBERS = [2, 5, 200, 4000, 0, 90, 0.01]

SUBNETS = [
    {"name": "a", "zone": f"{REGION}a", "type": "Private"},
    {"name": "b", "zone": f"{REGION}a", "type": "Utility"},
]
SHARED = {
    "fileAssets": [{"path": "/srv/a", "content": "YQ=="}, {"path": "/srv/b", "content": "b"}],
    "hooks": [{"name": "one", "execContainer": {"image": "a"}}],
}
RAW_HOOK = {"hooks": [{"manifest": "[Service]"}]}
CLUSTER = SHARED | {
    "cloudProvider": "aws",
    "subnets": [
        {"name": "spare", "zone": f"{REGION}a", "type": "Private", "egress": "External"},
        *SUBNETS,
    ],
    "topology": {"dns": {"type": "Public"}},
    "api": {"loadBalancer": {}},
    "etcdClusters": [
        {
            "name": "main",
            "etcdMembers": [{"name": "a", "instanceGroup": "main", "volumeIops": 4500}],
            "manager": {"env": [{"name": "ETCD_QUOTA_BACKEND_BYTES", "value": "2147483648"}]},
        }
    ],
    "kubeAPIServer": {
        "oidcIssuerURL": "https://id.example.com",
        "oidcClientID": "a",
        "oidcGroupsClaim": "g",
    },
    "serviceAccountIssuerDiscovery": {
        "discoveryStore": "s3://discovery",
        "enableAWSOIDCProvider": True,
    },
    "iam": {"serviceAccountExternalPermissions": [{"name": "a", "namespace": "a"}]},
}
GROUP = SHARED | {
    "role": "Node",
    "fileAssets": [{"path": "/srv/own", "content": "YQ=="}],
    "minSize": 1,
    "maxSize": 9,
    "subnets": ["b"],
    "additionalUserData": [{"name": "a", "type": "text/x-shellscript", "content": "a"}],
    "mixedInstancesPolicy": {"spotAllocationStrategy": "lowest-price"},
    "externalLoadBalancers": [{"loadBalancerName": "a"}],
}
# For the fields that the first of each rules out.
WEBHOOK = {"authorizationMode": "Node,Webhook,RBAC", "authorizationWebhookConfigFile": "/srv/b"}
MATCH = [{"key": "k", "operator": "In", "values": ["v"]}]
NODES = {"matchExpressions": MATCH, "matchFields": MATCH}
SELECTOR = {"matchExpressions": MATCH}
PODS = {"topologyKey": "k", "labelSelector": SELECTOR, "namespaceSelector": SELECTOR}
REQUIRED, PREFERRED = (
    f"{w}DuringSchedulingIgnoredDuringExecution" for w in ("required", "preferred")
)
BY_PODS = {REQUIRED: [PODS], PREFERRED: [{"weight": 1, "podAffinityTerm": PODS}]}
BY_NODES = {
    REQUIRED: {"nodeSelectorTerms": [NODES]},
    PREFERRED: [{"weight": 1, "preference": NODES}],
}
ROUTED = {"additionalRoutes": [{"cidr": "10.9.0.0/16", "target": "tgw-9"}]}
CERTIFICATE = "arn:aws:acm:us-east-1:123456789012:certificate/a"
OTHER_CLUSTERS = [
    {
        "subnets": [SUBNETS[0] | ROUTED, SUBNETS[1], SUBNETS[1] | {"name": "other"}],
        "api": {
            "loadBalancer": {
                "subnets": [{"name": "b"}],
                "sslCertificate": CERTIFICATE,
                "accessLog": {"bucket": "logs"},
            }
        },
        "egressProxy": {"httpProxy": {"host": "proxy"}},
        "kubeDNS": {
            "tolerations": [{"key": "k", "effect": "NoExecute"}],
            "affinity": {
                "nodeAffinity": BY_NODES,
                "podAffinity": BY_PODS,
                "podAntiAffinity": BY_PODS,
            },
        },
    },
    {"subnets": SUBNETS, "api": {"loadBalancer": {"type": "Internal", "subnets": [{"name": "a"}]}}},
    RAW_HOOK | {"api": {}, "iam": {}, "kubeAPIServer": WEBHOOK, "networking": {"cni": {}}},
    {"serviceAccountIssuerDiscovery": {}, "iam": {}, "networkID": "VPC", "subnets": SUBNETS},
    {"subnets": SUBNETS[1:], "api": {}},
]
OTHER_GROUPS = [
    RAW_HOOK | {"externalLoadBalancers": [{"targetGroupArn": f"{ARN}2"}]},
    {"hooks": [], "fileAssets": []},
    {
        "volumes": [{"device": "/dev/xvdd", "size": 100, "iops": 4500}],
        "volumeMounts": [{"device": "/dev/xvdd", "filesystem": "ext4", "path": "/data"}],
    },
]


def leaves(model, path=()):
    for key, (_, info) in fields_by_key(model).items():
        shape, here = bare(info.annotation), (*path, key)
        if key in model.features and not has_feature("aws", model.features[key]):
            continue
        if key in model.inert or ".".join(filter(None, here)) in ELSEWHERE:
            continue
        if get_origin(shape) is list and is_section(element(shape)):
            yield from leaves(element(shape), (*here, 0))
        elif is_section(shape):
            yield from leaves(shape, here)
        else:
            yield here, model, shape


def candidates(shape):
    if get_origin(shape) is list:
        return [[each] for each in candidates(element(shape))]
    if get_origin(shape) is dict:
        keys = [*get_args(bare(get_args(shape)[0])), "cpu", "memory.available", "docker.io"]
        return [{key: each} for key in keys for each in candidates(element(shape))]
    if get_origin(shape) is Literal or shape is Role:
        return [str(each) for each in get_args(shape) or Role]
    return [True, False] if shape is bool else NUMBERS if shape in (int, float) else TEXTS


def valid(model, key, values):
    for value in values:
        with suppress(ValueError):
            _validator(model, key).validate_python(value)
            yield value


def with_value(data, path, value):
    holder = result = copy.deepcopy(data)
    for step in path[:-1]:
        holder = holder[step] if step == 0 else holder.setdefault(step, {})
    holder[path[-1]] = value
    return result


def test_every_accepted_field_has_an_effect(aws):
    aws.add_zone("example.com")
    aws.add_zone("other.example.com")
    aws.client("s3").create_bucket(Bucket="discovery")
    vpc, known = existing_vpc(aws), {}
    TEXTS.extend([vpc, aws.add_zone("shop.example.com")])
    address = aws.client("ec2").allocate_address()
    TEXTS.extend([address["PublicIp"], address["AllocationId"]])
    aws.add_zone(
        "example.com.",
        HostedZoneConfig={"PrivateZone": True},
        VPC={"VPCId": vpc, "VPCRegion": REGION},
    )

    def outcome(specs):
        listed = [
            ("Cluster", NAME, specs[ClusterSpec]),
            ("SSHCredential", "admin", specs[SSHCredentialSpec]),
        ]
        listed += [("InstanceGroup", "nodes", specs[InstanceGroupSpec])]
        listed += [
            ("InstanceGroup", name, {"role": role, "subnets": ["b"]}) for name, role in ROLES
        ]
        manifest = build(
            [
                Document(json.loads(json.dumps(document(*each)).replace('"VPC"', f'"{vpc}"')))
                for each in listed
            ]
        )
        version = manifest.cluster.kubernetes_version or "1.34"
        status = ClusterStatus.decode(known | {"kubernetes": f"{version}.1"})
        status = AwsCloud.resolve_status(manifest, status, "s3://state/a")
        known.update(each for each in status.encode().items() if each[0].startswith(LOOKED_UP))
        context = ModelContext(manifest, "id", status, "s3://state/a")
        configs = {name: machine_config(context, name) for name in manifest.groups}
        return resources(context, configs, ""), manifest.cluster.backup_policy.model_dump()

    first = {ClusterSpec: CLUSTER, InstanceGroupSpec: GROUP, SSHCredentialSpec: {"publicKey": KEY}}
    bases = [first, *(first | {ClusterSpec: CLUSTER | each} for each in OTHER_CLUSTERS)]
    bases += [first | {InstanceGroupSpec: GROUP | each} for each in OTHER_GROUPS]
    # A warm pool rules out mixed instances.
    plain = {key: value for key, value in GROUP.items() if key != "mixedInstancesPolicy"}
    bases += [first | {ClusterSpec: CLUSTER | {"warmPool": {}}, InstanceGroupSpec: plain}]
    before = list(map(outcome, bases))

    def has_effect(kind, path, model, shape):
        for base, old in zip(bases, before, strict=True):
            for value in valid(model, path[-1], candidates(shape)):
                with suppress(InvalidInput, LookupError):
                    if outcome(base | {kind: with_value(base[kind], path, value)}) != old:
                        return True
        return False

    fields = [(kind, *leaf) for kind in first for leaf in leaves(kind)]
    assert len(fields) > 400
    idle = [".".join(map(str, each[1])) for each in fields if not has_effect(*each)]
    assert not idle, " ".join(idle)


ROLES = (("main", "ControlPlane"), ("jump", "Bastion"))
LOOKED_UP = (
    "account",
    "partition",
    "region",
    "bucket/",
    "acl/",
    "architecture/",
    "podAddresses/",
    "image",
    "rootDevice/",
    "zone/",
)


def document(kind, name, spec):
    return {"apiVersion": "kubewright/v1", "kind": kind, "metadata": {"name": name}, "spec": spec}
