"""Google Kubernetes Engine."""

from typing import Annotated, Literal

from pydantic import Field

from kubewright.spec.model.section import Section, option, required
from kubewright.spec.model.services import FreeForm
from kubewright.spec.model.values import Count, Text, Word, matching

_NAME = r"[a-z]([-a-z0-9]{0,61}[a-z0-9])?"
Network = Annotated[
    Text,
    matching(
        rf"(projects/[^/\s]+/global/networks/)?{_NAME}",
        "a network",
        "Give its name, or projects/PROJECT/global/networks/NAME.",
    ),
]
Subnetwork = Annotated[
    Text,
    matching(
        rf"(projects/[^/\s]+/regions/{_NAME}/subnetworks/)?{_NAME}",
        "a subnetwork",
        "Give its name, or projects/PROJECT/regions/REGION/subnetworks/NAME.",
    ),
]


class Gke(Section):
    network: Network | None = option("An existing network; if unset, one is created.")
    subnetwork: Subnetwork | None = option("Its subnetwork for the nodes; if unset, GKE's choice.")
    release_channel: Literal["RAPID", "REGULAR", "STABLE", "EXTENDED"] | None = option(
        "How soon GKE moves the cluster to new versions; if unset, its choice."
    )
    overrides: FreeForm = option("Fields of GKE's Cluster resource that have no field here.")


class Gpu(Section):
    type: Word = required("The accelerator type, like nvidia-l4.")
    count: Annotated[Count, Field(ge=1)] = option("How many each node has.", 1)
