"""Convert between the manifest's settings and the bodies of OVHcloud's API."""

from __future__ import annotations

from copy import deepcopy
from typing import Any

from kubewright.clouds.managed.model import LivePool, Setting, Settings, Status
from kubewright.clouds.managed.settings import at, nested, taint_text, truthy
from kubewright.spec.model.labels import parse_taint

Raw = dict[str, Any]

LOG_STREAM = "ovh.logStreamID"
CLUSTER = {
    "podCIDR": Setting(fixed=True),
    "serviceClusterIPRange": Setting(fixed=True),
    "kubernetesApiAccess": Setting([]),
    "ovh.updatePolicy": Setting(),
    "ovh.kubeProxyMode": Setting(fixed=True),
    "ovh.admissionPlugins.enabled": Setting(),
    "ovh.admissionPlugins.disabled": Setting(),
    "ovh.privateNetworkID": Setting("", fixed=True),
    "ovh.nodesSubnetID": Setting(fixed=True),
    "ovh.loadBalancersSubnetID": Setting(),
    "ovh.routing": Setting({}),
    "ovh.oidc": Setting({}),
    "ovh.plan": Setting(fixed=True),
    LOG_STREAM: Setting(),
}
POOL = {
    "machineType": Setting(fixed=True),
    "zones": Setting(fixed=True),
    "antiAffinity": Setting(False, fixed=True),
    "monthlyBilled": Setting(False, fixed=True),
    "nodeLabels": Setting({}),
    "taints": Setting([]),
}
_CLUSTER_KEYS = {
    "podCIDR": "ipAllocationPolicy.podsIpv4Cidr",
    "serviceClusterIPRange": "ipAllocationPolicy.servicesIpv4Cidr",
    "ovh.plan": "plan",
    "ovh.updatePolicy": "updatePolicy",
    "ovh.kubeProxyMode": "kubeProxyMode",
    "ovh.admissionPlugins.enabled": "customization.apiServer.admissionPlugins.enabled",
    "ovh.admissionPlugins.disabled": "customization.apiServer.admissionPlugins.disabled",
    "ovh.privateNetworkID": "privateNetworkId",
    "ovh.nodesSubnetID": "nodesSubnetId",
    "ovh.loadBalancersSubnetID": "loadBalancersSubnetId",
}
_POOL_KEYS = {
    "zones": "availabilityZones",
    "antiAffinity": "antiAffinity",
    "monthlyBilled": "monthlyBilled",
    "minSize": "minNodes",
    "maxSize": "maxNodes",
}
_OIDC_KEYS = {"issuerURL": "issuerUrl", "clientID": "clientId"} | {
    key: key for key in ("usernameClaim", "usernamePrefix", "groupsClaim", "groupsPrefix")
}
_OIDC_KEPT = ("caContent", "requiredClaim", "signingAlgorithms")
_POOL_KEPT = ("attachFloatingIps", "autoscaling")
"""With the template, these are all that a new pool can have and the spec has no field for."""
ID_ANNOTATION = "kubewright/cluster-id"
"""A cluster has no tags, so the templates of its pools carry our id."""
SCALING = ("UPSCALING", "DOWNSCALING", "RESIZING")


def status(raw: Raw) -> Status:
    """Return a status.

    Any state but the known final ones counts as busy, since their list keeps growing.
    """
    state = raw["status"]
    if "ERROR" in state or state.startswith("USER_") or state == "SUSPENDED":
        return Status(failure=f"its status is {state}")
    return Status(busy="" if state in ("READY", *SCALING) else f"it is {state}")


def cluster_settings(raw: Raw, cidrs: list[str], oidc: Raw | None) -> Settings:
    found = {path: at(raw, key) for path, key in _CLUSTER_KEYS.items()}
    routing = raw.get("privateNetworkConfiguration") or {}
    found["ovh.routing"] = truthy(
        {
            "asDefault": routing.get("privateNetworkRoutingAsDefault"),
            "gateway": routing.get("defaultVrackGateway"),
        }
    )
    provider = {ours: (oidc or {}).get(theirs) for ours, theirs in _OIDC_KEYS.items()}
    provider["groupsClaim"] = next(iter(provider["groupsClaim"] or ()), None)
    return found | {"kubernetesApiAccess": cidrs, "ovh.oidc": truthy(provider)}


def cluster_body(desired: Settings) -> Raw:
    given = {
        key: desired[path] for path, key in _CLUSTER_KEYS.items() if desired.get(path, "") != ""
    }
    routing = {"privateNetworkConfiguration": routing_body(desired["ovh.routing"])}
    return nested(given) | (routing if desired["ovh.routing"] else {})


def routing_body(routing: Raw) -> Raw:
    return {
        "defaultVrackGateway": routing.get("gateway", ""),
        "privateNetworkRoutingAsDefault": routing.get("asDefault", False),
    }


def oidc_body(oidc: Raw, present: Raw) -> Raw:
    """Return the OIDC settings with every key.

    That way an update clears only what has been removed.
    """
    body = {theirs: oidc.get(ours, "") for ours, theirs in _OIDC_KEYS.items()}
    # The spec names the first claim only.
    further = (present.get("groupsClaim") or [])[1:]
    claims = [oidc["groupsClaim"], *further] if "groupsClaim" in oidc else []
    kept = truthy({key: present.get(key) for key in _OIDC_KEPT})
    return body | kept | {"groupsClaim": list(dict.fromkeys(claims))}


def live_pool(raw: Raw, version: str) -> LivePool:
    taints = at(raw, "template.spec.taints") or ()
    found = {ours: raw.get(theirs) for ours, theirs in _POOL_KEYS.items()} | {
        "machineType": raw["flavor"],
        "nodeLabels": at(raw, "template.metadata.labels") or {},
        "taints": [taint_text(each["key"], each.get("value"), each["effect"]) for each in taints],
    }
    if not raw["autoscale"]:
        # Nothing would move it within its bounds.
        found["minSize"] = found["maxSize"] = raw["desiredNodes"]
    state = status(raw)
    creation_failed = bool(state.failure) and not raw["currentNodes"]
    request = deepcopy(raw)
    (at(request, "template.metadata.annotations") or {}).pop(ID_ANNOTATION, None)
    size = raw["desiredNodes"]
    return LivePool(raw["name"], version, size, found, state, creation_failed, (), raw, request)


def pool_body(settings: Settings, size: int, cluster_id: str, old: Raw) -> Raw:
    """Return the request for a new pool. `old` is the pool that it replaces, or empty."""
    body = {theirs: settings[ours] for ours, theirs in _POOL_KEYS.items() if ours in settings}
    body |= {
        "flavorName": settings["machineType"],
        "template": template(settings, old.get("template") or {}),
    }
    metadata = body["template"]["metadata"]
    metadata["annotations"] = metadata["annotations"] | {ID_ANNOTATION: cluster_id}
    body |= truthy({key: old.get(key) for key in _POOL_KEPT})
    return body | {"autoscale": settings["minSize"] < settings["maxSize"], "desiredNodes": size}


def template(settings: Settings, present: Raw) -> Raw:
    """Return a pool's template, which is replaced whole, and so must have every part."""
    metadata = {
        "annotations": at(present, "metadata.annotations") or {},
        "finalizers": at(present, "metadata.finalizers") or [],
        "labels": settings["nodeLabels"],
    }
    taints = [parse_taint(each)._asdict() for each in settings["taints"]]
    spec = {"taints": taints, "unschedulable": bool(at(present, "spec.unschedulable"))}
    return {"metadata": metadata, "spec": spec}
