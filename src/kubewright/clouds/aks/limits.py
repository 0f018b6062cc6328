"""Find what AKS would refuse, as far as the manifest shows it."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping

from kubewright.clouds.aks import system
from kubewright.clouds.aks.convert import RESERVED
from kubewright.clouds.managed.faults import Fault, as_problems
from kubewright.errors import Problem
from kubewright.spec.manifest import Manifest
from kubewright.spec.model.cluster import ClusterSpec
from kubewright.spec.model.group import InstanceGroupSpec

_MOST_NODES, _LARGEST_DISK, _MOST_TAGS = 1000, 2048, 50


def problems(manifest: Manifest) -> list[Problem]:
    found = as_problems(manifest, _of_cluster(manifest.cluster), _of_group)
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


def _of_group(spec: InstanceGroupSpec) -> Iterator[Fault]:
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
