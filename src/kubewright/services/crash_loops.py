"""Find the pods of the services' workloads that crash-loop, or cannot pull their image."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from kubewright.applier.owner import SERVICE_LABEL
from kubewright.kube.client import Client, Object
from kubewright.kube.health import crash_loop, pod_name
from kubewright.kube.parallel import in_parallel
from kubewright.services.departures import release_named_by
from kubewright.spec.model.services import Service

_KINDS = {
    "/apis/apps/v1/deployments": "Deployment",
    "/apis/apps/v1/statefulsets": "StatefulSet",
    "/apis/apps/v1/daemonsets": "DaemonSet",
    "/apis/batch/v1/jobs": "Job",
    "/api/v1/pods": "Pod",
}
_BY_HELM = "app.kubernetes.io/managed-by=Helm"
_EXPRESSIONS = {
    "In": "{key} in ({values})",
    "NotIn": "{key} notin ({values})",
    "Exists": "{key}",
    "DoesNotExist": "!{key}",
}


def crash_loops(client: Client, services: Mapping[str, Service]) -> list[str]:
    """Return a sentence for each workload, which names its first such pod."""

    def listed(query: Object) -> list[Object]:
        found = client.find(query["path"], labelSelector=query["selector"])
        return [each | {"kind": _KINDS[query["path"]]} for each in found]

    selectors = {_BY_HELM if each.helm else SERVICE_LABEL for each in services.values()}
    queries = [{"path": path, "selector": one} for path in _KINDS for one in selectors]
    workloads = (each for found in in_parallel(listed, queries) for each in found)
    return sorted(
        {
            sentence
            for workload in workloads
            if (name := _service_of(workload)) in services and _may_be_failing(workload)
            for sentence in _first_failing(client, name, workload)
        }
    )


def _service_of(workload: Object) -> str:
    _, release = release_named_by(workload) or ("", "")
    return str(workload["metadata"]["labels"].get(SERVICE_LABEL) or release)


def _may_be_failing(workload: Object) -> bool:
    """Say from its status whether its pods are worth listing."""
    status = workload.get("status", {})
    match workload["kind"]:
        case "Pod":
            # One that has an owner is found through it.
            return not workload["metadata"].get("ownerReferences")
        case "Job":
            return bool(status.get("active"))
        case "DaemonSet":
            return bool(status.get("numberUnavailable"))
    return bool(status.get("readyReplicas", 0) < status.get("replicas", 0))


def pods_of(client: Client, workload: Object) -> list[Object]:
    if workload["kind"] == "Pod":
        return [workload]
    path = f"/api/v1/namespaces/{workload['metadata']['namespace']}/pods"
    return client.find(path, labelSelector=_selector(workload["spec"]["selector"]))


def _first_failing(client: Client, service: str, workload: Object) -> Iterator[str]:
    namespace = workload["metadata"]["namespace"]
    for pod in pods_of(client, workload):
        if problem := crash_loop(pod):
            yield (
                f"pod {pod_name(pod)} of service {service} {problem}. "
                f"See `kubectl describe pod -n {namespace} {pod['metadata']['name']}`."
            )
            return


def _selector(selector: Object) -> str:
    labels = [f"{key}={value}" for key, value in selector.get("matchLabels", {}).items()]
    expressions = [
        _EXPRESSIONS[e["operator"]].format(key=e["key"], values=",".join(e.get("values", ())))
        for e in selector.get("matchExpressions", ())
    ]
    return ",".join(labels + expressions)
