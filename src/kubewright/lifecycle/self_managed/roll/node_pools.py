"""Roll a group that Karpenter manages. It launches a machine only once an old one has gone."""

from __future__ import annotations

from functools import partial

from kubewright.clock import Task
from kubewright.clouds.fleet import HasNodePools
from kubewright.lifecycle.self_managed.machines.groups import GroupWork
from kubewright.lifecycle.self_managed.roll.steps import MachineSteps
from kubewright.tasks import together

# Karpenter gathers pending pods for up to 10 seconds, and EC2 then takes a moment to list a launch.
_UNTIL_IT_LAUNCHES = 20


def roll_node_pool(steps: MachineSteps, work: GroupWork) -> Task:
    """Retire one machine first, and then maxUnavailable at a time, each once the new are Ready."""
    cluster, fleet = steps.cluster, steps.cluster.fleet
    if not (old := list(filter(steps.options.selects, work.outdated))):
        return
    assert isinstance(fleet, HasNodePools)
    if not steps.options.cloud_only:
        lag = partial(fleet.node_pool_lag, cluster.client, work.name)
        yield from steps.waits.watch(f"the NodePool {work.name}", lag)
    yield from steps.taint(old)
    at_once, count = max(cluster.update_strategy(work.name).limits(work.size)[1], 1), 1
    while old:
        # Karpenter may have consolidated some meanwhile.
        batch, old = [each for each in old[:count] if fleet.machine(each.name)], old[count:]
        for machine in batch:
            steps.confirm(machine)
            steps.check_replaceable(machine)
        yield from together(map(steps.retire, batch), cluster.context.clock)
        if batch and not steps.options.cloud_only:
            yield _UNTIL_IT_LAUNCHES
            yield from steps.wait_for_node_pool(work.name, {each.name for each in work.outdated})
            count = at_once
