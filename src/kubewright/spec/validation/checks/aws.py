"""Check what a cluster on AWS needs, as far as that shows without calling AWS."""

import math
import re

from kubewright.errors import FieldPath
from kubewright.registry import has_feature
from kubewright.registry.features import Feature
from kubewright.spec.model.cluster import ClusterSpec
from kubewright.spec.model.etcd import EtcdCluster
from kubewright.spec.model.roles import Role
from kubewright.spec.model.section import CONVERT
from kubewright.spec.validation.checks.aws_access import check_api_balancer, check_authenticator
from kubewright.spec.validation.checks.aws_groups import check_aws_groups, check_hooks, check_tags
from kubewright.spec.validation.checks.aws_ipv6 import check_ipv6
from kubewright.spec.validation.checks.aws_network import check_aws_network
from kubewright.spec.validation.checks.aws_scaling import check_scaling
from kubewright.spec.validation.checks.draft import Draft, Group, repeats
from kubewright.spec.validation.reading import Reading

_Cluster = Reading[ClusterSpec]
_MEMBER = re.compile(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?")


def check_aws(draft: Draft) -> None:
    cluster = draft.cluster
    if not cluster.is_valid("spec", "cloudProvider") or not has_feature(
        cluster.spec.cloud_provider, Feature.EC2
    ):
        return
    check_aws_network(cluster)
    check_aws_groups(draft)
    check_ipv6(draft)
    check_scaling(draft)
    _check_kindnet(draft)
    check_tags(cluster)
    check_hooks(cluster)
    _check_access(draft)
    _check_names(cluster)
    _check_roles(cluster)
    _check_etcd(cluster)
    check_api_balancer(cluster)
    check_authenticator(cluster)
    owners: list[_Cluster | Group] = [cluster, *draft.groups.values()]
    for owner in owners:
        own, merged = owner.spec.containerd, owner.spec.containerd.over(cluster.spec.containerd)
        if own.config_additions and merged.config_override:
            path = ("spec", "containerd", "configAdditions")
            owner.report(path, "cannot be set beside configOverride", "Move them into that.")
        if owner is not cluster and own.nvidia_gpu.image:
            owner.report(
                ("spec", "containerd", "nvidiaGPU", "image"),
                "is the same on all nodes",
                "Move it to the Cluster.",
            )


def _check_kindnet(draft: Draft) -> None:
    cluster, spec = draft.cluster, draft.cluster.spec
    if spec.pod_network != "kindnet" or spec.is_ipv6 or not cluster.is_valid("spec", "subnets"):
        return
    groups = (g.spec for g in draft.groups.values() if g.is_valid("spec"))
    nodes = (each for each in groups if each.role is not Role.BASTION)
    if len({subnet.name for each in nodes for subnet in spec.subnets_of(each)}) > 1:
        message = "kindnet routes IPv4 only within one subnet, and the nodes are in several"
        fix = "Put all nodes in one subnet, make an IPv6 cluster, or use cilium."
        cluster.report(("spec", "networking"), message, f"{fix} {CONVERT}")


def _check_access(draft: Draft) -> None:
    cluster, spec = draft.cluster, draft.cluster.spec
    if cluster.is_valid("spec", "kubernetesApiAccess") and not spec.kubernetes_api_access:
        message = "is empty, so nothing outside the cluster can reach the API"
        cluster.warn(("spec", "kubernetesApiAccess"), message, "List your CIDRs, or 0.0.0.0/0.")
    if spec.api.dns is not None and spec.api.load_balancer is not None:
        cluster.report(("spec", "api"), "has both dns and loadBalancer", "Keep one of them.")
    if len(draft.credentials) > 1:
        extra = list(draft.credentials.values())[-1]
        extra.report((), "is a second key, and an EC2 instance takes one", "Keep one of them.")
    if spec.ssh_key_name is not None:
        for credential in draft.credentials.values():
            credential.warn((), "is not used, because sshKeyName is set", "Remove one of them.")


def _check_names(cluster: _Cluster) -> None:
    spec = cluster.spec
    if not cluster.is_valid("spec", "topology") or spec.dns_type != "None":
        return
    needs_zone: dict[FieldPath, object] = {
        ("api", "dns"): spec.api.dns,
        ("dnsZone",): spec.dns_zone,
        ("externalDns",): spec.external_dns.enabled or None,
        ("topology", "bastion", "bastionPublicName"): spec.topology.bastion.bastion_public_name,
    }
    for path, value in needs_zone.items():
        if value is not None:
            fix = "Remove it, or set topology.dns.type to Public or Private."
            cluster.report(("spec", *path), "needs a hosted zone, and the cluster has none", fix)


def _check_roles(cluster: _Cluster) -> None:
    spec, at = cluster.spec, ("spec", "serviceAccountIssuerDiscovery")
    discovery, accounts = spec.service_account_issuer_discovery, spec.iam
    if not cluster.is_valid(*at) or not cluster.is_valid("spec", "iam"):
        return
    if discovery.enable_aws_oidc_provider and not discovery.discovery_store:
        fix = "Name a bucket whose objects may be public, like s3://bucket/cluster."
        cluster.report((*at, "discoveryStore"), "is required with enableAWSOIDCProvider", fix)
    if discovery.discovery_store and "service-account-issuer" in spec.kube_api_server.flags():
        path: FieldPath = ("spec", "kubeAPIServer", "serviceAccountIssuer")
        cluster.report(path, "cannot be set beside discoveryStore, the issuer", "Remove it.")
    listed = accounts.service_account_external_permissions
    uses = {
        "useServiceAccountExternalPermissions": accounts.use_service_account_external_permissions,
        "serviceAccountExternalPermissions": listed,
    }
    for key in (key for key, used in uses.items() if used):
        if not discovery.enable_aws_oidc_provider:
            fix = "Set discoveryStore and enableAWSOIDCProvider in serviceAccountIssuerDiscovery."
            cluster.report(("spec", "iam", key), "needs IAM to trust the cluster's tokens", fix)
    for index in repeats(enumerate((each.name, each.namespace) for each in listed)):
        path = ("spec", "iam", "serviceAccountExternalPermissions", index)
        cluster.report(path, "names the account of an earlier entry", "Merge the two.")


def _check_etcd(cluster: _Cluster) -> None:
    if not cluster.is_valid("spec", "etcdClusters"):
        return
    for index, etcd in enumerate(cluster.spec.etcd_clusters):
        at = ("spec", "etcdClusters", index)
        if etcd.name == "events" and _backups(cluster, "events") - _backups(cluster, "main"):
            message = "differs from main's, and one backup holds both"
            cluster.report(
                (*at, "manager"), message, f"Give main the same, or remove it. {CONVERT}"
            )
        _check_etcd_settings(cluster, etcd, at)
        for place, member in enumerate(etcd.etcd_members):
            here = (*at, "etcdMembers", place)
            if not _MEMBER.fullmatch(member.name):
                fix = "Use up to 63 lower-case letters, digits and dashes."
                cluster.report((*here, "name"), "cannot be part of a host's name", fix)
            if member.kms_key_id and not member.encrypted_volume:
                cluster.report((*here, "kmsKeyId"), "needs an encrypted volume", "Remove one.")
            for key, message in member.disk.faults().items():
                cluster.report((*here, f"volume{key}"), message, "Change it, or the type.")
        _check_quota(cluster, etcd, (*at, "manager", "env", len(etcd.manager.env) - 1, "value"))


def _check_etcd_settings(cluster: _Cluster, etcd: EtcdCluster, at: FieldPath) -> None:
    spec = cluster.spec
    if etcd.version and etcd.version.removeprefix("v") != spec.etcd_version:
        message = f"differs from {spec.etcd_version}, and a machine has one release of etcd"
        cluster.report((*at, "version"), message, f"Give both the same. {CONVERT}")
    url = spec.backup_copy_url("") if etcd.name == "main" else ""
    if url and not re.fullmatch(r"s3://[-a-z0-9.]+(/[-\w.]+)*", url):
        fix = f"Write it like s3://bucket/prefix. {CONVERT}"
        cluster.report((*at, "backups", "backupStore"), "is not a place in S3", fix)


def _check_quota(cluster: _Cluster, etcd: EtcdCluster, path: FieldPath) -> None:
    """Refuse a quota over half of a volume, since a full etcd recovers by copying its database."""
    needed = math.ceil(2 * int(etcd.manager.quota or 0) / 2**30)
    if small := [each for each in etcd.etcd_members if each.volume_size < needed]:
        size = min(each.volume_size for each in small)
        cluster.report(
            path,
            f"is more than half of a member's volume of {size} GiB, which must also hold "
            "the copy that defragmenting and backing up make",
            f"Lower it to {size * 2**29}, or set each member's volumeSize to {needed} or more.",
        )


def _backups(cluster: _Cluster, name: str) -> set[tuple[str, object]]:
    """Return the backup settings in an etcd cluster's manager, which is all of it but `env`."""
    found = (each.manager.dump() for each in cluster.spec.etcd_clusters if each.name == name)
    return {(key, value) for key, value in next(found, {}).items() if key != "env"}
