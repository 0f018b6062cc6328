"""A service's objects without their secrets, which is what a read-only preview compares."""

from __future__ import annotations

import base64
import hashlib
import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from kubewright.applier.documents import read_objects
from kubewright.applier.hidden_fields import hidden_in, is_hidden, is_naming, leaves
from kubewright.applier.secrets import Redactor
from kubewright.errors import Invalid
from kubewright.kube.client import Object
from kubewright.redaction import HIDDEN
from kubewright.services import hooks
from kubewright.services.chart_contents import template_contents
from kubewright.services.helm import Helm, HelmFailed
from kubewright.services.rendering import RenderedService
from kubewright.services.secret_inputs import PLACEHOLDER

SECRET = "(secret)"
"""Takes the place of a value that is a secret, or has one in it."""
_SHOWN_OF_SECRETS = ("type", "immutable", "metadata.labels")


@dataclass(frozen=True)
class RedactedRendering:
    fingerprint: str
    """A slow hash of all that the objects were rendered from, but for the secrets."""
    namespace: str
    is_release: bool
    objects: Sequence[Object] = field(default=(), repr=False)
    hooks: Sequence[str] = ()
    """The hooks of an upgrade, each as KIND NAME."""
    error: str = ""
    """Why the chart cannot be rendered without its secrets and the cluster, if so."""
    chart: str = field(default="", repr=False)
    """A chart from a repository, in base64. It is fetched only once."""
    api_versions: Sequence[str] = ()
    """What the cluster served, if the chart asks."""
    expected_drift: Sequence[str] | None = None
    """How the cluster differed from the objects right after they were applied."""

    @classmethod
    def decode(cls, content: bytes) -> RedactedRendering:
        return cls(**json.loads(content))

    def encode(self) -> bytes:
        return json.dumps(asdict(self), sort_keys=True).encode()

    @property
    def chart_archive(self) -> bytes:
        return base64.b64decode(self.chart)


def fingerprint(service: RenderedService, cluster_id: str) -> str:
    public = replace(service, rendering=service.rendering.public)
    inputs = [public.rendering.content_hash, public.rendering.version, public.inline_values]
    text = json.dumps([*inputs, service.namespace], sort_keys=True).encode()
    # Inline values may hold a password, so each guess at them has to cost something.
    return hashlib.scrypt(text, salt=cluster_id.encode(), n=2**12, r=8, p=1, dklen=16).hex()


def for_preview(
    service: RenderedService, cluster_id: str, helm: Helm, kubernetes: str
) -> RedactedRendering:
    """Render the service with placeholders. What comes from the spec is still in the clear."""
    service = replace(service, rendering=service.rendering.public)
    found = RedactedRendering(
        fingerprint(service, cluster_id), service.namespace, bool(service.spec.helm)
    )
    objects = service.objects
    if chart := service.spec.helm:
        archive = service.rendering.chart if chart.is_remote else b""
        found = replace(
            found, chart=base64.b64encode(archive).decode(), api_versions=list(helm.api_versions)
        )
        helm = replace(helm, kubeconfig=None)
        try:
            contents = template_contents(helm, kubernetes, service, None)
            objects = [*read_objects(helm.crds(service, kubernetes)), *contents.objects]
        except (HelmFailed, Invalid) as error:
            return replace(found, error=error.message)
        due = hooks.hooks_for("upgrade", contents.hooks)
        names = (f"{hook['kind']} {hook['metadata']['name']}" for _, hook in due)
        found = replace(found, hooks=list(dict.fromkeys(names)))
    placeholders = Redactor([PLACEHOLDER])
    return replace(
        found, objects=[_without_secrets(body, body, "", placeholders) for body in objects]
    )


def for_store(service: RenderedService, previewed: RedactedRendering) -> RedactedRendering:
    """Also hide what comes from Helm values, inline objects and patches."""
    values = Redactor(
        value
        for _, value in leaves(replace(service, rendering=service.rendering.public).values)
        if value != PLACEHOLDER
    )
    objects = [_without_values(body, "", hidden_in(body), values) for body in previewed.objects]
    return replace(previewed, objects=objects)


def _without_secrets(body: Object, data: Any, path: str, placeholders: Redactor) -> Any:
    if isinstance(data, dict):
        return {
            key: _without_secrets(body, value, f"{path}.{key}".removeprefix("."), placeholders)
            for key, value in data.items()
        }
    if isinstance(data, list):
        return [_without_secrets(body, each, path, placeholders) for each in data]
    if data is None or _is_always_shown(path):
        return data
    if body["kind"] == "Secret" and not path.startswith(_SHOWN_OF_SECRETS):
        return SECRET
    return SECRET if isinstance(data, str) and placeholders.hide(data) != data else data


def _without_values(data: Any, path: str, hidden: set[str], values: Redactor) -> Any:
    if isinstance(data, dict):
        return {
            key: _without_values(value, f"{path}.{key}".removeprefix("."), hidden, values)
            for key, value in data.items()
        }
    if isinstance(data, list):
        return [_without_values(each, path, hidden, values) for each in data]
    if data in (None, SECRET) or _is_always_shown(path):
        return data
    has_value = isinstance(data, str) and values.hide(data) != data
    return HIDDEN if has_value or is_hidden(path, hidden) else data


def _is_always_shown(path: str) -> bool:
    return is_naming(path) or path.startswith("metadata.annotations.kubewright/")
