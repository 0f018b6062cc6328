"""Roll one group of workers, within its maxSurge and maxUnavailable."""

from __future__ import annotations

from collections import deque
from contextlib import closing

from kubewright.clock import Task
from kubewright.clouds.fleet import Launch, Machine
from kubewright.errors import TemporaryError
from kubewright.kube.drain import cordon
from kubewright.kube.health import node_problem
from kubewright.lifecycle.self_managed.machines.groups import GroupWork
from kubewright.lifecycle.self_managed.machines.nodes import our_nodes
from kubewright.lifecycle.self_managed.roll import in_place
from kubewright.lifecycle.self_managed.roll.steps import MachineSteps
from kubewright.tasks import TaskPool

# A group is listed again once a tenth of it has come or gone. Each time would be quadratic.
_LISTINGS = 10


class GroupRoll:
    """Launches whenever the surge allows, and retires whenever enough others are available."""

    def __init__(self, steps: MachineSteps, work: GroupWork) -> None:
        self._steps, self._cluster, self._group = steps, steps.cluster, work.name
        chosen = [machine for machine in work.outdated if steps.options.selects(machine)]
        self._old = deque([*reversed(work.surplus), *chosen])
        self._chosen = chosen
        replaced = [] if self._cluster.updates_in_place else chosen
        self._launches = deque(
            [*work.missing, *(Launch(work.name, replaces=m.name) for m in replaced)]
        )
        self._present = {m.name: m for m in (*work.current, *work.outdated, *work.surplus)}
        self._total, self._size = len(self._present), work.size
        self._surge, self._unavailable = self._cluster.update_strategy(work.name).limits(work.size)
        self._available: set[str] = set()
        self._new: set[str] = {machine.name for machine in work.current}
        self._leaving: set[str] = set()
        # Until one new machine works, the new configuration may be what is broken.
        self._proven = not chosen
        self._since_listing, self._refusal = 0, ""
        self._pool = TaskPool(self._cluster.context.clock)

    def run(self) -> Task:
        if not self._old:
            return
        steps = self._steps
        yield from steps.taint(self._chosen)
        yield from self._refresh_nodes()
        self._proven = self._proven or bool(self._new & self._available)
        with closing(self._pool):
            while self._old or self._launches or self._pool:
                if self._since_listing * _LISTINGS >= self._size > 0:
                    yield from self._refresh_nodes()
                while self._launch() or self._retire():
                    pass
                if self._pool:
                    yield from self._pool.until_one_ends()
                else:
                    yield from steps.waits.watch(f"group {self._group}", self._shortfall)

    def _launch(self) -> bool:
        room = self._total < self._size + self._surge
        if not (self._launches and room) or (self._pool and not self._proven):
            return False
        (name,) = self._steps.launch([self._launches.popleft()])
        self._total += 1
        self._pool.add(self._wait_until_ready(name))
        return True

    def _retire(self) -> bool:
        if not self._old or (self._pool and not self._proven) or not self._can_lose(self._old[0]):
            return False
        self._steps.confirm(self._old[0])
        if self._launches:
            self._steps.check_replaceable(self._old[0])
        self._steps.check_lock()
        try:
            # Now or not at all: by the time that a retry got through, another node might be down.
            if not self._steps.options.cloud_only:
                cordon(self._cluster.client, self._old[0].name)
        except TemporaryError as error:
            self._refusal = error.message
            return False
        machine = self._old.popleft()
        self._available.discard(machine.name)
        self._leaving.add(machine.name)
        stays = self._cluster.updates_in_place and machine in self._chosen
        self._pool.add(self._update(machine) if stays else self._leave(machine))
        return True

    def _can_lose(self, machine: Machine) -> bool:
        enough = len(self._available) > self._size - self._unavailable
        return enough or machine.name not in self._available

    def _wait_until_ready(self, name: str) -> Task:
        yield from self._steps.wait_until_ready(name)
        yield from self._count_in(name)

    def _update(self, machine: Machine) -> Task:
        yield from self._steps.cordon_and_drain(machine)
        yield from in_place.update(self._steps, machine)
        self._leaving.remove(machine.name)
        yield from self._count_in(machine.name)

    def _count_in(self, name: str) -> Task:
        if self._steps.options.node_interval:
            yield self._steps.options.node_interval
        if machine := self._cluster.fleet.machine(name):
            self._present[name] = machine
            self._available.add(name)
        self._new.add(name)
        self._proven = True
        self._since_listing += 1

    def _leave(self, machine: Machine) -> Task:
        yield from self._steps.retire(machine, surplus=machine not in self._chosen)
        del self._present[machine.name]
        self._total -= 1
        self._since_listing += 1

    def _refresh_nodes(self) -> Task:
        yield from self._steps.waits.for_call(
            f"the nodes of group {self._group}", self._read_from_api
        )

    def _read_from_api(self) -> None:
        options, self._since_listing = self._steps.options, 0
        nodes = {} if options.cloud_only else our_nodes(self._cluster, self._group)
        old = {machine.name for machine in self._old}

        def takes_pods(machine: Machine) -> bool:
            node = nodes.get(machine.name)
            if options.cloud_only or (
                not options.fail_on_validate_error and machine.name not in old
            ):
                return True
            if not node or not machine.booted or node_problem(node, machine.booted):
                return False
            return machine.name not in old or not node["spec"].get("unschedulable")

        staying = (each for name, each in self._present.items() if name not in self._leaving)
        self._available = {machine.name for machine in staying if takes_pods(machine)}
        # What serves nobody goes first, and costs nothing.
        self._old = deque(sorted(self._old, key=lambda machine: machine.name in self._available))

    def _shortfall(self) -> str | None:
        if self._refusal:
            refusal, self._refusal = self._refusal, ""
            return refusal
        self._read_from_api()
        if self._can_lose(self._old[0]):
            return None
        down = sorted(self._present.keys() - self._available)
        reason = f"node {down[0]} is not Ready" if down else "it lacks machines"
        return f"{reason}, so {self._old[0].name} must stay for now"
