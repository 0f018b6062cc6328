"""Find what GKE would refuse, as far as the manifest shows it."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping

from kubewright.clouds.gke.convert import RESERVED
from kubewright.clouds.gke.sizes import region_of
from kubewright.clouds.managed.faults import Fault, as_problems
from kubewright.errors import Problem
from kubewright.spec.manifest import Manifest
from kubewright.spec.model.cluster import ClusterSpec
from kubewright.spec.model.group import InstanceGroupSpec

_SMALLEST_DISK = 10


def problems(manifest: Manifest) -> list[Problem]:
    region = region_of(str(manifest.cluster.region))
    return as_problems(manifest, _of_cluster(manifest.cluster), lambda one: _of_group(one, region))


def _of_cluster(cluster: ClusterSpec) -> Iterator[Fault]:
    yield from _of_labels(cluster.cloud_labels)
    if cluster.workload_identity and str(cluster.project).isdigit():
        yield ("project",), "cannot be a number, with workloadIdentity", "Give the project's id."
    for index, source in enumerate(cluster.kubernetes_api_access):
        at = ("kubernetesApiAccess", index)
        if not re.fullmatch(r"[\d./]+", source):
            yield at, "must be an IPv4 CIDR on GKE", "Write it like 192.0.2.0/24."
        elif cluster.private_endpoint and source == "0.0.0.0/0":
            yield at, "cannot be everybody, with privateEndpoint", "Give private CIDRs, or none."


def _of_group(group: InstanceGroupSpec, region: str) -> Iterator[Fault]:
    yield from _of_labels(group.cloud_labels)
    if (group.root_volume_size or _SMALLEST_DISK) < _SMALLEST_DISK:
        yield ("rootVolumeSize",), "is too small for GKE", f"Use {_SMALLEST_DISK} or more."
    for index, zone in enumerate(group.zones):
        if not zone.startswith(f"{region}-"):
            yield ("zones", index), f"{zone} is not in {region}", f"Write it like {region}-b."
        elif zone in group.zones[:index]:
            yield ("zones", index), f"{zone} is named twice", "Remove one."


def _of_labels(labels: Mapping[str, str]) -> Iterator[Fault]:
    for key, value in labels.items():
        at = ("cloudLabels", key)
        fits = (re.fullmatch(r"[-\w]{0,63}", t) and t == t.lower() for t in (key, value))
        if key.startswith(RESERVED):
            yield at, f"starts with {RESERVED}, as Google's own labels do", "Rename it."
        elif not (key[:1].isalpha() and all(fits)):
            fix = "Use up to 63 lower-case letters, digits, - and _. A key starts with a letter."
            yield at, "cannot be a label on Google Cloud", fix
