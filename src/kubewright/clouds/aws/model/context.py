"""A cluster's spec and status, in the terms that its AWS resources are built from."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from ipaddress import IPv6Network

from kubewright.clouds.aws import tag_names
from kubewright.clouds.aws.names import Names
from kubewright.clouds.aws.status import AwsStatus
from kubewright.graph.values import Map, Ref
from kubewright.node.config.machine import API_PORT
from kubewright.node.host.egress import proxy_variables
from kubewright.spec.manifest import Manifest
from kubewright.spec.model.aws.access import ApiLoadBalancer
from kubewright.spec.model.aws.values import ipv6_subnet_number, region_of
from kubewright.spec.model.cluster import ClusterSpec, Subnet
from kubewright.spec.model.group import InstanceGroupSpec
from kubewright.spec.model.roles import Role
from kubewright.store.status import ClusterStatus

_METADATA_SERVICE = "169.254.169.254"
_DOMAINS = {"aws-cn": "amazonaws.com.cn", "aws-eusc": "amazonaws.eu"}


def region(manifest: Manifest) -> str:
    return str(region_of(next(each.zone for each in manifest.cluster.subnets if each.zone)))


def api_balancer(spec: ClusterSpec) -> ApiLoadBalancer | None:
    if spec.api.load_balancer is not None or spec.api.dns is not None:
        return spec.api.load_balancer
    is_public = all(each.is_public for each in spec.subnets)
    by_record = spec.dns_type != "None" and is_public and not spec.is_ipv6
    return None if by_record else ApiLoadBalancer.empty()


def api_port(spec: ClusterSpec) -> int:
    """Return the port at which clients outside reach the API with a client certificate."""
    if not (balancer := api_balancer(spec)):
        return API_PORT
    # A listener that terminates TLS does not pass a client's certificate on.
    return 8443 if balancer.ssl_certificate else 443


def api_url(spec: ClusterSpec, host: str) -> str:
    return f"https://{host}" if (port := api_port(spec)) == 443 else f"https://{host}:{port}"


def api_name(manifest: Manifest) -> str:
    return manifest.cluster.master_public_name or f"api.{manifest.name}"


def split_url(url: str) -> tuple[str, str]:
    """Return the bucket and the key prefix of an s3:// URL."""
    bucket, _, directory = url.removeprefix("s3://").partition("/")
    return bucket, directory.strip("/")


def nth_ipv6_subnet(whole: str, place: str) -> str:
    """Return the /64 that /64#N stands for in a VPC's CIDR."""
    first = IPv6Network(whole).network_address
    return f"{first + (ipv6_subnet_number(place) << 64)}/64"


def ami_version_key(group: InstanceGroupSpec, architecture: str) -> str:
    return f"image/{group.image or 'default'}/{architecture}"


@dataclass(frozen=True)
class ModelContext:
    manifest: Manifest
    cluster_id: str
    status: ClusterStatus
    store_url: str

    @cached_property
    def aws_status(self) -> AwsStatus:
        return AwsStatus.of(self.status)

    @property
    def name(self) -> str:
        return self.manifest.cluster.cloud_name or self.manifest.name

    @cached_property
    def spec(self) -> ClusterSpec:
        """The spec, with the stored defaults and the zones of existing subnets filled in."""
        zones = self.aws_status.existing_subnet_zones
        subnets = [
            each if each.zone else each.model_copy(update={"zone": zones[str(each.id)]})
            for each in self.manifest.cluster.subnets
        ]
        handler = self.manifest.cluster.node_termination_handler
        if handler.enabled is None:
            by_default = self.aws_status.termination_handler_by_default
            handler = handler.model_copy(update={"enabled": by_default})
        filled = {"subnets": subnets, "node_termination_handler": handler}
        return self.manifest.cluster.model_copy(update=filled)

    @cached_property
    def names(self) -> Names:
        return Names(self.name, single_dashes=self.aws_status.single_dashes)

    @property
    def region(self) -> str:
        return region(self.manifest)

    @property
    def domain(self) -> str:
        return _DOMAINS.get(self.aws_status.partition, "amazonaws.com")

    def arn(self, service: str, resource: str, *, regional: bool = False) -> str:
        account = "" if service in ("s3", "route53") else self.aws_status.account
        region = self.region if regional else ""
        return f"arn:{self.aws_status.partition}:{service}:{region}:{account}:{resource}"

    def tags(self, name: str, more: Mapping[str, str] | None = None) -> Map:
        own = {"Name": name, "KubernetesCluster": self.name, tag_names.CLUSTER_ID: self.cluster_id}
        own |= {f"kubernetes.io/cluster/{self.name}": "owned", tag_names.RESOURCE: name}
        return Map(self.spec.cloud_labels | dict(more or {}) | own)

    @property
    def vpc(self) -> Ref | str:
        return self.spec.network_id or Ref("Vpc", self.name)

    def subnet(self, subnet: Subnet) -> Ref | str:
        return subnet.id or Ref("Subnet", self.names.of(subnet.name))

    def cidr(self, subnet: Subnet) -> str:
        """Return the subnet's IPv4 CIDR, or nothing if it has only IPv6."""
        return subnet.cidr or self.aws_status.subnet_cidrs.get(subnet.name, "")

    def ipv6_cidr(self, subnet: Subnet) -> str:
        """Return the subnet's /64 or, where AWS has yet to choose the VPC's /56, its /64#N."""
        written, whole = str(subnet.ipv6_cidr), self.aws_status.existing_vpc_ipv6_cidr
        if not self.spec.network_id:
            return f"/64#{ipv6_subnet_number(written):x}"
        return nth_ipv6_subnet(whole, written) if written[0] == "/" else str(IPv6Network(written))

    def groups(self, role: Role) -> dict[str, InstanceGroupSpec]:
        return {name: each for name, each in self.manifest.groups.items() if each.role is role}

    def instance_profile(self, group: InstanceGroupSpec) -> str:
        return (group.iam.profile or self.names.role(group.role)).rpartition("/")[2]

    def image(self, group: InstanceGroupSpec) -> str:
        return self.status.versions[ami_version_key(group, self.architecture(group))]

    def architecture(self, group: InstanceGroupSpec) -> str:
        return self.aws_status.architectures[group.machine_types[0]]

    @property
    def proxy_variables(self) -> dict[str, str]:
        vpc = self.aws_status.existing_vpc_cidr or self.spec.network_cidr
        direct = (_METADATA_SERVICE, api_name(self.manifest), vpc)
        return proxy_variables(self.spec, (*direct, *self.spec.additional_network_cidrs))

    @property
    def zone_id(self) -> str:
        zone = self.aws_status.hosted_zone
        return zone.id if zone else ""

    @property
    def issuer(self) -> str | None:
        if not (store := self.spec.service_account_issuer_discovery.discovery_store):
            return None
        bucket, directory = split_url(store)
        host = f"s3.{self.aws_status.bucket_regions[bucket]}.{self.domain}"
        # S3's certificate does not cover a bucket's name that has dots.
        root = f"{host}/{bucket}" if "." in bucket else f"{bucket}.{host}"
        return f"https://{root}/{directory}".rstrip("/")
