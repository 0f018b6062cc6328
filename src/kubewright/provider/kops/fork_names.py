"""Where the arguments of terraform-kops/kops are in a manifest, if not under their own names.

That provider follows kOps' internal Go types, which group fields differently from its manifests.
"""

from collections.abc import Callable
from operator import not_
from typing import Any

MOVED = {
    "APISpec.access": "kubernetesApiAccess",
    "APISpec.additional_sans": "additionalSans",
    "APISpec.public_name": "masterPublicName",
    "AWSSpec.disable_security_group_ingress": "cloudConfig.disableSecurityGroupIngress",
    "AWSSpec.ebs_csi_driver": "cloudConfig.awsEBSCSIDriver",
    "AWSSpec.elb_security_group": "cloudConfig.elbSecurityGroup",
    "AWSSpec.load_balancer_controller": "awsLoadBalancerController",
    "AWSSpec.nlb_security_group_mode": "cloudConfig.nlbSecurityGroupMode",
    "AWSSpec.node_ip_families": "cloudConfig.nodeIPFamilies",
    "AWSSpec.node_termination_handler": "nodeTerminationHandler",
    "AWSSpec.pod_identity_webhook": "podIdentityWebhook",
    "AWSSpec.warm_pool": "warmPool",
    "CiliumNetworkingSpec.masquerade": ".disableMasquerade",
    "Cluster.control_plane_kubelet": "masterKubelet",
    "ConfigStoreSpec.base": "configBase",
    "ConfigStoreSpec.keypairs": "keyStore",
    "ConfigStoreSpec.secrets": "secretStore",
    "HookSpec.enabled": ".disabled",
    "InstanceRootVolumeSpec.encryption": "rootVolumeEncryption",
    "InstanceRootVolumeSpec.encryption_key": "rootVolumeEncryptionKey",
    "InstanceRootVolumeSpec.iops": "rootVolumeIops",
    "InstanceRootVolumeSpec.optimization": "rootVolumeOptimization",
    "InstanceRootVolumeSpec.size": "rootVolumeSize",
    "InstanceRootVolumeSpec.throughput": "rootVolumeThroughput",
    "InstanceRootVolumeSpec.type": "rootVolumeType",
    "NetworkingSpec.additional_network_cidrs": "additionalNetworkCIDRs",
    "NetworkingSpec.egress_proxy": "egressProxy",
    "NetworkingSpec.gcp": ".gce",
    "NetworkingSpec.isolate_control_plane": "isolateMasters",
    "NetworkingSpec.network_cidr": "networkCIDR",
    "NetworkingSpec.network_id": "networkID",
    "NetworkingSpec.non_masquerade_cidr": "nonMasqueradeCIDR",
    "NetworkingSpec.pod_cidr": "podCIDR",
    "NetworkingSpec.service_cluster_ip_range": "serviceClusterIPRange",
    "NetworkingSpec.subnet": "subnets",
    "NetworkingSpec.tag_subnets": "DisableSubnetTags",
    "NetworkingSpec.topology": "topology",
    "OIDCAuthenticationSpec.client_id": "kubeAPIServer.oidcClientID",
    "OIDCAuthenticationSpec.groups_claims": "kubeAPIServer.oidcGroupsClaim",
    "OIDCAuthenticationSpec.groups_prefix": "kubeAPIServer.oidcGroupsPrefix",
    "OIDCAuthenticationSpec.issuer_url": "kubeAPIServer.oidcIssuerURL",
    "OIDCAuthenticationSpec.required_claims": "kubeAPIServer.oidcRequiredClaim",
    "OIDCAuthenticationSpec.username_claim": "kubeAPIServer.oidcUsernameClaim",
    "OIDCAuthenticationSpec.username_prefix": "kubeAPIServer.oidcUsernamePrefix",
    "TopologySpec.dns": ".dns.type",
}
"""By `Type.argument`, a path from the spec or, after a dot, from the block that it is in."""

CONTAINERS = frozenset(
    {
        "AuthenticationSpec.oidc",
        "CloudProviderSpec.aws",
        "CloudProviderSpec.local",
        "Cluster.api",
        "Cluster.authentication",
        "Cluster.cloud_provider",
        "Cluster.config_store",
        "Cluster.networking",
        "InstanceGroup.root_volume",
    }
)
"""The blocks that mean nothing but what is in them."""

CONVERTED: dict[str, tuple[Callable[[Any], Any], Callable[[Any], Any]]] = {
    "CiliumNetworkingSpec.masquerade": (not_, not_),
    "HookSpec.enabled": (not_, not_),
    "NetworkingSpec.tag_subnets": (not_, not_),
    "OIDCAuthenticationSpec.groups_claims": (",".join, lambda claim: claim.split(",")),
    "OIDCAuthenticationSpec.required_claims": (
        lambda claims: [f"{name}={value}" for name, value in sorted(claims.items())],
        lambda claims: dict(each.partition("=")[::2] for each in claims),
    ),
}
"""The functions from an argument's value to its field's, and back."""

WITHOUT_EFFECT = {"Cluster.delete": "a deletion waits for as long as it makes progress"}

ADDED = {"Cluster": ["deletion_protection:bool"], "CloudProviderSpec": ["local:block:DOSpec"]}
"""Our own arguments. DOSpec is a type with no fields."""

ZERO_IS_SET = ("InstanceGroup.min_size", "InstanceGroup.max_size")
"""Elsewhere that provider takes 0 as unset, and modules rely on that."""
