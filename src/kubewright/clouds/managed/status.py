"""The part of a cluster's status that every managed cloud has."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from kubewright.codegen.module import Address
from kubewright.store.status import CloudStatus
from kubewright.store.status_fields import FLAG, JSON, JSON_LIST, Codec, stored, stored_by_prefix


class SentRequest(NamedTuple):
    step_digest: str
    time: datetime


def _decode_sent(text: str) -> SentRequest:
    digest, time = text.split()
    return SentRequest(digest, datetime.fromisoformat(time))


_SENT = Codec(_decode_sent, lambda sent: f"{sent.step_digest} {sent.time.isoformat()}")
_IMPORT_IDS = Codec(
    lambda text: {Address(kind, name): known for kind, name, known in json.loads(text)},
    lambda ids: json.dumps(sorted([each.type, each.name, known] for each, known in ids.items())),
)


@dataclass(frozen=True)
class ManagedStatus(CloudStatus):
    cloud_id: str = stored("cloudId")
    """The cloud's own id for the cluster: `LiveCluster.id`."""
    create_requested_at: str | None = stored("creating", None)
    """When the cluster was requested, in ISO 8601. It is emptied once the id is known."""
    imported_id: str = stored("imported")
    """The id of the cluster that `import cluster` adopted."""
    last_request: SentRequest | None = stored("sent", None, _SENT)
    """The request that may still be under way. An upgrade that is sent twice might go too far."""
    upgrade_to: str = stored("upgradeTo")
    """The version that `upgrade cluster` chose, for a spec that names none."""
    updates_due: bool = stored("updatesDue", False, FLAG)
    """Whether pools, node images and add-ons have yet to follow an upgrade that we began."""
    add_ons_version: str = stored("addOnsVersion")
    """The minor version of Kubernetes that our own add-ons are chosen for."""
    safe_defaults: bool = stored("safeDefaults", False, FLAG)
    """Whether unset fields mean `Setting.safe_default`. That is decided once, at creation."""
    has_services: bool = stored("hasServices", False, FLAG)
    """It stays set until the last service has been pruned."""

    groups: tuple[str, ...] = stored("groups", (), JSON_LIST, always=True)
    """Every group that the spec has ever had, so that a removed one's pool is known as ours."""
    groups_by_pool: Mapping[str, str] = stored("groupsByPool", {}, JSON)
    """The group of each cloudName that a group has ever had."""
    named_fields: tuple[str, ...] = stored("namedFields", (), JSON_LIST)
    """As GROUP/PATH or /PATH, each field with `Setting.once_removed` that the spec has ever had."""
    owned_keys: Mapping[str, tuple[str, ...]] = stored_by_prefix("keys/", JSON_LIST)
    """For labels, tags and taints, every key that the spec has ever set."""

    terraform_pool_names: Mapping[str, str] = stored("terraformPoolNames", {}, JSON)
    """The pools' names at the time when the cluster was handed over to Terraform."""
    terraform_import_ids: Mapping[Address, str] = stored("terraformImports", {}, _IMPORT_IDS)
    terraform_largest_sizes: Mapping[str, int] = stored("terraformLargestSizes", {}, JSON)
    """The highest maxSize that each group has had since the last apply."""
