"""The kubelet settings of an instance group, merged from the sections that can set them."""

from datetime import timedelta

from kubewright.registry import has_feature
from kubewright.registry.features import Feature
from kubewright.spec.durations import parse_duration
from kubewright.spec.model.cluster import ClusterSpec
from kubewright.spec.model.components.kubelet import Kubelet
from kubewright.spec.model.group import InstanceGroupSpec
from kubewright.spec.model.roles import Role


def shared_sections(cluster: ClusterSpec, role: Role) -> dict[str, Kubelet]:
    """Return the Cluster's kubelet sections for a role, by key. A later one overrides."""
    if role is Role.CONTROL_PLANE:
        return {"kubelet": cluster.kubelet, "masterKubelet": cluster.master_kubelet}
    return {"kubelet": cluster.kubelet}


def merged_sections(cluster: ClusterSpec, group: InstanceGroupSpec) -> Kubelet:
    """Return what the user set for the group's kubelets."""
    desired = Kubelet.empty()
    for section in (*shared_sections(cluster, group.role).values(), group.kubelet):
        desired = section.over(desired)
    return desired


def kubelet_settings(cluster: ClusterSpec, group: InstanceGroupSpec) -> Kubelet:
    """Return what the user set, and the defaults that depend on it."""
    desired = merged_sections(cluster, group)
    return desired.over(_graceful_shutdown(cluster, desired))


def _graceful_shutdown(cluster: ClusterSpec, desired: Kubelet) -> Kubelet:
    gates = desired.feature_gates
    enabled = gates.get("GracefulNodeShutdown", gates.get("AllBeta", "true")).lower() == "true"
    if not has_feature(cluster.cloud_provider, Feature.SYSTEMD_HOSTS) or not enabled:
        return Kubelet.empty()
    # As in kOps, which found that graceful shutdown leaks the Amazon VPC CNI's ENIs.
    default = "0s" if cluster.pod_network == "amazonvpc" else "30s"
    period = desired.shutdown_grace_period or default
    critical = "10s" if parse_duration(period) > timedelta(seconds=10) else "0s"
    return Kubelet.empty().model_copy(
        update={"shutdown_grace_period": period, "shutdown_grace_period_critical_pods": critical}
    )
