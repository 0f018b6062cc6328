"""Derive the operations that are still due, in their order, from the observed state."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from kubewright.clouds.managed.cloud import (
    ManagedCloud,
    RemovesNamedNodes,
    UpgradesAddOns,
    UpgradesPools,
)
from kubewright.clouds.managed.model import (
    LiveCluster,
    LivePool,
    Operation,
    Pool,
    Setting,
    Settings,
)
from kubewright.clouds.managed.observation import ObservedState, with_retries
from kubewright.clouds.managed.settings import present, truthy
from kubewright.graph.plan import Action, Change, Difference, Disruption, Risk, differences
from kubewright.graph.values import Content
from kubewright.spec.versions import minor, minor_text

CONTROL_PLANE, POOL, ADD_ON = "ControlPlane", "Pool", "AddOn"
VERSION, IMAGE = "kubernetesVersion", "nodeImage"
PROTECTION = "deletionProtection"
_STATUS = "status"
_ADD_ON_VERSION = r"\w+\.addOns\.[^.]+\.version"


@dataclass(frozen=True)
class Shrink:
    """A resize for which we choose the nodes that go, and drain them."""

    pool: LivePool
    size: int
    start: Callable[[Sequence[str]], Operation]
    """Takes the provider IDs of the drained nodes."""


@dataclass(frozen=True)
class Step:
    change: Change
    start: Callable[[], Operation] | None = None
    """None for the creation of the cluster, and for what has to wait for an earlier step."""
    group: str | None = None
    makes: Pool | None = None
    retires: LivePool | None = None
    successor: LivePool | None = None
    shrinks: Shrink | None = None

    @property
    def is_beyond_terraform(self) -> bool:
        """Whether generated code ignores this change: versions and sizes, which the cloud moves
        too.
        """
        # An add-on's version is among them, because it can follow only an upgrade.
        found = {re.sub(_ADD_ON_VERSION, "version", d.field) for d in self.change.differences}
        ignored = {VERSION, IMAGE, _STATUS, "version", "size", "minSize", "maxSize"}
        return self.change.action is Action.UPDATE and found <= ignored


def least_version(cloud: ManagedCloud) -> str | None:
    """Return the minor version that the cluster must have at least.

    The cloud may move it further.
    """
    asked = cloud.manifest.cluster.kubernetes_version or cloud.managed_status.upgrade_to
    return minor_text(asked) if asked else None


def following_version(cloud: ManagedCloud, live: LiveCluster) -> str | None:
    """Return the minor version that pools and add-ons move to, during an upgrade of ours."""
    if (least := least_version(cloud)) and minor(live.version) < minor(least):
        return least
    return minor_text(live.version) if cloud.managed_status.updates_due else None


def steps(cloud: ManagedCloud, observed: ObservedState) -> list[Step]:
    if (live := observed.cluster) is None:
        desired = cloud.desired | {VERSION: cloud.manifest.cluster.kubernetes_version}
        creation = Change(
            Action.CREATE, CONTROL_PLANE, cloud.manifest.name, _listed(cloud, desired)
        )
        creation = replace(creation, exposure=_exposure(cloud, None, desired))
        return [Step(creation), *(Step(_creation(cloud, p), makes=p) for p in cloud.desired_pools)]
    members: dict[str | None, list[LivePool]] = {}
    for pool in observed.pools:
        members.setdefault(cloud.group_of(pool), []).append(pool)
    current = {
        want.group: next((p for p in members.get(want.group, ()) if _serves(cloud, p, want)), None)
        for want in cloud.desired_pools
    }
    serving = [pool for pool in current.values() if pool]
    changes, following = cluster_changes(cloud, live), following_version(cloud, live)
    late = {k: v for k, v in changes.items() if cloud.cluster_settings[k].after_upgrade}
    due = [
        *_settings(cloud, live, {k: v for k, v in changes.items() if k not in late}),
        *_upgrades(cloud, live, serving, following or least_version(cloud)),
        *_settings(cloud, live, late),
        *(add_on_updates(cloud, live, following) if following else ()),
        *(image_updates(cloud, live, serving) if following == minor_text(live.version) else ()),
        *(
            step
            for want in cloud.desired_pools
            for step in _pool(cloud, live, want, current[want.group], members.get(want.group, []))
        ),
        *(
            _retirement(cloud, live, pool, group)
            for group, pools in members.items()
            if group and group not in current
            for pool in pools
        ),
    ]
    # Last, because a change that is due may be what fixes the failure.
    changed = {(step.change.kind, step.change.name) for step in due}
    again = _retries(cloud, live, serving) if cloud.keeps_failed_requests else ()
    return due + [step for step in again if (step.change.kind, step.change.name) not in changed]


def teardown(cloud: ManagedCloud, observed: ObservedState) -> list[Step]:
    if (live := observed.cluster) is None:
        return []
    pools = [replace(_retirement(cloud, live, pool, None), retires=None) for pool in observed.pools]
    change = Change(Action.DELETE, CONTROL_PLANE, cloud.manifest.name, (), Disruption.DESTROYS_DATA)
    last = Step(change, partial(cloud.delete, live))
    unprotect = _settings(cloud, live, {PROTECTION: False} if live.settings.get(PROTECTION) else {})
    return [*unprotect, *pools, last] if cloud.pools_go_first else [last, *pools]


def cluster_changes(cloud: ManagedCloud, live: LiveCluster) -> Settings:
    return cloud.changed_settings(live.settings, cloud.desired)


def _settings(cloud: ManagedCloud, live: LiveCluster, changes: Settings) -> Iterator[Step]:
    if changes:
        found = _differences(cloud, live.settings, changes)
        change = Change(Action.UPDATE, CONTROL_PLANE, cloud.manifest.name, found)
        change = replace(change, exposure=_exposure(cloud, live.settings, live.settings | changes))
        yield Step(change, partial(cloud.change, live, changes))


def _exposure(cloud: ManagedCloud, old: Settings | None, new: Settings) -> Risk | None:
    def is_open(settings: Settings) -> bool:
        allowed = cloud.canonical("kubernetesApiAccess", settings.get("kubernetesApiAccess") or [])
        return not allowed and not settings.get("privateEndpoint")

    return Risk.OPENS_ACCESS if is_open(new) and not (old and is_open(old)) else None


def is_upgradable(cloud: ManagedCloud, pool: LivePool) -> bool:
    """Return whether the pool's image is left to the cloud, and so can follow the control plane."""
    wanted = cloud.desired_of(pool)
    return bool(wanted) and not (pool.has_own_image or wanted.get("imageVersion"))


