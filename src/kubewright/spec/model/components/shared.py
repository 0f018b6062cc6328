"""Types and reasons for refusal that several components have in common."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from kubewright.spec.model.section import refuse
from kubewright.spec.model.values import Text, matching, to_integer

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

POD_SETTINGS = refuse(
    "cpuLimit cpuRequest memoryLimit memoryRequest image",
    "the component is a plain process, not a pod",
)
