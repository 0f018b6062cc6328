"""`kops_instance_group`, which writes the store. The updater adds and removes its machines."""

from __future__ import annotations

from contextlib import suppress

from kubewright.errors import Conflict, InvalidInput, KubewrightError
from kubewright.lifecycle.stored.records import group_in
from kubewright.lifecycle.use_cases import spec_parts
from kubewright.lifecycle.use_cases.specs import pick_groups
from kubewright.provider import saved_plans
from kubewright.provider.documents import respelled
from kubewright.provider.kops.names import FORK
from kubewright.provider.kops.shared import COUNTED, KopsResource, Run, next_revision
from kubewright.provider.protocol.handlers import Call
from kubewright.provider.protocol.schema import Schema
from kubewright.provider.protocol.values import Values
from kubewright.spec.document import Document
from kubewright.spec.manifest import build, check_known

_KIND = "InstanceGroup"
_NAMES = ("cluster_name", "name")


class KopsGroup(KopsResource):
    def __init__(self, run: Run) -> None:
        super().__init__(run)
        arguments = self._translation.group_arguments() | COUNTED
        self.schema = Schema(arguments, "A group of machines' spec.", run.schema_version)

    def upgrade(self, version: int, state: Values) -> Values:
        # The fork's layout differs. The next refresh reads every argument from the store.
        is_other_layout = self._translation.release == FORK and version < self.schema.version
        return super().upgrade(0 if is_other_layout else version, state)

    def validate(self, call: Call, config: Values) -> None:
        with self._translation.explained(_KIND):
            check_known([self._translation.group_document(config)], complete=False)

    def read(self, call: Call, state: Values) -> Values | None:
        if self._settings.store is None:
            return state
        record = self._settings.context(call).state.cluster(state["cluster_name"]).find()
        stored = record and group_in(record, state["name"])
        if not record or not stored:
            return None
        saved_plans.note_store(call, [stored])
        values = self._translation.group_values(stored)
        with suppress(InvalidInput):
            documents = [Document(record.documents[0]), self._translation.group_document(state)]
            meant = build(documents, pinned_version=record.status.kubernetes, complete=False)
            values = respelled(values, state, self._translation.group_values(meant.documents()[1]))
        return _completed(values | {"cluster_name": record.name}, state.get("revision", 1))

    def import_by_id(self, call: Call, identifier: str) -> Values:
        cluster, _, name = identifier.partition("/")
        if not name:
            raise KubewrightError(f"{identifier!r} is not a group's id.", fix="Use CLUSTER/GROUP.")
        pick_groups(self._settings.context(call).state.cluster(cluster).read().documents, [name])
        return {"cluster_name": cluster, "name": name}

    def plan(self, call: Call, prior: Values | None, config: Values) -> Values:
        if prior and (renamed := [name for name in _NAMES if config[name] != prior[name]]):
            call.replaced_for, prior = renamed, None
        cluster, document = config["cluster_name"], self._translation.group_document(config)
        if prior and (record := self._settings.find(call, cluster)):
            saved_plans.check_stored(call, cluster, [group_in(record, prior["name"])])
        self._run.note(cluster, [document])
        # Not against the stored cluster, which this very plan may be changing.
        if planned := self._run.planned.get(cluster, {}).get(("Cluster", cluster)):
            record = self._settings.find(call, cluster)
            pinned = record.status.kubernetes if record else None
            with self._translation.explained(_KIND):
                check_known([planned, document], pinned_version=pinned, complete=False)
        return self._counted(prior, config)

    def create(self, call: Call, planned: Values) -> Values:
        cluster, name = planned["cluster_name"], planned["name"]
        if group_in(self._settings.context(call).state.cluster(cluster).read(), name):
            raise Conflict(
                f"Cluster {cluster} already has a group {name}.",
                fix="Choose another name, or take it over:\n"
                f"  terraform import ADDRESS {cluster}/{name}",
            )
        return self._store(call, planned, 1)

    def update(self, call: Call, prior: Values, planned: Values) -> Values:
        return self._store(call, planned, next_revision(prior))

    def delete(self, call: Call, prior: Values) -> None:
        context = self._settings.context(call)
        with self._run.writing_to(context, prior["cluster_name"]):
            spec_parts.remove_group(context, prior["cluster_name"], prior["name"])

    def _store(self, call: Call, planned: Values, revision: int) -> Values:
        context, document = self._settings.context(call), self._translation.group_document(planned)
        cluster = planned["cluster_name"]
        with self._run.writing_to(context, cluster), self._translation.explained(_KIND):
            spec_parts.put_group(context, cluster, document)
            record = context.state.cluster(cluster).read()
        saved_plans.note_store(call, [group_in(record, planned["name"])])
        return _completed(planned, revision)


def _completed(values: Values, revision: int) -> Values:
    return values | {"id": f"{values['cluster_name']}/{values['name']}", "revision": revision}
