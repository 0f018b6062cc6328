"""Stop a cluster and start it again, on a cloud that can."""

from __future__ import annotations

from kubewright.clouds.cloud import Stoppable
from kubewright.clouds.fleet import PermanentHosts
from kubewright.errors import KubewrightError
from kubewright.events import step
from kubewright.lifecycle.context import Context
from kubewright.lifecycle.options import RollOptions
from kubewright.lifecycle.self_managed import backups
from kubewright.lifecycle.self_managed.cluster import SelfManagedCluster
from kubewright.lifecycle.self_managed.etcd import check_record
from kubewright.lifecycle.self_managed.reconcile import converge


def is_running(context: Context, name: str) -> bool:
    return _stoppable(SelfManagedCluster.applied(context, name)).is_running()


def stop(context: Context, name: str) -> None:
    cloud = _stoppable(cluster := SelfManagedCluster.applied(context, name))
    with cluster.store.lock("stop"), step(context.listener, f"Stopping {name}"):
        cloud.stop()
        backups.collect(cluster)


def start(context: Context, name: str) -> None:
    """Start the cluster as it was last applied. Edits to the stored spec stay pending."""
    _stoppable(cluster := SelfManagedCluster.applied(context, name))
    cluster.cloud.prepare()
    with cluster.store.lock("start") as lease:
        check_record(cluster := SelfManagedCluster.applied(context, name))
        converge(cluster, lease.check, RollOptions(machines=()))


def _stoppable(cluster: SelfManagedCluster) -> Stoppable:
    if not isinstance(cloud := cluster.cloud, Stoppable):
        raise KubewrightError(
            f"{cloud.title} cannot stop or start a cluster.",
            fix="Shut its hosts down. They rejoin when they boot."
            if isinstance(cloud.fleet, PermanentHosts)
            else "To save its cost, set its worker groups' sizes to 0.",
        )
    return cloud
