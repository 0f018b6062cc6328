"""Take and list backups of etcd."""

from __future__ import annotations

from contextlib import suppress
from datetime import datetime

from kubewright.errors import KubewrightError, NotFound, TemporaryError
from kubewright.events import Notice, step
from kubewright.lifecycle.context import Context
from kubewright.lifecycle.self_managed import etcd
from kubewright.lifecycle.self_managed.cluster import SelfManagedCluster
from kubewright.node.config.etcd import cluster_names
from kubewright.store.backups import (
    SCHEDULED,
    Backup,
    Backups,
    Damaged,
    EtcdSettings,
    retained,
    taken_at,
)
from kubewright.store.cluster import BACKUPS
from kubewright.store.opening import open_blobs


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
        collect(SelfManagedCluster.applied(context, name), every_one=True)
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
    name = path.partition("/")[2]
    backup = cluster.store.backups().find(path) or find_backup(
        cluster.context, cluster.manifest.name, name
    )
    if "events" in cluster_names(cluster.manifest.cluster) and "events" not in backup.snapshots:
        text = f"The backup {backup.name} has no Events: the etcd cluster events gave no snapshot."
        cluster.context.listener(Notice(text, warning=True))
    return backup


def collect(cluster: SelfManagedCluster, *, every_one: bool = False) -> None:
    """Fetch what machines that cannot reach the store have kept for it.

    Over a network, only the newest scheduled backup is fetched, unless `every_one` is set.
    """
    if cluster.updates_in_place:
        _collect_from_hosts(cluster, every_one)
        return
    if cluster.fleet.backups_url == f"{cluster.store.url}/{BACKUPS}":
        return
    theirs, ours = cluster.machine_backups, cluster.store.backups()
    if (settings := theirs.settings()) is None:
        return
    if new := set(theirs.paths(settings.cluster)) - set(ours.paths(settings.cluster)):
        for path in sorted(new):
            theirs.copy(path, ours)
        ours.prune(settings, cluster.context.clock.now())


def _collect_from_hosts(cluster: SelfManagedCluster, every_one: bool) -> None:
    ours, now = cluster.store.backups(), cluster.context.clock.now()
    if (settings := ours.settings()) is None:
        return
    uploaded = _uploaded(cluster, settings)
    sources = dict.fromkeys(uploaded, _bucket(settings)) if uploaded else {}
    for source in cluster.hosts.own_backups():
        with suppress(TemporaryError):
            sources |= dict.fromkeys(source.paths(settings.cluster), source)
    present = set(ours.paths(settings.cluster))
    wanted = sorted(retained({*sources, *present}, now, settings.retention_days), key=taken_at)
    if not every_one:
        wanted = [each for each in wanted if each == wanted[-1] or not each.endswith(SCHEDULED)]
    if new := [path for path in wanted if path not in present]:
        with step(cluster.context.listener, "Collecting backups"):
            for path in new:
                # A host that has just gone must not keep the others' backups from the store.
                with suppress(TemporaryError):
                    sources[path].copy(path, ours)
        ours.prune(settings, now)


def latest_off_hosts(cluster: SelfManagedCluster, settings: EtcdSettings) -> datetime | None:
    """Return when the newest backup in the store or the bucket was taken, or else etcd formed."""
    stored = cluster.store.backups().latest(settings)
    return stored and max([stored, *map(taken_at, _uploaded(cluster, settings))])


def _bucket(settings: EtcdSettings) -> Backups:
    return Backups(open_blobs(settings.copy_url))


def _uploaded(cluster: SelfManagedCluster, settings: EtcdSettings) -> list[str]:
    try:
        return _bucket(settings).paths(settings.cluster) if settings.copy_url else []
    except KubewrightError as error:
        text = f"The backups in {settings.copy_url} cannot be listed. {error.message}"
        cluster.context.listener(Notice(text, warning=True))
        return []


def hand_over(cluster: SelfManagedCluster, path: str) -> None:
    """Copy a backup to where the machines can read it, for a restore."""
    if not cluster.machine_backups.find(path):
        cluster.store.backups().copy(path, cluster.machine_backups)
