"""Write and read the user data of a node group's launch template."""

from __future__ import annotations

import base64
import json
import re
from collections.abc import Mapping
from email import message_from_bytes
from typing import get_args

from kubewright.clouds.aws.api import Raw
from kubewright.clouds.managed.model import MAX_PODS, Settings
from kubewright.clouds.managed.settings import at
from kubewright.node.host.cloud_init import mime_message
from kubewright.spec.model.aws.machines import UserData

PARTS = "additionalUserData"
_OURS, _NODE_CONFIG = "zz-kubewright.yaml", "application/node.eks.aws"
_TYPES = get_args(UserData.model_fields["type"].annotation)
_BOTTLEROCKET = "[settings.kubernetes]\nmax-pods = "


def is_bottlerocket(settings: Settings) -> bool:
    return str(settings.get("imageType")).startswith("BOTTLEROCKET")


def text(settings: Settings, cluster: Mapping[str, str]) -> str:
    """Return the user data. `cluster` tells the nodeadm of a custom AMI what to join."""
    pods = settings.get(MAX_PODS)
    if is_bottlerocket(settings):
        return f"{_BOTTLEROCKET}{pods}\n" if pods else ""
    parts = [(each["name"], each["type"], each["content"]) for each in settings.get(PARTS, ())]
    spec: Raw = {"cluster": cluster} if settings.get("image") else {}
    spec |= {"kubelet": {"config": {"maxPods": pods}}} if pods else {}
    if spec:
        # nodeadm merges its parts in order, and the last wins.
        config = {"apiVersion": "node.eks.aws/v1alpha1", "kind": "NodeConfig", "spec": spec}
        parts.append((_OURS, _NODE_CONFIG, json.dumps(config)))
    return mime_message(parts) if parts else ""


def settings_in(data: Raw) -> Settings | None:
    """Return the fields that give a template's user data, or None if no fields can."""
    content, found = base64.b64decode(data.get("UserData", "")), dict[str, object]()
    if pods := re.fullmatch(re.escape(_BOTTLEROCKET.encode()) + rb"(\d+)\n", content):
        return {PARTS: [], MAX_PODS: int(pods[1])}
    message, parts = message_from_bytes(content), []
    if content and not message.is_multipart():
        return None
    for number, part in enumerate(list(message.walk())[1:], 1):
        payload = part.get_payload(decode=True)
        if part.get_content_type() not in _TYPES or not isinstance(payload, bytes):
            return None
        name, body = part.get_filename() or f"part-{number}", payload.decode(errors="replace")
        if name == _OURS:
            found[MAX_PODS] = at(json.loads(body), "spec.kubelet.config.maxPods")
        else:
            parts.append({"name": name, "type": part.get_content_type(), "content": body})
    return found | {PARTS: parts}
