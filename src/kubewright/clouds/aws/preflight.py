"""Find what would make an apply fail halfway, before it starts."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from ipaddress import ip_network
from itertools import chain

from kubewright.clouds.aws import user_data
from kubewright.clouds.aws.add_ons.context import CLUSTER_TAG
from kubewright.clouds.aws.api import Aws, Raw, ipv6_cidrs, where
from kubewright.clouds.aws.drivers.base import ResourceCache
from kubewright.clouds.aws.model.access import balancer_subnets
from kubewright.clouds.aws.model.context import ModelContext, api_balancer
from kubewright.clouds.aws.model.groups import instance_tags
from kubewright.errors import FieldPath, KubewrightError, Problem
from kubewright.graph.plan import Action, Change
from kubewright.graph.resources import Resource
from kubewright.node.config.machine import MachineConfig
from kubewright.spec.manifest import Manifest
from kubewright.spec.model.cluster import Subnet
from kubewright.spec.model.roles import Role
from kubewright.spec.model.values import choose

_MOST_TAGS = 50
# Those that the agent and a roll add to an instance.
_LATER_TAGS = 6
_INLINE_POLICIES = 10240
_KEY_TYPES = ("ssh-ed25519", "ssh-rsa")


def limits(
    cache: ResourceCache, resources: Sequence[Resource], configs: Mapping[str, MachineConfig]
) -> Iterator[Problem]:
    """Yield what exceeds AWS' limits. This calls no API."""
    context, manifest = cache.context, cache.context.manifest
    for (kind, name), count in Counter((each.kind, each.name) for each in resources).items():
        if count > 1:
            message = f"two of its parts would both be the {kind} {name}"
            yield manifest.problem(message, "Rename one of them.", path=())
    for name, group in manifest.groups.items():
        full = context.names.group(name, group.role)
        content = user_data.user_data(context, group, configs[name])
        if content and (size := len(user_data.encoded(content))) > user_data.LIMIT:
            message = f"makes {size} bytes of user data, and EC2 takes {user_data.LIMIT}"
            fix = "Move files to fileAssets"
            fix += "." if content.gzipped or group.uses_karpenter else ", or set compressUserData."
            yield manifest.problem(message, fix, path=("spec", "additionalUserData"), group=name)
        autoscaling_group = cache.desired.get("AutoscalingGroup", {}).get(full, {})
        tags = autoscaling_group.get("Tags") or instance_tags(context, name, group)
        if len(tags) > _MOST_TAGS - _LATER_TAGS or max(map(len, tags)) > 128:
            message = "has more tags, or longer ones, than AWS takes"
            fix = (
                "Use fewer or shorter cloudLabels, nodeLabels and taints, or set autoscale: false."
            )
            yield manifest.problem(message, fix, path=("spec",), group=name)
    sizes: Counter[str] = Counter()
    for policy in cache.desired.get("RolePolicy", {}).values():
        sizes[policy["RoleName"].name] += len(json.dumps(policy["PolicyDocument"]).replace(" ", ""))
    for role in (role for role, size in sizes.items() if size > _INLINE_POLICIES):
        message = f"gives {role} policies of {sizes[role]} characters; IAM takes {_INLINE_POLICIES}"
        fix = "Move some to externalPolicies, or set iam.useServiceAccountExternalPermissions."
        yield manifest.problem(message, fix, path=("spec", "additionalPolicies"))
    if "KeyPair" in cache.desired:
        yield from _key_types(manifest)
    if context.groups(Role.BASTION):
        yield from _needs_public(cache, ("topology", "bastion"), "bastion")
    yield from _needs_public(cache, ("api", "loadBalancer"), "api")


def _key_types(manifest: Manifest) -> Iterator[Problem]:
    for name, credential in manifest.ssh_keys.items():
        if (key_type := credential.public_key.split()[0]) not in _KEY_TYPES:
            message = f"is of the type {key_type}, and EC2 imports only RSA and ED25519 keys"
            fix = "Use another key, such as one from `ssh-keygen -t ed25519`."
            source = manifest.sources["SSHCredential", name]
            yield source.problem(message, fix, ("spec", "publicKey"))


