"""Look up in AWS, once, what the status then stores. A plan with nothing new in it asks nothing."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TypeVar
from urllib.parse import urlsplit

from kubewright.clouds.aws import images
from kubewright.clouds.aws.api import Aws, AwsError, Raw, ipv6_cidrs, where
from kubewright.clouds.aws.model.context import (
    ModelContext,
    ami_version_key,
    api_balancer,
    api_name,
    api_url,
    split_url,
)
from kubewright.clouds.aws.status import AwsStatus, DnsName, HostedZone
from kubewright.clouds.aws.subnet_allocation import allocate_cidrs
from kubewright.errors import FieldPath, Invalid, InvalidInput, KubewrightError, Problem
from kubewright.spec.manifest import Manifest
from kubewright.spec.model.cluster import Subnet
from kubewright.spec.model.group import InstanceGroupSpec
from kubewright.spec.model.roles import Role
from kubewright.spec.model.section import CONVERT
from kubewright.spec.model.values import nearest
from kubewright.store.status import ClusterStatus

_Value = TypeVar("_Value")
_ARCHITECTURES = {"x86_64": "amd64", "arm64": "arm64"}


def resolve(aws: Aws, manifest: Manifest, status: ClusterStatus, store_url: str) -> ClusterStatus:
    """Return `status` with all that a cluster on EC2 looks up."""
    if not store_url.startswith("s3://"):
        raise KubewrightError(
            f"A cluster on AWS needs its store in S3, where its machines read it, not {store_url}.",
            fix="Add --state s3://BUCKET, or set KUBEWRIGHT_STATE.",
        )
    if not (known := AwsStatus.of(status)).account:
        # Only a new cluster: AWS cannot rename a load balancer or a target group, and a new
        # default must not change a cluster that exists.
        known.single_dashes = known.termination_handler_by_default = True
        known.dns_autoscaler_by_default = known.dns_on_port_53 = True
    found = Resolver(aws, manifest, known.merged_into(status))
    found.account()
    found.bucket(store_url, ())
    found.discovery()
    found.machines()
    found.network()
    found.hosted_zone()
    found.tag_keys()
    found.controllers()
    found.routes_and_security_groups()
    found.endpoint()
    return found.result()


class Resolver:
    def __init__(self, aws: Aws, manifest: Manifest, status: ClusterStatus) -> None:
        self._aws, self._manifest, self._spec = aws, manifest, manifest.cluster
        self._status, self._known = status, AwsStatus.of(status)
        self._versions = dict(status.versions)
        self._problems: list[Problem] = []
        self._is_gossip = manifest.name.endswith(".k8s.local")

    def result(self) -> ClusterStatus:
        if self._problems:
            raise InvalidInput(self._problems)
        return self._known.merged_into(self._status).with_versions(self._versions)

    def account(self) -> None:
        known = self._known
        if not known.account:
            arn = self._aws.call("sts", "get_caller_identity")["Arn"].split(":")
            known.partition, known.account, known.region = arn[1], arn[4], self._aws.region
        if known.region != self._aws.region:
            message = f"cannot leave {known.region}: that needs a new cluster"
            self._report(message, "Set the zones back.", ("subnets",))
            raise InvalidInput(self._problems)

    def bucket(self, url: str, path: FieldPath) -> None:
        bucket = split_url(url)[0]

        def region() -> str:
            answer = self._aws.call(
                "s3", "get_bucket_location", Bucket=bucket, ignore=["NoSuchBucket"]
            )
            if not answer:
                raise Invalid(
                    f"needs the bucket {bucket}, which AWS does not have",
                    "Make it first, in S3 itself.",
                )
            place = answer.get("LocationConstraint") or "us-east-1"
            return "eu-west-1" if place == "EU" else str(place)

        self._once(self._known.bucket_regions, bucket, region, path)

    def discovery(self) -> None:
        if not (url := self._spec.service_account_issuer_discovery.discovery_store):
            return
        path, bucket = ("serviceAccountIssuerDiscovery", "discoveryStore"), split_url(url)[0]
        self.bucket(url, path)
        if bucket not in self._known.bucket_regions:
            return
        context = ModelContext(self._manifest, "", self._known.merged_into(self._status), "")
        self._known.oidc_issuers.add(str(context.issuer))

        def access() -> str:
            # A bucket that is public by its policy may well refuse every ACL.
            answer = self._aws.call(
                "s3", "get_bucket_policy_status", Bucket=bucket, ignore=["NoSuchBucketPolicy"]
            )
            return "" if answer.get("PolicyStatus", {}).get("IsPublic") else "public-read"

        self._once(self._known.bucket_acls, bucket, access, path)

    def machines(self) -> None:
        self._known.launched_types = {
            name: self._known.launched_types.get(name, tuple(group.machine_types))
            for name, group in self._manifest.groups.items()
            if group.lists_types
        }
        for name, group in self._manifest.groups.items():
            found = {self._architecture(each, name, group) for each in group.machine_types}
            if None in found:
                continue
            if len(found) > 1:
                fix = "One image runs on one of them. Split the group."
                self._report("mixes arm64 and amd64", fix, ("mixedInstancesPolicy",), name)
                continue
            self._image(name, group, str(found.pop()))
            self._check_traits(name, group)
            if group.role is Role.CONTROL_PLANE and group.taints:
                # Nodes keep a removed taint until they are replaced, and add-ons must run there.
                self._known.control_plane_taints.update(group.taints)

    def _check_traits(self, name: str, group: InstanceGroupSpec) -> None:
        """Look up what IPv6 and GPUs need of the group's instance types, and check that."""
        wants_gpu = self._spec.for_group(group).containerd.nvidia_gpu.enabled
        if group.role is Role.BASTION or not (wants_gpu or self._spec.is_ipv6):
            return
        path, traits = ("machineType",), self._known.type_traits
        for each in group.machine_types:
            self._once(traits, each, partial(self._traits_of, each), path, name)
            if self._spec.is_ipv6 and "xen" in traits.get(each, ()):
                message = f"{each} is not a Nitro type, and only those get an IPv6 prefix for pods"
                self._report(message, "Choose a newer type, such as t3.medium.", path, name)
        has_gpu = {"nvidia" in traits.get(each, ()) for each in group.machine_types}
        if wants_gpu and len(has_gpu) > 1:
            message = "mixes types with and without an NVIDIA GPU"
            self._report(message, "Split the group.", ("mixedInstancesPolicy",), name)
        elif group.containerd.nvidia_gpu.enabled and has_gpu != {True}:
            fix = "Name a type that has one, such as g4dn.xlarge, or remove containerd.nvidiaGPU."
            self._report(f"{group.machine_types[0]} has no NVIDIA GPU", fix, path, name)

    def _traits_of(self, machine_type: str) -> tuple[str, ...]:
        described = self._describe_type(machine_type)
        makers = (each["Manufacturer"] for each in described.get("GpuInfo", {}).get("Gpus", ()))
        return (described.get("Hypervisor", "metal"), *(each.lower() for each in makers))

    def controllers(self) -> None:
        known, groups = self._known, self._manifest.groups.values()
        known.has_had_karpenter |= self._spec.karpenter.enabled
        known.has_had_warm_pools |= any(map(self._spec.warm_pool_of, groups))
        for name, group in self._manifest.groups.items():
            if group.uses_karpenter and (arn := group.iam.profile):
                look_up = partial(self._role_in, arn)
                self._once(known.profile_roles, arn, look_up, ("iam", "profile"), name)

    def _role_in(self, profile: str) -> str:
        name = profile.rpartition("/")[2]
        found = self._aws.call("iam", "get_instance_profile", InstanceProfileName=name)
        for role in found["InstanceProfile"]["Roles"]:
            return str(role["Arn"])
        raise Invalid("has no role", "Add one to the instance profile.")

    def architectures(self) -> None:
        """Look up only the architectures, for node groups whose AMI EKS chooses."""
        for name, group in self._manifest.groups.items():
            for each in group.machine_types:
                self._architecture(each, name, group)

    def network(self) -> None:
        spec, known = self._spec, self._known
        if spec.network_id and not known.existing_vpc_cidr:
            known.existing_vpc_cidr = self._look_up(self._existing_vpc_cidr, ("networkID",)) or ""
            if not known.existing_vpc_cidr:
                return
        for index, each in enumerate(spec.subnets):
            if each.id and not each.zone:
                look_up = partial(self._zone_of, each.id)
                self._once(known.existing_subnet_zones, each.id, look_up, ("subnets", index))
        own = [each for each in spec.subnets if not each.id]
        needs_gateway = spec.network_id and any(each.is_public and not each.egress for each in own)
        if needs_gateway and not known.existing_internet_gateway:
            gateway = self._look_up(self._internet_gateway, ("networkID",))
            known.existing_internet_gateway = gateway or ""
        self._allocate_cidrs(own)
        if spec.network_id and spec.is_ipv6:
            self._existing_ipv6(own)

    def _existing_ipv6(self, own: list[Subnet]) -> None:
        known, at = self._known, ("networkID",)
        if not known.existing_vpc_ipv6_cidr:
            known.existing_vpc_ipv6_cidr = self._look_up(self._existing_vpc_ipv6_cidr, at) or ""
        is_needed = any(not each.is_public and each.egress != "External" for each in own)
        if is_needed and not known.existing_egress_only_gateway:
            known.existing_egress_only_gateway = self._look_up(self._egress_only_gateway, at) or ""

    def _existing_vpc_ipv6_cidr(self) -> str:
        (vpc,) = self._aws.pages("ec2", "describe_vpcs", "Vpcs", VpcIds=[self._spec.network_id])
        for cidr in ipv6_cidrs(vpc):
            return cidr
        raise Invalid("has no IPv6 CIDR", "Associate one with the VPC first.")

    def _egress_only_gateway(self) -> str:
        listed = ("describe_egress_only_internet_gateways", "EgressOnlyInternetGateways")
        for gateway in self._aws.pages("ec2", *listed):
            if any(each["VpcId"] == self._spec.network_id for each in gateway["Attachments"]):
                return str(gateway["EgressOnlyInternetGatewayId"])
        fix = "Create one, or give the private subnets `egress: External`."
        raise Invalid("has no egress-only internet gateway for the private subnets", fix)

    def _allocate_cidrs(self, own: list[Subnet]) -> None:
        spec, cidrs, former = self._spec, self._known.subnet_cidrs, self._known.former_subnet_cidrs
        for name in cidrs.keys() - {each.name for each in own}:
            former[name] = cidrs.pop(name)
        # A CIDR that was given is stored too, so that taking it out of the spec moves nothing.
        cidrs |= {each.name: each.cidr for each in own if each.cidr}
        waiting = [each for each in own if each.name not in cidrs]
        if not any(each.has_ipv4 for each in waiting):
            return
        taken = [*cidrs.values(), *former.values()]
        if spec.network_id:
            filters = where(vpc_id=spec.network_id)
            there = self._aws.pages("ec2", "describe_subnets", "Subnets", Filters=filters)
            taken += [each["CidrBlock"] for each in there if "CidrBlock" in each]
        primary = self._known.existing_vpc_cidr or spec.network_cidr
        for whole in (primary, *spec.additional_network_cidrs):
            if allocated := allocate_cidrs(whole, waiting, taken):
                cidrs |= allocated
                return
        message = f"the VPC has no free CIDR for {', '.join(each.name for each in waiting)}"
        fix = f"Taken are {', '.join(sorted(set(taken)))}. Add to additionalNetworkCIDRs."
        self._report(message, fix, ("subnets",))

    def hosted_zone(self) -> None:
        spec, known = self._spec, self._known
        if spec.dns_type == "None":
            known.hosted_zone = None
            return
        key = f"{spec.dns_type}/{spec.dns_zone or api_name(self._manifest)}"
        at = ("topology", "dns") if self._is_gossip else ("dnsZone",)
        known.hosted_zone = zone = self._once(known.hosted_zones, key, self._find_zone, at)
        names = {
            ("masterPublicName",): api_name(self._manifest),
            ("topology", "bastion"): spec.topology.bastion.bastion_public_name,
        }
        for path, name in names.items():
            if zone and name:
                known.dns_names.add(DnsName(zone.id, name))
                if not name.endswith(f".{zone.name}"):
                    fix = "Choose a name below the zone, or another dnsZone."
                    self._report(f"{name} is not in the zone {zone.name}", fix, path)

    def tag_keys(self) -> None:
        keys = {*self._spec.cloud_labels, self._spec.node_termination_handler.managed_asg_tag}
        groups = self._manifest.groups.values()
        self._known.tag_keys.update(keys, *(group.cloud_labels for group in groups))

    def routes_and_security_groups(self) -> None:
        known, spec = self._known, self._spec
        for index, subnet in enumerate(spec.subnets):
            known.route_cidrs.update(route.cidr for route in subnet.additional_routes)
            if address := subnet.public_ip:
                at = ("subnets", index, "publicIP")
                self._once(known.elastic_ips, address, partial(self._allocation_of, address), at)
        owners = (*self._manifest.groups.values(), api_balancer(spec))
        overrides = (each.security_group_override for each in owners if each)
        known.existing_security_groups.update(filter(None, overrides))

    def _allocation_of(self, address: str) -> str:
        filters = where(public_ip=address)
        for found in self._aws.pages("ec2", "describe_addresses", "Addresses", Filters=filters):
            return str(found["AllocationId"])
        raise Invalid(f"{self._aws.region} has no Elastic IP {address}", "Allocate it first.")

    def endpoint(self) -> None:
        """Set the API's URL. Without DNS, it stays empty until the load balancer exists."""
        if self._spec.dns_type != "None":
            endpoint = api_url(self._spec, api_name(self._manifest))
        else:
            host = urlsplit(self._status.endpoint or "").hostname
            endpoint = api_url(self._spec, host) if host else ""
        self._status = replace(self._status, endpoint=endpoint)

    def _architecture(self, machine_type: str, name: str, group: InstanceGroupSpec) -> str | None:
        def look() -> str:
            described = self._describe_type(machine_type)
            network = described["NetworkInfo"]
            per_card = network["Ipv4AddressesPerInterface"] - 1
            # The first address of each interface is the node's; two pods use the node's own.
            most = network["MaximumNetworkInterfaces"] * per_card + 2
            self._known.max_pods[machine_type] = most
            for each in described["ProcessorInfo"]["SupportedArchitectures"]:
                if each in _ARCHITECTURES:
                    return _ARCHITECTURES[each]
            raise Invalid(f"{machine_type} does not run Linux", "Choose another type.")

        listed = group.mixed_instances_policy and machine_type != group.machine_type
        path = ("mixedInstancesPolicy", "instances") if listed else ("machineType",)
        return self._once(self._known.architectures, machine_type, look, path, name)

    def _describe_type(self, machine_type: str) -> Raw:
        with suppress(IndexError):
            found: Raw = self._aws.pages(
                *("ec2", "describe_instance_types", "InstanceTypes"),
                InstanceTypes=[machine_type],
                ignore=["InvalidInstanceType"],
            )[0]
            return found
        offered = self._aws.pages(
            "ec2", "describe_instance_type_offerings", "InstanceTypeOfferings"
        )
        guess = nearest(machine_type, (each["InstanceType"] for each in offered))
        fix = f"Did you mean {guess}?" if guess else "Choose another type."
        raise Invalid(f"{self._aws.region} has no instance type {machine_type}", fix)

    def _image(self, name: str, group: InstanceGroupSpec, architecture: str) -> None:
        known = self._known

        def look_up(reference: str | None) -> str:
            image = images.find(self._aws, reference, architecture)
            known.ami_names[image["ImageId"]] = f"{image['OwnerId']}/{image['Name']}"
            known.root_devices[image["ImageId"]] = images.root_device(image)
            return str(image["ImageId"])

        key = ami_version_key(group, architecture)
        if not (
            ami := self._once(self._versions, key, partial(look_up, group.image), ("image",), name)
        ):
            return
        if ami not in known.root_devices:
            look_up(ami)
        if (least := known.root_devices[ami].size_gib) > group.root_disk.size:
            message = f"is less than the {least} GiB of its AMI"
            self._report(message, f"Use {least} or more.", ("rootVolumeSize",), name)

    def _existing_vpc_cidr(self) -> str:
        filters = where(vpc_id=str(self._spec.network_id))
        for vpc in self._aws.pages("ec2", "describe_vpcs", "Vpcs", Filters=filters):
            given = "network_cidr" in self._spec.model_fields_set
            cidrs = [each["CidrBlock"] for each in vpc["CidrBlockAssociationSet"]]
            if given and self._spec.network_cidr not in cidrs:
                message = f"has {', '.join(cidrs)}, not networkCIDR's {self._spec.network_cidr}"
                raise Invalid(message, "Correct networkCIDR, or remove it.")
            return self._spec.network_cidr if given else str(vpc["CidrBlock"])
        fix = "Check the id, the zones and the account."
        raise Invalid(f"{self._aws.region} has no VPC {self._spec.network_id}", fix)

    def _zone_of(self, subnet: str) -> str:
        for found in self._aws.pages(
            "ec2", "describe_subnets", "Subnets", Filters=where(subnet_id=subnet)
        ):
            return str(found["AvailabilityZone"])
        raise Invalid(f"{self._aws.region} has no {subnet}", "Check the id.")

    def _internet_gateway(self) -> str:
        filters = where(**{"attachment.vpc_id": str(self._spec.network_id)})
        for gateway in self._aws.pages(
            "ec2", "describe_internet_gateways", "InternetGateways", Filters=filters
        ):
            return str(gateway["InternetGatewayId"])
        fix = "Attach one, or give the public subnets `egress: External`."
        raise Invalid("has no internet gateway for the public subnets", fix)

    def _find_zone(self) -> HostedZone:
        spec, name = self._spec, api_name(self._manifest)
        zones = [
            (zone["Id"].rpartition("/")[2], zone["Name"].rstrip("."))
            for zone in self._aws.pages("route53", "list_hosted_zones", "HostedZones")
            if zone["Config"].get("PrivateZone", False) == (spec.dns_type == "Private")
        ]
        if spec.dns_zone:
            found = [zone for zone in zones if spec.dns_zone.rstrip(".") in zone]
        else:
            above = [zone for zone in zones if name.endswith(f".{zone[1]}")]
            found = [zone for zone in above if len(zone[1]) == max(len(z[1]) for z in above)]
        kind = f"{spec.dns_type.lower()} hosted zone"
        if not found and self._is_gossip:
            raise Invalid(
                "in kOps, a name in .k8s.local meant gossip DNS, which is not supported",
                "Set topology.dns.type to None, which replaces it and needs no hosted zone. "
                "The API is then reached through its load balancer. "
                f"{CONVERT}",
            )
        if not found:
            fix = "Make it first, or do without one by setting topology.dns.type to None."
            raise Invalid(f"Route 53 has no {kind} {spec.dns_zone or f'above {name}'}", fix)
        if len(found) > 1:
            fix = f"Set dnsZone to one of {', '.join(zone[0] for zone in found)}."
            raise Invalid(f"more than one {kind} is named {found[0][1]}", fix)
        return HostedZone(*found[0])

    def _once(
        self,
        known: dict[str, _Value],
        key: str,
        look_up: Callable[[], _Value],
        path: FieldPath,
        group: str | None = None,
    ) -> _Value | None:
        """Return `known[key]`, looking it up first if it is missing."""
        if key not in known and (value := self._look_up(look_up, path, group)) is not None:
            known[key] = value
        return known.get(key)

    def _look_up(
        self, look_up: Callable[[], _Value], path: FieldPath, group: str | None = None
    ) -> _Value | None:
        """Return the result, or report the failure as a problem of the field at `path`."""
        try:
            return look_up()
        except (Invalid, AwsError) as error:
            self._report(error.message, error.fix, path, group)
            return None

    def _report(self, message: str, fix: str, path: FieldPath, group: str | None = None) -> None:
        at = ("spec", *path) if path else ()
        self._problems.append(self._manifest.problem(message, fix, path=at, group=group))
