"""Turn the cluster's NetworkPolicies into one node's nftables table.

Traffic between a pod and its own node is not forwarded, and so is always allowed, as Kubernetes
specifies. The forward hook sees a Service's address already translated to a pod's.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from ipaddress import IPv4Address, ip_network
from typing import NamedTuple

from kubewright.kube.client import Object
from kubewright.kube.health import has_finished

TABLE = "ip kubewright-network-policy"
_DIRECTIONS = {
    "Ingress": ("ingress", "from", "oifname", "saddr"),
    "Egress": ("egress", "to", "iifname", "daddr"),
}


class Attachment(NamedTuple):
    """A pod's place on this node, as the CNI plugin has recorded it."""

    uid: str
    interface: str
    address: str


@dataclass(frozen=True)
class ClusterView:
    policies: Sequence[Object]
    pods: Sequence[Object]
    namespaces: Sequence[Object]


def closed_table() -> str:
    """Return the table for a node that knows nothing yet, which lets no new connection pass."""
    return _table({"ingress": [], "egress": []})


def open_table() -> str:
    """Return the table for a cluster with no policy."""
    return _table({"ingress": ["return"], "egress": ["return"]})


def table(view: ClusterView, attachments: Sequence[Attachment]) -> str:
    """Return the table. An interface whose pod is not known yet lets nothing pass."""
    rules, chains = _Rules(view, attachments), dict[str, list[str]](ingress=[], egress=[])
    pods = {pod["metadata"]["uid"]: pod for pod in view.pods}
    for each in (each for each in attachments if each.uid in pods):
        # A pod must not pass for another by its address.
        chains["egress"].append(f'iifname "{each.interface}" ip saddr != {each.address} drop')
        for direction, (chain, _, side, peer) in _DIRECTIONS.items():
            # A pod reaches itself through a Service, too.
            matches = [f"ip {peer} {each.address}", *rules.allowed(pods[each.uid], direction)]
            chains[chain] += [f'{side} "{each.interface}" {one} return' for one in matches]
    return _table(chains)


def _table(chains: Mapping[str, Sequence[str]]) -> str:
    lines = [f"add table {TABLE}", f"delete table {TABLE}", f"table {TABLE} {{"]
    for name, rules in chains.items():
        lines += [f"chain {name} {{", *rules, "drop", "}"]
    lines += [
        "chain forward {",
        "type filter hook forward priority -1; policy accept;",
        "ct state established,related accept",
        'iifname "veth*" jump egress',
        'oifname "veth*" jump ingress',
        "}",
        "}",
    ]
    return "\n".join(lines) + "\n"


class _Rules:
    def __init__(self, view: ClusterView, attachments: Sequence[Attachment]) -> None:
        self._policies = view.policies
        self._labels = {each["metadata"]["name"]: _labels(each) for each in view.namespaces}
        # A pod's status has its address only after its containers have started.
        own = {each.uid: each.address for each in attachments}
        self._addressed = [
            (address, pod)
            for pod in view.pods
            if not pod["spec"].get("hostNetwork") and not has_finished(pod)
            for address in [pod["status"].get("podIP") or own.get(pod["metadata"]["uid"], "")]
            if "." in address
        ]

    def allowed(self, pod: Object, direction: str) -> Iterator[str]:
        """Yield a match for each kind of connection that the pod may have in this direction."""
        namespace = pod["metadata"]["namespace"]
        selecting = [
            policy["spec"]
            for policy in self._policies
            if policy["metadata"]["namespace"] == namespace
            and direction in policy["spec"]["policyTypes"]
            and selects(policy["spec"].get("podSelector", {}), _labels(pod))
        ]
        if not selecting:
            yield ""
        key, peers_key, _, side = _DIRECTIONS[direction]
        for rule in (rule for spec in selecting for rule in spec.get(key) or ()):
            for peer in rule.get(peers_key) or [None]:
                for port in rule.get("ports") or [None]:
                    target = pod if direction == "Ingress" else None
                    yield from self._matches(namespace, side, peer, port, target)

    def _matches(
        self,
        namespace: str,
        side: str,
        peer: Object | None,
        port: Object | None,
        pod: Object | None,
    ) -> Iterator[str]:
        """`pod` is the destination, unless the peer is."""
        if port and isinstance(port.get("port"), str) and pod is None:
            for address, other in self._pods_of(peer, namespace):
                yield from (f"ip daddr {address} {each}" for each in _ports(port, other))
        elif (addresses := self._addresses(side, peer, namespace)) is not None:
            yield from (f"{addresses} {each}" for each in _ports(port, pod))

    def _addresses(self, side: str, peer: Object | None, namespace: str) -> str | None:
        """Return the match for a peer's addresses, or None if it has none."""
        if peer is None:
            return ""
        if block := peer.get("ipBlock"):
            whole = ip_network(block["cidr"], strict=False)
            holes = (ip_network(each, strict=False) for each in block.get("except") or ())
            parts = [f"ip {side} {whole}", *(f"ip {side} != {each}" for each in holes)]
            return " ".join(parts) if whole.version == 4 else None
        found = sorted({address for address, _ in self._pods_of(peer, namespace)})
        return f"ip {side} {{ {', '.join(found)} }}" if found else None

    def _pods_of(self, peer: Object | None, namespace: str) -> Iterator[tuple[str, Object]]:
        return (
            each for each in self._addressed if peer is None or self._is(peer, namespace, *each)
        )

    def _is(self, peer: Object, namespace: str, address: str, pod: Object) -> bool:
        if block := peer.get("ipBlock"):
            cidrs = (block["cidr"], *(block.get("except") or ()))
            inside, *holes = (IPv4Address(address) in ip_network(each, False) for each in cidrs)
            return inside and not any(holes)
        own = pod["metadata"]["namespace"]
        if (selector := peer.get("namespaceSelector")) is None:
            is_near = own == namespace
        else:
            is_near = own in self._labels and selects(selector, self._labels[own])
        return is_near and selects(peer.get("podSelector") or {}, _labels(pod))


def _ports(port: Object | None, destination: Object | None) -> list[str]:
    if port is None:
        return [""]
    protocol, number = port.get("protocol", "TCP"), port.get("port")
    match = f"meta l4proto {({'TCP': 6, 'UDP': 17, 'SCTP': 132})[protocol]}"
    if number is None:
        return [match]
    if isinstance(number, int):
        end = port.get("endPort", number)
        return [f"{match} th dport {number}" + (f"-{end}" if end > number else "")]
    spec = destination["spec"] if destination else {}
    containers = (*spec.get("initContainers", ()), *spec.get("containers", ()))
    return [
        f"{match} th dport {each['containerPort']}"
        for container in containers
        for each in container.get("ports", ())
        if (each.get("name"), each.get("protocol", "TCP")) == (number, protocol)
    ]


def selects(selector: Object, labels: Mapping[str, str]) -> bool:
    def holds(expression: Object) -> bool:
        key, operator = expression["key"], expression["operator"]
        found = key in labels
        if operator in ("In", "NotIn"):
            found = found and labels[key] in expression["values"]
        return found == (operator in ("In", "Exists"))

    wanted = selector.get("matchLabels") or {}
    return wanted.items() <= labels.items() and all(
        map(holds, selector.get("matchExpressions") or ())
    )


def _labels(body: Object) -> Mapping[str, str]:
    return dict(body["metadata"].get("labels") or {})
