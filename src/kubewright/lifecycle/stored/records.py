"""Validate a manifest against its cluster's record, and store it there."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from kubewright.clouds.loading import cloud_class
from kubewright.errors import InvalidInput, KubewrightError, Problem
from kubewright.lifecycle.context import Context
from kubewright.lifecycle.stored import renderings
from kubewright.lifecycle.stored.git import commit_of
from kubewright.pki.user_secrets import with_secrets
from kubewright.redaction import ENCRYPTED
from kubewright.registry import has_feature
from kubewright.registry.features import Feature
from kubewright.spec.document import Document
from kubewright.spec.manifest import Manifest, build
from kubewright.spec.validation.edits import check_edit
from kubewright.spec.validation.startup import startup_problems
from kubewright.spec.versions import minor, resolve_kubernetes_version
from kubewright.store.cluster import ClusterStore
from kubewright.store.provenance import Provenance
from kubewright.store.record import Record
from kubewright.store.status import ClusterStatus


def stored_manifest(record: Record) -> Manifest:
    return _from_record(record.documents, record)


def is_protected(record: Record) -> bool:
    """Return whether deletionProtection is set.

    The stored spec may lack groups, so it is not parsed.
    """
    return bool(record.documents[0]["spec"].get("deletionProtection"))


def applied_manifest(record: Record) -> Manifest:
    """Return the spec that was last applied. The stored spec may have been edited since."""
    return _from_record(record.applied or record.documents, record)


def checked(
    documents: Sequence[Document],
    record: Record | None,
    *,
    complete: bool = True,
    must_start: bool = True,
) -> Manifest:
    """Return the manifest, if its cloud and the cluster as it was last applied can both take it.

    With `must_start`, the components of its Kubernetes version must accept their settings too.
    """
    if record and record.locked_out and _has_placeholders(documents):
        raise record.locked_out
    if _has_placeholders(documents):
        raise KubewrightError(
            f"The manifest has {ENCRYPTED} where its secrets were.",
            fix="It was read without access to keys/. Use the manifest from your repository.",
        )
    pinned = record.status.kubernetes if record else None
    manifest = build(documents, pinned_version=pinned, complete=complete)
    problems = cloud_class(manifest.cluster.cloud_provider).problems(manifest)
    if record and record.applied:
        problems += check_edit(applied_manifest(record), manifest)
        # A managed cloud moves on by itself, so there the version is checked against what runs.
        clouds = (record.cloud, manifest.cluster.cloud_provider)
        if not any(has_feature(cloud, Feature.MANAGED) for cloud in clouds):
            running = record.status.kubernetes
            problems += check_upgrade(manifest, running, version(manifest, record))
    if must_start:
        problems += startup_problems(manifest, version(manifest, record))
    if problems:
        raise InvalidInput(problems)
    return manifest


def save(
    store: ClusterStore,
    manifest: Manifest,
    record: Record | None,
    rendered: renderings.Renderings | None = None,
    documents: list[dict[str, Any]] | None = None,
    provenance: Provenance | None = None,
) -> Record:
    """Store the manifest, or `documents` in its place.

    Without `rendered`, services stay as stored.
    """
    documents = documents or manifest.documents()
    provenance = provenance or Provenance(commit=commit_of(manifest))
    versions = {"kubernetes": version(manifest, record)}
    digests = {name: each.digest for name, each in (rendered or {}).items()}
    if record is None:
        record = store.create(
            documents, ClusterStatus(versions, service_digests=digests), provenance
        )
    # A built cluster's versions say what it runs, so only an apply moves them.
    status = record.status if record.applied else record.status.with_versions(versions)
    if rendered is not None:
        if any(each.has_outside_values for each in rendered.values()):
            store.create_key(documents)
        renderings.write(store, record, rendered.values())
        status = replace(status, service_digests=digests)
    saved = store.update(record, documents=documents, status=status, provenance=provenance)
    if saved.generation != record.generation:
        renderings.remove_unused(store, saved)
    return saved


def _has_placeholders(documents: Sequence[Document]) -> bool:
    return any(ENCRYPTED in str(document.data) for document in documents)


def version(manifest: Manifest, record: Record | None) -> str:
    cluster = manifest.cluster
    pinned = None
    if record:
        pinned = record.status.pending_versions.get("kubernetes", record.status.kubernetes)
    return resolve_kubernetes_version(cluster.cloud_provider, cluster.kubernetes_version, pinned)


def check_upgrade(manifest: Manifest, running: str, desired: str) -> list[Problem]:
    old, new = minor(running), minor(desired)
    if new < old:
        reason, fix = "Kubernetes cannot be downgraded", f"Set it back to 1.{old}."
    elif new > old + 1:
        path = ", then ".join(f"1.{each}" for each in range(old + 1, new + 1))
        reason, fix = "that skips a minor version", f"Apply {path}."
    else:
        return []
    message = f"cannot change from {running} to {desired}: {reason}"
    return [manifest.problem(message, fix, path=("spec", "kubernetesVersion"))]


def _from_record(documents: Sequence[dict[str, Any]], record: Record) -> Manifest:
    return build([Document(data) for data in documents], pinned_version=record.status.kubernetes)


def backups_of_earlier_clusters(context: Context, record: Record) -> list[str]:
    """Return the paths of the backups that were kept when a cluster of this name was deleted."""
    paths = context.state.cluster(record.name).backups().paths()
    return [path for path in paths if not path.startswith(f"{record.id[:8]}/")]


def resolved_status(
    store: ClusterStore, record: Record | None, manifest: Manifest
) -> ClusterStatus:
    """Return the status that an apply would store, with pending versions and cloud lookups."""
    stored = record.status if record else ClusterStatus()
    versions = {**stored.pending_versions, "kubernetes": version(manifest, record)}
    versions = with_secrets({**stored.versions, **versions}, stored.secrets)
    status = replace(stored, versions=versions, pending_versions={})
    return cloud_class(manifest.cluster.cloud_provider).resolve_status(manifest, status, store.url)


def group_in(record: Record, group: str) -> dict[str, Any] | None:
    return next((each for each in record.documents if _is_group(each, group)), None)


def without_group(documents: Sequence[dict[str, Any]], group: str) -> list[dict[str, Any]]:
    return [each for each in documents if not _is_group(each, group)]


def _is_group(document: dict[str, Any], name: str) -> bool:
    return (document["kind"], document["metadata"]["name"]) == ("InstanceGroup", name)
