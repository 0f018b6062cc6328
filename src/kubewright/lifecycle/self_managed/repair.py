"""Correct a record from the history by what the cluster's machines run."""

from __future__ import annotations

from dataclasses import replace

from kubewright.lifecycle.self_managed import etcd
from kubewright.lifecycle.self_managed.cluster import SelfManagedCluster
from kubewright.spec.versions import release_numbers
from kubewright.store.status import ClusterStatus

_NEVER_DOWNGRADED = ("kubernetes", "etcd")


def running_status(cluster: SelfManagedCluster, *, is_exact: bool) -> ClusterStatus:
    """Return the status, with the epoch, members and versions in which the machines are ahead."""
    status, epoch = cluster.status, etcd.newer_epoch(cluster)
    if is_exact and not epoch:
        return status
    if epoch:
        status = replace(
            status,
            etcd_epoch=epoch.id,
            etcd_restore_revision=epoch.revision,
            etcd_restore_backup="",
            restoring=False,
        )
    machines = [each for each in cluster.fleet.machines() if each.etcd_member]
    if machines and (epoch or status.etcd_members):
        # With members recorded, the epoch counts as formed, so no member starts it again empty.
        status = replace(status, etcd_members=tuple(sorted(str(m.etcd_member) for m in machines)))
    known = [status.versions, *(cluster.fleet.config_of(each).versions for each in machines)]
    return status.with_versions(
        {
            name: max((each[name] for each in known), key=release_numbers)
            for name in _NEVER_DOWNGRADED
        }
    )
