"""Find the changes to a manifest that a cluster which exists cannot take."""

from collections.abc import Iterator

from kubewright.errors import FieldPath, Problem
from kubewright.registry import has_feature
from kubewright.registry.features import Feature
from kubewright.spec.manifest import Manifest
from kubewright.spec.model.cluster import ClusterSpec


def check_edit(applied: Manifest, desired: Manifest) -> list[Problem]:
    """Return a problem for each difference that only a new cluster could deliver."""
    problems = []

    def refuse(path: FieldPath, old: str, new: str, group: str | None = None) -> None:
        message = f"cannot change from {old} to {new}: that needs a new cluster"
        other_way = "add a group under another name" if group else "create another cluster"
        fix = f"Set it back to {old}, or {other_way}."
        problems.append(desired.problem(message, fix, path=path, group=group))

    before = _fixed(applied.cluster)
    for key, value in _fixed(desired.cluster).items():
        # Clouds' own names for a place differ in case and spaces.
        if value.lower().replace(" ", "") != before.get(key, value).lower().replace(" ", ""):
            refuse(("spec", key), before[key], value)
    for name, group in desired.groups.items():
        if name in applied.groups and group.role is not applied.groups[name].role:
            refuse(("spec", "role"), applied.groups[name].role, group.role, name)
    return problems + list(_karpenter_edits(applied, desired))


def _karpenter_edits(applied: Manifest, desired: Manifest) -> Iterator[Problem]:
    fix = "Set it back, or add a group under another name and then delete this one."
    for name, old in applied.groups.items():
        if not (new := desired.groups.get(name)):
            if old.uses_karpenter and not desired.cluster.karpenter.enabled:
                message = f"must stay on until Karpenter has removed the group {name}"
                order = "Apply with the group deleted first, and then turn it off."
                yield desired.problem(message, order, path=("spec", "karpenter"))
        elif old.manager != new.manager:
            message = f"cannot change from {old.manager} to {new.manager}"
            yield desired.problem(message, fix, path=("spec", "manager"), group=name)
        elif new.uses_karpenter and bool(old.minimum) != bool(new.minimum):
            message = "cannot change to or from 0: a NodePool stays either static or dynamic"
            yield desired.problem(message, fix, path=("spec", "minSize"), group=name)


def _fixed(cluster: ClusterSpec) -> dict[str, str]:
    place = {"cloudProvider": cluster.cloud_provider, "networkID": cluster.network_id or "none"}
    if has_feature(cluster.cloud_provider, Feature.MANAGED):
        # The rest is compared with what the cloud reports.
        return place | {
            "networkCIDR": cluster.network_cidr,
            "cloudName": cluster.cloud_name or "none",
            "project": cluster.project or "none",
            # On EKS it only repeats what the zones say.
            "region": ""
            if has_feature(cluster.cloud_provider, Feature.AWS_VPC)
            else str(cluster.region),
            "aks": f"{cluster.aks.subscription_id}/{cluster.aks.resource_group}",
        }
    etcd = {"main", *(one.name for one in cluster.etcd_clusters)}
    return place | {
        "networking": cluster.pod_network,
        "networkCIDR": cluster.network_cidr,
        "podCIDR": cluster.pod_cidr,
        "serviceClusterIPRange": cluster.service_cluster_ip_range,
        "clusterDNSDomain": cluster.cluster_dns_domain,
        "etcdClusters": " and ".join(sorted(etcd, reverse=True)),
    }
