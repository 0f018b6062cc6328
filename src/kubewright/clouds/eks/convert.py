"""Convert between the manifest's settings and the bodies of EKS' API."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import get_args

from kubewright.clouds.aws.api import Raw
from kubewright.clouds.eks import images, templates
from kubewright.clouds.managed.model import LOGS, MAX_UNAVAILABLE, SECRETS_KEY, Setting, Settings
from kubewright.clouds.managed.settings import EFFECTS, at, taint_text, truthy
from kubewright.clouds.managed.steps import PROTECTION
from kubewright.spec.model.labels import parse_taint
from kubewright.spec.model.managed.shared import LogType

ADD_ONS, ACCESS, NODE_ROLE = "eks.addOns", "eks.accessEntries", "eks.nodeRoleARN"
ACCOUNTS, SECURITY_GROUPS = "iam.serviceAccountExternalPermissions", "eks.additionalSecurityGroups"
TYPES = "mixedInstancesPolicy.instances"
LOG_TYPES = list(get_args(LogType))
# Changes are delivered in this order. An add-on's role needs the identity provider.
CLUSTER = {
    "eks.clusterRoleARN": Setting(fixed=True),
    "serviceClusterIPRange": Setting(fixed=True),
    PROTECTION: Setting(),
    "cloudLabels": Setting({}),
    "privateEndpoint": Setting(False),
    "kubernetesApiAccess": Setting([]),
    "eks.supportType": Setting(),
    SECURITY_GROUPS: Setting(once_removed=[]),
    LOGS: Setting(safe_default=LOG_TYPES),
    SECRETS_KEY: Setting(fixed_once_set=True),
    "workloadIdentity": Setting(False),
    ACCESS: Setting([]),
    ACCOUNTS: Setting([]),
    ADD_ONS: Setting([], after_upgrade=True),
}
POOL = {
    "machineType": Setting(fixed=True),
    "subnets": Setting(fixed=True),
    TYPES: Setting(fixed=True, once_removed=[]),
    "imageType": Setting(fixed=True),
    "imageVersion": Setting(fixed=True),
    **templates.FIELDS,
    MAX_UNAVAILABLE: Setting(),
    "spot": Setting(False, fixed=True),
    NODE_ROLE: Setting(fixed=True),
    "nodeLabels": Setting({}),
    "taints": Setting([]),
    "cloudLabels": Setting({}),
}
_ANYWHERE = "0.0.0.0/0"
_RESERVED = ("aws:", "kubewright/", "kubernetes.io/cluster/")


def cluster_id(raw: Raw) -> str:
    """Return an id that is unique.

    The ARN alone would also be that of a later cluster of the name.
    """
    return f"{raw['arn']}@{int(raw['createdAt'].timestamp())}"


def cluster_settings(raw: Raw) -> Settings:
    network = raw["resourcesVpcConfig"]
    private = not network.get("endpointPublicAccess", True)
    # The CIDRs of an endpoint that is off are kept, and mean nothing.
    cidrs = [] if private else network.get("publicAccessCidrs", [])
    logs = (each for each in at(raw, "logging.clusterLogging") or () if each.get("enabled"))
    keys = (at(each, "provider.keyArn") for each in raw.get("encryptionConfig", ()))
    return {
        "eks.clusterRoleARN": raw["roleArn"],
        "serviceClusterIPRange": at(raw, "kubernetesNetworkConfig.serviceIpv4Cidr"),
        PROTECTION: raw.get("deletionProtection") or None,
        "cloudLabels": labels(raw),
        "privateEndpoint": private,
        "kubernetesApiAccess": [] if _ANYWHERE in cidrs else cidrs,
        "eks.supportType": at(raw, "upgradePolicy.supportType"),
        SECURITY_GROUPS: network.get("securityGroupIds", []),
        LOGS: sorted(name for each in logs for name in each["types"]),
        SECRETS_KEY: next(keys, None),
    }


def cluster_body(
    desired: Settings, version: str | None, subnets: Sequence[object], own_tags: Raw
) -> Raw:
    services, support = desired.get("serviceClusterIPRange"), desired.get("eks.supportType")
    body = {
        "version": version,
        "roleArn": desired["eks.clusterRoleARN"],
        "resourcesVpcConfig": {"subnetIds": subnets, **endpoints(desired)}
        | truthy({"securityGroupIds": desired.get(SECURITY_GROUPS)}),
        "logging": desired.get(LOGS) and logging(desired[LOGS]),
        "encryptionConfig": desired.get(SECRETS_KEY) and encryption(desired[SECRETS_KEY]),
        "kubernetesNetworkConfig": services and {"serviceIpv4Cidr": services},
        # The API's default has no access entries.
        "accessConfig": {
            "authenticationMode": "API_AND_CONFIG_MAP",
            "bootstrapClusterCreatorAdminPermissions": True,
        },
        "upgradePolicy": support and {"supportType": support},
        "tags": desired["cloudLabels"] | own_tags,
    }
    return truthy(body)


def logging(types: Sequence[str], before: Sequence[str] = ()) -> Raw:
    lists = {True: sorted(set(types)), False: sorted(set(before) - set(types))}
    return {"clusterLogging": [{"types": v, "enabled": on} for on, v in lists.items() if v]}


def encryption(key: str) -> list[Raw]:
    return [{"resources": ["secrets"], "provider": {"keyArn": key}}]


def endpoints(desired: Settings, has_private: bool = False) -> Raw:
    """Return the endpoint settings.

    Nodes are outside the public one's CIDRs, so need the private one.
    """
    if desired["privateEndpoint"]:
        return {"endpointPublicAccess": False, "endpointPrivateAccess": True}
    cidrs = desired["kubernetesApiAccess"] or [_ANYWHERE]
    return {
        "endpointPublicAccess": True,
        "endpointPrivateAccess": has_private or _ANYWHERE not in cidrs,
        "publicAccessCidrs": cidrs,
    }


def pool_settings(raw: Raw, subnet_names: Mapping[str, str]) -> Settings:
    """Return a node group's settings, but for those in its launch template."""
    pace, types = raw.get("updateConfig", {}), raw.get("instanceTypes") or []
    share = pace.get("maxUnavailablePercentage")
    effects = {theirs: ours for ours, theirs in EFFECTS.items()}
    return {
        "machineType": next(iter(types), None),
        TYPES: types if len(types) > 1 else [],
        "imageType": None if raw.get("amiType") == "CUSTOM" else raw.get("amiType"),
        "imageVersion": raw.get("releaseVersion"),
        NODE_ROLE: raw["nodeRole"],
        MAX_UNAVAILABLE: f"{share}%" if share else str(pace.get("maxUnavailable", 1)),
        "minSize": raw["scalingConfig"]["minSize"],
        "maxSize": raw["scalingConfig"]["maxSize"],
        "subnets": sorted(subnet_names.get(each, each) for each in raw["subnets"]),
        "rootVolumeSize": raw.get("diskSize"),
        "spot": raw.get("capacityType") == "SPOT",
        "nodeLabels": raw.get("labels", {}),
        "taints": [
            taint_text(each["key"], each.get("value"), effects[each["effect"]])
            for each in raw.get("taints", ())
        ],
        "cloudLabels": labels(raw),
    }


