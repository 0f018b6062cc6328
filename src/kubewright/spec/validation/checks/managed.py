"""Check what a cluster on a managed cloud needs, as far as that shows without calling the cloud."""

from kubewright.registry import has_feature
from kubewright.registry.features import Feature
from kubewright.spec.model.cluster import ClusterSpec
from kubewright.spec.validation.checks.aws_groups import check_instances, check_tags
from kubewright.spec.validation.checks.aws_network import check_aws_network
from kubewright.spec.validation.checks.draft import Draft
from kubewright.spec.validation.reading import Reading


def check_managed(draft: Draft) -> None:
    cluster = draft.cluster
    if not cluster.is_valid("spec", "cloudProvider") or not has_feature(
        cluster.spec.cloud_provider, Feature.MANAGED
    ):
        return
    cloud = cluster.spec.cloud_provider
    if (cluster.spec.kubernetes_version or "").count(".") > 1:
        message = f"names a patch, which {cloud} chooses"
        cluster.warn(("spec", "kubernetesVersion"), message, "Only the minor version counts.")
    for credential in draft.credentials.values():
        credential.report((), f"cannot be used on {cloud}", "Remove it.")
    if has_feature(cloud, Feature.AWS_VPC):
        check_aws_network(cluster)
        check_tags(cluster)
        for group in draft.groups.values():
            check_tags(group)
            if group.is_valid("spec"):
                check_instances(group)
    _check_window(cluster)


def _check_window(cluster: Reading[ClusterSpec]) -> None:
    window = cluster.spec.maintenance_window
    if window and cluster.is_valid("spec", "maintenanceWindow"):
        for index, each in enumerate(window.exclusions):
            if each.end < each.start:
                path = ("spec", "maintenanceWindow", "exclusions", index)
                cluster.report(path, "ends before it starts", "Swap the two dates.")
