"""The drivers of the VPC, subnets, gateways and routes."""

from __future__ import annotations

from kubewright.clouds.aws.api import Raw, ipv6_cidrs, tags_of, where
from kubewright.clouds.aws.drivers.base import NOT_YET, AwsDriver, pick, tag_specifications
from kubewright.clouds.aws.model.context import nth_ipv6_subnet
from kubewright.clouds.aws.model.network import ANYWHERE, ANYWHERE_IPV6, NAT64, route_name
from kubewright.errors import KubewrightError
from kubewright.spec.model.aws.values import ipv6_subnet_number

_HAS_IPV6 = "AmazonProvidedIpv6CidrBlock"
_IPV6_SETTINGS = ("AssignIpv6AddressOnCreation", "EnableDns64")
_DESTINATION = "DestinationCidrBlock DestinationIpv6CidrBlock"
_DNS = ("EnableDnsHostnames", "EnableDnsSupport")


class Vpc(AwsDriver):
    kind, key, fixed = "Vpc", "VpcId", ("CidrBlock", _HAS_IPV6)
    gone = ("InvalidVpcID.NotFound",)

    def find(self) -> dict[str, Raw]:
        return self.by_name(self.tagged("describe_vpcs", "Vpcs"))

    def read(self, name: str, raw: Raw) -> Raw:
        found = {"CidrBlock": raw["CidrBlock"], "Tags": self.tags(name, tags_of(raw))}
        # An IPv4 cluster leaves alone an IPv6 CIDR that its owner has added.
        found[_HAS_IPV6] = self.context.spec.is_ipv6 and bool(
            raw.get("Ipv6CidrBlockAssociationSet")
        )
        for key in _DNS:
            answer = self.call(
                "describe_vpc_attribute", VpcId=raw["VpcId"], Attribute=f"e{key[1:]}"
            )
            found[key] = answer[key]["Value"]
        return found

    def make(self, name: str, new: Raw) -> Raw:
        raw: Raw = self.call(
            "create_vpc", **pick(new, f"CidrBlock {_HAS_IPV6}"), **tag_specifications("vpc", new)
        )["Vpc"]
        self.change(name, raw, new, {})
        return raw

    def change(self, name: str, raw: Raw, new: Raw, old: Raw) -> None:
        for key in reversed(_DNS):
            setting = {key: {"Value": new[key]}}
            self.call("modify_vpc_attribute", VpcId=raw["VpcId"], retry_on=NOT_YET, **setting)

    def remove(self, raw: Raw) -> None:
        self.discard("delete_vpc", VpcId=raw["VpcId"])


class VpcCidr(AwsDriver):
    kind, key, needs = "VpcRange", "AssociationId", ("Vpc",)
    gone = ("InvalidVpcCidrBlockAssociationID.NotFound",)

    def find(self) -> dict[str, Raw]:
        return {
            f"cidr-{each['CidrBlock']}": each | {"VpcId": vpc["VpcId"]}
            for vpc in self.all_of("Vpc").values()
            for each in vpc.get("CidrBlockAssociationSet", ())
            if each["CidrBlock"] != vpc["CidrBlock"]
            and each["CidrBlockState"]["State"] in ("associating", "associated")
        }

    def read(self, name: str, raw: Raw) -> Raw:
        return {"VpcId": self.ref("Vpc", raw["VpcId"]), "CidrBlock": raw["CidrBlock"]}

    def make(self, name: str, new: Raw) -> Raw:
        return dict(
            self.call("associate_vpc_cidr_block", retry_on=NOT_YET, **new)["CidrBlockAssociation"]
        )

    def remove(self, raw: Raw) -> None:
        self.discard("disassociate_vpc_cidr_block", AssociationId=raw["AssociationId"])


