"""List a cluster's generations, and go back to an earlier one."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

from kubewright.errors import InvalidInput, KubewrightError, NotFound
from kubewright.graph.data_loss import unmatched_warnings
from kubewright.graph.plan import Plan
from kubewright.lifecycle.cluster import Cluster
from kubewright.lifecycle.context import Context
from kubewright.lifecycle.dispatch import desired_cluster
from kubewright.lifecycle.options import ApplyOptions, ApplyResult
from kubewright.lifecycle.stored import renderings
from kubewright.lifecycle.use_cases.apply import apply_under_lock, with_keys
from kubewright.lifecycle.use_cases.plan import plan_cluster
from kubewright.spec.document import Document
from kubewright.store.provenance import Provenance
from kubewright.store.record import Record


@dataclass(frozen=True)
class Generation:
    """One version of the spec and of what its services render. What is not known is empty."""

    generation: int
    time: str
    author: str
    commit: str
    result: str
    note: str


def generations(context: Context, name: str) -> list[Generation]:
    store = context.state.cluster(name)
    return [
        Generation(each.generation, result=_result(each), **vars(each.provenance))
        for each in (*store.history(), store.read())
    ]


def plan_rollback(context: Context, name: str, generation: int, options: ApplyOptions) -> Plan:
    plan = plan_cluster(_as_it_was(context, name, generation, options), options)
    unmatched = unmatched_warnings(plan, options.allow_data_loss)
    return replace(plan, warnings=(*plan.warnings, *unmatched))


def rollback(context: Context, name: str, generation: int, options: ApplyOptions) -> ApplyResult:
    """Apply a generation's spec and renderings, as a new generation."""
    _as_it_was(context, name, generation, options).cloud.prepare()
    with context.state.cluster(name).lock("rollback") as lease:
        return apply_under_lock(
            _as_it_was(context, name, generation, options), options, lease.check
        )


def _result(record: Record) -> str:
    if record.result:
        return record.result
    # An older release, or generated Terraform code, records no result.
    return (
        "unknown" if record.applied == record.documents and not record.provenance.time else "stored"
    )


def _as_it_was(context: Context, name: str, generation: int, options: ApplyOptions) -> Cluster:
    store = context.state.cluster(name)
    current = store.read()
    records = {each.generation: each for each in (*store.history(), current)}
    if (record := records.get(generation)) is None:
        raise NotFound(
            f"The cluster {name} has no generation {generation}.",
            fix=f"Its latest is {current.generation}. See `kubewright history {name}`.",
        )
    if record.locked_out:
        raise record.locked_out
    _check_version(record, current)
    documents = [Document(data, f"generation {generation}") for data in _spec(record, current)]
    try:
        cluster = with_keys(desired_cluster(context, name, documents), options)
    except InvalidInput as error:
        error.add_note(f"So the cluster cannot go back to generation {generation}.")
        raise
    found = {}
    for service in cluster.manifest.cluster.services:
        if (rendering := renderings.find(store, record, service)) is None:
            raise KubewrightError(
                f"The store no longer has what the service {service} rendered in generation "
                f"{generation}. It keeps the last {renderings.KEPT_GENERATIONS} since format 2.",
                fix=f"Check out {record.provenance.commit or 'its commit'}, and apply that.",
            )
        found[service] = rendering
    provenance = Provenance(commit=record.provenance.commit, note=f"rollback to {generation}")
    rendered = renderings.following_current(store, current, found)
    return replace(cluster, rendered=rendered, provenance=provenance)


def _spec(record: Record, current: Record) -> list[dict[str, Any]]:
    """Return the generation's documents. Who may unwrap the keys stays as it is now."""
    cluster, *others = record.documents
    spec = {key: value for key, value in cluster["spec"].items() if key != "keyring"}
    spec |= {key: value for key, value in current.documents[0]["spec"].items() if key == "keyring"}
    return [cluster | {"spec": spec}, *others]


def _check_version(record: Record, current: Record) -> None:
    """Refuse a downgrade. A generation that names no version keeps the one that runs."""
    wanted = str(record.documents[0]["spec"].get("kubernetesVersion", ""))
    running = current.status.kubernetes
    if wanted and running and current.applied:
        old, new = _numbers(wanted), _numbers(running)
        if old[: len(new)] < new[: len(old)]:
            raise KubewrightError(
                f"Generation {record.generation} has Kubernetes {wanted}, and the cluster runs "
                f"{running}. Kubernetes cannot be downgraded.",
                fix="Revert the other changes in the manifest, keep the version, and apply that.",
            )


def _numbers(version: str) -> list[int]:
    return [int(each) for each in version.removeprefix("v").partition("-")[0].split(".")]