def _needs_public(cache: ResourceCache, path: FieldPath, purpose: str) -> Iterator[Problem]:
    context = cache.context
    settings = (
        api_balancer(context.spec)
        if purpose == "api"
        else context.spec.topology.bastion.load_balancer
    )
    if settings and not balancer_subnets(context, context.spec.is_internal(settings)):
        message = "has a Public load balancer, and no subnet is public"
        yield context.manifest.problem(message, "Add a Utility subnet.", path=("spec", *path))


def check_account(aws: Aws, context: ModelContext) -> None:
    """Raise if the credentials are for another account than the cluster's."""
    account = aws.call("sts", "get_caller_identity")["Account"]
    if account != context.aws_status.account:
        raise KubewrightError(
            f"Cluster {context.name} is in the account {context.aws_status.account}, "
            f"and these credentials are for {account}.",
            fix="Set AWS_PROFILE to one of that account.",
        )


def blockers(cache: ResourceCache, changes: Sequence[Change]) -> Iterator[Problem]:
    """Yield what would block the changes. Only what is to be created or updated is checked."""
    manifest = cache.context.manifest
    for kind, driver in cache.drivers.items():
        mine = [change for change in changes if change.kind == kind]
        new = [change.name for change in mine if change.action is Action.CREATE]
        for name in sorted(driver.taken(new) if new else ()):
            fix = "Another cluster of this name may have it. Delete that, or choose another name."
            yield manifest.problem(f"the {kind} {name} exists, and is not its own", fix, path=())
        for name in (change.name for change in mine if change.action is Action.UPDATE):
            old, desired = driver.observed[name], driver.desired[name]
            if key := driver.fault(old, desired):
                message = f"AWS cannot change {key} of the {kind} {name}"
                now, was = (_spelled(each.get(key)) for each in (desired, old))
                fix = f"Set it back from {now} to {was}, or use a new name."
                yield manifest.problem(message, fix, path=())
    touched = {change.kind for change in changes if change.action is not Action.DELETE}
    if touched & {"Subnet", "AutoscalingGroup", "LaunchTemplate"}:
        yield from placement(cache, changes)
        yield from _kubenet_route_table(cache)
    if touched & {"LaunchTemplate", "LoadBalancer", "NatGateway", "Route"}:
        yield from _existing(cache)
    if "Listener" in touched:
        yield from _certificate(cache)


def _spelled(value: object) -> str:
    return json.dumps(value, default=str) if isinstance(value, list | dict) else str(value)


def placement(cache: ResourceCache, changes: Sequence[Change]) -> Iterator[Problem]:
    yield from _zones(cache)
    yield from _existing_subnets(cache, changes)


def _zones(cache: ResourceCache) -> Iterator[Problem]:
    aws, context, manifest = cache.aws, cache.context, cache.context.manifest
    listed = aws.call("ec2", "describe_availability_zones")["AvailabilityZones"]
    zones = [each["ZoneName"] for each in listed]
    for index, subnet in enumerate(context.spec.subnets):
        if subnet.zone not in zones:
            message = f"the account has no zone {subnet.zone}"
            yield manifest.problem(
                message, choose(None, zones), path=("spec", "subnets", index, "zone")
            )
    types = sorted({each for group in manifest.groups.values() for each in group.machine_types})
    offers = aws.pages(
        *("ec2", "describe_instance_type_offerings", "InstanceTypeOfferings"),
        LocationType="availability-zone",
        Filters=where(instance_type=types),
    )
    offered = {(each["InstanceType"], each["Location"]) for each in offers}
    for name, group in manifest.groups.items():
        for zone in sorted(
            {str(s.zone) for s in context.spec.subnets_of(group)}.intersection(zones)
        ):
            is_free = group.uses_karpenter and not group.names_types
            if not is_free and not any((each, zone) in offered for each in group.machine_types):
                message = f"{zone} does not offer {' or '.join(group.machine_types)}"
                fix = "Choose another type, or another zone."
                yield manifest.problem(message, fix, path=("spec", "machineType"), group=name)