class Subnet(AwsDriver):
    kind, key, needs = "Subnet", "SubnetId", ("Vpc", "VpcRange")
    gone = ("InvalidSubnetID.NotFound",)
    fixed = ("AvailabilityZone", "CidrBlock", "Ipv6CidrBlock", "VpcId")

    def find(self) -> dict[str, Raw]:
        return self.by_name(self.tagged("describe_subnets", "Subnets"))

    def read(self, name: str, raw: Raw) -> Raw:
        own = {"VpcId": self.ref("Vpc", raw["VpcId"]), "Tags": self.tags(name, tags_of(raw))}
        found = pick(raw, "AvailabilityZone CidrBlock") | own
        for cidr in ipv6_cidrs(raw)[:1] if self.context.spec.is_ipv6 else ():
            place = cidr if self.context.spec.network_id else f"/64#{ipv6_subnet_number(cidr):x}"
            found |= pick(raw, "AssignIpv6AddressOnCreation EnableDns64 Ipv6Native")
            found["Ipv6CidrBlock"] = place
        return found

    def make(self, name: str, new: Raw) -> Raw:
        given = pick(new, "VpcId AvailabilityZone CidrBlock Ipv6CidrBlock Ipv6Native")
        given |= tag_specifications("subnet", new)
        if (place := given.get("Ipv6CidrBlock", "")).startswith("/"):
            given["Ipv6CidrBlock"] = nth_ipv6_subnet(self._ipv6_cidr_of(new["VpcId"]), place)
        # A further CIDR of the VPC takes a moment to be usable.
        retry_on = (*NOT_YET, "InvalidSubnet.Range")
        raw: Raw = self.call("create_subnet", retry_on=retry_on, retry_for=60, **given)["Subnet"]
        self.change(name, raw, new, raw)
        return raw

    def change(self, name: str, raw: Raw, new: Raw, old: Raw) -> None:
        # The subnet's IPv6 CIDR takes a moment to be associated.
        waits = (*NOT_YET, "InvalidParameterValue")
        for key in (key for key in _IPV6_SETTINGS if bool(new.get(key)) != bool(old.get(key))):
            given = {**pick(raw, self.key), key: {"Value": bool(new.get(key))}}
            self.call("modify_subnet_attribute", retry_on=waits, retry_for=60, **given)

    def _ipv6_cidr_of(self, vpc: str) -> str:
        found: list[str] = []

        def pending_reason() -> str | None:
            for each in self.pages("describe_vpcs", "Vpcs", Filters=where(vpc_id=vpc)):
                found.extend(ipv6_cidrs(each))
            return None if found else "AWS has not associated it yet"

        self.wait(f"the IPv6 CIDR of {vpc}", pending_reason)
        return found[0]

    def remove(self, raw: Raw) -> None:
        self.discard("delete_subnet", SubnetId=raw["SubnetId"])


class InternetGateway(AwsDriver):
    kind, key, needs = "InternetGateway", "InternetGatewayId", ("Vpc",)
    gone = ("InvalidInternetGatewayID.NotFound",)

    def find(self) -> dict[str, Raw]:
        return self.by_name(self.tagged("describe_internet_gateways", "InternetGateways"))

    def read(self, name: str, raw: Raw) -> Raw:
        vpc = next((self.ref("Vpc", each["VpcId"]) for each in raw["Attachments"]), None)
        return {"VpcId": vpc, "Tags": self.tags(name, tags_of(raw))}

    def make(self, name: str, new: Raw) -> Raw:
        tags = tag_specifications("internet-gateway", new)
        raw: Raw = self.call("create_internet_gateway", **tags)["InternetGateway"]
        self.change(name, raw, new, {})
        return raw

    def change(self, name: str, raw: Raw, new: Raw, old: Raw) -> None:
        given = pick(raw, self.key) | pick(new, "VpcId")
        attached = ["Resource.AlreadyAssociated"]
        self.call("attach_internet_gateway", retry_on=NOT_YET, ignore=attached, **given)

    def remove(self, raw: Raw) -> None:
        detached = (*self.gone, *Vpc.gone, "Gateway.NotAttached")
        for each in raw["Attachments"]:
            given = pick(raw, self.key) | pick(each, "VpcId")
            self.discard("detach_internet_gateway", ignore=detached, **given)
        self.discard("delete_internet_gateway", **pick(raw, self.key))


