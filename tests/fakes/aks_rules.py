"""What AKS refuses in a body: by the SDK's models, and by its own rules."""

import datetime
import ipaddress
import re
import sys
from enum import Enum
from functools import cache
from typing import Union, get_args, get_origin, get_type_hints

from azure.mgmt.containerservice import models

from kubewright.clouds.managed.settings import at
from tests.fakes.fake_cloud import Refusal

_FIXED_IN_POOL = (
    "maxPods",
    "osDiskType",
    "enableNodePublicIP",
    "vmSize",
    "osDiskSizeGB",
    "availabilityZones",
    "scaleSetPriority",
    "vnetSubnetID",
)


def refusal(status, code, message="It is not allowed."):
    """AKS' own errors are bare, and Resource Manager's are wrapped."""
    error = {"code": code, "message": message}
    return Refusal(status, error if status in (400, 409, 412) else {"error": error})


def require(condition, code, status=400):
    if not condition:
        raise refusal(status, code)


@cache
def _fields(model):
    """By their names on the wire, those that a request may have."""
    model({})
    names = vars(sys.modules[model.__module__]) | {"_models": models}
    hints = get_type_hints(model, names)
    return {
        field._rest_name: hints[name]
        for name, field in model._attr_to_rest_field.items()
        if field._visibility != ["read"]
    }


def check_model(value, kind):
    parts = [each for each in get_args(kind) if each is not type(None)]
    if get_origin(kind) is Union:
        # An enumeration comes last, after the str that would let anything pass.
        check_model(value, parts[-1])
    elif get_origin(kind) in (list, dict):
        assert isinstance(value, get_origin(kind)), (kind, value)
        for item in value.values() if isinstance(value, dict) else value:
            check_model(item, parts[-1])
    elif issubclass(kind, Enum):
        assert value in [each.value for each in kind], (kind, value)
    elif kind is datetime.date:
        kind.fromisoformat(value)
    elif issubclass(kind, int | float | str):
        assert type(value) is kind or (kind, type(value)) == (float, int), (kind, value)
    else:
        for key, item in value.items():
            check_model(item, _fields(kind)[key])


def check_logs(own, workspace):
    require(at(workspace, "properties.provisioningState") == "Succeeded", "BadRequest")
    known = (
        "guard kube-apiserver kube-audit kube-audit-admin kube-controller-manager kube-scheduler"
    )
    require(own["logs"] and all(e["category"] in known.split() for e in own["logs"]), "BadRequest")


def check_cluster(body):
    own = body["properties"]
    is_premium = at(body, "sku.tier") == "Premium"
    require(is_premium == (own.get("supportPlan") == "AKSLongTermSupport"), "InvalidParameter")
    if at(own, "securityProfile.azureKeyVaultKms.enabled"):
        require(body["identity"]["type"] == "UserAssigned", "KmsRequiresUserAssignedIdentity")
    if at(own, "networkProfile.networkPolicy") == "cilium":
        require(own["networkProfile"].get("networkDataplane") == "cilium", "InvalidParameter")
    network, access = own["networkProfile"], own.get("apiServerAccessProfile", {})
    services = ipaddress.ip_network(network["serviceCidr"])
    require(ipaddress.ip_address(network["dnsServiceIP"]) in services, "DnsServiceIpOutOfCidr")
    require(
        not (access.get("enablePrivateCluster") and access.get("authorizedIPRanges")), "Private"
    )
    if at(own, "securityProfile.workloadIdentity.enabled"):
        require(at(own, "oidcIssuerProfile.enabled"), "WorkloadIdentityRequiresOIDCIssuer")


def _fixed(pool):
    values = (pool.get(key) or None for key in _FIXED_IN_POOL)
    return [sorted(each) if isinstance(each, list) else each for each in values]


def check_pool(pool, old):
    was = old or {}
    if old:
        require(_fixed(pool) == _fixed(old), "PropertyChangeNotAllowed")
    if not pool.get("enableAutoScaling"):
        require(not pool.keys() & {"minCount", "maxCount"}, "InvalidParameter")
    elif was.get("enableAutoScaling"):
        require(pool["count"] == old["count"], "CannotScaleAnAutoscaledPool")
    else:
        require(pool["minCount"] <= pool["count"] <= pool["maxCount"], "InvalidParameter")
    for key in pool.get("nodeLabels", {}).keys() - was.get("nodeLabels", {}).keys():
        require(not key.startswith("kubernetes.azure.com/"), "BadRequest")
    if pool.get("scaleSetPriority") == "Spot":
        require("maxSurge" not in pool["upgradeSettings"], "InvalidParameter")
    pace = [pool["upgradeSettings"].get(key, "0") for key in ("maxSurge", "maxUnavailable")]
    require("0" in pace and (pool["mode"] != "System" or pace[1] == "0"), "InvalidParameter")
    if pool["mode"] == "System":
        require(pool.get("minCount", pool["count"]) >= 1, "InvalidParameter")
        require(pool.get("scaleSetPriority") != "Spot", "InvalidParameter")
        for taint in pool.get("nodeTaints", ()):
            mild = re.search("^CriticalAddonsOnly[=:]|:PreferNoSchedule$", taint)
            require(mild, "SystemPoolHasRestrictedTaint")


def without_blanks(value):
    """Resource Manager takes null and an empty string as unset."""
    if isinstance(value, dict):
        return {key: without_blanks(item) for key, item in value.items() if item not in (None, "")}
    return list(map(without_blanks, value)) if isinstance(value, list) else value
