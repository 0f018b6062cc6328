"""Manage etcd from the operator's side: its settings, its members and their health."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TypeVar

from kubewright.clouds.fleet import Machine
from kubewright.errors import TemporaryError
from kubewright.graph.plan import Action, Change
from kubewright.lifecycle.self_managed.cluster import SelfManagedCluster
from kubewright.node.config.etcd import members
from kubewright.node.etcd_manager.client import EtcdManagerClient, MemberStatus
from kubewright.spec.durations import parse_duration
from kubewright.store.backups import Epoch, EtcdSettings
from kubewright.store.record import StaleRecord

RESTORE_ADVICE = "Choose one of `kubewright backup list`, and run `kubewright backup restore`."

_Answer = TypeVar("_Answer")


@dataclass(frozen=True)
class Membership:
    """The members of each etcd cluster, as one machine sees them. Empty if none answers."""

    clusters: Mapping[str, Sequence[MemberStatus]]

    @property
    def healthy(self) -> set[str]:
        """The voters that are healthy in every etcd cluster."""
        found = [_healthy(listed) for listed in self.clusters.values()]
        return set.intersection(*found) if found else set()

    @property
    def leader(self) -> str | None:
        return next((one.name for one in self.clusters.get("main", ()) if one.leader), None)

    def lacks(self, desired: Iterable[str]) -> str | None:
        missing = sorted(set(desired) - self.healthy)
        return f"etcd member {missing[0]} is not healthy" if missing else None

    def beyond(self, desired: Collection[str]) -> list[str]:
        """Return the members that the spec does not have: the unhealthy first, the leader last."""
        names = {one.name for listed in self.clusters.values() for one in listed} - {*desired}
        return sorted(names, key=lambda name: (name in self.healthy, name == self.leader, name))

    def needs(self, member: str, desired: Collection[str]) -> str | None:
        """Return why `member` may not go down.

        A healthy one goes only while all others are healthy.
        """
        if not self.clusters:
            return "no machine can list etcd's members"
        for listed in self.clusters.values():
            healthy, voters = (
                _healthy(listed),
                {one.name for one in listed if not one.learner},
            )
            down = sorted({*voters, *desired} - healthy - {member})
            if down and (member in healthy or len(healthy) <= len(voters) // 2):
                return f"etcd member {down[0]} is not healthy"
        return None


def _healthy(listed: Iterable[MemberStatus]) -> set[str]:
    return {one.name for one in listed if one.healthy and not one.learner}


def running_members(cluster: SelfManagedCluster) -> list[Machine]:
    """Return the running machines of the spec's members, those that serve first."""
    desired = members(cluster.manifest)
    running = [m for m in cluster.fleet.machines() if m.booted and m.etcd_member in desired]
    return sorted(running, key=lambda machine: not machine.serving)


def observe_members(cluster: SelfManagedCluster) -> Membership:
    membership = Membership({})
    for machine in running_members(cluster):
        with suppress(TemporaryError):
            membership = Membership(cluster.etcd_manager(machine).members())
        # One that is cut off sees no healthy member at all.
        if membership.healthy:
            break
    return membership


def ask_any(
    cluster: SelfManagedCluster, request: Callable[[EtcdManagerClient], _Answer]
) -> _Answer:
    failure = TemporaryError("no control-plane machine is running")
    for machine in running_members(cluster):
        try:
            return request(cluster.etcd_manager(machine))
        except TemporaryError as error:
            failure = error
    raise failure


def remove_member(cluster: SelfManagedCluster, member: str) -> None:
    ask_any(cluster, lambda manager: manager.remove_member(member))


def record_members(cluster: SelfManagedCluster, names: Iterable[str]) -> None:
    """Store the members that etcd has had a quorum with."""
    cluster.update_status(lambda status: replace(status, etcd_members=tuple(sorted(names))))


def settings(cluster: SelfManagedCluster) -> EtcdSettings:
    policy, status = cluster.manifest.cluster.backup_policy, cluster.status
    return EtcdSettings(
        cluster=cluster.id[:8],
        epoch=status.etcd_epoch,
        members=list(members(cluster.manifest)),
        initial_members=list(status.etcd_initial_members),
        restore=status.etcd_restore_backup,
        interval=parse_duration(policy.interval).total_seconds(),
        retention_days=policy.retention_days,
        encryption_key=" ".join(sorted({cluster.keyring.encryption_keys[0][0], *status.etcd_keys})),
        restore_revision=status.etcd_restore_revision,
        copy_url=cluster.manifest.cluster.backup_copy_url(cluster.store.url),
    )


def newer_epoch(cluster: SelfManagedCluster) -> Epoch | None:
    """Return the epoch of a restore that the cluster's record does not know of."""
    if not cluster.record:
        return None
    status, first = cluster.status, cluster.id[:8]
    # Only what identifies the epoch, since the keyring may not exist yet.
    recorded = EtcdSettings(
        cluster=first,
        epoch=status.etcd_epoch or first,
        members=[],
        initial_members=[],
        restore=status.etcd_restore_backup,
        interval=0,
        retention_days=0,
        encryption_key="",
        restore_revision=status.etcd_restore_revision,
    )
    return cluster.machine_backups.newer_than(recorded)


def check_record(cluster: SelfManagedCluster) -> None:
    """Raise if the store's history or etcd's machines know of something newer than the record."""
    cluster.store.check_not_stale()
    # The record is read again, since a restore may have begun after this command read it.
    if newer_epoch(cluster) and cluster.store.read().status.etcd_epoch == cluster.status.etcd_epoch:
        raise StaleRecord(cluster.store.url, "etcd has been restored from a backup since")


def publish_settings(cluster: SelfManagedCluster) -> None:
    cluster.machine_backups.set(settings(cluster))
    if cluster.status.etcd_members:
        cluster.machine_backups.mark_formed(cluster.status.etcd_epoch, cluster.context.clock.now())
    if cluster.updates_in_place:
        cluster.hosts.sync()


def known_members(cluster: SelfManagedCluster) -> set[str]:
    """Return the members of an etcd that has had a quorum, and none if it has yet to form."""
    if cluster.status.etcd_members:
        return set(cluster.status.etcd_members)
    # `update cluster` on AWS does not wait for the machines, so only they know.
    if not (epoch := cluster.status.etcd_epoch) or not cluster.machine_backups.formed(epoch):
        return set()
    told = cluster.machine_backups.settings()
    return set(told.members) if told else set()


def data_loss(
    cluster: SelfManagedCluster, machines: Iterable[Machine], changes: Sequence[Change]
) -> str:
    """Return why only a restore can bring etcd back, if that is so.

    An apply would start it empty.
    """
    known = known_members(cluster)
    diskless = {machine.etcd_member for machine in machines if machine.diskless}
    desired = members(cluster.manifest)

    def is_lost(member: str) -> bool:
        actions = {each.action for each in changes if cluster.cloud.holds_etcd(each, member)}
        # The disk of a member that is to leave shows in a plan only while it exists.
        missing = Action.CREATE in actions if member in desired else Action.DELETE not in actions
        return missing or member in diskless

    gone = sorted(filter(is_lost, known))
    if len(gone) * 2 < len(known) or not gone:
        return ""
    lost = "the hosts" if cluster.updates_in_place else "the disks of"
    return f"etcd has lost {lost} {', '.join(gone)}, which leaves it no quorum."