def pool_upgrades(cloud: ManagedCloud, live: LiveCluster, pools: list[LivePool]) -> Iterator[Step]:
    """Yield the steps that bring pools to the minor version of the control plane."""
    for pool in (each for each in pools if is_upgradable(cloud, each)):
        if isinstance(cloud, UpgradesPools) and minor(pool.version) < minor(live.version):
            change = _reimaging(pool, VERSION, minor_text(pool.version), minor_text(live.version))
            yield Step(change, partial(cloud.upgrade_pool, live, pool))


def image_updates(cloud: ManagedCloud, live: LiveCluster, pools: list[LivePool]) -> Iterator[Step]:
    """Yield the steps that give the newest image to the pools of the control plane's version."""
    for pool in (each for each in pools if is_upgradable(cloud, each) and not each.status.start):
        level = minor(pool.version) == minor(live.version)
        if level and (images := with_retries(cloud, partial(cloud.newer_image, live, pool))):
            yield Step(_reimaging(pool, IMAGE, *images), partial(cloud.upgrade_image, live, pool))


def add_on_updates(cloud: ManagedCloud, live: LiveCluster, kubernetes: str) -> Iterator[Step]:
    if not isinstance(cloud, UpgradesAddOns):
        return
    newer = with_retries(cloud, partial(cloud.newer_add_ons, live, kubernetes))
    for name, (old, new) in newer.items():
        change = Change(Action.UPDATE, ADD_ON, name, (Difference("version", old, new),))
        yield Step(change, partial(cloud.upgrade_add_on, name, new))


def _upgrades(
    cloud: ManagedCloud, live: LiveCluster, pools: list[LivePool], least: str | None
) -> Iterator[Step]:
    """Yield the upgrades. A pool that trails the control plane catches up before that moves on."""
    if least is None:
        return
    behind = [p for p in pools if minor(p.version) < minor(least) and is_upgradable(cloud, p)]
    yield from pool_upgrades(cloud, live, behind)
    if minor(live.version) < minor(least):
        old, new = minor_text(live.version), f"1.{minor(live.version) + 1}"
        found = (Difference(VERSION, old, new),)
        change = Change(Action.UPDATE, CONTROL_PLANE, cloud.manifest.name, found)
        yield Step(change, partial(cloud.upgrade, live, new))
        yield from (Step(_reimaging(pool, VERSION, old, new)) for pool in behind)


def _reimaging(pool: LivePool, field: str, old: str, new: str) -> Change:
    found, effect = (Difference(field, old, new),), "replaces its machines"
    return Change(Action.UPDATE, POOL, pool.name, found, Disruption.REPLACES_MACHINES, effect)


