"""What a roll would do to each group's machines, as the changes of a plan."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from kubewright.clouds.protocol import Machine
from kubewright.graph.plan import Action, Change, Difference, Disruption
from kubewright.lifecycle.cluster import Cluster
from kubewright.lifecycle.groups import GroupWork, bastion_work, group_work
from kubewright.lifecycle.roll.options import RollOptions
from kubewright.node.differences import config_differences
from kubewright.node.etcd import members

_MOST_NAMES = 10


def machine_changes(
    cluster: Cluster, machines: Sequence[Machine], flagged: Mapping[str, str], options: RollOptions
) -> list[Change]:
    return [
        change
        for work in (*bastion_work(cluster, options.force), *group_work(cluster, machines, flagged))
        if options.covers(work.name)
        for change in _group_changes(cluster, work, flagged, options)
    ]


def _group_changes(
    cluster: Cluster, work: GroupWork, flagged: Mapping[str, str], options: RollOptions
) -> Iterator[Change]:
    existing = len(work.current) + len(work.outdated) + len(work.surplus)
    count = (Difference("count", existing, work.size),)
    if work.missing:
        yield Change(Action.CREATE, "Machines", work.name, count)
    if stopped := [machine for machine in work.current if not machine.booted]:
        found = (Difference("running", False, True),)
        yield Change(
            Action.UPDATE, "Machines", work.name, found, effect=f"starts {counted(stopped)}"
        )
    if any(machine.withdrawn for machine in work.current):
        yield Change(
            Action.UPDATE, "Machines", work.name, (Difference("inLoadBalancer", False, True),)
        )
    if outdated := list(filter(options.selects, work.outdated)):
        effect = f"replaces {counted(outdated)}"
        if work.control_plane and len(members(cluster.manifest)) == 1:
            effect += "; the API is down meanwhile"
        reasons = tuple(_reasons(cluster, work.name, outdated, flagged))
        yield Change(
            Action.REPLACE, "Machines", work.name, reasons, Disruption.REPLACES_MACHINES, effect
        )
    if work.surplus:
        yield replace(removal(work.name, work.surplus), differences=count)


def _reasons(
    cluster: Cluster, group: str, machines: Sequence[Machine], flagged: Mapping[str, str]
) -> Iterator[Difference]:
    found: list[Difference] = []
    for machine in {machine.digest: machine for machine in machines}.values():
        new = config_differences(cluster.fleet.config_of(machine), cluster.fleet.configs[group])
        found += [each for each in new if each not in found]
    yield from found
    if any(machine.keys not in ("", cluster.keyring.stamp) for machine in machines):
        yield Difference("authorities", "earlier", "current")
    for machine in machines[:_MOST_NAMES]:
        own = "its disk is lost" * machine.diskless or "detached from its group" * machine.detached
        if reason := own or flagged.get(machine.name):
            yield Difference(machine.name, reason, "replaced")


def removal(group: str, machines: Sequence[Machine]) -> Change:
    effect = f"removes {counted(machines)}"
    return Change(Action.DELETE, "Machines", group, (), Disruption.REMOVES_MACHINES, effect)


def counted(machines: Sequence[Machine]) -> str:
    names = [machine.name for machine in machines]
    shown = ", ".join(names[:_MOST_NAMES]) + (" and more" if len(names) > _MOST_NAMES else "")
    noun = "machine" if len(names) == 1 else "machines"
    return f"{len(names)} {noun} of group {machines[0].group}: {shown}"
