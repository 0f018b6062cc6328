"""Find what GKE would refuse, as far as the manifest shows it."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping

from kubewright.clouds.gke.convert import RESERVED
from kubewright.clouds.gke.sizes import region_of
from kubewright.clouds.managed.faults import Fault, as_problems
from kubewright.clouds.managed.model import LOGS, SECRETS_KEY, WINDOW
from kubewright.errors import FieldPath, Problem
from kubewright.spec.manifest import Manifest
from kubewright.spec.model.cluster import ClusterSpec
from kubewright.spec.model.group import InstanceGroupSpec

_SMALLEST_DISK, _LEAST_WEEKLY_HOURS = 10, 12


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

    if "authenticator" in (cluster.control_plane_logs or ()):
        yield (LOGS,), "has authenticator, and GKE has no such log", "Remove that one."
    if len(cluster.kubernetes_api_access) > (most := 100 if cluster.private_endpoint else 50):
        yield ("kubernetesApiAccess",), f"has more than {most} CIDRs", "Merge some."
    window = cluster.maintenance_window
    if window and window.days and len(set(window.days)) * window.hours < _LEAST_WEEKLY_HOURS:
        message = "is too short: GKE needs 48 hours in every 32 days"
        yield (WINDOW,), message, f"Give it {_LEAST_WEEKLY_HOURS} hours a week, in hours or days."
    yield from _of_key((SECRETS_KEY,), cluster.secrets_encryption_key)


def of_infrastructure(cluster: ClusterSpec, kinds: Collection[str]) -> Iterator[Fault]:
    """Yield the faults that depend on which kinds of resource the cluster has of its own."""
    if "networkCIDR" in cluster.dump() and "Network" not in kinds:
        yield ("networkCIDR",), "is only for a network that Kubewright creates", "Remove it."
    if cluster.iam.allow_container_registry and "ServiceAccount" not in kinds:
        message = "is only for a service account that Kubewright creates"
        fix = "Give your own the role artifactregistry.reader."
        yield ("iam", "allowContainerRegistry"), message, fix
    if "ServiceAccount" in kinds and str(cluster.project).isdigit():
        message = "cannot be a number, since it is part of the service account's name"
        yield ("project",), message, "Give the project's id."


def _of_key(path: FieldPath, key: str | None) -> Iterator[Fault]:
    form = "projects/PROJECT/locations/REGION/keyRings/RING/cryptoKeys/KEY"
    if key and not re.fullmatch(re.sub("[A-Z]{3,}", "[^/]+", form), key):
        yield path, "is not the name of a Cloud KMS key", f"Write it like {form}."


def _of_group(group: InstanceGroupSpec, region: str) -> Iterator[Fault]:
    yield from _of_labels(group.cloud_labels)
    yield from _of_key(("rootVolumeEncryptionKey",), group.root_volume_encryption_key)
    if not group.dump().get("rootVolumeType", "pd-").startswith(("pd-", "hyperdisk-")):
        yield ("rootVolumeType",), "is not a disk type of GKE", "Write it like pd-balanced."
    if not 8 <= (group.kubelet.max_pods or 8) <= 512:
        yield ("kubelet", "maxPods"), "must be from 8 to 512 on GKE", "Correct it."
    if not re.fullmatch(r"default|.+@.+|", group.iam.service_account or ""):
        fix = "Write it like NAME@PROJECT.iam.gserviceaccount.com."
        yield ("iam", "serviceAccount"), "is not a service account's e-mail address", fix
    for index, scope in enumerate(group.iam.oauth_scopes):
        if not scope.startswith(prefix := "https://www.googleapis.com/auth/"):
            yield ("iam", "oauthScopes", index), "is not a scope's URL", f"Start it with {prefix}."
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