def _retries(cloud: ManagedCloud, live: LiveCluster, pools: list[LivePool]) -> Iterator[Step]:
    found = (Difference(_STATUS, "failed", "tried again"),)
    for pool in (each for each in pools if each.status.failure):
        effect = "may replace its machines, if what failed was an upgrade"
        change = Change(Action.UPDATE, POOL, pool.name, found, Disruption.REPLACES_MACHINES, effect)
        yield Step(change, partial(cloud.change_pool, live, pool, {}), cloud.group_of(pool))
    if live.status.failure:
        change = Change(Action.UPDATE, CONTROL_PLANE, cloud.manifest.name, found)
        yield Step(change, partial(cloud.change, live, {}))


def _pool(
    cloud: ManagedCloud,
    live: LiveCluster,
    want: Pool,
    current: LivePool | None,
    members: list[LivePool],
) -> Iterator[Step]:
    old = [pool for pool in members if pool is not current and not pool.creation_failed]
    for pool in (each for each in members if each.creation_failed):
        drained = pool if cloud.failed_pools_have_nodes else None
        yield replace(_retirement(cloud, live, pool, want.group), retires=drained)
    if current is None:
        change, new = _creation(cloud, want), want
        if old:
            found = _differences(cloud, old[0].settings, _fixed_changes(cloud, old[0], want))
            effect = f"replaces the machines of group {want.group}: the new pool comes first"
            change = Change(
                Action.REPLACE, POOL, want.group, found, Disruption.REPLACES_MACHINES, effect
            )
            name = cloud.successor_name(want, old[0], [pool.name for pool in members])
            kept = present(old[0].settings)
            edits = cloud.changed_settings(kept, want.settings)
            size = _clamped(old[0].size or 0, want)
            new = Pool(name, want.group, want.settings | kept | edits, size, replaces=old[0])
        yield Step(change, partial(cloud.create_pool, live, new), want.group, makes=new)
    else:
        yield from _adjustment(cloud, live, want, current)
    for pool in old:
        yield replace(_retirement(cloud, live, pool, want.group), successor=current)


def _adjustment(
    cloud: ManagedCloud, live: LiveCluster, want: Pool, pool: LivePool
) -> Iterator[Step]:
    changes = cloud.changed_settings(pool.settings, want.settings)
    harm, shrinks = Disruption.NOTHING, None
    # A stopped pool has no nodes, and gets its own size back when it is started.
    if pool.size is not None and not pool.status.start:
        size = _clamped(pool.size, want)
        if size < pool.size:
            changes["size"], harm = size, Disruption.REMOVES_MACHINES
            if isinstance(cloud, RemovesNamedNodes) and not cloud.drains_when_shrunk(
                pool, size, want.settings
            ):
                shrinks = Shrink(pool, size, partial(cloud.shrink_pool, live, pool, changes))
        elif size > pool.size and cloud.can_grow(pool, size, want.settings):
            changes["size"] = size
    if changes:
        found = _differences(cloud, pool.settings | {"size": pool.size}, changes)
        change = Change(Action.UPDATE, POOL, pool.name, found, harm)
        start = partial(cloud.change_pool, live, pool, changes)
        yield Step(change, start, want.group, shrinks=shrinks)


def _serves(cloud: ManagedCloud, pool: LivePool, want: Pool) -> bool:
    return not pool.creation_failed and not _fixed_changes(cloud, pool, want)


def _fixed_changes(cloud: ManagedCloud, pool: LivePool, want: Pool) -> Settings:
    fixed = {path for path, setting in cloud.pool_settings.items() if setting.fixed}
    asked = {path: value for path, value in want.settings.items() if path in fixed}
    return cloud.changed_settings(pool.settings, asked)


def _retirement(cloud: ManagedCloud, live: LiveCluster, pool: LivePool, group: str | None) -> Step:
    effect = f"removes the machines of pool {pool.name}"
    change = Change(Action.DELETE, POOL, pool.name, (), Disruption.REMOVES_MACHINES, effect)
    return Step(change, partial(cloud.delete_pool, live, pool), group, retires=pool)


def _creation(cloud: ManagedCloud, pool: Pool) -> Change:
    return Change(Action.CREATE, POOL, pool.name, _listed(cloud, pool.settings))


def _clamped(size: int, pool: Pool) -> int:
    return int(min(max(size, pool.settings["minSize"]), pool.settings["maxSize"]))


def _listed(cloud: ManagedCloud, desired: Settings) -> tuple[Difference, ...]:
    return _differences(cloud, {}, truthy(desired))


def _differences(cloud: ManagedCloud, live: Settings, changes: Settings) -> tuple[Difference, ...]:
    def shown(values: Settings) -> Settings:
        found = {path: values.get(path) for path in changes}
        secret = (p for p in found if found[p] and cloud.pool_fields.get(p, Setting()).secret)
        return found | {p: str(Content(json.dumps(found[p], sort_keys=True))) for p in secret}

    return tuple(differences(shown(live), shown(changes)))
