"""Check the VPC, its subnets and the pod network."""

from ipaddress import IPv4Network
from itertools import combinations

from kubewright.errors import FieldPath
from kubewright.spec.model.aws.values import region_of
from kubewright.spec.model.cluster import ClusterSpec, Subnet
from kubewright.spec.model.section import CONVERT
from kubewright.spec.model.values import describe
from kubewright.spec.validation.checks.draft import repeats
from kubewright.spec.validation.checks.network import valid_cidrs
from kubewright.spec.validation.reading import Reading

_Cluster = Reading[ClusterSpec]
_SUBNETS = ("spec", "subnets")
_RANGES = ("networkCIDR", "additionalNetworkCIDRs", "podCIDR", "serviceClusterIPRange", "networkID")


def check_aws_network(cluster: _Cluster) -> None:
    ranges_known = all(cluster.is_valid("spec", key) for key in _RANGES)
    if ranges_known:
        _check_vpc(cluster)
        _check_unmasqueraded(cluster)
    if not cluster.is_valid(*_SUBNETS):
        return
    if not cluster.spec.subnets:
        fix = "Add one in each zone, like {name: us-west-2a, zone: us-west-2a}, or give --zones."
        cluster.reject(_SUBNETS, "is required on AWS", fix)
    _check_zones(cluster)
    for index, subnet in enumerate(cluster.spec.subnets):
        _check_subnet(cluster, index, subnet)
    if ranges_known:
        _check_subnet_ranges(cluster)
    _check_pod_network(cluster)


def _check_vpc(cluster: _Cluster) -> None:
    spec = cluster.spec
    further: dict[FieldPath, str] = {
        ("additionalNetworkCIDRs", i): c for i, c in enumerate(spec.additional_network_cidrs)
    }
    taken = list(map(str, valid_cidrs(cluster).values()))
    for path, text in {("networkCIDR",): spec.network_cidr, **further}.items():
        network = IPv4Network(text)
        if not spec.network_id and not 16 <= network.prefixlen <= 28:
            cluster.report(("spec", *path), f"{text} cannot be a VPC's", "Use a /16 to a /28.")
        if path in further:
            if other := next((c for c in taken if network.overlaps(IPv4Network(c))), None):
                cluster.report(("spec", *path), f"{text} overlaps {other}", "Choose another.")
            taken.append(text)


def _check_zones(cluster: _Cluster) -> None:
    first = None
    for index, subnet in enumerate(cluster.spec.subnets):
        path, region = (*_SUBNETS, index, "zone"), region_of(subnet.zone or "")
        first = first or region
        # An existing subnet has the zone that it has, once another has named the region.
        if subnet.id and not subnet.zone and any(each.zone for each in cluster.spec.subnets):
            continue
        if not subnet.zone:
            cluster.reject(path, "is required on AWS", "Add it, like us-west-2a.")
        elif not region:
            fix = "Write it like us-west-2a: a region's name and a letter."
            cluster.reject(path, f"{describe(subnet.zone)} is not a zone of AWS", fix)
        elif region != first:
            cluster.reject(path, f"is not in {first}", "Keep a cluster within one region.")


def _check_subnet(cluster: _Cluster, index: int, subnet: Subnet) -> None:
    spec, at = cluster.spec, (*_SUBNETS, index)
    _check_routes(cluster, index, subnet)
    if subnet.public_ip and (subnet.id or subnet.is_public or subnet.egress):
        message = "is only for a private subnet that gets a new NAT gateway"
        cluster.report((*at, "publicIP"), message, "Remove it, or the subnet's id or egress.")
    if subnet.id and not spec.network_id:
        cluster.report((*at, "id"), "needs networkID", "Set networkID to the id of its VPC.")
    if subnet.egress not in (None, "External") and subnet.is_public:
        fix = "Remove it, or make the subnet Private."
        cluster.report((*at, "egress"), "can only be External in a public subnet", fix)
    if subnet.id or subnet.is_public:
        return
    neighbours = [each for each in spec.subnets if each.zone == subnet.zone]
    ways = {e.egress or e.public_ip for e in neighbours if not e.is_public and not e.id}
    if len(ways - {"External"}) > 1:
        message = f"differs between the private subnets of {subnet.zone}, which share their routes"
        cluster.report((*at, "egress"), message, "Give them the same.")
    elif (subnet.egress or "eipalloc-").startswith("eipalloc-") and not any(
        each.is_public for each in neighbours
    ):
        fix = f"Add a Utility subnet in {subnet.zone} for a NAT gateway, or set egress."
        cluster.report(at, "has no route to the internet", fix)


