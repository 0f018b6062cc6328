"""Configure the controller manager and the scheduler of a control-plane machine."""

from __future__ import annotations

from collections.abc import Mapping

from kubewright.node.config.cloud_settings import CloudSettings
from kubewright.node.config.machine import PKI, Certificate, Daemon
from kubewright.node.config.parts import LOCAL_API, Parts, api_client, command, kubeconfig_path
from kubewright.spec.model.cluster import ClusterSpec


def controller_manager(name: str, cluster: ClusterSpec, cloud: CloudSettings) -> Parts:
    flags = {
        "client-ca-file": f"{PKI}/ca.crt",
        "cluster-cidr": cluster.pod_cidr,
        "cluster-name": name,
        "cluster-signing-cert-file": f"{PKI}/signer.crt",
        "cluster-signing-key-file": f"{PKI}/signer.key",
        # Each controller makes a service account as it starts: seconds at the default rate.
        "kube-api-qps": "200",
        "kube-api-burst": "300",
        "requestheader-client-ca-file": f"{PKI}/front-proxy-ca.crt",
        "root-ca-file": f"{PKI}/ca.crt",
        "service-account-private-key-file": f"{PKI}/sa.key",
        "service-cluster-ip-range": cluster.service_cluster_ip_range,
        "use-service-account-credentials": "true",
    }
    desired = cluster.kube_controller_manager.flags()
    return _component("kube-controller-manager", cloud, flags, desired)


def scheduler(cluster: ClusterSpec, cloud: CloudSettings) -> Parts:
    return _component("kube-scheduler", cloud, {}, cluster.kube_scheduler.flags())


def _component(
    binary: str, cloud: CloudSettings, own: Mapping[str, str], desired: Mapping[str, str]
) -> Parts:
    kubeconfig = kubeconfig_path(binary)
    common = {
        "authentication-kubeconfig": kubeconfig,
        "authorization-kubeconfig": kubeconfig,
        "bind-address": "127.0.0.1",
        "kubeconfig": kubeconfig,
        "profiling": "false",
        "tls-cert-file": f"{PKI}/{binary}-server.crt",
        "tls-private-key-file": f"{PKI}/{binary}-server.key",
    }
    # Left to itself, each makes two RSA keys before it starts work, which takes about a second.
    serving = Certificate(
        f"{binary}-server", "kubernetes", binary, ["server"], names=["localhost", "127.0.0.1"]
    )
    daemon = Daemon(
        binary,
        command(binary, common, own, cloud.flags.get(binary, {}), desired),
        needs=[f"{LOCAL_API}/readyz"],
    )
    return api_client(binary, LOCAL_API, f"system:{binary}") + Parts([], [daemon], [serving])
