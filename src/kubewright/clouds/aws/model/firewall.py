"""Model the security groups and their rules."""

from __future__ import annotations

from collections.abc import Iterator

from kubewright.clouds.aws.model.context import ModelContext, api_balancer
from kubewright.clouds.aws.model.network import ANYWHERE
from kubewright.graph.resources import Resource
from kubewright.graph.values import Ref
from kubewright.node.config.machine import API_PORT
from kubewright.spec.model.roles import Role

Ports = tuple[str, int, int]

_ALL: Ports = ("-1", 0, 0)
_SSH: Ports = ("tcp", 22, 22)
_API: Ports = ("tcp", API_PORT, API_PORT)
# "Fragmentation needed", without which large packets vanish.
_TOO_BIG: Ports = ("icmp", 3, 4)
# Everything but etcd, and IP in IP for Calico.
_TO_CONTROL_PLANE: list[Ports] = [
    ("tcp", 1, 2379),
    ("tcp", 2382, 4000),
    ("tcp", 4003, 65535),
    ("udp", 1, 65535),
    ("icmp", -1, -1),
    ("4", 0, 0),
]


def rule(group: Ref, direction: str, ports: Ports, peer: Ref | str) -> Resource:
    """Return a rule. Its name holds all of its settings, so it is only ever added or removed."""
    protocol, first, last = ports
    other = peer.name if isinstance(peer, Ref) else peer
    source, target = (other, group.name) if direction == "ingress" else (group.name, other)
    kind = "all" if protocol == "-1" else protocol
    attributes = {"Type": direction, "SecurityGroupId": group, "Protocol": protocol}
    if isinstance(peer, Ref) or peer.startswith("sg-"):
        whom: dict[str, object] = {"SourceSecurityGroupId": peer}
    elif peer.startswith("pl-"):
        whom = {"PrefixListIds": [peer]}
    else:
        whom = {"Ipv6CidrBlocks" if ":" in peer else "CidrBlocks": [peer]}
    return Resource(
        "SecurityGroupRule",
        f"from-{source}-{direction}-{kind}-{first}to{last}-{target}",
        {**attributes, "FromPort": first, "ToPort": last, **whom},
    )


def group_of(context: ModelContext, role: Role) -> Ref:
    return Ref("SecurityGroup", context.names.security_group(role))


def balancer_group(context: ModelContext, purpose: str) -> Ref:
    return Ref("SecurityGroup", context.names.of(f"{purpose}-elb"))


def firewall(context: ModelContext) -> Iterator[Resource]:
    groups = {
        group_of(context, Role.CONTROL_PLANE): "Security group for masters",
        group_of(context, Role.NODE): "Security group for nodes",
    }
    if api_balancer(context.spec):
        groups[balancer_group(context, "api")] = "Security group for api ELB"
    if context.groups(Role.BASTION):
        groups[group_of(context, Role.BASTION)] = "Security group for bastion"
        groups[balancer_group(context, "bastion")] = "Security group for bastion ELB"
    for group, description in groups.items():
        attributes = {"GroupName": group.name, "Description": description, "VpcId": context.vpc}
        yield Resource("SecurityGroup", group.name, attributes | {"Tags": context.tags(group.name)})
        yield rule(group, "egress", _ALL, ANYWHERE)
    for peer, ports, group in dict.fromkeys(
        [*_inside(context), *_to_api(context), *_to_ssh(context)]
    ):
        yield rule(group, "ingress", ports, peer)


_Opening = tuple[Ref | str, Ports, Ref]


def _inside(context: ModelContext) -> Iterator[_Opening]:
    masters, nodes = group_of(context, Role.CONTROL_PLANE), group_of(context, Role.NODE)
    yield from [(masters, _ALL, masters), (masters, _ALL, nodes), (nodes, _ALL, nodes)]
    yield from ((nodes, ports, masters) for ports in _TO_CONTROL_PLANE)
    written = context.spec.kube_api_server.flags().get("service-node-port-range", "30000-32767")
    first, last = map(int, written.split("-"))
    for source in context.spec.node_port_access:
        yield from ((source, (protocol, first, last), nodes) for protocol in ("tcp", "udp"))


def _to_api(context: ModelContext) -> Iterator[_Opening]:
    masters, sources = group_of(context, Role.CONTROL_PLANE), context.spec.kubernetes_api_access
    if not api_balancer(context.spec):
        yield from ((source, _API, masters) for source in sources)
        return
    yield from _through(balancer_group(context, "api"), sources, ("tcp", 443, 443), _API, masters)


def _to_ssh(context: ModelContext) -> Iterator[_Opening]:
    sources: list[Ref | str] = [*context.spec.ssh_access]
    if context.groups(Role.BASTION):
        bastion = group_of(context, Role.BASTION)
        yield from _through(
            balancer_group(context, "bastion"), context.spec.ssh_access, _SSH, _SSH, bastion
        )
        sources = [bastion]
    for role in (Role.CONTROL_PLANE, Role.NODE):
        yield from ((source, _SSH, group_of(context, role)) for source in sources)


def _through(
    balancer: Ref, sources: list[str], outer: Ports, inner: Ports, target: Ref
) -> Iterator[_Opening]:
    yield from ((source, outer, balancer) for source in sources)
    yield from ((source, _TOO_BIG, balancer) for source in sources if ":" not in source)
    yield from [(balancer, inner, target), (balancer, _TOO_BIG, target)]
    yield target, _TOO_BIG, balancer
