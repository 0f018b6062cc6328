"""Model the security groups and their rules."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import product

from kubewright.clouds.aws.model.context import ModelContext, api_balancer, api_port
from kubewright.clouds.aws.model.network import ANYWHERE, ANYWHERE_IPV6
from kubewright.graph.resources import Resource
from kubewright.graph.values import Ref
from kubewright.node.config.machine import API_PORT
from kubewright.spec.model.group import InstanceGroupSpec
from kubewright.spec.model.roles import Role

Ports = tuple[str, int, int]
Group = Ref | str
"""One of the cluster's own security groups, or the id of an existing one."""

_ALL: Ports = ("-1", 0, 0)
_SSH: Ports = ("tcp", 22, 22)
_API: Ports = ("tcp", API_PORT, API_PORT)
# "Fragmentation needed", without which large packets vanish.
_TOO_BIG: Ports = ("icmp", 3, 4)
_TOO_BIG_IPV6: Ports = ("icmpv6", 2, 0)
# Everything but etcd, and IP in IP for Calico.
_TO_CONTROL_PLANE: list[Ports] = [
    ("tcp", 1, 2379),
    ("tcp", 2382, 4000),
    ("tcp", 4003, 65535),
    ("udp", 1, 65535),
    ("icmp", -1, -1),
    ("4", 0, 0),
]


def rule(
    group: Group, direction: str, ports: Ports, peer: Group, description: str | None = None
) -> Resource:
    """Return a rule. Its name holds all of its settings, so it is only ever added or removed."""
    protocol, first, last = ports
    own, other = (each.name if isinstance(each, Ref) else each for each in (group, peer))
    source, target = (other, own) if direction == "ingress" else (own, other)
    kind = "all" if protocol == "-1" else protocol
    attributes = {"Type": direction, "SecurityGroupId": group, "Protocol": protocol}
    if description:
        attributes["Description"] = description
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


def group_of(context: ModelContext, group: InstanceGroupSpec) -> Group:
    return group.security_group_override or _own(context, group.role)


def groups_of(context: ModelContext, role: Role) -> list[Group]:
    """Return the security groups of a role's machines. A role that has none keeps its own.

    The control plane's include those of the API servers, which need etcd's ports too.
    """
    alike = (g for g in context.manifest.groups.values() if _owner(g.role) is _owner(role))
    used = (group_of(context, group) for group in alike)
    return sorted(set(used), key=str) or [_own(context, role)]


def balancer_group(context: ModelContext, purpose: str) -> Group:
    settings = api_balancer(context.spec) if purpose == "api" else None
    override = settings and settings.security_group_override
    return override or Ref("SecurityGroup", context.names.of(f"{purpose}-elb"))


def rule_description(cluster_id: str) -> str:
    """Return what marks a rule in an existing security group as this cluster's."""
    return f"kubewright/cluster-id={cluster_id}"


def firewall(context: ModelContext) -> Iterator[Resource]:
    for group, purpose in _purposes(context).items():
        # An existing group keeps the egress rules that its owner gave it.
        if isinstance(group, Ref):
            attributes = {
                "GroupName": group.name,
                "Description": f"Security group for {purpose}",
                "VpcId": context.vpc,
                "Tags": context.tags(group.name),
            }
            yield Resource("SecurityGroup", group.name, attributes)
            yield rule(group, "egress", _ALL, ANYWHERE)
            if context.spec.is_ipv6:
                yield rule(group, "egress", _ALL, ANYWHERE_IPV6)
    for peer, ports, group in dict.fromkeys(
        [*_inside(context), *_to_api(context), *_to_ssh(context)]
    ):
        mark = None if isinstance(group, Ref) else rule_description(context.cluster_id)
        yield rule(group, "ingress", ports, peer, mark)


def _own(context: ModelContext, role: Role) -> Ref:
    return Ref("SecurityGroup", context.names.security_group(_owner(role)))


def _owner(role: Role) -> Role:
    return Role.CONTROL_PLANE if role.serves_api else role


def _purposes(context: ModelContext) -> dict[Group, str]:
    found = dict.fromkeys(groups_of(context, Role.CONTROL_PLANE), "masters")
    found |= dict.fromkeys(groups_of(context, Role.NODE), "nodes")
    if api_balancer(context.spec):
        found[balancer_group(context, "api")] = "api ELB"
    if context.groups(Role.BASTION):
        found |= dict.fromkeys(groups_of(context, Role.BASTION), "bastion")
        found[balancer_group(context, "bastion")] = "bastion ELB"
    return found


_Opening = tuple[Group, Ports, Group]
"""The source, which may also be a CIDR or a prefix list; the ports; and the group to open."""


def _inside(context: ModelContext) -> Iterator[_Opening]:
    masters, nodes = groups_of(context, Role.CONTROL_PLANE), groups_of(context, Role.NODE)
    yield from product(masters, [_ALL], masters + nodes)
    yield from product(nodes, [_ALL], nodes)
    yield from product(nodes, _TO_CONTROL_PLANE, masters)
    if context.spec.is_ipv6:
        yield from product(nodes, [("icmpv6", -1, -1)], masters)
    written = context.spec.kube_api_server.flags().get("service-node-port-range", "30000-32767")
    first, last = map(int, written.split("-"))
    node_ports = [(protocol, first, last) for protocol in ("tcp", "udp")]
    yield from product(context.spec.node_port_access, node_ports, nodes)


def _to_api(context: ModelContext) -> Iterator[_Opening]:
    masters, sources = groups_of(context, Role.CONTROL_PLANE), context.spec.kubernetes_api_access
    if not api_balancer(context.spec):
        yield from product(sources, [_API], masters)
        return
    for port in sorted({443, api_port(context.spec)}):
        yield from _through(
            context, balancer_group(context, "api"), sources, ("tcp", port, port), _API, masters
        )


def _to_ssh(context: ModelContext) -> Iterator[_Opening]:
    sources: list[Group] = [*context.spec.ssh_access]
    if context.groups(Role.BASTION):
        sources = groups_of(context, Role.BASTION)
        yield from _through(
            context,
            balancer_group(context, "bastion"),
            context.spec.ssh_access,
            _SSH,
            _SSH,
            sources,
        )
    for role in (Role.CONTROL_PLANE, Role.NODE):
        yield from product(sources, [_SSH], groups_of(context, role))


def _through(
    context: ModelContext,
    balancer: Group,
    sources: list[str],
    outer: Ports,
    inner: Ports,
    targets: list[Group],
) -> Iterator[_Opening]:
    yield from ((source, outer, balancer) for source in sources)
    yield from ((source, _TOO_BIG, balancer) for source in sources if ":" not in source)
    if context.spec.is_ipv6:
        yield from ((source, _TOO_BIG_IPV6, balancer) for source in sources if ":" in source)
    yield from product([balancer], [inner, _TOO_BIG], targets)
    yield from product(targets, [_TOO_BIG], [balancer])
