"""Convert between the manifest's settings and the bodies of AKS' API."""

from __future__ import annotations

import hashlib
import ipaddress
import shlex
from collections.abc import Mapping
from typing import Any

from kubewright.clouds.managed.cloud import ID_LABEL
from kubewright.clouds.managed.model import (
    LOGS,
    MAX_PODS,
    MAX_SURGE,
    MAX_UNAVAILABLE,
    NETWORK_POLICY,
    PRIVATE_NODES,
    SECRETS_KEY,
    WINDOW,
    ZONAL_POOL,
    LivePool,
    Setting,
    Settings,
    Status,
)
from kubewright.clouds.managed.settings import at, canonical, merged, nested, truthy

Raw = dict[str, Any]

WORKSPACE = "aks.logWorkspaceID"
CLUSTER = {
    "podCIDR": Setting(fixed=True),
    "serviceClusterIPRange": Setting(fixed=True),
    "kubernetesApiAccess": Setting([]),
    "privateEndpoint": Setting(False, fixed=True),
    "workloadIdentity": Setting(False),
    "cloudLabels": Setting({}),
    "aks.subnetID": Setting("", fixed=True),
    "aks.upgradeChannel": Setting(),
    "aks.tier": Setting(),
    "aks.outboundType": Setting(fixed=True, change_with="az aks update --outbound-type"),
    NETWORK_POLICY: Setting(
        fixed=True, safe_default=True, change_with="az aks update --network-policy"
    ),
    SECRETS_KEY: Setting(),
    LOGS: Setting(safe_default=["audit"], once_removed=[]),
    WORKSPACE: Setting(),
    WINDOW: Setting(once_removed={}),
}
POOL = ZONAL_POOL
RESERVED = "kubernetes.azure.com/"
"""The prefix of AKS' own labels and taints. A new pool may not ask for any it likes."""

CLUSTER_KEYS = {
    "podCIDR": "properties.networkProfile.podCidr",
    "serviceClusterIPRange": "properties.networkProfile.serviceCidr",
    "kubernetesApiAccess": "properties.apiServerAccessProfile.authorizedIPRanges",
    "privateEndpoint": "properties.apiServerAccessProfile.enablePrivateCluster",
    "workloadIdentity": "properties.securityProfile.workloadIdentity.enabled",
    "aks.upgradeChannel": "properties.autoUpgradeProfile.upgradeChannel",
    "aks.tier": "sku.tier",
    "aks.outboundType": "properties.networkProfile.outboundType",
    SECRETS_KEY: "properties.securityProfile.azureKeyVaultKms.keyId",
}
FIXED_POOL_KEYS = {
    "machineType": "vmSize",
    "zones": "availabilityZones",
    "rootVolumeSize": "osDiskSizeGB",
    "rootVolumeType": "osDiskType",
    "imageType": "osSKU",
    MAX_PODS: "maxPods",
}
PACE_KEYS = {
    MAX_SURGE: "upgradeSettings.maxSurge",
    MAX_UNAVAILABLE: "upgradeSettings.maxUnavailable",
}
_KMS_IS_ON = "properties.securityProfile.azureKeyVaultKms.enabled"
_NETWORK_OVERRIDES = "aks.overrides.properties.networkProfile."
# Read-only, or chosen anew: a new pool has the control plane's version, and its newest image.
_NOT_INHERITED = (
    *("eTag", "provisioningState", "status", "powerState", "virtualMachineNodesStatus"),
    *("orchestratorVersion", "currentOrchestratorVersion", "nodeImageVersion"),
)
_FROM_THE_SPEC = (
    *FIXED_POOL_KEYS.values(),
    *("nodeLabels", "nodeTaints", "tags", "enableAutoScaling", "count", "minCount", "maxCount"),
)
_SPOT = ("scaleSetPriority", "scaleSetEvictionPolicy", "spotMaxPrice")
_LONGEST_PREFIX, _LONGEST_GROUP = 54, 80


def location(region: str | None) -> str:
    return (region or "").lower().replace(" ", "")


def error_text(error: Raw | None) -> str:
    found = [error, *(error.get("details") or ())] if error else []
    return " ".join(f"{each.get('code')}: {each.get('message')}" for each in found)


def status(raw: Raw) -> Status:
    own = raw["properties"]
    if (state := own["provisioningState"]) == "Canceled":
        return Status(resume=f"az resource update --ids {shlex.quote(raw['id'])}")
    if state == "Failed":
        said = error_text(at(own, "status.provisioningError")) or f"it is {state}."
        return Status(failure=said)
    if state == "Succeeded" and at(own, "powerState.code") == "Stopped":
        group, _, cluster, *pool = raw["id"].split("/")[4::2]
        what = ["nodepool", "start", "--cluster-name", cluster] if pool else ["start"]
        return Status(start=shlex.join(["az", "aks", *what, "-g", group, "-n", raw["name"]]))
    return Status(busy="" if state == "Succeeded" else f"it is {state}")


