"""Drain the Nodes of a managed cluster's pools, and check their health."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from kubewright.clock import finish, wait_until
from kubewright.clouds.managed.model import LivePool, Operation
from kubewright.clouds.managed.steps import POOL, Step
from kubewright.clouds.managed.steps import steps as due_steps
from kubewright.errors import KubewrightError, NoAddress, TemporaryError
from kubewright.events import Notice
from kubewright.events import step as reported
from kubewright.graph.data_loss import check_during_apply
from kubewright.graph.plan import Change, DataLoss, Disruption
from kubewright.kube.client import Object, Untrusted
from kubewright.kube.drain import DRAINING, cordon, drain
from kubewright.kube.health import NODES, node_problem
from kubewright.lifecycle.engine import Instance
from kubewright.lifecycle.managed.cluster import ManagedCluster
from kubewright.lifecycle.options import RollOptions
from kubewright.lifecycle.workloads.critical_pods import critical_pod_problems
from kubewright.lifecycle.workloads.local_volumes import LocalVolumes
from kubewright.spec.model.roles import Role

_ZONE = "topology.kubernetes.io/zone"


def nodes_of(cluster: ManagedCluster, pool: LivePool) -> dict[str, Object]:
    found = cluster.client.find(NODES, labelSelector=f"{cluster.cloud.pool_label}={pool.name}")
    return {node["metadata"]["name"]: node for node in found}


def with_losses(
    cluster: ManagedCluster, steps: Sequence[Step], pools: Sequence[LivePool]
) -> list[Change]:
    """Return the steps' changes, marked where the nodes that go have local volumes."""
    volumes, by_name = LocalVolumes(cluster.client), {pool.name: pool for pool in pools}

    def loss(step: Step) -> DataLoss | None:
        if not ends_nodes(step) or not (pool := by_name.get(step.change.name)):
            return None
        nodes = list(nodes_of(cluster, pool).values())
        going = surplus(nodes, step.shrinks.size) if step.shrinks else nodes
        return volumes.loss(_group(cluster, pool), [each["metadata"]["name"] for each in going])

    return [step.change.losing(loss(step)) for step in steps]


def ends_nodes(step: Step) -> bool:
    """Return whether it deletes, shrinks or upgrades a pool. A replacement ends in a deletion."""
    harmful = (Disruption.REMOVES_MACHINES, Disruption.REPLACES_MACHINES)
    return step.change.kind == POOL and not step.makes and step.change.disruption in harmful


def _group(cluster: ManagedCluster, pool: LivePool) -> str:
    return cluster.cloud.group_of(pool) or pool.name


def prepare_pool_deletion(cluster: ManagedCluster, options: RollOptions, step: Step) -> None:
    """Wait until a pool's successor is Ready, and drain the pool."""
    old, new = step.retires, step.successor
    if new and new.status.failure:
        raise KubewrightError(
            f"The pool {new.name} has failed: {new.status.failure}",
            fix=f"{step.change.name} was kept. Correct the cause, and run the command again.",
        )
    if old is None or options.cloud_only:
        return
    _drain(cluster, options, old, list, new)


def draining_surplus(cluster: ManagedCluster, options: RollOptions, step: Step) -> Step:
    """Return the step so that, if it shrinks a pool, it drains nodes and removes just those."""
    if (shrink := step.shrinks) is None or options.cloud_only:
        return step

    def start() -> Operation:
        drained = _drain(cluster, options, shrink.pool, lambda nodes: surplus(nodes, shrink.size))
        return shrink.start([node["spec"].get("providerID", "") for node in drained])

    return replace(step, start=start)


def surplus(nodes: list[Object], size: int) -> list[Object]:
    """Choose the nodes beyond `size`: those we began to drain, unready ones, then by zone."""

    def zone(node: Object) -> str:
        return str(node["metadata"].get("labels", {}).get(_ZONE, ""))

    def rank(node: Object) -> tuple[object, ...]:
        begun = DRAINING in node["metadata"].get("annotations", {})
        return begun, bool(node_problem(node)), in_zone[zone(node)], node["metadata"]["name"]

    left, chosen, in_zone = list(nodes), [], Counter(map(zone, nodes))
    while len(left) > size:
        chosen.append(node := max(left, key=rank))
        left.remove(node)
        in_zone[zone(node)] -= 1
    return chosen


