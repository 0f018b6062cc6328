"""Let a service take over a live object from a release, or from a service of plain objects."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from functools import reduce

from kubewright.applier.compare import HELM_MANAGER, helm_ownership_metadata
from kubewright.applier.fields import owned_by
from kubewright.applier.live_objects import LiveObjects
from kubewright.applier.objects import ObjectKey, key_of, possible_keys, title_of
from kubewright.applier.owner import SERVICE_LABEL, is_ours, was_created
from kubewright.applier.ownership import NAMESPACE
from kubewright.kube.client import FIELD_MANAGER, Client, Object
from kubewright.services.departures import is_kept, release_named_by
from kubewright.services.desired import Desired
from kubewright.services.rendering import RenderedService


@dataclass(frozen=True)
class Adoption:
    client: Client
    desired: Desired
    unlabelled: Collection[ObjectKey] = ()
    """In a preview, the objects that leave a release, which the apply starts by labelling."""

    def is_available(self, service: RenderedService, live: Object) -> bool:
        """Return whether the object is the Helm service's own, or may become so."""
        key, owner = key_of(live), release_named_by(live)
        if owner == (service.namespace, service.name) or is_ours(live) or key in self.unlabelled:
            return True
        if owner:
            release = self.desired.releases.get(owner)
            listed = possible_keys(release.possible_objects, owner[0]) if release else set()
            if key in listed:
                return any(each is release for each in self.desired.removed)
            # Our label is left by a run that was killed before Helm had recorded the release.
            return is_kept(live) or SERVICE_LABEL in live["metadata"].get("labels", ())
        # It came from a crds/ directory, or is a Namespace that we made for some service to use.
        maker = FIELD_MANAGER if key[:2] == NAMESPACE else HELM_MANAGER
        return any(each["manager"] == maker for each in live["metadata"].get("managedFields", ()))

    def conflict(self, service: RenderedService, live: Object) -> str | None:
        """Return why Helm will refuse to put this object into the release, if it will."""
        release = self.desired.release_of(service)
        resumed = release and release.resumed
        if self.is_available(service, live) or (
            resumed and key_of(live) in possible_keys(resumed.baseline.objects, service.namespace)
        ):
            return None
        owner = release_named_by(live)
        whose = f"belongs to the release {'/'.join(owner)}" if owner else "is no service's"
        return (
            f"{title_of(live)} already exists, and {whose}. "
            "Leave it out of the chart, or give it the release's label and annotations"
        )

    def crds_to_apply(self, live_objects: LiveObjects, service: RenderedService) -> list[Object]:
        """Return what is in the chart's crds/, less what exists and is someone else's to change."""
        return [
            body
            for body in self.desired.charts[service.name].crds
            if not (live := live_objects.find(body, service.namespace))
            or (self.desired.owns_crd(service, body) and self.is_available(service, live))
        ]

    def previous_manager(self, service: RenderedService, live: Object | None) -> str:
        """Return the field manager whose fields the service inherits, if it is taking over."""
        if live is None:
            return ""
        key = key_of(live)
        if service.spec.helm:
            return FIELD_MANAGER if is_ours(live) and key not in self.desired.plain else ""
        if key in self.desired.in_releases:
            return ""
        is_from_release = was_created(live) and owned_by(HELM_MANAGER, live)
        return HELM_MANAGER if is_from_release or key in self.unlabelled else ""

    def adopt(self, service: RenderedService, live: Object, *, unmarked: bool = False) -> bool:
        """Make the object the service's if it may be, and return whether that changed it.

        The service's next apply then removes the fields that only the last owner set.
        """
        inherits = bool(self.previous_manager(service, live))
        is_outside = release_named_by(live) != (service.namespace, service.name)
        has_marks = bool(service.spec.helm) and not unmarked
        if joins := has_marks and is_outside and self.is_available(service, live):
            live = self.client.patch(
                self.client.path_of(live), {"metadata": helm_ownership_metadata(service.owner)}
            )
            inherits = key_of(live) not in self.desired.plain
        if inherits:
            self._merge_managers(live, HELM_MANAGER if service.spec.helm else FIELD_MANAGER)
        return joins or inherits

    def _merge_managers(self, live: Object, heir: str) -> None:
        entries = live["metadata"]["managedFields"]
        ours = [
            each
            for each in entries
            if not each.get("subresource")
            and (
                each["manager"] == FIELD_MANAGER
                or (each["manager"], each["operation"]) == (HELM_MANAGER, "Apply")
            )
        ]
        fields = reduce(_merged, (each["fieldsV1"] for each in ours))
        entry = ours[0] | {"manager": heir, "operation": "Apply", "fieldsV1": fields}
        metadata = {
            "resourceVersion": live["metadata"]["resourceVersion"],
            "managedFields": [entry, *(each for each in entries if each not in ours)],
        }
        self.client.patch(self.client.path_of(live), {"metadata": metadata})


def _merged(one: Object, other: Object) -> Object:
    return one | {name: _merged(one.get(name, {}), inner) for name, inner in other.items()}