def pool_body(settings: Settings, size: int, architecture: str, subnets: Sequence[object]) -> Raw:
    ami_type = settings.get("imageType") or images.STANDARD[architecture]
    body = {
        "nodeRole": settings[NODE_ROLE],
        "subnets": subnets,
        "instanceTypes": instance_types(settings),
        "amiType": None if settings.get("image") else ami_type,
        "releaseVersion": settings.get("imageVersion"),
        "updateConfig": update_config(settings),
        "capacityType": "SPOT" if settings["spot"] else "ON_DEMAND",
        "diskSize": None if templates.is_needed(settings) else settings.get("rootVolumeSize"),
        "scalingConfig": _bounds(settings) | {"desiredSize": size},
        "labels": settings["nodeLabels"],
        "taints": _taints(settings["taints"]),
        "tags": settings["cloudLabels"],
    }
    return truthy(body)


def instance_types(settings: Settings) -> list[str]:
    return list(
        dict.fromkeys(filter(None, [settings.get("machineType"), *settings.get(TYPES, ())]))
    )


def update_config(settings: Settings) -> Raw:
    if not (share := settings.get(MAX_UNAVAILABLE)):
        return {}
    key = "maxUnavailablePercentage" if share.endswith("%") else "maxUnavailable"
    return {key: int(share.removesuffix("%"))}


def pool_update(old: Settings, changes: Settings) -> Raw:
    new, body = old | changes, {}
    if changes.keys() & {"minSize", "maxSize", "size"}:
        # The size is an autoscaler's to set, and may have moved since it was read.
        size = {"desiredSize": changes["size"]} if "size" in changes else {}
        body["scalingConfig"] = _bounds(new) | size
    added, removed = delta(old["nodeLabels"], new["nodeLabels"])
    body["labels"] = truthy({"addOrUpdateLabels": added, "removeLabels": removed})
    before, after = _taints(old["taints"]), _taints(new["taints"])
    kept = {(each["key"], each["effect"]) for each in after}
    dropped = [each for each in before if (each["key"], each["effect"]) not in kept]
    fresh = [each for each in after if each not in before]
    # A key cannot be both added and removed at once, so what is left of it comes in the next call.
    dropped = [each for each in dropped if each["key"] not in {one["key"] for one in fresh}]
    body["taints"] = truthy({"addOrUpdateTaints": fresh, "removeTaints": dropped})
    return truthy(body)


def labels(raw: Raw) -> dict[str, str]:
    """Return the tags that cloudLabels could name."""
    return {
        key: value
        for key, value in raw.get("tags", {}).items()
        if not key.lower().startswith(_RESERVED) and key not in ("Name", "KubernetesCluster")
    }


def delta(old: Mapping[str, str], new: Mapping[str, str]) -> tuple[dict[str, str], list[str]]:
    """Return what to set, and the keys to remove."""
    return {k: v for k, v in new.items() if old.get(k) != v}, sorted(old.keys() - new.keys())


def _bounds(settings: Settings) -> Raw:
    return {key: settings[key] for key in ("minSize", "maxSize")}


def _taints(texts: Iterable[str]) -> list[Raw]:
    return [
        truthy({"key": key, "value": value, "effect": EFFECTS[effect]})
        for key, value, effect in map(parse_taint, texts)
    ]
