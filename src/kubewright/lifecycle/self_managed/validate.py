"""Check a self-managed cluster's health. Machines are counted against the spec, not the Nodes."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

from kubewright.clouds.fleet import Machine
from kubewright.errors import TemporaryError
from kubewright.kube.client import Object, Untrusted
from kubewright.lifecycle.self_managed import backups, certificates, etcd
from kubewright.lifecycle.self_managed.cluster import SelfManagedCluster
from kubewright.lifecycle.self_managed.machines import health
from kubewright.lifecycle.self_managed.machines.groups import group_work
from kubewright.lifecycle.self_managed.machines.nodes import our_nodes
from kubewright.lifecycle.workloads.critical_pods import critical_pod_problems
from kubewright.node.config.etcd import members
from kubewright.node.etcd_manager.client import EtcdManagerClient
from kubewright.store.backups import EtcdSettings

_NEARLY_FULL = 0.8
# In seconds. A job that collects the backups once a day may be a little late.
_LONGEST_ON_HOSTS_ALONE = 26 * 3600

_READ_ONLY = "It has reached its quota and refuses writes, until compaction frees enough space."

_MAKE_ROOM = 'Delete objects, or raise the quota: see "etcd is full" in docs/operations.md.'


def failures(cluster: SelfManagedCluster) -> Iterator[str]:
    machines, name = cluster.fleet.machines(), cluster.manifest.name
    now, update = cluster.context.clock.now(), _run("update", name)
    for work in group_work(cluster, machines):
        if count := len(work.missing):
            yield f"group {work.name} lacks {count} of its {work.size} machines. {update}"
        if work.karpenter and work.size < (least := cluster.manifest.groups[work.name].minimum):
            advice = f"See `kubectl describe nodepool {work.name}`."
            yield f"Karpenter has launched {work.size} of {work.name}'s {least} machines. {advice}"
    nodes: Mapping[str, Object] = {}
    # `_problems` reports an API that does not answer.
    with suppress(TemporaryError, Untrusted):
        nodes = our_nodes(cluster) if any(each.serving for each in machines) else {}
    for machine in machines:
        if machine.expires and machine.expires < now:
            yield f"the certificates of {machine.name} have expired. {update}"
        if machine.diskless:
            yield f"{machine.name} has lost its etcd disk. {_run('reconcile', name)}"
        for daemon, problem in _daemon_problems(cluster, machine, nodes.get(machine.name)).items():
            said = _last_log_line(cluster, machine.name) if problem == "fails" else ""
            advice = _see_log(machine.name, daemon, name)
            if "NOSPACE" in problem:
                advice = f"{_READ_ONLY} {_MAKE_ROOM} {_see_log(machine.name, 'etcd-upkeep', name)}"
            yield f"{daemon} {problem} on {machine.name}. {said}{advice}"
    for problem in _problems(cluster, machines):
        absent = re.fullmatch(
            r"machine (\S+) has not joined.*|the API server on (\S+) is .*", problem
        )
        said = _last_log_line(cluster, absent[1] or absent[2]) if absent else ""
        yield f"{problem}. {said}{_advice(problem, machines, name)}"


def _last_log_line(cluster: SelfManagedCluster, machine: str) -> str:
    lines = cluster.fleet.log(machine, "agent").strip().splitlines()
    return f'Its agent last logged: "{lines[-1]}". ' if lines else ""


def _advice(problem: str, machines: Sequence[Machine], name: str) -> str:
    if problem.endswith(("is stopped", "is not in the spec")):
        return _run("update", name)
    if health.UNREACHABLE in problem:
        return "If it is gone for good, remove its entry from hosts and apply."
    if problem.startswith("pod "):
        return f"See `kubectl describe pod -n {problem.split()[1].replace('/', ' ')}`."
    if found := health.suspect(problem, machines):
        return _see_log(*found, name)
    return f"`kubewright toolbox dump {name}` gathers the logs."


def _run(verb: str, name: str) -> str:
    return f"Run `kubewright {verb} cluster {name} --yes`."


def _see_log(machine: str, daemon: str, name: str) -> str:
    return f"See `kubewright logs {machine} {daemon} --name {name}`."


def _daemon_problems(
    cluster: SelfManagedCluster, machine: Machine, node: Object | None
) -> dict[str, str]:
    if machine.booted and (failure := cluster.fleet.failure(machine.name)):
        return {failure.daemon: "fails"}
    if machine.booted and (failing := cluster.fleet.crash_looping(machine, node)):
        return dict.fromkeys(failing, "fails")
    try:
        return cluster.etcd_manager(machine).unhealthy() if machine.serving else {}
    except TemporaryError as error:
        return {"agent": f"gives no report ({error.message})"}


def _problems(cluster: SelfManagedCluster, machines: Sequence[Machine]) -> Iterator[str]:
    yield from health.api_problems(machines)
    if any(machine.booted for machine in machines):
        membership, desired = etcd.observe_members(cluster), members(cluster.manifest)
        yield from filter(None, (membership.lacks([member]) for member in desired))
        yield from (
            f"etcd member {member} is not in the spec" for member in membership.beyond(desired)
        )
    try:
        yield from health.node_problems(machines, our_nodes(cluster))
        yield from health.dns_problems(cluster, machines)
        yield from critical_pod_problems(cluster)
    except (TemporaryError, Untrusted) as error:
        yield error.message


def _space_warnings(cluster: SelfManagedCluster) -> Iterator[str]:
    try:
        found = etcd.ask_any(cluster, EtcdManagerClient.space)
    except TemporaryError:
        # No machine answers, which is a failure already, or their agent lacks this request.
        return
    for name, space in found.items():
        if (share := space.used / space.quota) >= _NEARLY_FULL:
            yield (
                f"The etcd cluster {name} uses {share:.0%} of its quota of "
                f"{space.quota // 2**20} MiB, at which it refuses writes. {_MAKE_ROOM}"
            )


def _collection_warnings(cluster: SelfManagedCluster, settings: EtcdSettings) -> Iterator[str]:
    """Collect the hosts' backups, and say if none had left them for long."""
    latest = backups.latest_off_hosts(cluster, settings)
    backups.collect(cluster)
    age = (cluster.context.clock.now() - latest).total_seconds() if latest else 0
    if settings.interval and age > max(2 * settings.interval, _LONGEST_ON_HOSTS_ALONE):
        yield (
            f"Until now, no backup had left the hosts since {latest:%Y-%m-%d %H:%M} UTC. Run "
            "`kubewright validate cluster` every day, or have them upload to ssh.backupStore."
        )