def _drain(
    cluster: ManagedCluster,
    options: RollOptions,
    old: LivePool,
    choose: Callable[[list[Object]], list[Object]],
    new: LivePool | None = None,
) -> list[Object]:
    """Drain the chosen nodes of `old` once those of `new` are Ready, and return them."""
    listener, clock = cluster.context.listener, cluster.context.clock
    chosen: dict[str, Object] = {}

    def pending_reason() -> str | None:
        if problem := next(_lacks(cluster, new), None) if new else None:
            return problem
        chosen.clear()
        for node in choose(list(nodes_of(cluster, old).values())):
            chosen[node["metadata"]["name"]] = node
        if loss := LocalVolumes(cluster.client).loss(_group(cluster, old), chosen):
            check_during_apply([loss], cluster.allow_data_loss)
        # All at once, so that no pod moves twice.
        for name in chosen:
            cordon(cluster.client, name)
        return None

    with reported(listener, f"Draining pool {old.name}") as report:
        fix = f"{old.name} was kept. With --cloudonly, the cloud removes nodes by its own rules."
        how = {"goal": "the nodes", "timeout": options.timeout, "interval": 1, "fix": fix}
        wait_until(pending_reason, clock=clock, report=report, **how)
        for name in chosen:
            task = drain(
                cluster.client,
                name,
                timeout=options.drain_timeout,
                clock=clock,
                report=report,
                warn=lambda text: listener(Notice(text, warning=True)),
            )
            finish(task, clock)
    return list(chosen.values())


def failures(cluster: ManagedCluster) -> Iterator[str]:
    cloud, name = cluster.cloud, cluster.manifest.name
    observed, update = cluster.observe(), f"Run `kubewright update cluster {name} --yes`."
    if observed.cluster is None:
        yield f"{cloud.title} does not have the cluster. {update}"
        return
    yield from (f"{failure}. Its console may say more." for failure in observed.failures)
    have = set(map(cloud.group_of, observed.pools))
    yield from (
        f"group {g} has no pool. {update}" for g in cluster.manifest.groups if g not in have
    )
    try:
        for pool in (each for each in observed.pools if cloud.group_of(each)):
            yield from (f"{lack}. See `kubectl describe nodes`." for lack in _lacks(cluster, pool))
        pods = critical_pod_problems(cluster)
        yield from (f"{problem}. See `kubectl describe pod`." for problem in pods)
    except NoAddress:
        pass  # Its cause is the first of the failures.
    except (TemporaryError, Untrusted) as error:
        yield f"{error.message}. Check kubernetesApiAccess and privateEndpoint."


def _lacks(cluster: ManagedCluster, pool: LivePool) -> Iterator[str]:
    nodes = nodes_of(cluster, pool)
    problems = [f"node {name} {why}" for name in nodes if (why := node_problem(nodes[name]))]
    least = pool.settings["minSize"] if pool.size is None else pool.size
    if (ready := len(nodes) - len(problems)) < least:
        yield f"pool {pool.name} has {ready} of its {least} nodes Ready"
        yield from problems


_OUTDATED = (Disruption.REPLACES_MACHINES, Disruption.REMOVES_MACHINES)


def pool_instances(cluster: ManagedCluster) -> Iterator[Instance]:
    cloud = cluster.cloud
    observed = cluster.observe()
    due = {
        step.change.name
        for step in due_steps(cloud, observed)
        if step.change.disruption in _OUTDATED
    }
    for pool in observed.pools:
        for name, node in nodes_of(cluster, pool).items():
            listed = node["status"].get("addresses", ())
            address = next((each["address"] for each in listed if each["type"] == "InternalIP"), "")
            group, ready = cloud.group_of(pool) or pool.name, not node_problem(node)
            yield Instance(name, group, Role.NODE.value, address, True, pool.name not in due, ready)
