"""Check etcd's members, against each other and against the control-plane groups."""

from collections import Counter

from kubewright.errors import FieldPath
from kubewright.spec.model.etcd import EtcdMember
from kubewright.spec.model.roles import Role
from kubewright.spec.model.values import choose
from kubewright.spec.validation.checks.draft import Draft, repeats, sized

_CLUSTERS = ("spec", "etcdClusters")


def check_etcd(draft: Draft) -> None:
    _check_names(draft)
    reference: tuple[int, set[tuple[str, str]]] | None = None
    for index, etcd in enumerate(draft.cluster.spec.etcd_clusters):
        path = (*_CLUSTERS, index, "etcdMembers")
        if not draft.cluster.is_valid(*path) or not _check_members(draft, etcd.etcd_members, path):
            continue
        members = {(member.name, member.instance_group) for member in etcd.etcd_members}
        if reference is None:
            reference = index, members
            _check_counts(draft, etcd.etcd_members, path)
        elif members != reference[1]:
            message = f"differs from the members of etcdClusters[{reference[0]}]"
            draft.cluster.report(path, message, "List the same members in every etcd cluster.")


def _check_names(draft: Draft) -> None:
    cluster, clusters = draft.cluster, draft.cluster.spec.etcd_clusters
    names = {
        index: etcd.name
        for index, etcd in enumerate(clusters)
        if cluster.is_valid(*_CLUSTERS, index, "name")
    }
    for index in repeats(names.items()):
        message = f"another etcd cluster is named {names[index]}"
        cluster.report((*_CLUSTERS, index, "name"), message, "List main, and events, once each.")
    if clusters and len(names) == len(clusters) and "main" not in names.values():
        cluster.report(_CLUSTERS, "has no cluster named main", "Add it, or remove etcdClusters.")


def _check_members(draft: Draft, members: list[EtcdMember], path: FieldPath) -> bool:
    """Report what is wrong with one list of members, and say whether it is good."""
    cluster = draft.cluster
    if len(members) % 2 == 0:
        fix = "List 1, 3 or 5: an even number survives no more failures than one fewer."
        cluster.reject(path, f"has {len(members)} members, an even number", fix)
    for index in repeats(enumerate(member.name for member in members)):
        message = f"another member is named {members[index].name}"
        cluster.reject((*path, index, "name"), message, "Give each member its own name.")
    control_plane = draft.with_role(Role.CONTROL_PLANE)
    for index, member in enumerate(members):
        name = member.instance_group
        if name in control_plane:
            continue
        exists = name in draft.groups
        certain = draft.groups[name].is_valid("spec", "role") if exists else draft.complete
        if not certain or not control_plane:
            return False
        message = f"{name} is not a control-plane group" if exists else f"there is no group {name}"
        cluster.reject((*path, index, "instanceGroup"), message, choose(name, control_plane))
    return cluster.is_valid(*path)


def _check_counts(draft: Draft, members: list[EtcdMember], path: FieldPath) -> None:
    counts = Counter(member.instance_group for member in members)
    for name, group in draft.with_role(Role.CONTROL_PLANE).items():
        if sized(group) and counts[name] != group.spec.minimum:
            message = f"lists {counts[name]} in group {name}, whose size is {group.spec.minimum}"
            fix = "List one member for each control-plane machine, or remove etcdClusters."
            draft.cluster.report(path, message, fix)
