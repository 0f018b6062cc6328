"""Define NodeLocal DNSCache, which answers pods' queries on their own node."""

from __future__ import annotations

from kubewright.addons.values import resources
from kubewright.addons.workloads import in_system, workload
from kubewright.kube.client import Object
from kubewright.node.config.parts import dns_service_address
from kubewright.spec.model.cluster import ClusterSpec

IMAGE = "registry.k8s.io/dns/k8s-dns-node-cache:1.26.0"
_NAME = "node-local-dns"
_HEALTH_PORT = 3989


def node_local_dns(cluster: ClusterSpec) -> list[Object]:
    spec = cluster.kube_dns.node_local_dns
    if not spec.enabled:
        return []
    container = {
        "name": "node-cache",
        "image": spec.image or IMAGE,
        # The kubelets hand out the cache's own address, so no iptables rule has to divert queries.
        "args": [
            f"-localip={spec.local_ip}",
            "-conf=/etc/Corefile",
            "-upstreamsvc=kube-dns",
            "-setupiptables=false",
        ],
        "resources": resources(spec.cpu_request, spec.memory_request),
        "securityContext": {"capabilities": {"add": ["NET_ADMIN"]}},
        "ports": [{"name": "metrics", "containerPort": 9253}],
        "livenessProbe": {
            "httpGet": {"host": spec.local_ip, "port": _HEALTH_PORT, "path": "/health"},
            "initialDelaySeconds": 60,
            "timeoutSeconds": 5,
        },
        "volumeMounts": [
            {"name": "config", "mountPath": "/etc/coredns"},
            {"name": "kube-dns", "mountPath": "/etc/kube-dns"},
        ],
    }
    # The cache writes its Corefile from this one, and watches the other directory.
    items = [{"key": "Corefile", "path": "Corefile.base"}]
    pod = {
        "priorityClassName": "system-node-critical",
        "hostNetwork": True,
        "dnsPolicy": "Default",
        "tolerations": [{"operator": "Exists"}],
        "containers": [container],
        "volumes": [
            {"name": "config", "configMap": {"name": _NAME, "items": items}},
            {"name": "kube-dns", "emptyDir": {}},
        ],
    }
    data = {"Corefile": spec.external_core_file or _corefile(cluster)}
    return [
        in_system("v1", "ConfigMap", _NAME, data=data),
        *workload("DaemonSet", _NAME, pod, spec.pod_annotations),
    ]


def _corefile(cluster: ClusterSpec) -> str:
    dns, spec = cluster.kube_dns, cluster.kube_dns.node_local_dns
    to_coredns = f"forward . {dns_service_address(cluster)} {{\n        force_tcp\n    }}"
    is_customized = bool(dns.upstream_nameservers or dns.external_core_file)
    forwards = is_customized if spec.forward_to_kube_dns is None else spec.forward_to_kube_dns

    def server(zones: list[str], *plugins: str) -> str:
        lines = ["errors", "reload", "loop", f"bind {spec.local_ip}", "prometheus :9253", *plugins]
        body = "".join(f"    {line}\n" for line in lines)
        return f"{' '.join(f'{zone}:53' for zone in zones)} {{\n{body}}}\n"

    short_denials = "cache 30 {\n        denial 9984 5\n    }"
    health = f"health {spec.local_ip}:{_HEALTH_PORT}"
    return (
        server([cluster.cluster_dns_domain], short_denials, to_coredns, health)
        + server(["in-addr.arpa", "ip6.arpa", *sorted(dns.stub_domains)], "cache 30", to_coredns)
        + server(["."], "cache 30", to_coredns if forwards else "forward . /etc/resolv.conf")
        + (spec.additional_config or "")
    )
