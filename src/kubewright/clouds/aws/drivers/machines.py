"""The drivers of key pairs, launch templates, autoscaling groups and lifecycle hooks."""

from __future__ import annotations

import base64
import gzip
from collections.abc import Collection
from copy import deepcopy
from typing import ClassVar

from kubewright.clouds.aws import inventory, tag_names
from kubewright.clouds.aws.api import Aws, Raw, tag_list, tags_of, where
from kubewright.clouds.aws.drivers.base import NOT_YET, AwsDriver, each_of, pick, tag_specifications
from kubewright.clouds.aws.model.termination_queue import HOOK
from kubewright.clouds.aws.user_data import encoded
from kubewright.graph.values import Content, Map

_LIMITS = "MinSize MaxSize CapacityRebalance MaxInstanceLifetime NewInstancesProtectedFromScaleIn"
# Autoscaling tries the template out, and may not know its new profile or security group yet.
_TOO_SOON = ("Invalid IAM Instance Profile", "parameter iamInstanceProfile", "does not exist")
# The listing of all versions cannot be narrowed to a cluster, and a region may have 25 pages.
_TEMPLATES_READ_SINGLY = 10
_ATTACHED = {
    "TargetGroupARNs": "load_balancer_target_groups",
    "LoadBalancerNames": "load_balancers",
}


def autoscaling_groups(aws: Aws, cluster_id: str) -> list[Raw]:
    narrowed = {"Filters": inventory.of_cluster(cluster_id), "MaxRecords": 100}
    return aws.pages("autoscaling", "describe_auto_scaling_groups", "AutoScalingGroups", **narrowed)


def autoscaling_group(aws: Aws, name: str) -> Raw:
    found = aws.call("autoscaling", "describe_auto_scaling_groups", AutoScalingGroupNames=[name])
    return next(iter(found["AutoScalingGroups"]), {})


def staying(group: Raw) -> list[str]:
    leaving = ("Terminat", "Detach")
    instances = group.get("Instances", ())
    return [
        each["InstanceId"] for each in instances if not each["LifecycleState"].startswith(leaving)
    ]


class KeyPair(AwsDriver):
    kind, key = "KeyPair", "KeyName"
    gone = ("InvalidKeyPair.NotFound",)

    def find(self) -> dict[str, Raw]:
        return self.by_name(self.tagged("describe_key_pairs", "KeyPairs"))

    def taken(self, names: Collection[str]) -> set[str]:
        found = self.pages("describe_key_pairs", "KeyPairs", Filters=where(key_name=names))
        return {each["KeyName"] for each in found}

    def read(self, name: str, raw: Raw) -> Raw:
        # Its name holds the key's fingerprint.
        key = self.desired.get(name, {}).get("PublicKey")
        return {**pick(raw, self.key), "PublicKey": key, "Tags": self.tags(name, tags_of(raw))}

    def make(self, name: str, new: Raw) -> Raw:
        given = {"KeyName": name, "PublicKeyMaterial": new["PublicKey"].encode()}
        return self.call("import_key_pair", **given, **tag_specifications("key-pair", new))

    def retag(self, raw: Raw, added: dict[str, str], removed: list[str]) -> None:
        super().retag({self.key: raw["KeyPairId"]}, added, removed)

    def remove(self, raw: Raw) -> None:
        self.discard("delete_key_pair", **pick(raw, self.key))


