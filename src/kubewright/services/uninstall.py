"""Uninstall a release that has left the spec, without the objects that other services need."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from kubewright.applier.data_guard import check_deletions
from kubewright.applier.live_objects import LiveObjects
from kubewright.applier.objects import key_of, possible_keys, title_of
from kubewright.applier.ownership import NAMESPACE
from kubewright.applier.secrets import without_secrets
from kubewright.clock import Task
from kubewright.errors import KubewrightError
from kubewright.kube.client import Client, Object
from kubewright.services import releases
from kubewright.services.departures import departures, only
from kubewright.services.hooks import hooks_for, is_deleted_by_running
from kubewright.services.readiness import WORKLOADS
from kubewright.services.releases import Release
from kubewright.services.run import Run
from kubewright.services.service_applier import ServiceApplier


def make_room(run: Run, applier: ServiceApplier, bodies: Sequence[Object]) -> Task:
    """Uninstall the removed releases that have any of these objects, ahead of the pruning.

    Otherwise the old pods and the new would share a volume, or their Services a port.
    """
    keys = {key for key in possible_keys(bodies, applier.service.namespace) if key[:2] != NAMESPACE}
    for release in list(run.desired.removed):
        # A takeover that was killed has already taken those objects, and the hooks, off the record.
        is_half_done = release.status == "uninstalling" and not release.hooks
        shared = keys & possible_keys(release.possible_objects, release.namespace)
        if not shared and not is_half_done:
            continue
        while (release.namespace, release.name) in run.uninstalling:
            yield 0.05
        if any(each is release for each in run.desired.removed):
            yield from uninstall(run, applier, release)


def uninstall(run: Run, applier: ServiceApplier, release: Release) -> Task:
    place = release.namespace, release.name
    applier = replace(applier, timeout=run.ledger.timeout_of(release.name))
    run.uninstalling.add(place)
    try:
        doomed, is_taken_over = yield from applier.ask(lambda: _prepare(run, place))
        try:
            if is_taken_over:
                yield from _stop_workloads(run, applier, doomed)
            yield from run.service_set.helm.uninstall(
                release.name, release.namespace, applier.timeout
            )
        except KubewrightError as error:
            yield from applier.ask(lambda: note_deletions(run, release.name, doomed))
            said = without_secrets(error.message, [*release.objects, *release.hooks])
            raise KubewrightError(
                f"The release {'/'.join(place)} was not uninstalled. {said}"
            ) from None
    finally:
        run.uninstalling.discard(place)
    run.deleted |= {f"Release {'/'.join(place)}", *map(title_of, doomed)}
    run.terminating += [(release.name, live) for live in doomed]
    run.desired.removed[:] = [each for each in run.desired.removed if each is not release]


def hooks_in_the_way(
    live_objects: LiveObjects, namespace: str, operation: str, hooks: Sequence[Object]
) -> list[Object]:
    """Return the live objects that Helm deletes when it runs an operation's hooks."""
    due = (hook for _, hook in hooks_for(operation, hooks) if is_deleted_by_running(hook))
    return [live for hook in due if (live := live_objects.find(hook, namespace))]


def note_deletions(run: Run, service: str, lives: Sequence[Object]) -> None:
    """Record which of these objects Helm did delete, which it may have done before failing."""
    for live in lives:
        now = still_there(run.client, live)
        if now is None or now["metadata"].get("deletionTimestamp"):
            run.deleted.add(title_of(live))
            run.terminating.append((service, live))


def still_there(client: Client, live: Object) -> Object | None:
    """Return this very object as it is now, and not a later one of its name."""
    now = client.get(client.path_of(live))
    return now if now and now["metadata"]["uid"] == live["metadata"]["uid"] else None


def _prepare(run: Run, place: tuple[str, str]) -> tuple[list[Object], bool]:
    """Leave in Helm's record only what may go. Return that, and whether this is a takeover."""
    if (release := releases.releases(run.client).get(place)) is None:
        return [], False
    leaving = departures(run.live_objects, run.desired, release)
    doomed = leaving.deleted_by_helm(release)
    hooks = release.hooks if leaving.runs_delete_hooks else []
    in_the_way = hooks_in_the_way(run.live_objects, release.namespace, "delete", hooks)
    check_deletions(run.client, [*doomed, *in_the_way], run.service_set.allow_data_loss)
    leaving.label_for_pruning(run.live_objects, doomed)
    remaining = only(release, set(map(key_of, doomed)))
    if len(remaining) < len(release.objects) or not leaving.runs_delete_hooks:
        status = "uninstalling" if leaving.is_taken_over else ""
        release.rewrite(remaining, hooks=leaving.runs_delete_hooks, status=status)
    return doomed, leaving.is_taken_over or (release.status == "uninstalling" and not hooks)


def _stop_workloads(run: Run, applier: ServiceApplier, doomed: Sequence[Object]) -> Task:
    """Delete the workloads in the foreground, so that they go only after their pods."""

    def stop(live: Object) -> str | None:
        if not (now := still_there(run.client, live)):
            return None
        if not now["metadata"].get("deletionTimestamp"):
            run.client.delete(run.client.path_of(live), {"propagationPolicy": "Foreground"})
        return f"the pods of {title_of(live)} are stopping"

    return applier.each([live for live in doomed if key_of(live)[:2] in WORKLOADS], stop)
