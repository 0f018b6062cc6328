"""Record on each applied object whose it is, and whether we created it."""

from __future__ import annotations

from dataclasses import dataclass

from kubewright.applier.fields import owned_by
from kubewright.applier.objects import with_metadata
from kubewright.kube.client import FIELD_MANAGER, Object

SERVICE_LABEL = "kubewright/service"
CREATED_ANNOTATION = "kubewright/made"
"""It marks an object that did not exist before we applied it. Only those are ever deleted."""
ADD_ONS = "kubewright.add-ons"
"""The service that holds the cluster's own objects. No user's service can have this name."""


@dataclass(frozen=True)
class Owner:
    """The service or add-on for which objects are applied."""

    name: str
    namespace: str = "default"
    """The namespace of the objects that name none."""
    label: str = SERVICE_LABEL
    """The label that holds the name. Each label is pruned by only one party."""
    is_helm_release: bool = False


def is_ours(live: Object, field: str = "labels", name: str = SERVICE_LABEL) -> bool:
    """Return whether we set this label.

    People and controllers copy labels, so having it is not enough.
    """
    metadata = owned_by(FIELD_MANAGER, live).get("f:metadata", {})
    return f"f:{name}" in metadata.get(f"f:{field}", {})


def was_created(live: Object) -> bool:
    """Return whether we created the object, rather than adopt it."""
    return is_ours(live, "annotations", CREATED_ANNOTATION)


def with_owner_metadata(body: Object, owner: Owner, live: Object | None) -> Object:
    """Return the object with its owner's label and, if we create or created it, that annotation."""
    created = {CREATED_ANNOTATION: "true"} if live is None or was_created(live) else {}
    return with_metadata(body, labels={owner.label: owner.name}, annotations=created)
