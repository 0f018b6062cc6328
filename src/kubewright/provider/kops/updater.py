"""`kops_cluster_updater`, which makes the cloud match the store."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace

from kubewright.api.store import Store
from kubewright.errors import InvalidInput, KubewrightError
from kubewright.lifecycle.context import Context
from kubewright.lifecycle.dispatch import desired_cluster
from kubewright.lifecycle.options import ApplyOptions
from kubewright.lifecycle.stored.records import stored_manifest
from kubewright.lifecycle.stored.spec_changes import spec_changes
from kubewright.lifecycle.use_cases.plan import plan_cluster
from kubewright.provider import data_loss, saved_plans
from kubewright.provider.cluster_schema import ALLOW_DATA_LOSS, SCHEMA
from kubewright.provider.connection import FACTS, PLUGIN, UNKNOWN_FACTS, as_promised, facts
from kubewright.provider.drift import UNFINISHED, observed_changes, own_record
from kubewright.provider.kops import stages
from kubewright.provider.kops.arguments import only
from kubewright.provider.kops.documents import CLUSTER_NAME
from kubewright.provider.kops.shared import COUNTED, PLACE, KopsResource, Run, next_revision
from kubewright.provider.planning import warn_of
from kubewright.provider.protocol.handlers import Call
from kubewright.provider.protocol.schema import Attribute, MapOf, Primitive, Schema
from kubewright.provider.protocol.unknown import Unknown, is_known
from kubewright.provider.protocol.values import Values
from kubewright.spec.document import Document
from kubewright.spec.manifest import check_known
from kubewright.store.record import Record

_CONNECTION = ("host", "cluster_ca_certificate", "exec", "kubeconfig")
_ARGUMENTS = {
    **CLUSTER_NAME,
    "keepers": Attribute(MapOf(Primitive.STRING), "Values whose change calls for a run."),
    "admin_lifetime": Attribute(Primitive.STRING, "It has no effect: a run renews its own login."),
    "allow_data_loss": ALLOW_DATA_LOSS,
    **stages.BLOCKS,
}
_RESULTS = {
    **{name: FACTS[name] for name in _CONNECTION},
    **PLACE,
    "pending_changes": SCHEMA.attributes["pending_changes"],
    "provider_version": Attribute(Primitive.STRING, "The provider's version.", "computed"),
}


class KopsUpdater(KopsResource):
    def __init__(self, run: Run) -> None:
        super().__init__(run)
        description = "Builds what a kops_cluster and its groups describe."
        self.schema = Schema(_ARGUMENTS | COUNTED | _RESULTS, description, run.schema_version)

    def validate(self, call: Call, config: Values) -> None:
        stages.check(config)
        data_loss.check_allowed_names(config)

    def read(self, call: Call, state: Values) -> Values | None:
        context = self._settings.context(call, recorded=state.get("state_store", ""))
        record = own_record(context, state | {"name": state["cluster_name"]})
        if record is None:
            return None
        saved_plans.note_store(call, saved_plans.spec_of(record))
        given = {name: value for name, value in state.items() if name not in _CONNECTION}
        pending = _pending(call, context, record, state)
        return given | _found(context, record, state) | {"pending_changes": pending}

    def import_by_id(self, call: Call, identifier: str) -> Values:
        self._settings.context(call).state.cluster(identifier).read()
        return {"cluster_name": identifier, "revision": 1}

    def plan(self, call: Call, prior: Values | None, config: Values) -> Values:
        """Plan an update.

        The connection stays known, or other providers would lose track of their objects.
        """
        name = config["cluster_name"]
        if prior and name != prior["cluster_name"]:
            call.replaced_for, prior = ["cluster_name"], None
        _check_keepers(call, config)
        results = {name: prior[name] for name in _RESULTS if name in prior} if prior else {}
        release = {"provider_version": self._translation.release, "pending_changes": []}
        planned = self._counted(prior, config | results | release)
        if planned is prior:
            return planned
        if isinstance(name, str) and None not in self._run.planned:
            self._foresee(call, name, config)
        if "host" not in results:
            planned |= {name: UNKNOWN_FACTS[name] for name in _CONNECTION}
        return dict.fromkeys(PLACE, Unknown()) | planned

    def create(self, call: Call, planned: Values) -> Values:
        return self._converge(call, self._settings.context(call), planned, None)

    def update(self, call: Call, prior: Values, planned: Values) -> Values:
        context = self._settings.context(call, recorded=prior["state_store"])
        self._check_plan_holds(call, context, prior, planned)
        call.state_on_failure = prior | {"pending_changes": [UNFINISHED]}
        return self._converge(call, context, planned, prior)

    def delete(self, call: Call, prior: Values) -> None:
        """Do nothing, since the cluster is deleted with its kops_cluster."""

    def _check_plan_holds(
        self, call: Call, context: Context, prior: Values, planned: Values
    ) -> None:
        """Refuse if the spec or the machines have changed since the plan, except by this apply."""
        name = planned["cluster_name"]
        record = context.state.cluster(name).read()
        found = self._run.before_writes.get(name, record)
        # A cluster that this apply has replaced has nothing in common with the plan's.
        if not found or found.id != record.id or record.id != prior.get("uid"):
            return
        saved_plans.check_store(call, found)
        # Otherwise the plan compared the machines with a spec that this apply has overwritten.
        if found.applied == found.documents:
            changes = Store(context).cluster(name).plan_rolling_update().changes
            due = [
                change
                for change in changes
                if stages.delivers(record, prior, change)
                and stages.delivers(record, planned, change)
            ]
            saved_plans.check_drift(name, due, prior)

    def _foresee(self, call: Call, name: str, config: Values) -> None:
        """Preview the run.

        The spec's problems are only warnings: a missing group may yet be planned.
        """
        record = self._settings.find(call, name)
        stored = map(Document, record.documents if record else ())
        known = {(each.kind, each.name): each for each in stored} | self._run.planned.get(name, {})
        documents, pinned = list(known.values()), record.status.kubernetes if record else None
        with suppress(InvalidInput):
            whole = [
                each for each in check_known(documents, pinned_version=pinned) if not each.path
            ]
            call.warnings += self._translation.diagnostics(whole, warning=True)
            if record and record.applied and is_known(config.get("rolling_update")):
                plan = plan_cluster(
                    desired_cluster(self._settings.context(call), name, documents).rendering(
                        lenient=True
                    ),
                    ApplyOptions(),
                )
                changes = [each for each in plan.changes if stages.delivers(record, config, each)]
                plan = replace(plan, changes=tuple(changes))
                data_loss.check_plan(call, plan, config)
                warn_of(call, plan, by_manifest=False)

    def _converge(
        self, call: Call, context: Context, planned: Values, prior: Values | None
    ) -> Values:
        store = context.state.cluster(planned["cluster_name"])
        call.advice_on_failure = "The next apply goes on from here."
        with self._translation.explained():
            if not only(planned, "apply").get("skip"):
                whole = [each for each in stored_manifest(store.read()).warnings if not each.path]
                call.warnings += self._translation.diagnostics(whole, warning=True)
            try:
                with data_loss.explained(planned):
                    stages.run(context, store.read(), planned)
            finally:
                saved_plans.note_store(call, saved_plans.spec_of(store.read()))
        found = as_promised(call, store.name, _found(context, store.read(), planned), planned)
        known = {name: value for name, value in planned.items() if is_known(value)}
        return found | known | {"revision": next_revision(prior)}


def _found(context: Context, record: Record, earlier: Values) -> Values:
    found = {"exec": PLUGIN} | facts(context, record, earlier)
    return {name: found[name] for name in ("id", *PLACE, *_CONNECTION) if name in found}


def _pending(call: Call, context: Context, record: Record, state: Values) -> list[str]:
    unfinished = record.status.applying or UNFINISHED in state.get("pending_changes", ())
    changes = spec_changes(record.applied or (), record.documents)
    try:
        changes += observed_changes(call, context, record) if record.applied else ()
    except KubewrightError:
        # The stored spec may be midway between two resources' changes, which this plan completes.
        if not changes:
            raise
    delivered = [each.heading for each in changes if stages.delivers(record, state, each)]
    return [UNFINISHED, *delivered] if unfinished else delivered


def _check_keepers(call: Call, config: Values) -> None:
    keepers, cluster = config.get("keepers"), config["cluster_name"]
    ids = [
        key
        for key, value in (keepers.items() if isinstance(keepers, dict) else ())
        if isinstance(value, str) and value.partition("/")[0] == cluster
    ]
    if ids:
        call.warn(
            "These keepers never change",
            f"{', '.join(sorted(ids))}: each holds an id, so a change to the cluster is stored by "
            "one apply and built only by the next.\n\nUse `.revision` in place of `.id`.",
            ("keepers",),
        )
