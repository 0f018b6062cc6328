"""Plan what an apply would do to the services' objects and releases."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

from kubewright.applier.compare import ObjectChange, compare
from kubewright.applier.data_guard import DataGuard
from kubewright.applier.fields import changed
from kubewright.applier.live_objects import LiveObjects
from kubewright.applier.objects import ObjectKey, key_of, name_of, title_of
from kubewright.applier.owner import ADD_ONS, SERVICE_LABEL, was_created
from kubewright.applier.secrets import without_secrets
from kubewright.errors import KubewrightError, TemporaryError
from kubewright.graph.plan import Action, Change, Difference, Disruption, Plan, in_order
from kubewright.kube.client import ApiError, Client, Object
from kubewright.kube.parallel import in_parallel
from kubewright.services import hooks
from kubewright.services.adoption import Adoption
from kubewright.services.chart_contents import operation_for
from kubewright.services.departures import Departures, departures, is_prunable, is_unlabelled_in
from kubewright.services.desired import Desired
from kubewright.services.expiring_jobs import ExpiringJobs
from kubewright.services.ledger import Ledger
from kubewright.services.readiness import WORKLOADS
from kubewright.services.releases import Release
from kubewright.services.rendering import RenderedService
from kubewright.services.service_set import ServiceSet

_BUILT_IN_NAMESPACES = ("default", "kube-system", "kube-public")


def plan_services(name: str, service_set: ServiceSet, client: Client | None) -> Plan:
    """Return the plan for a cluster's services. Without a client, the cluster is yet to be."""
    planner = _LivePlanner(service_set, client) if client else _Planner(service_set, None)
    changes = [
        change for service in service_set.services for change in in_order(planner.service(service))
    ]
    changes += in_order(planner.removals())
    warnings = sorted(planner.warnings + planner.unobserved)
    found = Plan(name, tuple(changes), tuple(warnings), " ".join(planner.unobserved))
    return service_set.masking.plan(found)


class _Planner:
    """Plans for a cluster that does not exist yet, in which everything is to be created."""

    def __init__(self, service_set: ServiceSet, client: Client | None) -> None:
        self.warnings: list[str] = []
        self.unobserved: list[str] = []
        self._service_set, self._desired = service_set, Desired(service_set, client)
        self._namespaces = {*_BUILT_IN_NAMESPACES, *service_set.namespaces}

    def service(self, service: RenderedService) -> list[Change]:
        if service.spec.helm:
            changes = self._release(service)
        else:
            changes = self._objects(service, self._service_set.objects_of(service))
        if service.namespace not in self._namespaces:
            self._namespaces.add(service.namespace)
            namespace = {"apiVersion": "v1", "kind": "Namespace"}
            if not self._live(namespace | {"metadata": {"name": service.namespace}}, ""):
                changes.append(Change(Action.CREATE, "Namespace", service.namespace))
        return of_service(service.name, changes)

    def removals(self) -> list[Change]:
        return []

    def _release(self, service: RenderedService) -> list[Change]:
        release, chart = self._desired.release_of(service), self._desired.charts[service.name]
        crds = [body for body in self._crds(service) if self._desired.owns_crd(service, body)]
        changes = self._objects(service, crds, unmarked=True)
        if chart.error:
            self._not_compared(f"Service {service.name} cannot be previewed. {chart.error}")
        if release and release.is_current(service):
            drift = self._objects(service, release.objects)
            if drift or release.is_being_repaired:
                drift += self._hooks("upgrade", release.hooks, service.namespace, repairing=True)
            return changes + drift
        changes.append(_new_revision(service, release))
        if chart.offline:
            said = (
                f"Service {service.name} is previewed without the cluster, so what its chart looks "
                f"up there, such as a password, may turn out otherwise. {chart.offline}"
            )
            (self.unobserved if release else self.warnings).append(said)
        if not chart.error:
            changes += self._objects(service, chart.objects, upgrading=True)
            changes += self._hooks(operation_for(release), chart.hooks, service.namespace)
        return changes

    def _hooks(
        self, operation: str, bodies: Sequence[Object], namespace: str, *, repairing: bool = False
    ) -> list[Change]:
        changes: dict[ObjectKey, Change] = {}
        due = hooks.hooks_for(operation, bodies)
        is_deleted = hooks.is_deleted_by_repair if repairing else hooks.is_deleted_by_running
        for _, hook in due:
            events = " and ".join(event for event, each in due if each is hook)
            live = None if hooks.has_generated_name(hook) else self._live(hook, namespace)
            existing = Action.REPLACE if is_deleted(hook) else Action.UPDATE
            name = name_of(self._placed(hook, namespace))
            change = Change(existing if live else Action.CREATE, hook["kind"], name)
            changes[key_of(hook)] = self._marked(replace(change, effect=f"{events} hook"), live)
        return list(changes.values())

    def _objects(
        self, service: RenderedService, bodies: Sequence[Object], **how: bool
    ) -> list[Change]:
        return [Change(Action.CREATE, body["kind"], name_of(body)) for body in bodies]

    def _crds(self, service: RenderedService) -> Sequence[Object]:
        return self._desired.charts[service.name].crds

    def _not_compared(self, why: str) -> None:
        self.warnings.append(why)

    def _placed(self, body: Object, namespace: str) -> Object:
        return body

    def _live(self, body: Object, namespace: str) -> Object | None:
        return None

    def _marked(self, change: Change, live: Object | None, result: Object | None = None) -> Change:
        return change


