"""Describe what a roll would do to each group's machines, as the changes of a plan."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from kubewright.clouds.fleet import Machine
from kubewright.graph.plan import WILL_BE_REPLACED, Action, Change, DataLoss, Difference, Disruption
from kubewright.lifecycle.options import RollOptions
from kubewright.lifecycle.self_managed.cluster import SelfManagedCluster
from kubewright.lifecycle.self_managed.machines.groups import (
    GroupWork,
    bastion_work,
    group_work,
    outdated_warmed,
)
from kubewright.lifecycle.workloads.local_volumes import LocalVolumes
from kubewright.node.config.differences import config_differences
from kubewright.node.config.etcd import members

_MOST_NAMES = 10
REQUESTED = "as requested"


def machine_changes(
    cluster: SelfManagedCluster,
    machines: Sequence[Machine],
    flagged: Mapping[str, str],
    options: RollOptions,
) -> list[Change]:
    warmed = [
        Change(Action.REPLACE, "WarmedMachines", name, effect=f"replaces {counted(found)}")
        for name, found in outdated_warmed(cluster, options).items()
    ]
    return warmed + [
        change
        for work in (*bastion_work(cluster, options.force), *group_work(cluster, machines, flagged))
        if options.covers(work.name)
        for change in _group_changes(cluster, work, flagged, options)
    ]


def roll_terms(cluster: SelfManagedCluster, *, in_place: str) -> tuple[Action, Disruption, str]:
    """Return how a plan names a roll of machines. `in_place` is the verb for permanent hosts."""
    if cluster.updates_in_place:
        return Action.UPDATE, Disruption.RESTARTS_SERVICE, in_place
    return Action.REPLACE, Disruption.REPLACES_MACHINES, "replaces"


def _group_changes(
    cluster: SelfManagedCluster, work: GroupWork, flagged: Mapping[str, str], options: RollOptions
) -> Iterator[Change]:
    existing = len(work.current) + len(work.outdated) + len(work.surplus)
    count = (Difference("count", existing, work.size),)
    if work.missing:
        yield Change(Action.CREATE, "Machines", work.name, count)
    if stopped := [
        machine for machine in work.current if not (machine.booted or machine.unreachable)
    ]:
        found = (Difference("running", False, True),)
        yield Change(
            Action.UPDATE, "Machines", work.name, found, effect=f"starts {counted(stopped)}"
        )
    if any(machine.deregistered for machine in work.current):
        yield Change(
            Action.UPDATE, "Machines", work.name, (Difference("inLoadBalancer", False, True),)
        )
    if outdated := list(filter(options.selects, work.outdated)):
        action, harm, verb = roll_terms(cluster, in_place="drains and restarts")
        effect = f"{verb} {counted(outdated)}"
        if work.control_plane and len(members(cluster.manifest)) == 1:
            effect += "; the API is down meanwhile"
        reasons = tuple(_reasons(cluster, work.name, outdated, flagged))
        yield Change(action, "Machines", work.name, reasons, harm, effect)
    if work.surplus:
        yield replace(removal(work.name, work.surplus), differences=count)


def _reasons(
    cluster: SelfManagedCluster, group: str, machines: Sequence[Machine], flagged: Mapping[str, str]
) -> Iterator[Difference]:
    found: list[Difference] = []
    for machine in {machine.digest: machine for machine in machines}.values():
        new = config_differences(cluster.fleet.config_of(machine), cluster.fleet.configs[group])
        found += [each for each in new if each not in found]
    yield from found
    if any(machine.keys not in ("", cluster.keyring.stamp) for machine in machines):
        yield Difference("CAs and keys", "earlier", "current")
    for machine in machines[:_MOST_NAMES]:
        reason = flagged.get(machine.name)
        if machine.diskless:
            reason = "its etcd disk is lost"
        elif machine.detached:
            reason = "it was detached from its group"
        elif machine.unlisted_type:
            reason = f"its group no longer lists {machine.machine_type}"
        if reason:
            yield Difference(machine.name, reason, WILL_BE_REPLACED)


def removal(group: str, machines: Sequence[Machine]) -> Change:
    effect = f"removes {counted(machines)}"
    return Change(Action.DELETE, "Machines", group, (), Disruption.REMOVES_MACHINES, effect)


def counted(machines: Sequence[Machine]) -> str:
    names = [machine.name for machine in machines]
    shown = ", ".join(names[:_MOST_NAMES]) + (" and more" if len(names) > _MOST_NAMES else "")
    noun = "machine" if len(names) == 1 else "machines"
    return f"{len(names)} {noun} of group {machines[0].group}: {shown}"


def roll_losses(
    cluster: SelfManagedCluster,
    machines: Sequence[Machine],
    flagged: Collection[str],
    options: RollOptions,
) -> dict[tuple[Action, str], DataLoss]:
    """Return what a roll destroys, by the group and what is done to its machines."""
    volumes, losses = LocalVolumes(cluster.client), {}
    for work in group_work(cluster, machines, flagged):
        outdated = [] if cluster.updates_in_place else list(filter(options.selects, work.outdated))
        for action, going in ((Action.REPLACE, outdated), (Action.DELETE, work.surplus)):
            names = [machine.name for machine in going if options.covers(work.name)]
            if loss := volumes.loss(work.name, names):
                losses[action, work.name] = loss
    return losses
