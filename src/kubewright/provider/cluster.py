"""The resource `kubewright_cluster`.

Terraform starts the provider for the schema alone, and again only to validate. So whatever
reaches a store or a cloud is imported when it is needed.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from kubewright.errors import InvalidInput
from kubewright.provider.cluster_schema import SCHEMA, SPEC, TIMEOUTS
from kubewright.provider.connection import check_duration
from kubewright.provider.data_loss import check_allowed_names
from kubewright.provider.documents import INVALID, diagnostics, null_members, to_documents
from kubewright.provider.protocol.dynamic import converted
from kubewright.provider.protocol.handlers import Call, Diagnostic, Refused, Resource
from kubewright.provider.protocol.unknown import Unknown
from kubewright.provider.protocol.values import Values
from kubewright.provider.redaction import with_redacted
from kubewright.provider.settings import Settings
from kubewright.provider.shapes import check_shapes
from kubewright.spec.manifest import check_known, written_version


class ClusterResource(Resource):
    schema = SCHEMA

    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    def upgrade(self, version: int, state: Values) -> Values:
        """Upgrade an older state.

        Before version 2 no attribute was dynamic, so objects held a null for each unset name.
        """
        known = {name: value for name, value in state.items() if name in SCHEMA.attributes}
        return with_redacted(SPEC, converted(SCHEMA, known))

    def validate(self, call: Call, config: Values) -> None:
        config, errors = check_shapes(SCHEMA, config)
        try:
            self._validate_values(config)
        except Refused as refusal:
            errors += refusal.errors
        if errors:
            raise Refused(errors)

    def _validate_values(self, config: Values) -> None:
        check_allowed_names(config)
        if isinstance(timeouts := config.get("timeouts"), dict):
            for verb in TIMEOUTS:
                check_duration(timeouts.get(verb), ("timeouts", verb))
        if nulls := null_members(config):
            raise Refused(nulls)
        if "manifest_path" not in config:
            if not isinstance(config.get("environment"), Unknown | None):
                fix = "Environments are documents in a manifest. Name it, or remove this."
                raise Refused(
                    [Diagnostic("environment needs manifest_path", fix, ("environment",))]
                )
            with _explained(config):
                documents = to_documents(config)
                check_known(documents, pinned_version=written_version(documents))
        elif not isinstance(config["manifest_path"], Unknown):
            fix = "Describe the cluster in one place: move this setting there, or remove it."
            beside = [name for name in SPEC if not isinstance(config.get(name), Unknown | None)]
            if beside:
                raise Refused(
                    Diagnostic(f"{name} cannot be set beside manifest_path", fix, (name,))
                    for name in beside
                )

    def read(self, call: Call, state: Values) -> Values | None:
        from kubewright.provider.drift import refreshed

        found = refreshed(self._settings, call, state)
        return found and with_redacted(SPEC, found)

    def import_by_id(self, call: Call, identifier: str) -> Values:
        context = self._settings.context(call)
        record = context.state.cluster(identifier).read()
        return {"name": record.name, "uid": record.id, "state_store": context.state.url}

    def plan(self, call: Call, prior: Values | None, config: Values) -> Values:
        from kubewright.provider import planning

        with _explained(config):
            if prior is None:
                return planning.creation(self._settings, call, config)
            return planning.update(self._settings, call, prior, config)

    def check_delete(self, call: Call, prior: Values) -> None:
        from kubewright.provider import changes

        context = self._settings.context(call, recorded=prior["state_store"])
        changes.plan_deletion(call, context, prior)

    def create(self, call: Call, planned: Values) -> Values:
        from kubewright.provider import changes

        with _explained(planned):
            return changes.create(self._settings, call, planned)

    def update(self, call: Call, prior: Values, planned: Values) -> Values:
        from kubewright.provider import changes

        with _explained(planned):
            return changes.update(self._settings, call, prior, planned)

    def delete(self, call: Call, prior: Values) -> None:
        from kubewright.provider import changes

        changes.delete(self._settings, call, prior)


@contextmanager
def _explained(values: Values) -> Iterator[None]:
    try:
        yield
    except InvalidInput as error:
        raise Refused(diagnostics(error.problems, values, INVALID)) from None
