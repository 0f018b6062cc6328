"""Apply the services, each as soon as those it depends on are ready, and then prune."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from kubewright.applier.live_objects import LiveObjects
from kubewright.applier.owner import ADD_ONS
from kubewright.clock import Task
from kubewright.errors import Invalid, KubewrightError
from kubewright.events import step
from kubewright.kube.client import Client, Object
from kubewright.services.departures import departures, label
from kubewright.services.pruning import prune
from kubewright.services.release_applier import ReleaseApplier
from kubewright.services.rendering import RenderedService
from kubewright.services.run import Run
from kubewright.services.service_applier import ServiceApplier
from kubewright.services.service_set import ServiceSet
from kubewright.services.uninstall import make_room
from kubewright.spec.durations import parse_duration
from kubewright.tasks import together

_MOST_NAMED = 10


def apply_add_ons(service_set: ServiceSet, client: Client, timeout: float) -> Task:
    """Apply the add-ons without waiting for their pods, which may have no node yet."""
    service = _add_ons(service_set)
    if not service.objects:
        return
    with step(service_set.helm.listener, "Applying add-ons") as report:
        applier = ServiceApplier.of(service_set, LiveObjects(client), service, timeout, report)
        yield from applier.wait(
            "the API", lambda: applier.live_objects.record_kinds(service.objects)
        )
        yield from applier.apply_objects(service.objects)


def apply_services(
    service_set: ServiceSet, client: Client, timeout: float, check_lock: Callable[[], None]
) -> Task:
    common = ServiceApplier.of(
        service_set, LiveObjects(client), _add_ons(service_set), timeout, lambda reason: None
    )
    run = yield from common.ask(lambda: _begin(service_set, client))
    services = _Services(run, check_lock)
    users = [service for service in service_set.services if service.name != ADD_ONS]
    yield from together(map(services.apply, users), service_set.helm.clock)
    if services.failures:
        raise KubewrightError(
            "\n".join(services.failures[name] for name in sorted(services.failures)),
            fix=f"The other services are applied, and {_deletions(run)} "
            "Correct the cause, and run the command again.",
        )
    check_lock()
    yield from prune(run, common)


def _add_ons(service_set: ServiceSet) -> RenderedService:
    (service,) = (each for each in service_set.services if each.name == ADD_ONS)
    return service


def _begin(service_set: ServiceSet, client: Client) -> Run:
    run = Run(service_set, client)
    run.live_objects.record_kinds(service_set.objects)
    run.ledger.record_timeouts(
        [service for service in service_set.services if service.name != ADD_ONS]
    )
    run.jobs.remove_placeholders()
    # First of all, so that a service can take an object before the release that has it is reached.
    for release in run.desired.managed_releases:
        label(run.live_objects, departures(run.live_objects, run.desired, release).moving, release)
    return run


def _deletions(run: Run) -> str:
    if not run.deleted:
        return "nothing was pruned or rolled back."
    titles = sorted(run.deleted, key=lambda title: (not title.startswith("Release "), title))
    more = f" and {len(titles) - _MOST_NAMED} more" if len(titles) > _MOST_NAMED else ""
    named = ", ".join(titles[:_MOST_NAMED]) + more
    return f"nothing was rolled back. These were already deleted or replaced: {named}."


class _Services:
    def __init__(self, run: Run, check_lock: Callable[[], None]) -> None:
        self.failures: dict[str, str] = {}
        self._run, self._check_lock = run, check_lock
        self._ended: set[str] = set()

    def apply(self, service: RenderedService) -> Task:
        run, mask = self._run, self._run.service_set.masking.text
        while not self._ended.issuperset(service.spec.depends_on):
            yield 0.05
        self._check_lock()
        if failed := sorted(self.failures.keys() & service.spec.depends_on):
            self.failures[service.name] = (
                f"Service {service.name} was skipped: it needs {failed[0]}."
            )
        else:
            try:
                with step(
                    run.service_set.helm.listener, f"Applying service {service.name}"
                ) as report:
                    timeout = parse_duration(service.spec.timeout).total_seconds()
                    applier = ServiceApplier.of(
                        run.service_set,
                        run.live_objects,
                        service,
                        timeout,
                        lambda reason: report(mask(reason)),
                        run,
                    )
                    yield from self._deliver(applier)
            except (KubewrightError, Invalid) as error:
                self.failures[service.name] = (
                    f"Service {service.name} failed. {mask(error.message)}"
                )
        self._ended.add(service.name)

    def _deliver(self, applier: ServiceApplier) -> Task:
        run, service = self._run, applier.service
        yield from applier.make_namespaces()
        if service.spec.helm:
            bodies: Sequence[Object] = yield from ReleaseApplier(run, applier).deliver()
        else:
            bodies = run.service_set.objects_of(service)
            yield from make_room(run, applier, bodies)
            yield from applier.apply_objects(bodies)
        yield from applier.await_workloads(bodies)
