"""Find the changes to a manifest that a cluster which exists cannot take."""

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
    return problems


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