class LaunchTemplate(AwsDriver):
    kind, key = "LaunchTemplate", "LaunchTemplateId"
    gone = ("InvalidLaunchTemplateId.NotFound",)
    needs = ("InstanceProfile", "KeyPair", "SecurityGroup")

    def find(self) -> dict[str, Raw]:
        found = self.tagged("describe_launch_templates", "LaunchTemplates", MaxResults=200)
        found = [each for each in found if tag_names.NODE_CLASS not in tags_of(each)]
        if len(found) > _TEMPLATES_READ_SINGLY:
            latest = {each[self.key]: each for each in self._latest_versions()}
            found = [each | {"Latest": latest.get(each[self.key])} for each in found]
        return self.by_name(found)

    def _latest_versions(self, **template: str) -> list[Raw]:
        """Return the latest version of this template or, with none, of all in the region."""
        asked = {"Versions": ["$Latest"], "MaxResults": 200, **template}
        return self.pages("describe_launch_template_versions", "LaunchTemplateVersions", **asked)

    def taken(self, names: Collection[str]) -> set[str]:
        filters = where(launch_template_name=names)
        found = self.pages("describe_launch_templates", "LaunchTemplates", Filters=filters)
        return {each["LaunchTemplateName"] for each in found}

    def read(self, name: str, raw: Raw) -> Raw:
        latest = raw.get("Latest") or self._latest_versions(**pick(raw, self.key))[0]
        data: Raw = deepcopy(latest["LaunchTemplateData"])
        data.get("MetadataOptions", {}).pop("State", None)
        for interface in data.get("NetworkInterfaces", ()):
            interface["Groups"] = self.refs("SecurityGroup", interface.get("Groups", ()))
        if profile := data.get("IamInstanceProfile", {}).get("Name"):
            data["IamInstanceProfile"]["Name"] = self.ref("InstanceProfile", profile)
        if key := data.get("KeyName"):
            data["KeyName"] = self.ref("KeyPair", key)
        if content := base64.b64decode(data.get("UserData", "")):
            gzipped = content.startswith(b"\x1f\x8b")
            text = gzip.decompress(content) if gzipped else content
            data["UserData"] = Content(text.decode(errors="replace"), gzipped)
        data["TagSpecifications"] = [
            each | {"Tags": Map(tags_of(each))} for each in data.get("TagSpecifications", ())
        ]
        return data | pick(raw, "LaunchTemplateName") | {"Tags": self.tags(name, tags_of(raw))}

    def make(self, name: str, new: Raw) -> Raw:
        given = {"LaunchTemplateName": name, **tag_specifications("launch-template", new)}
        answer = self.call("create_launch_template", LaunchTemplateData=_data(new), **given)
        return dict(answer["LaunchTemplate"])

    def change(self, name: str, raw: Raw, new: Raw, old: Raw) -> None:
        at = pick(raw, self.key)
        self.call("create_launch_template_version", LaunchTemplateData=_data(new), **at)

    def remove(self, raw: Raw) -> None:
        self.discard("delete_launch_template", **pick(raw, self.key))


def _data(new: Raw) -> Raw:
    data = {key: value for key, value in new.items() if key not in ("LaunchTemplateName", "Tags")}
    if content := data.get("UserData"):
        data["UserData"] = base64.b64encode(encoded(content)).decode()
    launched = [each | {"Tags": tag_list(each["Tags"])} for each in data["TagSpecifications"]]
    return data | {"TagSpecifications": launched}


class AutoscalingGroup(AwsDriver):
    """Manages a group but for its desired capacity, which within the bounds is the autoscaler's."""

    kind, key, service = "AutoscalingGroup", "AutoScalingGroupName", "autoscaling"
    gone = ("not found",)
    needs = (
        *("LaunchTemplate", "Listener", "RouteTableAssociation", "SecurityGroupRule"),
        *("DnsRecord", "File", "Volume"),
    )

    def find(self) -> dict[str, Raw]:
        cluster_id = self.context.cluster_id
        found = autoscaling_groups(self.cache.aws, cluster_id) if cluster_id else ()
        return {each[self.key]: each for each in found}

    def read(self, name: str, raw: Raw) -> Raw:
        found = pick(raw, f"{self.key} {_LIMITS}") | {
            "VPCZoneIdentifier": self.refs("Subnet", raw["VPCZoneIdentifier"].split(",")),
            "SuspendedProcesses": sorted(each["ProcessName"] for each in raw["SuspendedProcesses"]),
            "TargetGroupARNs": self.refs("TargetGroup", raw.get("TargetGroupARNs", ())),
            "LoadBalancerNames": sorted(raw.get("LoadBalancerNames", ())),
            "Tags": self.tags(name, tags_of(raw)),
        }
        if not (mixed := raw.get("MixedInstancesPolicy")):
            return found | {"LaunchTemplate": self._template(raw.get("LaunchTemplate", {}))}
        launch = mixed["LaunchTemplate"]
        template = self._template(launch["LaunchTemplateSpecification"])
        launch = launch | {"LaunchTemplateSpecification": template}
        return found | {"MixedInstancesPolicy": mixed | {"LaunchTemplate": launch}}

    def make(self, name: str, new: Raw) -> Raw:
        given = _settings(new) | {
            key: new[key] or None for key in (*_ATTACHED, "MaxInstanceLifetime")
        }
        tags = _tag_list(name, new["Tags"])
        self.call(
            "create_auto_scaling_group", Tags=tags, retry_on=_TOO_SOON, retry_for=120, **given
        )
        if processes := new["SuspendedProcesses"]:
            self.call("suspend_processes", ScalingProcesses=processes, **pick(new, self.key))
        return pick(new, self.key)

    def change(self, name: str, raw: Raw, new: Raw, old: Raw) -> None:
        at, given = pick(raw, self.key), _settings(new)
        if tag_names.BASTION not in new["Tags"]:
            # AWS would terminate instances of its own choice, undrained. So the maximum stays at
            # the number that run, and the roll lowers it as it drains and removes each.
            running = min(len(staying(raw)), raw["DesiredCapacity"])
            given["MaxSize"] = max(new["MaxSize"], running)
        size = min(max(raw["DesiredCapacity"], new["MinSize"]), given["MaxSize"])
        given["DesiredCapacity"] = None if size == raw["DesiredCapacity"] else size
        if mixed := given.get("MixedInstancesPolicy"):
            # What an update leaves out stays as it was.
            shares = {"SpotMaxPrice": "", **mixed["InstancesDistribution"]}
            given["MixedInstancesPolicy"] = mixed | {"InstancesDistribution": shares}
        retry_on = (*_TOO_SOON, "ScalingActivityInProgress")
        self.call("update_auto_scaling_group", retry_on=retry_on, retry_for=120, **given)
        lists = {key: (f"attach_{what}", f"detach_{what}", key) for key, what in _ATTACHED.items()}
        lists["SuspendedProcesses"] = ("suspend_processes", "resume_processes", "ScalingProcesses")
        for key, (add, drop, parameter) in lists.items():
            for operation, one, other in ((add, new, old), (drop, old, new)):
                if items := sorted(set(one[key]) - set(other[key])):
                    self.call(operation, **at, **{parameter: items})
        kept_notes = (
            raw.get("NewInstancesProtectedFromScaleIn") or "Terminate" in new["SuspendedProcesses"]
        )
        if size < raw["DesiredCapacity"] and not kept_notes:
            # Otherwise a roll would replace a bastion that AWS is about to terminate.
            self.wait(f"{name} to shrink", lambda: self._excess(name, size))

    def retag(self, raw: Raw, added: dict[str, str], removed: list[str]) -> None:
        name = raw[self.key]
        if removed:
            self.call("delete_tags", Tags=_tag_list(name, {k: tags_of(raw)[k] for k in removed}))
        if added:
            self.call("create_or_update_tags", Tags=_tag_list(name, added))

    def remove(self, raw: Raw) -> None:
        name = raw[self.key]
        if not raw.get("Status"):
            self.discard("delete_auto_scaling_group", ForceDelete=True, **pick(raw, self.key))
        self.wait(
            f"{name} to go",
            lambda: "it has instances" if autoscaling_group(self.cache.aws, name) else None,
        )

    def _template(self, named: Raw) -> Raw:
        template = self.ref("LaunchTemplate", named.get("LaunchTemplateId", ""))
        return {"LaunchTemplateId": template, **pick(named, "Version")}

    def _excess(self, name: str, size: int) -> str | None:
        count = len(staying(autoscaling_group(self.cache.aws, name)))
        return f"it has {count} instances" if count > size else None


