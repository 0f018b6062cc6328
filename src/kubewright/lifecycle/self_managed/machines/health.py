"""Find what keeps a cluster from being usable. Each check yields its problems one by one."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from kubewright.addons.coredns import SELECTOR
from kubewright.clouds.fleet import Machine
from kubewright.kube.client import Object
from kubewright.kube.health import node_problem
from kubewright.lifecycle.self_managed.cluster import SelfManagedCluster
from kubewright.lifecycle.self_managed.machines.nodes import our_nodes
from kubewright.lifecycle.workloads.critical_pods import pod_problems
from kubewright.node.config.parts import dns_service_address

UNREACHABLE = "cannot be reached"
_UNCHECKED = "DNS has not been checked yet on"


def api_problems(machines: Sequence[Machine]) -> Iterator[str]:
    for machine in machines:
        if machine.unreachable:
            yield f"machine {machine.name} {UNREACHABLE}: {machine.unreachable}"
        elif not machine.booted:
            yield f"machine {machine.name} is stopped"
        elif machine.control_plane and not machine.serving:
            yield f"the API server on {machine.name} is not ready"


def node_problems(machines: Sequence[Machine], nodes: Mapping[str, Object]) -> Iterator[str]:
    for machine in machines:
        if not machine.booted:
            continue
        if machine.name not in nodes:
            yield f"machine {machine.name} has not joined the cluster"
        elif problem := node_problem(nodes[machine.name], machine.booted):
            yield f"node {machine.name} {problem}"


def dns_problems(cluster: SelfManagedCluster, machines: Sequence[Machine]) -> Iterator[str]:
    """Yield what a first workload would lack: its ServiceAccount, or DNS on any node."""
    spec = cluster.manifest.cluster
    if not cluster.client.get("/api/v1/namespaces/default/serviceaccounts/default"):
        yield "the default ServiceAccount does not exist"
    # Without kube-proxy, no Service works until the user has installed what stands in for it.
    if not spec.kube_proxy.enabled:
        return
    pods = cluster.client.find("/api/v1/namespaces/kube-system/pods", labelSelector=SELECTOR)
    if not pods:
        yield "CoreDNS has no pods"
    yield from pod_problems(pods)
    server, host = dns_service_address(spec), f"kubernetes.default.svc.{spec.cluster_dns_domain}"
    nodes = our_nodes(cluster)
    for machine in (each for each in machines if each.booted and each.name in nodes):
        resolves = cluster.fleet.resolves(nodes[machine.name], server, host)
        if resolves is False:
            yield f"DNS does not answer on {machine.name}"
        # The agent of an outdated machine may have no such check.
        elif resolves is None and cluster.is_current(machine):
            yield f"{_UNCHECKED} {machine.name}"


def suspect(problem: str, machines: Sequence[Machine]) -> tuple[str, str] | None:
    """Return the machine and the daemon whose log is most likely to explain a problem."""
    if UNREACHABLE in problem:
        return None
    words = problem.replace(",", " ").split()
    for machine in machines:
        if problem.startswith(f"etcd member {machine.etcd_member} "):
            return machine.name, "etcd"
    for machine in machines:
        if machine.name in words and not problem.startswith("etcd member"):
            if problem.startswith("DNS"):
                return machine.name, "agent" if problem.startswith(_UNCHECKED) else "kube-proxy"
            silent = machine.control_plane and not machine.serving
            return machine.name, "kube-apiserver" if silent else "kubelet"
    return None
