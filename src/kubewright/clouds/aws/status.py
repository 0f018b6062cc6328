"""The part of a cluster's status that was looked up in AWS, or chosen once. EKS has it too."""

from __future__ import annotations

import json
from dataclasses import dataclass
from typing import NamedTuple

from kubewright.store.status import CloudStatus
from kubewright.store.status_fields import FLAG, INTEGER, WORDS, Codec, stored, stored_by_prefix


class HostedZone(NamedTuple):
    id: str
    name: str


class DnsName(NamedTuple):
    zone_id: str
    name: str


class RootDevice(NamedTuple):
    name: str
    size_gib: int


_HOSTED_ZONE = Codec(lambda text: HostedZone(*text.split()), " ".join)
_ROOT_DEVICE = Codec(
    lambda text: RootDevice(text.split()[0], int(text.split()[1])),
    lambda device: f"{device.name} {device.size_gib}",
)
_NAMES = Codec(lambda text: set(json.loads(text)), lambda names: json.dumps(sorted(names)))
_DNS_NAMES = Codec(
    lambda text: {DnsName(*each.split(" ")) for each in json.loads(text)},
    lambda names: json.dumps(sorted(map(" ".join, names))),
)


@dataclass
class AwsStatus(CloudStatus):
    account: str = stored("account")
    partition: str = stored("partition")
    region: str = stored("region")
    add_ons_minor: int = stored("addOnsFor", 0, INTEGER)
    """The minor version of Kubernetes for which the add-ons' images were chosen."""

    # Defaults that only a new cluster gets.
    single_dashes: bool = stored("singleDashes", False, FLAG)
    """Whether the names of load balancers and target groups never contain `--`."""
    termination_handler_by_default: bool = stored("terminationHandlerByDefault", False, FLAG)
    dns_autoscaler_by_default: bool = stored("dnsAutoscalerByDefault", False, FLAG)
    dns_on_port_53: bool = stored("dnsOnPort53", False, FLAG)

    agent_level: int = stored("agentLevel", 0, INTEGER)
    """The highest `bundle.required_level` that the stored agent is known to meet."""
    launched_types: dict[str, tuple[str, ...]] = stored_by_prefix("launchedTypes/", WORDS)
    """For each group with a list of instance types, the list that its machines' digest has."""

    bucket_regions: dict[str, str] = stored_by_prefix("bucket/")
    bucket_acls: dict[str, str] = stored_by_prefix("acl/")
    """The ACL that makes an object public in each IRSA discovery bucket, if it needs one."""

    architectures: dict[str, str] = stored_by_prefix("architecture/")
    """Each instance type's architecture: amd64 or arm64."""
    max_pods: dict[str, int] = stored_by_prefix("podAddresses/", INTEGER)
    """How many pods each instance type can give an address of the VPC."""
    type_traits: dict[str, tuple[str, ...]] = stored_by_prefix("traits/", WORDS)
    """Each instance type's hypervisor and the makers of its GPUs, where the spec needs them."""
    ami_names: dict[str, str] = stored_by_prefix("imageName/")
    """Each AMI's OWNER/NAME, by its id."""
    root_devices: dict[str, RootDevice] = stored_by_prefix("rootDevice/", _ROOT_DEVICE)

    existing_vpc_cidr: str = stored("vpcRange")
    existing_internet_gateway: str = stored("internetGateway")
    existing_vpc_ipv6_cidr: str = stored("vpcIpv6Range")
    existing_egress_only_gateway: str = stored("egressOnlyGateway")
    existing_subnet_zones: dict[str, str] = stored_by_prefix("zoneOf/")
    subnet_cidrs: dict[str, str] = stored_by_prefix("subnet/")
    former_subnet_cidrs: dict[str, str] = stored_by_prefix("former/subnet/")
    """The CIDRs of subnets that have left the spec. They are not allocated again."""

    profile_roles: dict[str, str] = stored_by_prefix("profileRole/")
    """The role in each existing instance profile that Karpenter launches with, by their ARNs."""

    elastic_ips: dict[str, str] = stored_by_prefix("elasticIp/")
    """The allocation id of each subnet's publicIP."""

    hosted_zone: HostedZone | None = stored("hostedZone", None, _HOSTED_ZONE, always=True)
    hosted_zones: dict[str, HostedZone] = stored_by_prefix("zone/", _HOSTED_ZONE)
    """Every zone that has been looked up, by DNS type and name, like Private/example.com."""

    # These hold all that the spec has ever had, so that what it dropped is found and removed.
    dns_names: set[DnsName] = stored("records", set(), _DNS_NAMES, always=True)
    oidc_issuers: set[str] = stored("issuers", set(), _NAMES, always=True)
    tag_keys: set[str] = stored("tagKeys", set(), _NAMES, always=True)
    has_had_karpenter: bool = stored("karpenter", False, FLAG)
    has_had_warm_pools: bool = stored("warmPools", False, FLAG)
    route_cidrs: set[str] = stored("routeCidrs", set(), _NAMES)
    existing_security_groups: set[str] = stored("existingSecurityGroups", set(), _NAMES)
    control_plane_taints: set[str] = stored("controlPlaneTaints", set(), _NAMES)