class EgressOnlyGateway(AwsDriver):
    kind, key, needs = "EgressOnlyGateway", "EgressOnlyInternetGatewayId", ("Vpc",)
    gone, fixed = ("InvalidGatewayID.NotFound", "InvalidEgressOnlyInternetGatewayId"), ("VpcId",)

    def find(self) -> dict[str, Raw]:
        listed = ("describe_egress_only_internet_gateways", "EgressOnlyInternetGateways")
        return self.by_name(self.tagged(*listed)) if self.context.spec.is_ipv6 else {}

    def read(self, name: str, raw: Raw) -> Raw:
        vpc = next((self.ref("Vpc", each["VpcId"]) for each in raw["Attachments"]), None)
        return {"VpcId": vpc, "Tags": self.tags(name, tags_of(raw))}

    def make(self, name: str, new: Raw) -> Raw:
        given = pick(new, "VpcId") | tag_specifications("egress-only-internet-gateway", new)
        made = self.call("create_egress_only_internet_gateway", retry_on=NOT_YET, **given)
        return dict(made["EgressOnlyInternetGateway"])

    def remove(self, raw: Raw) -> None:
        self.discard("delete_egress_only_internet_gateway", **pick(raw, self.key))


class ElasticIp(AwsDriver):
    kind, key, needs = "ElasticIp", "AllocationId", ("InternetGateway",)
    gone = ("InvalidAllocationID.NotFound",)

    def find(self) -> dict[str, Raw]:
        return self.by_name(self.tagged("describe_addresses", "Addresses"))

    def read(self, name: str, raw: Raw) -> Raw:
        return {"Domain": raw["Domain"], "Tags": self.tags(name, tags_of(raw))}

    def make(self, name: str, new: Raw) -> Raw:
        return self.call("allocate_address", Domain="vpc", **tag_specifications("elastic-ip", new))

    def remove(self, raw: Raw) -> None:
        # EC2 gives any of these until it has let go of a deleted NAT gateway's interface.
        held = ("InvalidIPAddress.InUse", "AuthFailure", "InvalidNetworkInterfaceID.NotFound")
        self.discard("release_address", retry_on=held, **pick(raw, self.key))


class NatGateway(AwsDriver):
    kind, key, needs = "NatGateway", "NatGatewayId", ("ElasticIp", "Subnet")
    gone = ("NatGatewayNotFound", "InvalidNatGatewayID.NotFound")
    fixed = ("AllocationId", "SubnetId")

    def find(self) -> dict[str, Raw]:
        found = self.tagged("describe_nat_gateways", "NatGateways", filters="Filter")
        return self.by_name(each for each in found if each["State"] in ("pending", "available"))

    def read(self, name: str, raw: Raw) -> Raw:
        return {
            "AllocationId": self.ref("ElasticIp", raw["NatGatewayAddresses"][0]["AllocationId"]),
            "SubnetId": self.ref("Subnet", raw["SubnetId"]),
            "Tags": self.tags(name, tags_of(raw)),
        }

    def make(self, name: str, new: Raw) -> Raw:
        given = pick(new, "AllocationId SubnetId") | tag_specifications("natgateway", new)
        raw: Raw = self.call("create_nat_gateway", retry_on=NOT_YET, **given)["NatGateway"]

        def pending_reason() -> str | None:
            now = self._described(raw)
            if now.get("State") == "failed":
                raise KubewrightError(f"AWS could not make {name}: {now.get('FailureMessage')}")
            return None if now.get("State") == "available" else "it is not available yet"

        self.wait(f"the NAT gateway {name}", pending_reason)
        return raw

    def remove(self, raw: Raw) -> None:
        def pending_reason() -> str | None:
            state = self._described(raw).get("State", "deleted")
            return None if state == "deleted" else f"it is {state}"

        self.discard("delete_nat_gateway", **pick(raw, self.key))
        self.wait(f"the NAT gateway {raw[self.key]} to go", pending_reason)

    def _described(self, raw: Raw) -> Raw:
        found = self.pages(
            "describe_nat_gateways", "NatGateways", Filter=where(nat_gateway_id=raw[self.key])
        )
        return next(iter(found), {})


