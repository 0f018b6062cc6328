"""Convert between the manifest's settings and the bodies of EKS' API."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from kubewright.clouds.aws.api import Raw
from kubewright.clouds.managed.model import Setting, Settings
from kubewright.clouds.managed.settings import EFFECTS, at, taint_text, truthy
from kubewright.clouds.managed.steps import PROTECTION
from kubewright.spec.model.labels import parse_taint

ADD_ONS, ACCESS, NODE_ROLE = "eks.addOns", "eks.accessEntries", "eks.nodeRoleARN"
# Changes are delivered in this order. An add-on's role needs the identity provider.
CLUSTER = {
    "eks.clusterRoleARN": Setting(fixed=True),
    "serviceClusterIPRange": Setting(fixed=True),
    PROTECTION: Setting(),
    "cloudLabels": Setting({}),
    "privateEndpoint": Setting(False),
    "kubernetesApiAccess": Setting([]),
    "eks.supportType": Setting(),
    "workloadIdentity": Setting(False),
    ACCESS: Setting([]),
    ADD_ONS: Setting([]),
}
POOL = {
    "machineType": Setting(fixed=True),
    "subnets": Setting(fixed=True),
    "rootVolumeSize": Setting(fixed=True),
    "spot": Setting(False, fixed=True),
    NODE_ROLE: Setting(fixed=True),
    "nodeLabels": Setting({}),
    "taints": Setting([]),
    "cloudLabels": Setting({}),
}
_ANYWHERE = "0.0.0.0/0"
_IMAGES = {"amd64": "AL2023_x86_64_STANDARD", "arm64": "AL2023_ARM_64_STANDARD"}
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
    return {
        "eks.clusterRoleARN": raw["roleArn"],
        "serviceClusterIPRange": at(raw, "kubernetesNetworkConfig.serviceIpv4Cidr"),
        PROTECTION: raw.get("deletionProtection") or None,
        "cloudLabels": labels(raw),
        "privateEndpoint": private,
        "kubernetesApiAccess": [] if _ANYWHERE in cidrs else cidrs,
        "eks.supportType": at(raw, "upgradePolicy.supportType"),
    }


def cluster_body(
    desired: Settings, version: str | None, subnets: Sequence[object], own_tags: Raw
) -> Raw:
    services, support = desired.get("serviceClusterIPRange"), desired.get("eks.supportType")
    body = {
        "version": version,
        "roleArn": desired["eks.clusterRoleARN"],
        "resourcesVpcConfig": {"subnetIds": subnets, **endpoints(desired)},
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
    """Return a node group's settings.

    A launch template, which only an imported pool has, hides the type and the disk.
    """
    effects = {theirs: ours for ours, theirs in EFFECTS.items()}
    return {
        "machineType": next(iter(raw.get("instanceTypes") or ()), None),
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
    body = {
        "nodeRole": settings[NODE_ROLE],
        "subnets": subnets,
        "instanceTypes": [settings["machineType"]] if "machineType" in settings else None,
        "amiType": _IMAGES[architecture],
        "capacityType": "SPOT" if settings["spot"] else "ON_DEMAND",
        "diskSize": settings.get("rootVolumeSize"),
        "scalingConfig": _bounds(settings) | {"desiredSize": size},
        "labels": settings["nodeLabels"],
        "taints": _taints(settings["taints"]),
        "tags": settings["cloudLabels"],
    }
    return truthy(body)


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
