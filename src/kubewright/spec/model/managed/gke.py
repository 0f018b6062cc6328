"""Google Kubernetes Engine."""

from typing import Annotated, Literal

from kubewright.spec.model.section import Section, option
from kubewright.spec.model.values import Text, matching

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
    network: Network | None = option("An existing network; if unset, the one named default.")
    subnetwork: Subnetwork | None = option("Its subnetwork for the nodes; if unset, GKE's choice.")
    release_channel: Literal["RAPID", "REGULAR", "STABLE", "EXTENDED"] | None = option(
        "How soon GKE moves the cluster to new versions; if unset, its choice."
    )
