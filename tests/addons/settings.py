"""Cluster settings that, between them, change each option of each add-on."""

from dataclasses import replace

from kubewright.clouds.aws.add_ons.catalog import versions
from kubewright.clouds.aws.add_ons.context import AwsAddOnContext
from kubewright.spec.model.cluster import ClusterSpec
from kubewright.spec.model.section import bare, fields_by_key, is_section

ON = {"enabled": True}
EVERYTHING = {
    "authentication": {"aws": {"backendMode": "CRD"}},
    "awsLoadBalancerController": ON,
    "certManager": ON,
    "cloudConfig": {},
    "cloudControllerManager": {},
    "clusterAutoscaler": ON,
    "externalDns": {"provider": "external-dns"},
    "karpenter": ON,
    "kubeDNS": {"autoscale": True},
    "metricsServer": ON,
    "networking": {},
    "nodeProblemDetector": ON,
    "nodeTerminationHandler": ON,
    "podIdentityWebhook": ON,
    "snapshotController": ON,
}
# CoreDNS is no chart, and tests/clouds/aws/test_fields.py walks its fields.
WALKED = EVERYTHING.keys() - {"kubeDNS"}
# By the end of a field's name, a value that is not its default.
OTHER = {
    "karpenter.featureGates": "NodeRepair=true,ReservedCapacity=false,SpotToSpotConsolidation=true",
    "karpenter.logLevel": "debug",
    "kindnet.version": "v1.0.7",
    "fastPathThreshold": 7,
    "nonMasqueradeCIDRs": ["192.0.2.0/24"],
    "Annotations": {"a": "b"},
    "cpuRequest": "123m",
    "memoryRequest": "123Mi",
    "cpuLimit": "7",
    "memoryLimit": "7Gi",
    "Port": 9999,
    "Time": "7m",
    "Delay": "7m",
    "AfterAdd": "7m",
    "Frequency": "7m",
    "mage": "example.com:5000/other:v1",
    "mageName": "example.com/other:v1",
    "AnnotationPrefixes": "example.com",
    "backendMode": "EKSConfigMap",
    "clusterID": 7,
    "clusterName": "other",
    "concurrentNodeSyncs": 7,
    "customPriorityExpanderConfig": {"7": ["other.*"]},
    "defaultLoadBalancerMode": "shared",
    "identityMappings": [{"arn": "arn:aws:iam::123456789012:role/a", "username": "a"}],
    "metrics": ["dns"],
    "replicas": 7,
    "ResyncSeconds": 7,
    "ServiceName": "other",
    "defaultIssuer": "acme",
    "encapsulationMode": "vxlan",
    "env": [{"name": "WARM_IP_TARGET", "value": "7"}],
    "expander": "least-waste",
    "extraConfig": {"a": "b"},
    "featureGates": {"OtherNames": True},
    "hostedZoneIDs": ["Z1D633PJN98FT9"],
    "ipam": "eni",
    "logLevel": 7,
    "logSeverityScreen": "Debug",
    "managedASGTag": "other",
    "mtu": 1400,
    "nameservers": ["192.0.2.7:53"],
    "podTerminationGracePeriod": 7,
    "priorityClassName": "other",
    "provider": "none",
    "Threshold": "0.7",
    "volumeAttachLimit": 7,
    "watchNamespace": "other",
}
# Fields that take effect only beside another.
BESIDE = {
    "agentPrometheusPort": {"enablePrometheusMetrics": True},
    "createPriorityExpanderConfig": {"expander": "priority"},
    "customPriorityExpanderConfig": {"expander": "priority"},
    "enableBPFMasquerade": {"enableNodePort": True},
    "enableRebalanceDraining": {"enableSQSTerminationDraining": False},
    "enableRebalanceMonitoring": {"enableSQSTerminationDraining": False},
    "enableScheduledEventDraining": {"enableSQSTerminationDraining": False},
    "enableSpotInterruptionDraining": {"enableSQSTerminationDraining": False},
}


def setting(spec=None, name="demo.example.com", kubernetes="1.34.3", **changes):
    plain = AwsAddOnContext(
        name=name,
        cluster_id="0123456789abcdef0123456789abcdef",
        spec=ClusterSpec.model_validate({"cloudProvider": "aws", **(spec or {})}),
        kubernetes=kubernetes,
        versions=versions(kubernetes),
        region="ap-southeast-2",
        partition="aws",
        account="123456789012",
        control_plane_size=3,
        queue_url=f"https://sqs.ap-southeast-2.amazonaws.com/123456789012/{name}",
        queue_arn=f"arn:aws:sqs:ap-southeast-2:123456789012:{name}",
        zone_id="Z0123456789ABCDEFGHIJ",
        uses_irsa=False,
        autoscales_dns=bool((spec or {}).get("kubeDNS", {}).get("autoscale")),
        group_priorities={f"nodes.{name}": 1},
        has_gpus=True,
        karpenter_queue_arn=f"arn:aws:sqs:ap-southeast-2:123456789012:{name}-karpenter",
        karpenter_roles=[f"arn:aws:iam::123456789012:role/nodes.{name}"],
    )
    return replace(plain, **changes)


