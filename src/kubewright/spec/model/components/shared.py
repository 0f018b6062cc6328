"""Types and reasons for refusal that several components have in common."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from kubewright.registry.features import Feature
from kubewright.spec.model.components.component import Component
from kubewright.spec.model.section import needs, option, refuse
from kubewright.spec.model.values import Text, Word, matching, to_integer

MapPart = Annotated[
    Text,
    matching(r"[^\s,=]+", "one key or value", "Write each entry by itself, as key: value."),
]
Switch = Annotated[
    Text, matching("true|True|TRUE|false|False|FALSE", "true or false", "Write true or false.")
]
Switches = dict[MapPart, Switch]
Integer32 = Annotated[int, Field(ge=-(2**31), le=2**31 - 1), BeforeValidator(to_integer)]
LogFormat = Literal["text", "json"]
TlsVersion = Literal["VersionTLS10", "VersionTLS11", "VersionTLS12", "VersionTLS13"]

ADDRESSES = "Kubewright assigns each node's addresses and ports"
CLOUD = "Kubewright connects the cluster to its cloud"
CREDENTIALS = "Kubewright issues the certificates, keys and kubeconfigs"
CIDRS = "Kubewright divides the cluster's CIDRs"
REMOVED = "Kubernetes has removed this setting"
SAME_SETTING = "it is a second name for one setting"

NO_POD = "the component is a plain process, not a pod"
POD_SETTINGS = refuse("image", NO_POD, use="assets.fileRepository for another build")
_Limit = Annotated[
    Text,
    matching(
        r"(?=.*[1-9])[0-9]+(\.[0-9]+)?([KMGT]i|[mkMGT])?", "an amount", "Write it like 500m or 2Gi."
    ),
]


class ComponentWithRequests(Component):
    """A component that kOps runs as a pod. Its requests ask for nothing that a process lacks."""

    cpu_request: Word | None = option("As kOps' manifests have it.")
    memory_request: Word | None = option("As kOps' manifests have it.")
    cpu_limit: _Limit | None = option("The most CPU that it may use, as its unit's CPUQuota.")
    memory_limit: _Limit | None = option("The most memory, as its unit's MemoryMax.")

    features = needs(Feature.SYSTEMD_HOSTS, "cpuLimit memoryLimit")
    inert = dict.fromkeys(("cpuRequest", "memoryRequest"), NO_POD)
