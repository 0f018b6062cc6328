"""Rotate a cluster's CAs, in stages after each of which the cluster works."""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import replace
from datetime import datetime
from typing import Literal, get_args

from kubewright.clock import Task, finish
from kubewright.events import Notice
from kubewright.graph.data_loss import check_data_loss
from kubewright.kube.drain import evict_all, is_static, pods_on
from kubewright.lifecycle.context import Context
from kubewright.lifecycle.options import RollOptions
from kubewright.lifecycle.self_managed.cluster import SelfManagedCluster
from kubewright.lifecycle.self_managed.etcd import check_record
from kubewright.lifecycle.self_managed.machines.waits import Waits
from kubewright.lifecycle.self_managed.plan import plan_machines
from kubewright.lifecycle.self_managed.reconcile import converge
from kubewright.node.config.etcd import members
from kubewright.pki.keyring import CertificateAuthority, Keyring
from kubewright.store.cluster import CA_CERTIFICATE, KEYRING

Stage = Literal["trust", "issue", "distrust"]
STAGES: tuple[Stage, ...] = get_args(Stage)

_BUNDLE = "metadata.name=kube-root-ca.crt"


def next_stage(cluster: SelfManagedCluster) -> Stage | None:
    """Return the first unfinished stage, or None unless a rotation has begun."""
    return next((stage for stage in STAGES if stage == cluster.status.rotation_stage), None)


def remaining_stages(context: Context, name: str, last: Stage = "distrust") -> list[Stage]:
    check_record(cluster := SelfManagedCluster.applied(context, name).startable())
    first = next_stage(cluster) or "trust"
    return list(STAGES[STAGES.index(first) : STAGES.index(last) + 1])


def rotate(
    context: Context,
    name: str,
    last: Stage = "distrust",
    *,
    keys_changed: Callable[[], None],
    allow_data_loss: Collection[str] = (),
) -> list[Stage]:
    """Run the stages up to `last`. Each calls `keys_changed`, and then replaces every machine."""
    SelfManagedCluster.applied(context, name).startable().cloud.prepare()
    with context.state.cluster(name).lock("rotate ca") as lease:
        cluster = SelfManagedCluster.applied(context, name)
        cluster.check_can_launch(cluster.manifest.node_groups)
        check_data_loss(plan_machines(cluster, RollOptions(force=True)), allow_data_loss)
        stages = remaining_stages(context, name, last)
        for stage in stages:
            context.listener(Notice(f"Stage {STAGES.index(stage) + 1} of 3: {stage}"))
            cluster = _record_stage(SelfManagedCluster.applied(context, name), stage)
            publish_keys(cluster, _keyring_for(stage, cluster.keyring, context.clock.now()))
            keys_changed()
            cluster = SelfManagedCluster.applied(context, name).allowing(allow_data_loss)
            if stage == "trust":
                _spread_trust(cluster, lease.check)
            else:
                converge(cluster, lease.check, RollOptions())
            following = (*STAGES, "")[STAGES.index(stage) + 1]
            _record_stage(cluster, following)
    return stages


def _record_stage(cluster: SelfManagedCluster, stage: str) -> SelfManagedCluster:
    return cluster.update_status(lambda status: replace(status, rotation_stage=stage))


def publish_keys(cluster: SelfManagedCluster, keyring: Keyring) -> None:
    cluster.store.write_file(KEYRING, keyring.to_json())
    cluster.store.write_file(
        CA_CERTIFICATE, keyring.trusted(CertificateAuthority.KUBERNETES).encode()
    )


def _keyring_for(stage: Stage, keyring: Keyring, now: datetime) -> Keyring:
    if stage == "trust":
        return keyring.trusting_new(now)
    return keyring.issuing_from_new() if stage == "issue" else keyring.distrusting_old()


def _spread_trust(cluster: SelfManagedCluster, check_lock: Callable[[], None]) -> None:
    """Roll the cluster so that every pod starts after the new CA is published, and so trusts it."""
    context, name = cluster.context, cluster.manifest.name
    converge(cluster, check_lock, RollOptions(groups=set(members(cluster.manifest).values())))
    waits = Waits(cluster, RollOptions().timeout)
    finish(
        waits.watch("every namespace to get the new CA", lambda: _unpublished(cluster)),
        context.clock,
    )
    finish(_restart_control_plane_pods(cluster, waits), context.clock)
    converge(
        SelfManagedCluster.applied(context, name).allowing(cluster.allow_data_loss),
        check_lock,
        RollOptions(),
    )


def _unpublished(cluster: SelfManagedCluster) -> str | None:
    bundle = cluster.keyring.trusted(CertificateAuthority.KUBERNETES)
    for found in cluster.client.find("/api/v1/configmaps", fieldSelector=_BUNDLE):
        metadata = found["metadata"]
        if found.get("data", {}).get("ca.crt") != bundle and "deletionTimestamp" not in metadata:
            return f"namespace {metadata['namespace']} does not have it"
    return None


def _restart_control_plane_pods(cluster: SelfManagedCluster, waits: Waits) -> Task:
    """Restart the pods on the control plane, whose machines were replaced before the CA was
    published.
    """
    for machine in cluster.fleet.machines():
        if machine.control_plane:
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
