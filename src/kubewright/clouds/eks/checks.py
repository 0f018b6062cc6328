"""Find what EKS would refuse."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from ipaddress import IPv4Network

from kubewright.clouds.aws import preflight
from kubewright.clouds.aws.api import Raw, where
from kubewright.clouds.aws.drivers.base import ResourceCache
from kubewright.clouds.aws.model.context import region
from kubewright.clouds.eks.infrastructure import PUBLIC_ADDRESSES
from kubewright.clouds.eks.parts import has_entries
from kubewright.clouds.managed.faults import Fault, as_problems
from kubewright.errors import FieldPath, Problem
from kubewright.graph.plan import Action, Change
from kubewright.spec.manifest import Manifest
from kubewright.spec.model.cluster import ClusterSpec
from kubewright.spec.model.group import InstanceGroupSpec
from kubewright.spec.model.labels import parse_taint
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
    own = (*_network(manifest), *_parts(spec))
    yield from as_problems(manifest, own, lambda group: _group(spec, group))


def blockers(cache: ResourceCache, changes: Sequence[Change], cluster: Raw | None) -> list[Problem]:
    """Yield what would block the changes. `cluster` describes ours, if it exists."""
    found = [*preflight.blockers(cache, changes), *preflight.placement(cache, changes)]
    faults = [*_subnets(cache), *(_in_use(cache, changes, cluster) if cluster else ())]
    manifest = cache.context.manifest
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


def _group(spec: ClusterSpec, group: InstanceGroupSpec) -> _Faults:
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
    if len({each.zone for each in spec.subnets}) < 2:
        yield ("subnets",), *_TWO_ZONES
    used = [each for group in groups for each in spec.subnets_of(group) if each.is_public]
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


def _in_use(cache: ResourceCache, changes: Sequence[Change], cluster: Raw) -> _Faults:
    own, home = cache.drivers["Subnet"].found, cluster["resourcesVpcConfig"]["subnetIds"]
    for change in changes:
        doomed = (change.kind, change.action) == ("Subnet", Action.DELETE)
        if doomed and own[change.name]["SubnetId"] in home:
            name = change.name.removesuffix(cache.context.names.of(""))
            yield ("subnets",), f"cannot lose {name}, which the control plane is in", "Put it back."
    if cache.context.spec.eks.access_entries and not has_entries(cluster):
        fix = (
            f"Allow them, which cannot be undone:\n  aws eks update-cluster-config --name "
            f"{cluster['name']} --access-config authenticationMode=API_AND_CONFIG_MAP"
        )
        yield ("eks", "accessEntries"), "cannot be used in the mode CONFIG_MAP", fix