def _existing_subnets(cache: ResourceCache, changes: Sequence[Change]) -> Iterator[Problem]:
    context = cache.context
    if not (vpc := context.spec.network_id):
        return
    listed = cache.aws.pages("ec2", "describe_subnets", "Subnets", Filters=where(vpc_id=vpc))
    there = {each["SubnetId"]: each for each in listed}
    new = {c.name for c in changes if (c.kind, c.action) == ("Subnet", Action.CREATE)}
    (described,) = cache.aws.pages("ec2", "describe_vpcs", "Vpcs", VpcIds=[vpc])
    for index, subnet in enumerate(context.spec.subnets):
        faults = _against_existing(subnet, there) if subnet.id else iter(())
        if context.names.of(subnet.name) in new:
            faults = chain(
                _against_vpc("cidr", context.cidr(subnet), described, there),
                _against_vpc(
                    "ipv6CIDR", subnet.ipv6_cidr and context.ipv6_cidr(subnet), described, there
                ),
            )
        elif subnet.id in there and context.spec.is_ipv6 and not ipv6_cidrs(there[subnet.id]):
            faults = iter([("id", "has no IPv6 CIDR", "Associate one with the subnet first.")])
        for key, message, fix in faults:
            yield context.manifest.problem(message, fix, path=("spec", "subnets", index, key))


def _against_existing(subnet: Subnet, there: dict[str, Raw]) -> Iterator[tuple[str, str, str]]:
    if subnet.id not in there:
        yield "id", f"the VPC has no {subnet.id}", f"Its subnets: {', '.join(there) or 'none'}."
        return
    for key, theirs in (("zone", "AvailabilityZone"), ("cidr", "CidrBlock")):
        if getattr(subnet, key) not in (None, real := there[subnet.id].get(theirs)):
            yield key, f"is {real} in AWS", "Correct it."


def _against_vpc(
    key: str, cidr: str | None, vpc: Raw, there: dict[str, Raw]
) -> Iterator[tuple[str, str, str]]:
    if not cidr:
        return
    ours = ip_network(cidr)
    fix = (
        "Choose a free CIDR, or remove cidr." if key == "cidr" else "Choose a free /64 of the VPC."
    )
    wholes = [*(each["CidrBlock"] for each in vpc["CidrBlockAssociationSet"]), *ipv6_cidrs(vpc)]
    if not any(ours[0] in each and ours[-1] in each for each in map(ip_network, wholes)):
        yield key, f"{ours} is outside the VPC", fix
    for name, other in there.items():
        for taken in filter(None, (other.get("CidrBlock"), *ipv6_cidrs(other))):
            if ours.overlaps(ip_network(taken)):
                yield key, f"{ours} overlaps {name}, {taken}", fix


