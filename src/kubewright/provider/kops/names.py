"""Where that provider's arguments differ from the attributes of `kubewright_cluster`.

It names them after kOps' Go fields, which are not always what kOps' manifests call them.
"""

EARLIER, LATEST = "1.23.5", "1.25.4"
"""Releases of eddycharly/kops."""
FORK = "1.36.2"
"""The release of terraform-kops/kops."""
CLOUDS = ("aws", "local")

RENAMED = {
    "AmazonVpc.image_name": "image",
    "AmazonVpc.init_image_name": "init_image",
    "ApiLoadBalancer.balancer_class": "class",
    "AwsPermissions.policy_arns": "policy_ar_ns",
    "Bastion.bastion_public_name": "bastion_public_name public_name",
    "Cilium.bpf_lb_sock_host_ns_only": "bpflb_sock_host_ns_only",
    "ClusterSpec.cloud_controller_manager": "external_cloud_controller_manager",
    "ClusterSpec.etcd_clusters": "etcd_cluster",
    "ClusterSpec.subnets": "subnet",
    "ClusterAutoscaler.create_priority_expander_config": "create_priority_expender_config",
    "EgressProxy.excludes": "proxy_excludes",
    "EtcdCluster.etcd_members": "member",
    "FileAsset.is_base64": "is_base64 is_base_64",
    "KubeAPIServer.enable_bootstrap_token_auth": "enable_bootstrap_auth_token",
    "KubeAPIServer.service_account_jwks_uri": "service_account_jwksuri",
    "KubeControllerManager.cluster_signing_duration": "experimental_cluster_signing_duration",
    "KubeScheduler.kube_api_burst": "burst",
    "KubeScheduler.kube_api_qps": "qps",
    "Kubelet.resolv_conf": "resolver_config",
    "LoadBalancerController.enable_wafv2": "enable_wa_fv2",
    "Networking.amazonvpc": "amazon_vpc",
    "NodeTerminationHandler.prometheus_enable": "enable_prometheus_metrics",
    "Subnet.id": "provider_id",
}
"""Each field's names there. An import uses the first."""

OPPOSITES = {
    "Cilium.disable_masquerade": "masquerade",
    "ClusterSpec.disable_subnet_tags": "tag_subnets",
    "Hook.disabled": "enabled",
}
NULLABLE = ("anonymous_auth", "cpu_cfs_quota", "on_demand_above_base", "on_demand_base")
OURS_ALONE = ("ClusterSpec.services",)

WITHOUT_EFFECT: dict[str, dict[str, tuple[bool | None, str]]] = {
    "Cilium": {
        "preallocate_bpf_maps": (False, "extra_config has preallocate-bpf-maps for that"),
    },
}
"""What configurations have because that provider asked for it, with the one value allowed."""

NOT_TEXT = frozenset(
    """admission_control always_allow canal classic docker env external gce karpenter kopeio
    kuberouter metrics node_authorization node_labels nvidia_gpu packages romana runc taints
    warm_pool weave""".split()  # noqa: SIM905
)
"""Refused, and a block, a list or a map. Left out, so that Terraform itself names them."""
