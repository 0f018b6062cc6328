"""Load balancers and DNS records, for the API and for bastions."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from kubewright.clouds.aws.model.context import ModelContext, api_balancer, api_name, api_port
from kubewright.clouds.aws.model.firewall import balancer_group
from kubewright.graph.resources import Resource
from kubewright.graph.values import Ref
from kubewright.node.config.machine import API_PORT
from kubewright.spec.model.aws.access import ApiLoadBalancer, BastionLoadBalancer
from kubewright.spec.model.cluster import ClusterSpec, Subnet
from kubewright.spec.model.roles import Role

PLACEHOLDER = "203.0.113.123"
"""What the API's record holds until the control plane has written its own addresses."""

_TLS_POLICY = "ELBSecurityPolicy-TLS13-1-2-2021-06"
_TARGETS = {Role.CONTROL_PLANE: "tcp", Role.API_SERVER: "tcp", Role.BASTION: "bastion"}


def target_groups(context: ModelContext, role: Role) -> list[Ref]:
    has_one = role is Role.BASTION or (role.serves_api and api_balancer(context.spec))
    prefixes = [_TARGETS[role]] if has_one else []
    if role.serves_api and has_one and api_port(context.spec) != 443:
        prefixes.append("tls")
    return [Ref("TargetGroup", context.names.balancer(each)) for each in prefixes]


def owner_name(name: str) -> str:
    return f"_kubewright.{name}"


def owner_text(context: ModelContext) -> str:
    return f"cluster-id={context.cluster_id}"


def access(context: ModelContext) -> Iterator[Resource]:
    for resource in _access(context):
        yield resource
        if resource.kind == "DnsRecord":
            name = owner_name(resource.name)
            record = {"ZoneId": context.zone_id, "Name": name, "Type": "TXT", "TTL": 300}
            yield Resource("DnsOwner", name, record | {"Records": [owner_text(context)]})
            if context.spec.is_ipv6:
                attributes = {**resource.attributes, "Type": "AAAA"}
                yield Resource("DnsRecord", f"{resource.name}-AAAA", attributes)


def _access(context: ModelContext) -> Iterator[Resource]:
    spec, name = context.spec, api_name(context.manifest)
    if settings := api_balancer(spec):
        check = _api_health_check(spec)
        yield _balancer(context, "api", settings)
        plain, *terminated = target_groups(context, Role.CONTROL_PLANE)
        yield _target_group(context, plain, "TCP", API_PORT, check)
        yield _listener(context, "api", api_port(spec), plain)
        for targets in terminated:
            yield _target_group(context, targets, "TLS", API_PORT, check)
            yield _listener(context, "api", 443, targets, settings)
        if context.zone_id:
            yield _alias(context, name, "api")
    else:
        record = {"ZoneId": context.zone_id, "Name": name, "Type": "A", "TTL": 60}
        yield Resource("DnsRecord", name, record | {"Records": [PLACEHOLDER]})
    if context.groups(Role.BASTION):
        bastion, check = spec.topology.bastion, {"Protocol": "TCP"}
        yield _balancer(context, "bastion", bastion.load_balancer)
        (targets,) = target_groups(context, Role.BASTION)
        yield _target_group(context, targets, "TCP", 22, check)
        yield _listener(context, "bastion", 22, targets)
        if bastion.bastion_public_name:
            yield _alias(context, bastion.bastion_public_name, "bastion")
    if spec.dns_type == "Private" and not spec.network_id:
        yield Resource(
            "ZoneAssociation", context.name, {"ZoneId": context.zone_id, "VpcId": context.vpc}
        )


def _api_health_check(spec: ClusterSpec) -> dict[str, str]:
    # A load balancer's HTTPS health checks do not speak TLS 1.3.
    if spec.kube_api_server.flags().get("tls-min-version") == "VersionTLS13":
        return {"Protocol": "TCP"}
    # A working API server answers 401 if anonymous requests are off.
    return {"Protocol": "HTTPS", "Path": "/readyz", "Matcher": "200,401"}


