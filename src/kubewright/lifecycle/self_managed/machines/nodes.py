"""Keep the Node objects in step with the machines, in the ways that a kubelet cannot."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime

from kubewright.clouds.fleet import Machine
from kubewright.graph.plan import Action, Change, Difference
from kubewright.kube.client import Object
from kubewright.kube.drain import (
    DRAINING,
    NEEDS_UPDATE,
    SCHEDULED_FOR_UPDATE,
    forget_node,
    set_tainted,
    uncordon,
)
from kubewright.kube.health import NODES
from kubewright.lifecycle.self_managed.cluster import SelfManagedCluster
from kubewright.lifecycle.self_managed.machines.groups import group_work
from kubewright.node.config.labels import GROUP_LABEL

_CORDON = Difference("unschedulable", True, False)
_TAINT = Difference(f"taints.{SCHEDULED_FOR_UPDATE['key']}", SCHEDULED_FOR_UPDATE["effect"], None)


def our_nodes(cluster: SelfManagedCluster, group: str | None = None) -> dict[str, Object]:
    selector = f"{GROUP_LABEL}={group}" if group else GROUP_LABEL
    found = cluster.client.find(NODES, labelSelector=selector)
    return {node["metadata"]["name"]: node for node in found}


def flags(
    cluster: SelfManagedCluster,
    machines: Iterable[Machine],
    nodes: Mapping[str, Object],
    now: datetime,
) -> dict[str, str]:
    """Return the machines that must be replaced for a reason that only the API knows, with the
    reason.
    """
    found = {}
    for machine in machines:
        node = nodes.get(machine.name)
        if node and NEEDS_UPDATE in node["metadata"].get("annotations", {}):
            found[machine.name] = f"its Node is annotated {NEEDS_UPDATE}"
        # A kubelet whose Node was deleted never registers again.
        elif not node and machine.booted and now - machine.booted > cluster.fleet.join_time:
            found[machine.name] = "it has no Node"
    return found


def plan_nodes(
    cluster: SelfManagedCluster, machines: Sequence[Machine], nodes: Mapping[str, Object]
) -> list[Change]:
    gone = nodes.keys() - {machine.name for machine in machines}
    changes = [Change(Action.DELETE, "Node", name) for name in sorted(gone)]
    flagged = flags(cluster, machines, nodes, cluster.context.clock.now())
    for work in group_work(cluster, machines, flagged):
        for machine in work.current:
            node = nodes.get(machine.name)
            if node and (found := _differences(cluster, machine, node)):
                changes.append(Change(Action.UPDATE, "Node", machine.name, tuple(found)))
    return changes


def settle_nodes(cluster: SelfManagedCluster, nodes: Mapping[str, Object]) -> None:
    # Listed after the nodes, so that none is taken for gone because its machine is new.
    machines = cluster.fleet.machines()
    by_name = {machine.name: machine for machine in machines}
    for change in plan_nodes(cluster, machines, nodes):
        if change.action is Action.DELETE:
            forget_node(cluster.client, change.name)
        else:
            settle_node(cluster, by_name[change.name], nodes[change.name])


def settle_node(cluster: SelfManagedCluster, machine: Machine, node: Object) -> None:
    found = _differences(cluster, machine, node)
    if _CORDON in found:
        uncordon(cluster.client, node)
    if _TAINT in found:
        set_tainted(cluster.client, machine.name, False)
    others = (each for each in found if each not in (_CORDON, _TAINT))
    if labels := {each.field.removeprefix("labels."): each.new for each in others}:
        cluster.client.patch(f"{NODES}/{machine.name}", {"metadata": {"labels": labels}})


def _differences(cluster: SelfManagedCluster, machine: Machine, node: Object) -> list[Difference]:
    metadata = node["metadata"]
    found = [
        Difference(f"labels.{label}", metadata["labels"].get(label), value)
        for label, value in sorted(cluster.fleet.configs[machine.group].labels.items())
        if metadata["labels"].get(label) != value
    ]
    # A roll was cut short, and the machine is to stay after all.
    if DRAINING in metadata.get("annotations", {}):
        found.append(_CORDON)
    if SCHEDULED_FOR_UPDATE in node["spec"].get("taints", ()):
        found.append(_TAINT)
    return found
