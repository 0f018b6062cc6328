"""Find what a managed cloud would refuse, before any request is sent."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence

from kubewright.clouds.managed.cloud import ManagedCloud
from kubewright.clouds.managed.model import LiveCluster, LivePool, Settings
from kubewright.clouds.managed.observation import ObservedState, with_retries
from kubewright.clouds.managed.steps import (
    POOL,
    VERSION,
    Step,
    add_on_updates,
    cluster_changes,
    following_version,
    is_upgradable,
    least_version,
)
from kubewright.errors import Conflict, InvalidInput, KubewrightError, Problem
from kubewright.graph.plan import Action
from kubewright.spec.model.values import choose, nearest
from kubewright.spec.versions import minor, minor_text

_RESERVED_PREFIXES = (".k8s.io", ".kubernetes.io")
_OPEN_PREFIXES = (".kubelet.kubernetes.io", ".node.kubernetes.io")
_OPEN_LABELS = {"topology.kubernetes.io/region", "topology.kubernetes.io/zone"}


def check_region(cloud: ManagedCloud) -> None:
    """Raise if the region does not exist.

    This comes first, since no other call would work there.
    """
    region = cloud.manifest.cluster.region
    if (
        cloud.managed_status.cloud_id
        or not region
        or (known := with_retries(cloud, cloud.regions)) is None
    ):
        return
    if cloud.canonical("region", region) not in [cloud.canonical("region", each) for each in known]:
        message, fix = f"{cloud.title} has no region {region}", choose(region, sorted(known))
        raise InvalidInput([cloud.manifest.problem(message, fix, path=("spec", "region"))])


def check(cloud: ManagedCloud, observed: ObservedState, steps: Sequence[Step]) -> None:
    name = cloud.name
    _check_identified(cloud, observed)
    if observed.name_conflict:
        raise Conflict(
            f"{cloud.title} already has a cluster named {name}, which is not this one.",
            fix=f"Choose another name, or adopt it with `kubewright import cluster {name}`.",
        )
    problems = [*_version(cloud, observed.cluster), *_machine_types(cloud, steps)]
    problems += _labels(cloud, observed)
    if live := observed.cluster:
        problems += fixed_problems(cloud, live.settings, cluster_changes(cloud, live))
    problems += [
        cloud.manifest.problem(message, fix, path=("spec", *path), group=step.makes.group)
        for step in steps
        if step.makes and step.makes.replaces
        for path, message, fix in cloud.replacement_faults(step.makes)
    ]
    if problems:
        raise InvalidInput(problems)
    check_can_change(cloud, observed, steps)


def check_deletion(cloud: ManagedCloud, observed: ObservedState) -> None:
    """Raise if the cluster cannot be deleted, while it still has all its pools."""
    _check_identified(cloud, observed)
    if (live := observed.cluster) and (
        blockers := with_retries(cloud, lambda: list(cloud.deletion_blockers(live)))
    ):
        raise KubewrightError(
            f"{cloud.title} would refuse to delete cluster {cloud.manifest.name}: "
            f"{'; '.join(reason for reason, _ in blockers)}.",
            fix="\n".join(fix for _, fix in blockers),
        )


def _check_identified(cloud: ManagedCloud, observed: ObservedState) -> None:
    """Raise for a cluster that lacks our id, but may have been made from our record even so."""
    name = cloud.manifest.name
    if not observed.name_conflict or not (
        cloud.status.terraform or cloud.managed_status.create_requested_at
    ):
        return
    fix = (
        f"To forget the record and touch nothing, run `kubewright delete cluster {name} "
        f"--unregister --yes`. After that, `kubewright import cluster {name}` can adopt it."
    )
    if cloud.status.terraform:
        fix = (
            "If this cluster's generated code made it, write the code again with `--target "
            f"terraform`, and run `terraform apply`, which adds the id.\n{fix}"
        )
    raise Conflict(
        f"{cloud.title} has a cluster named {name} that does not carry this cluster's id, "
        "so it is left alone.",
        fix=fix,
    )


def check_can_change(cloud: ManagedCloud, observed: ObservedState, steps: Sequence[Step]) -> None:
    """Raise if the cluster is stopped, or if an update would resume an aborted operation.

    One of the cluster resumes any pool's.
    """
    if steps and observed.cluster and (start := observed.cluster.status.start):
        raise Conflict(
            f"On {cloud.title}, the cluster is stopped, and takes no change.",
            fix=f"Start it first:\n  {start}",
        )
    for change in (step.change for step in steps if step.change.action is Action.UPDATE):
        for what, status in observed.statuses.items():
            if status.resume and (change.kind != POOL or what == f"pool {change.name}"):
                fields = ", ".join(each.field for each in change.differences)
                raise Conflict(
                    f"On {cloud.title}, the last operation on {what} was aborted. Changing "
                    f"{fields} of {change.name} would resume it, which may replace machines.",
                    fix=f"Take that change out of the spec, or resume it first:\n  {status.resume}",
                )


def warnings(cloud: ManagedCloud, observed: ObservedState) -> list[str]:
    found = [f"On {cloud.title}, {failure}" for failure in observed.failures]
    if observed.cluster is None and cloud.managed_status.cloud_id:
        found.append(f"The cluster is gone from {cloud.title}. An apply makes a new, empty one.")
    found += [
        f"The last operation on {what} was aborted, and stays so. To resume it: {status.resume}"
        for what, status in observed.statuses.items()
        if status.resume
    ]
    found += [
        f"On {cloud.title}, {what} is stopped, and stays so. To start it: {status.start}"
        for what, status in observed.statuses.items()
        if status.start
    ]
    if observed.cluster:
        found += _trailing(cloud, observed.cluster, observed.pools)
    else:
        found += cloud.creation_warnings()
    for pool in observed.pools:
        if (want := cloud.desired_of(pool)) and pool.size is not None:
            least = want["minSize"]
            if pool.size < least and not cloud.can_grow(pool, least, want):
                found.append(
                    f"The pool {pool.name} has {pool.size} nodes, and a resize to {least} would "
                    "remove some from its largest zone. The autoscaler adds more as pods need them."
                )
    for pool in (each for each in observed.pools if each.name in observed.foreign):
        failed = f" It has failed: {pool.status.failure}" if pool.status.failure else ""
        found.append(f"The pool {pool.name} is of no group, and is left alone.{failed}")
    return found


def _trailing(cloud: ManagedCloud, live: LiveCluster, pools: list[LivePool]) -> Iterator[str]:
    """Name the pools and add-ons that an apply leaves behind the control plane."""
    following, running = following_version(cloud, live), minor_text(live.version)
    target, least = following or running, least_version(cloud)
    behind = [p for p in pools if cloud.desired_of(p) and minor(p.version) < minor(target)]
    for pool in (each for each in behind if not is_upgradable(cloud, each)):
        yield (
            f"The pool {pool.name} stays at {minor_text(pool.version)}, since its image is pinned. "
            f"Give its group an image or an imageVersion for {target}."
        )
    if following:
        yield from cloud.upgrade_warnings(live)
        return
    left = [
        f"pool {pool.name} ({minor_text(pool.version)})"
        for pool in behind
        if is_upgradable(cloud, pool) and not (least and minor(pool.version) < minor(least))
    ]
    if cloud.managed_status.add_ons_version not in ("", running):
        left += [f"add-on {step.change.name}" for step in add_on_updates(cloud, live, running)]
    if left:
        yield (
            f"{cloud.title} has moved the control plane to {running}, without {', '.join(left)}. "
            f"`kubewright upgrade cluster {cloud.manifest.name} --yes` and an apply move them."
        )


def _version(cloud: ManagedCloud, live: LiveCluster | None) -> Iterator[Problem]:
    asked = least_version(cloud) if live or cloud.manifest.cluster.kubernetes_version else None
    if not asked or (live and minor(live.version) >= minor(asked)):
        return
    if live and minor(asked) > minor(live.version) + 1:
        path = ", then ".join(f"1.{n + 1}" for n in range(minor(live.version), minor(asked)))
        message = f"cannot change from {minor_text(live.version)} to {asked}: that skips a version"
        yield cloud.manifest.problem(message, f"Apply {path}.", path=("spec", VERSION))
    elif (
        offered := with_retries(cloud, lambda: cloud.versions(live))
    ) is not None and asked not in offered:
        message = f"{cloud.title} does not offer {asked}" + (" to this cluster" if live else "")
        fix = f"It offers {', '.join(sorted(offered, key=minor)) or 'none yet'}."
        yield cloud.manifest.problem(message, fix, path=("spec", VERSION))


def _labels(cloud: ManagedCloud, observed: ObservedState) -> Iterator[Problem]:
    """Refuse a new label that a kubelet may not give its Node, with which it does not start."""
    in_use = {key for pool in observed.pools for key in pool.settings["nodeLabels"]}
    for group, spec in cloud.manifest.groups.items():
        for key in sorted(spec.node_labels.keys() - in_use - _OPEN_LABELS):
            prefix, _, name = f".{key}".rpartition("/")
            if prefix.endswith(_RESERVED_PREFIXES) and not prefix.endswith(_OPEN_PREFIXES):
                message = "has a prefix that Kubernetes reserves, so the nodes would not join"
                fix = f"Use a prefix of your own, like example.com/{name}."
                path = ("spec", "nodeLabels", key)
                yield cloud.manifest.problem(message, fix, path=path, group=group)


def _machine_types(cloud: ManagedCloud, steps: Sequence[Step]) -> Iterator[Problem]:
    asked = {
        step.makes.group: step.makes.settings["machineType"]
        for step in steps
        if step.makes and "machineType" in step.makes.settings
    }
    if not asked or (offered := with_retries(cloud, cloud.machine_types)) is None:
        return
    known = {cloud.canonical("machineType", each) for each in offered}
    for group, name in asked.items():
        if cloud.canonical("machineType", name) not in known:
            guess = nearest(name, offered)
            fix = f"Did you mean {guess}?" if guess else "Choose another type."
            message = f"{cloud.title} does not offer {name} there"
            yield cloud.manifest.problem(message, fix, path=("spec", "machineType"), group=group)


def fixed_problems(cloud: ManagedCloud, present: Settings, changes: Settings) -> Iterator[Problem]:
    """Name each change that only a new cluster could deliver."""
    for path, value in changes.items():
        setting, old = cloud.cluster_settings[path], present.get(path)
        if not (setting.fixed or (setting.fixed_once_set and old)):
            continue
        reason, fix = "that needs a new cluster", "Set it back, or create another cluster."
        if setting.change_with:
            reason = "that disrupts every node at once"
            fix = f"Set it back, or make the change first with `{setting.change_with}`."
        elif cloud.cluster_overrides.key_of(path):
            reason = "it is sent only when a cluster is created"
            fix = f"Set it back or, if {cloud.title} can change it, do that there first."
        message = f"cannot change from {_text(old, value)} to {_text(value, old)}: {reason}"
        yield cloud.manifest.problem(message, fix, path=("spec", *path.split(".")))


def _text(value: object, other: object) -> str:
    if isinstance(value, bool) or isinstance(other, bool):
        return json.dumps(bool(value))
    return json.dumps(value) if isinstance(value, dict | list) else str(value or "none")
