"""What `overrides` can set on AKS, checked against the SDK's models."""

from __future__ import annotations

import sys
from enum import Enum
from typing import Any, Union, get_args, get_origin, get_type_hints

from azure.mgmt.containerservice import models

from kubewright.clouds.aks import convert
from kubewright.clouds.managed.overrides import (
    Overrides,
    argument_names,
    reserved,
    set_by,
    when_set,
)
from kubewright.clouds.managed.shapes import Shape

_NETWORK = "properties.networkProfile"
_FIXED = (
    *("properties.diskEncryptionSetID", "properties.dnsPrefix", "properties.nodeResourceGroup"),
    *(f"{_NETWORK}.{key}" for key in ("dnsServiceIP", "ipFamilies", "loadBalancerSku")),
    # A change to one of these reimages all nodes at once, if AKS takes it at all.
    *(f"{_NETWORK}.network{key}" for key in ("Dataplane", "Plugin", "PluginMode", "Policy")),
)


def _shape(kind: Any) -> Shape:
    parts = [each for each in get_args(kind) if each is not type(None)]
    if get_origin(kind) is Union:
        # An enumeration comes last, after the str that would let anything pass.
        return _shape(parts[-1])
    if get_origin(kind) in (list, dict):
        return Shape(get_origin(kind), item=lambda: _shape(parts[-1]))
    if kind in (bool, int, float):
        return Shape(kind)
    if hasattr(kind, "as_dict"):
        return Shape(dict, lambda: _members(kind))
    is_enum = isinstance(kind, type) and issubclass(kind, Enum)
    return Shape(str, choices=[each.value for each in kind] if is_enum else ())


def _members(model: Any) -> dict[str, Shape]:
    """Return the fields that a request may have, by their names on the wire."""
    model({})  # The SDK lists a model's fields once it has made an instance.
    hints = get_type_hints(model, vars(sys.modules[model.__module__]) | {"_models": models})
    fields = model._attr_to_rest_field.items()
    return {f._rest_name: _shape(hints[name]) for name, f in fields if f._visibility != ["read"]}


CLUSTER = Overrides(
    "aks.overrides",
    lambda: _shape(models.ManagedCluster),
    lambda key: key not in _FIXED,
    set_by(convert.CLUSTER_KEYS)
    | set_by({"region": "location", "cloudLabels": "tags"})
    | set_by({"kubernetesVersion": "properties.kubernetesVersion"})
    | reserved("properties.agentPoolProfiles", "the groups decide it")
    | reserved(
        """properties.aadProfile.serverAppSecret properties.servicePrincipalProfile.secret
        properties.windowsProfile.adminPassword""",
        "it is a secret, which AKS never reports",
    ),
    containers=("properties", _NETWORK),
    imported={
        "identity.type": "SystemAssigned",
        "properties.autoUpgradeProfile.nodeOSUpgradeChannel": "NodeImage",
        f"{_NETWORK}.networkDataplane": "azure",
        f"{_NETWORK}.networkPolicy": "none",
        **when_set(f"{_NETWORK}.networkPlugin {_NETWORK}.networkPluginMode"),
        **when_set("""
            identity.userAssignedIdentities properties.aadProfile properties.addonProfiles
            properties.autoScalerProfile properties.azureMonitorProfile properties.dnsPrefix
            properties.disableLocalAccounts properties.diskEncryptionSetID
            properties.workloadAutoScalerProfile
        """),
    },
    terraform=argument_names(
        """
        identity.type identity.userAssignedIdentities=identity.identity_ids properties.dnsPrefix
        properties.nodeResourceGroup properties.diskEncryptionSetID=disk_encryption_set_id
        properties.disableLocalAccounts=local_account_disabled
        properties.addonProfiles.azurepolicy.enabled=azure_policy_enabled
        properties.autoUpgradeProfile.nodeOSUpgradeChannel=node_os_upgrade_channel
        properties.workloadAutoScalerProfile.keda.enabled=workload_autoscaler_profile.keda_enabled
        properties.autoScalerProfile.expander properties.autoScalerProfile.scale-down-unneeded-time
        properties.autoScalerProfile.scale-down-utilization-threshold
        """,
        properties="",
        **{"scale-down-unneeded-time": "scale_down_unneeded"},
    ),
)
POOL = Overrides(
    "overrides",
    lambda: _shape(models.AgentPoolManagedClusterAgentPoolProfileProperties),
    lambda key: key in ("scaleDownMode", "upgradeSettings"),
    set_by(convert.FIXED_POOL_KEYS | convert.PACE_KEYS)
    | set_by({"nodeLabels": "nodeLabels", "taints": "nodeTaints", "cloudLabels": "tags"})
    | set_by({"spot": "scaleSetPriority"})
    | reserved("count enableAutoScaling maxCount minCount", "minSize and maxSize set it")
    | reserved("mode nodeImageVersion orchestratorVersion powerState", "Kubewright sets it"),
    imported={
        "osType": "Linux",
        "scaleDownMode": "Delete",
        "scaleSetEvictionPolicy": "Delete",
        "spotMaxPrice": -1,
        **when_set("""
            enableEncryptionAtHost enableFIPS enableNodePublicIP enableUltraSSD gpuProfile
            kubeletConfig linuxOSConfig podSubnetID upgradeSettings.drainTimeoutInMinutes
            upgradeSettings.nodeSoakDurationInMinutes
        """),
    },
    terraform=argument_names("""
        scaleDownMode upgradeSettings.drainTimeoutInMinutes enableFIPS=fips_enabled
        upgradeSettings.nodeSoakDurationInMinutes enableUltraSSD=ultra_ssd_enabled
        enableEncryptionAtHost=host_encryption_enabled podSubnetID=pod_subnet_id
    """),
)
