"""Restore a cluster from a backup.

Every machine is replaced or restarted, because whatever watched the old data holds revisions that
the restored data has not reached. So a restore is the same whether or not anything still runs.
"""

from __future__ import annotations

import secrets
from dataclasses import replace
from datetime import datetime
from itertools import groupby

from kubewright.clock import finish
from kubewright.errors import KubewrightError
from kubewright.events import Notice
from kubewright.graph.plan import Action, Change, Difference, Disruption, Plan
from kubewright.lifecycle.context import Context
from kubewright.lifecycle.options import RollOptions
from kubewright.lifecycle.self_managed import etcd
from kubewright.lifecycle.self_managed.backups import back_up, find_backup
from kubewright.lifecycle.self_managed.cluster import SelfManagedCluster
from kubewright.lifecycle.self_managed.machines.changes import counted, roll_terms
from kubewright.lifecycle.self_managed.machines.waits import Waits
from kubewright.lifecycle.self_managed.reconcile import converge
from kubewright.lifecycle.self_managed.reencryption import rewrite_encrypted
from kubewright.node.config.etcd import members
from kubewright.spec.versions import minor
from kubewright.store.backups import Backup

_REVISIONS_PER_SECOND = 100_000
# In case this computer's clock is behind the one that restored last.
_LEAST_STEP = 10**9


def plan_restore(context: Context, name: str, backup_name: str) -> Plan:
    cluster = SelfManagedCluster.applied(context, name).startable()
    backup = _usable(cluster, backup_name)
    effect = f"discards every change since {backup.taken:%Y-%m-%d %H:%M:%S} UTC"
    found = (Difference("backup", None, backup.name),)
    changes = [Change(Action.REPLACE, "Data", "etcd", found, Disruption.DESTROYS_DATA, effect)]
    for group, machines in groupby(cluster.fleet.machines(), lambda machine: machine.group):
        action, harm, verb = roll_terms(cluster, in_place="restarts")
        effect = f"{verb} {counted(list(machines))}; all at once"
        changes.append(Change(action, "Machines", group, (), harm, effect))
    return Plan(name, tuple(changes))


def restore(context: Context, name: str, backup_name: str) -> None:
    SelfManagedCluster.applied(context, name).startable().cloud.prepare()
    with context.state.cluster(name).lock("restore") as lease:
        cluster = SelfManagedCluster.applied(context, name)
        backup = _usable(cluster, backup_name)
        if any(machine.serving for machine in cluster.fleet.machines()):
            _save_what_is_there(cluster)
        retired = tuple(
            sorted(set(backup.encryption_keys) - {cluster.keyring.encryption_keys[0][0]})
        )
        cluster = cluster.update_status(
            lambda status: replace(
                status,
                etcd_epoch=secrets.token_hex(4),
                etcd_initial_members=tuple(members(cluster.manifest)),
                etcd_members=(),
                etcd_restore_backup=backup.path,
                etcd_restore_revision=next_revision(
                    status.etcd_restore_revision, context.clock.now()
                ),
                restoring=True,
                etcd_keys=retired,
            )
        )
        # From here on, any apply finishes the restore.
        converge(cluster, lease.check, RollOptions())
        if retired:
            cluster = SelfManagedCluster.applied(context, name)
            finish(rewrite_encrypted(cluster, Waits(cluster, RollOptions().timeout)), context.clock)


def next_revision(last: int, now: datetime) -> int:
    """Return a revision above any that a client has seen, whichever backups were restored before.

    It follows the time, which outruns etcd's writes and outlives a deleted cluster's record.
    """
    return max(int(now.timestamp()) * _REVISIONS_PER_SECOND, last + _LEAST_STEP)


def _save_what_is_there(cluster: SelfManagedCluster) -> None:
    try:
        text = f"The backup {back_up(cluster, 'before-restore').name} undoes this restore."
        cluster.context.listener(Notice(text))
    except KubewrightError as error:
        cluster.context.listener(Notice(error.message, warning=True))


def _usable(cluster: SelfManagedCluster, backup_name: str) -> Backup:
    """Return the backup, after checking all of it before any machine is removed for it."""
    backup = find_backup(cluster.context, cluster.manifest.name, backup_name)
    cluster.check_can_launch(cluster.manifest.node_groups)
    etcd.check_record(cluster)
    running = cluster.status.kubernetes
    if minor(backup.kubernetes) > minor(running):
        raise KubewrightError(
            f"The backup {backup.name} is of Kubernetes {backup.kubernetes}, newer than {running}.",
            fix="Upgrade the cluster first, or choose an older backup.",
        )
    if not set(backup.encryption_keys) <= dict(cluster.keyring.encryption_keys).keys():
        raise KubewrightError(
            f"The backup {backup.name} is encrypted with a key that this cluster lacks.",
            fix="Make the cluster again with the keys/ that it was taken under.",
        )
    cluster.store.backups().verify(backup, dict(cluster.keyring.encryption_keys))
    return backup
