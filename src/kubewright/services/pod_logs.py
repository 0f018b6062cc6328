"""Read the end of a container's log, without the secrets that it may print."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from urllib.parse import urlencode

from kubewright.applier.hidden_fields import leaves
from kubewright.applier.secrets import Redactor, private_values
from kubewright.errors import KubewrightError
from kubewright.kube.client import Client, Object
from kubewright.kube.health import pod_name, pod_path
from kubewright.services.crash_loops import pods_of

_LINES, _LONGEST_LINE = 10, 300
_NAMES_A_SECRET = ("secretKeyRef.name", "secretRef.name", "secret.secretName", "secret.name")


def log_tail(client: Client, workload: Object, hide: Callable[[str], str]) -> str:
    """Return the last lines, without the data of the pod's Secrets. It is empty if none is had."""
    with suppress(KubewrightError):
        live = client.get(client.path_of(workload))
        pods = pods_of(client, live) if live else []
        for pod in sorted(pods, key=lambda pod: pod["metadata"]["creationTimestamp"], reverse=True):
            for container, is_previous in _failing(pod):
                if text := container_log(client, pod, container, _LINES, is_previous, hide).strip():
                    lines = (f"    {_printable(line)}" for line in text.splitlines())
                    title = f"  The log of {container} in pod {pod_name(pod)} ends with:"
                    return "\n".join([title, *lines])
    return ""


def container_log(
    client: Client,
    pod: Object,
    container: str,
    lines: int,
    is_previous: bool = False,
    hide: Callable[[str], str] = str,
) -> str:
    """Return the end of a container's log, without the data of the Secrets that its pod uses."""
    query = urlencode({"container": container, "tailLines": lines, "previous": is_previous})
    text = hide(client.text(f"{pod_path(pod)}/log?{query}"))
    return Redactor(private_values(_secrets_of(client, pod))).hide(text)


def _failing(pod: Object) -> Iterator[tuple[str, bool]]:
    """Yield each container that has run and is not ready, and whether its last run is over."""
    status = pod["status"]
    for each in (*status.get("initContainerStatuses", ()), *status.get("containerStatuses", ())):
        state = each["state"]
        has_run = "waiting" not in state or each.get("lastState")
        if has_run and not each["ready"] and state.get("terminated", {}).get("exitCode") != 0:
            yield each["name"], "waiting" in state


def _secrets_of(client: Client, pod: Object) -> Iterator[Object]:
    names = {name for field, name in leaves(pod["spec"]) if field.endswith(_NAMES_A_SECRET)}
    for name in names:
        if found := client.get(f"/api/v1/namespaces/{pod['metadata']['namespace']}/secrets/{name}"):
            yield found


def _printable(line: str) -> str:
    return "".join(each if each.isprintable() else " " for each in line[:_LONGEST_LINE])
