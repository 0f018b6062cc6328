"""The launch template of a node group.

Each pool gets one of its own, which never changes: an edit makes a new pool, with a new template.
"""

from __future__ import annotations

import base64
import hashlib
import json
from collections.abc import Collection, Mapping
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

from kubewright.clouds.aws.api import Aws, Raw, tag_list, tags_of, where
from kubewright.clouds.aws.drivers.base import AwsDeletingDriver, pick, tag_specifications
from kubewright.clouds.aws.model.context import ModelContext
from kubewright.clouds.eks import user_data
from kubewright.clouds.eks.api import Api
from kubewright.clouds.managed.model import MAX_PODS, Setting, Settings
from kubewright.clouds.managed.settings import at, merged, present

GROUPS, OVERRIDES = "additionalSecurityGroups", "overrides.launchTemplateData."
FIELDS = {
    "rootVolumeSize": Setting(fixed=True, safe_default=128),
    "rootVolumeType": Setting(fixed=True, safe_default="gp3"),
    "rootVolumeIops": Setting(fixed=True),
    "rootVolumeThroughput": Setting(fixed=True),
    "rootVolumeEncryption": Setting(fixed=True, safe_default=True),
    "rootVolumeEncryptionKey": Setting(fixed=True, once_removed=""),
    "instanceMetadata.httpTokens": Setting(fixed=True, safe_default="required"),
    "instanceMetadata.httpPutResponseHopLimit": Setting(fixed=True, safe_default=1),
    GROUPS: Setting(fixed=True, once_removed=[]),
    "image": Setting(fixed=True, once_removed=""),
    user_data.PARTS: Setting(fixed=True, once_removed=[], secret=True),
    MAX_PODS: Setting(fixed=True, once_removed=0),
}
IN_USER_DATA = frozenset(("image", user_data.PARTS, MAX_PODS))
_EBS = {
    "rootVolumeSize": "VolumeSize",
    "rootVolumeType": "VolumeType",
    "rootVolumeIops": "Iops",
    "rootVolumeThroughput": "Throughput",
    "rootVolumeEncryption": "Encrypted",
    "rootVolumeEncryptionKey": "KmsKeyId",
}
_METADATA = {
    "instanceMetadata.httpTokens": "HttpTokens",
    "instanceMetadata.httpPutResponseHopLimit": "HttpPutResponseHopLimit",
}
_ROOT = "/dev/xvda"
_EMPTY: tuple[object, ...] = (None, "", [], {})


@dataclass(frozen=True)
class ClusterFacts:
    """What a template needs to know of the cluster, or Terraform's references to it."""

    security_group: Any
    node_config: Mapping[str, str]
    """The section `cluster` of nodeadm's configuration."""

    @classmethod
    def of(cls, raw: Raw) -> ClusterFacts:
        config = {
            "name": raw["name"],
            "apiServerEndpoint": raw.get("endpoint", ""),
            "certificateAuthority": at(raw, "certificateAuthority.data"),
            "cidr": at(raw, "kubernetesNetworkConfig.serviceIpv4Cidr"),
        }
        return cls(at(raw, "resourcesVpcConfig.clusterSecurityGroupId"), config)


def is_for_template(path: str) -> bool:
    return path in FIELDS or path.startswith(OVERRIDES)


def is_needed(settings: Settings) -> bool:
    """Return whether a pool has a setting that only a launch template can give it."""
    named = (path for path, value in settings.items() if value and is_for_template(path))
    return any(path != "rootVolumeSize" for path in named)


def described(aws: Aws, group: Raw) -> Raw:
    """Return the data of a node group's launch template, or nothing if it has none."""
    if not (template := group.get("launchTemplate")):
        return {}
    asked = {"LaunchTemplateId": template["id"], "Versions": [template["version"]]}
    answer = aws.call("ec2", "describe_launch_template_versions", ignore=["NotFound"], **asked)
    found = (each["LaunchTemplateData"] for each in answer.get("LaunchTemplateVersions", ()))
    return next(found, {})


def settings_in(data: Raw, pool: Settings, cluster: ClusterFacts) -> Settings:
    """Return the fields that a template sets. `pool` has those of its node group."""
    disks = {
        each["DeviceName"]: each.get("Ebs", {}) for each in data.get("BlockDeviceMappings", ())
    }
    disk = disks.get(_device(pool), {})
    found = {ours: disk.get(theirs) for ours, theirs in _EBS.items()}
    found |= {ours: at(data, f"MetadataOptions.{theirs}") for ours, theirs in _METADATA.items()}
    holder, key = _groups_in(data)
    found |= {
        "rootVolumeEncryption": bool(disk.get("Encrypted")),
        GROUPS: sorted(set(holder.get(key, ())) - {cluster.security_group}),
        "image": data.get("ImageId"),
        "machineType": data.get("InstanceType"),
    }
    return present(found | (user_data.settings_in(data) or {}))


