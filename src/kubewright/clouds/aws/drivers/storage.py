"""The drivers of etcd's EBS volumes, and of objects in S3."""

from __future__ import annotations

import json
from collections.abc import Sequence
from contextlib import suppress

from kubewright.clouds.aws import inventory, tag_names
from kubewright.clouds.aws.api import Aws, Raw, tags_of, where
from kubewright.clouds.aws.drivers.base import AwsDriver, each_of, pick, tag_specifications
from kubewright.clouds.aws.model.context import split_url
from kubewright.graph.plan import Action, Difference, Disruption
from kubewright.graph.resources import Attributes
from kubewright.graph.values import Content, Json

_SETTINGS = "VolumeType Size Iops Throughput"
_DUPLICATES = "Duplicates"


class Volume(AwsDriver):
    kind, key = "Volume", "VolumeId"
    gone = ("InvalidVolume.NotFound",)
    fixed = ("AvailabilityZone", "Encrypted", "KmsKeyId")
    _duplicates: dict[str, list[str]]

    def find(self) -> dict[str, Raw]:
        """List etcd's volumes. A duplicate may hold data, so it is deleted only with its member.

        Until then, an apply takes the member's tag off the duplicate of an attached volume, which
        hides it from the agents. Otherwise the next machine could choose differently.
        """
        listed = self._listed()
        visible = [each for each in listed if tag_names.MEMBER in tags_of(each)]
        found = self.by_name(inventory.without_duplicates(visible))
        self._duplicates = {}
        for each in [each for each in listed if each not in found.values()]:
            name = tags_of(each).get(tag_names.RESOURCE, "")
            self._duplicates.setdefault(name, []).append(each[self.key])
            if name not in found and name not in self.desired:
                found[each[self.key]] = each
            elif each in visible and self._can_set_aside(each, found.get(name, {})):
                found[name].setdefault(_DUPLICATES, []).append(each[self.key])
        return found

    def read(self, name: str, raw: Raw) -> Raw:
        desired = self.desired.get(name, {})
        found = pick(raw, f"AvailabilityZone VolumeType Size Encrypted {_DUPLICATES}")
        found |= {key: raw.get(key) for key in ("Iops", "Throughput", "KmsKeyId") if key in desired}
        # An account can insist on encryption, and AWS names a key by its id, not by an alias.
        if desired.get("Encrypted") is False or ":alias/" in desired.get("KmsKeyId", ""):
            found |= pick(dict(desired), "Encrypted KmsKeyId")
        return found | {"Tags": self.tags(name, tags_of(raw))}

    def fault(self, old: Attributes, new: Attributes) -> str | None:
        return "Size" if new["Size"] < old["Size"] else super().fault(old, new)

    def make(self, name: str, new: Raw) -> Raw:
        given = {key: value for key, value in new.items() if key != "Tags"}
        raw = self.call("create_volume", **given, **tag_specifications("volume", new))

        def pending_reason() -> str | None:
            listed = self.pages(
                "describe_volumes", "Volumes", Filters=where(volume_id=raw[self.key])
            )
            state = next((each["State"] for each in listed), "not listed")
            return None if state in ("available", "in-use") else f"it is {state}"

        # EC2 checks the KMS key only after it has answered, and then drops the volume in silence.
        key = new.get("KmsKeyId", "the account's default EBS key")
        fix = f"Check that {key} exists, and that these credentials may use it. Then run it again."
        self.wait(f"the volume {name}", pending_reason, timeout=180, fix=fix)
        return raw

    def change(self, name: str, raw: Raw, new: Raw, old: Raw) -> None:
        if duplicates := old.get(_DUPLICATES):
            self.call("delete_tags", Resources=duplicates, Tags=[{"Key": tag_names.MEMBER}])
        if (settings := pick(new, _SETTINGS)) != pick(old, _SETTINGS):
            self.call("modify_volume", **pick(raw, self.key), **settings)

    def delete(self, name: str) -> None:
        for duplicate in self._duplicates.get(name, ()):
            self.remove({self.key: duplicate})
        super().delete(name)

    def remove(self, raw: Raw) -> None:
        self.discard("delete_volume", **pick(raw, self.key))

    def disruption(self, action: Action, found: Sequence[Difference]) -> tuple[Disruption, str]:
        if action is Action.DELETE:
            return Disruption.DESTROYS_DATA, "destroys this member's copy of etcd's data"
        if any(each.field == _DUPLICATES for each in found):
            return Disruption.NOTHING, "hides a duplicate volume from the machines, and keeps it"
        return Disruption.NOTHING, ""

    def _listed(self) -> list[Raw]:
        listed = self.tagged("describe_volumes", "Volumes", narrowed=where(tag_key=tag_names.ETCD))
        return [each for each in listed if each["State"] not in ("deleting", "deleted")]

    def _can_set_aside(self, duplicate: Raw, chosen: Raw) -> bool:
        """Return whether the duplicate may be hidden.

        Terraform's state may hold either of the two.
        """
        settled = inventory.attached_instance(chosen) and not inventory.attached_instance(duplicate)
        return bool(settled) and not self.context.status.terraform


class File(AwsDriver):
    kind, key, service = "File", "Key", "s3"

    def find(self) -> dict[str, Raw]:
        def describe(desired: Attributes) -> Raw:
            at = pick(dict(desired), "Bucket Key")
            found = self._aws(desired).call("s3", "get_object", ignore=["NoSuchKey"], **at)
            return found and {**desired, **pick(found, "Metadata"), "Body": found["Body"].read()}

        described = zip(self.desired, each_of(describe, self.desired.values()), strict=True)
        found = {name: raw for name, raw in described if raw}
        # Outside the cluster's own directory, a file may be that of another cluster.
        directory = "/".join(split_url(self.context.store_url)) + "/"
        self.foreign = {
            name
            for name, raw in found.items()
            if not f"{raw['Bucket']}/{raw['Key']}".startswith(directory)
            and not self.is_ours({tag_names.CLUSTER_ID: raw["Metadata"].get("cluster-id", "")})
        }
        return {name: raw for name, raw in found.items() if name not in self.foreign}

    def read(self, name: str, raw: Raw) -> Raw:
        text, desired = raw["Body"].decode(errors="replace"), self.desired[name]
        body: Content | Json = Content(text)
        if isinstance(desired["Body"], Json) and text.startswith("{"):
            with suppress(ValueError):
                body = Json(json.loads(text))
        return {**desired, "Body": body}

    def make(self, name: str, new: Raw) -> Raw:
        body = new["Body"]
        text = body.text if isinstance(body, Content) else json.dumps(body, sort_keys=True)
        given = pick(new, "Bucket Key ContentType ACL Metadata")
        self._aws(new).call("s3", "put_object", Body=text.encode(), **given)
        return new

    def remove(self, raw: Raw) -> None:
        self._aws(raw).call("s3", "delete_object", **pick(raw, "Bucket Key"))

    def _aws(self, file: Attributes) -> Aws:
        return self.cache.aws.at(file["Region"])
