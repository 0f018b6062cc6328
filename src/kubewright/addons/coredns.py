"""Define the objects of CoreDNS, the cluster's DNS server."""

from __future__ import annotations

import math

from kubewright.addons.rbac import binding, cluster_role
from kubewright.kube.client import Object
from kubewright.node.config.parts import dns_service_address
from kubewright.spec.model.cluster import ClusterSpec

_METADATA = {"name": "coredns", "namespace": "kube-system"}
_LABELS = {"k8s-app": "kube-dns"}
# Unprivileged, because a node's own binary has no file capability to bind port 53 with.
_PORT = 1053
_NOBODY = 65534
_NODES_PER_REPLICA = 16
SELECTOR = "k8s-app=kube-dns"


def coredns(
    cluster: ClusterSpec, image: str, node_binary: str | None = None, nodes: int = 0
) -> list[Object]:
    """Return CoreDNS' objects, with enough replicas for that number of nodes.

    With `node_binary`, the pods run that file of their node, whatever the image holds.
    """
    corefile = f"""\
.:{_PORT} {{
    errors
    health {{
        lameduck 3s
    }}
    ready
    kubernetes {cluster.cluster_dns_domain} in-addr.arpa ip6.arpa {{
        pods insecure
        fallthrough in-addr.arpa ip6.arpa
    }}
    prometheus :9153
    forward . /etc/resolv.conf {{
        max_concurrent 1000
    }}
    cache 30 {{
        denial 9984 5
    }}
    reload
    loadbalance
}}
"""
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
            "data": {"Corefile": corefile},
        },
        _service(cluster),
        {
            "apiVersion": "apps/v1",
            "kind": "Deployment",
            "metadata": {**_METADATA, "labels": _LABELS},
            "spec": {
                "replicas": max(2, math.ceil(nodes / _NODES_PER_REPLICA)),
                "selector": {"matchLabels": _LABELS},
                "template": {"metadata": {"labels": _LABELS}, "spec": _pod(image, node_binary)},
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


def _service(cluster: ClusterSpec) -> Object:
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
                {"name": "dns", "port": 53, "targetPort": _PORT, "protocol": "UDP"},
                {"name": "dns-tcp", "port": 53, "targetPort": _PORT, "protocol": "TCP"},
                {"name": "metrics", "port": 9153, "protocol": "TCP"},
            ],
        },
    }


def _pod(image: str, node_binary: str | None) -> Object:
    container: Object = {
        "name": "coredns",
        "image": image,
        "args": ["-conf", "/etc/coredns/Corefile"],
        "resources": {"requests": {"cpu": "50m", "memory": "70Mi"}, "limits": {"memory": "170Mi"}},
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
    return {
        "serviceAccountName": "coredns",
        "priorityClassName": "system-cluster-critical",
        "dnsPolicy": "Default",
        "containers": [container],
        "volumes": volumes,
        "tolerations": [
            {"key": "CriticalAddonsOnly", "operator": "Exists"},
            {"key": "node-role.kubernetes.io/control-plane", "effect": "NoSchedule"},
        ],
        "affinity": {"podAntiAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": apart}},
    }
