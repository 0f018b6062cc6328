"""Warn, in a preview, of a cluster that matches its spec and yet does not work."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping

from kubewright.kube.client import Object
from kubewright.kube.health import condition, node_problem
from kubewright.lifecycle.cluster import Cluster
from kubewright.services.crash_loops import crash_loops

_MOST = 10


def health_warnings(
    cluster: Cluster, nodes: Mapping[str, Object], failing_daemons: Iterable[str] = ()
) -> list[str]:
    """Warn of nodes that are not Ready, and of daemons and services' pods that crash-loop."""
    found = [
        *_not_ready(nodes.values()),
        *failing_daemons,
        *crash_loops(cluster.client, cluster.manifest.cluster.services),
    ]
    if len(found) > _MOST:
        command = f"kubewright validate cluster {cluster.manifest.name}"
        found[_MOST:] = [f"`{command}` lists {len(found) - _MOST} more."]
    return [f"The cluster is not healthy: {each}" for each in found]


def _not_ready(nodes: Iterable[Object]) -> Iterator[str]:
    for node in nodes:
        if condition(node, "Ready").get("status") != "True":
            yield f"node {node['metadata']['name']} {str(node_problem(node)).rstrip('.')}."
