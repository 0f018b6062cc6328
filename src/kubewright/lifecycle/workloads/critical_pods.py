"""Find the system-critical pods that do not run."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from kubewright.kube.client import Object
from kubewright.kube.drain import pods_on
from kubewright.kube.health import is_critical, is_daemon, pod_name, pod_problem
from kubewright.lifecycle.cluster import Cluster


def critical_pod_problems(cluster: Cluster, *, daemons_on: str | None = None) -> Iterator[str]:
    if daemons_on:
        pods = list(filter(is_daemon, pods_on(cluster.client, daemons_on)))
    else:
        pods = cluster.client.find("/api/v1/pods")
    return pod_problems(list(filter(is_critical, pods)))


def pod_problems(pods: Sequence[Object]) -> Iterator[str]:
    return (f"pod {pod_name(pod)} {problem}" for pod in pods if (problem := pod_problem(pod)))
