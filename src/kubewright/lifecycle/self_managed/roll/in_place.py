"""Update a permanent host in place, and take it back to its old configuration if it fails."""

from __future__ import annotations

from kubewright.clock import Task
from kubewright.clouds.fleet import Machine
from kubewright.errors import DeadlineExceeded, KubewrightError
from kubewright.events import step
from kubewright.kube.drain import unmark_for_update
from kubewright.kube.leases import release_leases
from kubewright.lifecycle.self_managed.cluster import SelfManagedCluster
from kubewright.lifecycle.self_managed.machines.waits import NOT_ROLLED_BACK, MachineFails
from kubewright.lifecycle.self_managed.roll.steps import MachineSteps
from kubewright.node.config.machine import MachineConfig
from kubewright.spec.versions import minor

_BEFORE_UPGRADE = "-before-upgrade"


def switch(steps: MachineSteps, machine: Machine, config: MachineConfig) -> None:
    steps.check_lock()
    with step(steps.cluster.context.listener, f"Restarting {machine.name}"):
        steps.cluster.hosts.switch(machine.name, config, steps.cluster.keyring)


def update(steps: MachineSteps, machine: Machine) -> Task:
    """Switch a drained host to its group's configuration, and uncordon it once it is healthy."""
    cluster = steps.cluster
    old, new = cluster.fleet.config_of(machine), cluster.fleet.configs[machine.group]
    was_failing = cluster.fleet.failure(machine.name)
    try:
        yield from _run(steps, machine, new)
    except (DeadlineExceeded, MachineFails) as error:
        if old.digest == new.digest or was_failing:
            raise
        if moved := _new_minors(old, new):
            outcome = _why_it_stays(cluster, machine.name, moved)
        else:
            try:
                yield from _run(steps, machine, old)
                outcome = f"{machine.name} is back on its old configuration."
            except KubewrightError as again:
                outcome = f"{machine.name} fails on its old configuration too: {again.message}\n"
        fix = f"{outcome} {error.fix.removeprefix(NOT_ROLLED_BACK).strip()}"
        raise type(error)(error.message, fix=fix) from None
    steps.updated.add(machine.name)


def _run(steps: MachineSteps, machine: Machine, config: MachineConfig) -> Task:
    cluster = steps.cluster
    switch(steps, machine, config)

    def first() -> None:
        unmark_for_update(cluster.client, machine.name)
        if machine.control_plane and (now := cluster.fleet.machine(machine.name)) and now.booted:
            release_leases(cluster.client, now.hostname, now.booted)

    yield from steps.wait_until_ready(machine.name, first=first)


def _new_minors(old: MachineConfig, new: MachineConfig) -> list[str]:
    """Name the components that may have written data which their old version cannot read."""
    titles = {"etcd": "etcd", "kubernetes": "Kubernetes"} if new.control_plane else {}
    return [
        f"{title} {new.versions[name]}"
        for name, title in titles.items()
        if minor(old.versions[name]) != minor(new.versions[name])
    ]


def _why_it_stays(cluster: SelfManagedCluster, name: str, moved: list[str]) -> str:
    paths = cluster.store.backups().paths(cluster.id[:8])
    taken = [path.partition("/")[2] for path in paths if path.endswith(_BEFORE_UPGRADE)]
    backup = f"the backup {taken[-1]}" if taken else "a backup from `kubewright backup list`"
    return (
        f"{name} stays on {' and '.join(moved)}, which may have written data that the old version "
        f"cannot read. The data from before the upgrade is in {backup}.\n"
    )