class RouteTable(AwsDriver):
    kind, key, needs, fixed = "RouteTable", "RouteTableId", ("Vpc",), ("VpcId",)
    gone = ("InvalidRouteTableID.NotFound",)

    def find(self) -> dict[str, Raw]:
        return self.by_name(self.tagged("describe_route_tables", "RouteTables"))

    def read(self, name: str, raw: Raw) -> Raw:
        return {"VpcId": self.ref("Vpc", raw["VpcId"]), "Tags": self.tags(name, tags_of(raw))}

    def make(self, name: str, new: Raw) -> Raw:
        given = pick(new, "VpcId") | tag_specifications("route-table", new)
        return dict(self.call("create_route_table", retry_on=NOT_YET, **given)["RouteTable"])

    def remove(self, raw: Raw) -> None:
        self.discard("delete_route_table", **pick(raw, self.key))


class Route(AwsDriver):
    """Manages the default routes, NAT64's, and those that `additionalRoutes` has ever had.

    The others are the cloud controller's, or the user's.
    """

    kind, key = "Route", "RouteTableId"
    gone = ("InvalidRoute.NotFound", "InvalidRouteTableID.NotFound")
    needs = ("RouteTable", "InternetGateway", "EgressOnlyGateway", "NatGateway")

    def find(self) -> dict[str, Raw]:
        ours = {ANYWHERE, *self.context.aws_status.route_cidrs}
        ours |= {ANYWHERE_IPV6, NAT64} if self.context.spec.is_ipv6 else set()
        return {
            route_name(name, self.context.name, cidr): route | pick(table, self.key)
            for name, table in self.all_of("RouteTable").items()
            for route in table["Routes"]
            for cidr in pick(route, _DESTINATION).values()
            if cidr in ours and route.get("Origin") != "EnableVgwRoutePropagation"
        }

    def read(self, name: str, raw: Raw) -> Raw:
        # A route to an instance names its network interface too.
        machine = "InstanceId" if raw.get("InstanceId") else "NetworkInterfaceId"
        found = pick(raw, f"{_DESTINATION} TransitGatewayId VpcPeeringConnectionId {machine}")
        kinds = {
            self.key: "RouteTable",
            "GatewayId": "InternetGateway",
            "NatGatewayId": "NatGateway",
            "EgressOnlyInternetGatewayId": "EgressOnlyGateway",
        }
        return found | {
            key: self.ref(kind, raw[key]) for key, kind in kinds.items() if raw.get(key)
        }

    def make(self, name: str, new: Raw) -> Raw:
        self.call("create_route", retry_on=NOT_YET, ignore=["RouteAlreadyExists"], **new)
        return new

    def change(self, name: str, raw: Raw, new: Raw, old: Raw) -> None:
        self.call("replace_route", retry_on=NOT_YET, **new)

    def remove(self, raw: Raw) -> None:
        self.discard("delete_route", **pick(raw, f"RouteTableId {_DESTINATION}"))


class RouteTableAssociation(AwsDriver):
    kind, key = "RouteTableAssociation", "RouteTableAssociationId"
    gone = ("InvalidAssociationID.NotFound",)
    needs = ("Route", "Subnet")

    def find(self) -> dict[str, Raw]:
        """List the associations of the cluster's own subnets.

        Other subnets may be using its tables.
        """
        names = {each["SubnetId"]: name for name, each in self.desired.items()}
        return {
            names.get(subnet, f"of-{subnet.name}"): link
            for table in self.all_of("RouteTable").values()
            for link in table["Associations"]
            if not isinstance(subnet := self.ref("Subnet", link.get("SubnetId", "")), str)
        }

    def read(self, name: str, raw: Raw) -> Raw:
        table, subnet = raw["RouteTableId"], raw["SubnetId"]
        return {
            "RouteTableId": self.ref("RouteTable", table),
            "SubnetId": self.ref("Subnet", subnet),
        }

    def make(self, name: str, new: Raw) -> Raw:
        filters = where(**{"association.subnet_id": new["SubnetId"]})
        for table in self.pages("describe_route_tables", "RouteTables", Filters=filters):
            for link in table["Associations"]:
                if link.get("SubnetId") == new["SubnetId"]:
                    moved = {"AssociationId": link[self.key], **pick(new, "RouteTableId")}
                    return self.call("replace_route_table_association", retry_on=NOT_YET, **moved)
        return self.call("associate_route_table", retry_on=NOT_YET, **new)

    def remove(self, raw: Raw) -> None:
        self.discard("disassociate_route_table", AssociationId=raw[self.key])
