"""Find what EKS would refuse."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import partial
from ipaddress import IPv4Network

from kubewright.clouds.aws import preflight
from kubewright.clouds.aws.api import Raw, where
from kubewright.clouds.aws.drivers.base import ResourceCache
from kubewright.clouds.aws.model.context import ModelContext, region
from kubewright.clouds.eks.convert import ACCOUNTS
from kubewright.clouds.eks.defaults import ENFORCES_POLICY
from kubewright.clouds.eks.images import on_architecture
from kubewright.clouds.eks.infrastructure import PUBLIC_ADDRESSES, node_subnets
from kubewright.clouds.eks.overrides import request_model
from kubewright.clouds.eks.parts import has_entries
from kubewright.clouds.eks.status import EksStatus
from kubewright.clouds.managed.faults import Fault, as_problems
from kubewright.clouds.managed.settings import merged
from kubewright.errors import FieldPath, Problem
from kubewright.graph.plan import Action, Change
from kubewright.spec.manifest import Manifest
from kubewright.spec.model.cluster import ClusterSpec
from kubewright.spec.model.group import InstanceGroupSpec
from kubewright.spec.model.labels import parse_taint
from kubewright.spec.model.managed.eks import parse_configuration
from kubewright.spec.model.roles import Role, to_role
from kubewright.spec.model.values import choose
from kubewright.spec.validation.checks.draft import repeats

_PRIVATE = ("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16")
_LONGEST_KEY = 63
# The network's resources have up to 8 of our own, and AWS takes 50.
_MOST_LABELS = 42
_TWO_ZONES = "must be in at least two zones on EKS", "Add one in another zone."
_Faults = Iterator[Fault]


def problems(manifest: Manifest) -> Iterator[Problem]:
    """Yield the problems that show without calling AWS."""
    spec = manifest.cluster
    own = (*_network(manifest), *_parts(spec), *_permissions(spec), *_features(spec))
    yield from as_problems(manifest, own, lambda group: _group(spec, group))


def blockers(cache: ResourceCache, changes: Sequence[Change], cluster: Raw | None) -> list[Problem]:
    """Yield what would block the changes. `cluster` describes ours, if it exists."""
    found = [*preflight.blockers(cache, changes), *preflight.placement(cache, changes)]
    faults = [*_subnets(cache), *(_in_use(cache, changes, cluster) if cluster else ())]
    manifest = cache.context.manifest
    found += as_problems(manifest, (), partial(_architecture, cache.context))
    found += [manifest.problem(text, fix, path=("spec", *path)) for path, text, fix in faults]
    return list(dict.fromkeys(found))


def _network(manifest: Manifest) -> _Faults:
    spec = manifest.cluster
    zones = [each.zone for each in spec.subnets]
    # The zone of an existing subnet may be unknown yet.
    if len(set(filter(None, zones))) + zones.count(None) < 2:
        yield ("subnets",), *_TWO_ZONES
    if spec.region and any(zones) and spec.region != region(manifest):
        yield ("region",), f"is not {region(manifest)}, where the subnets are", "Correct it."
    for index, source in enumerate(spec.kubernetes_api_access):
        if "." not in source or ":" in source:
            fix = "Use an IPv4 CIDR, like 192.0.2.0/24."
            yield ("kubernetesApiAccess", index), f"EKS cannot let in {source}", fix
    if spec.private_endpoint and spec.kubernetes_api_access:
        message = "is for the public endpoint, which privateEndpoint turns off"
        yield ("kubernetesApiAccess",), message, "Open the cluster's security group to them."
    if "serviceClusterIPRange" in spec.dump():
        asked = IPv4Network(spec.service_cluster_ip_range)
        if asked.prefixlen > 24 or not any(asked.subnet_of(IPv4Network(c)) for c in _PRIVATE):
            fix = f"Use a /12 to a /24 within {' or '.join(_PRIVATE)}."
            yield ("serviceClusterIPRange",), f"EKS does not take {asked}", fix


def _parts(spec: ClusterSpec) -> _Faults:
    own = spec.eks
    names: dict[FieldPath, list[str]] = {
        ("addOns",): [each.name for each in own.add_ons],
        ("accessEntries",): [each.principal_arn for each in own.access_entries],
    }
    for index, entry in enumerate(own.access_entries):
        names["accessEntries", index, "policies"] = [each.name for each in entry.policies]
    for path, listed in names.items():
        for index in repeats(enumerate(listed)):
            yield ("eks", *path, index), f"names {listed[index]} a second time", "List it once."
    for index, add_on in enumerate(own.add_ons):
        if add_on.role_arn and not spec.workload_identity:
            yield ("eks", "addOns", index, "roleARN"), "needs workloadIdentity", "Set that to true."
    if len(spec.cloud_labels) > _MOST_LABELS:
        yield ("cloudLabels",), "has more tags than AWS takes", f"Use up to {_MOST_LABELS}."


def _permissions(spec: ClusterSpec) -> _Faults:
    existing = {Role.CONTROL_PLANE: spec.eks.cluster_role_arn, Role.NODE: spec.eks.node_role_arn}
    for field, given in (
        ("additionalPolicies", spec.additional_policies),
        ("externalPolicies", spec.external_policies),
    ):
        for key in given:
            if to_role(key) not in existing:
                yield (field, key), "is for a role that EKS does not have", "Remove it."
            elif arn := existing[to_role(key)]:
                yield (field, key), f"is for {arn}, which is left as it is", "Attach it there."
    accounts, at = spec.iam.service_account_external_permissions, tuple(ACCOUNTS.split("."))
    for index in repeats(enumerate((each.name, each.namespace) for each in accounts)):
        yield (*at, index), "names the account of an earlier entry", "Merge the two."
    for index in (index for index, each in enumerate(accounts) if "*" in each.namespace):
        message = "cannot be a pattern: Pod Identity takes one namespace"
        yield (*at, index, "namespace"), message, "Add an entry for each."


def _features(spec: ClusterSpec) -> _Faults:
    if not re.fullmatch(r"arn:[-a-z]+:kms:.+:key/.+|", spec.secrets_encryption_key or ""):
        fix = "Write it like arn:aws:kms:us-east-1:123456789012:key/ID."
        yield ("secretsEncryptionKey",), "is not the ARN of a KMS key", fix
    scaler = spec.cluster_autoscaler
    unset = scaler.create_priority_expander_config and not scaler.custom_priority_expander_config
    if "priority" in scaler.expander and unset:
        fix = "Set customPriorityExpanderConfig. A pool's Auto Scaling group is named eks-POOL-ID."
        yield ("clusterAutoscaler", "expander"), "has no priorities to go by", fix
    for index, add_on in enumerate(spec.eks.add_ons):
        values = parse_configuration(add_on.configuration or "{}")
        named = isinstance(values, dict) and values.get(ENFORCES_POLICY)
        if named and spec.network_policy == (str(named).lower() != "true"):
            path = ("eks", "addOns", index, "configuration")
            yield path, "contradicts networkPolicy", f"Remove its {ENFORCES_POLICY}."


def _machines(group: InstanceGroupSpec) -> _Faults:
    mixed, family = group.mixed_instances_policy, group.image_type or ""
    if mixed and mixed.on_demand_above_base not in (0, 100):
        message = "must be 0 or 100: a node group is all spot or all on demand"
        yield ("mixedInstancesPolicy", "onDemandAboveBase"), message, "Split the group in two."
    if group.image and not re.fullmatch("ami-[0-9a-f]+", group.image):
        yield ("image",), "must be an AMI's id on EKS", "For one of EKS' own, use imageType."
    if group.image and (family or group.image_version):
        yield ("image",), "cannot be set beside imageType or imageVersion", "Keep one."
    if family and family not in (types := _ami_types()):
        yield ("imageType",), f"{family} is not an AMI type", choose(family, types)
    if family.startswith(("BOTTLEROCKET", "WINDOWS")) and group.additional_user_data:
        yield ("additionalUserData",), f"is not read by {family}", "Use an Amazon Linux type."
    if family.startswith(("AL2_", "WINDOWS")) and group.kubelet.max_pods:
        yield ("kubelet", "maxPods"), f"cannot be set for {family}", "Use an AL2023 type."


def _ami_types() -> list[str]:
    return [each for each in request_model("eks", "AMITypes").enum if each != "CUSTOM"]


def _group(spec: ClusterSpec, group: InstanceGroupSpec) -> _Faults:
    yield from _machines(group)
    pace = group.rolling_update.over(spec.rolling_update).max_unavailable
    if pace and not 0 < int(pace.removesuffix("%")) <= 100:
        yield ("rollingUpdate", "maxUnavailable"), "must be from 1 to 100 on EKS", "Correct it."
    subnets = node_subnets(spec, group)
    if spec.private_nodes and (not subnets or any(each.is_public for each in subnets)):
        fix = "Give the cluster subnets of type Private, and Utility ones for their NAT gateways."
        yield ("subnets",), "must be private, with privateNodes", fix
    if not group.maximum:
        yield ("maxSize",), "must be at least 1 on EKS", "Raise it. minSize can stay 0."
    if not spec.subnets_of(group):
        yield ("subnets",), "is needed where all subnets are Utility", "Name those to use."
    for key, value in group.node_labels.items():
        if len(key) > _LONGEST_KEY or not value:
            fix = f"Use a key of up to {_LONGEST_KEY} characters, and a value."
            yield ("nodeLabels", key), "is not a label that EKS takes", fix
    for index, taint in enumerate(group.taints):
        if len(parse_taint(taint).key) > _LONGEST_KEY:
            yield ("taints", index), "has too long a key", f"Use up to {_LONGEST_KEY} characters."


def _subnets(cache: ResourceCache) -> _Faults:
    spec, groups = cache.context.spec, cache.context.manifest.groups.values()
    zones = {each.zone for each in spec.subnets}
    if len(zones) < 2:
        yield ("subnets",), *_TWO_ZONES
    elif len(zones - {*(barred := EksStatus.of(cache.context.status).barred_zones or ())}) < 2:
        message = f"must be in two zones beside {', '.join(barred)}, which has no control planes"
        yield ("subnets",), message, _TWO_ZONES[1]
    used = [each for group in groups for each in node_subnets(spec, group) if each.is_public]
    existing = {
        each.id: index for index, each in enumerate(spec.subnets) if each.id and each in used
    }
    filters = where(subnet_id=list(existing))
    there = (
        cache.aws.pages("ec2", "describe_subnets", "Subnets", Filters=filters) if existing else ()
    )
    for raw in (each for each in there if not each.get(PUBLIC_ADDRESSES)):
        message = "gives no public addresses, so nodes in it could not reach the cluster"
        fix = f"Turn on its {PUBLIC_ADDRESSES} or, if it has a NAT gateway, set type: Private."
        yield ("subnets", existing[raw["SubnetId"]]), message, fix


def _architecture(context: ModelContext, group: InstanceGroupSpec) -> _Faults:
    found = {context.aws_status.architectures[each] for each in group.machine_types}
    if len(found) > 1:
        yield ("mixedInstancesPolicy",), "mixes arm64 and amd64", "Split the group."
    elif (
        group.image_type and (fits := on_architecture(group.image_type, *found)) != group.image_type
    ):
        yield ("imageType",), f"does not run on {group.machine_types[0]}", f"Use {fits}."


def _in_use(cache: ResourceCache, changes: Sequence[Change], cluster: Raw) -> _Faults:
    own, home = cache.drivers["Subnet"].found, cluster["resourcesVpcConfig"]["subnetIds"]
    for change in changes:
        doomed = (change.kind, change.action) == ("Subnet", Action.DELETE)
        if doomed and own[change.name]["SubnetId"] in home:
            name = change.name.removesuffix(cache.context.names.of(""))
            yield ("subnets",), f"cannot lose {name}, which the control plane is in", "Put it back."
    own_spec = cache.context.spec.eks
    if own_spec.access_entries and not has_entries(merged(cluster, own_spec.overrides or {})):
        fix = (
            "Allow them, which cannot be undone: set eks.overrides.accessConfig.authenticationMode "
            "to API_AND_CONFIG_MAP."
        )
        yield ("eks", "accessEntries"), "cannot be used in the mode CONFIG_MAP", fix