def put(data, path, value):
    head, *rest = path
    return {**data, head: put(data.get(head, {}), rest, value) if rest else value}


def leaves(model, path=()):
    for key, (_, info) in fields_by_key(model).items():
        shape = bare(info.annotation)
        if key in model.inert or (not path and key not in WALKED):
            continue
        if is_section(shape):
            yield from leaves(shape, (*path, key))
        else:
            yield (*path, key), shape


def two_specs(path, shape):
    """Two specs that differ only in one field."""
    base = put(EVERYTHING, path[:2], {}) if path[0] == "networking" else EVERYTHING
    if path[-2] in ("hubble", "ingress"):
        base = put(base, path[:-1], ON)
    for key, value in BESIDE.get(path[-1], {}).items():
        base = put(base, (*path[:-1], key), value)
    if shape is bool:
        return put(base, path, False), put(base, path, True)
    return base, put(
        base, path, next(v for end, v in OTHER.items() if ".".join(path).endswith(end))
    )


PAIRS = {".".join(path): two_specs(path, shape) for path, shape in leaves(ClusterSpec)}
ENI = {"ipam": "eni"}
IPV6 = {"nonMasqueradeCIDR": "::/0", "serviceClusterIPRange": "fd00:5e4f:ce::/108"}
BPF = {"enableNodePort": True, "enableBPFMasquerade": True}
# Options that work together, and those from elsewhere in the spec.
COMBINATIONS = {
    "ENI with eBPF masquerading": {"networking": {"cilium": ENI | BPF}},
    "ENI without masquerading": {"networking": {"cilium": ENI | {"disableMasquerade": True}}},
    "Cilium without kube-proxy": {"networking": {"cilium": BPF}, "kubeProxy": {"enabled": False}},
    "Calico without kube-proxy": {
        "networking": {"calico": {"bpfEnabled": True}},
        "kubeProxy": {"enabled": False},
    },
    "Calico with nftables": {"networking": {"calico": {}}, "kubeProxy": {"proxyMode": "nftables"}},
    "CoreDNS' autoscaler with an image": {
        "kubeDNS": {"autoscale": True, "cpaImage": OTHER["mage"]}
    },
    "NodeLocal DNS": {"kubeDNS": {"nodeLocalDNS": ON}},
    "NodeLocal DNS without kube-proxy": {
        "networking": {"cilium": BPF},
        "kubeProxy": {"enabled": False},
        "kubeDNS": {"nodeLocalDNS": ON},
    },
    "the IAM authenticator with mappings": {
        "authentication": {
            "aws": {"backendMode": "CRD", "identityMappings": OTHER["identityMappings"]}
        }
    },
    "IPv6 with Cilium": IPV6 | {"networking": {"cilium": {}}},
    "IPv6 with Calico": IPV6 | {"networking": {"calico": {}}},
    "IPv6 with kindnet": IPV6 | {"networking": {"kindnet": {}}},
    "another device plugin": {"containerd": {"nvidiaGPU": {"image": OTHER["mage"]}}},
    "Karpenter's other gates": {
        "karpenter": ON | {"featureGates": "CapacityBuffer=true,NodeOverlay=true"}
    },
    "kubenet": {"networking": {"kubenet": {}}},
    "a default VolumeSnapshotClass": {"snapshotController": ON | {"installDefaultClass": True}},
    "another DNS domain": {"clusterDNSDomain": "example.internal"},
    "another DNS domain without cert-manager": {
        "clusterDNSDomain": "example.internal",
        "certManager": {},
    },
}
# What differs between clusters, apart from their add-ons' options.
CLUSTERS = {
    "one tainted control-plane node": {
        "control_plane_size": 1,
        "control_plane_taints": ("dedicated=etcd:NoSchedule",),
    },
    "API servers and a static NodePool": {
        "has_api_server_groups": True,
        "has_static_node_pools": True,
    },
    "no hosted zone": {"zone_id": ""},
    "a proxy": {"proxy_variables": {"HTTPS_PROXY": "http://proxy.example.com:3128"}},
}
NETWORKS = ({"cilium": {}}, {"cilium": ENI}, {"calico": {}}, {"amazonvpc": {}}, {"flannel": {}})


def all_settings(kubernetes):
    """Every setting to check, by a label that says how it differs, with and without IRSA."""
    cases = {}
    for network in NETWORKS:
        spec = EVERYTHING | {"networking": network}
        cases[f"{network}"] = spec, {}
        cases |= {f"{network}, {label}": (spec, facts) for label, facts in CLUSTERS.items()}
    for field, (one, other) in PAIRS.items():
        cases |= {f"{field} before": (one, {}), f"{field} changed": (other, {})}
    cases |= {label: (EVERYTHING | spec, {}) for label, spec in COMBINATIONS.items()}
    found = {
        label: setting(spec, kubernetes=kubernetes, **facts)
        for label, (spec, facts) in cases.items()
    }
    return found | {f"{label}, IRSA": replace(one, uses_irsa=True) for label, one in found.items()}
