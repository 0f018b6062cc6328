"""Keep a cluster's part of the store encrypted: migrate it from format 1, and wrap its keys."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from typing import TypeVar

from kubewright.errors import KubewrightError
from kubewright.events import Notice, step
from kubewright.graph.plan import Action, Change, Difference
from kubewright.lifecycle.cluster import Cluster
from kubewright.lifecycle.stored import redacted_renderings, renderings
from kubewright.lifecycle.stored.records import applied_manifest
from kubewright.spec.privacy import with_placeholders
from kubewright.store.cluster import ClusterStore
from kubewright.store.record import FORMAT
from kubewright.store.versioning import advice_on_old_versions
from kubewright.store.wrapping import recipients_in, wrap

_Cluster = TypeVar("_Cluster", bound=Cluster)
STORE_KIND = "StateStore"


def plan_protection(cluster: Cluster) -> list[Change]:
    record, store, name = cluster.record, cluster.store, cluster.manifest.name
    if record is None or cluster.is_read_only:
        return []
    changes, wanted = [], _recipients(cluster)
    if _needs_migration(cluster):
        found = (Difference("format", 1, FORMAT),)
        effect = "encrypts what can hold a secret; older releases then cannot read it"
        changes.append(Change(Action.UPDATE, STORE_KIND, name, found, effect=effect))
    present = store.key.recipients() if record.format == FORMAT else []
    if present != wanted or (present and not store.key_files.are_wrapped_for(wanted)):
        found = (Difference("wrappedFor", present, wanted),)
        changes.append(Change(Action.UPDATE, "Keyring", name, found))
    return changes


def check_can_wrap(cluster: Cluster, changes: tuple[Change, ...]) -> None:
    """Raise, before anything is written, unless the caller could unwrap the keys afterwards."""
    if cluster.record is None or any(change.kind == "Keyring" for change in changes):
        cluster.store.key.check_can_wrap(_recipients(cluster), wrap)


def migrated(cluster: _Cluster) -> _Cluster:
    """Bring the store to the current format. The record goes first, to keep older releases out."""
    if not cluster.record or not _needs_migration(cluster):
        return cluster
    store, listener = cluster.store, cluster.context.listener
    with step(listener, f"Migrating the state store to format {FORMAT}"):
        store.create_key(cluster.record.documents)
        record = store.update(cluster.record, status=replace(cluster.record.status, migrating=True))
        store.migrate_history()
        renderings.migrate(store, record)
        if record.applied == record.documents:
            applied = replace(
                cluster,
                record=record,
                manifest=applied_manifest(record),
                status=record.status,
                rendered=None,
            )
            # A rendering that is damaged is written again by this apply.
            with suppress(KubewrightError):
                services = applied.service_set(running=False)
                redacted_renderings.store_before_apply(store, record.id, services)
        record = store.update(record, status=replace(record.status, migrating=False))
    _warn_of_old_versions(cluster)
    return replace(cluster, record=record, status=replace(cluster.status, migrating=False))


def check_is_migrated(store: ClusterStore) -> None:
    if (record := store.read()).format != FORMAT or record.status.migrating:
        raise KubewrightError(
            f"{store.url} still has format 1, with its secrets in the clear.",
            fix=f"Migrate it first:\n  kubewright update cluster {store.name} --yes",
        )


def rotate_store_key(store: ClusterStore) -> None:
    check_is_migrated(store)
    with store.lock("rotate keys"):
        store.key_files.rotate_store_key()


def before_changes(cluster: Cluster) -> None:
    """Let both the old and the new recipients unwrap the keys, while roles and machines change."""
    store, wanted = cluster.store, _recipients(cluster)
    if store.key.recipients():
        store.key_files.wrap_for(wanted, adding=bool(wanted))


def after_changes(cluster: Cluster) -> None:
    """Wrap the keys and encrypt the machines' configuration, once every machine can read that."""
    store, wanted, listener = cluster.store, _recipients(cluster), cluster.context.listener
    if store.read().format != FORMAT:
        return
    if cluster.cloud.machines_read_store_key():
        cluster.cloud.encrypt_published()
        if not store.key_files.are_wrapped_for(wanted):
            store.key_files.wrap_for(wanted)
            _warn_of_old_versions(cluster)
    elif wanted:
        text = (
            "The keys will be wrapped once `rolling-update cluster` has replaced the control plane."
        )
        listener(Notice(text, warning=True))
    elif _machines_get_secrets(cluster):
        text = (
            "The machines' configuration in nodes/ is not encrypted, since their agent is too old. "
            "`upgrade cluster` gives them one that can decrypt it."
        )
        listener(Notice(text, warning=True))


def _needs_migration(cluster: Cluster) -> bool:
    record = cluster.record
    return record is not None and (record.format != FORMAT or record.status.migrating)


def _recipients(cluster: Cluster) -> list[str]:
    return recipients_in([{"spec": {"keyring": cluster.manifest.cluster.keyring.dump()}}])


def _machines_get_secrets(cluster: Cluster) -> bool:
    documents = (
        each | {"spec": {key: value for key, value in each["spec"].items() if key != "services"}}
        for each in cluster.manifest.documents()
    )
    return any(with_placeholders(each) != each for each in documents)


def _warn_of_old_versions(cluster: Cluster) -> None:
    if advice := advice_on_old_versions(cluster.store.url):
        cluster.context.listener(Notice(advice, warning=True))
