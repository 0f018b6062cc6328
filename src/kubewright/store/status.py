"""A cluster's status: what Kubewright has resolved or done, as opposed to what the spec asks for.

A resolved value, such as a version or an AMI, is stored once, so that a newer Kubewright changes no
cluster. A record keeps the status under its key `pins`, as a flat map of strings.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Self

from kubewright.store.status_fields import (
    FLAG,
    INTEGER,
    JSON,
    WORDS,
    Codec,
    decode_fields,
    encode_fields,
    other_entries,
    stored,
    stored_by_prefix,
)

# Format 1 stores these versions under their bare names. Any other name gets `_VERSION_PREFIX`.
_BARE_VERSION = re.compile(
    r"kubernetes|agent|agentBundle|etcd|containerd|runc|cni-plugins|coredns|pause|helm"
    r"|ecr-credential-provider|(chart\.|image\.|image/).*"
)
_VERSION_PREFIX = "version."


class TerraformOrigin(StrEnum):
    """How a cluster's cloud resources came to be managed by generated Terraform code."""

    CREATED = "true"
    HANDED_OVER = "handed over"


@dataclass(frozen=True)
class ClusterStatus:
    versions: Mapping[str, str] = field(default_factory=dict)
    """All that `upgrade cluster` moves, by name: binaries, charts, images and AMIs."""
    pending_versions: Mapping[str, str] = stored_by_prefix("next.")
    """The versions that `upgrade cluster` has chosen, and the next apply delivers."""
    endpoint: str | None = stored("endpoint", None)
    """The API's URL. It is None before the first apply, and empty until the cloud assigns it."""
    service_digests: Mapping[str, str] = stored_by_prefix("service.")
    """The digest of what each service of the stored spec renders."""
    secrets: Mapping[str, str] = stored_by_prefix("userSecret.")
    """The version of each secret that `create secret` stored. An apply moves it to `versions`."""

    applying: bool = stored("applying", False, FLAG)
    """Whether an apply has started and not finished.

    While the API starts, nothing else shows it.
    """
    unfinished_create: bool = stored("unfinishedCreate", False, FLAG)
    """Whether the provider began to create the cluster, and no apply has finished since."""
    restoring: bool = stored("clearing", False, FLAG)
    """Whether a restore has yet to remove the machines from before it."""
    rotation_stage: str = stored("rotation")
    """The first unfinished stage of a CA rotation, if one is under way."""
    key_rotation_stage: str = stored("keyRotation")
    """The same for a rotation of the service account key and the encryption key."""
    migrating: bool = stored("migrating", False, FLAG)
    """Whether files of the store's format 1 may be left."""

    terraform: TerraformOrigin | None = stored(
        "builtByTerraform", None, Codec(TerraformOrigin, str)
    )
    """It is set while only Terraform may change the cloud resources."""
    terraform_labels: Mapping[str, Mapping[str, str]] = stored("terraformLabels", {}, JSON)
    """The label of each resource in the generated code, so that no address ever changes."""

    etcd_epoch: str = stored("etcdEpoch")
    """Identifies etcd's data from its creation or restore until the next restore."""
    etcd_initial_members: tuple[str, ...] = stored("etcdFounders", (), WORDS)
    """The members that bootstrap the epoch."""
    etcd_members: tuple[str, ...] = stored("etcdMembers", (), WORDS)
    """The members that were last seen with a quorum."""
    etcd_keys: tuple[str, ...] = stored("etcdKeys", (), WORDS)
    """The encryption keys that etcd's data may be under, unless that is the primary one alone."""
    etcd_restore_backup: str = stored("etcdRestore")
    etcd_restore_revision: int = stored("etcdRestoreRevision", 0, INTEGER)

    cloud: Mapping[str, str] = field(default_factory=dict)
    """The cloud's own part, still encoded. A cloud reads it through its `CloudStatus` class."""

    @property
    def kubernetes(self) -> str:
        """The version of Kubernetes. It is empty until a managed cloud has chosen one."""
        return self.versions["kubernetes"]

    def with_versions(self, versions: Mapping[str, str]) -> ClusterStatus:
        """Return this status with these versions added or replaced."""
        return replace(self, versions={**self.versions, **versions})

    @classmethod
    def decode(cls, entries: Mapping[str, str]) -> ClusterStatus:
        """Return the status that a record's `pins` hold."""
        versions, cloud = {}, {}
        for key, text in other_entries(cls, entries).items():
            if key.startswith(_VERSION_PREFIX) or _BARE_VERSION.fullmatch(key):
                versions[key.removeprefix(_VERSION_PREFIX)] = text
            else:
                cloud[key] = text
        return cls(versions, cloud=cloud, **decode_fields(cls, entries))

    def encode(self) -> dict[str, str]:
        """Return the `pins` of a record that has this status."""
        versions = {
            name if _BARE_VERSION.fullmatch(name) else _VERSION_PREFIX + name: version
            for name, version in self.versions.items()
        }
        return {**versions, **encode_fields(self), **self.cloud}


StatusEdit = Callable[[ClusterStatus], ClusterStatus]


class CloudStatus:
    """The base of a dataclass that gives types to a cloud's own part of the status."""

    @classmethod
    def of(cls, status: ClusterStatus) -> Self:
        """Return this class's fields as `status` has them."""
        return cls(**decode_fields(cls, status.cloud))

    def merged_into(self, status: ClusterStatus) -> ClusterStatus:
        """Return `status` with this object's fields, and all the others unchanged."""
        return replace(status, cloud=other_entries(type(self), status.cloud) | encode_fields(self))
