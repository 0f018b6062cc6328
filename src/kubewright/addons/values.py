"""Build the Helm values that most charts have in common."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from kubewright.addons.chart import AddOnContext, Values
from kubewright.spec.model.add_ons import Sized
from kubewright.spec.model.labels import parse_taint

CONTROL_PLANE = "node-role.kubernetes.io/control-plane"
# Every node answers for the API here, even before the pod network and Services work.
API_HOST, API_PORT = "127.0.0.1", "6443"
_TAINTS_OF_A_NEW_NODE = (
    CONTROL_PLANE,
    "node.cloudprovider.kubernetes.io/uninitialized",
    "node.kubernetes.io/network-unavailable",
    "node.kubernetes.io/not-ready",
)


def given(values: Values) -> Values:
    """Return the values that are set. To Helm, a null removes a default rather than keep it."""
    return {key: value for key, value in values.items() if value is not None and value != {}}


def spelled(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def flags(settings: Mapping[str, object]) -> list[str]:
    return [f"--{name}={spelled(value)}" for name, value in settings.items() if value is not None]


def image(reference: str | None) -> Values:
    """Split an image reference into `repository` and `tag`. A digest stays on the tag."""
    if reference is None:
        return {}
    name, at, digest = reference.partition("@")
    repository, _, tag = name.rpartition(":")
    return {"repository": repository, "tag": tag + at + digest}


def resources(
    cpu: str | None,
    memory: str | None = None,
    cpu_limit: str | None = None,
    memory_limit: str | None = None,
) -> Values:
    requests = given({"cpu": cpu, "memory": memory})
    return given(
        {"requests": requests, "limits": given({"cpu": cpu_limit, "memory": memory_limit})}
    )


def resources_or(spec: Sized, cpu: str, memory: str) -> Values:
    """Return the spec's resources, with default requests that keep a pod out of BestEffort.

    Beside a limit no default is set, since it could exceed the limit.
    """
    return resources(
        spec.cpu_request or (None if spec.cpu_limit else cpu),
        spec.memory_request or (None if spec.memory_limit else memory),
        spec.cpu_limit,
        spec.memory_limit,
    )


def spread(name: str) -> list[Values]:
    """Return constraints that spread a chart's pods over zones and nodes where possible."""
    pods = {"matchLabels": {"app.kubernetes.io/name": name}}
    rule = {"maxSkew": 1, "whenUnsatisfiable": "ScheduleAnyway", "labelSelector": pods}
    keys = ("topology.kubernetes.io/zone", "kubernetes.io/hostname")
    return [rule | {"topologyKey": key} for key in keys]


def tolerations(taints: Iterable[str]) -> list[Values]:
    """Return a toleration for each taint, given as key=value:Effect, whatever its value."""
    found = {(taint.key, taint.effect) for taint in map(parse_taint, taints)}
    return [{"key": key, "operator": "Exists", "effect": effect} for key, effect in sorted(found)]


def bootstrap_tolerations(context: AddOnContext) -> list[Values]:
    """Return what a pod must tolerate to run on a control-plane node that is not yet Ready.

    The cordon is not among them: a pod that tolerates it comes back to a node that is drained.
    """
    of_a_new_node = (f"{key}:NoSchedule" for key in _TAINTS_OF_A_NEW_NODE)
    return tolerations([*of_a_new_node, *context.control_plane_taints])
