"""The updater's three blocks, and the API calls that they stand for."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from kubewright.api.store import Store
from kubewright.errors import KubewrightError
from kubewright.graph.plan import Change
from kubewright.lifecycle.context import Context
from kubewright.lifecycle.options import DRAIN_TIMEOUT, TIMEOUT, ApplyOptions, RollOptions
from kubewright.provider import data_loss
from kubewright.provider.attributes import REFUSED
from kubewright.provider.connection import check_duration
from kubewright.provider.kops.arguments import block, only, refusal
from kubewright.provider.protocol.schema import Attribute, ListOf, MapOf, Primitive
from kubewright.provider.protocol.unknown import is_known
from kubewright.provider.protocol.values import Values
from kubewright.spec.durations import parse_duration
from kubewright.store.record import Record


def _switch(description: str) -> Attribute:
    return Attribute(Primitive.BOOL, description)


def _text(description: str) -> Attribute:
    return Attribute(Primitive.STRING, description)


BLOCKS = {
    "apply": block(
        "Changing the cloud's resources.",
        skip=_switch("Whether to leave them as they are."),
        allow_kops_downgrade=_switch("It has no effect: no version of kOps is compared."),
        lifecycle_overrides=replace(REFUSED, type=MapOf(Primitive.STRING)),
    ),
    "rolling_update": block(
        "Replacing the machines that are out of date.",
        skip=_switch("Whether to leave them as they are."),
        master_interval=_text("The pause after each control-plane machine."),
        node_interval=_text("The pause after each worker."),
        bastion_interval=REFUSED,
        post_drain_delay=_text("The pause after each drain."),
        validation_timeout=_text("The longest wait for each machine. Default: 15m."),
        validate_count=Attribute(Primitive.NUMBER, "How many checks in a row each must pass."),
        fail_on_drain_error=_switch("Whether a failed drain stops the roll. Default: true."),
        fail_on_validate=_switch("Whether an unhealthy machine stops the roll. Default: true."),
        cloud_only=_switch("Whether to neither drain nor wait for nodes."),
        drain_timeout=_text("The longest wait for each drain. Default: 15m."),
        exclude_instance_groups=Attribute(ListOf(Primitive.STRING), "Groups to leave as they are."),
        force=_switch("Whether each run replaces every machine."),
    ),
    "validate": block(
        "Waiting until the cluster is healthy.",
        skip=_switch("Whether to go on without that."),
        timeout=_text("The longest wait. Default: 15m."),
        poll_interval=_text("The pause between checks. Default: 10s."),
    ),
}
_PAUSES = ("master_interval", "node_interval", "post_drain_delay")
_REFUSED = {
    ("apply", "lifecycle_overrides"): "Name the existing resources that it must use, by their ids.",
    ("rolling_update", "bastion_interval"): "Remove it: bastions are replaced with no pause.",
}


def check(config: Values) -> None:
    for (name, argument), fix in _REFUSED.items():
        if only(config, name).get(argument):
            raise refusal((name, 0, argument), "is not supported", fix)
    for name, arguments in (
        ("rolling_update", (*_PAUSES, "validation_timeout", "drain_timeout")),
        ("validate", ("timeout", "poll_interval")),
    ):
        for argument in arguments:
            text = only(config, name).get(argument) or None
            check_duration(text, (name, 0, argument), positive=argument not in _PAUSES)


def run(context: Context, record: Record, values: Values) -> None:
    name, options, checks = record.name, _apply_options(record, values), only(values, "validate")
    cluster = Store(context).cluster(name)
    if not _skips(values, "apply"):
        cluster.apply(options)
    elif options.replace_machines:
        cluster.rolling_update(options.roll, allow_data_loss=options.allow_data_loss)
    if not _skips(values, "validate"):
        wait, interval = _seconds(checks, "timeout", TIMEOUT), _seconds(checks, "poll_interval", 10)
        if failures := cluster.validate(wait=wait, interval=interval).failures:
            raise KubewrightError(
                f"Cluster {name} is not healthy after {wait:g}s.", fix="\n".join(failures)
            )


def delivers(record: Record, values: Values, change: Change) -> bool:
    """Return whether a run would make this change. What it leaves must not call for another run."""
    if _skips(values, "apply") and not change.replaces_machines:
        return False
    return not _apply_options(record, values).defers(change, record.cloud)


def _apply_options(record: Record, values: Values) -> ApplyOptions:
    return ApplyOptions(
        replace_machines=not _skips(values, "rolling_update"),
        wait=_waits(record, values),
        allow_data_loss=data_loss.allowed(values)
        if is_known(values.get("allow_data_loss"))
        else (),
        roll=_roll_options(record, values),
    )


def _group_names(documents: Iterable[dict[str, Any]]) -> set[str]:
    return {each["metadata"]["name"] for each in documents if each["kind"] == "InstanceGroup"}


def _skips(values: Values, name: str) -> bool:
    return bool(only(values, name).get("skip"))


def _waits(record: Record, values: Values) -> bool:
    """Return whether to wait for machines.

    Draining a removed group and applying services always do.
    """
    removed = _group_names(record.applied or ()) - _group_names(record.documents)
    needs_api = removed or record.documents[0]["spec"].get("services")
    return bool(needs_api) or not (_skips(values, "rolling_update") and _skips(values, "validate"))


def _roll_options(record: Record, values: Values) -> RollOptions:
    given = only(values, "rolling_update")
    excluded = given.get("exclude_instance_groups")
    groups = _group_names([*(record.applied or ()), *record.documents])
    return RollOptions(
        groups=groups - set(excluded) if excluded and is_known(excluded) else None,
        drain_timeout=_seconds(given, "drain_timeout", DRAIN_TIMEOUT),
        force=given.get("force", False),
        cloud_only=given.get("cloud_only", False),
        timeout=_seconds(given, "validation_timeout", TIMEOUT),
        control_plane_interval=_seconds(given, "master_interval", 0),
        node_interval=_seconds(given, "node_interval", 0),
        post_drain_delay=_seconds(given, "post_drain_delay", 0),
        validate_count=int(given.get("validate_count") or 1),
        fail_on_drain_error=given.get("fail_on_drain_error", True),
        fail_on_validate_error=given.get("fail_on_validate", True),
    )


def _seconds(given: Values, name: str, default: float) -> float:
    return parse_duration(given[name]).total_seconds() if given.get(name) else default
