"""Roll the control plane one machine at a time. The old one goes first, to free its etcd disk."""

from __future__ import annotations

from collections.abc import Generator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from kubewright.clock import Task
from kubewright.clouds.fleet import Launch, Machine
from kubewright.errors import TemporaryError
from kubewright.events import step
from kubewright.kube.drain import forget_node
from kubewright.lifecycle.self_managed import etcd
from kubewright.lifecycle.self_managed.machines import health
from kubewright.lifecycle.self_managed.roll import in_place
from kubewright.lifecycle.self_managed.roll.steps import MachineSteps
from kubewright.node.config.etcd import members


@dataclass(frozen=True)
class ControlPlaneRoll:
    steps: MachineSteps

    def repair(self, outdated: list[Machine]) -> Task:
        """Replace those that do not serve. They may be why the spec changed, or the API is down."""
        fleet = self.steps.cluster.fleet
        for name in [machine.name for machine in outdated if not machine.serving]:
            yield from self.steps.waits.watch(name, partial(self._is_starting, name))
            if (machine := fleet.machine(name)) and not machine.serving:
                yield from self._may_go(machine)
                if self.steps.cluster.updates_in_place:
                    in_place.switch(self.steps, machine, fleet.configs[machine.group])
                else:
                    self.steps.check_replaceable(machine)
                    self.steps.remove(machine)
                    self._launch_for(machine)

    def remove_dead_members(self) -> Task:
        """Remove the unhealthy members that the spec lacks. etcd admits no learner beside one."""
        cluster = self.steps.cluster

        def remove() -> None:
            for machine in [each for each in cluster.fleet.machines() if each.serving][:1]:
                manager = cluster.etcd_manager(machine)
                membership = etcd.Membership(manager.members())
                for member in {*membership.beyond(members(cluster.manifest))} - membership.healthy:
                    self.steps.check_lock()
                    with step(cluster.context.listener, f"Removing {member} from etcd"):
                        manager.remove_member(member)

        return self.steps.waits.for_call("etcd's members", remove)

    def shrink(self, surplus: list[Machine]) -> Task:
        """Remove the etcd members that the spec lacks, even if their machines have gone already."""
        cluster, steps = self.steps.cluster, self.steps
        by_member = {machine.etcd_member: machine for machine in surplus}
        membership = yield from self._whole()
        for member in membership.beyond(members(cluster.manifest)):
            machine = by_member.pop(member, None)
            if machine:
                steps.confirm(machine)
                yield from steps.cordon_and_drain(machine)
            yield from self._whole()
            steps.check_lock()
            with step(cluster.context.listener, f"Removing {member} from etcd"):
                if machine:
                    with suppress(TemporaryError):
                        cluster.etcd_manager(machine).leave()
                removal = partial(etcd.remove_member, cluster, member)
                yield from steps.waits.for_call(f"{member} to leave etcd", removal)
            if machine:
                steps.remove(machine, surplus=True)
                yield from steps.forget(machine)
        for machine in by_member.values():
            yield from steps.retire(machine, surplus=True)

    def replace(self, outdated: list[Machine]) -> Task:
        steps, cluster = self.steps, self.steps.cluster
        remaining = list(outdated)
        while remaining:
            membership = etcd.observe_members(cluster)
            # The broken first. The leader last, so that it changes only once.
            machine = min(
                remaining,
                key=lambda each: (
                    not each.diskless and each.etcd_member in membership.healthy,
                    each.serving,
                    not cluster.fleet.failure(each.name),
                    each.etcd_member == membership.leader,
                ),
            )
            remaining.remove(machine)
            yield from self._may_go(machine)
            steps.confirm(machine)
            steps.check_replaceable(machine)
            yield from steps.cordon_and_drain(machine)
            # A drain can take long.
            yield from self._may_go(machine)
            if cluster.updates_in_place:
                yield from in_place.update(steps, machine)
            else:
                steps.check_replaceable(machine)
                steps.remove(machine)
                name = self._launch_for(machine)
                yield from steps.wait_until_ready(name, first=partial(self._forget, machine))
            yield from self._rejoined(str(machine.etcd_member))
            if steps.options.control_plane_interval:
                yield steps.options.control_plane_interval

    def _forget(self, machine: Machine) -> None:
        forget_node(self.steps.cluster.client, machine.name)

    def _launch_for(self, machine: Machine) -> str:
        group = members(self.steps.cluster.manifest)[str(machine.etcd_member)]
        return self.steps.launch([Launch(group, machine.etcd_member)])[0]

    def _is_starting(self, name: str) -> str | None:
        cluster = self.steps.cluster
        machine = cluster.fleet.machine(name)
        if not machine or not machine.booted or machine.serving or cluster.fleet.failure(name):
            return None
        patient = cluster.context.clock.now() - machine.booted < 2 * cluster.fleet.join_time
        return f"machine {name} is starting" if patient and not machine.diskless else None

    def _may_go(self, machine: Machine) -> Task:
        cluster, desired = self.steps.cluster, members(self.steps.cluster.manifest)

        def pending_reason() -> str | None:
            machines = self.steps.waits.control_plane()
            if len(desired) == 1 and len(machines) == 1:
                return None
            others = [each for each in machines if each.name != machine.name]
            serves = any(each.serving for each in machines if each.name == machine.name)
            if serves and (problem := next(health.api_problems(others), None)):
                return problem
            membership = etcd.observe_members(cluster)
            # With no quorum there is none to lose, and the disk stays.
            if not membership.healthy and not any(each.serving for each in machines):
                return None
            return membership.needs(str(machine.etcd_member), desired)

        return self.steps.waits.watch(f"etcd to do without {machine.name}", pending_reason)

    def _rejoined(self, member: str) -> Task:
        def pending_reason() -> str | None:
            self.steps.waits.control_plane()
            return etcd.observe_members(self.steps.cluster).lacks([member])

        return self.steps.waits.watch(f"etcd member {member}", pending_reason)

    def _whole(self) -> Generator[float, None, etcd.Membership]:
        """Wait until every member of the spec is healthy, and return the membership."""
        cluster, membership = self.steps.cluster, etcd.Membership({})

        def pending_reason() -> str | None:
            nonlocal membership
            membership = etcd.observe_members(cluster)
            return membership.lacks(members(cluster.manifest))

        yield from self.steps.waits.watch("etcd's members", pending_reason)
        return membership
