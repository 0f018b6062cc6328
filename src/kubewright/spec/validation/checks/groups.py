"""Check the sizes, roles and taints of the groups."""

from kubewright.registry import has_feature
from kubewright.registry.features import Feature
from kubewright.spec.model.labels import parse_taint
from kubewright.spec.model.operations import is_none
from kubewright.spec.model.roles import Role
from kubewright.spec.validation.checks.draft import Draft, Group, repeats, sized

_PACE = ("spec", "rollingUpdate")


def check_groups(draft: Draft) -> None:
    for group in draft.groups.values():
        _check_size(group)
        _check_taints(group)
        _check_pace(draft, group)
    if draft.runs_own_control_plane:
        _check_control_plane(draft)
    # There, a cluster that is created with none runs pods on its control plane.
    needs_none = draft.cluster.is_valid("spec", "cloudProvider") and any(
        has_feature(draft.cluster.spec.cloud_provider, feature)
        for feature in (Feature.LINUX_NAMESPACES, Feature.SSH_HOSTS)
    )
    if draft.machines(Role.NODE) == 0 and not needs_none:
        fix = "Workloads need one: add an InstanceGroup with role: Node and minSize: 1."
        draft.cluster.warn((), "has no workers", fix)


def _check_size(group: Group) -> None:
    if not sized(group):
        return
    least, most = group.spec.minimum, group.spec.maximum
    if least > most:
        fix = f"Lower minSize to {most}, or raise maxSize to {least}."
        group.reject(("spec", "minSize"), f"{least} is more than maxSize, {most}", fix)
    elif least < most and group.is_valid("spec", "role") and group.spec.role is Role.CONTROL_PLANE:
        fix = "Give both the same value: each control-plane machine is an etcd member."
        group.reject(("spec", "maxSize"), f"{most} differs from minSize, {least}", fix)


def _check_taints(group: Group) -> None:
    taints = map(parse_taint, group.spec.taints)
    for index in repeats(enumerate((taint.key, taint.effect) for taint in taints)):
        message = "has the key and effect of an earlier taint"
        group.report(("spec", "taints", index), message, "Keep one of them.")


def _check_pace(draft: Draft, group: Group) -> None:
    if not (
        group.is_valid("spec", "role") and group.is_valid(*_PACE) and draft.cluster.is_valid(*_PACE)
    ):
        return
    own = group.spec.rolling_update
    update_strategy = own.over(draft.cluster.spec.rolling_update)
    if group.spec.role is Role.CONTROL_PLANE:
        if own.max_surge and not is_none(own.max_surge):
            message = "must be 0 in the control plane, where a new machine needs the old one's disk"
            group.report((*_PACE, "maxSurge"), message, "Remove it.")
        if own.max_unavailable not in (None, "1"):
            message = "must be 1 in the control plane, which is replaced one machine at a time"
            group.report((*_PACE, "maxUnavailable"), message, "Remove it.")
    elif is_none(update_strategy.max_surge) and is_none(update_strategy.max_unavailable):
        message = "has 0 for both maxSurge and maxUnavailable, so no machine could be replaced"
        group.report(_PACE, message, "Raise one of them, here or in the Cluster.")


def _check_control_plane(draft: Draft) -> None:
    total = draft.machines(Role.CONTROL_PLANE)
    if total is None or total in (1, 3, 5):
        return
    groups = draft.with_role(Role.CONTROL_PLANE)
    if not groups:
        fix = "Add an InstanceGroup with role: ControlPlane."
        draft.cluster.report((), "has no control plane", fix)
        return
    message = f"the control plane has {total} machines"
    if total and total % 2 == 0:
        message += ", which is an even number of etcd members"
    fix = f"Make the sizes of the control-plane groups ({', '.join(groups)}) total 1, 3 or 5."
    last = list(groups.values())[-1]
    key = "maxSize" if last.spec.min_size is None else "minSize"
    last.reject(("spec", "hosts" if last.spec.names_hosts else key), message, fix)
