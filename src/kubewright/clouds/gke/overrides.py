"""What `overrides` can set on GKE, checked against the SDK's messages."""

from __future__ import annotations

from typing import Any

from google.cloud.container_v1 import Cluster, ClusterUpdate, NodePool
from google.protobuf.json_format import MessageToDict, ParseDict

from kubewright.clouds.managed.overrides import (
    Overrides,
    argument_names,
    reserved,
    set_by,
    when_set,
)
from kubewright.clouds.managed.shapes import Shape

_OUTPUT = "only GKE sets it"
_RENAMED = {"autoscaling": "clusterAutoscaling"}


def as_json(message: Any) -> dict[str, Any]:
    return dict(MessageToDict(type(message).pb(message)))


def from_json(kind: Any, data: dict[str, Any]) -> Any:
    return kind.wrap(ParseDict(data, kind.pb()()))


def update_key(key: str) -> str | None:
    """Return the field of a ClusterUpdate that takes the new value of a key, if there is one."""
    field: Any = None
    for part in key.split("."):
        field = _fields(field.message_type if field else Cluster.pb().DESCRIPTOR).get(part)
    name = _RENAMED.get(key) or key.rpartition(".")[2]
    name = f"desired{name[0].upper()}{name[1:]}"
    update = _fields(ClusterUpdate.pb().DESCRIPTOR).get(name)
    same = (
        field and update and (field.type, field.message_type) == (update.type, update.message_type)
    )
    return name if same else None


def _fields(message: Any) -> dict[str, Any]:
    return {each.json_name: each for each in message.fields}


def _message(message: Any) -> Shape:
    if message.full_name in ("google.protobuf.Duration", "google.protobuf.Timestamp"):
        return Shape(str)
    if message.full_name.startswith("google.protobuf."):
        return _value(message.fields[0])
    return Shape(dict, lambda: {key: _field(each) for key, each in _fields(message).items()})


def _field(field: Any) -> Shape:
    if field.message_type and field.message_type.GetOptions().map_entry:
        return Shape(dict, item=lambda: _value(field.message_type.fields_by_name["value"]))
    return Shape(list, item=lambda: _value(field)) if field.is_repeated else _value(field)


def _value(field: Any) -> Shape:
    if field.message_type:
        return _message(field.message_type)
    if field.enum_type:
        return Shape(str, choices=[each.name for each in field.enum_type.values])
    kinds = {field.CPPTYPE_BOOL: bool, field.CPPTYPE_STRING: str}
    kinds |= {field.CPPTYPE_DOUBLE: float, field.CPPTYPE_FLOAT: float}
    return Shape(kinds.get(field.cpp_type, int))