def data(settings: Settings, edited: Collection[str], old: Raw, cluster: ClusterFacts) -> Raw:
    """Return a template's data: that of its predecessor, if any, with the edited settings."""
    found = deepcopy(old)
    # The node group names the types, so that it can have several.
    found.pop("InstanceType", None)
    disks = {each["DeviceName"]: each for each in found.get("BlockDeviceMappings", ())}
    disk = {"DeleteOnTermination": True} | {
        t: settings[o] for o, t in _EBS.items() if settings.get(o)
    }
    if disk.get("VolumeType", "gp3") != "gp3":
        disk.pop("Throughput", None)
    if disk.get("VolumeType") in ("gp2", "standard"):
        disk.pop("Iops", None)
    device = _device(settings)
    kept = {k: v for k, v in disks.get(device, {}).get("Ebs", {}).items() if k not in _EBS.values()}
    disks[device] = {"DeviceName": device, "Ebs": disk | kept}
    if user_data.is_bottlerocket(settings) and (keys := pick(disk, "Encrypted KmsKeyId")):
        disks[_ROOT] = {"DeviceName": _ROOT, "Ebs": keys}
    found["BlockDeviceMappings"] = [disks[name] for name in sorted(disks)]
    options = found.get("MetadataOptions", {})
    options.pop("State", None)
    options |= {theirs: settings[ours] for ours, theirs in _METADATA.items() if ours in settings}
    found["MetadataOptions"] = options and {"HttpEndpoint": "enabled"} | options
    if GROUPS in edited:
        # Once a template names any, EKS no longer adds the cluster's own.
        holder, key = _groups_in(found)
        holder[key] = settings[GROUPS] and [cluster.security_group, *sorted(settings[GROUPS])]
    if IN_USER_DATA.intersection(edited):
        text = user_data.text(settings, cluster.node_config)
        found |= {
            "ImageId": settings.get("image"),
            "UserData": base64.b64encode(text.encode()).decode(),
        }
    found["TagSpecifications"] = _tags(found.get("TagSpecifications", ()), settings["cloudLabels"])
    overrides = {
        p.removeprefix(OVERRIDES): v for p, v in settings.items() if p.startswith(OVERRIDES)
    }
    return {key: value for key, value in merged(found, overrides).items() if value not in _EMPTY}


def name_of(context: ModelContext, pool: str, content: object = "") -> str:
    """Return a name that no template with other data, and none of another cluster, has."""
    digest = hashlib.sha256(json.dumps([context.cluster_id, content], sort_keys=True).encode())
    return f"{pool}.{context.name}"[:110] + f"-{digest.hexdigest()[:12]}"


def create(aws: Aws, context: ModelContext, pool: str, content: Raw) -> Raw:
    """Create a template, unless a run that was cut short has. Return EKS' reference to it."""
    name = name_of(context, pool, content)
    filters = where(launch_template_name=name)
    found = aws.pages("ec2", "describe_launch_templates", "LaunchTemplates", Filters=filters)
    if not found:
        given: Raw = {"LaunchTemplateName": name, "LaunchTemplateData": content}
        given |= tag_specifications("launch-template", {"Tags": context.tags(name)})
        found = [aws.call("ec2", "create_launch_template", **given)["LaunchTemplate"]]
    return {"id": found[0]["LaunchTemplateId"], "version": "1"}


class UnusedTemplate(AwsDeletingDriver):
    """A launch template of ours that no node group has."""

    kind, key = "LaunchTemplate", "LaunchTemplateId"
    gone = ("InvalidLaunchTemplateId.NotFound",)

    def find(self) -> dict[str, Raw]:
        ours = self.tagged("describe_launch_templates", "LaunchTemplates", MaxResults=200)
        used = self._used() if ours else ()
        return {each["LaunchTemplateName"]: each for each in ours if each[self.key] not in used}

    def remove(self, raw: Raw) -> None:
        # A pool that was created since the plan may have taken it.
        if raw[self.key] not in self._used():
            self.discard("delete_launch_template", **pick(raw, self.key))

    def _used(self) -> set[str]:
        groups = Api(self.cache.aws, self.context.name, 0).groups()
        return {at(each, "launchTemplate.id") for each in groups}


def _device(settings: Settings) -> str:
    """Return the device of the volume that holds images and pods' data."""
    if user_data.is_bottlerocket(settings):
        return "/dev/xvdb"
    return "/dev/sda1" if str(settings.get("imageType")).startswith("WINDOWS") else _ROOT


def _groups_in(data: Raw) -> tuple[Raw, str]:
    interfaces = data.get("NetworkInterfaces")
    return (interfaces[0], "Groups") if interfaces else (data, "SecurityGroupIds")


def _tags(old: Collection[Raw], labels: Mapping[str, str]) -> list[Raw]:
    found = {each["ResourceType"]: tags_of(each) for each in old}
    found |= {kind: found.get(kind, {}) | dict(labels) for kind in ("instance", "volume")}
    return [{"ResourceType": kind, "Tags": tag_list(tags)} for kind, tags in found.items() if tags]
