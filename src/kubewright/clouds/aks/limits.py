"""Find what AKS would refuse, as far as the manifest shows it."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping
from functools import partial

from azure.mgmt.containerservice.models import OSSKU, OSDiskType

from kubewright.clouds.aks import system
from kubewright.clouds.aks.convert import RESERVED
from kubewright.clouds.managed.faults import Fault, as_problems
from kubewright.clouds.managed.model import SECRETS_KEY, WINDOW
from kubewright.errors import Problem
from kubewright.spec.manifest import Manifest
from kubewright.spec.model.cluster import ClusterSpec
from kubewright.spec.model.group import InstanceGroupSpec
from kubewright.spec.model.operations import is_none
from kubewright.spec.model.values import choose

_MOST_NODES, _LARGEST_DISK, _MOST_TAGS, _MOST_CIDRS = 1000, 2048, 50, 200
_DISK_TYPES, _IMAGE_TYPES = ([each.value for each in kind] for kind in (OSDiskType, OSSKU))


def problems(manifest: Manifest) -> list[Problem]:
    found = as_problems(
        manifest, _of_cluster(manifest.cluster), partial(_of_group, manifest.cluster)
    )
    if (group := system.system_group(manifest)) and not is_none(
        manifest.groups[group].rolling_update.over(manifest.cluster.rolling_update).max_unavailable
        or "0"
    ):
        path, message = ("spec", "rollingUpdate", "maxUnavailable"), "must be 0 in the System pool"
        found.append(manifest.problem(message, "Use maxSurge there.", path=path, group=group))
    # A cluster's groups may be stored after it, one by one.
    if manifest.groups and not system.system_group(manifest):
        message = "has no group that can be the System pool, which AKS needs"
        found.append(manifest.problem(message, f"Give one group {system.NEEDS}.", path=()))
    return found


def _of_cluster(spec: ClusterSpec) -> Iterator[Fault]:
    own = spec.aks
    if not re.fullmatch(r"(?i)[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}", own.subscription_id or ""):
        yield ("aks", "subscriptionID"), "is not a UUID", "Give the id from `az account show`."
    if not re.fullmatch(r"[-\w.()]{0,89}[-\w()]", own.resource_group or ""):
        fix = "Give its name, as `az group list` shows it."
        yield ("aks", "resourceGroup"), "cannot name a resource group", fix
    for index, source in enumerate(spec.kubernetes_api_access):
        if not re.fullmatch(r"[\d./]+", source):
            fix = "Write it like 192.0.2.0/24."
            yield ("kubernetesApiAccess", index), "must be an IPv4 CIDR on AKS", fix
    if spec.private_endpoint and spec.kubernetes_api_access:
        yield ("kubernetesApiAccess",), "cannot be set with privateEndpoint on AKS", "Remove one."
    yield from _of_tags(spec.cloud_labels)
    yield from _of_services(spec)
    if len(spec.kubernetes_api_access) > _MOST_CIDRS:
        yield ("kubernetesApiAccess",), f"has more than {_MOST_CIDRS} CIDRs", "Merge some."
    if own.subnet_id and own.outbound_type == "managedNATGateway":
        fix = "Attach a NAT gateway to your subnet, and use userAssignedNATGateway."
        yield ("aks", "outboundType"), "is only for a network that AKS creates", fix
    if not own.subnet_id and str(own.outbound_type).startswith("user"):
        yield ("aks", "outboundType"), "needs subnetID", "Add that, or use managedNATGateway."


def _of_services(spec: ClusterSpec) -> Iterator[Fault]:
    """Check the settings that involve another of Azure's services."""
    own = spec.aks
    if own.log_workspace_id and not spec.control_plane_logs:
        yield ("aks", "logWorkspaceID"), "needs controlPlaneLogs", "List the logs, like [audit]."
    if spec.maintenance_window and len(spec.maintenance_window.days) > 1:
        yield (WINDOW, "days"), "must be one day on AKS", "Name one, or none for every day."
    if key := spec.secrets_encryption_key:
        if not re.fullmatch(r"https://[^/]+/keys/[^/]+/[^/]+", key):
            fix = "Write it like https://VAULT.vault.azure.net/keys/NAME/VERSION."
            yield (SECRETS_KEY,), "is not the id of a key's version in a Key Vault", fix
        elif "UserAssigned" not in json.dumps(own.overrides):
            fix = "Name one under aks.overrides.identity, and let it encrypt and decrypt."
            yield (SECRETS_KEY,), "needs a user-assigned identity", fix


def _of_machines(cluster: ClusterSpec, spec: InstanceGroupSpec) -> Iterator[Fault]:
    pace = spec.rolling_update.over(cluster.rolling_update)
    if spec.spot and spec.rolling_update.dump():
        yield ("rollingUpdate",), "cannot be set for a spot pool on AKS", "Remove it."
    elif not any(is_none(each or "0") for each in (pace.max_surge, pace.max_unavailable)):
        yield ("rollingUpdate",), "has both maxSurge and maxUnavailable", "AKS takes one."
    given = spec.dump()
    for field, choices in (("rootVolumeType", _DISK_TYPES), ("imageType", _IMAGE_TYPES)):
        if field in given and given[field] not in choices:
            yield (field,), f"cannot be {given[field]} on AKS", choose(given[field], choices)
    if not 10 <= (spec.kubelet.max_pods or 10) <= 250:
        yield ("kubelet", "maxPods"), "must be from 10 to 250 on AKS", "Correct it."


def _of_group(cluster: ClusterSpec, spec: InstanceGroupSpec) -> Iterator[Fault]:
    yield from _of_machines(cluster, spec)
    if spec.maximum > _MOST_NODES:
        yield ("maxSize",), f"is more than {_MOST_NODES}", "Split the group."
    if (spec.root_volume_size or 0) > _LARGEST_DISK:
        yield ("rootVolumeSize",), f"is more than {_LARGEST_DISK}", "Use a smaller disk."
    for index, zone in enumerate(spec.zones):
        if not zone.isdigit():
            yield ("zones", index), f"{zone} is not a zone of Azure", "Give its number, like 1."
    own = "Use another key. AKS adds the label and the taint of a spot pool by itself."
    for key in spec.node_labels:
        if key.startswith(RESERVED) or key == "agentpool":
            yield ("nodeLabels", key), "is AKS' own", own
    for index, taint in enumerate(spec.taints):
        if taint.startswith(RESERVED):
            yield ("taints", index), "is AKS' own", own
    yield from _of_tags(spec.cloud_labels)


def _of_tags(tags: Mapping[str, str]) -> Iterator[Fault]:
    if len(tags) > _MOST_TAGS:
        yield ("cloudLabels",), f"has more than {_MOST_TAGS} tags", "Remove some."
    for key, value in tags.items():
        # Azure's own hidden tags have ids in their names, and come along with an import.
        if not (re.fullmatch(r"[^<>%&\\?/]{1,512}", key) or key.startswith("hidden-")):
            fix = r"Use up to 512 characters, and none of < > % & \ ? /."
            yield ("cloudLabels", key), "cannot name a tag on Azure", fix
        if len(value) > 256:
            yield ("cloudLabels", key), "is longer than 256 characters", "Shorten it."
