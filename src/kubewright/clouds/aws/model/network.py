"""Model the VPC, its subnets and routes. An existing VPC or subnet is never modified or tagged."""

from __future__ import annotations

from collections.abc import Iterator

from kubewright.clouds.aws.model.context import ModelContext
from kubewright.graph.resources import Resource
from kubewright.graph.values import Ref
from kubewright.spec.model.cluster import Subnet

ANYWHERE = "0.0.0.0/0"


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
    if public := [each for each in routed if each.is_public]:
        if not spec.network_id:
            attributes = {"VpcId": context.vpc, "Tags": context.tags(context.name)}
            yield Resource("InternetGateway", context.name, attributes)
        gateway = context.aws_status.existing_internet_gateway or Ref(
            "InternetGateway", context.name
        )
        yield from _table(context, context.name, public, {"GatewayId": gateway})
    for zone in sorted({str(each.zone) for each in routed if not each.is_public}):
        private = [each for each in routed if each.zone == zone and not each.is_public]
        egress, name = private[0].egress, context.names.of(zone)
        if egress and not egress.startswith("eipalloc-"):
            target = _target(egress)
        else:
            address = private[0].public_ip
            allocation = context.aws_status.elastic_ips[address] if address else egress
            yield from _nat_gateway(context, name, zone, allocation)
            target = {"NatGatewayId": Ref("NatGateway", name)}
        yield from _table(context, f"private-{name}", private, target)


def _target(target_id: str) -> dict[str, Ref | str]:
    return {_TARGET_KEYS[target_id.partition("-")[0]]: target_id}


def _vpc(context: ModelContext) -> Iterator[Resource]:
    dns = {"EnableDnsHostnames": True, "EnableDnsSupport": True}
    attributes = {"CidrBlock": context.spec.network_cidr, **dns, "Tags": context.tags(context.name)}
    yield Resource("Vpc", context.name, attributes)
    for cidr in context.spec.additional_network_cidrs:
        yield Resource("VpcRange", f"cidr-{cidr}", {"VpcId": context.vpc, "CidrBlock": cidr})


def _subnet(context: ModelContext, subnet: Subnet) -> Resource:
    name, tags = context.names.of(subnet.name), {"SubnetType": str(subnet.type or "Public")}
    if not context.spec.disable_subnet_tags:
        if subnet.is_public:
            tags["kubernetes.io/role/elb"] = "1"
        if not subnet.is_public or all(each.is_public for each in context.spec.subnets):
            tags["kubernetes.io/role/internal-elb"] = "1"
    place = {
        "VpcId": context.vpc,
        "AvailabilityZone": subnet.zone,
        "CidrBlock": context.cidr(subnet),
    }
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
    context: ModelContext, name: str, subnets: list[Subnet], target: dict[str, Ref | str]
) -> Iterator[Resource]:
    table = {"RouteTableId": Ref("RouteTable", name)}
    yield Resource("RouteTable", name, {"VpcId": context.vpc, "Tags": context.tags(name)})
    additional = {r.cidr: _target(r.target) for each in subnets for r in each.additional_routes}
    for destination, to in ({ANYWHERE: target} | additional).items():
        route = {**table, "DestinationCidrBlock": destination, **to}
        yield Resource("Route", route_name(name, context.name, destination), route)
    for subnet in subnets:
        link = ("" if subnet.is_public else "private-") + context.names.of(subnet.name)
        yield Resource("RouteTableAssociation", link, {**table, "SubnetId": context.subnet(subnet)})
