"""`kops_cluster`, which writes the store. The updater builds what it describes."""

from __future__ import annotations

import re
from contextlib import suppress
from typing import Any

from kubewright.errors import Invalid, InvalidInput
from kubewright.lifecycle.context import Context
from kubewright.lifecycle.stored.records import checked
from kubewright.lifecycle.stored.secret_files import docker_config
from kubewright.lifecycle.use_cases import secrets, spec_parts
from kubewright.pki.user_secrets import DOCKER_SECRET
from kubewright.provider import saved_plans
from kubewright.provider.changes import check_is_new, destroy, plan_deletion
from kubewright.provider.documents import respelled
from kubewright.provider.drift import own_record
from kubewright.provider.kops import names
from kubewright.provider.kops.arguments import only, refusal
from kubewright.provider.kops.shared import COUNTED, PLACE, KopsResource, Run, next_revision
from kubewright.provider.planning import existing, warn_of_name_conflict
from kubewright.provider.protocol.handlers import Call
from kubewright.provider.protocol.schema import Schema
from kubewright.provider.protocol.unknown import Unknown, is_known
from kubewright.provider.protocol.values import Values
from kubewright.spec.manifest import build, check_known, written_version
from kubewright.store.record import Record

_KINDS = ("Cluster", "SSHCredential")
_SCHEDULER = re.compile(r"^kind:\W*KubeSchedulerConfiguration", re.MULTILINE)


def _own_part(record: Record) -> list[dict[str, Any]]:
    return [each for each in record.documents if each["kind"] in _KINDS]


def _docker_config(values: Values) -> Any:
    return only(values, "secrets").get("docker_config")


def _store_docker_config(context: Context, prior: Values, planned: Values) -> None:
    name = planned["name"]
    if given := _docker_config(planned):
        secrets.create(context, name, DOCKER_SECRET, given.encode(), force=True)
    elif _docker_config(prior) and DOCKER_SECRET in secrets.names(context, name):
        secrets.delete(context, name, DOCKER_SECRET)


class KopsCluster(KopsResource):
    def __init__(self, run: Run) -> None:
        super().__init__(run)
        arguments = self._translation.cluster_arguments() | COUNTED | PLACE
        self.schema = Schema(arguments, "A cluster's spec, without its groups.", run.schema_version)

    def upgrade(self, version: int, state: Values) -> Values:
        state = super().upgrade(version, state)
        if self._translation.release == names.FORK and version < self.schema.version:
            # The next refresh reads every argument from the store, in this release's layout.
            return {name: state.get(name) for name in (*COUNTED, *PLACE, "name", "secrets")}
        if self._translation.release == names.LATEST and isinstance(
            cloud := state.get("cloud_provider"), str
        ):
            tags = [] if state.get("tag_subnets") is None else [{"value": state["tag_subnets"]}]
            return state | {"cloud_provider": [{cloud: [{}]}], "tag_subnets": tags}
        return state

    def validate(self, call: Call, config: Values) -> None:
        with self._translation.explained(*_KINDS):
            documents = self._translation.cluster_documents(config)
            check_known(documents, pinned_version=written_version(documents), complete=False)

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
        values |= {name: state[name] for name in ("secrets", "delete") if name in state}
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
        planned = self._translation.derived(place["state_store"], name) | config | place
        return self._counted(prior, planned)

    def check_delete(self, call: Call, prior: Values) -> None:
        context = self._settings.context(call, recorded=prior.get("state_store", ""))
        plan_deletion(call, context, prior)

    def create(self, call: Call, planned: Values) -> Values:
        context = self._settings.context(call)
        check_is_new(context, planned["name"])
        state = self._store(call, context, planned, None, 1)
        _store_docker_config(context, {}, planned)
        return state

    def update(self, call: Call, prior: Values, planned: Values) -> Values:
        context = self._settings.context(call, recorded=prior["state_store"])
        state = self._store(call, context, planned, existing(context, prior), next_revision(prior))
        _store_docker_config(context, prior, planned)
        return state

    def delete(self, call: Call, prior: Values) -> None:
        context = self._settings.context(call, recorded=prior.get("state_store", ""))
        destroy(call, context, prior)

    def _check(self, call: Call, config: Values, record: Record | None) -> None:
        given = config.get("cluster_addons")
        for index, text in enumerate(given if isinstance(given, list) else ()):
            if isinstance(text, str) and _SCHEDULER.search(text):
                message = "is a KubeSchedulerConfiguration, which is no object of the cluster"
                fix = "Give its settings to `config` in the kube_scheduler block."
                raise refusal(("cluster_addons", index), message, fix)
        if isinstance(logins := _docker_config(config), str) and logins:
            try:
                docker_config(logins.encode())
            except Invalid as error:
                raise refusal(("secrets", 0, "docker_config"), error.message, error.fix) from None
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
        filled = self._translation.derived(values.get("state_store", Unknown()), values["name"])
        return {key: value for key, value in values.items() if filled.get(key) != value}

    def _completed(self, context: Context, record: Record, values: Values, revision: int) -> Values:
        place = {"id": record.name, "uid": record.id, "state_store": context.state.url}
        return (
            self._translation.derived(context.state.url, record.name)
            | values
            | place
            | {"revision": revision}
        )
