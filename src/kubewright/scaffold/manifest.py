"""Write a first manifest from a few choices, with the names that kOps would give its parts."""

from __future__ import annotations

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from kubewright.clouds.loading import cloud_class
from kubewright.clouds.managed.settings import nested
from kubewright.errors import InvalidInput, Problem
from kubewright.lifecycle.stored.records import checked
from kubewright.registry import has_feature
from kubewright.registry.features import Feature
from kubewright.scaffold import aws as starter_aws
from kubewright.scaffold.aws import AwsChoices, Hardware
from kubewright.scaffold.ssh import hosts_by_group
from kubewright.spec.assignments import set_field, unset_field
from kubewright.spec.document import API_VERSION, CLUSTER_LABEL, Document
from kubewright.spec.manifest import Manifest
from kubewright.spec.model.roles import Role
from kubewright.spec.versions import resolve_kubernetes_version

_COMPONENTS = ("kubeAPIServer", "kubeControllerManager", "kubeProxy", "kubeScheduler", "kubelet")


@dataclass(frozen=True)
class Choices:
    name: str
    cloud: str
    zones: Sequence[str] = ()
    control_plane_count: int = 1
    node_count: int | None = None
    """If unset, one in each zone."""
    kubernetes_version: str | None = None
    network_cidr: str | None = None
    cloud_labels: Mapping[str, str] = field(default_factory=dict)
    ssh_public_key: str | None = field(default=None, repr=False)
    feature_gates: Sequence[str] = ()
    """Each is NAME or +NAME to turn it on, or -NAME."""
    assignments: Sequence[str] = ()
    removals: Sequence[str] = ()
    control_plane_zones: Sequence[str] = ()
    additional_cidrs: Sequence[str] = ()
    aws: AwsChoices = field(default_factory=AwsChoices)
    place: Mapping[str, str] = field(default_factory=dict)
    """Fields that say where a managed cluster is, by their dotted path."""
    control_plane_hosts: Sequence[str] = ()
    node_hosts: Sequence[str] = ()

    @property
    def all_zones(self) -> list[str]:
        return [*self.zones, *(each for each in self.control_plane_zones if each not in self.zones)]


def starter(choices: Choices) -> Manifest:
    """Return the manifest, or raise InvalidInput with every problem in the choices."""
    first, members = _cluster(choices), [*_control_plane(choices), *_workers(choices)]
    if has_feature(choices.cloud, Feature.MANAGED):
        members = [_pool(choices, first["spec"])]
    elif has_feature(choices.cloud, Feature.SSH_HOSTS):
        members = _with_hosts(choices, first["spec"])
    elif has_feature(choices.cloud, Feature.EC2) and choices.all_zones:
        _fit_to_aws(choices, first["spec"], members)
    gates = {each.lstrip("+-"): str(each[0] != "-").lower() for each in choices.feature_gates}
    for component in _COMPONENTS if gates else ():
        first["spec"].setdefault(component, {})["featureGates"] = dict(gates)
    cluster = amended(first, choices.assignments, choices.removals)
    calico = cluster.data.get("spec", {}).get("networking", {}).get("calico") or {}
    if str(calico.get("bpfEnabled")).lower() == "true":
        cluster.data["spec"].setdefault("kubeProxy", {}).setdefault("enabled", False)
    if choices.ssh_public_key is not None:
        key = {"publicKey": choices.ssh_public_key.strip()}
        members.append(_member(choices.name, "SSHCredential", "admin", key))
    return checked([cluster, *map(Document, members)], None)


def with_explicit_defaults(manifest: Manifest) -> list[dict[str, Any]]:
    """Return the documents with the version, AMIs and CIDRs written out.

    That way they stay the same.
    """
    documents, cloud = manifest.documents(), manifest.cluster.cloud_provider
    chosen, spec = cloud_class(cloud).explicit_defaults(manifest), documents[0]["spec"]
    if not has_feature(cloud, Feature.MANAGED):
        spec.setdefault("kubernetesVersion", resolve_kubernetes_version(cloud, None))
    spec |= chosen.cluster_fields
    for subnet in spec.get("subnets", ()):
        if cidr := chosen.subnet_cidrs.get(subnet["name"]):
            subnet["cidr"] = cidr
    for document in documents:
        name = document["metadata"]["name"]
        if document["kind"] == "InstanceGroup" and (image := chosen.group_images.get(name)):
            document["spec"]["image"] = image
    return documents


def group(cluster: str, name: str, role: str, size: int, subnets: Sequence[str]) -> dict[str, Any]:
    spec = {"role": role, "minSize": size, "maxSize": size}
    placement = {"subnets": list(subnets)} if subnets else {}
    return _member(cluster, "InstanceGroup", name, spec | placement)


def amended(
    document: dict[str, Any], assignments: Sequence[str], removals: Sequence[str]
) -> Document:
    """Return a copy with --unset and then --set applied, so that together they replace a list.

    A bad path stays with the document, to be reported along with the bad values.
    """
    result = copy.deepcopy(document)
    problems: list[Problem] = []
    for change, texts in ((unset_field, removals), (set_field, assignments)):
        for text in texts:
            try:
                change(result, text)
            except InvalidInput as error:
                problems += error.problems
    return Document(result, problems=tuple(problems))


