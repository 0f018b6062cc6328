"""Rotate a cluster's CAs or its other keys, in stages after each of which the cluster works."""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import replace
from typing import Literal, get_args

from kubewright.clock import Task, finish
from kubewright.events import Notice
from kubewright.graph.data_loss import check_data_loss
from kubewright.kube.drain import evict_all, is_static, pods_on
from kubewright.lifecycle.context import Context
from kubewright.lifecycle.options import RollOptions
from kubewright.lifecycle.self_managed import backups
from kubewright.lifecycle.self_managed.cluster import SelfManagedCluster
from kubewright.lifecycle.self_managed.etcd import check_record
from kubewright.lifecycle.self_managed.machines.waits import Waits
from kubewright.lifecycle.self_managed.plan import plan_machines
from kubewright.lifecycle.self_managed.reconcile import converge
from kubewright.lifecycle.self_managed.reencryption import rewrite_encrypted
from kubewright.lifecycle.store_protection import check_is_migrated
from kubewright.lifecycle.stored.keyring import publish_keys
from kubewright.node.config.etcd import members
from kubewright.pki.keyring import CAS, OTHER_KEYS, CertificateAuthority, Keyring
from kubewright.store.backups import Damaged

Stage = Literal["trust", "issue", "distrust"]
STAGES: tuple[Stage, ...] = get_args(Stage)

Keys = Literal["ca", "keys"]
"""The CAs, or else the service account key and the encryption key."""

_BUNDLE = "metadata.name=kube-root-ca.crt"


def next_stage(cluster: SelfManagedCluster, keys: Keys = "ca") -> Stage | None:
    """Return the first unfinished stage, or None unless a rotation has begun."""
    status = cluster.status
    recorded = status.rotation_stage if keys == "ca" else status.key_rotation_stage
    return next((stage for stage in STAGES if stage == recorded), None)


def remaining_stages(
    context: Context, name: str, last: Stage = "distrust", keys: Keys = "ca"
) -> list[Stage]:
    check_record(cluster := SelfManagedCluster.applied(context, name).startable())
    if keys == "keys":
        check_is_migrated(cluster.store)
    first = next_stage(cluster, keys) or "trust"
    return list(STAGES[STAGES.index(first) : STAGES.index(last) + 1])


def rotate(
    context: Context,
    name: str,
    last: Stage = "distrust",
    *,
    keys: Keys = "ca",
    keys_changed: Callable[[], None] = lambda: None,
    allow_data_loss: Collection[str] = (),
) -> list[Stage]:
    """Run the stages up to `last`. Each calls `keys_changed`, and then replaces every machine."""

    def applied() -> SelfManagedCluster:
        return SelfManagedCluster.applied(context, name).allowing(allow_data_loss)

    applied().startable().cloud.prepare()
    with context.state.cluster(name).lock(f"rotate {keys}") as lease:
        cluster = applied()
        cluster.check_can_launch(cluster.manifest.node_groups)
        check_data_loss(plan_machines(cluster, RollOptions(force=True)), allow_data_loss)
        stages = remaining_stages(context, name, last, keys)
        for stage in stages:
            context.listener(Notice(f"Stage {STAGES.index(stage) + 1} of 3: {stage}"))
            cluster = _record_stage(applied(), keys, stage)
            keyring = _keyring_for(cluster, keys, stage)
            cluster.store.key_files.write_keyring(keyring.to_json())
            publish_keys(cluster.store, keyring)
            keys_changed()
            if (keys, stage) == ("ca", "trust"):
                _spread_trust(applied(), lease.check)
            elif (keys, stage) == ("keys", "issue"):
                _issue_from_new_keys(applied(), lease.check)
            else:
                converge(applied(), lease.check, RollOptions())
            if (keys, stage) == ("keys", "distrust"):
                cluster.store.key_files.rotate_store_key()
            _record_stage(cluster, keys, (*STAGES, "")[STAGES.index(stage) + 1])
    return stages


