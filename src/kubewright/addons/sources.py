"""The charts of the add-ons that need no particular cloud.

After a change here, `make check-addons` must run.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from kubewright.addons.chart import ChartSource
from kubewright.spec.versions import minor, release_numbers

_CALICO = "https://docs.tigera.io/calico/charts"

CALICO = ChartSource("calico", _CALICO, "v3.32.1", "tigera-operator", "tigera-operator")
CALICO_CRDS = ChartSource("calico-crds", _CALICO, "v3.32.1", "crd.projectcalico.org.v1")
# Upstream tests the newer releases of these two only from Kubernetes 1.33 on.
CERT_MANAGER = ChartSource(
    "cert-manager", "https://charts.jetstack.io", "v1.21.1", older_versions={32: "v1.20.3"}
)
CILIUM = ChartSource("cilium", "https://helm.cilium.io", "1.20.0", older_versions={32: "1.19.6"})
METRICS_SERVER = ChartSource(
    "metrics-server", "https://kubernetes-sigs.github.io/metrics-server", "3.13.1"
)
NODE_PROBLEM_DETECTOR = ChartSource(
    "node-problem-detector", "oci://ghcr.io/deliveryhero/helm-charts", "2.4.1"
)
SNAPSHOT_CONTROLLER = ChartSource("snapshot-controller", "https://piraeus.io/helm-charts", "5.2.0")

DNS_AUTOSCALER = ChartSource(
    "coredns-autoscaler",
    "https://kubernetes-sigs.github.io/cluster-proportional-autoscaler",
    "1.1.0",
    "cluster-proportional-autoscaler",
)
FLANNEL = ChartSource("flannel", "https://flannel-io.github.io/flannel", "v0.28.9")
NVIDIA_DEVICE_PLUGIN = ChartSource(
    "nvidia-device-plugin", "https://nvidia.github.io/k8s-device-plugin", "0.20.0"
)

SOURCES = (
    DNS_AUTOSCALER,
    FLANNEL,
    CALICO,
    CALICO_CRDS,
    CERT_MANAGER,
    CILIUM,
    METRICS_SERVER,
    NODE_PROBLEM_DETECTOR,
    NVIDIA_DEVICE_PLUGIN,
    SNAPSHOT_CONTROLLER,
)


def chart_versions(sources: Iterable[ChartSource], kubernetes: str) -> dict[str, str]:
    """Return the version of each chart that a new cluster stores in its status."""
    return {
        f"chart.{each.name}": each.older_versions.get(minor(kubernetes), each.version)
        for each in sources
    }


def never_older(newest: Mapping[str, str], stored: Mapping[str, str]) -> dict[str, str]:
    """Return the versions after an upgrade, which never moves a chart back to an older release."""
    return {
        name: max(version, stored.get(name, version), key=release_numbers)
        if name.startswith("chart.")
        else version
        for name, version in newest.items()
    }
