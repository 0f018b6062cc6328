"""The steps that a roll takes on a single machine."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial

from kubewright.clock import Task
from kubewright.clouds.fleet import AutoscalingGroups, Launch, Machine
from kubewright.errors import DeadlineExceeded, KubewrightError
from kubewright.events import Notice, step
from kubewright.kube.drain import cordon, drain, forget_node, set_tainted
from kubewright.kube.leases import release_leases
from kubewright.lifecycle.options import RollOptions
from kubewright.lifecycle.self_managed.cluster import SelfManagedCluster
from kubewright.lifecycle.self_managed.machines.waits import MachineFails, Waits
from kubewright.node.config.etcd import members

# The last two because a control-plane machine's kubelet reports to its own API server alone.
_END_PODS = ("agent", "containerd", "kubelet", "etcd", "kube-apiserver")


@dataclass(frozen=True)
class MachineSteps:
    cluster: SelfManagedCluster
    options: RollOptions
    # Raises once another writer has taken over the cluster.
    check_lock: Callable[[], None]
    # The hosts that this roll has updated in place.
    updated: set[str] = field(default_factory=set)

    @property
    def waits(self) -> Waits:
        return Waits(self.cluster, self.options.timeout)

    def launch(self, requests: Sequence[Launch]) -> list[str]:
        self.check_lock()
        self.cluster.check_can_launch({request.group for request in requests})
        groups = ", ".join(dict.fromkeys(request.group for request in requests))
        with step(self.cluster.context.listener, f"Launching machines in {groups}"):
            return self.cluster.fleet.launch(requests, self.cluster.keyring)

    def wait_until_ready(self, name: str, *, first: Callable[[], None] | None = None) -> Task:
        """Wait for a machine that has just started. `first` is called once the API answers."""
        options = self.options
        if not options.cloud_only:
            with self._tolerating(not options.fail_on_validate_error):
                yield from self.waits.for_machine(name, options.validate_count, first)

    def wait_for_node_pool(self, group: str, outdated: Collection[str]) -> Task:
        with self._tolerating(not self.options.fail_on_validate_error):
            yield from self.waits.for_node_pool(group, outdated)
        if self.options.node_interval:
            yield self.options.node_interval

    def check_replaceable(self, machine: Machine) -> None:
        """Raise if nothing could be launched in its place, which may change during a long roll."""
        group = members(self.cluster.manifest).get(machine.etcd_member or "", machine.group)
        self.cluster.check_can_launch({group})

    def confirm(self, machine: Machine) -> None:
        if self.options.confirm and not self.options.confirm(machine):
            raise KubewrightError(f"Stopped before {machine.name}.", fix="Run it again to go on.")

    def taint(self, machines: Iterable[Machine]) -> Task:
        """Have pods prefer other nodes than these, which are to be replaced."""
        for name in () if self.options.cloud_only else [machine.name for machine in machines]:
            taint = partial(set_tainted, self.cluster.client, name, True)
            yield from self.waits.for_call(f"{name}'s taint", taint)

    def cordon_and_drain(self, machine: Machine) -> Task:
        """Cordon the node, take it out of the load balancers, and evict its pods."""
        cluster, options = self.cluster, self.options
        self.check_lock()
        if not options.cloud_only:
            goal = f"{machine.name}'s cordon"
            yield from self.waits.for_call(goal, partial(cordon, cluster.client, machine.name))
        cluster.fleet.set_deregistered(machine.name, True)
        if options.cloud_only or not self._can_drain(machine):
            return
        with (
            self._tolerating(not options.fail_on_drain_error),
            step(cluster.context.listener, f"Draining {machine.name}") as report,
        ):
            yield from drain(
                cluster.client,
                machine.name,
                timeout=options.drain_timeout,
                clock=cluster.context.clock,
                report=report,
                warn=lambda text: cluster.context.listener(Notice(text, warning=True)),
            )
        if options.post_drain_delay:
            yield options.post_drain_delay

    def remove(self, machine: Machine, *, surplus: bool = False) -> None:
        self.check_lock()
        fleet = self.cluster.fleet
        with step(self.cluster.context.listener, f"Removing {machine.name}"):
            if surplus and isinstance(fleet, AutoscalingGroups):
                fleet.scale_in(machine.name)
            else:
                fleet.remove(machine.name)

    def forget(self, machine: Machine) -> Task:
        if not self.options.cloud_only:
            if machine.control_plane and machine.hostname:
                release = partial(release_leases, self.cluster.client, machine.hostname)
                yield from self.waits.for_call("the leaders' leases", release)
            forget = partial(forget_node, self.cluster.client, machine.name)
            yield from self.waits.for_call(f"node {machine.name} to go", forget)

    def retire(self, machine: Machine, *, surplus: bool = False) -> Task:
        yield from self.cordon_and_drain(machine)
        self.remove(machine, surplus=surplus)
        yield from self.forget(machine)

    def _can_drain(self, machine: Machine) -> bool:
        """Return whether a drain can finish.

        It cannot with a dead kubelet, or on a cluster's only node.
        """
        fleet = self.cluster.fleet
        alone = machine.control_plane and len(fleet.machines()) == 1
        failure = fleet.failure(machine.name)
        is_stopped = not machine.booted and not machine.unreachable
        return not (alone or is_stopped or (failure and failure.daemon in _END_PODS))

    @contextmanager
    def _tolerating(self, tolerated: bool) -> Iterator[None]:
        try:
            yield
        except (DeadlineExceeded, MachineFails) as error:
            if not tolerated:
                raise
            self.cluster.context.listener(Notice(f"Going on. {error.message}", warning=True))
