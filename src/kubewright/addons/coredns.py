"""Define CoreDNS, the cluster's DNS server, and its autoscaler."""

from __future__ import annotations

import math

from kubewright.addons.chart import AddOnContext, Chart
from kubewright.addons.rbac import binding, cluster_role
from kubewright.addons.sources import DNS_AUTOSCALER
from kubewright.addons.values import image as image_values
from kubewright.addons.values import resources
from kubewright.kube.client import Object
from kubewright.node.config.parts import dns_service_address
from kubewright.spec.model.cluster import ClusterSpec
from kubewright.spec.model.dns import KubeDns

_METADATA = {"name": "coredns", "namespace": "kube-system"}
_LABELS = {"k8s-app": "kube-dns"}
_PORT = 53
# Older clusters keep it. A NetworkPolicy that allows DNS by port 53 alone blocks it.
_UNPRIVILEGED_PORT = 1053
_VPC_DNS_IPV6 = "fd00:ec2::253"
_NOBODY = 65534
_NODES_PER_REPLICA = 16
_TOLERATIONS = [
    {"key": "CriticalAddonsOnly", "operator": "Exists"},
    {"key": "node-role.kubernetes.io/control-plane", "effect": "NoSchedule"},
]
SELECTOR = "k8s-app=kube-dns"


