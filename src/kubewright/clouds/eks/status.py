"""The part of a cluster's status that only EKS has."""

from __future__ import annotations

import json
from dataclasses import dataclass

from kubewright.store.status import CloudStatus
from kubewright.store.status_fields import JSON_LIST, Codec, stored

_EVER_SET = Codec(
    lambda text: bool(json.loads(text)), lambda is_set: '["true"]' if is_set else "[]"
)


@dataclass(frozen=True)
class EksStatus(CloudStatus):
    control_plane_subnets: tuple[str, ...] = stored(
        "controlPlaneSubnets", (), JSON_LIST, always=True
    )
    barred_zones: tuple[str, ...] | None = stored("barredZones", None, JSON_LIST)
    """The account's names for the zones in which EKS runs no control plane."""
    initial_add_ons: tuple[str, ...] = stored("firstAddOns", (), JSON_LIST, always=True)
    """The add-ons that came with the cluster, before anybody could edit them."""

    # These hold all that the spec has ever had, so that what it dropped is known as ours.
    add_ons: tuple[str, ...] = stored("eks.addOns", (), JSON_LIST, always=True)
    access_principals: tuple[str, ...] = stored("eks.accessEntries", (), JSON_LIST, always=True)
    service_accounts: tuple[str, ...] = stored("eks.serviceAccounts", (), JSON_LIST)
    node_roles: tuple[str, ...] = stored("eks.nodeRoleARN", (), JSON_LIST, always=True)
    had_workload_identity: bool = stored("workloadIdentity", False, _EVER_SET, always=True)
    had_deletion_protection: bool = stored("deletionProtection", False, _EVER_SET, always=True)
