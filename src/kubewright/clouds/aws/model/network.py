"""Model the VPC, its subnets and routes. An existing VPC or subnet is never modified or tagged."""

from __future__ import annotations

from collections.abc import Iterator

from kubewright.clouds.aws.model.context import ModelContext
from kubewright.graph.resources import Resource
from kubewright.graph.values import Ref
from kubewright.spec.model.cluster import Subnet

ANYWHERE, ANYWHERE_IPV6 = "0.0.0.0/0", "::/0"
NAT64 = "64:ff9b::/96"
"""Where DNS64 puts the addresses of hosts that have only IPv4."""

_Target = dict[str, Ref | str]

_TARGET_KEYS = {
    "i": "InstanceId",
    "igw": "GatewayId",
    "nat": "NatGatewayId",
    "pcx": "VpcPeeringConnectionId",
    "tgw": "TransitGatewayId",
    "vgw": "GatewayId",
}


def route_name(table: str, cluster: str, destination: str = ANYWHERE) -> str:
    return f"route-{table.removesuffix(cluster).replace('.', '-')}{destination}"


def network(context: ModelContext) -> Iterator[Resource]:
    spec = context.spec
    if not spec.network_id:
        yield from _vpc(context)
    own = [each for each in spec.subnets if not each.id]
    yield from (_subnet(context, each) for each in own)
    routed = [each for each in own if each.egress != "External"]
    yield from _public_routes(context, [each for each in routed if each.is_public])
    private = [each for each in routed if not each.is_public]
    if private and spec.is_ipv6 and not spec.network_id:
        attributes = {"VpcId": context.vpc, "Tags": context.tags(context.name)}
        yield Resource("EgressOnlyGateway", context.name, attributes)
    # In an IPv6 cluster, nodes in a Public subnet need a NAT gateway too, for NAT64.
    translated = private + [each for each in routed if _needs_own_table(context, each)]
    for zone in sorted({str(each.zone) for each in translated}):
        yield from _zone_routes(context, zone, [each for each in translated if each.zone == zone])


def _needs_own_table(context: ModelContext, subnet: Subnet) -> bool:
    return context.spec.is_ipv6 and subnet.is_public and subnet.type != "Utility"


def _to_internet(context: ModelContext) -> dict[str, _Target]:
    gateway = context.aws_status.existing_internet_gateway or Ref("InternetGateway", context.name)
    destinations = (ANYWHERE, ANYWHERE_IPV6) if context.spec.is_ipv6 else (ANYWHERE,)
    return {each: {"GatewayId": gateway} for each in destinations}


def _public_routes(context: ModelContext, public: list[Subnet]) -> Iterator[Resource]:
    if not public:
        return
    if not context.spec.network_id:
        attributes = {"VpcId": context.vpc, "Tags": context.tags(context.name)}
        yield Resource("InternetGateway", context.name, attributes)
    sharing = [each for each in public if not _needs_own_table(context, each)]
    if sharing:
        yield from _table(context, context.name, sharing, _to_internet(context))


def _zone_routes(context: ModelContext, zone: str, subnets: list[Subnet]) -> Iterator[Resource]:
    """Yield a zone's NAT gateway, and its route tables. `subnets` has the private ones first."""
    egress, address, name = subnets[0].egress, subnets[0].public_ip, context.names.of(zone)
    if egress and not egress.startswith("eipalloc-"):
        nat = _target(egress)
    else:
        allocation = context.aws_status.elastic_ips[address] if address else egress
        yield from _nat_gateway(context, name, zone, allocation)
        nat = {"NatGatewayId": Ref("NatGateway", name)}
    if public := [each for each in subnets if each.is_public]:
        yield from _table(context, f"public-{name}", public, _to_internet(context) | {NAT64: nat})
    if private := [each for each in subnets if not each.is_public]:
        routes = {ANYWHERE: nat}
        if context.spec.is_ipv6:
            own = Ref("EgressOnlyGateway", context.name)
            gateway = context.aws_status.existing_egress_only_gateway or own
            routes |= {NAT64: nat, ANYWHERE_IPV6: {"EgressOnlyInternetGatewayId": gateway}}
        yield from _table(context, f"private-{name}", private, routes)


def _target(target_id: str) -> _Target:
    return {_TARGET_KEYS[target_id.partition("-")[0]]: target_id}


def _vpc(context: ModelContext) -> Iterator[Resource]:
    dns = {"EnableDnsHostnames": True, "EnableDnsSupport": True}
    attributes = {"CidrBlock": context.spec.network_cidr, **dns, "Tags": context.tags(context.name)}
    ipv6 = {"AmazonProvidedIpv6CidrBlock": True} if context.spec.is_ipv6 else {}
    yield Resource("Vpc", context.name, attributes | ipv6)
    for cidr in context.spec.additional_network_cidrs:
        yield Resource("VpcRange", f"cidr-{cidr}", {"VpcId": context.vpc, "CidrBlock": cidr})


def _subnet(context: ModelContext, subnet: Subnet) -> Resource:
    name, tags = context.names.of(subnet.name), {"SubnetType": str(subnet.type or "Public")}
    if not context.spec.disable_subnet_tags:
        if subnet.is_public:
            tags["kubernetes.io/role/elb"] = "1"
        is_inner = not subnet.is_public or all(each.is_public for each in context.spec.subnets)
        # A load balancer needs IPv4.
        if is_inner and context.cidr(subnet):
            tags["kubernetes.io/role/internal-elb"] = "1"
    place: dict[str, object] = {"VpcId": context.vpc, "AvailabilityZone": subnet.zone}
    if cidr := context.cidr(subnet):
        place["CidrBlock"] = cidr
    else:
        place |= {"Ipv6Native": True, "EnableDns64": True}
    if subnet.ipv6_cidr:
        place |= {"Ipv6CidrBlock": context.ipv6_cidr(subnet), "AssignIpv6AddressOnCreation": True}
    return Resource("Subnet", name, place | {"Tags": context.tags(name, tags)})


def _nat_gateway(
    context: ModelContext, name: str, zone: str, allocation: str | None
) -> Iterator[Resource]:
    beside = [each for each in context.spec.subnets if each.zone == zone and each.is_public]
    home = min(beside, key=lambda each: (each.type != "Utility", each.name))
    if not allocation:
        yield Resource("ElasticIp", name, {"Domain": "vpc", "Tags": context.tags(name)})
    attributes = {
        "AllocationId": allocation or Ref("ElasticIp", name),
        "SubnetId": context.subnet(home),
    }
    yield Resource("NatGateway", name, attributes | {"Tags": context.tags(name)})


def _table(
    context: ModelContext, name: str, subnets: list[Subnet], routes: dict[str, _Target]
) -> Iterator[Resource]:
    table = {"RouteTableId": Ref("RouteTable", name)}
    yield Resource("RouteTable", name, {"VpcId": context.vpc, "Tags": context.tags(name)})
    additional = {r.cidr: _target(r.target) for each in subnets for r in each.additional_routes}
    for destination, to in (routes | additional).items():
        key = "DestinationIpv6CidrBlock" if ":" in destination else "DestinationCidrBlock"
        route = {**table, key: destination, **to}
        yield Resource("Route", route_name(name, context.name, destination), route)
    for subnet in subnets:
        link = ("" if subnet.is_public else "private-") + context.names.of(subnet.name)
        yield Resource("RouteTableAssociation", link, {**table, "SubnetId": context.subnet(subnet)})
