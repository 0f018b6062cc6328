"""Configure the controller manager and the scheduler of a control-plane machine."""

from __future__ import annotations

from collections.abc import Mapping

from kubewright.node.config.cloud_settings import CloudSettings
from kubewright.node.config.machine import ETC, PKI, Certificate, Daemon
from kubewright.node.config.parts import (
    LOCAL_API,
    Parts,
    api_client,
    command,
    json_file,
    kubeconfig_path,
    unit_limits,
)
from kubewright.spec.model.cluster import ClusterSpec
from kubewright.spec.model.components.shared import ComponentWithRequests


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
    if cluster.is_ipv6:
        del flags["cluster-cidr"]
    return _component("kube-controller-manager", cloud, flags, cluster.kube_controller_manager)


def scheduler(cluster: ClusterSpec, cloud: CloudSettings) -> Parts:
    desired = cluster.kube_scheduler
    if not isinstance(desired.config, dict):
        return _component("kube-scheduler", cloud, {}, desired)
    # Beside a file, the scheduler ignores the flags for all of these.
    connection = {"qps": desired.kube_api_qps, "burst": desired.kube_api_burst}
    profiling = {
        "enableProfiling": desired.enable_profiling,
        "enableContentionProfiling": desired.enable_contention_profiling,
    }
    config = {
        "apiVersion": "kubescheduler.config.k8s.io/v1",
        "kind": "KubeSchedulerConfiguration",
        "enableProfiling": False,
        **desired.config,
        **{key: value for key, value in profiling.items() if value is not None},
        "clientConnection": {
            **(desired.config.get("clientConnection") or {}),
            **{key: value for key, value in connection.items() if value is not None},
            "kubeconfig": kubeconfig_path("kube-scheduler"),
        },
    }
    file = json_file(f"{ETC}/kube-scheduler.json", config)
    return _component("kube-scheduler", cloud, {"config": file.path}, desired) + Parts([file])


def _component(
    binary: str, cloud: CloudSettings, own: Mapping[str, str], desired: ComponentWithRequests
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
        command(binary, common, own, cloud.flags.get(binary, {}), desired.flags()),
        needs=[f"{LOCAL_API}/readyz"],
    )
    client = api_client(binary, LOCAL_API, f"system:{binary}")
    return client + Parts([], [daemon], [serving]) + unit_limits(binary, desired)
