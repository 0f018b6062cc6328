"""Install or upgrade a service's Helm release, or repair one whose chart and values are current."""

from __future__ import annotations

from collections.abc import Generator, Sequence
from dataclasses import dataclass, replace

from kubewright.applier.compare import ObjectChange, compare, helm_ownership_metadata
from kubewright.applier.data_guard import check_deletions, check_step
from kubewright.applier.documents import read_objects
from kubewright.applier.objects import key_of, title_of
from kubewright.applier.owner import SERVICE_LABEL
from kubewright.applier.secrets import without_secrets
from kubewright.clock import Task
from kubewright.errors import KubewrightError
from kubewright.graph.plan import Action
from kubewright.kube.addresses import free_leaked_addresses
from kubewright.kube.client import ApiError, Object
from kubewright.kube.parallel import in_parallel
from kubewright.services import releases
from kubewright.services.chart_contents import ChartContents, operation_for, rendered_contents
from kubewright.services.departures import departures, label, only, release_named_by
from kubewright.services.expiring_jobs import expires
from kubewright.services.helm import HelmFailed
from kubewright.services.releases import REVISION_LABEL, Release
from kubewright.services.repair import repair
from kubewright.services.run import Run
from kubewright.services.service_applier import ServiceApplier
from kubewright.services.uninstall import hooks_in_the_way, make_room, note_deletions


@dataclass(frozen=True)
class ReleaseApplier:
    run: Run
    applier: ServiceApplier

    def deliver(self) -> Generator[float, None, Sequence[Object]]:
        """Bring the release up to date, and return its objects."""
        run, applier, service = self.run, self.applier, self.applier.service
        if run.desired.charts[service.name].error:
            # Helm is to skip crds/, so a fault in there must fail the service.
            read_objects(run.service_set.helm.crds(service, run.service_set.kubernetes))
        crds = yield from applier.ask(lambda: run.adoption.crds_to_apply(run.live_objects, service))
        yield from applier.apply_objects(crds, unmarked=True)
        release = run.desired.release_of(service)
        if release and release.is_current(service):
            yield from make_room(run, applier, release.objects)
            yield from repair(run, applier, release)
            return release.objects
        yield from self._install(release)
        objects = yield from applier.ask(lambda: self._installed().objects)
        # What Helm rendered for real may differ, and is what must not be pruned.
        run.desired.update(service, replace(run.desired.charts[service.name], objects=objects))
        return objects

    def _install(self, release: Release | None) -> Task:
        run, applier, service = self.run, self.applier, self.applier.service
        is_made = release is None or release.was_created
        was_abandoned = bool(release and release.abandoned)
        if was_abandoned:
            release = yield from applier.ask(self._forget_abandoned)
        contents = run.desired.charts[service.name]
        # The first rendering was made before these could change what the chart sees.
        is_stale = service.spec.depends_on or contents.crds or contents.offline or contents.error
        if is_stale or was_abandoned:
            contents = replace(
                rendered_contents(run.service_set, service, release), crds=contents.crds
            )
            run.desired.update(service, contents)
        dropped = yield from applier.ask(lambda: self._check(release, contents))
        yield from make_room(run, applier, [*contents.objects, *contents.crds])
        yield from applier.each(contents.objects, self._prepare)
        labels = {REVISION_LABEL: str(release.revision + 1 if release else 1)}
        labels |= {SERVICE_LABEL: service.name} if is_made else {}
        applier.report("Helm is at work")
        failure = ""
        try:
            description = releases.description(service)
            yield from run.service_set.helm.install(service, description, labels, applier.timeout)
        except HelmFailed as error:
            failure = without_secrets(error.message, [*contents.objects, *contents.hooks])
        yield from applier.ask(lambda: note_deletions(run, service.name, dropped))
        yield from applier.ask(lambda: self._remove_placeholders(contents))
        if failure:
            raise HelmFailed(failure)

    def _forget_abandoned(self) -> Release | None:
        """Delete the revisions that a killed or failed run left, but keep sight of its objects."""
        live_objects, release = self.run.live_objects, self._latest()
        for revision in reversed(release.abandoned if release else []):
            lives = (live_objects.find(body, revision.namespace) for body in revision.objects)
            label(live_objects, [live for live in lives if live], revision)
            live_objects.client.delete(revision.path)
        return self._latest()

    def _check(self, release: Release | None, contents: ChartContents) -> list[Object]:
        """Refuse what Helm must not do, and return the live objects that it is left to delete."""
        run, service = self.run, self.applier.service
        lives = in_parallel(
            lambda body: run.live_objects.find(body, service.namespace), contents.objects
        )
        conflicts = (run.adoption.conflict(service, live) for live in lives if live)
        if found := list(filter(None, conflicts)):
            raise KubewrightError("\n  ".join(found))
        operation = operation_for(release)
        hooks = hooks_in_the_way(run.live_objects, service.namespace, operation, contents.hooks)
        check_deletions(run.client, hooks, run.service_set.allow_data_loss)
        if release is None or operation == "install":
            return []
        leaving, baseline = departures(run.live_objects, run.desired, release), release.baseline
        dropped = leaving.deleted_by_helm(baseline)
        check_deletions(run.client, dropped, run.service_set.allow_data_loss)
        leaving.label_for_pruning(run.live_objects, dropped)
        remaining = only(baseline, run.desired.keys_of(release) | set(map(key_of, dropped)))
        if len(remaining) < len(baseline.objects):
            baseline.rewrite(remaining)
        return dropped

    def _prepare(self, body: Object) -> str | None:
        """Make one object ready for Helm to apply, and return what that still waits for."""
        run, service = self.run, self.applier.service
        if not (placed := run.live_objects.placed(body, service.namespace)):
            return None
        run.live_objects.forget(placed)
        live = run.live_objects.live(placed)
        if run.jobs.has_expired(placed):
            if live:
                return f"the earlier {title_of(live)} is being deleted"
            run.jobs.hold_place(placed, helm_ownership_metadata(service.owner))
            return None
        if not live:
            free_leaked_addresses(run.client, placed)
            run.jobs.record_start(placed)
            return None
        is_own = run.adoption.adopt(service, live)
        is_own = is_own or release_named_by(live) == (service.namespace, service.name)
        try:
            step = compare(run.live_objects, service.owner, placed, upgrading=True)
        except ApiError:
            # The upgrade itself may cure it, and otherwise Helm reports it.
            step = ObjectChange(Action.UPDATE, placed, "", live, result=_overlaid(live, placed))
        if step and not is_own:
            check_step(run.client, step, run.service_set.allow_data_loss)
        return self.applier.clear(step) if step and is_own else None

    def _remove_placeholders(self, contents: ChartContents) -> None:
        live_objects, namespace = self.run.live_objects, self.applier.service.namespace
        jobs = [live_objects.placed(body, namespace) for body in contents.objects if expires(body)]
        if jobs:
            self.run.jobs.remove_placeholders(filter(None, jobs))

    def _latest(self) -> Release | None:
        service = self.applier.service
        return releases.releases(self.run.client).get((service.namespace, service.name))

    def _installed(self) -> Release:
        if (release := self._latest()) is None:
            raise KubewrightError("Its release was uninstalled by someone else meanwhile")
        return release


def _overlaid(live: Object, body: Object) -> Object:
    """Estimate the object after an update that the server would not try out."""
    return live | {"spec": (live.get("spec") or {}) | (body.get("spec") or {})}