def _existing(cache: ResourceCache) -> Iterator[Problem]:
    context, spec = cache.context, cache.context.spec
    named: list[tuple[str, FieldPath, str | None]] = [
        (each, ("additionalSecurityGroups",), name)
        for name, group in context.manifest.groups.items()
        for each in group.additional_security_groups
    ]
    balancers: dict[FieldPath, object] = {
        ("api",): api_balancer(spec),
        ("topology", "bastion"): spec.topology.bastion.load_balancer,
    }
    for path, settings in balancers.items():
        field = (*path, "loadBalancer", "additionalSecurityGroups")
        named += [(one, field, None) for one in getattr(settings, "additional_security_groups", ())]
    named += [
        (s.egress, ("subnets", i, "egress"), None) for i, s in enumerate(spec.subnets) if s.egress
    ]
    named += [
        (group.security_group_override, ("securityGroupOverride",), name)
        for name, group in context.manifest.groups.items()
        if group.security_group_override
    ]
    if (balancer := api_balancer(spec)) and balancer.security_group_override:
        field = ("api", "loadBalancer", "securityGroupOverride")
        named.append((balancer.security_group_override, field, None))
    yield from _elastic_ips(cache)
    for value, at, group in named:
        if value.startswith("sg-"):
            ask = ("describe_security_groups", "SecurityGroups", {"Filters": where(group_id=value)})
        elif value.startswith("nat-"):
            ask = ("describe_nat_gateways", "NatGateways", {"Filter": where(nat_gateway_id=value)})
        else:
            continue
        own = {each["VpcId"] for each in cache.drivers["Vpc"].found.values()}
        found = cache.aws.pages("ec2", ask[0], ask[1], **ask[2])
        if not any(each["VpcId"] in {spec.network_id, *own} for each in found):
            fix = "Check the id. What is of an existing VPC needs that VPC as networkID."
            message = f"the cluster's VPC has no {value}"
            yield context.manifest.problem(message, fix, path=("spec", *at), group=group)
    key, filters = spec.ssh_key_name, where(key_name=spec.ssh_key_name or "")
    if key and not cache.aws.pages("ec2", "describe_key_pairs", "KeyPairs", Filters=filters):
        message, fix = f"{context.region} has no key pair {key}", "Import it into EC2 first."
        yield context.manifest.problem(message, fix, path=("spec", "sshKeyName"))


def _elastic_ips(cache: ResourceCache) -> Iterator[Problem]:
    context, balancer = cache.context, api_balancer(cache.context.spec)
    named: dict[FieldPath, str | None] = {
        ("subnets", index, "egress"): each.egress for index, each in enumerate(context.spec.subnets)
    }
    for index, each in enumerate(balancer.subnets if balancer else ()):
        named["api", "loadBalancer", "subnets", index, "allocationId"] = each.allocation_id
    for at, allocation in named.items():
        if not allocation or not allocation.startswith("eipalloc-"):
            continue
        filters = where(allocation_id=allocation)
        if not cache.aws.pages("ec2", "describe_addresses", "Addresses", Filters=filters):
            message = f"{context.region} has no Elastic IP {allocation}"
            yield context.manifest.problem(message, "Allocate it first.", path=("spec", *at))


def _certificate(cache: ResourceCache) -> Iterator[Problem]:
    balancer = api_balancer(cache.context.spec)
    if not balancer or ":acm:" not in (arn := balancer.ssl_certificate or ""):
        return
    absent = ("ResourceNotFoundException", "InvalidArnException")
    if not cache.aws.call("acm", "describe_certificate", CertificateArn=arn, ignore=absent):
        message = f"ACM has no such certificate in {cache.context.region}"
        fix = "Check the ARN. A load balancer takes only a certificate of its own region."
        path = ("spec", "api", "loadBalancer", "sslCertificate")
        yield cache.context.manifest.problem(message, fix, path=path)


def _kubenet_route_table(cache: ResourceCache) -> Iterator[Problem]:
    """Check that the cloud controller will find one route table to write the pods' routes to."""
    context, spec = cache.context, cache.context.spec
    if spec.pod_network != "kubenet" or not all(each.id for each in spec.subnets):
        return
    filters = where(vpc_id=str(spec.network_id), **{f"tag:{CLUSTER_TAG}": context.name})
    if len(cache.aws.pages("ec2", "describe_route_tables", "RouteTables", Filters=filters)) != 1:
        message = "kubenet needs exactly one route table of the VPC that is tagged for the cluster"
        fix = (
            f"Give the subnets one route table, with the tags {CLUSTER_TAG}={context.name} "
            f"and kubernetes.io/cluster/{context.name}=shared."
        )
        yield context.manifest.problem(message, fix, path=("spec", "networking"))
