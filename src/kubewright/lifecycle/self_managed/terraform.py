"""Check that generated Terraform code would do a self-managed cluster no harm."""

from __future__ import annotations

from collections.abc import Sequence

from kubewright.errors import KubewrightError
from kubewright.events import Notice
from kubewright.graph.diff import diff
from kubewright.graph.plan import Action, Change, Difference
from kubewright.lifecycle.self_managed import etcd
from kubewright.lifecycle.self_managed.cluster import SelfManagedCluster
from kubewright.lifecycle.self_managed.etcd import RESTORE_ADVICE
from kubewright.lifecycle.self_managed.machines.changes import counted
from kubewright.lifecycle.self_managed.machines.groups import GroupWork, group_work
from kubewright.lifecycle.self_managed.version_skew import check_skew


def undrained_machines(cluster: SelfManagedCluster) -> list[str]:
    """Raise if no code may be written, and return the machines that a roll must remove first."""
    graph, machines = cluster.cloud.graph(), cluster.fleet.machines()
    changes = diff(graph)
    cluster.cloud.check(graph, changes)
    check_skew(cluster, machines)
    if loss := etcd.data_loss(cluster, machines, changes):
        raise KubewrightError(loss, fix=RESTORE_ADVICE)
    return _check_surplus(cluster, group_work(cluster, machines), changes)


def _check_surplus(
    cluster: SelfManagedCluster, groups: Sequence[GroupWork], changes: Sequence[Change]
) -> list[str]:
    """Return the machines that Terraform would terminate with no drain, or while in etcd."""
    # The termination handler drains the workers of a group that only shrinks.
    undrained = [
        machine
        for work in groups
        if work.control_plane or work.name not in cluster.manifest.groups
        for machine in work.surplus
    ]
    if undrained and (other := next(filter(must_precede_a_roll, changes), None)):
        raise KubewrightError(
            f"This spec removes {counted(undrained)}, and also needs Terraform to {other.heading}. "
            "Terraform would do both at once, and drain nothing.",
            fix="Make the other changes first, and apply their code. Then remove the machines.",
        )
    for work in (each for each in groups if each.surplus):
        text = (
            f"The spec has no room for {counted(work.surplus)}. Before `terraform apply`, "
            f"drain them with `kubewright rolling-update cluster {cluster.manifest.name} --yes`."
        )
        cluster.context.listener(Notice(text, warning=True))
    return [machine.name for machine in undrained]


def check_terraform_is_done(cluster: SelfManagedCluster) -> None:
    """Raise if Terraform has yet to make a change that must precede a roll."""
    cluster.leave_to_terraform(list(filter(must_precede_a_roll, diff(cluster.cloud.graph()))))


def must_precede_a_roll(change: Change) -> bool:
    if change.action is Action.UPDATE and change.kind != "File":
        return not all(map(_can_follow_a_roll, change.differences))
    return change.action is Action.CREATE


def _can_follow_a_roll(difference: Difference) -> bool:
    if difference.field in ("MinSize", "MaxSize"):
        return bool(difference.new < difference.old)
    return difference.field.startswith("Tags.")
