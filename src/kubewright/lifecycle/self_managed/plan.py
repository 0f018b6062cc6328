"""Compare a self-managed cluster's resources, machines, Nodes and services with its spec."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from kubewright.clouds.fleet import HostProblems, Machine
from kubewright.errors import InvalidInput, TemporaryError
from kubewright.graph.diff import diff
from kubewright.graph.plan import Action, Change, DataLoss, Disruption, Plan
from kubewright.kube.client import Object, Untrusted
from kubewright.lifecycle.options import ApplyOptions, RollOptions
from kubewright.lifecycle.self_managed.certificates import plan_renewal
from kubewright.lifecycle.self_managed.cluster import SelfManagedCluster
from kubewright.lifecycle.self_managed.etcd import RESTORE_ADVICE, data_loss, known_members
from kubewright.lifecycle.self_managed.machines.changes import (
    REQUESTED,
    machine_changes,
    roll_losses,
)
from kubewright.lifecycle.self_managed.machines.nodes import flags, our_nodes, plan_nodes
from kubewright.lifecycle.self_managed.version_skew import (
    check_skew,
    removed_apis,
    upgrade_is_ahead,
)
from kubewright.lifecycle.workloads.health_warnings import health_warnings
from kubewright.services.plan import plan_services


def plan_changes(cluster: SelfManagedCluster, options: ApplyOptions) -> Plan:
    """Return all that differs. Outdated machines are listed even if `options` leave them."""
    with ThreadPoolExecutor(1) as beside:
        listing = beside.submit(cluster.fleet.machines)
        changes = diff(graph := cluster.cloud.graph())
    check_skew(cluster, machines := listing.result())
    try:
        cluster.cloud.check(graph, changes)
    except HostProblems as error:
        # A preview that may only read is given no login to the hosts.
        if not cluster.is_read_only:
            raise
        unobserved = f"The hosts were not compared. {error.problems[0]}"
        return Plan(cluster.manifest.name, (), (unobserved,), unobserved)
    warnings = launch_warnings(cluster) + cluster.cloud.warnings()
    if loss := data_loss(cluster, machines, changes):
        warnings.append(f"{loss} {RESTORE_ADVICE}")
    if cluster.status.restoring:
        effect = "finishes a restore"
        changes.append(Change(Action.REPLACE, "Data", "etcd", (), Disruption.DESTROYS_DATA, effect))
    roll = RollOptions(machines=None if options.replaces_machines else ())
    findings = _read_from_api(cluster, machines, roll, with_services=not cluster.is_read_only)
    changes += plan_renewal(cluster, machines)
    changes += findings.marked(machine_changes(cluster, machines, findings.flags, RollOptions()))
    changes += findings.changes
    return Plan(
        cluster.manifest.name, tuple(changes), (*warnings, *findings.warnings), findings.unobserved
    )


def launch_warnings(cluster: SelfManagedCluster) -> list[str]:
    """Name the groups that cannot launch.

    A plan only warns, so that Terraform can still refresh.
    """
    try:
        cluster.check_can_launch(cluster.manifest.groups)
    except InvalidInput as error:
        return list(map(str, error.problems))
    return []


def check_launches(cluster: SelfManagedCluster, plan: Plan) -> None:
    """Refuse a plan that adds or replaces machines which the cloud could not launch."""
    launching = (each for each in plan.changes if each.action in (Action.CREATE, Action.REPLACE))
    cluster.check_can_launch({each.name for each in launching if each.kind == "Machines"})


def plan_machines(cluster: SelfManagedCluster, options: RollOptions) -> Plan:
    """Return what a roll with these options would do to machines, and nothing else."""
    machines = cluster.fleet.machines()
    findings = _ApiFindings() if options.cloud_only else _read_from_api(cluster, machines, options)
    flagged = findings.flags | _forced(machines, options)
    changes = findings.marked(machine_changes(cluster, machines, flagged, options))
    return Plan(
        cluster.manifest.name, tuple(changes), tuple(findings.warnings), findings.unobserved
    )


def _forced(machines: Sequence[Machine], options: RollOptions) -> dict[str, str]:
    return {each.name: REQUESTED for each in machines if options.force and options.selects(each)}


@dataclass
class _ApiFindings:
    """What a plan learns from the Kubernetes API."""

    flags: dict[str, str] = field(default_factory=dict)
    changes: list[Change] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    unobserved: str = ""
    losses: dict[tuple[Action, str], DataLoss] = field(default_factory=dict)

    def marked(self, of_machines: Sequence[Change]) -> list[Change]:
        return [each.losing(self.losses.get((each.action, each.name))) for each in of_machines]


def _read_from_api(
    cluster: SelfManagedCluster,
    machines: Sequence[Machine],
    options: RollOptions,
    *,
    with_services: bool = False,
) -> _ApiFindings:
    findings, left = _ApiFindings(), "Nodes and services" if with_services else "Nodes"
    try:
        if machines:
            nodes = our_nodes(cluster)
            findings.flags = flags(cluster, machines, nodes, cluster.context.clock.now())
            flagged = findings.flags | _forced(machines, options)
            findings.losses = roll_losses(cluster, machines, flagged, options)
            findings.changes += plan_nodes(cluster, machines, nodes)
            if upgrade_is_ahead(cluster, machines):
                findings.warnings += removed_apis(cluster, machines)
            findings.warnings += health_warnings(
                cluster, nodes, _crash_looping(cluster, machines, nodes)
            )
        elif with_services and known_members(cluster):
            # Its etcd disks still hold the objects, so this is not a new cluster.
            raise TemporaryError("the cluster has no machine to serve its API")
        if with_services:
            left = "Services"
            service_set = cluster.service_set(running=bool(machines))
            found = plan_services(
                cluster.manifest.name, service_set, cluster.client if machines else None
            )
            findings.changes += found.changes
            findings.warnings += found.warnings
            findings.unobserved = found.unobserved
    except (TemporaryError, Untrusted) as error:
        findings.unobserved = f"{left} were not compared: {error.message}."
        findings.warnings.append(findings.unobserved)
    return findings


def _crash_looping(
    cluster: SelfManagedCluster, machines: Sequence[Machine], nodes: Mapping[str, Object]
) -> Iterator[str]:
    for machine in (each for each in machines if each.booted):
        for daemon in cluster.fleet.crash_looping(machine, nodes.get(machine.name)):
            yield f"{daemon} is crash-looping on {machine.name}."
