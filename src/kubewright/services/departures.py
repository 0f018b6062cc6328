"""Decide what becomes of the objects that leave a release, and keep Helm from deleting too many.

An object that Helm must not delete first gets Kubewright's own label, and is then taken out of
Helm's record. Wherever a run is killed, one of the two still knows of it.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from kubewright.applier.live_objects import LiveObjects
from kubewright.applier.objects import ObjectKey, annotations_of, key_of, possible_keys
from kubewright.applier.owner import Owner, is_ours, was_created, with_owner_metadata
from kubewright.applier.ownership import CRD, NAMESPACE
from kubewright.kube.client import Object
from kubewright.kube.parallel import in_parallel
from kubewright.services.desired import Desired
from kubewright.services.releases import Release


def release_named_by(live: Object) -> tuple[str, str] | None:
    """Return the namespace and the name of the release that the object's annotations name."""
    notes = annotations_of(live)
    if "meta.helm.sh/release-name" not in notes:
        return None
    return notes.get("meta.helm.sh/release-namespace", ""), notes["meta.helm.sh/release-name"]


def is_kept(body: Object) -> bool:
    return str(annotations_of(body).get("helm.sh/resource-policy")).strip().lower() == "keep"


def is_prunable(live: Object) -> bool:
    """Return whether pruning deletes this labelled object, rather than remove only the label."""
    return was_created(live) and not (is_kept(live) and release_named_by(live))


@dataclass
class Departures:
    """The live objects that a release has, and is not to have any more."""

    release: Release
    moving: list[Object] = field(default_factory=list)
    """Another service declares these."""
    in_use: list[Object] = field(default_factory=list)
    """Namespaces and CRDs that a service still uses."""
    untouched: list[Object] = field(default_factory=list)
    """The chart keeps these, or they are someone else's by now."""
    deleted: list[Object] = field(default_factory=list)

    @property
    def is_taken_over(self) -> bool:
        """Return whether another service carries on with some of what the release ran."""
        return any(key_of(live)[:2] != NAMESPACE for live in self.moving)

    @property
    def runs_delete_hooks(self) -> bool:
        """Delete hooks clean up after the whole release, so they could destroy what stays."""
        return not self.is_taken_over and all(key_of(live)[:2] != CRD for live in self.in_use)

    def deleted_by_helm(self, revision: Release) -> list[Object]:
        """Return what Helm may delete. Namespaces and CRDs are pruned later, with all the rest."""
        listed = possible_keys(revision.objects, revision.namespace)
        return [
            live
            for live in self.deleted
            if key_of(live) in listed and key_of(live)[:2] not in (NAMESPACE, CRD)
        ]

    def label_for_pruning(self, live_objects: LiveObjects, by_helm: Sequence[Object]) -> None:
        """Label every object but those that Helm is to delete, or that it would keep."""
        keys = set(map(key_of, by_helm))
        later = [live for live in self.deleted if key_of(live) not in keys]
        label(live_objects, [*self.moving, *self.in_use, *later], self.release)


def departures(live_objects: LiveObjects, desired: Desired, release: Release) -> Departures:
    found, staying = Departures(release), desired.keys_of(release)
    recorded = _placed_by_key(live_objects, release.possible_objects, release.namespace)
    leaving = [body for key, body in recorded.items() if key not in staying]
    lives = in_parallel(
        lambda body: live_objects.client.get(live_objects.client.path_of(body)), leaving
    )
    for body, live in zip(leaving, lives, strict=True):
        if live is None:
            continue
        is_in_release = release_named_by(live) == (release.namespace, release.name)
        if desired.declares(live):
            found.moving.append(live)
        elif is_kept(body) or is_kept(live) or not is_in_release:
            found.untouched.append(live)
        else:
            (found.in_use if desired.needs(live) else found.deleted).append(live)
    return found


def only(revision: Release, keys: set[ObjectKey]) -> list[Object]:
    """Return those of the revision's objects that have one of these keys."""
    return [body for body in revision.objects if possible_keys([body], revision.namespace) & keys]


def _placed_by_key(
    live_objects: LiveObjects, bodies: Sequence[Object], namespace: str
) -> dict[ObjectKey, Object]:
    """Return the bodies whose kinds are served. Of two with one key, the first counts."""
    placed = (live_objects.placed(body, namespace) for body in reversed(bodies))
    return {key_of(body): body for body in placed if body}


def label(live_objects: LiveObjects, lives: Sequence[Object], release: Release) -> None:
    """Label a release's objects as ours, so that they are pruned unless a service takes them."""
    ours = [live for live in lives if is_unlabelled_in(release, live)]
    live_objects.record_kinds(ours)
    for live in ours:
        identity = {
            name: value
            for name, value in live["metadata"].items()
            if name in ("name", "namespace", "uid")
        }
        stub = {"apiVersion": live["apiVersion"], "kind": live["kind"], "metadata": identity}
        live_objects.client.apply(with_owner_metadata(stub, Owner(release.name), None))
        live_objects.forget(live)


def is_unlabelled_in(release: Release, live: Object) -> bool:
    return not is_ours(live) and release_named_by(live) == (release.namespace, release.name)
