"""Build the request for a node group that replaces another, from the old one's description."""

from __future__ import annotations

from collections.abc import Iterator

from kubewright.clouds.aws.api import Aws, Raw
from kubewright.clouds.eks import convert
from kubewright.clouds.managed.faults import Fault
from kubewright.clouds.managed.model import LivePool, Settings
from kubewright.clouds.managed.settings import truthy

# A new node group has the control plane's version, and the newest AMI for it.
_NOT_INHERITED = ("clusterName", "nodegroupName", "version", "releaseVersion", "labels", "taints")
_ARCHITECTURES = ("x86_64", "ARM_64")


def faults(aws: Aws, old: LivePool, new: Settings) -> Iterator[Fault]:
    """Name the edits that EKS does not take together with the old group's launch template."""
    if not (template := old.raw.get("launchTemplate")):
        return
    message = f"is set by {template['id']}, the launch template of pool {old.name}"
    fix = "Unset it here. Change it in a new version of the template, and update the pool to that."
    if _differs(old, new, "rootVolumeSize"):
        yield ("rootVolumeSize",), message, fix
    if _differs(old, new, "machineType") and _template_has_type(aws, old):
        yield ("machineType",), message, fix


def body(aws: Aws, old: LivePool, new: Settings, fresh: Raw) -> Raw:
    """Return the old group's request with the edits. `fresh` is what the spec alone would ask."""
    accepted = aws.client("eks").meta.service_model.shape_for("CreateNodegroupRequest").members
    found = {key: old.raw.get(key) for key in accepted if key not in _NOT_INHERITED}
    found |= {key: fresh.get(key) for key in ("subnets", "scalingConfig", "labels", "taints")}
    for path, key in (
        (convert.NODE_ROLE, "nodeRole"),
        ("spot", "capacityType"),
        ("rootVolumeSize", "diskSize"),
    ):
        if _differs(old, new, path):
            found[key] = fresh[key]
    if _differs(old, new, "machineType"):
        found["amiType"] = _on_architecture(found["amiType"] or fresh["amiType"], fresh["amiType"])
        # The spec names the first type. The others are kept while the same AMI runs on them.
        others = (
            (found["instanceTypes"] or [])[1:] if found["amiType"] == old.raw.get("amiType") else []
        )
        found["instanceTypes"] = list(dict.fromkeys([new["machineType"], *others]))
    if found["amiType"] == "CUSTOM":
        del found["amiType"]
    if template := found["launchTemplate"]:
        # EKS reports both the id and the name, and takes only one.
        found["launchTemplate"] = {key: template[key] for key in ("id", "version")}
        found |= dict.fromkeys(("diskSize", "remoteAccess"))
        if _template_has_type(aws, old):
            del found["instanceTypes"]
    named = old.settings["cloudLabels"]
    tags = {
        key: value
        for key, value in old.raw.get("tags", {}).items()
        if key not in named and not key.lower().startswith("aws:")
    }
    return truthy(found | {"tags": tags | new["cloudLabels"]})


def _differs(old: LivePool, new: Settings, path: str) -> bool:
    return bool(new.get(path) != old.settings.get(path))


def _on_architecture(ami_type: str, usual: str) -> str:
    """Return the AMI type of the same family for the architecture that `usual` has."""
    desired, other = _ARCHITECTURES if _ARCHITECTURES[0] in usual else _ARCHITECTURES[::-1]
    return ami_type.replace(other, desired)


def _template_has_type(aws: Aws, pool: LivePool) -> bool:
    template = pool.raw["launchTemplate"]
    asked = {"LaunchTemplateId": template["id"], "Versions": [template["version"]]}
    answer = aws.call("ec2", "describe_launch_template_versions", **asked)
    return "InstanceType" in answer["LaunchTemplateVersions"][0]["LaunchTemplateData"]
