"""Take and list backups of etcd."""

from __future__ import annotations

from kubewright.errors import KubewrightError, NotFound, TemporaryError
from kubewright.events import Notice, step
from kubewright.lifecycle.context import Context
from kubewright.lifecycle.self_managed import etcd
from kubewright.lifecycle.self_managed.cluster import SelfManagedCluster
from kubewright.node.config.etcd import cluster_names
from kubewright.store.backups import Backup, Damaged
from kubewright.store.cluster import BACKUPS


def create_backup(context: Context, name: str) -> Backup:
    return back_up(SelfManagedCluster.applied(context, name), "manual")


def list_backups(context: Context, name: str) -> list[Backup]:
    """Return the backups, the oldest first. Those that were kept outlive their cluster."""
    backups, found = context.state.cluster(name).backups(), list[Backup]()
    for path in _paths(context, name):
        try:
            found += filter(None, [backups.find(path)])
        except Damaged as error:
            # The others are needed most when something has gone wrong.
            context.listener(Notice(error.message, warning=True))
    return found


def find_backup(context: Context, name: str, backup: str) -> Backup:
    paths = {path.partition("/")[2]: path for path in _paths(context, name)}
    if backup in paths and (found := context.state.cluster(name).backups().find(paths[backup])):
        return found
    newest = f"The newest is {list(paths)[-1]}." if paths else "It has none."
    raise NotFound(f"Cluster {name} has no backup {backup}.", fix=newest)


def _paths(context: Context, name: str) -> list[str]:
    store = context.state.cluster(name)
    record = store.find()
    if record and record.applied:
        collect(SelfManagedCluster.applied(context, name))
    if not (paths := context.state.cluster(name).backups().paths()):
        # Raises if there is no such cluster either.
        store.read()
    return paths


def back_up(cluster: SelfManagedCluster, reason: str) -> Backup:
    with step(cluster.context.listener, "Backing up etcd"):
        try:
            path = etcd.ask_any(cluster, lambda manager: manager.backup(reason))
        except TemporaryError as error:
            raise KubewrightError(
                f"etcd could not be backed up: {error.message}",
                fix=f"See `kubewright validate cluster {cluster.manifest.name}`.",
            ) from error
        collect(cluster)
    backup = find_backup(cluster.context, cluster.manifest.name, path.partition("/")[2])
    if "events" in cluster_names(cluster.manifest.cluster) and "events" not in backup.snapshots:
        text = f"The backup {backup.name} has no Events: the etcd cluster events gave no snapshot."
        cluster.context.listener(Notice(text, warning=True))
    return backup


def collect(cluster: SelfManagedCluster) -> None:
    """Fetch what machines that cannot reach the store have kept for it."""
    if cluster.fleet.backups_url == f"{cluster.store.url}/{BACKUPS}":
        return
    theirs, ours = cluster.machine_backups, cluster.store.backups()
    if (settings := theirs.settings()) is None:
        return
    if new := set(theirs.paths(settings.cluster)) - set(ours.paths(settings.cluster)):
        for path in sorted(new):
            theirs.copy(path, ours)
        ours.prune(settings, cluster.context.clock.now())


def hand_over(cluster: SelfManagedCluster, path: str) -> None:
    """Copy a backup to where the machines can read it, for a restore."""
    if not cluster.machine_backups.find(path):
        cluster.store.backups().copy(path, cluster.machine_backups)
