"""What `overrides` can set on EKS, checked against the SDK's model of its API and of EC2's."""

from __future__ import annotations

from functools import cache
from typing import Any

import botocore.session

from kubewright.clouds.managed.overrides import (
    Overrides,
    argument_names,
    reserved,
    set_by,
    when_set,
)
from kubewright.clouds.managed.shapes import Shape, structure

_KINDS: dict[str, type] = {"boolean": bool, "integer": int, "long": int, "double": float}
AUTO_MODE = ("computeConfig", "storageConfig", "kubernetesNetworkConfig")
"""EKS takes these only in one request."""


@cache
def request_model(service: str, name: str) -> Any:
    return botocore.session.get_session().get_service_model(service).shape_for(name)


def _shape(model: Any) -> Shape:
    match model.type_name:
        case "structure":
            return Shape(dict, lambda: {key: _shape(each) for key, each in model.members.items()})
        case "map":
            return Shape(dict, item=lambda: _shape(model.value))
        case "list":
            return Shape(list, item=lambda: _shape(model.member))
    return Shape(_KINDS.get(model.type_name, str), choices=getattr(model, "enum", ()))


def _pool_shape() -> Shape:
    own = request_model("eks", "CreateNodegroupRequest").members
    template = _shape(request_model("ec2", "RequestLaunchTemplateData"))
    return structure(launchTemplateData=template, **{k: _shape(v) for k, v in own.items()})


_CLUSTER_FIELDS = {
    "kubernetesVersion": "version",
    "eks.clusterRoleARN": "roleArn",
    "controlPlaneLogs": "logging",
    "cloudLabels": "tags",
    "secretsEncryptionKey": "encryptionConfig",
    "eks.supportType": "upgradePolicy",
    "deletionProtection": "deletionProtection",
    "serviceClusterIPRange": "kubernetesNetworkConfig.serviceIpv4Cidr",
    "subnets": "resourcesVpcConfig.subnetIds",
    "eks.additionalSecurityGroups": "resourcesVpcConfig.securityGroupIds",
    "privateEndpoint": "resourcesVpcConfig.endpointPublicAccess",
    "kubernetesApiAccess": "resourcesVpcConfig.publicAccessCidrs",
}
_POOL_FIELDS = {
    "minSize": "scalingConfig",
    "rootVolumeSize": "diskSize",
    "subnets": "subnets",
    "machineType": "instanceTypes",
    "imageType": "amiType",
    "imageVersion": "releaseVersion",
    "iam.roleARN": "nodeRole",
    "nodeLabels": "labels",
    "taints": "taints",
    "cloudLabels": "tags",
    "spot": "capacityType",
}
_TEMPLATE_FIELDS = {
    "image": "ImageId",
    "machineType": "InstanceType",
    "additionalUserData": "UserData",
    "additionalSecurityGroups": "SecurityGroupIds",
    "cloudLabels": "TagSpecifications",
    "instanceMetadata": "MetadataOptions.HttpTokens",
    "instanceMetadata.httpPutResponseHopLimit": "MetadataOptions.HttpPutResponseHopLimit",
    "rootVolumeSize": "BlockDeviceMappings",
}
CLUSTER = Overrides(
    "eks.overrides",
    lambda: _shape(request_model("eks", "CreateClusterRequest")),
    lambda key: key not in ("outpostConfig", "kubernetesNetworkConfig.ipFamily"),
    set_by(_CLUSTER_FIELDS)
    | reserved("clientRequestToken name", "Kubewright sets it")
    | reserved(
        "accessConfig.bootstrapClusterCreatorAdminPermissions bootstrapSelfManagedAddons",
        "EKS never reports it, so it could not be compared",
    ),
    containers=("kubernetesNetworkConfig",),
    imported={
        "accessConfig.authenticationMode": "API_AND_CONFIG_MAP",
        "controlPlaneScalingConfig.tier": "standard",
        "kubernetesNetworkConfig.ipFamily": "ipv4",
        **when_set("computeConfig kubernetesNetworkConfig.elasticLoadBalancing storageConfig"),
        **when_set("remoteNetworkConfig zonalShiftConfig"),
    },
    terraform=argument_names("""
        accessConfig.authenticationMode controlPlaneScalingConfig.tier zonalShiftConfig.enabled
        resourcesVpcConfig.endpointPrivateAccess=vpc_config.endpoint_private_access
    """),
)
POOL = Overrides(
    "overrides",
    _pool_shape,
    lambda key: key in ("nodeRepairConfig", "updateConfig", "warmPoolConfig"),
    set_by(_POOL_FIELDS)
    | set_by(_TEMPLATE_FIELDS, "launchTemplateData.")
    | reserved("clientRequestToken clusterName nodegroupName version", "Kubewright sets it")
    | reserved("launchTemplate", "launchTemplateData takes its contents")
    | reserved(
        "updateConfig.maxUnavailable updateConfig.maxUnavailablePercentage",
        "the field rollingUpdate.maxUnavailable sets it",
    )
    | reserved(
        "launchTemplateData.IamInstanceProfile launchTemplateData.HibernationOptions",
        "EKS refuses a template that has it",
    ),
    containers=("launchTemplateData",),
    imported={
        "updateConfig.updateStrategy": "DEFAULT",
        "launchTemplateData.MetadataOptions.HttpEndpoint": "enabled",
        "launchTemplateData.MetadataOptions.HttpProtocolIpv6": "disabled",
        "launchTemplateData.MetadataOptions.InstanceMetadataTags": "disabled",
        **when_set("nodeRepairConfig remoteAccess warmPoolConfig"),
        **dict.fromkeys(
            f"launchTemplateData.{key}"
            for key in ("CreditSpecification", "EbsOptimized", "KeyName", "Monitoring", "Placement")
        ),
    },
    terraform=argument_names("""
        nodeRepairConfig.enabled updateConfig.updateStrategy launchTemplateData.KeyName
        launchTemplateData.Monitoring.Enabled launchTemplateData.Placement.Tenancy
        launchTemplateData.CreditSpecification.CpuCredits launchTemplateData.EbsOptimized
        launchTemplateData.MetadataOptions.HttpEndpoint
        launchTemplateData.MetadataOptions.InstanceMetadataTags
    """),
)
