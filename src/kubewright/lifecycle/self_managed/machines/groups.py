"""Sort each group's machines into current, outdated, surplus and missing ones."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass

from kubewright.clouds.fleet import HasBastions, HasWarmPools, Launch, Machine
from kubewright.lifecycle.options import RollOptions
from kubewright.lifecycle.self_managed.cluster import SelfManagedCluster
from kubewright.node.config.etcd import members
from kubewright.spec.model.group import InstanceGroupSpec
from kubewright.spec.model.roles import Role

_IsCurrent = Callable[[Machine], bool]


@dataclass(frozen=True)
class GroupWork:
    name: str
    control_plane: bool
    current: list[Machine]
    outdated: list[Machine]
    surplus: list[Machine]
    missing: list[Launch]
    api_server: bool = False
    """Whether its machines run an API server without etcd."""
    karpenter: bool = False
    """Whether Karpenter decides its size, and launches its machines."""

    @property
    def size(self) -> int:
        return len(self.current) + len(self.outdated) + len(self.missing)


def group_work(
    cluster: SelfManagedCluster, machines: Sequence[Machine], flagged: Collection[str] = ()
) -> list[GroupWork]:
    """Return the work for each group. `flagged` machines are outdated, whatever they run."""
    owners, groups = members(cluster.manifest), cluster.manifest.node_groups
    by_group: dict[str, list[Machine]] = {name: [] for name in groups}
    for machine in machines:
        by_group.setdefault(owners.get(machine.etcd_member or "", machine.group), []).append(
            machine
        )

    def is_current(machine: Machine) -> bool:
        moved = owners.get(machine.etcd_member or "", machine.group) != machine.group
        return cluster.is_current(machine) and not moved and machine.name not in flagged

    return [
        _work(name, groups.get(name), by_group[name], owners, is_current)
        for name in sorted(by_group)
    ]


def bastion_work(cluster: SelfManagedCluster, force: bool) -> list[GroupWork]:
    """Return the outdated bastions. Their autoscaling groups add and remove them."""
    outdated: dict[str, list[Machine]] = {}
    bastions = cluster.fleet.bastions() if isinstance(cluster.fleet, HasBastions) else []
    for machine in bastions:
        if machine.group in cluster.manifest.groups and (force or not cluster.is_current(machine)):
            outdated.setdefault(machine.group, []).append(machine)
    return [GroupWork(name, False, [], found, [], []) for name, found in outdated.items()]


def outdated_warmed(cluster: SelfManagedCluster, options: RollOptions) -> dict[str, list[Machine]]:
    """Return, by group, the machines of warm pools that would enter service outdated."""
    found: dict[str, list[Machine]] = {}
    fleet = cluster.fleet
    for machine in filter(
        options.selects, fleet.warmed() if isinstance(fleet, HasWarmPools) else ()
    ):
        group = cluster.manifest.groups.get(machine.group)
        stays = group and cluster.manifest.cluster.warm_pool_of(group)
        if stays and (options.force or not cluster.is_current(machine)):
            found.setdefault(machine.group, []).append(machine)
    return found


def _work(
    name: str,
    group: InstanceGroupSpec | None,
    machines: list[Machine],
    owners: Mapping[str, str],
    is_current: _IsCurrent,
) -> GroupWork:
    if group is None:
        return GroupWork(
            name, machines[0].control_plane, [], [], machines, [], machines[0].api_server
        )
    control_plane = group.role is Role.CONTROL_PLANE
    if control_plane:
        kept = [machine for machine in machines if machine.etcd_member in owners]
        held = {machine.etcd_member for machine in kept}
        lacking = [one for one in owners if owners[one] == name and one not in held]
        missing = [Launch(name, one, host=one if group.hosts else None) for one in lacking]
    elif group.names_hosts:
        kept = [machine for machine in machines if machine.name in group.hosts]
        absent = group.hosts.keys() - {machine.name for machine in kept}
        missing = [Launch(name, host=one) for one in sorted(absent)]
    elif group.uses_karpenter:
        kept, missing = machines, []
    else:
        counted = _without_doubles(machines, is_current)
        # Within its bounds, a group keeps the size that it has.
        size = min(max(len(counted), group.minimum), group.maximum)
        kept = sorted(counted, key=lambda machine: not is_current(machine))[:size]
        missing = [Launch(name)] * (size - len(kept))
    names = {machine.name for machine in kept}
    return GroupWork(
        name,
        control_plane,
        current=[machine for machine in kept if is_current(machine)],
        outdated=[machine for machine in kept if not is_current(machine)],
        surplus=[machine for machine in machines if machine.name not in names],
        missing=missing,
        api_server=group.role is Role.API_SERVER,
        karpenter=group.uses_karpenter,
    )


def _without_doubles(machines: list[Machine], is_current: _IsCurrent) -> list[Machine]:
    """Count a machine and its replacement as one. An interrupted roll leaves both running."""
    names = {machine.name for machine in machines}
    doubles = {
        machine.replaces if is_current(machine) else machine.name
        for machine in machines
        if machine.replaces in names
    }
    return [machine for machine in machines if machine.name not in doubles]
