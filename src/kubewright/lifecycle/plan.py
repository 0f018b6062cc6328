"""What an apply would change. Planning writes nothing."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace

from kubewright.clouds.protocol import Machine
from kubewright.errors import InvalidInput, TemporaryError
from kubewright.graph.diff import diff
from kubewright.graph.plan import Action, Change, Difference, Disruption, Plan
from kubewright.kube.client import Untrusted
from kubewright.lifecycle.certificates import plan_renewal
from kubewright.lifecycle.cluster import CLEARING, Cluster
from kubewright.lifecycle.context import Context
from kubewright.lifecycle.etcd import data_loss
from kubewright.lifecycle.groups import GroupWork, bastion_work, group_work
from kubewright.lifecycle.managed import changes as managed
from kubewright.lifecycle.nodes import flags, our_nodes, plan_nodes
from kubewright.lifecycle.records import check_upgrade
from kubewright.lifecycle.roll.options import RollOptions
from kubewright.lifecycle.spec_changes import spec_changes
from kubewright.lifecycle.upgrade import removed_apis, upgrade_is_ahead
from kubewright.node.differences import config_differences
from kubewright.node.etcd import members
from kubewright.services.plan import plan_services
from kubewright.spec.document import Document

RESTORE_ADVICE = "Choose one of `kubewright backup list`, and run `kubewright backup restore`."
_MOST_NAMES = 10


def plan(
    context: Context,
    name: str,
    documents: Sequence[Document] | None = None,
    *,
    cloud_only: bool = False,
) -> Plan:
    """The changes that `documents`, or else the stored spec, ask for."""
    cluster = Cluster.wanted(context, name, documents)
    return plan_cluster(
        cluster if documents is None else cluster.rendering(), cloud_only=cloud_only
    )


def plan_cluster(cluster: Cluster, *, cloud_only: bool = False) -> Plan:
    """`cloud_only` leaves out a managed cluster's services, which need its API."""
    stored = cluster.record.documents if cluster.record else []
    in_spec = spec_changes(stored, cluster.manifest.documents())
    warnings = [str(warning) for warning in cluster.manifest.warnings]
    if cluster.is_managed:
        found = managed.plan(cluster, cloud_only=cloud_only)
        return replace(
            found, changes=(*in_spec, *found.changes), warnings=(*warnings, *found.warnings)
        )
    with ThreadPoolExecutor(1) as beside:
        listing = beside.submit(cluster.fleet.machines)
        in_cloud = diff(graph := cluster.cloud.graph())
    check_skew(cluster, machines := listing.result())
    cluster.cloud.check(graph, in_cloud)
    changes = in_spec + in_cloud
    if loss := data_loss(cluster, machines, changes):
        warnings.append(f"{loss} {RESTORE_ADVICE}")
    if cluster.pins.get(CLEARING):
        effect = "finishes a restore"
        changes.append(Change(Action.REPLACE, "Data", "etcd", (), Disruption.DESTROYS_DATA, effect))
    seen = _look(cluster, machines, with_services=True)
    changes += plan_renewal(cluster, machines)
    changes += _machine_changes(cluster, machines, seen.flags, RollOptions()) + seen.changes
    return Plan(cluster.manifest.name, tuple(changes), (*warnings, *seen.warnings), seen.unobserved)


def plan_machines(cluster: Cluster, options: RollOptions) -> Plan:
    """Only what a roll with these options would do to machines."""
    machines = cluster.fleet.machines()
    seen = _Seen() if options.cloud_only else _look(cluster, machines, with_services=False)
    forced = {
        each.name: "asked for" for each in machines if options.force and options.selects(each)
    }
    changes = _machine_changes(cluster, machines, seen.flags | forced, options)
    return Plan(cluster.manifest.name, tuple(changes), tuple(seen.warnings), seen.unobserved)


@dataclass
class _Seen:
    """What the API has to add."""

    flags: dict[str, str] = field(default_factory=dict)
    changes: list[Change] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    unobserved: str = ""


def _look(cluster: Cluster, machines: Sequence[Machine], *, with_services: bool) -> _Seen:
    seen = _Seen()
    try:
        if machines:
            nodes = our_nodes(cluster)
            seen.flags = flags(cluster, machines, nodes, cluster.context.clock.now())
            seen.changes += plan_nodes(cluster, machines, nodes)
            if upgrade_is_ahead(cluster, machines):
                seen.warnings += removed_apis(cluster, machines)
        if with_services:
            site = cluster.site(running=bool(machines))
            changes, warnings = plan_services(site, cluster.client if machines else None)
            seen.changes += changes
            seen.warnings += warnings
        return seen
    except (TemporaryError, Untrusted) as error:
        unobserved = f"Nodes and services were not compared: {error.message}."
        return _Seen(warnings=[unobserved], unobserved=unobserved)


def removal(group: str, machines: Sequence[Machine]) -> Change:
    effect = f"removes {counted(machines)}"
    return Change(Action.DELETE, "Machines", group, (), Disruption.REMOVES_MACHINES, effect)


def _machine_changes(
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


def check_skew(cluster: Cluster, machines: Sequence[Machine]) -> None:
    """An upgrade that was cut short leaves machines behind the recorded version."""
    for machine in {machine.digest: machine for machine in machines}.values():
        running = cluster.fleet.config_of(machine).versions["kubernetes"]
        if problems := check_upgrade(cluster.manifest, running, cluster.pins["kubernetes"]):
            raise InvalidInput(problems)


def counted(machines: Sequence[Machine]) -> str:
    names = [machine.name for machine in machines]
    shown = ", ".join(names[:_MOST_NAMES]) + (" and more" if len(names) > _MOST_NAMES else "")
    noun = "machine" if len(names) == 1 else "machines"
    return f"{len(names)} {noun} of group {machines[0].group}: {shown}"
