"""etcd's volumes, and files in S3."""

from __future__ import annotations

import json
from collections.abc import Sequence
from contextlib import suppress

from kubewright.clouds.aws.api import Aws, Raw, tags_of
from kubewright.clouds.aws.blueprint import split_url
from kubewright.clouds.aws.drivers.base import AwsDriver, born_tagged, each_of, pick
from kubewright.clouds.aws.marks import CLUSTER_ID, etcd_volumes
from kubewright.graph.plan import Action, Difference, Disruption
from kubewright.graph.resources import Attributes
from kubewright.graph.values import Content, Json


class Volume(AwsDriver):
    kind, key = "Volume", "VolumeId"
    fixed = ("AvailabilityZone", "Encrypted", "KmsKeyId")

    def find(self) -> dict[str, Raw]:
        cluster_id = self.plan.cluster_id
        return self.by_name(etcd_volumes(self.estate.aws, cluster_id) if cluster_id else ())

    def read(self, name: str, raw: Raw) -> Raw:
        wanted = self.wanted.get(name, {})
        found = pick(raw, "AvailabilityZone VolumeType Size Encrypted")
        found |= {key: raw.get(key) for key in ("Iops", "Throughput", "KmsKeyId") if key in wanted}
        # An account can insist on encryption, and AWS names a key by its id, not by an alias.
        if wanted.get("Encrypted") is False or ":alias/" in wanted.get("KmsKeyId", ""):
            found |= pick(dict(wanted), "Encrypted KmsKeyId")
        return found | {"Tags": self.tags(name, tags_of(raw))}

    def fault(self, old: Attributes, new: Attributes) -> str | None:
        return "Size" if new["Size"] < old["Size"] else super().fault(old, new)

    def make(self, name: str, new: Raw) -> Raw:
        given = {key: value for key, value in new.items() if key != "Tags"}
        return self.call("create_volume", **given, **born_tagged("volume", new))

    def change(self, name: str, raw: Raw, new: Raw, old: Raw) -> None:
        self.call(
            "modify_volume", **pick(raw, self.key), **pick(new, "VolumeType Size Iops Throughput")
        )

    def remove(self, raw: Raw) -> None:
        self.discard("delete_volume", **pick(raw, self.key))

    def disruption(self, action: Action, found: Sequence[Difference]) -> tuple[Disruption, str]:
        if action is Action.DELETE:
            return Disruption.DESTROYS_DATA, "destroys this member's copy of etcd's data"
        return Disruption.NOTHING, ""


class File(AwsDriver):
    kind, key, service = "File", "Key", "s3"

    def find(self) -> dict[str, Raw]:
        def describe(wanted: Attributes) -> Raw:
            at = pick(dict(wanted), "Bucket Key")
            found = self._aws(wanted).call("s3", "get_object", harmless=["NoSuchKey"], **at)
            return found and {**wanted, **pick(found, "Metadata"), "Body": found["Body"].read()}

        described = zip(self.wanted, each_of(describe, self.wanted.values()), strict=True)
        found = {name: raw for name, raw in described if raw}
        # Outside the cluster's own folder, a file may be that of another cluster.
        folder = "/".join(split_url(self.plan.store_url)) + "/"
        self.strangers = {
            name
            for name, raw in found.items()
            if not f"{raw['Bucket']}/{raw['Key']}".startswith(folder)
            and not self.is_ours({CLUSTER_ID: raw["Metadata"].get("cluster-id", "")})
        }
        return {name: raw for name, raw in found.items() if name not in self.strangers}

    def read(self, name: str, raw: Raw) -> Raw:
        text, wanted = raw["Body"].decode(errors="replace"), self.wanted[name]
        body: Content | Json = Content(text)
        if isinstance(wanted["Body"], Json) and text.startswith("{"):
            with suppress(ValueError):
                body = Json(json.loads(text))
        return {**wanted, "Body": body}

    def make(self, name: str, new: Raw) -> Raw:
        body = new["Body"]
        text = body.text if isinstance(body, Content) else json.dumps(body, sort_keys=True)
        given = pick(new, "Bucket Key ContentType ACL Metadata")
        self._aws(new).call("s3", "put_object", Body=text.encode(), **given)
        return new

    def remove(self, raw: Raw) -> None:
        self._aws(raw).call("s3", "delete_object", **pick(raw, "Bucket Key"))

    def _aws(self, file: Attributes) -> Aws:
        return self.estate.aws.at(file["Region"])