def cluster_settings(raw: Raw) -> Settings:
    found = {path: at(raw, key) for path, key in CLUSTER_KEYS.items()}
    found["kubernetesApiAccess"] = list(map(_cidr, found["kubernetesApiAccess"] or ()))
    if found["podCIDR"] and ipaddress.ip_network(found["podCIDR"], strict=False).prefixlen > 16:
        # No manifest could say so, and an imported one has to be valid.
        found["podCIDR"] = None
    tags = {key: value for key, value in (raw.get("tags") or {}).items() if key.lower() != ID_LABEL}
    engine = at(raw, "properties.networkProfile.networkPolicy")
    return found | {
        "cloudLabels": tags,
        NETWORK_POLICY: engine not in (None, "none"),
        SECRETS_KEY: found[SECRETS_KEY] if at(raw, _KMS_IS_ON) else None,
    }


def id_tag(raw: Raw) -> dict[str, str]:
    """Return the tag that holds our id, if the cluster has it. The names of tags have no case."""
    tags = {key.lower(): value for key, value in (raw.get("tags") or {}).items()}
    return {ID_LABEL: tags[ID_LABEL]} if ID_LABEL in tags else {}


def new_cluster(name: str, group: str, region: str, desired: Settings, cluster_id: str) -> Raw:
    own: Raw = {
        "dnsPrefix": name.replace("_", "-")[:_LONGEST_PREFIX].rstrip("-"),
        "enableRBAC": True,
        "networkProfile": _network(desired),
    }
    if services := desired.get("serviceClusterIPRange"):
        own["networkProfile"]["dnsServiceIP"] = str(ipaddress.ip_network(services)[10])
    if len(usual := f"MC_{group}_{name}_{region}") > _LONGEST_GROUP:
        mark = hashlib.sha256(usual.lower().encode()).hexdigest()[:8]
        own["nodeResourceGroup"] = f"{usual[: _LONGEST_GROUP - 9]}_{mark}"
    body = {"location": region, "identity": {"type": "SystemAssigned"}, "properties": own}
    body["tags"] = {ID_LABEL: cluster_id}
    return _with_settings(body, {path: value for path, value in desired.items() if value})


def _network(desired: Settings) -> Raw:
    """Return Azure CNI overlay with Cilium, but for what the overrides choose in its place."""
    has_plugin, has_engine = (
        f"{_NETWORK_OVERRIDES}{key}" in desired for key in ("networkPlugin", "networkPolicy")
    )
    found = {} if has_plugin else {"networkPlugin": "azure", "networkPluginMode": "overlay"}
    if not desired.get(NETWORK_POLICY) or has_engine:
        return found
    cilium = {"networkPolicy": "cilium", "networkDataplane": "cilium"}
    return found | ({"networkPolicy": "calico"} if has_plugin else cilium)


def changed_cluster(raw: Raw, changes: Settings) -> Raw:
    """Return the cluster's new body without pools, so that AKS leaves them as they are."""
    own = {key: value for key, value in raw["properties"].items() if key != "agentPoolProfiles"}
    return _with_settings(raw | {"properties": own}, changes)


def live_pool(raw: Raw) -> LivePool:
    """Convert a pool's description. The result's `raw` holds its properties."""
    own = raw["properties"]
    found = {path: own.get(key) for path, key in FIXED_POOL_KEYS.items()} | {
        "spot": own.get("scaleSetPriority") == "Spot",
        "nodeLabels": _labels(own, reserved=False),
        "taints": _taints(own, reserved=False),
        "cloudLabels": own.get("tags") or {},
        PRIVATE_NODES: not own.get("enableNodePublicIP"),
        MAX_SURGE: at(own, PACE_KEYS[MAX_SURGE]) or None,
        MAX_UNAVAILABLE: at(own, PACE_KEYS[MAX_UNAVAILABLE]) or "0",
    }
    size = least = most = own.get("count") or 0
    if own.get("enableAutoScaling"):
        least, most = own.get("minCount") or 0, own["maxCount"]
        # Evictions and surges take it outside its bounds, which the autoscaler corrects.
        size = min(max(size, least), most)
    version = own.get("currentOrchestratorVersion") or own.get("orchestratorVersion") or ""
    found |= {"minSize": least, "maxSize": most}
    return LivePool(raw["name"], version, size, found, status(raw), raw=own, as_request=own)


def new_pool(settings: Settings, size: int) -> Raw:
    # That type of disk is the only default that Terraform's provider can be left with.
    body = {"type": "VirtualMachineScaleSets", "osType": "Linux", "osDiskType": "Managed"}
    given = {key: settings.get(path) for path, key in FIXED_POOL_KEYS.items()} | {
        "nodeLabels": settings["nodeLabels"],
        "nodeTaints": canonical("taints", settings["taints"]),
        "tags": settings["cloudLabels"],
        "enableNodePublicIP": settings.get(PRIVATE_NODES) is False,
        **_pace(settings),
    }
    if settings["spot"]:
        given |= {"scaleSetPriority": "Spot", "scaleSetEvictionPolicy": "Delete"}
        given["spotMaxPrice"] = -1
    scaling = _scaling(settings["minSize"], settings["maxSize"], size)
    return body | scaling | {key: value for key, value in given.items() if value}