def balancer_subnets(context: ModelContext, internal: bool) -> list[Subnet]:
    """Choose one subnet in each zone: Utility before Public, or Private if it is internal."""
    chosen: dict[str | None, Subnet] = {}
    for each in sorted(
        context.spec.subnets, key=lambda s: (s.is_public, s.type != "Utility", s.name)
    ):
        if each.is_public or (internal and each.has_ipv4):
            chosen.setdefault(each.zone, each)
    return list(chosen.values())


def _balancer(
    context: ModelContext, purpose: str, settings: ApiLoadBalancer | BastionLoadBalancer
) -> Resource:
    name, internal = context.names.of(purpose), context.spec.is_internal(settings)
    groups = {balancer_group(context, purpose), *settings.additional_security_groups}
    attributes = {
        "Name": context.names.balancer(purpose),
        "Internal": internal,
        "Subnets": sorted(map(context.subnet, balancer_subnets(context, internal)), key=str),
        "SecurityGroups": sorted(groups, key=str),
        "EnableCrossZoneLoadBalancing": True,
        "Tags": context.tags(name),
    }
    if context.spec.is_ipv6:
        attributes["IpAddressType"] = "dualstack"
    if isinstance(settings, ApiLoadBalancer):
        attributes |= _api_settings(context, settings)
    return Resource("LoadBalancer", name, attributes)


def _api_settings(context: ModelContext, settings: ApiLoadBalancer) -> dict[str, Any]:
    found: dict[str, Any] = {"EnableCrossZoneLoadBalancing": settings.cross_zone_load_balancing}
    if log := settings.access_log:
        prefix = log.bucket_prefix.strip("/")
        found["AccessLogs"] = {"Enabled": True, "Bucket": log.bucket, "Prefix": prefix}
    subnets = {each.name: context.subnet(each) for each in context.spec.subnets}
    mappings = []
    for each in sorted(settings.subnets, key=lambda each: str(subnets[each.name])):
        fixed = {
            "AllocationId": each.allocation_id,
            "PrivateIPv4Address": each.private_ipv4_address,
        }
        mappings.append({"SubnetId": subnets[each.name], **{k: v for k, v in fixed.items() if v}})
    if any(len(each) > 1 for each in mappings):
        found |= {"Subnets": None, "SubnetMappings": mappings}
    elif mappings:
        found["Subnets"] = [each["SubnetId"] for each in mappings]
    return found


def _target_group(
    context: ModelContext, targets: Ref, protocol: str, port: int, check: dict[str, str]
) -> Resource:
    thresholds = {"Interval": 10, "HealthyThreshold": 2, "UnhealthyThreshold": 2}
    return Resource(
        "TargetGroup",
        targets.name,
        {
            "Name": targets.name,
            "VpcId": context.vpc,
            "Protocol": protocol,
            "Port": port,
            "DeregistrationDelay": 30,
            "ConnectionTermination": True,
            "HealthCheck": {**check, **thresholds},
            "Tags": context.tags(targets.name),
        },
    )


def _listener(
    context: ModelContext, purpose: str, port: int, targets: Ref, tls: ApiLoadBalancer | None = None
) -> Resource:
    name = context.names.of(purpose)
    attributes: dict[str, Any] = {
        "LoadBalancerArn": Ref("LoadBalancer", name),
        "Protocol": "TLS" if tls else "TCP",
        "Port": port,
        "DefaultAction": {"Type": "forward", "TargetGroupArn": targets},
    }
    if tls:
        policy = tls.ssl_policy or _TLS_POLICY
        attributes |= {"CertificateArn": tls.ssl_certificate, "SslPolicy": policy}
    return Resource("Listener", f"{name}-{port}", attributes)


def _alias(context: ModelContext, name: str, purpose: str) -> Resource:
    balancer = context.names.of(purpose)
    alias = {
        "Name": Ref("LoadBalancer", balancer, "DNSName"),
        "ZoneId": Ref("LoadBalancer", balancer, "CanonicalHostedZoneId"),
        "EvaluateTargetHealth": False,
    }
    return Resource(
        "DnsRecord", name, {"ZoneId": context.zone_id, "Name": name, "Type": "A", "Alias": alias}
    )
