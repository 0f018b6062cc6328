"""The sections that configure Kubernetes' own components."""

from collections.abc import Iterator

from kubewright.spec.model.components.api_server import KubeAPIServer
from kubewright.spec.model.components.component import Component, Flag, flag_names
from kubewright.spec.model.components.controller_manager import KubeControllerManager
from kubewright.spec.model.components.kube_proxy import KubeProxy
from kubewright.spec.model.components.kubelet import Kubelet
from kubewright.spec.model.components.leader_election import LeaderElection
from kubewright.spec.model.components.scheduler import KubeScheduler

__all__ = [
    "PROGRAMS",
    "Component",
    "Flag",
    "KubeAPIServer",
    "KubeControllerManager",
    "KubeProxy",
    "KubeScheduler",
    "Kubelet",
    "LeaderElection",
    "all_flags",
]

PROGRAMS: dict[str, type[Component]] = {
    "kube-apiserver": KubeAPIServer,
    "kube-controller-manager": KubeControllerManager,
    "kube-scheduler": KubeScheduler,
    "kube-proxy": KubeProxy,
    "kubelet": Kubelet,
}


def all_flags() -> Iterator[tuple[str, str]]:
    """Return every (component, flag) that a manifest can set."""
    for component, model in PROGRAMS.items():
        for flag in flag_names(model):
            yield component, flag
