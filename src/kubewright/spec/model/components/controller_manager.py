"""The kubeControllerManager section."""

from typing import Annotated

from kubewright.spec.model.components.component import Flag
from kubewright.spec.model.components.leader_election import LeaderElection
from kubewright.spec.model.components.shared import (
    ADDRESSES,
    CIDRS,
    CLOUD,
    CREDENTIALS,
    POD_SETTINGS,
    REMOVED,
    ComponentWithRequests,
    Integer32,
    LogFormat,
    Switches,
    TlsVersion,
)
from kubewright.spec.model.section import nested, option, refuse
from kubewright.spec.model.values import Boolean, Count, Duration, Number, Word, only

AlwaysOwnAccounts = Annotated[
    Boolean, only(True, "RBAC grants permissions to each controller's account")
]


class KubeControllerManager(ComponentWithRequests):
    inert = ComponentWithRequests.inert | {
        "useServiceAccountCredentials": "true is the only value",
        "concurrentServiceSyncs": "that controller moved to the cloud controller manager in 1.31",
    }

    log_format: Annotated[LogFormat | None, Flag("logging-format")] = option(
        "The format of the log."
    )
    log_level: Annotated[Count | None, Flag("v")] = option("How much is logged, from 0 upwards.")
    feature_gates: Annotated[Switches, Flag("feature-gates")] = option(
        "Kubernetes features to turn on or off.", {}
    )
    controllers: Annotated[list[Word], Flag("controllers")] = option(
        "The controllers to run: * for the usual ones, -name to leave one out.", []
    )
    cluster_name: Annotated[Word | None, Flag("cluster-name")] = option(
        "The name by which controllers know the cluster."
    )
    use_service_account_credentials: Annotated[
        AlwaysOwnAccounts | None, Flag("use-service-account-credentials")
    ] = option("Whether each controller has its own account, which it must.")
    cluster_signing_duration: Annotated[Duration | None, Flag("cluster-signing-duration")] = option(
        "The longest life of a certificate that the cluster signs.",
        key="ClusterSigningDuration",
    )
    enable_leader_migration: Annotated[Boolean | None, Flag("enable-leader-migration")] = option(
        "Whether controllers can move to another manager while running."
    )
    min_resync_period: Annotated[Duration | None, Flag("min-resync-period")] = option(
        "The shortest time between full passes over cached objects."
    )
    terminated_pod_gc_threshold: Annotated[
        Integer32 | None, Flag("terminated-pod-gc-threshold")
    ] = option(
        "How many finished pods may exist before some are deleted.",
        key="terminatedPodGCThreshold",
    )
    node_monitor_period: Annotated[Duration | None, Flag("node-monitor-period")] = option(
        "How often nodes' health is looked at."
    )
    node_monitor_grace_period: Annotated[Duration | None, Flag("node-monitor-grace-period")] = (
        option("How long a node may be silent before it counts as unhealthy.")
    )
    attach_detach_reconcile_sync_period: Annotated[
        Duration | None, Flag("attach-detach-reconcile-sync-period")
    ] = option("How often volume attachments are verified.")
    disable_attach_detach_reconcile_sync: Annotated[
        Boolean | None, Flag("disable-attach-detach-reconcile-sync")
    ] = option("Whether volume attachments go unverified.")
    endpoint_updates_batch_period: Annotated[
        Duration | None, Flag("endpoint-updates-batch-period")
    ] = option("How long pod changes are gathered for one Endpoints update.")
    endpoint_slice_updates_batch_period: Annotated[
        Duration | None, Flag("endpointslice-updates-batch-period")
    ] = option("How long pod changes are gathered for one EndpointSlice update.")

    horizontal_pod_autoscaler_sync_period: Annotated[
        Duration | None, Flag("horizontal-pod-autoscaler-sync-period")
    ] = option("How often autoscalers work out their replica counts.")
    horizontal_pod_autoscaler_tolerance: Annotated[
        Number | None, Flag("horizontal-pod-autoscaler-tolerance")
    ] = option("The share by which a metric may miss its target without scaling.")
    horizontal_pod_autoscaler_downscale_stabilization: Annotated[
        Duration | None, Flag("horizontal-pod-autoscaler-downscale-stabilization")
    ] = option("How long demand must stay low before scaling down.")
    horizontal_pod_autoscaler_cpu_initialization_period: Annotated[
        Duration | None, Flag("horizontal-pod-autoscaler-cpu-initialization-period")
    ] = option("For how long a new pod's CPU use may be left out.")
    horizontal_pod_autoscaler_initial_readiness_delay: Annotated[
        Duration | None, Flag("horizontal-pod-autoscaler-initial-readiness-delay")
    ] = option("For how long a new pod's readiness counts as unsettled.")

    concurrent_deployment_syncs: Annotated[Count | None, Flag("concurrent-deployment-syncs")] = (
        option("How many Deployments are worked on at once.")
    )
    concurrent_endpoint_syncs: Annotated[Count | None, Flag("concurrent-endpoint-syncs")] = option(
        "How many Endpoints are worked on at once."
    )
    # The key is misspelled in kOps, and so in its users' manifests.
    concurrent_horizontal_pod_autoscaler_syncs: Annotated[
        Count | None, Flag("concurrent-horizontal-pod-autoscaler-syncs")
    ] = option(
        "How many autoscalers are worked on at once.", key="concurrentHorizontalPodAustoscalerSyncs"
    )
    concurrent_job_syncs: Annotated[Count | None, Flag("concurrent-job-syncs")] = option(
        "How many Jobs are worked on at once."
    )
    concurrent_namespace_syncs: Annotated[Count | None, Flag("concurrent-namespace-syncs")] = (
        option("How many namespaces are worked on at once.")
    )
    concurrent_rc_syncs: Annotated[Count | None, Flag("concurrent-rc-syncs")] = option(
        "How many ReplicationControllers are worked on at once."
    )
    concurrent_replicaset_syncs: Annotated[Count | None, Flag("concurrent-replicaset-syncs")] = (
        option("How many ReplicaSets are worked on at once.")
    )
    concurrent_resource_quota_syncs: Annotated[
        Count | None, Flag("concurrent-resource-quota-syncs")
    ] = option("How many quotas are worked on at once.")
    concurrent_service_syncs: Count | None = option("How many Services are worked on at once.")
    concurrent_serviceaccount_token_syncs: Annotated[
        Count | None, Flag("concurrent-serviceaccount-token-syncs")
    ] = option("How many service account tokens are worked on at once.")

    kube_api_qps: Annotated[Number | None, Flag("kube-api-qps")] = option(
        "The steady rate of requests to the API server, per second.", key="kubeAPIQPS"
    )
    kube_api_burst: Annotated[Count | None, Flag("kube-api-burst")] = option(
        "How many requests to the API server may go in a burst.", key="kubeAPIBurst"
    )
    authorization_always_allow_paths: Annotated[
        list[Word], Flag("authorization-always-allow-paths")
    ] = option("Paths of this component that need no authorization.", [])
    tls_cipher_suites: Annotated[list[Word], Flag("tls-cipher-suites")] = option(
        "The cipher suites that the server offers.", []
    )
    tls_min_version: Annotated[TlsVersion | None, Flag("tls-min-version")] = option(
        "The oldest TLS version that the server accepts."
    )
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
            "allocateNodeCIDRs cidrAllocatorType clusterCIDR nodeCIDRMaskSize",
            CIDRS,
            use="spec.podCIDR",
        )
        | refuse("cloudProvider configureCloudRoutes externalCloudVolumePlugin", CLOUD)
        | refuse(
            """authenticationKubeconfig authorizationKubeconfig rootCAFile
            serviceAccountPrivateKeyFile tlsCertFile tlsPrivateKeyFile""",
            CREDENTIALS,
        )
        | refuse("experimentalClusterSigningDuration", REMOVED, use="ClusterSigningDuration")
        | refuse(
            "horizontalPodAutoscalerDownscaleDelay",
            REMOVED,
            use="horizontalPodAutoscalerDownscaleStabilization",
        )
        | refuse(
            "podEvictionTimeout", REMOVED, use="kubeAPIServer.defaultUnreachableTolerationSeconds"
        )
        | refuse(
            "horizontalPodAutoscalerUpscaleDelay horizontalPodAutoscalerUseRestClients", REMOVED
        )
    )
