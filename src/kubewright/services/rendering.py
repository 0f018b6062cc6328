"""What a service's files render to. It is stored, so that later commands need no checkout."""

from __future__ import annotations

import base64
import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import cast

from kubewright.applier.hidden_fields import ANNOTATION, EVERYTHING
from kubewright.applier.objects import with_metadata
from kubewright.applier.owner import Owner
from kubewright.kube.client import Object
from kubewright.services.values_from import merged
from kubewright.spec.model.services import Service, is_path


@dataclass(frozen=True)
class Rendering:
    objects: Sequence[Object] = field(default=(), repr=False)
    chart: bytes = field(default=b"", repr=False)
    """A tar file that depends on nothing but the chart's names and contents."""
    hidden: Sequence[str] | None = None
    """For each object, the fields that no output shows. None if that was not recorded."""
    values: Object = field(default_factory=dict, repr=False)
    """What a chart's `valuesFrom` came to."""
    secrets: Sequence[str] = field(default=(), repr=False)
    """The strings that came from SOPS files and variables."""
    earlier_secrets: Sequence[str] = field(default=(), repr=False)
    """Those of earlier renderings, which the cluster may still have."""
    without_secrets: Rendering | None = field(default=None, repr=False)
    """If there are secrets, the rendering with placeholders for them, and without the chart."""
    version: str = ""
    """It stands in for the hash if there are secrets, since a hash would let one test guesses."""

    @classmethod
    def decode(cls, content: bytes) -> Rendering:
        return cls._from_data(json.loads(content))

    @cached_property
    def encoded(self) -> bytes:
        return json.dumps(self._to_data(), sort_keys=True).encode()

    @property
    def digest(self) -> str:
        return self.version or self.content_hash

    @cached_property
    def content_hash(self) -> str:
        """A hash of what runs."""
        content: Object = {"objects": self.objects, "chart": base64.b64encode(self.chart).decode()}
        content |= {"values": self.values} if self.values else {}
        return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()

    @property
    def has_outside_values(self) -> bool:
        return bool(self.values or self.without_secrets or self.earlier_secrets)

    @property
    def public(self) -> Rendering:
        return replace(self.without_secrets, chart=self.chart) if self.without_secrets else self

    def _to_data(self) -> Object:
        data = {each.name: getattr(self, each.name) for each in fields(self)}
        public = self.without_secrets and self.without_secrets._to_data()
        return data | {"chart": base64.b64encode(self.chart).decode(), "without_secrets": public}

    @classmethod
    def _from_data(cls, data: Object) -> Rendering:
        known: Object = {each.name: data[each.name] for each in fields(cls) if each.name in data}
        public = data.get("without_secrets") and cls._from_data(data["without_secrets"])
        known |= {"chart": base64.b64decode(data["chart"]), "without_secrets": public}
        return cls(**known)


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
            with_metadata(body, annotations={ANNOTATION: names}) if names else body
            for body, names in zip(objects, hidden, strict=True)
        ]

    @property
    def inline_values(self) -> Object:
        return cast(Object, (self.spec.helm and self.spec.helm.values) or {})

    @property
    def values(self) -> Object:
        """The chart's values: those of the spec over those of `valuesFrom`."""
        return merged(self.rendering.values, self.inline_values)

    @property
    def owner(self) -> Owner:
        return Owner(self.name, self.namespace, is_helm_release=bool(self.spec.helm))

    @property
    def namespace(self) -> str:
        """The namespace of the objects that name none."""
        return self.spec.helm.namespace if self.spec.helm else self.spec.namespace or "default"