class _LivePlanner(_Planner):
    """Plans against a running cluster."""

    def __init__(self, service_set: ServiceSet, client: Client) -> None:
        super().__init__(service_set, client)
        self._live_objects, self._guard = LiveObjects(client), DataGuard(client)
        self._jobs = ExpiringJobs(client, Ledger(client))
        self._departures = [
            departures(self._live_objects, self._desired, release)
            for release in self._desired.managed_releases
        ]
        moving = {
            key_of(live)
            for leaving in self._departures
            for live in leaving.moving
            if is_unlabelled_in(leaving.release, live)
        }
        self._adoption = Adoption(client, self._desired, moving)
        self._leftovers, _ = self._desired.leftovers(self._live_objects)
        self._going = {key_of(live) for live in self._leftovers if is_prunable(live)}
        self._going |= {key_of(live) for each in self._departures for live in each.deleted}

    def removals(self) -> list[Change]:
        changes = [change for each in self._departures for change in self._leaving(each)]
        in_releases = {key_of(live) for each in self._departures for live in each.deleted}
        for live in self._leftovers:
            if key_of(live) in in_releases:
                continue
            service = live["metadata"]["labels"][SERVICE_LABEL]
            label = (Difference(f"metadata.labels.{SERVICE_LABEL}", service, None),)
            why = "its chart keeps it" if was_created(live) else "Kubewright did not make it"
            kept = Change(Action.UPDATE, live["kind"], name_of(live), label)
            kept = replace(kept, effect=f"stays, because {why}")
            changes += of_service(service, [self._deletion(live) if is_prunable(live) else kept])
        return changes

    def _leaving(self, leaving: Departures) -> list[Change]:
        release = leaving.release
        changes = list(map(self._deletion, leaving.deleted))
        label = (Difference(f"metadata.labels.{SERVICE_LABEL}", None, release.name),)
        effect = "stays for as long as a service uses it"
        changes += [
            Change(Action.UPDATE, live["kind"], name_of(live), label, effect=effect)
            for live in leaving.in_use
            if is_unlabelled_in(release, live)
        ]
        if any(each is release for each in self._desired.removed):
            removal = Change(Action.DELETE, "Release", f"{release.namespace}/{release.name}")
            if leaving.runs_delete_hooks:
                changes += self._hooks("delete", release.hooks, release.namespace)
            elif hooks.hooks_for("delete", release.hooks):
                effect = "skips its delete hooks, since other services need some of its objects"
                removal = replace(removal, effect=effect)
            changes.append(removal)
        return of_service(release.name, changes)

    def _objects(
        self, service: RenderedService, bodies: Sequence[Object], **how: bool
    ) -> list[Change]:
        if not service.spec.helm:
            self._live_objects.list_kinds_of(bodies)
        return list(
            filter(None, in_parallel(lambda body: self._object(service, body, how), bodies))
        )

    def _object(
        self, service: RenderedService, body: Object, how: dict[str, bool]
    ) -> Change | None:
        live_objects = self._live_objects
        if not (placed := live_objects.placed(body, service.namespace)):
            return Change(Action.CREATE, body["kind"], name_of(body))
        if self._jobs.has_expired(placed):
            return None
        live = live_objects.live(placed)
        if live and how.get("upgrading") and (conflict := self._adoption.conflict(service, live)):
            self.warnings.append(f"Service {service.name}: {conflict}.")
        try:
            manager = self._adoption.previous_manager(service, live)
            step = compare(live_objects, service.owner, placed, taken_from=manager, **how)
            if step and not step.live:
                live_objects.client.apply(step.body, manager=step.manager, dry_run=True)
        except KubewrightError as error:
            if isinstance(error, TemporaryError) and not isinstance(error, ApiError):
                raise
            # No error: the same apply may bring the namespace, the field or the webhook.
            if not isinstance(error, ApiError) or error.code != 404:
                said = without_secrets(error.message, [placed])
                self.warnings.append(
                    f"Service {service.name}: {title_of(placed)} is refused: {said}"
                )
            found = changed(live, placed, partial=True) if live else ()
            step = ObjectChange(Action.UPDATE if live else Action.CREATE, placed, "", live, found)
        return self._marked(change_of(step), step.live, step.result) if step else None

    def _deletion(self, live: Object) -> Change:
        return self._marked(Change(Action.DELETE, live["kind"], name_of(live)), live)

    def _crds(self, service: RenderedService) -> Sequence[Object]:
        return self._adoption.crds_to_apply(self._live_objects, service)

    def _not_compared(self, why: str) -> None:
        self.unobserved.append(why)

    def _placed(self, body: Object, namespace: str) -> Object:
        return self._live_objects.placed(body, namespace) or body

    def _live(self, body: Object, namespace: str) -> Object | None:
        return self._live_objects.find(body, namespace)

    def _marked(self, change: Change, live: Object | None, result: Object | None = None) -> Change:
        return self._guard.with_owner_metadata(change, live, result, going=self._going)