def coredns(
    cluster: ClusterSpec,
    image: str,
    node_binary: str | None = None,
    nodes: int | None = 0,
    *,
    on_port_53: bool = True,
) -> list[Object]:
    """Return CoreDNS' objects, with enough replicas for that number of nodes.

    If `nodes` is None, the replicas are left to the autoscaler. With `node_binary`, the pods run
    that file of their node, whatever the image holds.
    """
    dns = cluster.kube_dns
    port = _PORT if on_port_53 else _UNPRIVILEGED_PORT
    # A node's own binary has no file capability to bind it with.
    sysctls = [{"name": "net.ipv4.ip_unprivileged_port_start", "value": str(_PORT)}]
    may_bind = {"securityContext": {"sysctls": sysctls}} if on_port_53 else {}
    replicas = {} if nodes is None else {"replicas": replicas_for(nodes)}
    annotations = {"annotations": dns.pod_annotations} if dns.pod_annotations else {}
    watch = ("list", "watch")
    return [
        {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": _METADATA},
        cluster_role(
            "system:coredns",
            ("", ("endpoints", "services", "pods", "namespaces"), watch),
            ("discovery.k8s.io", ("endpointslices",), watch),
        ),
        binding("system:coredns", "system:coredns", kind="ServiceAccount", **_METADATA),
        {
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": _METADATA,
            "data": {"Corefile": dns.external_core_file or _corefile(cluster, port)},
        },
        _service(cluster, port),
        {
            "apiVersion": "apps/v1",
            "kind": "Deployment",
            "metadata": {**_METADATA, "labels": _LABELS},
            "spec": {
                **replicas,
                "selector": {"matchLabels": _LABELS},
                "template": {
                    "metadata": {"labels": _LABELS, **annotations},
                    "spec": _pod(dns, image, node_binary) | may_bind,
                },
            },
        },
        {
            "apiVersion": "policy/v1",
            "kind": "PodDisruptionBudget",
            "metadata": _METADATA,
            "spec": {
                "maxUnavailable": 1,
                "selector": {"matchLabels": _LABELS},
                "unhealthyPodEvictionPolicy": "AlwaysAllow",
            },
        },
    ]


def replicas_for(nodes: int) -> int:
    return max(2, math.ceil(nodes / _NODES_PER_REPLICA))


def autoscaler(context: AddOnContext) -> Chart | None:
    if not context.autoscales_dns:
        return None
    # Large nodes run more pods, so their cores count too.
    linear = {"nodesPerReplica": _NODES_PER_REPLICA, "coresPerReplica": 256, "min": 2}
    values = {
        "fullnameOverride": DNS_AUTOSCALER.name,
        "image": image_values(context.spec.kube_dns.cpa_image) or {"tag": "v1.9.0"},
        "config": {"linear": linear},
        "options": {"target": "deployment/coredns"},
        "priorityClassName": "system-cluster-critical",
        "resources": resources("20m", "10Mi"),
        "tolerations": _TOLERATIONS,
    }
    return DNS_AUTOSCALER.configured(context, values)


def _corefile(cluster: ClusterSpec, port: int) -> str:
    dns = cluster.kube_dns
    # A node with IPv4 too names a server that pods cannot reach, and gets no DNS64 from it.
    usual, dns64 = (_VPC_DNS_IPV6, "    dns64\n") if cluster.is_ipv6 else ("/etc/resolv.conf", "")
    upstream = " ".join(dns.upstream_nameservers) or usual
    stubs = "".join(
        f"{domain}:{port} {{\n    errors\n    cache 30\n    forward . {' '.join(servers)}\n}}\n"
        for domain, servers in sorted(dns.stub_domains.items())
    )
    return f"""\
.:{port} {{
    errors
    health {{
        lameduck 3s
    }}
    ready
    kubernetes {cluster.cluster_dns_domain} in-addr.arpa ip6.arpa {{
        pods insecure
        fallthrough in-addr.arpa ip6.arpa
    }}
{dns64}    prometheus :9153
    forward . {upstream} {{
        max_concurrent 1000
    }}
    cache 30 {{
        denial 9984 5
    }}
    reload
    loadbalance
}}
{stubs}"""


def _service(cluster: ClusterSpec, port: int) -> Object:
    # A Corefile that was written for kOps serves on the usual port.
    port = _PORT if cluster.kube_dns.external_core_file else port
    return {
        "apiVersion": "v1",
        "kind": "Service",
        "metadata": {
            "name": "kube-dns",
            "namespace": "kube-system",
            "labels": _LABELS,
            "annotations": {"prometheus.io/port": "9153", "prometheus.io/scrape": "true"},
        },
        "spec": {
            "clusterIP": dns_service_address(cluster),
            "selector": _LABELS,
            "ports": [
                {"name": "dns", "port": 53, "targetPort": port, "protocol": "UDP"},
                {"name": "dns-tcp", "port": 53, "targetPort": port, "protocol": "TCP"},
                {"name": "metrics", "port": 9153, "protocol": "TCP"},
            ],
        },
    }


def _pod(dns: KubeDns, image: str, node_binary: str | None) -> Object:
    container: Object = {
        "name": "coredns",
        "image": image,
        "args": ["-conf", "/etc/coredns/Corefile"],
        "resources": resources(dns.cpu_request, dns.memory_request, None, dns.memory_limit),
        "volumeMounts": [{"name": "config", "mountPath": "/etc/coredns", "readOnly": True}],
        "readinessProbe": {
            "httpGet": {"path": "/ready", "port": 8181},
            "periodSeconds": 1,
            "failureThreshold": 10,
        },
        "livenessProbe": {
            "httpGet": {"path": "/health", "port": 8080},
            "initialDelaySeconds": 60,
            "timeoutSeconds": 5,
            "failureThreshold": 5,
        },
        "securityContext": {
            "allowPrivilegeEscalation": False,
            # The image's binary has this file capability, and the kernel refuses to execute it
            # in a container that lacks it, whichever port it listens on.
            "capabilities": {"add": ["NET_BIND_SERVICE"], "drop": ["ALL"]},
            "readOnlyRootFilesystem": True,
            "runAsUser": _NOBODY,
            "runAsGroup": _NOBODY,
        },
    }
    volumes = [{"name": "config", "configMap": {"name": "coredns"}}]
    if node_binary:
        volumes.append({"name": "program", "hostPath": {"path": node_binary}})
        mount = {"name": "program", "mountPath": "/coredns", "readOnly": True}
        container["volumeMounts"].append(mount)
        container["command"] = ["/coredns"]
    pods = {"matchLabels": _LABELS}
    apart = [
        {"weight": weight, "podAffinityTerm": {"labelSelector": pods, "topologyKey": key}}
        for key, weight in (("kubernetes.io/hostname", 100), ("topology.kubernetes.io/zone", 50))
    ]
    spread = {"podAntiAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": apart}}
    return {
        "serviceAccountName": "coredns",
        "priorityClassName": "system-cluster-critical",
        "dnsPolicy": "Default",
        "containers": [container],
        "volumes": volumes,
        "tolerations": [each.dump() for each in dns.tolerations] or _TOLERATIONS,
        "affinity": dns.affinity.dump() if dns.affinity else spread,
    }
