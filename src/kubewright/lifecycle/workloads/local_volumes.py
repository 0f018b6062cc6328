"""Find the PersistentVolumes that are on a node's own disks, and so go with its machine."""

from __future__ import annotations

from collections.abc import Collection
from functools import cached_property

from kubewright.applier.data_guard import holds_data, loss_name
from kubewright.applier.ownership import Ownership
from kubewright.graph.plan import DataLoss
from kubewright.kube.client import Client, Object
from kubewright.kube.health import NODES

_HOSTNAME = "kubernetes.io/hostname"
_PROVISIONED_BY = "pv.kubernetes.io/provisioned-by"


def group_loss_name(group: str) -> str:
    """Return the name that allows the loss of the local volumes on a group's machines."""
    return f"InstanceGroup/{group}"


class LocalVolumes:
    """The volumes that are tied to nodes.

    They are listed once, and only if a node is to be removed.
    """

    def __init__(self, client: Client) -> None:
        self._client, self._ownership = client, Ownership(client)

    def loss(self, group: str, nodes: Collection[str]) -> DataLoss | None:
        """Return the data that goes with these nodes of the group, if any."""
        holders = sorted(node for node in nodes if node in self._by_node)
        if not holders:
            return None
        claims = sorted({name for node in holders for name in self._by_node[node]})
        reason = f"has local volumes on nodes that go: {', '.join(holders)}"
        return DataLoss(group_loss_name(group), reason, tuple(claims))

    @cached_property
    def _by_node(self) -> dict[str, list[str]]:
        """Return the claims, or the retained volumes that have lost theirs, by their node."""
        found: dict[str, list[str]] = {}
        claims = {claim["spec"].get("volumeName"): claim for claim in self._ownership.claims}
        for volume in self._ownership.volumes:
            claim = claims.get(volume["metadata"]["name"])
            if holds_data(claim) if claim else _is_retained(volume):
                for node in self._nodes_of(volume, claim):
                    found.setdefault(node, []).append(loss_name(claim or volume))
        return found

    def _nodes_of(self, volume: Object, claim: Object | None) -> set[str]:
        if named := {self._nodes[each] for each in _required(volume) if each in self._nodes}:
            return named
        # A provisioner that names no node says that any will do. A person may have left it out.
        is_static = _PROVISIONED_BY not in (volume["metadata"].get("annotations") or {})
        if claim and is_static and volume["spec"].keys() & {"hostPath", "local"}:
            specs = (pod["spec"] for pod in self._ownership.pods_that_mount(claim))
            return {spec["nodeName"] for spec in specs if "nodeName" in spec}
        return set()

    @cached_property
    def _nodes(self) -> dict[str, str]:
        """Return each node's name, by that name and by its hostname label."""
        return {
            alias: node["name"]
            for node in self._client.find_metadata(NODES)
            for alias in (node["name"], node.get("labels", {}).get(_HOSTNAME, node["name"]))
        }


def _is_retained(volume: Object) -> bool:
    is_released = (volume.get("status") or {}).get("phase") == "Released"
    return is_released and volume["spec"]["persistentVolumeReclaimPolicy"] == "Retain"


def _required(volume: Object) -> set[str]:
    """Return the values in its node affinity, whatever their key: each CSI driver has its own."""
    required = (volume["spec"].get("nodeAffinity") or {}).get("required") or {}
    return {
        value
        for term in required.get("nodeSelectorTerms") or ()
        for each in (*term.get("matchExpressions", ()), *term.get("matchFields", ()))
        if each["operator"] == "In"
        for value in each["values"]
    }
