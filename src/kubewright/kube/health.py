"""Read the health of nodes and pods from their objects."""

from __future__ import annotations

from datetime import datetime

from kubewright.kube.client import Object

NODES = "/api/v1/nodes"
_CRITICAL = ("system-cluster-critical", "system-node-critical")
_NOT_READY_TAINTS = ("node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable")


def pod_name(pod: Object) -> str:
    return f"{pod['metadata']['namespace']}/{pod['metadata']['name']}"


def pod_path(pod: Object) -> str:
    return f"/api/v1/namespaces/{pod['metadata']['namespace']}/pods/{pod['metadata']['name']}"


def node_problem(node: Object, booted: datetime | None = None) -> str | None:
    ready = condition(node, "Ready")
    if ready.get("status") != "True":
        return f"is not Ready: {ready.get('message', 'it has not reported yet')}"
    # After a reboot the object still says Ready, from before.
    if booted and datetime.fromisoformat(ready["lastHeartbeatTime"]) < booted.replace(
        microsecond=0
    ):
        return "has not reported since it started"
    if any(taint["key"] in _NOT_READY_TAINTS for taint in node["spec"].get("taints", ())):
        return "does not take pods yet"
    return None


def is_silent(node: Object) -> bool:
    """Return whether its kubelet has stopped reporting."""
    return condition(node, "Ready").get("status") == "Unknown"


def is_daemon(pod: Object) -> bool:
    return any(owner["kind"] == "DaemonSet" for owner in pod["metadata"].get("ownerReferences", ()))


def is_critical(pod: Object) -> bool:
    return pod["spec"].get("priorityClassName") in _CRITICAL


def has_finished(pod: Object) -> bool:
    return pod.get("status", {}).get("phase") in ("Succeeded", "Failed")


def pod_problem(pod: Object) -> str | None:
    status = pod["status"]
    # A finished or departing pod is its controller's to replace; the replacement is what counts.
    if has_finished(pod) or pod["metadata"].get("deletionTimestamp"):
        return None
    if condition(pod, "Ready").get("status") == "True":
        return None
    for container in (
        *status.get("initContainerStatuses", ()),
        *status.get("containerStatuses", ()),
    ):
        if (ended := container["state"].get("terminated")) and ended["exitCode"]:
            return f"is not ready: {container['name']} exited with code {ended['exitCode']}"
        if waiting := container["state"].get("waiting"):
            return "is not ready: " + ": ".join(
                filter(None, map(waiting.get, ("reason", "message")))
            )
    scheduled = condition(pod, "PodScheduled")
    if scheduled.get("status") == "False":
        return f"is not scheduled: {scheduled.get('message')}"
    return "is not ready"


def crash_loop(pod: Object) -> str | None:
    """Say which container keeps exiting, or cannot pull its image. It quotes no message."""
    status = pod["status"]
    if has_finished(pod) or pod["metadata"].get("deletionTimestamp"):
        return None
    for container in (
        *status.get("initContainerStatuses", ()),
        *status.get("containerStatuses", ()),
    ):
        name, state = container["name"], container["state"]
        reason = state.get("waiting", {}).get("reason")
        if reason in ("ErrImagePull", "ImagePullBackOff"):
            return f"cannot pull the image of its container {name}"
        # For part of each back-off, the kubelet shows the last exit instead of CrashLoopBackOff.
        exited_again = (
            "terminated" in state and container["restartCount"] and not container["ready"]
        )
        if reason == "CrashLoopBackOff" or exited_again:
            return f"is crash-looping in its container {name}"
    return None


def condition(body: Object, kind: str) -> Object:
    return next(
        (c for c in body.get("status", {}).get("conditions") or () if c["type"] == kind), {}
    )