_CLUSTER_FIELDS = {
    "kubernetesVersion": "initialClusterVersion",
    "gke.network": "network",
    "gke.subnetwork": "subnetwork",
    "gke.releaseChannel": "releaseChannel",
    "cloudLabels": "resourceLabels",
    "workloadIdentity": "workloadIdentityConfig",
    "controlPlaneLogs": "loggingConfig",
    "maintenanceWindow": "maintenancePolicy",
    "secretsEncryptionKey": "databaseEncryption",
    "privateNodes": "networkConfig.defaultEnablePrivateNodes",
    "networkPolicy": "networkConfig.datapathProvider",
    "podCIDR": "ipAllocationPolicy.clusterIpv4CidrBlock",
    "serviceClusterIPRange": "ipAllocationPolicy.servicesIpv4CidrBlock",
    "kubernetesApiAccess": "masterAuthorizedNetworksConfig",
    "privateEndpoint": "controlPlaneEndpointsConfig.ipEndpointsConfig.enablePublicEndpoint",
}
_NODE_FIELDS = {
    "machineType": "machineType",
    "rootVolumeSize": "diskSizeGb",
    "rootVolumeType": "diskType",
    "rootVolumeEncryptionKey": "bootDiskKmsKey",
    "imageType": "imageType",
    "spot": "spot",
    "nodeLabels": "labels",
    "taints": "taints",
    "cloudLabels": "resourceLabels",
    "iam.serviceAccount": "serviceAccount",
    "iam.oauthScopes": "oauthScopes",
    "localSSDs": "ephemeralStorageLocalSsdConfig.localSsdCount",
}
_POOL_FIELDS = {
    "zones": "locations",
    "minSize": "initialNodeCount",
    "kubelet.maxPods": "maxPodsConstraint",
    "privateNodes": "networkConfig.enablePrivateNodes",
    "rollingUpdate.maxSurge": "upgradeSettings.maxSurge",
    "rollingUpdate.maxUnavailable": "upgradeSettings.maxUnavailable",
}
_IN_PLACE = ("autoscaling", "config.tags", "management", "nodeDrainConfig", "upgradeSettings")
CLUSTER = Overrides(
    "gke.overrides",
    lambda: _message(Cluster.pb().DESCRIPTOR),
    lambda key: bool(update_key(key)),
    set_by(_CLUSTER_FIELDS)
    | reserved("autopilot initialNodeCount name nodeConfig nodePools", "the groups decide it")
    | reserved("masterAuth", "it holds credentials")
    | reserved(
        "controlPlaneEndpointsConfig.ipEndpointsConfig.authorizedNetworksConfig",
        "the field kubernetesApiAccess sets it",
    )
    | reserved(
        """conditions createTime currentMasterVersion currentNodeCount currentNodeVersion endpoint
        etag expireTime id instanceGroupUrls labelFingerprint location selfLink servicesIpv4Cidr
        status statusMessage zone""",
        _OUTPUT,
    ),
    containers=("networkConfig",),
    imported={
        "addonsConfig": {
            "gcePersistentDiskCsiDriverConfig": {"enabled": True},
            "kubernetesDashboard": {"disabled": True},
            "networkPolicyConfig": {"disabled": True},
        },
        **when_set(
            """authenticatorGroupsConfig binaryAuthorization confidentialNodes costManagementConfig
            monitoringConfig networkConfig.dnsConfig networkConfig.enableIntraNodeVisibility
            networkConfig.gatewayApiConfig networkPolicy privateClusterConfig.masterIpv4CidrBlock
            secretManagerConfig verticalPodAutoscaling"""
        ),
    },
    terraform=argument_names(
        """
        addonsConfig.httpLoadBalancing.disabled addonsConfig.horizontalPodAutoscaling.disabled
        addonsConfig.dnsCacheConfig.enabled addonsConfig.gcsFuseCsiDriverConfig.enabled
        addonsConfig.gcpFilestoreCsiDriverConfig.enabled addonsConfig.gkeBackupAgentConfig.enabled
        authenticatorGroupsConfig.securityGroup binaryAuthorization.evaluationMode
        costManagementConfig.enabled secretManagerConfig.enabled verticalPodAutoscaling.enabled
        autoscaling.autoscalingProfile=cluster_autoscaling.autoscaling_profile
        monitoringConfig.componentConfig.enableComponents=monitoring_config.enable_components
        networkConfig.gatewayApiConfig.channel=gateway_api_config.channel
        monitoringConfig.managedPrometheusConfig.enabled
    """,
        managedPrometheusConfig="managed_prometheus",
    ),
)
POOL = Overrides(
    "overrides",
    lambda: _message(NodePool.pb().DESCRIPTOR),
    lambda key: key in _IN_PLACE,
    set_by(_POOL_FIELDS)
    | set_by(_NODE_FIELDS, "config.")
    | reserved("name version", "Kubewright sets it")
    | reserved(
        """autoscaling.autoprovisioned autoscaling.enabled autoscaling.maxNodeCount
        autoscaling.minNodeCount autoscaling.totalMaxNodeCount autoscaling.totalMinNodeCount""",
        "minSize and maxSize set it",
    )
    | reserved("kubeletCertInfo updateInfo", _OUTPUT)
    | reserved(
        "networkConfig.createPodRange",
        "GKE never reports it. Create the range in the subnetwork, and name it in podRange",
    )
    | reserved(
        "conditions etag instanceGroupUrls podIpv4CidrSize selfLink status statusMessage",
        _OUTPUT,
    ),
    containers=("config",),
    imported={
        "config.shieldedInstanceConfig": {"enableIntegrityMonitoring": True},
        "config.metadata": {"disable-legacy-endpoints": "true"},
        "upgradeSettings.strategy": "SURGE",
        "autoscaling.locationPolicy": "BALANCED",
        **when_set(
            """config.accelerators config.gcfsConfig config.gvnic config.linuxNodeConfig
            config.minCpuPlatform config.preemptible config.sandboxConfig config.tags
            placementPolicy upgradeSettings.blueGreenSettings"""
        ),
    },
    terraform=argument_names(
        """
        management.autoRepair management.autoUpgrade upgradeSettings.strategy
        config.tags config.preemptible config.minCpuPlatform config.metadata
        config.gcfsConfig.enabled config.gvnic.enabled
        config.shieldedInstanceConfig.enableSecureBoot
        config.shieldedInstanceConfig.enableIntegrityMonitoring
        config.linuxNodeConfig.sysctls autoscaling.locationPolicy
    """,
        config="node_config",
    ),
)
