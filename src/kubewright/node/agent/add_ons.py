"""Install the add-ons that the store lists, and remove those that it no longer does.

Each add-on has a ConfigMap that records the digest of its inputs and the paths of its objects.
"""

from __future__ import annotations

import hashlib
import json
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

from kubewright.applier.apply import Applier
from kubewright.applier.compare import ObjectChange, compare
from kubewright.applier.fields import owned_by
from kubewright.applier.live_objects import LiveObjects
from kubewright.applier.owner import ADD_ONS, SERVICE_LABEL, Owner, is_ours, was_created
from kubewright.clock import Clock, Task, finish
from kubewright.errors import Invalid, KubewrightError
from kubewright.kube.client import FIELD_MANAGER, Client, Object
from kubewright.node.agent import charts
from kubewright.node.agent.charts import Release
from kubewright.node.agent.console import log
from kubewright.node.agent.host import Host
from kubewright.node.agent.store_layout import CHARTS_FILE, OBJECTS_FILE
from kubewright.node.config.machine import MachineConfig
from kubewright.tasks import together

_RECORD_LABEL = "kubewright/add-on"
_RECORDS = "/api/v1/namespaces/kube-system/configmaps"
# Not the label of services, since an apply prunes whatever has that one and is in no service.
OWNER_LABEL = "kubewright/part-of-add-on"
# The objects that an apply keeps in the cluster too, and that only an apply prunes.
_SHARED = "shared"
# Deleting one of these would delete what users have put in it.
_NEVER_PRUNED = ("Namespace", "CustomResourceDefinition")
_TIMEOUT = 60


@dataclass(frozen=True)
class _AddOn:
    name: str
    inputs: object
    namespace: str = "default"
    objects: Sequence[Object] = ()
    release: Release | None = None

    @property
    def digest(self) -> str:
        return hashlib.sha256(json.dumps(self.inputs, sort_keys=True).encode()).hexdigest()

    @property
    def owner(self) -> Owner:
        return (
            Owner(ADD_ONS)
            if self.name == _SHARED
            else Owner(self.name, self.namespace, OWNER_LABEL)
        )


@dataclass(frozen=True)
class _AddOnApplier(Applier):
    installed: Collection[str] = ()
    """The paths in the add-on's record."""

    def step_for(self, placed: Object, *, unmarked: bool) -> ObjectChange | None:
        live = self.live_objects.live(placed)
        was_installed = self.live_objects.client.path_of(placed) in self.installed
        inherited = FIELD_MANAGER if was_installed and live and _has_no_owner(live) else ""
        return compare(self.live_objects, self.owner, placed, taken_from=inherited)

    def prune(self, paths: Iterable[str]) -> Task:
        """Remove the objects at these paths, unless a service or another add-on has taken them."""
        lives = yield from self.ask(
            lambda: list(filter(None, map(self.live_objects.client.get, paths)))
        )
        ours = [live for live in lives if self._owns(live) or _has_no_owner(live)]
        yield from self.remove(ours, lambda live: was_created(live) or _has_no_owner(live))

    def _owns(self, live: Object) -> bool:
        return (
            is_ours(live, name=OWNER_LABEL)
            and live["metadata"]["labels"][OWNER_LABEL] == self.owner.name
        )


def _has_no_owner(live: Object) -> bool:
    """Return whether we applied the object without a label, as the agents of older clusters do."""
    labels = live["metadata"].get("labels") or {}
    return bool(owned_by(FIELD_MANAGER, live)) and labels.keys().isdisjoint(
        (OWNER_LABEL, SERVICE_LABEL)
    )


class AddOns:
    def __init__(self, host: Host, config: MachineConfig) -> None:
        self._host, self._config, self._clock = host, config, Clock()
        # By digest. A chart is rendered once until it is applied, since it may generate keys.
        self._rendered: dict[str, list[Object]] = {}

    def sync(self) -> None:
        """Apply all add-ons side by side. One that fails holds up no other."""
        api, failures = self._host.api(), list[str]()
        records = {
            each["metadata"]["labels"][_RECORD_LABEL]: each.get("data", {})
            for each in api.find(_RECORDS, labelSelector=_RECORD_LABEL)
        }

        def sync_one(add_on: _AddOn) -> Task:
            try:
                yield from self._sync(api, add_on, records.get(add_on.name, {}))
            except (KubewrightError, Invalid) as error:
                failures.append(f"{add_on.name}: {error.message}")

        add_ons = {name: _AddOn(name, []) for name in records} | self._in_store()
        finish(together(map(sync_one, add_ons.values()), self._clock), self._clock)
        if failures:
            raise KubewrightError("; ".join(sorted(failures)))

    def _in_store(self) -> dict[str, _AddOn]:
        plain = json.loads(self._host.stored(OBJECTS_FILE))
        found = [_AddOn(name, plain[name], objects=plain[name]) for name in (_SHARED, "own")]
        for name, release in json.loads(self._host.stored(CHARTS_FILE)).items():
            # Charts render differently for each version of Kubernetes.
            inputs = [release, self._config.versions["kubernetes"]]
            found.append(_AddOn(name, inputs, release["namespace"], release=release))
        return {each.name: each for each in found}

    def _sync(self, api: Client, add_on: _AddOn, record: Mapping[str, str]) -> Task:
        if record.get("digest") == add_on.digest:
            return
        installed, objects = json.loads(record.get("objects", "[]")), add_on.objects
        if add_on.release:
            if add_on.digest not in self._rendered:
                self._rendered[add_on.digest] = self._render(
                    api, add_on.name, add_on.release, installed
                )
            objects = self._rendered[add_on.digest]
        live_objects = LiveObjects(api, add_on.owner.label)
        applier = _AddOnApplier(
            live_objects, add_on.owner, self._clock, _TIMEOUT, installed=installed
        )
        yield from applier.apply_objects(objects)
        prunable = (each for each in objects if each["kind"] not in _NEVER_PRUNED)
        paths = [
            api.path_of(live_objects.placed(each, add_on.namespace) or each) for each in prunable
        ]
        if add_on.name != _SHARED:
            yield from applier.prune(sorted(set(installed) - set(paths)))
        metadata = {
            "name": f"kubewright-{add_on.name}",
            "namespace": "kube-system",
            "labels": {_RECORD_LABEL: add_on.name},
        }
        data = {"digest": add_on.digest, "objects": json.dumps(paths)}
        api.apply({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data})
        self._rendered.pop(add_on.digest, None)
        log(f"has {'installed' if paths else 'no'} add-on {add_on.name}")

    def _render(
        self, api: Client, name: str, release: Release, installed: list[str]
    ) -> list[Object]:
        platform, config = self._host.platform, self._config
        if generated := release.get("secret"):
            path = f"/api/v1/namespaces/{release['namespace']}/secrets/{generated['name']}"
            # A Secret that the chart did not generate is cert-manager's, and would soon expire.
            if path in installed and (secret := api.get(path)):
                release = charts.with_secret(release, secret)
        text = json.dumps(release)
        for variable, look_up in platform.chart_variables().items():
            if (placeholder := f'"$({variable})"') in text:
                text = text.replace(placeholder, json.dumps(look_up()))
        release = json.loads(text)
        objects = charts.render(
            name, release, config.versions["kubernetes"], config.settings["fileRepository"]
        )
        platform.adapt_add_on(release, objects)
        return objects
