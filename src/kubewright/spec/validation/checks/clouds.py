"""Check a spec against its cloud's features and required fields."""

from kubewright.registry import descriptor_of, has_feature
from kubewright.registry.features import Feature
from kubewright.spec.model.roles import Role
from kubewright.spec.validation.checks.draft import Draft
from kubewright.spec.validation.unsupported_fields import foreign_fields


def check_cloud_fields(draft: Draft) -> None:
    if not draft.cluster.is_valid("spec", "cloudProvider"):
        return
    cloud = draft.cluster.spec.cloud_provider
    for reading in (draft.cluster, *draft.groups.values()):
        for path in foreign_fields(reading.document, cloud):
            if reading.reached(*path):
                reading.reject(path, f"cannot be set on the {cloud} cloud", "Remove it.")
    _check_roles(draft, cloud)


def _check_roles(draft: Draft, cloud: str) -> None:
    if not has_feature(cloud, Feature.BASTIONS):
        for group in draft.with_role(Role.BASTION).values():
            group.reject(
                ("spec", "role"), f"the {cloud} cloud has no bastions", "Remove the group."
            )
    if not has_feature(cloud, Feature.API_SERVER_GROUPS):
        for group in draft.with_role(Role.API_SERVER).values():
            message = f"the {cloud} cloud runs no API server apart from the control plane"
            group.reject(("spec", "role"), message, "Remove the group.")
    if has_feature(cloud, Feature.MANAGED):
        for group in draft.with_role(Role.CONTROL_PLANE).values():
            group.reject(
                ("spec", "role"), f"{cloud} runs the control plane itself", "Remove the group."
            )


def check_required_fields(draft: Draft) -> None:
    """Reject a spec that lacks a field which its cloud's descriptor requires."""
    cluster = draft.cluster
    if not cluster.is_valid("spec", "cloudProvider"):
        return
    cloud, given = cluster.spec.cloud_provider, cluster.spec.dump()
    for path in (field.split(".") for field in descriptor_of(cloud).required_fields):
        holder = given.get(path[0], {}) if len(path) > 1 else given
        if cluster.is_valid("spec", *path) and not holder.get(path[-1]):
            cluster.reject(("spec", *path), f"is required on {cloud}", "Add it.")
    for group in draft.with_role(Role.NODE).values():
        unset = group.is_valid("spec", "machineType") and not group.spec.machine_type
        if unset and descriptor_of(cloud).requires_machine_type:
            group.reject(("spec", "machineType"), f"is required on {cloud}", "Add it.")
