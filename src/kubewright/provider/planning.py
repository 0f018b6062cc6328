"""The planned state of a cluster, and what the user should hear before agreeing to it."""

from __future__ import annotations

import re
import shlex
from dataclasses import replace
from typing import Any

from kubewright.clouds.fleet import HostProblems
from kubewright.errors import InvalidInput, NotFound
from kubewright.graph.plan import Disruption, Plan
from kubewright.lifecycle.cluster import Cluster
from kubewright.lifecycle.context import Context
from kubewright.lifecycle.dispatch import desired_cluster, engine_of, resolved_cluster
from kubewright.lifecycle.options import ApplyOptions
from kubewright.lifecycle.stored.records import (
    backups_of_earlier_clusters,
    checked,
    stored_manifest,
    version,
)
from kubewright.lifecycle.stored.renderings import digests
from kubewright.lifecycle.use_cases.plan import plan_cluster
from kubewright.provider import data_loss, saved_plans
from kubewright.provider.cluster_schema import SPEC
from kubewright.provider.connection import FACTS, UNKNOWN_FACTS, facts
from kubewright.provider.documents import diagnostics, digest, services_digest, to_documents
from kubewright.provider.drift import own_record
from kubewright.provider.protocol.handlers import Call, Diagnostic, Refused
from kubewright.provider.protocol.unknown import Unknown, is_known
from kubewright.provider.protocol.values import Values
from kubewright.provider.redaction import REDACTED, with_redacted
from kubewright.provider.settings import Settings
from kubewright.registry import has_feature
from kubewright.registry.features import Feature
from kubewright.spec.document import Document
from kubewright.spec.manifest import Manifest, build, check_known
from kubewright.spec.validation.startup import startup_problems
from kubewright.store.record import Record
from kubewright.store.state import open_state

_MOST_REASONS = 10
# How Kubernetes words the validation error of one field.
_FIELD_ERROR = re.compile(
    r"(?:: \[?|, )([A-Za-z][\w./\[\]-]*): "
    r"((?:Invalid|Required|Unsupported|Duplicate) value|Forbidden|Not found|Too long|Too many)"
)
# For required values that are often unknown, so that the rest can be checked without them.
_STAND_INS = {"name": "unknown", "content": ""}


def creation(settings: Settings, call: Call, config: Values) -> Values:
    planned = _planned(config, UNKNOWN_FACTS | {"name": Unknown()})
    documents = _documents(config, {}, None)
    if documents is None:
        return planned
    name = build(documents).name
    record = settings.find(call, name) if is_known(config.get("name")) else None
    unfinished = record if record and record.status.unfinished_create else None
    if unfinished:
        _warn_of_unfinished_create(settings.context(call), call, unfinished)
    elif record:
        warn_of_name_conflict(settings, call, name)
    manifest = checked(documents, unfinished)
    planned = _settled(call, planned, config, manifest)
    if not is_known(config):
        return planned
    if not record and has_feature(manifest.cluster.cloud_provider, Feature.SELF_MANAGED):
        planned["resolved_kubernetes_version"] = version(manifest, None)
    if manifest.cluster.services or unfinished:
        context = settings.context(call) if settings.store else Context(open_state())
        cluster = resolved_cluster(context, unfinished, manifest).rendering()
        planned = _with_services(planned, cluster)
        if unfinished and unfinished.applied:
            _preview(call, cluster, config)
    saved_plans.check_files(call, name, config, planned)
    return planned


def _warn_of_unfinished_create(context: Context, call: Call, record: Record) -> None:
    call.warn(
        f"Cluster {record.name} is an unfinished create",
        "An earlier apply failed to finish it. This one goes on from there, and keeps what was "
        f"built. To start again instead, first run:\n  {delete_command(context, record)}",
    )


def delete_command(context: Context, record: Record) -> str:
    """Return the command that deletes a cluster which is not in Terraform's state."""
    words = ["kubewright", "delete", "cluster", record.name, "--state", context.state.url, "--yes"]
    if backups_of_earlier_clusters(context, record):
        words.append("--keep-backups")
    return shlex.join(words)


def warn_of_name_conflict(settings: Settings, call: Call, name: str) -> None:
    """Warn that the cluster exists.

    It is no error, since a replacement is planned as a creation.
    """
    if settings.find(call, name):
        call.warn(
            f"Cluster {name} already exists",
            f"It is in {settings.store}. If this plan replaces it, all of its data is lost "
            "(if it is tainted, `terraform untaint` keeps it). Otherwise creating it will fail; "
            f"`terraform import ADDRESS {name}` takes it over.",
        )


