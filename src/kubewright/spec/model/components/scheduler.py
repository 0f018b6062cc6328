"""The kubeScheduler section."""

from typing import Annotated, Any

from pydantic import AfterValidator

from kubewright.errors import Invalid
from kubewright.spec.document import UNKNOWN
from kubewright.spec.model.components.component import Flag
from kubewright.spec.model.components.leader_election import LeaderElection
from kubewright.spec.model.components.shared import (
    ADDRESSES,
    CREDENTIALS,
    POD_SETTINGS,
    REMOVED,
    SAME_SETTING,
    ComponentWithRequests,
    LogFormat,
    Switches,
)
from kubewright.spec.model.section import nested, option, refuse
from kubewright.spec.model.services import FreeForm
from kubewright.spec.model.values import Boolean, Count, Number, Word, choose, describe

_LEADER_ELECTION = dict.fromkeys(
    ("leaseDuration", "renewDeadline", "resourceLock", "resourceName", "resourceNamespace"), str
) | {"retryPeriod": str, "leaderElect": bool}
_PROFILE = {
    "percentageOfNodesToScore": int,
    "pluginConfig": list,
    "plugins": dict,
    "schedulerName": str,
}
# The scheduler reads its file strictly, and exits at an unknown key or a value of another type.
_CONFIG = {
    "clientConnection": {"acceptContentTypes": str, "burst": int, "contentType": str, "qps": float},
    "delayCacheUntilActive": bool,
    "enableContentionProfiling": bool,
    "enableProfiling": bool,
    "extenders": list,
    "leaderElection": _LEADER_ELECTION,
    "parallelism": int,
    "percentageOfNodesToScore": int,
    "podInitialBackoffSeconds": int,
    "podMaxBackoffSeconds": int,
    "profiles": [_PROFILE],
}
_SHAPES = {
    bool: "true or false, with no quotes",
    dict: "a map",
    float: "a number, with no quotes",
    int: "a whole number, with no quotes",
    list: "a list",
    str: "text",
}


def _check_shape(value: Any, shape: Any, path: str) -> None:
    kind: Any = shape if isinstance(shape, type) else type(shape)
    if value in (None, UNKNOWN) or (kind is float and type(value) is int):
        return
    if not isinstance(value, kind) or (kind is int and isinstance(value, bool)):
        raise Invalid(f"its {path} cannot be {describe(value)}", f"Write {_SHAPES[kind]}.")
    for index, item in enumerate(value if isinstance(shape, list) else ()):
        _check_shape(item, shape[0], f"{path}[{index}]")
    for key in value if isinstance(shape, dict) else ():
        if (inner := f"{path}.{key}".lstrip(".")) == "clientConnection.kubeconfig":
            raise Invalid(f"cannot have {inner}: {CREDENTIALS}", "Remove it.")
        if key not in shape:
            message = f"{describe(inner)} is not a setting of a KubeSchedulerConfiguration"
            raise Invalid(message, choose(key, list(shape)))
        _check_shape(value[key], shape[key], inner)


def _check_config(config: Any) -> Any:
    _check_shape(config, _CONFIG, "")
    return config


class KubeScheduler(ComponentWithRequests):
    log_format: Annotated[LogFormat | None, Flag("logging-format")] = option(
        "The format of the log."
    )
    log_level: Annotated[Count | None, Flag("v")] = option("How much is logged, from 0 upwards.")
    feature_gates: Annotated[Switches, Flag("feature-gates")] = option(
        "Kubernetes features to turn on or off.", {}
    )
    kube_api_qps: Annotated[Number | None, Flag("kube-api-qps")] = option(
        "The steady rate of requests to the API server, per second.", key="kubeAPIQPS"
    )
    kube_api_burst: Annotated[Count | None, Flag("kube-api-burst")] = option(
        "How many requests to the API server may go in a burst.", key="kubeAPIBurst"
    )
    authorization_always_allow_paths: Annotated[
        list[Word], Flag("authorization-always-allow-paths")
    ] = option("Paths of this component that need no authorization.", [])
    enable_profiling: Annotated[Boolean | None, Flag("profiling")] = option(
        "Whether profiles are served at /debug/pprof."
    )
    enable_contention_profiling: Annotated[Boolean | None, Flag("contention-profiling")] = option(
        "Whether profiles also cover blocking on locks."
    )
    leader_election: LeaderElection = nested(LeaderElection, "How the acting copy is chosen.")
    config: Annotated[FreeForm, AfterValidator(_check_config)] = option(
        "The settings of a KubeSchedulerConfiguration, such as profiles. The other fields win."
    )

    refused = (
        POD_SETTINGS
        | refuse("master", ADDRESSES)
        | refuse(
            "authenticationKubeconfig authorizationKubeconfig tlsCertFile tlsPrivateKeyFile",
            CREDENTIALS,
        )
        | refuse("qps", SAME_SETTING, use="kubeAPIQPS")
        | refuse("burst", SAME_SETTING, use="kubeAPIBurst")
        | refuse("usePolicyConfigMap", REMOVED)
        | refuse(
            "maxPersistentVolumes",
            "the EBS CSI driver reports the limit",
            use="cloudConfig.awsEBSCSIDriver.volumeAttachLimit",
        )
    )