def _record_stage(cluster: SelfManagedCluster, keys: Keys, stage: str) -> SelfManagedCluster:
    if keys == "ca":
        return cluster.update_status(lambda status: replace(status, rotation_stage=stage))
    # From here until the Secrets are rewritten, a backup may need any of the keys.
    in_use = tuple(dict(cluster.keyring.encryption_keys)) if stage == "issue" else ()
    return cluster.update_status(
        lambda status: replace(
            status, key_rotation_stage=stage, etcd_keys=in_use or status.etcd_keys
        )
    )


def _keyring_for(cluster: SelfManagedCluster, keys: Keys, stage: Stage) -> Keyring:
    keyring, names = cluster.keyring, CAS if keys == "ca" else OTHER_KEYS
    if stage == "trust":
        return keyring.trusting_new(cluster.context.clock.now(), names)
    if stage == "issue":
        return keyring.issuing_from_new(names)
    return keyring.distrusting_old(names, keep=_needed_keys(cluster) if keys == "keys" else ())


def _needed_keys(cluster: SelfManagedCluster) -> set[str]:
    """Return the encryption keys that etcd's data or a kept backup may be under."""
    backups.collect(cluster, every_one=True)
    needed, stored = set(cluster.status.etcd_keys), cluster.store.backups()
    try:
        found = filter(None, map(stored.find, stored.paths()))
        return needed | {key for backup in found for key in backup.encryption_keys}
    except Damaged:
        # It may yet be repaired, and could need any key.
        return set(dict(cluster.keyring.encryption_keys))


def _issue_from_new_keys(cluster: SelfManagedCluster, check_lock: Callable[[], None]) -> None:
    """Roll the cluster so that every pod starts, and gets its token, after the last API server."""
    converge(cluster, check_lock, RollOptions(groups=set(members(cluster.manifest).values())))
    cluster = _reopened(cluster)
    waits = Waits(cluster, RollOptions().timeout)
    finish(rewrite_encrypted(cluster, waits), cluster.context.clock)
    finish(_restart_control_plane_pods(cluster, waits), cluster.context.clock)
    converge(_reopened(cluster), check_lock, RollOptions())


def _reopened(cluster: SelfManagedCluster) -> SelfManagedCluster:
    found = SelfManagedCluster.applied(cluster.context, cluster.manifest.name)
    return found.allowing(cluster.allow_data_loss)


def _spread_trust(cluster: SelfManagedCluster, check_lock: Callable[[], None]) -> None:
    """Roll the cluster so that every pod starts after the new CA is published, and so trusts it."""
    context = cluster.context
    converge(cluster, check_lock, RollOptions(groups=set(members(cluster.manifest).values())))
    waits = Waits(cluster, RollOptions().timeout)
    finish(
        waits.watch("every namespace to get the new CA", lambda: _unpublished(cluster)),
        context.clock,
    )
    finish(_restart_control_plane_pods(cluster, waits), context.clock)
    converge(_reopened(cluster), check_lock, RollOptions())


def _unpublished(cluster: SelfManagedCluster) -> str | None:
    bundle = cluster.keyring.trusted(CertificateAuthority.KUBERNETES)
    for found in cluster.client.find("/api/v1/configmaps", fieldSelector=_BUNDLE):
        metadata = found["metadata"]
        if found.get("data", {}).get("ca.crt") != bundle and "deletionTimestamp" not in metadata:
            return f"namespace {metadata['namespace']} does not have it"
    return None


def _restart_control_plane_pods(cluster: SelfManagedCluster, waits: Waits) -> Task:
    """Restart the pods on the control plane, which may have started before every API server
    had the new keys.
    """
    for machine in cluster.fleet.machines():
        if machine.control_plane or machine.api_server:
            yield from _restart_pods(cluster, waits, machine.name)


def _restart_pods(cluster: SelfManagedCluster, waits: Waits, node: str) -> Task:
    old: set[str] = set()

    def note() -> None:
        old.update(pod["metadata"]["uid"] for pod in pods_on(cluster.client, node))

    def pending_reason() -> str | None:
        pods = [pod for pod in pods_on(cluster.client, node) if pod["metadata"]["uid"] in old]
        return evict_all(cluster.client, [pod for pod in pods if not is_static(pod)])

    yield from waits.for_call(f"the pods of {node}", note)
    yield from waits.watch(f"the pods of {node} to restart", pending_reason)
