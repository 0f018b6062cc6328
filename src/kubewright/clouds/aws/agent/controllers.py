"""Give an add-on's controller its AWS credentials: through IRSA, or the control plane's role."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from kubewright.errors import KubewrightError
from kubewright.kube.client import Object

_TOKEN_DIRECTORY = "/var/run/secrets/amazonaws.com"


def give_credentials(objects: list[Object], release: Mapping[str, Any], region: str) -> None:
    if not (name := release.get("controller")):
        return
    kinds = ("Deployment", "DaemonSet")
    found = [e for e in objects if e["kind"] in kinds and e["metadata"]["name"] == name]
    if not found:
        raise KubewrightError(f"its chart has no workload {name}")
    pod, variables = found[0]["spec"]["template"]["spec"], {"AWS_REGION": region}
    if role := release["role"]:
        variables |= {
            "AWS_ROLE_ARN": role,
            "AWS_WEB_IDENTITY_TOKEN_FILE": f"{_TOKEN_DIRECTORY}/token",
        }
        _give_token(pod)
    else:
        _put_on_control_plane(found[0], pod, release.get("tolerations", []))
    for container in pod["containers"]:
        others = [each for each in container.get("env") or () if each["name"] not in variables]
        container["env"] = [{"name": k, "value": v} for k, v in variables.items()] + others


def _give_token(pod: Object) -> None:
    token = {"audience": "sts.amazonaws.com", "expirationSeconds": 86400, "path": "token"}
    volume = {"name": "aws-token", "projected": {"sources": [{"serviceAccountToken": token}]}}
    pod["volumes"] = [*(pod.get("volumes") or ()), volume]
    for container in pod["containers"]:
        mount = {"name": "aws-token", "mountPath": _TOKEN_DIRECTORY, "readOnly": True}
        container["volumeMounts"] = [*(container.get("volumeMounts") or ()), mount]


def _put_on_control_plane(workload: Object, pod: Object, tolerations: list[Object]) -> None:
    """Run the workload on a control-plane node's host network, where it can reach IMDS."""
    pod |= {"hostNetwork": True, "dnsPolicy": "Default"}
    selector = pod.get("nodeSelector") or {}
    pod["nodeSelector"] = selector | {"node-role.kubernetes.io/control-plane": ""}
    own = pod.get("tolerations") or []
    pod["tolerations"] = own + [each for each in tolerations if each not in own]
    if workload["kind"] == "Deployment":
        # Two copies on one machine would want the same ports.
        update_strategy = {"maxSurge": 0, "maxUnavailable": 1}
        workload["spec"]["strategy"] = {"type": "RollingUpdate", "rollingUpdate": update_strategy}
