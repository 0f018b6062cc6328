"""`kops_cluster`, which writes the store. The updater builds what it describes."""

from __future__ import annotations

import re
from contextlib import suppress
from typing import Any

from kubewright.errors import InvalidInput
from kubewright.lifecycle.context import Context
from kubewright.lifecycle.stored.records import checked
from kubewright.lifecycle.use_cases import spec_parts
from kubewright.provider import saved_plans
from kubewright.provider.changes import check_is_new, destroy, plan_deletion
from kubewright.provider.documents import respelled
from kubewright.provider.drift import own_record
from kubewright.provider.kops import names
from kubewright.provider.kops.arguments import refusal
from kubewright.provider.kops.shared import COUNTED, PLACE, KopsResource, Run, next_revision
from kubewright.provider.planning import existing, warn_of_name_conflict
from kubewright.provider.protocol.handlers import Call
from kubewright.provider.protocol.schema import Schema
from kubewright.provider.protocol.unknown import Unknown, is_known
from kubewright.provider.protocol.values import Values
from kubewright.spec.manifest import build, check_known
from kubewright.store.record import Record

_KINDS = ("Cluster", "SSHCredential")
_SCHEDULER = re.compile(r"^kind:\W*KubeSchedulerConfiguration", re.MULTILINE)


def derived(store: str | Unknown, name: str | Unknown) -> Values:
    """Return the values that kOps fills in, and that configurations refer to."""
    return {
        "config_base": f"{store}/{name}" if is_known([store, name]) else Unknown(),
        "master_public_name": f"api.{name}" if is_known(name) else Unknown(),
    }


def _own_part(record: Record) -> list[dict[str, Any]]:
    return [each for each in record.documents if each["kind"] in _KINDS]


class KopsCluster(KopsResource):
    def __init__(self, run: Run) -> None:
        super().__init__(run)
        arguments = self._translation.cluster_arguments() | COUNTED | PLACE
        self.schema = Schema(arguments, "A cluster's spec, without its groups.", run.schema_version)

    def upgrade(self, version: int, state: Values) -> Values:
        state = super().upgrade(version, state)
        if self._translation.release == names.LATEST and isinstance(
            cloud := state.get("cloud_provider"), str
        ):
            tags = [] if state.get("tag_subnets") is None else [{"value": state["tag_subnets"]}]
            return state | {"cloud_provider": [{cloud: [{}]}], "tag_subnets": tags}
        return state

    def validate(self, call: Call, config: Values) -> None:
        with self._translation.explained(*_KINDS):
            check_known(self._translation.cluster_documents(config), complete=False)

    def read(self, call: Call, state: Values) -> Values | None:
        context = self._settings.context(call, recorded=state.get("state_store", ""))
        record = own_record(context, state)
        if record is None:
            return None
        saved_plans.note_store(call, _own_part(record))
        values = self._translation.cluster_values(record.documents)
        # An import starts with no arguments, and so with no spelling to keep.
        with suppress(InvalidInput):
            documents = self._translation.cluster_documents(self._own(state), record.documents)
            meant = build(documents, pinned_version=record.status.kubernetes, complete=False)
            values = respelled(values, state, self._translation.cluster_values(meant.documents()))
        return self._completed(context, record, values, state.get("revision", 1))

    def import_by_id(self, call: Call, identifier: str) -> Values:
        return {"name": self._settings.context(call).state.cluster(identifier).read().name}

    def plan(self, call: Call, prior: Values | None, config: Values) -> Values:
        name, record = config["name"], None
        if prior and name != prior["name"]:
            call.replaced_for, prior = ["name"], None
        elif prior:
            record = existing(self._settings.context(call, recorded=prior["state_store"]), prior)
            saved_plans.check_stored(call, record.name, _own_part(record))
        elif isinstance(name, str):
            warn_of_name_conflict(self._settings, call, name)
        self._check(call, config, record)
        place = {key: prior[key] if prior else Unknown() for key in PLACE}
        planned = derived(place["state_store"], name) | config | place
        return self._counted(prior, planned)

    def check_delete(self, call: Call, prior: Values) -> None:
        context = self._settings.context(call, recorded=prior.get("state_store", ""))
        plan_deletion(call, context, prior)

    def create(self, call: Call, planned: Values) -> Values:
        context = self._settings.context(call)
        check_is_new(context, planned["name"])
        return self._store(call, context, planned, None, 1)

    def update(self, call: Call, prior: Values, planned: Values) -> Values:
        context = self._settings.context(call, recorded=prior["state_store"])
        return self._store(call, context, planned, existing(context, prior), next_revision(prior))

    def delete(self, call: Call, prior: Values) -> None:
        context = self._settings.context(call, recorded=prior.get("state_store", ""))
        destroy(call, context, prior)

    def _check(self, call: Call, config: Values, record: Record | None) -> None:
        given = config.get("cluster_addons")
        for index, text in enumerate(given if isinstance(given, list) else ()):
            if isinstance(text, str) and _SCHEDULER.search(text):
                message = "is a KubeSchedulerConfiguration, which is not supported yet"
                raise refusal(("cluster_addons", index), message, "Use the kube_scheduler block.")
        documents = self._translation.cluster_documents(config, record.documents if record else ())
        self._run.note(config["name"], documents)
        if is_known(config):
            with self._translation.explained(*_KINDS):
                warnings = checked(documents, record, complete=False).warnings
            call.warnings += self._translation.diagnostics(warnings, _KINDS, warning=True)

    def _store(
        self, call: Call, context: Context, planned: Values, record: Record | None, revision: int
    ) -> Values:
        stored = record.documents if record else ()
        documents = self._translation.cluster_documents(self._own(planned), stored)
        with self._run.writing_to(context, planned["name"]), self._translation.explained(*_KINDS):
            record = spec_parts.put_cluster(context, planned["name"], documents)
        saved_plans.note_store(call, _own_part(record))
        known = {name: value for name, value in planned.items() if is_known(value)}
        return self._completed(context, record, known, revision)

    def _own(self, values: Values) -> Values:
        """Return the values without the derived ones: a public name in the spec would need a hosted
        zone.
        """
        filled = derived(values.get("state_store", Unknown()), values["name"])
        return {key: value for key, value in values.items() if filled.get(key) != value}

    def _completed(self, context: Context, record: Record, values: Values, revision: int) -> Values:
        place = {"id": record.name, "uid": record.id, "state_store": context.state.url}
        return derived(context.state.url, record.name) | values | place | {"revision": revision}
