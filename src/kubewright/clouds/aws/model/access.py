"""Load balancers and DNS records, for the API and for bastions."""

from __future__ import annotations

from collections.abc import Iterator

from kubewright.clouds.aws.model.context import ModelContext, api_balancer, api_name
from kubewright.clouds.aws.model.firewall import balancer_group
from kubewright.graph.resources import Resource
from kubewright.graph.values import Ref
from kubewright.node.config.machine import API_PORT
from kubewright.spec.model.aws.access import ApiLoadBalancer, BastionLoadBalancer
from kubewright.spec.model.cluster import ClusterSpec, Subnet
from kubewright.spec.model.roles import Role

PLACEHOLDER = "203.0.113.123"
"""What the API's record holds until the control plane has written its own addresses."""

_TARGETS = {Role.CONTROL_PLANE: "tcp", Role.BASTION: "bastion"}


def target_groups(context: ModelContext, role: Role) -> list[Ref]:
    has_one = role is Role.BASTION or (role is Role.CONTROL_PLANE and api_balancer(context.spec))
    return [Ref("TargetGroup", context.names.balancer(_TARGETS[role]))] if has_one else []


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


def _access(context: ModelContext) -> Iterator[Resource]:
    spec, name = context.spec, api_name(context.manifest)
    if settings := api_balancer(spec):
        check = _api_health_check(spec)
        yield from _balancer(context, "api", Role.CONTROL_PLANE, settings, (443, API_PORT), check)
        if context.zone_id:
            yield _alias(context, name, "api")
    else:
        record = {"ZoneId": context.zone_id, "Name": name, "Type": "A", "TTL": 60}
        yield Resource("DnsRecord", name, record | {"Records": [PLACEHOLDER]})
    if context.groups(Role.BASTION):
        bastion, check = spec.topology.bastion, {"Protocol": "TCP"}
        yield from _balancer(
            context, "bastion", Role.BASTION, bastion.load_balancer, (22, 22), check
        )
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


def is_internal(context: ModelContext, settings: ApiLoadBalancer | BastionLoadBalancer) -> bool:
    public = any(each.is_public for each in context.spec.subnets)
    return settings.type == "Internal" if settings.type else not public


def balancer_subnets(context: ModelContext, internal: bool) -> list[Subnet]:
    """Choose one subnet in each zone: Utility before Public, or Private if it is internal."""
    chosen: dict[str | None, Subnet] = {}
    for each in sorted(
        context.spec.subnets, key=lambda s: (s.is_public, s.type != "Utility", s.name)
    ):
        if internal or each.is_public:
            chosen.setdefault(each.zone, each)
    return list(chosen.values())


def _balancer(
    context: ModelContext,
    purpose: str,
    role: Role,
    settings: ApiLoadBalancer | BastionLoadBalancer,
    ports: tuple[int, int],
    check: dict[str, str],
) -> Iterator[Resource]:
    name, internal = context.names.of(purpose), is_internal(context, settings)
    groups = {balancer_group(context, purpose), *settings.additional_security_groups}
    yield Resource(
        "LoadBalancer",
        name,
        {
            "Name": context.names.balancer(purpose),
            "Internal": internal,
            "Subnets": sorted(map(context.subnet, balancer_subnets(context, internal)), key=str),
            "SecurityGroups": sorted(groups, key=str),
            "EnableCrossZoneLoadBalancing": getattr(settings, "cross_zone_load_balancing", True),
            "Tags": context.tags(name),
        },
    )
    (targets,) = target_groups(context, role)
    thresholds = {"Interval": 10, "HealthyThreshold": 2, "UnhealthyThreshold": 2}
    yield Resource(
        "TargetGroup",
        targets.name,
        {
            "Name": targets.name,
            "VpcId": context.vpc,
            "Protocol": "TCP",
            "Port": ports[1],
            "DeregistrationDelay": 30,
            "ConnectionTermination": True,
            "HealthCheck": {**check, **thresholds},
            "Tags": context.tags(targets.name),
        },
    )
    listener = {"LoadBalancerArn": Ref("LoadBalancer", name), "Protocol": "TCP", "Port": ports[0]}
    action = {"Type": "forward", "TargetGroupArn": targets}
    yield Resource("Listener", f"{name}-{ports[0]}", {**listener, "DefaultAction": action})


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
