"""Define kindnet, whose makers publish no chart."""

from __future__ import annotations

from kubewright.addons.chart import SYSTEM, AddOnContext
from kubewright.addons.rbac import binding, cluster_role
from kubewright.addons.values import API_HOST, API_PORT, flags, resources
from kubewright.addons.workloads import workload
from kubewright.kube.client import Object
from kubewright.node.config.machine import CNI_BIN
from kubewright.spec.model.cluster import ClusterSpec
from kubewright.spec.model.networking import Kindnet

VERSIONS = {"kindnet": "1.0.1"}
_NAME = "kindnet"
_WATCH = ("list", "watch")
_DIRECTORIES = {
    "cni-config": "/etc/cni/net.d",
    "state": "/var/lib/cni-kindnet",
    "nri": "/var/run/nri",
}


def kindnet(context: AddOnContext) -> list[Object]:
    if (spec := context.spec.networking.kindnet) is None:
        return []
    rules = [
        ("", ["nodes"], (*_WATCH, "patch")),
        ("", ["namespaces", "pods"], _WATCH),
        ("networking.k8s.io", ["networkpolicies"], _WATCH),
    ]
    if spec.dns_caching:
        # The cache asks its kubelet for the DNS servers. This also allows running commands in pods.
        rules.append(("", ["nodes/proxy"], ("get",)))
    return [
        cluster_role(_NAME, *rules),
        binding(_NAME, _NAME, kind="ServiceAccount", name=_NAME, namespace=SYSTEM),
        *workload("DaemonSet", _NAME, _pod(context, spec)),
    ]


def _flags(cluster: ClusterSpec, spec: Kindnet) -> list[str]:
    masquerades = (
        not cluster.is_ipv6 if spec.masquerade.enabled is None else spec.masquerade.enabled
    )
    own = [cluster.network_cidr, cluster.pod_cidr, cluster.service_cluster_ip_range]
    kept = [*(() if cluster.is_ipv6 else own), *spec.masquerade.non_masquerade_cidrs]
    settings = {
        "hostname-override": "$(NODE_NAME)",
        "v": spec.log_level,
        "network-policy": spec.network_policies,
        "dns-caching": spec.dns_caching,
        "nat64": spec.nat64,
        "fastpath-threshold": spec.fast_path_threshold,
        "masquerading": masquerades,
        "no-masquerade-cidr": ",".join(kept) or None,
    }
    return flags(settings)


def _pod(context: AddOnContext, spec: Kindnet) -> Object:
    version = spec.version or f"v{context.versions['kindnet']}"
    image = f"registry.k8s.io/networking/kindnet:{version}"
    # Renamed into place, since the old binary may be running.
    copy = "cp /opt/cni/bin/cni-kindnet /host/.kindnet && mv /host/.kindnet /host/cni-kindnet"
    installer = {
        "name": "install-cni",
        "image": image,
        "command": ["sh", "-c", copy],
        "volumeMounts": [{"name": "cni-bin", "mountPath": "/host"}],
    }
    variables = {
        # Services need the pod network, or at least kube-proxy.
        "KUBERNETES_SERVICE_HOST": API_HOST,
        "KUBERNETES_SERVICE_PORT": API_PORT,
        **context.proxy_variables,
    }
    node_name = {"name": "NODE_NAME", "valueFrom": {"fieldRef": {"fieldPath": "spec.nodeName"}}}
    container = {
        "name": _NAME,
        "image": image,
        "command": ["/bin/kindnetd", *_flags(context.spec, spec)],
        "env": [node_name, *({"name": k, "value": v} for k, v in variables.items())],
        "resources": resources("100m", "50Mi"),
        "securityContext": {"privileged": True},
        "volumeMounts": [{"name": name, "mountPath": path} for name, path in _DIRECTORIES.items()],
    }
    return {
        "priorityClassName": "system-node-critical",
        "hostNetwork": True,
        "tolerations": [{"operator": "Exists"}],
        "initContainers": [installer],
        "containers": [container],
        "volumes": [
            {"name": name, "hostPath": {"path": path, "type": "DirectoryOrCreate"}}
            for name, path in {"cni-bin": CNI_BIN, **_DIRECTORIES}.items()
        ],
    }
