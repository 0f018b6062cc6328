"""Restore a release's objects from Helm's record, and run its upgrade hooks from there too.

`helm upgrade` would render the chart again, and so change every password that it generates.
The hooks run after the objects are back, because they may need what had gone.
"""

from __future__ import annotations

from collections.abc import Generator, Sequence

from kubewright.applier.compare import HELM_MANAGER, compare
from kubewright.applier.data_guard import check_deletions
from kubewright.applier.objects import title_of
from kubewright.clock import Task
from kubewright.kube.client import ApiBusy, ApiError, Object
from kubewright.services import hooks
from kubewright.services.readiness import hook_problem
from kubewright.services.releases import Release
from kubewright.services.run import Run
from kubewright.services.service_applier import ServiceApplier


def repair(run: Run, applier: ServiceApplier, release: Release) -> Task:
    due = [hook for _, hook in hooks.hooks_for("upgrade", release.hooks)]
    if not due or not (
        release.is_being_repaired or (yield from _has_drifted(run, applier, release))
    ):
        yield from applier.apply_objects(release.objects)
        return
    yield from applier.ask(lambda: _begin(run, release, due))
    yield from applier.apply_objects(release.objects)
    for hook in due:
        yield from _run_hook(run, applier, hook)
    for hook in reversed(due):
        if hooks.ON_SUCCESS in hooks.delete_policies(hook):
            yield from _delete(run, applier, hook)
    yield from applier.ask(lambda: release.mark_repair(under_way=False))


def _begin(run: Run, release: Release, due: Sequence[Object]) -> None:
    # Only what exists now is checked: a hook may make a claim for itself, and then delete it.
    replaced = filter(hooks.is_deleted_by_repair, due)
    lives = [live for hook in replaced if (live := run.live_objects.find(hook, release.namespace))]
    check_deletions(run.client, lives, run.service_set.allow_data_loss)
    # Otherwise a run that is killed before the hooks would leave nothing to be seen.
    release.mark_repair(under_way=True)


def _has_drifted(
    run: Run, applier: ServiceApplier, release: Release
) -> Generator[float, None, bool]:
    drifted = []

    def look(body: Object) -> None:
        placed = run.live_objects.placed(body, release.namespace)
        if placed and run.jobs.has_expired(placed):
            return
        try:
            manager = placed and run.adoption.previous_manager(
                applier.service, run.live_objects.live(placed)
            )
            is_settled = (
                placed
                and not manager
                and not compare(run.live_objects, applier.service.owner, placed)
            )
        except ApiBusy:
            raise
        except ApiError:
            is_settled = False
        if not is_settled:
            drifted.append(body)

    yield from applier.each(release.objects, look)
    return bool(drifted)


def _run_hook(run: Run, applier: ServiceApplier, hook: Object) -> Task:
    client, created = run.client, []
    if hooks.is_process(hook):
        yield from _delete(run, applier, hook)

    def create(body: Object) -> None:
        if not (placed := run.live_objects.placed(body, applier.service.namespace)):
            raise ApiError(f"the cluster serves no {body['kind']} in {body['apiVersion']}", 404, {})
        if hooks.has_generated_name(placed):
            collection = client.path_of(placed).rpartition("/")[0]
            del placed["metadata"]["name"]
            created.append(client.create(collection, placed))
        else:
            created.append(client.apply(placed, manager=HELM_MANAGER))

    yield from applier.each([hook], create)
    if hooks.is_process(hook):
        yield from applier.wait("its hooks", lambda: hook_problem(client, created[0]))
    if hooks.has_generated_name(hook) and hooks.ON_SUCCESS in hooks.delete_policies(hook):
        yield from _delete(run, applier, created[0])


def _delete(run: Run, applier: ServiceApplier, hook: Object) -> Task:
    def pending_reason() -> str | None:
        if hooks.has_generated_name(hook):
            return None
        if not (live := run.live_objects.find(hook, applier.service.namespace)):
            return None
        run.client.discard(live)
        run.live_objects.forget(live)
        return f"the earlier {title_of(live)} is being deleted"

    return applier.wait("its hooks", pending_reason)
