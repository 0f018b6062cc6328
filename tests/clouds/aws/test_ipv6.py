"""An IPv6 cluster's VPC, in moto. tests/long boots one."""

from ipaddress import IPv6Network

import pytest

from tests.clouds.aws.account import (
    APPLY,
    NAME,
    assert_settled,
    counts,
    existing_vpc,
    holdings,
    named,
    write,
)
from tests.fakes.aws import REGION

pytestmark = pytest.mark.slow


def subnet(kind, number, **more):
    return {
        "name": kind.lower(),
        "zone": f"{REGION}a",
        "type": kind,
        "ipv6CIDR": f"/64#{number}",
    } | more


SUBNETS = [subnet("Private", 0), subnet("DualStack", "a"), subnet("Utility", "ff")]
IPV6 = {"nonMasqueradeCIDR": "::/0", "subnets": SUBNETS}


def routes(aws, table):
    found = {}
    for route in named(aws, "RouteTables", table)["Routes"]:
        (target,) = (v for k, v in route.items() if k.endswith("GatewayId"))
        to = route.get("DestinationCidrBlock") or route["DestinationIpv6CidrBlock"]
        found[to] = target.partition("-")[0]
    return {to: target for to, target in found.items() if target != "local"}


def test_private_nodes_leave_by_nat64_and_an_egress_only_gateway(aws, kw):
    aws.add_zone("example.com")
    before = counts(aws)
    bastion = {"bastion": {"bastionPublicName": f"jump.{NAME}"}}
    write(IPV6 | {"dnsZone": "example.com", "topology": bastion}, jump={"role": "Bastion"})
    kw(APPLY)
    (whole,) = named(aws, "Vpcs", NAME)["Ipv6CidrBlockAssociationSet"]
    slices = list(map(str, IPv6Network(whole["Ipv6CidrBlock"]).subnets(new_prefix=64)))
    for name, number in (("private", 0), ("dualstack", 10), ("utility", 255)):
        found = named(aws, "Subnets", f"{name}.{NAME}")
        assert found["Ipv6CidrBlockAssociationSet"][0]["Ipv6CidrBlock"] == slices[number]
        assert found["EnableDns64"] == ("CidrBlock" not in found) == (name == "private")
    private = {"0.0.0.0/0": "nat", "64:ff9b::/96": "nat", "::/0": "eigw"}
    assert routes(aws, f"private-{REGION}a.{NAME}") == private
    assert routes(aws, NAME) == {"0.0.0.0/0": "igw", "::/0": "igw"}
    assert {each["IpAddressType"] for each in holdings(aws)["Balancers"]} == {"dualstack"}
    assert [each["Type"] for each in holdings(aws)["Records"]].count("AAAA") == 2
    worker = named(aws, "Instances", f"nodes.{NAME}")
    assert "PrivateIpAddress" not in worker
    assert worker["NetworkInterfaces"][0]["Ipv6Addresses"][0]["Ipv6Address"] in kw(
        f"get instances {NAME}"
    )
    assert_settled(kw)
    kw(f"delete cluster {NAME} --yes")
    assert counts(aws) == before


def test_public_nodes_get_nat64_too(aws, kw):
    kw(f"create cluster {NAME} --zones {REGION}a --ipv6 --topology public --yes")
    public = {"0.0.0.0/0": "igw", "::/0": "igw", "64:ff9b::/96": "nat"}
    assert routes(aws, f"public-{REGION}a.{NAME}") == public
    assert_settled(kw, f"update cluster {NAME}")


def test_no_cluster_changes_its_family_or_a_subnets_place(aws, kw):
    write(IPV6)
    kw(APPLY)
    write(IPV6 | {"subnets": [subnet("Private", 1), *SUBNETS[1:]]})
    assert "AWS cannot change Ipv6CidrBlock" in kw.refuses(APPLY)
    write()
    assert "needs a new cluster" in kw.refuses(APPLY)


def test_an_ipv4_cluster_leaves_the_egress_rule_that_aws_adds_in_a_vpc_with_ipv6(aws, kw):
    write({"networkID": existing_vpc(aws, ipv6=True)})
    kw(APPLY)
    rules = named(aws, "SecurityGroups", f"nodes.{NAME}")["IpPermissionsEgress"]
    assert [each["CidrIpv6"] for rule in rules for each in rule["Ipv6Ranges"]] == ["::/0"]
    assert_settled(kw)


@pytest.mark.parametrize(
    ("cluster", "groups", "words"),
    [
        ({"nonMasqueradeCIDR": None}, {}, "is only for an IPv6 cluster"),
        ({"nonMasqueradeCIDR": "fd00::/8"}, {}, "Write ::/0."),
        ({"serviceClusterIPRange": "100.64.0.0/13"}, {}, "is IPv4 in an IPv6 cluster"),
        ({"serviceClusterIPRange": "fd00::/64"}, {}, "Use a /108 or a smaller CIDR."),
        ({"networking": {"flannel": {}}}, {}, "Use one of: calico, cilium, cni, kindnet."),
        ({"api": {"dns": {}}}, {}, "is only for an IPv4 cluster"),
        ({"subnets": [subnet("Public", "100")]}, {}, "N is from 0 to ff"),
        ({"subnets": [subnet("Public", 0, ipv6CIDR=None)]}, {}, "is required in an IPv6 cluster"),
        ({"subnets": [*SUBNETS, subnet("Public", "A")]}, {}, "same part of the VPC"),
        ({}, {"main": {"subnets": ["private"]}}, "Name DualStack subnets."),
        ({}, {"nodes": {"machineType": "t2.medium"}}, "is not a Nitro type"),
    ],
)
def test_a_mistake_is_refused_before_anything_is_made(aws, kw, cluster, groups, words):
    before = counts(aws)
    write(IPV6 | cluster, **groups)
    assert words in kw.refuses(APPLY)
    assert counts(aws) == before


def test_an_existing_vpc_needs_ipv6_and_a_gateway_for_it(aws, kw):
    write(IPV6 | {"networkID": existing_vpc(aws)})
    error = kw.refuses(APPLY)
    assert "has no IPv6 CIDR" in error
    assert "has no egress-only internet gateway" in error
    elsewhere = [subnet("Private", 0, ipv6CIDR="2001:db8::/64"), *SUBNETS[1:]]
    write(IPV6 | {"networkID": existing_vpc(aws, ipv6=True), "subnets": elsewhere})
    assert "2001:db8::/64 is outside the VPC" in kw.refuses(APPLY)


def test_kindnet_with_ipv4_needs_its_nodes_in_one_subnet(aws, kw):
    subnets = [{"name": zone, "zone": REGION + zone} for zone in "ab"]
    write({"networking": {"kindnet": {}}, "subnets": subnets}, main={"subnets": ["a"]})
    assert "kindnet routes IPv4 only within one subnet" in kw.refuses(APPLY)
