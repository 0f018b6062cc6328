"""Helm's own records of its releases, which it keeps in Secrets."""

from __future__ import annotations

import base64
import gzip
import hashlib
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from kubewright.applier.documents import read_objects
from kubewright.applier.owner import SERVICE_LABEL
from kubewright.errors import TemporaryError
from kubewright.kube.client import Client, Object
from kubewright.services.hooks import as_hooks
from kubewright.services.rendering import RenderedService

REVISION_LABEL = "kubewright/revision"
"""Later revisions inherit labels, so one is ours only if this has its own number."""
_REPAIR_LABEL = "kubewright/repairing"


@dataclass(frozen=True)
class Release:
    """One revision of a release, which leads to the earlier ones."""

    client: Client
    metadata: Object
    previous: Release | None = None

    @property
    def name(self) -> str:
        return self.label("name")

    @property
    def namespace(self) -> str:
        return str(self.metadata["namespace"])

    @property
    def revision(self) -> int:
        return int(self.label("version"))

    @property
    def status(self) -> str:
        return self.label("status")

    @property
    def path(self) -> str:
        return f"/api/v1/namespaces/{self.namespace}/secrets/{self.metadata['name']}"

    @property
    def was_created(self) -> bool:
        return bool(self.label(SERVICE_LABEL))

    @property
    def history(self) -> list[Release]:
        """Return this revision and the earlier ones, the latest first."""
        found = [self]
        while earlier := found[-1].previous:
            found.append(earlier)
        return found

    @property
    def abandoned(self) -> list[Release]:
        """Return the revisions to delete before Helm can install or upgrade, the latest first."""
        history = self.history
        was_deployed = any(each.status in ("deployed", "superseded") for each in history)
        # Helm would refuse, or would upgrade and so never run the install hooks.
        if self.was_created and (self.status == "uninstalling" or not was_deployed):
            return history
        ours = self.label(REVISION_LABEL) == self.label("version")
        return [self] if ours and self.status.startswith("pending") else []

    @property
    def resumed(self) -> Release | None:
        """Return the latest revision that is not abandoned."""
        return next(iter(self.history[len(self.abandoned) :]), None)

    @property
    def baseline(self) -> Release:
        """Return the revision from which an upgrade works out what to delete."""
        return next((each for each in self.history if each.status == "deployed"), self)

    @cached_property
    def objects(self) -> list[Object]:
        return read_objects(self._record.get("manifest", ""))

    @property
    def possible_objects(self) -> list[Object]:
        """Return the objects of the last successful revision, and of every attempt since."""
        found: list[Object] = []
        for each in self.history:
            if each.status == "uninstalled":
                break
            found += each.objects
            if each.status in ("deployed", "superseded"):
                break
        return found

    @cached_property
    def hooks(self) -> list[Object]:
        return recorded_hooks(self._record)

    @property
    def is_being_repaired(self) -> bool:
        return self.label(_REPAIR_LABEL) == self.label("version")

    def label(self, name: str) -> str:
        return str(self.metadata["labels"].get(name, ""))

    def is_current(self, service: RenderedService) -> bool:
        """Return whether the release has this chart and these values.

        Its own objects then count as desired, even if the chart generates random values.
        """
        deployed = self.status == "deployed"
        return deployed and self._record["info"].get("description") == description(service)

    def mark_repair(self, *, under_way: bool) -> None:
        value = self.label("version") if under_way else None
        self.client.patch(self.path, {"metadata": {"labels": {_REPAIR_LABEL: value}}})

    def rewrite(self, objects: Sequence[Object], *, hooks: bool = True, status: str = "") -> None:
        """Make Helm see only these objects: it deletes what its record lists, whoever owns it.

        The revision is no longer current afterwards, so a service that is put back is upgraded.
        """
        status = status or self.status
        record: Object = self._record | {
            "manifest": "".join(f"---\n{_as_yaml(each)}\n" for each in objects),
            "hooks": self._record.get("hooks") if hooks else [],
            "info": self._record["info"]
            | {"status": status, "description": "Kubewright took objects out of this revision"},
        }
        packed = base64.b64encode(base64.b64encode(gzip.compress(json.dumps(record).encode())))
        patch = {"metadata": {"labels": {"status": status}}, "data": {"release": packed.decode()}}
        self.client.patch(self.path, patch)

    @cached_property
    def _record(self) -> Object:
        if (secret := self.client.get(self.path)) is None:
            raise TemporaryError(f"the release {self.name} is changing")
        packed = base64.b64decode(base64.b64decode(secret["data"]["release"]))
        record: Object = json.loads(gzip.decompress(packed))
        return record


def recorded_hooks(record: Object) -> list[Object]:
    from kubewright.spec.yaml.kubernetes import read_all

    manifests = (hook["manifest"] for hook in record.get("hooks") or ())
    return as_hooks(document for text in manifests for document in read_all(text))


def description(service: RenderedService) -> str:
    values = json.dumps(service.values, sort_keys=True)
    return (
        f"Kubewright {hashlib.sha256(service.rendering.chart + values.encode()).hexdigest()[:16]}"
    )


def releases(client: Client) -> dict[tuple[str, str], Release]:
    """Return the latest revision of each release, by namespace and name."""
    found = client.find_metadata("/api/v1/secrets", labelSelector="owner=helm,name,version")
    latest: dict[tuple[str, str], Release] = {}
    for each in sorted(found, key=lambda each: int(each["labels"]["version"])):
        key = each["namespace"], each["labels"]["name"]
        latest[key] = Release(client, each, latest.get(key))
    return latest


def removed(
    found: dict[tuple[str, str], Release], services: Sequence[RenderedService]
) -> list[Release]:
    """Return those that we installed and the spec no longer has, the latest first."""
    desired = {(service.namespace, service.name) for service in services if service.spec.helm}
    gone = [each for key, each in found.items() if each.was_created and key not in desired]
    return sorted(gone, key=lambda each: each.metadata["creationTimestamp"], reverse=True)


def _as_yaml(body: Object) -> str:
    """Return JSON that is YAML too, which has no surrogate pairs and forbids a few characters."""
    text = json.dumps(body, ensure_ascii=False)
    return re.sub(r"[\x7f-\x9f\u2028\u2029\ufffe\uffff]", lambda m: f"\\u{ord(m[0]):04x}", text)
