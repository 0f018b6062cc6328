"""What a service's files render to. It is stored, so that later commands need no checkout."""

from __future__ import annotations

import base64
import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from kubewright.applier.hidden_fields import ANNOTATION, EVERYTHING
from kubewright.applier.objects import with_metadata
from kubewright.applier.owner import Owner
from kubewright.kube.client import Object
from kubewright.spec.model.services import Service, is_path


@dataclass(frozen=True)
class Rendering:
    objects: Sequence[Object] = field(default=(), repr=False)
    chart: bytes = field(default=b"", repr=False)
    """A tar file that depends on nothing but the chart's names and contents."""
    hidden: Sequence[str] | None = None
    """For each object, the fields that no output shows. None if that was not recorded."""

    @classmethod
    def decode(cls, content: bytes) -> Rendering:
        found = json.loads(content)
        return cls(found["objects"], base64.b64decode(found["chart"]), found.get("hidden"))

    @cached_property
    def encoded(self) -> bytes:
        return self._encode(hidden=self.hidden)

    @cached_property
    def digest(self) -> str:
        """A hash of the rendering without `hidden`, which changes nothing that runs."""
        return hashlib.sha256(self._encode()).hexdigest()

    def _encode(self, **more: object) -> bytes:
        chart = base64.b64encode(self.chart).decode()
        return json.dumps({"objects": self.objects, "chart": chart} | more, sort_keys=True).encode()


@dataclass(frozen=True)
class RenderedService:
    """An entry of `spec.services`, with all that it takes to apply it."""

    name: str
    spec: Service
    rendering: Rendering

    @cached_property
    def objects(self) -> Sequence[Object]:
        """The rendered objects, each with the annotation that names its hidden fields."""
        objects, hidden = self.rendering.objects, self.rendering.hidden
        if hidden is None:
            private = self.spec.patches or not all(map(is_path, self.spec.manifests or ()))
            hidden = [EVERYTHING if private else ""] * len(objects)
        return [
            with_metadata(body, annotations={ANNOTATION: fields}) if fields else body
            for body, fields in zip(objects, hidden, strict=True)
        ]

    @property
    def owner(self) -> Owner:
        return Owner(self.name, self.namespace, is_helm_release=bool(self.spec.helm))

    @property
    def namespace(self) -> str:
        """The namespace of the objects that name none."""
        return self.spec.helm.namespace if self.spec.helm else self.spec.namespace or "default"
