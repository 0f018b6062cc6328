"""Configure the kubelet and kube-proxy, which every machine runs."""

from __future__ import annotations

from collections.abc import Mapping

from kubewright.node.config.cloud_settings import CloudSettings
from kubewright.node.config.containerd import CONTAINERD_SOCKET
from kubewright.node.config.labels import API_SERVER_LABEL, kubelet_may_set
from kubewright.node.config.machine import ETC, PKI, Certificate, Daemon
from kubewright.node.config.parts import (
    Parts,
    api_client,
    command,
    dns_service_address,
    json_file,
    kubeconfig_path,
    unit_limits,
)
from kubewright.spec.model.cluster import ClusterSpec
from kubewright.spec.model.group import InstanceGroupSpec
from kubewright.spec.model.kubelets import kubelet_settings
from kubewright.spec.model.roles import Role

CONTROL_PLANE_TAINT = "node-role.kubernetes.io/control-plane:NoSchedule"


def node_taints(group: InstanceGroupSpec, cloud: CloudSettings) -> list[str]:
    of_role = []
    if group.role is Role.CONTROL_PLANE and cloud.taints_control_plane:
        of_role = [CONTROL_PLANE_TAINT]
    elif group.role is Role.API_SERVER:
        of_role = [f"{API_SERVER_LABEL}:NoSchedule"]
    return list(dict.fromkeys([*of_role, *group.taints]))


def kubelet(
    cluster: ClusterSpec,
    group: InstanceGroupSpec,
    labels: Mapping[str, str],
    server: str,
    cloud: CloudSettings,
) -> Parts:
    desired = kubelet_settings(cluster, group)
    config = {
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "authentication": {
            "anonymous": {"enabled": False},
            "x509": {"clientCAFile": f"{PKI}/ca.crt"},
        },
        "clusterDNS": [dns_service_address(cluster)],
        "clusterDomain": cluster.cluster_dns_domain,
        "containerRuntimeEndpoint": f"unix://{CONTAINERD_SOCKET}",
        "tlsCertFile": f"{PKI}/kubelet-server.crt",
        "tlsPrivateKeyFile": f"{PKI}/kubelet-server.key",
        **cloud.kubelet_config,
        **desired.config(),
    }
    flags = {
        "config": f"{ETC}/kubelet.json",
        "kubeconfig": kubeconfig_path("kubelet"),
        "node-labels": ",".join(
            f"{k}={v}" for k, v in sorted(labels.items()) if kubelet_may_set(k)
        ),
    }
    if taints := node_taints(group, cloud):
        flags["register-with-taints"] = ",".join(taints)
    daemon = Daemon(
        "kubelet",
        command("kubelet", flags, cloud.flags.get("kubelet", {}), desired.flags()),
        templates=[
            "--hostname-override=${name}",
            "--node-ip=${address}",
            *(["--address=${address}"] if cloud.has_other_addresses else []),
            *cloud.templates.get("kubelet", ()),
        ],
        needs=[f"unix:{CONTAINERD_SOCKET}", *cloud.kubelet_needs, server + cloud.kubelet_awaits],
    )
    user, groups = "system:node:${name}", ["system:nodes"]
    serving = Certificate(
        "kubelet-server", "kubernetes", user, ["server"], groups, ["${name}", "${address}"]
    )
    return api_client("kubelet", server, user, *groups) + Parts(
        [json_file(f"{ETC}/kubelet.json", config)], [daemon], [serving]
    )


def kube_proxy(cluster: ClusterSpec, server: str, cloud: CloudSettings) -> Parts:
    if not cluster.kube_proxy.enabled:
        return Parts()
    flags = {"cluster-cidr": cluster.pod_cidr, "kubeconfig": kubeconfig_path("kube-proxy")}
    if cluster.is_ipv6:
        # No one CIDR holds every pod. The address gives the family while the Node has none yet.
        flags = {"bind-address": "::", "kubeconfig": flags["kubeconfig"]}
    daemon = Daemon(
        "kube-proxy",
        command("kube-proxy", flags, cloud.flags.get("kube-proxy", {}), cluster.kube_proxy.flags()),
        templates=["--hostname-override=${name}"],
        needs=[f"{server}/readyz"],
    )
    client = api_client("kube-proxy", server, "system:kube-proxy")
    return client + Parts(daemons=[daemon]) + unit_limits("kube-proxy", cluster.kube_proxy)
