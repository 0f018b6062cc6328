"""The phases of a roll, in their order."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import partial

from kubewright.clock import Task
from kubewright.clouds.fleet import HasWarmPools, Launch, Machine
from kubewright.errors import KubewrightError
from kubewright.events import Notice, step
from kubewright.graph.data_loss import check_during_apply
from kubewright.kube.drain import mark_for_update
from kubewright.kube.leases import release_leases
from kubewright.lifecycle.options import RollOptions
from kubewright.lifecycle.self_managed.cluster import SelfManagedCluster
from kubewright.lifecycle.self_managed.machines.changes import roll_losses
from kubewright.lifecycle.self_managed.machines.groups import (
    GroupWork,
    bastion_work,
    group_work,
    outdated_warmed,
)
from kubewright.lifecycle.self_managed.machines.nodes import flags, our_nodes
from kubewright.lifecycle.self_managed.roll.control_plane import ControlPlaneRoll
from kubewright.lifecycle.self_managed.roll.node_pools import roll_node_pool
from kubewright.lifecycle.self_managed.roll.steps import MachineSteps
from kubewright.lifecycle.self_managed.roll.workers import GroupRoll
from kubewright.lifecycle.self_managed.version_skew import lagging_control_plane
from kubewright.tasks import together


class Roll:
    """Call `bastions`, `warm_pools`, `start_api`, `control_plane` and `workers`, in that order."""

    def __init__(
        self, cluster: SelfManagedCluster, options: RollOptions, check_lock: Callable[[], None]
    ) -> None:
        self._cluster, self._options = cluster, options
        self._steps = MachineSteps(cluster, options, check_lock)
        self._started = cluster.context.clock.now()
        forced = filter(options.selects, cluster.fleet.machines()) if options.force else ()
        self._flags = {machine.name: "forced" for machine in forced}

    def bastions(self) -> None:
        for work in bastion_work(self._cluster, self._options.force):
            for machine in filter(self._options.selects, work.outdated):
                self._steps.confirm(machine)
                self._steps.check_replaceable(machine)
                self._steps.remove(machine)
                self._steps.launch([Launch(work.name)])

    def warm_pools(self) -> None:
        """Remove outdated warmed machines, before any can take the place of one in service."""
        fleet, outdated = self._cluster.fleet, outdated_warmed(self._cluster, self._options)
        for machine in (machine for machines in outdated.values() for machine in machines):
            assert isinstance(fleet, HasWarmPools)
            self._steps.check_lock()
            with step(
                self._cluster.context.listener, f"Removing {machine.name} from its warm pool"
            ):
                fleet.remove_warmed(machine.name)

    def start_api(self) -> Task:
        """Start, launch and repair machines without the API, and wait until it serves."""
        for machine in self._cluster.fleet.machines():
            if not (machine.booted or machine.diskless or machine.unreachable):
                with step(self._cluster.context.listener, f"Starting {machine.name}"):
                    self._cluster.fleet.start(machine.name)
        resizes = any(work.missing or work.surplus for work in self._work(control_plane=True))
        if resizes and self._cluster.updates_in_place:
            yield from ControlPlaneRoll(self._steps).remove_dead_members()
        workers = [] if lagging_control_plane(self._cluster) else self._work(control_plane=False)
        self._fill(self._work(control_plane=True) + workers)
        serving = {each.serving for each in self._cluster.fleet.machines() if each.control_plane}
        if serving == {True, False} and not self._options.cloud_only:
            # The others can say whether it ever joined.
            yield from self._share_flags()
        outdated = [machine for work in self._work(control_plane=True) for machine in work.outdated]
        yield from ControlPlaneRoll(self._steps).repair(outdated)
        if not self._options.cloud_only:
            yield from self._steps.waits.for_api(excused=self._flags)
            yield from self._steps.waits.for_call("the leaders' leases", self._release_old_leases)

    def control_plane(self, *, shrinks: bool) -> Task:
        """Roll the control plane.

        `shrinks` says that etcd may have members which the spec does not.
        """
        roll = ControlPlaneRoll(self._steps)
        if not self._options.cloud_only:
            yield from self._share_flags()
            yield from self._steps.waits.for_call("the volumes", self._check_local_volumes)
        groups = self._work(control_plane=True)
        self._reregister(groups)
        self._stage([*groups, *self._work(control_plane=False)])
        surplus = [machine for work in groups for machine in work.surplus]
        if surplus or shrinks:
            yield from roll.shrink(surplus)
        outdated = [machine for work in groups for machine in work.outdated]
        if chosen := list(filter(self._options.selects, outdated)):
            # Otherwise a pod that tolerates the control plane would be moved by every drain.
            workers = (each for work in self._work(control_plane=False) for each in work.outdated)
            yield from self._steps.taint([*chosen, *filter(self._options.selects, workers)])
        yield from roll.replace(chosen)

    def workers(self) -> Task:
        """Roll the groups of the role APIServer, and then the workers."""
        groups = self._covered()
        if any(work.api_server for work in groups):
            yield from self._roll_groups(groups, api_servers=True)
            groups = self._covered()
        yield from self._roll_groups(groups, api_servers=False)

    def _covered(self) -> list[GroupWork]:
        return [work for work in self._work(control_plane=False) if self._options.covers(work.name)]

    def _roll_groups(self, groups: Sequence[GroupWork], *, api_servers: bool) -> Task:
        cluster, groups = self._cluster, [work for work in groups if work.api_server == api_servers]
        # No kubelet may be newer than an API server.
        lagging = [m for m in lagging_control_plane(cluster) if m.control_plane or not api_servers]
        if lagging:
            return self._hold_back(groups, lagging)
        self._reregister(groups)
        self._fill(groups)
        groups = [work for work in self._covered() if work.api_server == api_servers]
        if any(work.surplus or any(map(self._options.selects, work.outdated)) for work in groups):
            # Pods that are about to move may need any of these.
            # Karpenter may remove one of its own at any time.
            staying = [each.name for work in groups if not work.karpenter for each in work.current]
            yield from together(map(self._steps.wait_until_ready, staying), cluster.context.clock)
            # A group that is to go keeps its pods until the others have settled.
            for stays in (True, False):
                chosen = (
                    work for work in groups if (work.name in cluster.manifest.groups) == stays
                )
                rolls = (
                    roll_node_pool(self._steps, work)
                    if work.karpenter
                    else GroupRoll(self._steps, work).run()
                    for work in chosen
                )
                if cluster.updates_in_place:
                    # With no surge, groups side by side would each take a host's pods away.
                    for each in rolls:
                        yield from each
                else:
                    yield from together(rolls, cluster.context.clock)
        return None

    def staying(self) -> set[str]:
        """Return the machines that this roll must see Ready: not those that it leaves outdated."""
        groups = group_work(self._cluster, self._cluster.fleet.machines(), self._flagged)
        return {m.name for work in groups if self._options.covers(work.name) for m in work.current}

    @property
    def _flagged(self) -> set[str]:
        return self._flags.keys() - self._steps.updated

    def _stage(self, groups: Sequence[GroupWork]) -> None:
        """Send all binaries before the first drain, so that no host is down during a transfer."""
        chosen = [m.name for work in groups for m in work.outdated if self._options.selects(m)]
        if chosen and self._cluster.updates_in_place:
            self._cluster.hosts.stage(chosen)

    def _work(self, *, control_plane: bool) -> list[GroupWork]:
        groups = group_work(self._cluster, self._cluster.fleet.machines(), self._flagged)
        return [work for work in groups if work.control_plane == control_plane]

    def _fill(self, groups: Sequence[GroupWork]) -> None:
        """Launch the missing machines as far as the surge allows, which an interrupted roll may
        have used.
        """
        missing = []
        for work in groups:
            surge = self._cluster.update_strategy(work.name).limits(work.size)[0]
            is_free = work.control_plane or self._cluster.updates_in_place
            excess = 0 if is_free else max(len(work.surplus) - surge, 0)
            missing += work.missing[excess:]
        if missing:
            self._steps.launch(missing)

    def _reregister(self, groups: Iterable[GroupWork]) -> None:
        """Put machines back in the load balancers that an interrupted roll took out, and that now
        stay.
        """
        for machine in (machine for work in groups for machine in work.current):
            if machine.deregistered:
                self._cluster.fleet.set_deregistered(machine.name, False)

    def _release_old_leases(self) -> None:
        fleet, now = self._cluster.fleet, self._cluster.context.clock.now()
        for machine in fleet.machines():
            if machine.control_plane and machine.booted and now - machine.booted < fleet.join_time:
                release_leases(
                    self._cluster.client, machine.hostname or machine.name, machine.booted
                )

    def _share_flags(self) -> Task:
        cluster, waits = self._cluster, self._steps.waits
        for name in self._flags:
            yield from waits.for_call(
                f"node {name}", partial(mark_for_update, cluster.client, name)
            )

        def read() -> None:
            found = flags(cluster, cluster.fleet.machines(), our_nodes(cluster), self._started)
            self._flags = found | self._flags

        yield from waits.for_call("the nodes", read)

    def _check_local_volumes(self) -> None:
        """Check again, before any node is cordoned: the plan may have been made without the API."""
        cluster = self._cluster
        losses = roll_losses(cluster, cluster.fleet.machines(), self._flags, self._options)
        check_during_apply(losses.values(), cluster.allow_data_loss)

    def _hold_back(self, groups: Sequence[GroupWork], lagging: Sequence[Machine]) -> None:
        selects = self._options.selects
        message = (
            f"Workers must wait: the API server on {lagging[0].name} is older than they would be."
        )
        fix = "Replace the control plane first, with `kubewright rolling-update cluster --yes`."
        if any(any(map(selects, work.outdated)) for work in groups):
            raise KubewrightError(message, fix=fix)
        if any(work.missing or work.surplus for work in groups):
            self._cluster.context.listener(Notice(f"{message} {fix}", warning=True))