def warnings(cluster: SelfManagedCluster) -> Iterator[str]:
    name, now = cluster.manifest.name, cluster.context.clock.now()
    for machine in certificates.due(cluster, cluster.fleet.machines()):
        if machine.expires and machine.expires > now:
            yield (
                f"The certificates of {machine.name} expire on {machine.expires:%Y-%m-%d}. "
                f"`kubewright update cluster {name} --yes` renews them."
            )
    rotate = f"`kubewright rotate ca {name} --yes`"
    if stage := cluster.status.rotation_stage:
        yield f"A CA rotation is unfinished, and its next stage is {stage}. {rotate} continues it."
    elif (
        end := min(each.expires for each in certificates.cas(cluster))
    ) < now + certificates.ROTATE_WITHIN:
        yield f"The cluster's CAs expire on {end:%Y-%m-%d}. {rotate} replaces them."
    yield from _space_warnings(cluster)
    settings = etcd.settings(cluster)
    if cluster.updates_in_place:
        yield from _collection_warnings(cluster, settings)
    latest = settings.interval and cluster.machine_backups.latest(settings)
    if latest and (now - latest).total_seconds() > 2 * settings.interval + 60:
        yield (
            f"No backup has been taken since {latest:%Y-%m-%d %H:%M} UTC. "
            "See the log of etcd-upkeep on the control-plane machines."
        )
