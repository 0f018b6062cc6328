"""The kubeScheduler section."""

from typing import Annotated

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
from kubewright.spec.model.values import Boolean, Count, Number, Word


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
