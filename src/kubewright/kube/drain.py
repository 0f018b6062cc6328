"""Cordon and drain a node, within its pods' disruption budgets."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

from kubewright.clock import Clock, Task, until
from kubewright.kube.client import ApiError, Client, Object
from kubewright.kube.health import NODES, has_finished, is_daemon, is_silent, pod_name, pod_path
from kubewright.kube.labels import NO_BALANCERS
from kubewright.kube.leases import release_leases

# Tells our cordon from an operator's, so that only ours is undone when a node is to stay.
DRAINING = "kubewright/draining"
NEEDS_UPDATE = "kops.k8s.io/needs-update"
SCHEDULED_FOR_UPDATE = {"key": "kops.k8s.io/scheduled-for-update", "effect": "PreferNoSchedule"}
# The value of DRAINING on a node that had the NO_BALANCERS label before its cordon.
_KEEP_LABEL = "keep-label"
_UNSCHEDULABLE = "node.kubernetes.io/unschedulable"
# The scheduler may still bind a pod to a node for a moment after the cordon.
_SCHEDULER_LAG = 10
_MOST_NAMES = 5


def uncordon(client: Client, node: Object) -> None:
    """Undo our cordon, and remove the load balancer label only if that cordon added it."""
    metadata: Object = {"annotations": {DRAINING: None}}
    if node["metadata"]["annotations"][DRAINING] != _KEEP_LABEL:
        metadata["labels"] = {NO_BALANCERS: None}
    body = {"metadata": metadata, "spec": {"unschedulable": None}}
    client.patch(f"{NODES}/{node['metadata']['name']}", body)


def mark_for_update(client: Client, node: str) -> None:
    """Annotate the Node, so that the next command replaces it if this one is interrupted."""
    if client.get(f"{NODES}/{node}"):
        client.patch(f"{NODES}/{node}", {"metadata": {"annotations": {NEEDS_UPDATE: ""}}})


def unmark_for_update(client: Client, node: str) -> None:
    if client.get(f"{NODES}/{node}"):
        client.patch(f"{NODES}/{node}", {"metadata": {"annotations": {NEEDS_UPDATE: None}}})


def set_tainted(client: Client, node: str, tainted: bool) -> None:
    """Set or remove the taint that makes pods prefer other nodes, and so move only once."""
    found = client.get(f"{NODES}/{node}")
    taints = found["spec"].get("taints", []) if found else []
    if found and (SCHEDULED_FOR_UPDATE in taints) != tainted:
        others = [taint for taint in taints if taint != SCHEDULED_FOR_UPDATE]
        # The list is replaced whole, so only if nobody has changed it meanwhile.
        version = {"resourceVersion": found["metadata"]["resourceVersion"]}
        spec = {"taints": [*others, SCHEDULED_FOR_UPDATE] if tainted else others}
        client.patch(f"{NODES}/{node}", {"metadata": version, "spec": spec})


def cordon(client: Client, node: str) -> None:
    _cordon(client, node, client.get(f"{NODES}/{node}"))


def _cordon(client: Client, node: str, found: Object | None) -> bool:
    """Cordon the node and take it out of load balancers. Return whether it was schedulable."""
    if not found or found["spec"].get("unschedulable"):
        return False
    metadata: Object = {"annotations": {DRAINING: "true"}, "labels": {NO_BALANCERS: ""}}
    if NO_BALANCERS in found["metadata"].get("labels", {}):
        # After `kubectl uncordon`, the label may be left from an earlier cordon of ours.
        mark = found["metadata"].get("annotations", {}).get(DRAINING, _KEEP_LABEL)
        metadata = {"annotations": {DRAINING: mark}}
    client.patch(f"{NODES}/{node}", {"metadata": metadata, "spec": {"unschedulable": True}})
    return True


def drain(
    client: Client,
    node: str,
    *,
    timeout: float,
    clock: Clock,
    report: Callable[[str], None],
    warn: Callable[[str], None],
) -> Task:
    """Cordon a node, evict the pods that are on it, and wait until they have gone.

    A pod that comes back despite the cordon is left, or the drain would never end. The drain also
    ends once the kubelet has stopped reporting, because it would never confirm that its pods left.
    """
    leaving: set[str] = set()
    first_listed: float | None = None

    def pending_reason() -> str | None:
        nonlocal first_listed
        if _cordon(client, node, found := client.get(f"{NODES}/{node}")):
            first_listed = None
        if found is None or is_silent(found):
            return None
        pods = [pod for pod in pods_on(client, node) if _must_move(pod)]
        new = [pod for pod in pods if pod["metadata"]["uid"] not in leaving]
        if first_listed is None:
            first_listed = clock.monotonic()
        else:
            is_early = clock.monotonic() - first_listed < _SCHEDULER_LAG
            new = [pod for pod in new if is_early and not _tolerates_cordon(pod)]
        for warning in _losses(node, new):
            warn(warning)
        leaving.update(pod["metadata"]["uid"] for pod in new)
        return evict_all(client, [pod for pod in pods if pod["metadata"]["uid"] in leaving])

    return until(
        pending_reason,
        goal=f"node {node} to drain",
        timeout=timeout,
        clock=clock,
        interval=0.5,
        report=report,
        fix="The machine was kept. Let that pod move, then run the command again.",
    )


def evict_all(client: Client, pods: Sequence[Object]) -> str | None:
    """Evict the pods, and return why one of them is still there, if one is."""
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


def _tolerates_cordon(pod: Object) -> bool:
    return any(
        each.get("key", "") in ("", _UNSCHEDULABLE)
        and each.get("effect", "") in ("", "NoSchedule")
        and not each.get("value")
        for each in pod["spec"].get("tolerations", ())
    )


def _losses(node: str, pods: Sequence[Object]) -> Iterator[str]:
    """Name the pods that `kubectl drain` evicts only with --force or --delete-emptydir-data."""
    unmanaged, with_data = [], []
    for pod in pods:
        if has_finished(pod):
            continue
        if not any(each.get("controller") for each in pod["metadata"].get("ownerReferences", ())):
            unmanaged.append(pod_name(pod))
        if any("emptyDir" in volume for volume in pod["spec"].get("volumes", ())):
            with_data.append(pod_name(pod))
    for names, loss in (
        (unmanaged, "deletes pods that no controller will recreate"),
        (with_data, "deletes the emptyDir data of"),
    ):
        if names:
            more = f" and {len(names) - _MOST_NAMES} more" if len(names) > _MOST_NAMES else ""
            yield f"Draining {node} {loss}: {', '.join(names[:_MOST_NAMES])}{more}."


def _evict(client: Client, pod: Object) -> str | None:
    """Evict the pod, and return why it may not leave yet, if it may not."""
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
    """Return whether its budget has granted an interrupted eviction, and still holds without the
    pod.

    For two minutes the budget then counts the pod as gone, and refuses to grant it again.
    """
    metadata = pod["metadata"]
    budgets = f"/apis/policy/v1/namespaces/{metadata['namespace']}/poddisruptionbudgets"
    return any(
        status.get("disruptedPods", {}).get(metadata["name"], "") >= metadata["creationTimestamp"]
        and status["currentHealthy"] >= status["desiredHealthy"]
        for status in (budget["status"] for budget in client.find(budgets))
    )