def successor(old: LivePool, settings: Settings, size: int) -> Raw:
    """Return the old pool's properties, with those that the spec names taken from `settings`."""
    named = _FROM_THE_SPEC + (_SPOT if settings["spot"] != old.settings["spot"] else ())
    body = {key: value for key, value in old.raw.items() if key not in (*_NOT_INHERITED, *named)}
    if settings["spot"] and not old.settings["spot"]:
        # A spot pool cannot surge.
        update_strategy = (body.get("upgradeSettings") or {}).items()
        body["upgradeSettings"] = {
            k: v for k, v in update_strategy if k not in ("maxSurge", "maxUnavailable")
        }
    if settings[PRIVATE_NODES] != old.settings[PRIVATE_NODES]:
        body["enableNodePublicIP"] = not settings[PRIVATE_NODES]
    body |= {key: value for key, value in new_pool(settings, size).items() if key in named}
    edited = {path: value for path, value in settings.items() if value != old.settings.get(path)}
    return body if settings["spot"] else dict(merged(body, _pace(edited)))


def _pace(settings: Settings) -> Raw:
    """Return the surge and the unavailability, of which a spot pool takes neither."""
    given = {} if settings.get("spot") else settings
    return nested(truthy({key: given.get(path) for path, key in PACE_KEYS.items()}))


def changed_pool(pool: LivePool, changes: Settings) -> Raw:
    # Sending the image's version asks for a rollback to it.
    body = {key: value for key, value in pool.raw.items() if key != "nodeImageVersion"}
    if changes.keys() & {"minSize", "maxSize", "size"}:
        new = pool.settings | changes
        # No count can be set while the autoscaler is on. The bounds follow in the next write.
        bounds = (changes["size"],) * 2 if "size" in changes else (new["minSize"], new["maxSize"])
        body = {key: value for key, value in body.items() if key not in ("minCount", "maxCount")}
        body |= _scaling(*bounds, changes.get("size", pool.size or 0))
    if body.get("enableAutoScaling") and pool.raw.get("enableAutoScaling"):
        # It may have moved since it was read.
        body.pop("count", None)
    # Each is replaced whole, so AKS' own would be lost if they were not given back.
    if "nodeLabels" in changes:
        body["nodeLabels"] = changes["nodeLabels"] | _labels(pool.raw, reserved=True)
    if "taints" in changes:
        taints = canonical("taints", changes["taints"])
        body["nodeTaints"] = taints + _taints(pool.raw, reserved=True)
    if "cloudLabels" in changes:
        body["tags"] = _tags(changes["cloudLabels"])
    return dict(merged(body, _pace(changes)))


def _with_settings(body: Raw, settings: Settings) -> Raw:
    given = {key: canonical(p, settings[p]) for p, key in CLUSTER_KEYS.items() if p in settings}
    if settings.get("workloadIdentity"):
        # Once on, it cannot be turned off.
        given["properties.oidcIssuerProfile.enabled"] = True
    if "aks.tier" in settings:
        given["sku.name"] = at(body, "sku.name") or "Base"
        # AKS takes the Premium tier and long-term support only together.
        is_premium = settings["aks.tier"] == "Premium"
        given["properties.supportPlan"] = (
            "AKSLongTermSupport" if is_premium else "KubernetesOfficial"
        )
    if SECRETS_KEY in settings:
        given[_KMS_IS_ON] = True
    tags = (
        {"tags": _tags(settings["cloudLabels"] | id_tag(body))} if "cloudLabels" in settings else {}
    )
    return dict(merged(body, nested(given))) | tags


def _scaling(least: int, most: int, size: int) -> Raw:
    bounds = {"minCount": least, "maxCount": most} if least < most else {}
    return {"enableAutoScaling": bool(bounds), "count": size, **bounds}


def _labels(pool: Raw, *, reserved: bool) -> Raw:
    found = pool.get("nodeLabels") or {}
    return {key: value for key, value in found.items() if key.startswith(RESERVED) == reserved}


def _taints(pool: Raw, *, reserved: bool) -> list[str]:
    return [each for each in pool.get("nodeTaints") or () if each.startswith(RESERVED) == reserved]


def _tags(tags: Mapping[str, str]) -> Raw:
    """Return the tags, whose names ignore case.

    Of two spellings the later wins, which is the spec's.
    """
    return dict({key.lower(): (key, value) for key, value in tags.items()}.values())


def _cidr(text: str) -> str:
    """Normalize an authorized CIDR. AKS takes a bare address too, and the name of a service tag."""
    try:
        return str(ipaddress.ip_network(text, strict=False))
    except ValueError:
        return text
