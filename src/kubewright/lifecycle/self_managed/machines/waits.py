"""Wait for machines, and fail at once, with the log, when one of them cannot come up."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass

from kubewright.clock import Task, until
from kubewright.clouds.fleet import Machine
from kubewright.errors import DeadlineExceeded, KubewrightError
from kubewright.events import step
from kubewright.kube.health import NODES
from kubewright.lifecycle.self_managed.cluster import SelfManagedCluster
from kubewright.lifecycle.self_managed.machines import health
from kubewright.lifecycle.self_managed.machines.nodes import our_nodes, settle_node, settle_nodes
from kubewright.lifecycle.workloads.critical_pods import critical_pod_problems
from kubewright.node.config.etcd import members

_LOG_LINES = 12
NOT_ROLLED_BACK = "Nothing was rolled back."


class MachineFails(KubewrightError):
    """One of the machine's daemons crash-loops, so waiting would not help."""


@dataclass(frozen=True)
class Waits:
    cluster: SelfManagedCluster
    timeout: float

    def for_api(self, excused: Collection[str] = ()) -> Task:
        """Wait until one API server is ready, and so is each that is up to date."""

        def pending_reason() -> str | None:
            machines = self.control_plane(excused)
            if any(each.serving for each in machines):
                machines = [
                    m for m in machines if self.cluster.is_current(m) and m.name not in excused
                ]
            return next(health.api_problems(machines), None)

        return self.watch("the API", pending_reason)

    def for_machine(self, name: str, passes: int, first: Callable[[], None] | None) -> Task:
        """Wait until the machine's node accepts pods, asking only about that node.

        `first` is called as soon as the API answers.
        """
        cluster, streak = self.cluster, 0

        def problems() -> Iterator[str]:
            nonlocal first
            machine = cluster.fleet.machine(name)
            if machine is None:
                raise MachineFails(f"The machine {name} has gone.", fix="Run the command again.")
            self._check_daemons([machine])
            if first:
                first()
                first = None
            node = cluster.client.get(f"{NODES}/{name}")
            yield from health.api_problems([machine])
            yield from health.node_problems([machine], {name: node} if node else {})
            if node:
                # Pods that are about to move here may select it by a label that we must set.
                settle_node(cluster, machine, node)
            yield from critical_pod_problems(cluster, daemons_on=name)

        def pending_reason() -> str | None:
            nonlocal streak
            streak, before = 0, streak
            if problem := next(problems(), None):
                return problem
            streak = before + 1
            return f"{streak} of {passes} checks have passed" if streak < passes else None

        return self.watch(name, pending_reason)

    def for_nodes(self, names: Collection[str]) -> Task:
        def problems() -> Iterator[str]:
            machines = [each for each in self.cluster.fleet.machines() if each.name in names]
            self._check_daemons(machines)
            yield from health.api_problems(machines)
            nodes = our_nodes(self.cluster)
            settle_nodes(self.cluster, nodes)
            yield from health.node_problems(machines, nodes)

        return self.watch("the nodes", lambda: next(problems(), None))

    def for_node_pool(self, group: str, outdated: Collection[str]) -> Task:
        """Wait until a group of Karpenter's has its minSize, and all but the outdated are Ready."""
        least = self.cluster.manifest.groups[group].minimum

        def problems() -> Iterator[str]:
            machines = [each for each in self.cluster.fleet.machines() if each.group == group]
            if len(machines) < least:
                yield f"Karpenter has launched {len(machines)} of its {least} machines"
            new = [each for each in machines if each.name not in outdated]
            self._check_daemons(new)
            yield from health.node_problems(new, our_nodes(self.cluster, group))

        return self.watch(f"group {group}", lambda: next(problems(), None))

    def for_dns(self, names: Collection[str]) -> Task:
        def pending_reason() -> str | None:
            machines = [each for each in self.cluster.fleet.machines() if each.name in names]
            self._check_daemons(machines)
            return next(health.dns_problems(self.cluster, machines), None)

        return self.watch("DNS", pending_reason)

    def for_call(self, goal: str, call: Callable[[], None]) -> Task:
        """Repeat a call for as long as it fails for a temporary reason."""
        return until(call, goal=goal, timeout=self.timeout, clock=self.cluster.context.clock)

    def control_plane(self, excused: Collection[str] = ()) -> list[Machine]:
        """Return the machines of the spec's etcd members, or raise if an up-to-date one
        crash-loops.
        """
        desired = members(self.cluster.manifest)
        machines = [each for each in self.cluster.fleet.machines() if each.etcd_member in desired]
        self._check_daemons(each for each in machines if each.name not in excused)
        return machines

    def watch(self, goal: str, pending_reason: Callable[[], str | None]) -> Task:
        cluster, latest = self.cluster, ""

        def note(reason: str) -> None:
            nonlocal latest
            report(latest := reason)

        with step(cluster.context.listener, f"Waiting for {goal}") as report:
            clock = cluster.context.clock
            try:
                yield from until(
                    pending_reason,
                    goal=goal,
                    timeout=self.timeout,
                    clock=clock,
                    report=note,
                    interval=cluster.fleet.poll_seconds,
                )
            except DeadlineExceeded as error:
                raise self._with_log(error, latest) from None

    def _check_daemons(self, machines: Iterable[Machine]) -> None:
        # An outdated machine may well be broken: that can be why it is being replaced.
        for machine in filter(self.cluster.is_current, machines):
            if failure := self.cluster.fleet.failure(machine.name):
                raise MachineFails(
                    f"{failure.daemon} fails on {machine.name}. {_ending(failure.log)}",
                    fix=self._fix(machine.name, failure.daemon),
                )

    def _with_log(self, error: DeadlineExceeded, problem: str) -> DeadlineExceeded:
        """Add the log of the daemon that the wait was about to a timeout's error."""
        fleet = self.cluster.fleet
        if found := health.suspect(problem, fleet.machines()):
            name, daemon = found
            return DeadlineExceeded(
                f"{error.message}. That is up to {daemon}. {_ending(fleet.log(name, daemon))}",
                fix=self._fix(name, daemon),
            )
        return DeadlineExceeded(error.message, fix="Run the command again to go on waiting.")

    def _fix(self, machine: str, daemon: str) -> str:
        return (
            f"{NOT_ROLLED_BACK} Correct the cause and run the command again. The whole log:\n"
            f"  kubewright logs {machine} {daemon} --name {self.cluster.manifest.name}"
        )


def _ending(log: str) -> str:
    lines = [f"  {line[:400]}" for line in log.splitlines() if line.strip()][-_LOG_LINES:]
    return "\n".join(["Its log ends:", *lines]) if lines else "Its log is empty."
