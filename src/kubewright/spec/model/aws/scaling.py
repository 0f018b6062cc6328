"""What launches instances beside a plain autoscaling group: warm pools and Karpenter."""

import re
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from kubewright.errors import Invalid
from kubewright.spec.model.add_on_values import Image
from kubewright.spec.model.components.kubelet import Quantity
from kubewright.spec.model.section import Section, option, refuse
from kubewright.spec.model.values import Boolean, Count, Text, Word, choose, describe, to_integer

_GATES = (
    *("CapacityBuffer", "NodeOverlay", "NodeRepair", "ReservedCapacity"),
    *("SpotToSpotConsolidation", "StaticCapacity"),
)


def parse_gates(text: str) -> dict[str, bool]:
    gates = {}
    for item in text.replace(",", " ").split():
        if not (found := re.fullmatch(r"(\w+)=(true|false)", item)):
            fix = "Write it like NodeRepair=true,SpotToSpotConsolidation=false."
            raise Invalid(f"{describe(item)} is not NAME=true or NAME=false", fix)
        if found[1] not in _GATES:
            raise Invalid(f"Karpenter has no feature gate {found[1]}", choose(found[1], _GATES))
        gates[found[1]] = found[2] == "true"
    return gates


def _check_gates(text: str) -> str:
    parse_gates(text)
    return text


class Karpenter(Section):
    enabled: Boolean = option("Whether Karpenter runs. It is experimental.", False)
    image: Image | None = option("The controller's image.")
    log_level: Literal["debug", "info", "error"] = option(
        "The least severe messages that it logs.", "info"
    )
    feature_gates: Annotated[Text, AfterValidator(_check_gates)] = option(
        "Its feature gates, like NodeRepair=true. StaticCapacity is on where a group needs it.", ""
    )
    cpu_request: Quantity = option("The CPU reserved for each of its pods.", "100m")
    memory_request: Quantity = option("The memory reserved for each of its pods.", "256Mi")
    memory_limit: Quantity | None = option("The most memory that each of its pods may use.")

    refused = refuse("logEncoding", "Karpenter logs only JSON")


class WarmPool(Section):
    min_size: Count = option("The fewest warmed instances.", 0)
    max_size: Count | None = option(
        "The most instances, warmed and in service together; if unset, the group's maxSize. "
        "With 0, the group has no warm pool."
    )
    enable_lifecycle_hook: Boolean = option(
        "Whether AWS waits until an instance is warm before it stops it.", True
    )
    lifecycle_hook_timeout: Annotated[int, Field(ge=30, le=7200), BeforeValidator(to_integer)] = (
        option("The seconds after which AWS replaces an instance that is still not warm.", 600)
    )
    additional_images: list[Word] = option(
        "Images to pull, beside those of the DaemonSets in kube-system.", []
    )
