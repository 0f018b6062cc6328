"""The kubelet section, of a cluster or of a group."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from kubewright.registry.features import Feature
from kubewright.spec.model.components.component import Component, ConfigKey, Flag, mark
from kubewright.spec.model.components.shared import (
    CIDRS,
    CLOUD,
    CREDENTIALS,
    REMOVED,
    SAME_SETTING,
    Integer32,
    LogFormat,
    Switches,
    TlsVersion,
)
from kubewright.spec.model.section import fields_by_key, option, refuse
from kubewright.spec.model.values import (
    Boolean,
    Count,
    Duration,
    Integer,
    Percent,
    Text,
    Word,
    matching,
    only,
    to_integer,
)

_NO_ANONYMOUS = "anyone who reaches a node could use its kubelet"

NeverAnonymous = Annotated[Boolean, only(False, _NO_ANONYMOUS)]
ClosedPort = Annotated[Integer, only(0, _NO_ANONYMOUS)]
AlwaysWebhook = Annotated[Text, only("Webhook", "every user could run commands in every pod")]
Quantity = Annotated[
    Text,
    matching(
        r"[0-9]+(\.[0-9]+)?([KMGTPE]i|[mkMGTPE])?", "an amount", "Write it like 500m or 10Mi."
    ),
]
Reserved = Literal["cpu", "memory", "ephemeral-storage", "pid"]
Thresholds = Annotated[
    Text,
    matching(
        r"([\w.]+<[\w.%]+(, ?[\w.]+<[\w.%]+)*)?",
        "a list of thresholds",
        "Write it like memory.available<100Mi,nodefs.available<10%.",
    ),
]
PerSignal = Annotated[
    Text,
    matching(
        r"([\w.]+=[\w.%]+(, ?[\w.]+=[\w.%]+)*)?",
        "a list of signals and values",
        "Write signal=value, with commas between them.",
    ),
]
Enforced = Annotated[
    Text,
    matching(
        "(pods|none)?",
        "pods or none",
        "Write one of them: the other choices need cgroups that Kubewright does not make.",
    ),
]
OneOrMore = Annotated[int, Field(ge=1, le=2**31 - 1), BeforeValidator(to_integer)]
TwoOrMore = Annotated[int, Field(ge=2, le=2**31 - 1), BeforeValidator(to_integer)]
HairpinMode = Literal["promiscuous-bridge", "hairpin-veth", "none"]
TopologyPolicy = Literal["none", "best-effort", "restricted", "single-numa-node"]


class Kubelet(Component):
    log_format: Annotated[LogFormat | None, Flag("logging-format")] = option(
        "The format of the log."
    )
    log_level: Annotated[Count | None, Flag("v")] = option("How much is logged, from 0 upwards.")
    feature_gates: Annotated[Switches, Flag("feature-gates")] = option(
        "Kubernetes features to turn on or off.", {}
    )
    max_pods: Annotated[Count | None, Flag("max-pods")] = option("The most pods on a node.")
    pod_pids_limit: Annotated[Integer | None, Flag("pod-max-pids")] = option(
        "The most processes in a pod; -1 for no limit."
    )
    pod_manifest_path: Annotated[Text | None, Flag("pod-manifest-path")] = option(
        "A directory on the node whose files are run as static pods."
    )
    resolv_conf: Annotated[Text | None, Flag("resolv-conf")] = option(
        "The file on the node from which pods take their upstream DNS."
    )
    hairpin_mode: Annotated[HairpinMode | None, Flag("hairpin-mode")] = option(
        "How a pod reaches itself through its own Service."
    )
    volume_plugin_directory: Annotated[Text | None, Flag("volume-plugin-dir")] = option(
        "The directory on the node that holds volume plugins."
    )
    allowed_unsafe_sysctls: Annotated[list[Word], Flag("allowed-unsafe-sysctls")] = option(
        "Further kernel settings that pods may change.", []
    )
    seccomp_default: Annotated[Boolean | None, Flag("seccomp-default")] = option(
        "Whether containers get the runtime's seccomp profile unless they opt out."
    )
    protect_kernel_defaults: Annotated[Boolean | None, Flag("protect-kernel-defaults")] = option(
        "Whether unexpected kernel settings stop the kubelet, rather than being changed."
    )

    anonymous_auth: Annotated[NeverAnonymous | None, Flag("anonymous-auth")] = option(
        "Whether requests need no credentials, which must be false."
    )
    read_only_port: Annotated[ClosedPort | None, Flag("read-only-port")] = option(
        "The port that needs no credentials, which must be 0, for closed."
    )
    authorization_mode: Annotated[AlwaysWebhook | None, Flag("authorization-mode")] = option(
        "Who authorizes requests, which must be Webhook, for the API server."
    )
    authentication_token_webhook: Annotated[
        Boolean | None, Flag("authentication-token-webhook")
    ] = option("Whether bearer tokens are accepted, after the API server checks them.")
    authentication_token_webhook_cache_ttl: Annotated[
        Duration | None, Flag("authentication-token-webhook-cache-ttl")
    ] = option("How long a checked token is remembered.")
    enable_debugging_handlers: Annotated[Boolean | None, Flag("enable-debugging-handlers")] = (
        option("Whether logs, exec and port forwarding are served.")
    )
    streaming_connection_idle_timeout: Annotated[
        Duration | None, Flag("streaming-connection-idle-timeout")
    ] = option("How long an idle exec or forwarded port stays open.")
    tls_cipher_suites: Annotated[list[Word], Flag("tls-cipher-suites")] = option(
        "The cipher suites that the server offers.", []
    )
    tls_min_version: Annotated[TlsVersion | None, Flag("tls-min-version")] = option(
        "The oldest TLS version that the server accepts."
    )

    kube_reserved: Annotated[dict[Reserved, Quantity], Flag("kube-reserved")] = option(
        "Resources held back for Kubernetes' own components.", {}
    )
    system_reserved: Annotated[dict[Reserved, Quantity], Flag("system-reserved")] = option(
        "Resources held back for the operating system.", {}
    )
    enforce_node_allocatable: Annotated[Enforced | None, Flag("enforce-node-allocatable")] = option(
        "Whether pods are held to what reservations leave: pods or none."
    )
    experimental_allocatable_ignore_eviction: Annotated[
        Boolean | None, Flag("experimental-allocatable-ignore-eviction")
    ] = option("Whether the room for pods is counted without the eviction margins.")
    cpu_cfs_quota: Annotated[Boolean | None, Flag("cpu-cfs-quota")] = option(
        "Whether containers' CPU limits are enforced.", key="cpuCFSQuota"
    )
    cpu_cfs_quota_period: Annotated[Duration | None, Flag("cpu-cfs-quota-period")] = option(
        "The period over which CPU limits are measured.", key="cpuCFSQuotaPeriod"
    )
    cpu_manager_policy: Annotated[Literal["none", "static"] | None, Flag("cpu-manager-policy")] = (
        option("Whether pods can get cores of their own.")
    )
    topology_manager_policy: Annotated[TopologyPolicy | None, Flag("topology-manager-policy")] = (
        option("How strictly a pod's resources are kept on one NUMA node.")
    )
    fail_swap_on: Annotated[Boolean | None, Flag("fail-swap-on")] = option(
        "Whether the kubelet refuses a machine that has swap."
    )
    fail_cgroup_v1: Annotated[Boolean | None, ConfigKey("failCgroupV1")] = option(
        "Whether the kubelet refuses a machine with cgroup v1; if unset, it does from 1.35."
    )
    memory_swap_behavior: Annotated[
        Literal["NoSwap", "LimitedSwap"] | None, ConfigKey("memorySwap.swapBehavior")
    ] = option("Whether pods may use swap.")

    eviction_hard: Annotated[Thresholds | None, Flag("eviction-hard")] = option(
        "The levels, like memory.available<100Mi, that evict pods at once."
    )
    eviction_soft: Annotated[Thresholds | None, Flag("eviction-soft")] = option(
        "The levels that evict pods after a grace period."
    )
    eviction_soft_grace_period: Annotated[PerSignal | None, Flag("eviction-soft-grace-period")] = (
        option("The grace period of each soft level, like memory.available=1m.")
    )
    eviction_minimum_reclaim: Annotated[PerSignal | None, Flag("eviction-minimum-reclaim")] = (
        option("How much an eviction must free, like memory.available=50Mi.")
    )
    eviction_max_pod_grace_period: Annotated[
        Integer32 | None, Flag("eviction-max-pod-grace-period")
    ] = option("The most seconds that a pod gets to stop in a soft eviction.")
    eviction_pressure_transition_period: Annotated[
        Duration | None, Flag("eviction-pressure-transition-period")
    ] = option("How long pressure must be gone before the node says so.")
    kernel_memcg_notification: Annotated[Boolean | None, Flag("kernel-memcg-notification")] = (
        option("Whether the kernel reports low memory, in place of polling.")
    )
    shutdown_grace_period: Annotated[Duration | None, ConfigKey("shutdownGracePeriod")] = option(
        "How long a machine's shutdown waits for pods."
    )
    shutdown_grace_period_critical_pods: Annotated[
        Duration | None, ConfigKey("shutdownGracePeriodCriticalPods")
    ] = option("The part of that time that is kept for critical pods.")
    crash_loop_back_off_max_container_restart_period: Annotated[
        Duration | None, ConfigKey("crashLoopBackOff.maxContainerRestartPeriod")
    ] = option("The longest pause between restarts, given the KubeletCrashLoopBackOffMax gate.")

    image_gc_high_threshold_percent: Annotated[Percent | None, Flag("image-gc-high-threshold")] = (
        option(
            "The disk use at which unused images are deleted.", key="imageGCHighThresholdPercent"
        )
    )
    image_gc_low_threshold_percent: Annotated[Percent | None, Flag("image-gc-low-threshold")] = (
        option("The disk use at which that deleting stops.", key="imageGCLowThresholdPercent")
    )
    image_minimum_gc_age: Annotated[Duration | None, ConfigKey("imageMinimumGCAge")] = option(
        "How long an unused image is kept at least.", key="imageMinimumGCAge"
    )
    image_maximum_gc_age: Annotated[Duration | None, ConfigKey("imageMaximumGCAge")] = option(
        "How long an unused image is kept at most.", key="imageMaximumGCAge"
    )
    serialize_image_pulls: Annotated[Boolean | None, Flag("serialize-image-pulls")] = option(
        "Whether images are pulled one at a time."
    )
    max_parallel_image_pulls: Annotated[OneOrMore | None, ConfigKey("maxParallelImagePulls")] = (
        option("The most images pulled at once.")
    )
    registry_pull_qps: Annotated[Count | None, Flag("registry-qps")] = option(
        "The steady rate of pulls, per second; 0 for no limit.", key="registryPullQPS"
    )
    registry_burst: Annotated[Count | None, Flag("registry-burst")] = option(
        "How many pulls may start in a burst."
    )
    container_log_max_size: Annotated[Quantity | None, Flag("container-log-max-size")] = option(
        "The size at which a container's log is begun anew."
    )
    container_log_max_files: Annotated[TwoOrMore | None, Flag("container-log-max-files")] = option(
        "How many log files a container keeps."
    )
    runtime_request_timeout: Annotated[Duration | None, Flag("runtime-request-timeout")] = option(
        "How long a short call to the container runtime may take."
    )

    kube_api_qps: Annotated[Count | None, Flag("kube-api-qps")] = option(
        "The steady rate of requests to the API server, per second.", key="kubeAPIQPS"
    )
    event_qps: Annotated[Count | None, Flag("event-qps")] = option(
        "The steady rate of events, per second; 0 for no limit.", key="eventQPS"
    )
    event_burst: Annotated[Count | None, Flag("event-burst")] = option(
        "How many events may go in a burst."
    )
    node_status_update_frequency: Annotated[
        Duration | None, Flag("node-status-update-frequency")
    ] = option("How often the node's status is worked out.")
    node_lease_duration_seconds: Annotated[Count | None, ConfigKey("nodeLeaseDurationSeconds")] = (
        option("How long each of the node's heartbeats is good for.")
    )
    housekeeping_interval: Annotated[Duration | None, Flag("housekeeping-interval")] = option(
        "How often containers' use of resources is measured."
    )
    volume_stats_agg_period: Annotated[Duration | None, Flag("volume-stats-agg-period")] = option(
        "How often volumes' use of disk is measured."
    )

    refused = (
        refuse("nodeLabels", "labels belong to a group", use="the InstanceGroup's spec.nodeLabels")
        | refuse("taints", "taints belong to a group", use="the InstanceGroup's spec.taints")
        | refuse("hostnameOverride registerNode", "each node registers under its group's name")
        | refuse("cloudProvider", CLOUD)
        | refuse("podCIDR", CIDRS, use="the Cluster's spec.podCIDR")
        | refuse("clusterDNS", CIDRS, use="the Cluster's spec.serviceClusterIPRange")
        | refuse(
            "clusterDomain", "it must match CoreDNS", use="the Cluster's spec.clusterDNSDomain"
        )
        | refuse("rootDir", "Kubewright lays out each node's directories and sockets")
        | refuse("podInfraContainerImage", "Kubewright supplies the sandbox image")
        | refuse(
            """bootstrapKubeconfig clientCaFile kubeconfigPath rotateCertificates tlsCertFile
            tlsPrivateKeyFile""",
            CREDENTIALS,
        )
        | refuse(
            """cgroupDriver cgroupRoot kubeReservedCgroup kubeletCgroups runtimeCgroups
            systemCgroups systemReservedCgroup""",
            "Kubewright lays out each node's cgroups",
        )
        | refuse("eventRecordQPS", SAME_SETTING, use="eventQPS")
        | refuse("allowPrivileged", REMOVED, use="kubeAPIServer.allowPrivileged")
        | refuse("experimentalAllowedUnsafeSysctls", REMOVED, use="allowedUnsafeSysctls")
        | refuse("registerSchedulable", REMOVED, use="the InstanceGroup's spec.taints")
        | refuse(
            """apiServers babysitDaemons configureCbr0 dockerDisableSharedPID
            enableCadvisorJsonEndpoints enableCustomMetrics imagePullProgressDeadline
            networkPluginMTU networkPluginName nonMasqueradeCIDR nvidiaGPUs reconcileCIDR
            requireKubeconfig seccompProfileRoot""",
            REMOVED,
        )
    )

    def config(self) -> dict[str, Any]:
        """Return the settings that have no flag, as part of a KubeletConfiguration."""
        config: dict[str, Any] = {}
        for name, info in type(self).model_fields.items():
            value = getattr(self, name)
            if value is not None and (key := mark(info, ConfigKey)):
                parent, _, leaf = key.path.rpartition(".")
                (config.setdefault(parent, {}) if parent else config)[leaf] = value
        return config


# A managed cloud configures the kubelet, and lets a pool choose only this.
Kubelet.features = dict.fromkeys(fields_by_key(Kubelet).keys() - {"maxPods"}, Feature.SELF_MANAGED)