def _cluster(choices: Choices) -> dict[str, Any]:
    spec = {
        "cloudProvider": choices.cloud,
        "kubernetesVersion": choices.kubernetes_version,
        "networkCIDR": choices.network_cidr,
        "additionalNetworkCIDRs": list(choices.additional_cidrs) or None,
        "cloudLabels": dict(choices.cloud_labels) or None,
        "subnets": [{"name": zone, "zone": zone} for zone in choices.all_zones] or None,
        **nested(dict(choices.place)),
    }
    return {
        "apiVersion": API_VERSION,
        "kind": "Cluster",
        "metadata": {"name": choices.name},
        "spec": {key: value for key, value in spec.items() if value is not None},
    }


def _control_plane(choices: Choices) -> list[dict[str, Any]]:
    count, role = choices.control_plane_count, Role.CONTROL_PLANE.value
    zones = choices.control_plane_zones or choices.zones
    if not zones:
        return [group(choices.name, "control-plane", role, count, [])]
    groups = []
    for index in range(count):
        turn, place = divmod(index, len(zones))
        name = f"control-plane-{zones[place]}" + (f"-{turn + 1}" if count > len(zones) else "")
        groups.append(group(choices.name, name, role, 1, [zones[place]]))
    return groups


def _workers(choices: Choices) -> list[dict[str, Any]]:
    zones, role = choices.zones, Role.NODE.value
    count = max(len(zones), 1) if choices.node_count is None else choices.node_count
    if not zones:
        return [group(choices.name, "nodes", role, count, [])]
    return _spread(choices, "nodes", Role.NODE, count)


def _spread(choices: Choices, prefix: str, role: Role, count: int) -> list[dict[str, Any]]:
    """Return a group in each zone, which between them have `count` machines."""
    zones = choices.zones or choices.control_plane_zones
    each, extra = divmod(count, len(zones))
    return [
        group(choices.name, f"{prefix}-{zone}", role.value, each + (index < extra), [zone])
        for index, zone in enumerate(zones)
    ]


def _pool(choices: Choices, spec: dict[str, Any]) -> dict[str, Any]:
    """Return a managed cluster's first node pool, which spans all of its zones."""
    size = max(len(choices.zones), 1) if choices.node_count is None else choices.node_count
    found, hardware = group(choices.name, "nodes", Role.NODE.value, size, []), choices.aws.node
    given = {"machineType": hardware.size, "rootVolumeSize": hardware.volume_size}
    if has_feature(choices.cloud, Feature.POOL_ZONES) and spec.pop("subnets", None):
        found["spec"]["zones"] = list(choices.zones)
    if choices.aws.admin_access:
        spec["kubernetesApiAccess"] = list(choices.aws.admin_access)
    found["spec"] |= {key: value for key, value in given.items() if value}
    return found


def _with_hosts(choices: Choices, spec: dict[str, Any]) -> list[dict[str, Any]]:
    if choices.aws.networking:
        spec |= starter_aws.network_fields(choices.aws.networking)
    if choices.aws.api_public_name:
        spec["masterPublicName"] = choices.aws.api_public_name
    roles = {"control-plane": Role.CONTROL_PLANE, "nodes": Role.NODE}
    words = {"control-plane": choices.control_plane_hosts, "nodes": choices.node_hosts}
    return [
        _member(choices.name, "InstanceGroup", name, {"role": roles[name].value, "hosts": hosts})
        for name, hosts in hosts_by_group(words).items()
        if hosts
    ]


def _fit_to_aws(choices: Choices, spec: dict[str, Any], groups: list[dict[str, Any]]) -> None:
    aws, zones = choices.aws, choices.all_zones
    subnets = starter_aws.subnets(aws, zones, choices.additional_cidrs)
    if aws.karpenter:
        groups[:] = [each for each in groups if each["spec"]["role"] != Role.NODE]
        pool = {"role": Role.NODE.value, "manager": "Karpenter", "subnets": list(choices.zones)}
        least = {"minSize": choices.node_count} if choices.node_count else {}
        groups.append(_member(choices.name, "InstanceGroup", "nodes", pool | least))
    if aws.api_server_count:
        groups += _spread(choices, "apiserver", Role.API_SERVER, aws.api_server_count)
    if aws.bastion:
        private = [each["name"] for each in subnets if each["type"] == "Private"]
        groups.append(group(choices.name, "bastions", Role.BASTION.value, 1, private))
    hardware = {
        Role.CONTROL_PLANE: aws.control_plane,
        Role.API_SERVER: Hardware(size=aws.control_plane.size),
        Role.NODE: aws.node,
        Role.BASTION: aws.bastion,
    }
    for each in groups:
        own, role = each["spec"], Role(each["spec"]["role"])
        size = "t3.micro" if role is Role.BASTION else "t3.medium"
        own |= starter_aws.group_fields(
            aws, each["metadata"]["name"], hardware[role] or aws.node, size
        )
        if "manager" in own and not aws.node.size:
            del own["machineType"]
        if aws.ipv6 and aws.private and role is not Role.NODE:
            own["subnets"] = [f"dualstack-{zone}" for zone in own["subnets"]]
        further = [
            s["name"] for s in subnets if "cidr" in s and s["zone"] in own.get("subnets", ())
        ]
        if role is Role.NODE and further:
            own["subnets"] = further
    members = [g["metadata"]["name"] for g in groups if g["spec"]["role"] == Role.CONTROL_PLANE]
    spec |= starter_aws.cluster_fields(aws, choices.name, subnets, members)


def _member(cluster: str, kind: str, name: str, spec: Mapping[str, Any]) -> dict[str, Any]:
    metadata = {"name": name, "labels": {CLUSTER_LABEL: cluster}}
    return {"apiVersion": API_VERSION, "kind": kind, "metadata": metadata, "spec": dict(spec)}
