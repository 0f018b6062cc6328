"""Check whether a cluster is healthy."""

from __future__ import annotations

from collections.abc import Iterator

from kubewright.errors import KubewrightError
from kubewright.events import step
from kubewright.lifecycle.cluster import Cluster
from kubewright.lifecycle.context import Context
from kubewright.lifecycle.dispatch import applied_cluster, engine_of
from kubewright.lifecycle.engine import Validation
from kubewright.lifecycle.use_cases.instances import instances
from kubewright.services.crash_loops import crash_loops
from kubewright.store.record import StaleRecord


def validate(
    context: Context, name: str, *, wait: float = 0, count: int = 1, interval: float = 1
) -> Validation:
    """Check until `count` checks in a row have passed, or one fails after `wait` seconds."""
    cluster, clock = applied_cluster(context, name), context.clock
    deadline = clock.monotonic() + wait
    passes, reported = 0, ""
    with step(context.listener, f"Validating {name}") as report:
        while True:
            failures = tuple(dict.fromkeys(_all_failures(cluster)))
            passes = 0 if failures else passes + 1
            if passes >= max(count, 1) or (failures and clock.monotonic() >= deadline):
                break
            if failures and failures[0] != reported:
                report(reported := failures[0])
            clock.sleep(interval)
            # Another command may be changing the cluster meanwhile.
            cluster = applied_cluster(context, name)
    warnings = tuple(engine_of(cluster).warnings())
    return Validation(tuple(instances(context, name)), failures, warnings)


def _all_failures(cluster: Cluster) -> Iterator[str]:
    try:
        engine_of(cluster).check_record()
    except StaleRecord as error:
        # The other checks would advise an apply, from a spec that is out of date.
        yield f"{error.message} {error.fix}"
        return
    failures = list(engine_of(cluster).failures())
    yield from failures
    try:
        if services := cluster.manifest.cluster.services:
            yield from crash_loops(cluster.client, services)
    except KubewrightError as error:
        # Otherwise the cause is among the failures already.
        if not failures:
            yield f"the pods of the services cannot be listed: {error.message}"
