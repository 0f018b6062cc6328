"""Work out what applying one object would do, with a server-side dry run."""

from __future__ import annotations

import re
from dataclasses import dataclass

from kubewright.applier.fields import changed, is_settled, owned_by
from kubewright.applier.ignored_fields import without_controlled_fields
from kubewright.applier.live_objects import LiveObjects
from kubewright.applier.objects import with_metadata
from kubewright.applier.owner import Owner, was_created, with_owner_metadata
from kubewright.errors import KubewrightError
from kubewright.graph.plan import Action, Difference
from kubewright.kube.client import FIELD_MANAGER, ApiError, Client, Object

HELM_MANAGER = "helm"

_IMMUTABLE = re.compile(
    "immutable|cannot change roleRef|updates to .* are forbidden|may not change|may not be changed"
)


@dataclass(frozen=True)
class ObjectChange:
    action: Action
    body: Object
    manager: str
    live: Object | None = None
    differences: tuple[Difference, ...] = ()
    result: Object | None = None
    """The object after an update, with the defaults of fields that the update removes."""


def compare(
    live_objects: LiveObjects,
    owner: Owner,
    body: Object,
    *,
    upgrading: bool = False,
    unmarked: bool = False,
    taken_from: str = "",
) -> ObjectChange | None:
    """Return what applying `body`, whose namespace is resolved, would do, or None if nothing.

    When `upgrading`, Helm is to apply it, and leaves no field to a controller. An `unmarked`
    object, such as one in a chart's crds/, gets none of Helm's ownership metadata. `taken_from` is
    the field manager whose fields the owner inherits before it applies.
    """
    client = live_objects.client
    manager = taken_from or (HELM_MANAGER if owner.is_helm_release else FIELD_MANAGER)
    for last in (False, False, False, True):
        live = live_objects.live(body)
        if owner.is_helm_release:
            desired = body if unmarked else _as_helm_sends(body, owner)
        else:
            desired = with_owner_metadata(body, owner, None if taken_from else live)
        if live is None or live["metadata"].get("deletionTimestamp"):
            return ObjectChange(
                Action.CREATE,
                without_controlled_fields(desired, None, live_objects.is_scaled),
                manager,
                live,
            )
        if not upgrading:
            desired = without_controlled_fields(desired, live, live_objects.is_scaled)
        if is_settled(live, desired, owned_by(manager, live)):
            return None
        try:
            result = client.apply(desired, manager=manager, dry_run=True)
        except ApiError as error:
            made = owner.is_helm_release or bool(taken_from) or was_created(live)
            _check_replaceable(client, error, desired, made)
            return ObjectChange(
                Action.REPLACE, desired, manager, live, changed(live, desired, partial=True)
            )
        # Otherwise what a controller has just done would be taken for our doing.
        if result["metadata"]["resourceVersion"] == live["metadata"]["resourceVersion"] or last:
            found = changed(live, result)
            return (
                ObjectChange(Action.UPDATE, desired, manager, live, found, result)
                if found
                else None
            )
        live_objects.forget(body)
    return None


def _check_replaceable(client: Client, refusal: ApiError, desired: Object, made: bool) -> None:
    if refusal.code != 422 or not _IMMUTABLE.search(refusal.message):
        raise refusal
    if not made:
        raise KubewrightError(
            f"{refusal.message}. Kubewright did not make it, so will not replace it"
        )
    # Nothing is deleted for the sake of an object that could not be created.
    try:
        client.create(f"{client.path_of(desired).rpartition('/')[0]}?dryRun=All", desired)
    except ApiError as error:
        if error.code != 409 and not re.search("already allocated|exceeded quota", error.message):
            raise


def _as_helm_sends(body: Object, owner: Owner) -> Object:
    return with_metadata(body, **helm_ownership_metadata(owner))


def helm_ownership_metadata(owner: Owner) -> dict[str, dict[str, str]]:
    release = {"release-name": owner.name, "release-namespace": owner.namespace}
    return {
        "labels": {"app.kubernetes.io/managed-by": "Helm"},
        "annotations": {f"meta.helm.sh/{name}": value for name, value in release.items()},
    }