def update(settings: Settings, call: Call, prior: Values, config: Values) -> Values:
    """Plan an update.

    The connection stays known, or other providers would lose track of their objects.
    """
    context = settings.context(call, recorded=prior["state_store"])
    record = existing(context, prior)
    saved_plans.check_store(call, record)
    planned = _update(call, context, record, prior, config)
    if _is_respelling(prior, planned, record) and not saved_plans.had_unknowns(call, record.name):
        return prior
    if planned != prior:
        saved_plans.check_files(call, record.name, config, planned)
    return planned


def _is_respelling(prior: Values, planned: Values, record: Record) -> bool:
    """Return whether the plan differs from the state only in how it writes the stored spec.

    That happens after an import or an upgrade, where the state cannot know the types in the HCL.
    """
    if planned.keys() != prior.keys() or not is_known(planned):
        return False
    if any(planned[name] != prior[name] for name in planned.keys() - {*SPEC, REDACTED}):
        return False
    if planned == prior:
        return True
    documents = to_documents(planned, record.documents)
    return build(documents, pinned_version=record.status.kubernetes).documents() == record.documents


def _update(call: Call, context: Context, record: Record, prior: Values, config: Values) -> Values:
    known = {name: prior[name] for name in ("name", *FACTS) if name in prior}
    planned = _planned(config, UNKNOWN_FACTS | known)
    if not is_known(config):
        planned["resolved_kubernetes_version"] = Unknown()
    documents = _documents(config, prior, record)
    if documents is None:
        detail = "Its settings are known only after apply, and may replace machines."
        call.warn(f"The effect on cluster {record.name} is not known yet", detail)
        return planned
    _check_name(documents, record)
    cluster = desired_cluster(context, record.name, documents)
    planned = _settled(call, planned, config, cluster.manifest)
    if not is_known(config):
        detail = "What is known only after apply may replace more machines than this plan says."
        call.warn(f"Some settings of cluster {record.name} are not known yet", detail)
    else:
        cluster = cluster.rendering()
        planned = _with_services(planned, cluster) | _moved(call, context, cluster, record, prior)
    rendered_anew = planned.get("services_digest") != prior.get("services_digest")
    edited = rendered_anew or cluster.manifest.documents() != record.documents
    if (
        _cloud_chooses_version(record)
        and planned != prior
        and not _is_respelling(prior, planned, record)
    ):
        planned["resolved_kubernetes_version"] = Unknown()
    if edited or prior.get("pending_changes"):
        if cluster.rendered is None:
            # What the services come to is not known yet, so they are left as they are stored.
            services = {"services": stored_manifest(record).cluster.services}
            spec = cluster.manifest.cluster.model_copy(update=services)
            cluster = replace(cluster, manifest=replace(cluster.manifest, cluster=spec))
        _preview(call, cluster, config)
    elif is_known(config):
        data_loss.check_plan(call, Plan(record.name, ()), config)
    return planned


def _cloud_chooses_version(record: Record) -> bool:
    """Return whether the version and the address are known only once the cloud has acted."""
    return has_feature(record.cloud, Feature.MANAGED)


def _preview(call: Call, cluster: Cluster, config: Values) -> None:
    try:
        plan = plan_cluster(cluster, ApplyOptions())
    except HostProblems as error:
        if not error.may_pass:
            raise
        # This very apply may make them.
        detail = f"{error.message}\n\nThe apply waits for them."
        call.warn(f"Some hosts of cluster {cluster.manifest.name} do not answer yet", detail)
        return
    engine_of(cluster).check_plan(plan)
    data_loss.check_plan(call, plan, config)
    warn_of(call, plan, by_manifest="manifest_path" in config)


def existing(context: Context, state: Values) -> Record:
    if record := own_record(context, state):
        return record
    raise NotFound(
        f"Cluster {state['name']} has been deleted.", fix="Plan again, with a refresh, to see that."
    )


def _planned(config: Values, computed: Values) -> Values:
    by_manifest = {"manifest_digest": Unknown()} if "manifest_path" in config else {}
    may_have_services = not is_known(config) and (by_manifest or "services" in config)
    services = {"services_digest": Unknown()} if may_have_services else {}
    return with_redacted(SPEC, computed | by_manifest | services | config | {"pending_changes": []})


def _with_services(planned: Values, cluster: Cluster) -> Values:
    rendered, stored = cluster.rendered or {}, digests(cluster.record)
    # A rendering with secrets gets a random version when it is stored.
    if any(each.version and each.version != stored.get(name) for name, each in rendered.items()):
        return planned | {"services_digest": Unknown()}
    return planned | services_digest({name: each.digest for name, each in rendered.items()})


