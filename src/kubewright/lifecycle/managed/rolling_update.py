"""Give a managed cluster's pools the control plane's version and the newest node image."""

from __future__ import annotations

from collections.abc import Callable

from kubewright.clouds.managed import preflight, steps
from kubewright.clouds.managed.observation import ObservedState
from kubewright.errors import KubewrightError, NotFound
from kubewright.graph.plan import Plan
from kubewright.lifecycle.managed.changes import operations
from kubewright.lifecycle.managed.cluster import ManagedCluster
from kubewright.lifecycle.managed.nodes import with_losses
from kubewright.lifecycle.options import RollOptions


def plan(cluster: ManagedCluster, options: RollOptions) -> Plan:
    cloud = cluster.cloud
    if options.force or options.confirm or options.machines:
        raise KubewrightError(
            f"{cloud.title} replaces a pool's nodes by itself, and only for a newer image.",
            fix="Leave out --force and --interactive.",
        )
    if options.groups is not None and cloud.updates_pools_together:
        message = f"{cloud.title} updates all pools together."
        raise KubewrightError(message, fix="Leave out --instance-group.")
    observed = cluster.observe()
    due = _due(cluster, options, observed)
    if options.cloud_only or not due:
        changes = [step.change for step in due]
    else:
        changes = with_losses(cluster, due, observed.pools)
    return Plan(cluster.manifest.name, tuple(changes))


def roll(cluster: ManagedCluster, options: RollOptions, check_lock: Callable[[], None]) -> None:
    operations(cluster, check_lock).run(lambda observed: _due(cluster, options, observed))


def _due(
    cluster: ManagedCluster, options: RollOptions, observed: ObservedState
) -> list[steps.Step]:
    cloud = cluster.cloud
    if (live := observed.cluster) is None:
        name = cluster.manifest.name
        raise NotFound(f"{cloud.title} does not have the cluster {name}.", fix="Build it first.")
    chosen = options.groups
    pools = [each for each in observed.pools if chosen is None or cloud.group_of(each) in chosen]
    due = [*steps.pool_upgrades(cloud, live, pools), *steps.image_updates(cloud, live, pools)]
    preflight.check_can_change(cloud, observed, due)
    return due