def _new_revision(service: RenderedService, release: Release | None) -> Change:
    resumed = release and release.resumed
    revision = Difference(
        "revision", release and release.revision, (resumed.revision if resumed else 0) + 1
    )
    unfinished = f"its last revision is {release.status}" if release and release.abandoned else ""
    shown = (revision,) if revision.old != revision.new else ()
    action, name = (
        Action.UPDATE if release else Action.CREATE,
        f"{service.namespace}/{service.name}",
    )
    return Change(action, "Release", name, shown, effect=unfinished)


def change_of(step: ObjectChange) -> Change:
    key = key_of(step.body)
    change = Change(step.action, key.kind, name_of(step.body), step.differences)
    if step.action is Action.REPLACE:
        effect = "deletes and makes it again, for a field that cannot change"
        return replace(change, disruption=Disruption.RESTARTS_SERVICE, effect=effect)
    fields = [difference.field for difference in step.differences]
    if key[:2] in WORKLOADS and any(field.startswith("spec.template") for field in fields):
        effect = f"restarts the pods of {change.name}"
        return replace(change, disruption=Disruption.RESTARTS_SERVICE, effect=effect)
    return change


def of_service(service: str, changes: Iterable[Change]) -> list[Change]:
    return [replace(each, service="" if service == ADD_ONS else service) for each in changes]