def _settings(new: Raw) -> Raw:
    found = pick(new, f"AutoScalingGroupName {_LIMITS} LaunchTemplate MixedInstancesPolicy")
    return found | {"VPCZoneIdentifier": ",".join(new["VPCZoneIdentifier"])}


def _tag_list(name: str, tags: dict[str, str]) -> list[Raw]:
    of = {"ResourceId": name, "ResourceType": "auto-scaling-group", "PropagateAtLaunch": True}
    return [each | of for each in tag_list(tags)]


class LifecycleHook(AwsDriver):
    kind, key, service = "LifecycleHook", "LifecycleHookName", "autoscaling"
    gone = ("No Lifecycle Hook found", "not found")
    needs: ClassVar[tuple[str, ...]] = ("AutoscalingGroup", "EventTarget")
    suffix, name_form = HOOK, f"{{}}-{HOOK}"

    def find(self) -> dict[str, Raw]:
        def listed(group: Raw) -> list[Raw]:
            at = pick(group, "AutoScalingGroupName")
            return list(self.call("describe_lifecycle_hooks", **at)["LifecycleHooks"])

        groups = list(self.all_of("AutoscalingGroup").values()) if self.may_exist() else []
        return {
            self.name_form.format(tags_of(group).get(tag_names.GROUP)): hook
            for group, hooks in zip(groups, each_of(listed, groups), strict=True)
            for hook in hooks
            if hook[self.key].endswith(self.suffix)
        }

    def may_exist(self) -> bool:
        """The termination handler's hooks exist only while its queue does."""
        return bool(self.desired or self.all_of("Queue"))

    def read(self, name: str, raw: Raw) -> Raw:
        group = self.ref("AutoscalingGroup", raw["AutoScalingGroupName"])
        found = pick(raw, f"{self.key} LifecycleTransition DefaultResult HeartbeatTimeout")
        return found | {"AutoScalingGroupName": group}

    def make(self, name: str, new: Raw) -> Raw:
        self.call("put_lifecycle_hook", retry_on=NOT_YET, **new)
        return new

    def remove(self, raw: Raw) -> None:
        at = pick(raw, f"{self.key} AutoScalingGroupName")
        self.discard("delete_lifecycle_hook", **at)
