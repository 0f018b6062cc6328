"""Keep the Node objects in step with the machines, in the ways that a kubelet cannot."""

from __future__ import annotations

import json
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
from kubewright.node.config.machine import MachineConfig
from kubewright.spec.model.labels import parse_taint

# On a Node that outlives its configurations: the labels and taints that the spec has given it.
_FROM_SPEC = "kubewright/from-spec"
_FROM_SPEC_FIELD = f"annotations.{_FROM_SPEC}"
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
    if any(each.field == _FROM_SPEC_FIELD for each in found):
        _follow_spec(cluster, machine, node)
    if _CORDON in found:
        uncordon(cluster.client, node)
    if _TAINT in found:
        set_tainted(cluster.client, machine.name, False)
    others = (each for each in found if each.field.startswith("labels."))
    if labels := {each.field.removeprefix("labels."): each.new for each in others}:
        cluster.client.patch(f"{NODES}/{machine.name}", {"metadata": {"labels": labels}})


def _differences(cluster: SelfManagedCluster, machine: Machine, node: Object) -> list[Difference]:
    metadata, config = node["metadata"], cluster.fleet.configs[machine.group]
    if cluster.updates_in_place:
        config = cluster.fleet.config_of(machine)
    found = [
        Difference(f"labels.{label}", metadata["labels"].get(label), value)
        for label, value in sorted(config.labels.items())
        if metadata["labels"].get(label) != value
    ]
    recorded = metadata.get("annotations", {}).get(_FROM_SPEC)
    if cluster.updates_in_place and recorded != _from_spec(config):
        found.append(Difference(_FROM_SPEC_FIELD, recorded, _from_spec(config)))
    # A roll was cut short, and the machine is to stay after all.
    if DRAINING in metadata.get("annotations", {}):
        found.append(_CORDON)
    if SCHEDULED_FOR_UPDATE in node["spec"].get("taints", ()):
        found.append(_TAINT)
    return found


def _from_spec(config: MachineConfig) -> str:
    return json.dumps({"labels": sorted(config.labels), "taints": config.settings["taints"]})


def _follow_spec(cluster: SelfManagedCluster, machine: Machine, node: Object) -> None:
    """Make the spec's changes to labels and taints. A kubelet sets taints only as it registers.

    A taint that a controller has removed since is not put back.
    """
    metadata, wanted = node["metadata"], _from_spec(cluster.fleet.config_of(machine))
    old, new = (
        json.loads(metadata.get("annotations", {}).get(_FROM_SPEC, wanted)),
        json.loads(wanted),
    )
    changed = {(t.key, t.effect) for t in map(parse_taint, {*old["taints"]} ^ {*new["taints"]})}
    taints = [t for t in node["spec"].get("taints", ()) if (t["key"], t["effect"]) not in changed]
    taints += [parse_taint(each)._asdict() for each in new["taints"] if each not in old["taints"]]
    patch: Object = {
        "metadata": {
            "annotations": {_FROM_SPEC: wanted},
            "labels": dict.fromkeys({*old["labels"]} - {*new["labels"]}),
        }
    }
    if changed:
        # The list is replaced whole, so only if nobody has changed it meanwhile.
        patch["metadata"]["resourceVersion"] = metadata["resourceVersion"]
        patch["spec"] = {"taints": taints}
    cluster.client.patch(f"{NODES}/{machine.name}", patch)
