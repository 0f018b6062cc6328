"""What rendered add-ons must satisfy beyond what an API server validates."""

from collections import Counter

from kubewright.addons.values import CONTROL_PLANE
from kubewright.spec.model.labels import parse_taint

_CORDON = "node.kubernetes.io/unschedulable:NoSchedule"
# These run before any node is Ready, perhaps in a cluster that has no workers yet.
_FIRST = ("aws-cloud-controller-manager", "cilium-operator", "tigera-operator")
_NEW_NODE = (
    f"{CONTROL_PLANE}:NoSchedule",
    "node.cloudprovider.kubernetes.io/uninitialized:NoSchedule",
    "node.kubernetes.io/not-ready:NoSchedule",
)


def violations(case, objects):
    for kind, name, pod in _workloads(objects):
        if not pod.get("priorityClassName"):
            yield f"{name} has no priority class"
        if kind == "Deployment" and _tolerates(pod, _CORDON):
            yield f"{name} tolerates a cordon, so it would come back to a drained node"
        for taint in _taints_to_tolerate(case, name, pod):
            if not _tolerates(pod, taint):
                yield f"{name} does not tolerate {taint}"
        caller = case.chart.controller
        account = caller.service_account if caller and name == caller.workload else None
        if account and pod["serviceAccountName"] != account:
            yield f"{name} does not run as {account}, which its IAM role trusts"


def port_conflicts(objects):
    """The ports that two workloads would both take on a control-plane node."""
    ports = Counter(
        port
        for _, _, pod in _workloads(objects)
        if pod.get("hostNetwork")
        for port in {
            each["containerPort"] for one in pod["containers"] for each in one.get("ports") or ()
        }
    )
    return [port for port, count in ports.items() if count > 1]


def _taints_to_tolerate(case, name, pod):
    if name in _FIRST or CONTROL_PLANE in (pod.get("nodeSelector") or {}):
        yield from (*_NEW_NODE, *case.setting.control_plane_taints)
    if name == "nvidia-device-plugin":
        yield from ("nvidia.com/gpu:NoSchedule", "dedicated=training:NoSchedule")
    if name == "cilium-operator":
        yield "node.cilium.io/agent-not-ready:NoSchedule"


def _workloads(objects):
    for each in objects:
        if each["kind"] in ("Deployment", "DaemonSet"):
            yield each["kind"], each["metadata"]["name"], each["spec"]["template"]["spec"]


def _tolerates(pod, text):
    taint = parse_taint(text)
    return any(
        each.get("key", taint.key) == taint.key
        and each.get("effect", taint.effect) == taint.effect
        and (each.get("operator") == "Exists" or each.get("value", "") == taint.value)
        for each in pod.get("tolerations") or ()
    )