def _check_routes(cluster: _Cluster, index: int, subnet: Subnet) -> None:
    spec = cluster.spec
    sharing = [
        each
        for each in spec.subnets[: index + 1]
        if each.is_public == subnet.is_public and (each.is_public or each.zone == subnet.zone)
    ]
    for place, route in enumerate(subnet.additional_routes):
        path = (*_SUBNETS, index, "additionalRoutes", place)
        targets = {r.target for e in sharing for r in e.additional_routes if r.cidr == route.cidr}
        if subnet.id or subnet.egress == "External":
            message = "cannot be added to a route table that is not the cluster's"
            cluster.report(path, message, "Add the route to that table yourself.")
        elif route.cidr == "0.0.0.0/0":
            cluster.report(path, "is the default route", "Set the subnet's egress.")
        elif len(targets) > 1:
            message = f"gives {route.cidr} a second target in one route table"
            cluster.report(path, message, "Keep one of them.")


def _check_unmasqueraded(cluster: _Cluster) -> None:
    spec = cluster.spec
    if not spec.non_masquerade_cidr or ":" in spec.non_masquerade_cidr:
        return
    whole, pods = IPv4Network(spec.non_masquerade_cidr), IPv4Network(spec.pod_cidr)
    if not whole.overlaps(IPv4Network(spec.network_cidr)) and not pods.subnet_of(whole):
        fix = "Set podCIDR to a part of it, or remove either."
        cluster.report(("spec", "nonMasqueradeCIDR"), f"does not hold podCIDR, {pods}", fix)


def _check_subnet_ranges(cluster: _Cluster) -> None:
    spec = cluster.spec
    given = {i: IPv4Network(each.cidr) for i, each in enumerate(spec.subnets) if each.cidr}
    outer = [spec.network_cidr, *spec.additional_network_cidrs]
    for index, network in given.items():
        path = (*_SUBNETS, index, "cidr")
        # A shared VPC has the CIDRs that it has.
        if not spec.network_id and not any(network.subnet_of(IPv4Network(c)) for c in outer):
            fix = f"Choose a part of {' or '.join(outer)}."
            cluster.report(path, f"{network} is outside the VPC", fix)
        elif network.prefixlen > 28:
            cluster.report(path, f"{network} is too small", "Use a /28 or a larger CIDR.")
    for first, second in combinations(given, 2):
        if given[first].overlaps(given[second]):
            message = f"{given[second]} overlaps the subnet {spec.subnets[first].name}"
            cluster.report((*_SUBNETS, second, "cidr"), message, "Choose another CIDR.")
    for index in repeats((i, each.id) for i, each in enumerate(spec.subnets) if each.id):
        cluster.report((*_SUBNETS, index, "id"), "is an earlier subnet's", "List it once.")


def _check_pod_network(cluster: _Cluster) -> None:
    spec, path = cluster.spec, ("spec", "networking")
    if spec.networking.chosen == ["kubenet"] and not (
        all(each.id for each in spec.subnets)
        or all(each.is_public and not each.id and not each.egress for each in spec.subnets)
    ):
        message = "kubenet needs one route table for all subnets, and these have several"
        fix = "Use only new public subnets or only existing ones, or use cilium or calico."
        cluster.report(path, message, f"{fix} {CONVERT}")