def _documents(config: Values, prior: Values, record: Record | None) -> list[Document] | None:
    """Return the documents with each unknown value as it was before.

    It is None if they are not valid.
    """
    stored, pinned = (record.documents, record.status.kubernetes) if record else ((), None)
    if not is_known([config.get("manifest_path"), config.get("environment")]):
        return None
    if is_known(config) or "manifest_path" in config:
        return to_documents(config, stored)
    check_known(to_documents(config), pinned_version=pinned)
    documents = to_documents(_assuming(config, prior), stored)
    try:
        manifest = build(documents, pinned_version=pinned)
    except InvalidInput:
        return None
    return None if startup_problems(manifest, version(manifest, record)) else documents


def _assuming(value: Any, before: Any) -> Any:
    if isinstance(value, Unknown):
        return before
    if isinstance(value, dict):
        known = _STAND_INS | (before or {})
        filled = {key: _assuming(item, known.get(key)) for key, item in value.items()}
        return {key: item for key, item in filled.items() if item is not None}
    if isinstance(value, list):
        earlier = dict(enumerate(before or ()))
        items = (_assuming(item, earlier.get(index)) for index, item in enumerate(value))
        return [item for item in items if item is not None]
    return value


def _settled(call: Call, planned: Values, config: Values, manifest: Manifest) -> Values:
    if is_known(config):
        for problem in manifest.warnings:
            summary = f"{problem.kind} {problem.name}: {problem.message}"
            call.warnings += diagnostics([problem], config, summary)
    if "manifest_path" not in config:
        return planned
    name = config.get("name", manifest.name)
    if is_known(name) and name != manifest.name:
        detail = f"The manifest names it {manifest.name}. Remove name, or make the two agree."
        raise Refused([Diagnostic("The cluster has two names", detail, ("name",))])
    return planned | {"name": name, "manifest_digest": digest(manifest.documents())}


def _check_name(documents: list[Document], record: Record) -> None:
    manifest = build(documents, pinned_version=record.status.kubernetes)
    if manifest.name != record.name:
        message = f"cannot change from {record.name} to {manifest.name}: that needs a new cluster"
        fix = f"Set it back to {record.name}, or add another resource."
        raise InvalidInput([manifest.problem(message, fix, path=("metadata", "name"))])


def _moved(call: Call, context: Context, cluster: Cluster, record: Record, prior: Values) -> Values:
    """Return the facts as they will be after the apply."""
    after = facts(
        context,
        record if _cloud_chooses_version(record) else replace(record, status=cluster.status),
        prior,
    )
    if "host" in prior and "host" in after and after["host"] != prior["host"]:
        call.warn(
            f"The API of cluster {record.name} moves to {after['host']}",
            "Providers that connect to it cannot plan until it is there. If they fail, apply with "
            "-target set to this resource first.",
        )
    return after


def warn_of(call: Call, plan: Plan, *, by_manifest: bool) -> None:
    """Name fields and never their values, which may come from a `sensitive` variable."""
    for warning in plan.warnings:
        if warning.startswith("Service "):
            call.warn(f"Cluster {plan.cluster}: a service may fail", _without_reason(warning))
    for change in plan.changes:
        if change.disruption is not Disruption.NOTHING:
            effect = change.effect or f"will {change.action} {change.kind} {change.name}"
            if change.service and not effect.startswith("restarts"):
                effect = f"will {change.heading}".replace(": ", ", and ")
            headline, _, rest = effect.partition(": ")
            detail = [f"Machines: {rest}."] if rest else []
            if fields := [difference.field for difference in change.differences]:
                detail.append(f"What differs: {', '.join(fields[:_MOST_REASONS])}.")
            detail += change.data_loss.lines() if change.data_loss else []
            call.warn(f"Cluster {plan.cluster}: this {headline}", "\n".join(detail))
    # A digest alone would not say what is about to happen.
    if shown := [change for change in plan.changes if by_manifest or change.service]:
        lines = []
        for change in shown:
            lines += [change.heading, *(f"    {each.field}" for each in change.differences)]
        # Terraform rewraps a line unless it is indented.
        call.warn(f"Changes for cluster {plan.cluster}", "\n".join(f"  {line}" for line in lines))


def _without_reason(warning: str) -> str:
    """Keep only the fields from the API's reason for refusing an object, which quotes values."""
    subject, refused, reason = warning.partition(" is refused: ")
    if not refused:
        return warning
    faults = [f"{field} ({fault})" for field, fault in _FIELD_ERROR.findall(reason)]
    return f"{subject} is refused by the API server{': ' if faults else ''}{', '.join(faults)}."
