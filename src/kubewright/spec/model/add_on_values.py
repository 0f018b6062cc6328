"""Types and reasons for refusal that the network and the add-ons have in common."""

from typing import Annotated

from kubewright.spec.model.section import refuse
from kubewright.spec.model.values import Text, matching

Image = Annotated[
    Text,
    matching(
        r"[^\s@]+:\w[\w.-]*(@sha256:[0-9a-f]{64})?",
        "an image with a tag",
        "Write it like registry.example.com/name:v1.2.3.",
    ),
]

PINNED = refuse(
    "version",
    "Kubewright picks the release that suits the Kubernetes version",
    instead="`upgrade cluster` moves to a newer one.",
)


NO_VALUE = "the chart's value for it is not set"
OWN_CHART = "To set it, turn the add-on off and install its chart as one of `services`."
