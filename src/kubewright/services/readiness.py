"""Check whether a workload is ready and, if it is not, say why."""

from __future__ import annotations

from collections.abc import Iterator

from kubewright.applier.objects import title_of
from kubewright.errors import KubewrightError
from kubewright.kube.client import Client, Object
from kubewright.kube.health import condition, pod_name, pod_problem

WORKLOADS = (
    ("apps", "Deployment"),
    ("apps", "StatefulSet"),
    ("apps", "DaemonSet"),
    ("batch", "Job"),
)


def workload_problem(client: Client, body: Object) -> str | None:
    live = client.get(client.path_of(body))
    # A Job may remove itself once it has finished.
    if live is None:
        return None if body["kind"] == "Job" else f"{title_of(body)} has gone"
    if not (shortfall := _shortfall(live)):
        return None
    return "; ".join([f"{title_of(body)} {shortfall}", *_cause(client, live)][:2])


def hook_problem(client: Client, hook: Object) -> str | None:
    """Return why a hook's Job or Pod has not succeeded yet, or raise if it has failed."""
    if hook["kind"] == "Job":
        return workload_problem(client, hook)
    pod = client.get(client.path_of(hook))
    if pod is None or (phase := pod.get("status", {}).get("phase")) == "Failed":
        raise KubewrightError(f"The hook {title_of(hook)} failed")
    if phase == "Succeeded":
        return None
    return f"{title_of(hook)} {pod_problem(pod) or 'has not finished'}"


def _shortfall(live: Object) -> str | None:
    spec, status = live["spec"], live.get("status", {})
    if spec.get("paused") or spec.get("suspend"):
        return None
    if live["kind"] == "Job":
        if (failed := condition(live, "Failed")).get("status") == "True":
            raise KubewrightError(f"{title_of(live)} failed: {failed.get('message')}")
        return None if condition(live, "Complete").get("status") == "True" else "has not finished"
    if status.get("observedGeneration", 0) < live["metadata"]["generation"]:
        return "has not been taken up by its controller"
    if live["kind"] == "DaemonSet":
        desired = present = status["desiredNumberScheduled"]
        updated, ready = status.get("updatedNumberScheduled", 0), status.get("numberAvailable", 0)
    else:
        desired, present = spec["replicas"], status.get("replicas", 0)
        updated, ready = status.get("updatedReplicas", 0), status.get("availableReplicas", 0)
    strategy = spec.get("updateStrategy", {})
    held_back = strategy.get("rollingUpdate", {}).get("partition", 0)
    if strategy.get("type") != "OnDelete" and updated < desired - held_back:
        return f"has {updated} of {desired} pods up to date"
    if present > desired:
        return "still has old pods"
    return f"has {ready} of {desired} pods ready" if ready < desired else None


def _cause(client: Client, live: Object) -> Iterator[str]:
    if refused := condition(live, "ReplicaFailure"):
        yield refused["message"]
    selector = live["spec"]["selector"].get("matchLabels", {})
    path = f"/api/v1/namespaces/{live['metadata']['namespace']}/pods"
    pods = client.find(path, labelSelector=",".join(f"{k}={v}" for k, v in selector.items()))
    for pod in pods:
        if problem := pod_problem(pod):
            yield f"pod {pod_name(pod)} {problem}"
