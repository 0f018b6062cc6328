"""Moving the pods off a node, within their disruption budgets."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from kubewright.clock import Clock, Task, until
from kubewright.kube.client import ApiError, Client, Object
from kubewright.kube.health import NODES, is_daemon, is_silent, pod_name, pod_path
from kubewright.kube.leases import release_leases

# Tells our cordon from an operator's, so that only ours is undone when a node is to stay.
DRAINING = "kubewright/draining"
NEEDS_UPDATE = "kops.k8s.io/needs-update"
SCHEDULED_FOR_UPDATE = {"key": "kops.k8s.io/scheduled-for-update", "effect": "PreferNoSchedule"}
_NO_BALANCERS = "node.kubernetes.io/exclude-from-external-load-balancers"


def set_draining(client: Client, node: str, draining: bool) -> None:
    metadata = {
        "annotations": {DRAINING: "true" if draining else None},
        "labels": {_NO_BALANCERS: "" if draining else None},
    }
    client.patch(
        f"{NODES}/{node}", {"metadata": metadata, "spec": {"unschedulable": draining or None}}
    )


def mark_for_update(client: Client, node: str) -> None:
    """So that whichever command comes next replaces it, if this one is cut short."""
    if client.get(f"{NODES}/{node}"):
        client.patch(f"{NODES}/{node}", {"metadata": {"annotations": {NEEDS_UPDATE: ""}}})


def set_shunned(client: Client, node: str, shunned: bool) -> None:
    """Pods then prefer other nodes, and so need not move twice."""
    found = client.get(f"{NODES}/{node}")
    taints = found["spec"].get("taints", []) if found else []
    if found and (SCHEDULED_FOR_UPDATE in taints) != shunned:
        others = [taint for taint in taints if taint != SCHEDULED_FOR_UPDATE]
        # The list is replaced whole, so only if nobody has changed it meanwhile.
        version = {"resourceVersion": found["metadata"]["resourceVersion"]}
        spec = {"taints": others + [SCHEDULED_FOR_UPDATE] * shunned}
        client.patch(f"{NODES}/{node}", {"metadata": version, "spec": spec})


def cordon(client: Client, node: str) -> None:
    _cordon(client, node, client.get(f"{NODES}/{node}"))


def _cordon(client: Client, node: str, found: Object | None) -> None:
    if found and not found["spec"].get("unschedulable"):
        set_draining(client, node, True)


def drain(
    client: Client, node: str, *, timeout: float, clock: Clock, report: Callable[[str], None]
) -> Task:
    """Also ends once the kubelet has fallen silent: it would never confirm that its pods left."""

    def obstacle() -> str | None:
        _cordon(client, node, found := client.get(f"{NODES}/{node}"))
        if found is None or is_silent(found):
            return None
        return evict_all(client, [pod for pod in pods_on(client, node) if _must_move(pod)])

    return until(
        obstacle,
        goal=f"node {node} to drain",
        timeout=timeout,
        clock=clock,
        interval=0.5,
        report=report,
        fix="The machine was kept. Let that pod move, then run the command again.",
    )


def evict_all(client: Client, pods: Sequence[Object]) -> str | None:
    """Why one of them is still there, if one is."""
    refusals = [refusal for pod in pods if (refusal := _evict(client, pod))]
    if refusals:
        return refusals[0]
    return f"pod {pod_name(pods[0])} is stopping" if pods else None


def forget_node(client: Client, node: str) -> None:
    """Remove what is left of a machine that is gone; no kubelet will confirm its pods' end."""
    release_leases(client, node)
    for pod in pods_on(client, node):
        client.delete(pod_path(pod), {"gracePeriodSeconds": 0})
    client.delete(f"{NODES}/{node}")


def pods_on(client: Client, node: str) -> list[Object]:
    return client.find("/api/v1/pods", fieldSelector=f"spec.nodeName={node}")


def is_static(pod: Object) -> bool:
    return "kubernetes.io/config.mirror" in pod["metadata"].get("annotations", {})


def _must_move(pod: Object) -> bool:
    return not is_static(pod) and not is_daemon(pod)


def _evict(client: Client, pod: Object) -> str | None:
    """Why the pod may not leave yet, if it may not."""
    metadata = pod["metadata"]
    if metadata.get("deletionTimestamp"):
        return None
    eviction: Object = {
        "apiVersion": "policy/v1",
        "kind": "Eviction",
        "metadata": {"name": metadata["name"]},
        # A StatefulSet may have put a pod of the same name on another node meanwhile.
        "deleteOptions": {"preconditions": {"uid": metadata["uid"]}},
    }
    try:
        client.create(f"{pod_path(pod)}/eviction", eviction)
    except ApiError as error:
        if error.code == 429 and _was_let_go(client, pod):
            client.delete(pod_path(pod), eviction["deleteOptions"])
        elif error.code not in (404, 409):
            causes = " ".join(cause["message"] for cause in error.details.get("causes", ()))
            return f"pod {pod_name(pod)} cannot be evicted: {causes or error.message}"
    return None


def _was_let_go(client: Client, pod: Object) -> bool:
    """Whether its budget has granted an eviction that was cut short, and still holds without it.

    For two minutes the budget then counts the pod as gone, and refuses to grant it again.
    """
    metadata = pod["metadata"]
    budgets = f"/apis/policy/v1/namespaces/{metadata['namespace']}/poddisruptionbudgets"
    return any(
        status.get("disruptedPods", {}).get(metadata["name"], "") >= metadata["creationTimestamp"]
        and status["currentHealthy"] >= status["desiredHealthy"]
        for status in (budget["status"] for budget in client.find(budgets))
    )
