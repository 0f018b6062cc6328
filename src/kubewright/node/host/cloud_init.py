"""Combine a node's bootstrap script with the user's own parts, as cloud-init's user data."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Sequence
from email.mime.multipart import MIMEMultipart
from email.mime.text import MIMEText

from kubewright.spec.model.group import InstanceGroupSpec

# cloud-init runs scripts by name, and the user's should be done before the node joins.
_SCRIPT = "zz-kubewright.sh"


def multipart(group: InstanceGroupSpec, bootstrap_script: str | None) -> str | None:
    """Return a MIME message that is the same for the same parts, or None if there are none."""
    parts = [(each.name, each.type, each.content) for each in group.additional_user_data]
    if bootstrap_script:
        parts.append((_SCRIPT, "text/x-shellscript", bootstrap_script))
    return mime_message(parts) if parts else None


def mime_message(parts: Sequence[tuple[str, str, str]]) -> str:
    """Join parts, each a file name, a content type and a text."""
    boundary = hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]
    message = MIMEMultipart(boundary=boundary)
    for name, content_type, content in parts:
        part = MIMEText(content, content_type.partition("/")[2])
        if not content_type.startswith("text/"):
            part.replace_header("Content-Type", content_type)
        part.add_header("Content-Disposition", "attachment", filename=name)
        message.attach(part)
    return message.as_string()
