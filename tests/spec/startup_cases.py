"""Component settings, each with the Kubernetes minors that refuse it and the field to blame.

tests/spec/test_startup.py puts them to the checks, and tests/long/test_components.py to the
real programs.
"""

from dataclasses import dataclass

from tests.spec.samples import built, manifest

ALL = range(32, 37)
PROGRAM_OF = {
    "kubeAPIServer": "kube-apiserver",
    "kubeControllerManager": "kube-controller-manager",
    "kubeScheduler": "kube-scheduler",
    "kubeProxy": "kube-proxy",
    "kubelet": "kubelet",
}
WEBHOOK = (
    "{clusters: [{name: a, cluster: {server: 'https://127.0.0.1:1'}}], current-context: a, "
    "contexts: [{name: a, context: {cluster: a}}]}"
)
ASSETS = f'fileAssets: [{{name: w, path: /etc/kubernetes/webhook, content: "{WEBHOOK}"}}]'
AUDIT = "auditWebhookConfigFile: /etc/kubernetes/webhook"
OIDC = "oidcClientID: a, oidcIssuerURL: 'https://127.0.0.1:1'"


@dataclass(frozen=True)
class Case:
    section: str
    settings: str
    field: str = ""
    refused_by: range = range(0)

    def __str__(self):
        return f"{self.section}: {self.settings}"

    @property
    def binary(self):
        return PROGRAM_OF[self.section]

    def manifest(self):
        return built(manifest(f"{self.section}: {{{self.settings}}}\n{ASSETS}"))


def refused(section, *rows):
    """Each row is the settings, the field to blame and, unless all refuse it, the minors."""
    return [Case(section, row[0], row[1], row[2] if len(row) > 2 else ALL) for row in rows]


def accepted(section, *settings):
    return [Case(section, each) for each in settings]


def gate(name, value, minors=ALL):
    return f"featureGates: {{{name}: {value}}}", f"featureGates.{name}", minors


def field(name, value, minors=ALL, *, beside=""):
    return f"{name}: {value}, {beside}", name, minors


def item(name, value, minors=ALL):
    return f"{name}: [{value}]", f"{name}[0]", minors


def api(key, value, minors=ALL):
    return f"runtimeConfig: {{{key}: {value}}}", f"runtimeConfig.{key}", minors


def election(settings):
    return f"leaderElection: {{{settings}}}", "leaderElection"


EVERY_COMPONENT = [
    case
    for section in PROGRAM_OF
    for case in refused(
        section,
        gate("ExpandPersistentVolumes", "true"),
        gate("SizeMemoryBackedVolumes", "true", range(35, 37)),
        gate("SizeMemoryBackedVolumes", "false"),
        gate("PodCertificateRequest", "false", range(32, 34)),
    )
]

KUBELET = refused(
    "kubelet",
    field("shutdownGracePeriod", "500ms"),
    field("shutdownGracePeriodCriticalPods", "10s"),
    field("shutdownGracePeriodCriticalPods", "31s", beside="shutdownGracePeriod: 30s"),
    field("shutdownGracePeriod", "9999999h"),
    field("shutdownGracePeriod", "30s", beside="featureGates: {AllBeta: false}"),
    gate("GracefulNodeShutdown", "false", range(35, 37)),
    field("imageGCHighThresholdPercent", 75),
    field("imageGCLowThresholdPercent", 60, beside="imageGCHighThresholdPercent: 60"),
    field("imageMaximumGCAge", "2m", beside="imageMinimumGCAge: 0s"),
    field("maxParallelImagePulls", 2, beside="serializeImagePulls: true"),
    field("cpuCFSQuotaPeriod", "10ms", range(32, 36)),
    field("cpuCFSQuotaPeriod", "2s", beside="featureGates: {CustomCPUCFSQuotaPeriod: true}"),
    field("cpuManagerPolicy", "static", beside="kubeReserved: {cpu: 0m, memory: 1Mi}"),
    field("crashLoopBackOffMaxContainerRestartPeriod", "1m", range(32, 35)),
    field(
        "crashLoopBackOffMaxContainerRestartPeriod",
        "301s",
        beside="featureGates: {KubeletCrashLoopBackOffMax: true}",
    ),
    ("memorySwapBehavior: NoSwap, featureGates: {NodeSwap: false}", "", ALL),
    field("logFormat", "json", beside="featureGates: {LoggingBetaOptions: false}"),
    field("evictionSoft", "memory.available<200Mi"),
    field(
        "evictionSoft", "pid.available<5%", beside="evictionSoftGracePeriod: nodefs.available=1m"
    ),
    field("evictionHard", "memory.free<100Mi"),
    field("evictionHard", "memory.available<100MB"),
    field("evictionHard", "memory.available<0"),
    field("evictionHard", "nodefs.available<101%"),
    field("evictionSoftGracePeriod", "memory.available=30"),
    field("evictionMinimumReclaim", "nodefs.available=0%"),
    item("allowedUnsafeSysctls", "vm.max_map_count"),
    item("allowedUnsafeSysctls", "'kernel.*'"),
    item("allowedUnsafeSysctls", "'net.*.forwarding'"),
    item("tlsCipherSuites", "ECDHE-RSA-AES128-GCM-SHA256, TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256"),
    field("tlsCipherSuites", "[TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384]"),
) + accepted(
    "kubelet",
    "shutdownGracePeriod: 0s, failCgroupV1: false, nodeLeaseDurationSeconds: 0, eventBurst: 0",
    "shutdownGracePeriod: 1s, shutdownGracePeriodCriticalPods: 1s, cpuCFSQuotaPeriod: 0.1s",
    "imageGCLowThresholdPercent: 90, imageMaximumGCAge: 121s, maxParallelImagePulls: 5",
    "cpuManagerPolicy: static, systemReserved: {cpu: 100m}, kubeAPIQPS: 0, registryBurst: 0",
    "evictionSoft: 'memory.available<.5Gi, pid.available<0%', evictionHard: '', "
    "evictionSoftGracePeriod: memory.available=0, evictionMinimumReclaim: memory.available=0Mi",
    "allowedUnsafeSysctls: ['net.*', 'kernel.msg*', kernel.sem, net/core/somaxconn]",
    "featureGates: {KubeletCrashLoopBackOffMax: true}",
    "tlsMinVersion: VersionTLS13, tlsCipherSuites: [TLS_AES_256_GCM_SHA384]",
)

API_SERVER = refused(
    "kubeAPIServer",
    item("enableAdmissionPlugins", "PodSecurityPolicy"),
    item("appendAdmissionPlugins", "PodTopologyLabels", range(32, 33)),
    item("disableAdmissionPlugins", "PersistentVolumeLabel"),
    item("enableAdmissionPlugins", "EventRateLimit"),
    item("enableAdmissionPlugins", "ImagePolicyWebhook"),
    api("settings.k8s.io/v1alpha1", "true"),
    api("batch/v2alpha1", "true"),
    api("networking.k8s.io/v1alpha1", "false", range(34, 37)),
    api("autoscaling/v2beta2", "false", range(36, 37)),
    api("batch/v1", "maybe"),
    api("batch/v1/Jobs", "true"),
    api("batch", "true"),
    api("api/all", "false"),
    gate("StructuredAuthenticationConfiguration", "false"),
    gate("AnonymousAuthConfigurableEndpoints", "false"),
    gate("AuthorizeWithSelectors", "false"),
    gate("CoordinatedLeaderElection", "true"),
    gate("DynamicResourceAllocation", "true", range(32, 34)),
    gate("MultiCIDRServiceAllocator", "true", range(32, 33)),
    gate("MutatingAdmissionPolicy", "true", range(32, 36)),
    gate("PodCertificateRequest", "true"),
    gate("StorageVersionAPI", "true"),
    (
        "featureGates: {MutatingAdmissionPolicy: true}, "
        "runtimeConfig: {admissionregistration.k8s.io/v1alpha1: true}",
        "featureGates.MutatingAdmissionPolicy",
        range(34, 36),
    ),
    field("authorizationMode", "'Node,RBAC,Node'"),
    field("oidcRequiredClaim", "[a=b, a=c]", beside=OIDC),
    field("oidcIssuerURL", "'https://me@127.0.0.1:1'", beside="oidcClientID: a"),
    (f"{OIDC}, additionalServiceAccountIssuers: ['https://127.0.0.1:1']", "oidcIssuerURL"),
    field("oidcCAFile", "/etc/kubernetes/webhook", beside=OIDC),
    item("strictTransportSecurityDirectives", "'max-age=1,preload=1'"),
    item("corsAllowedOrigins", "'.*'"),
    item("corsAllowedOrigins", "'//(example$'"),
    item("corsAllowedOrigins", "'//(?!a)b$'"),
    item("watchCacheSizes", "secrets=0"),
    field("maxRequestsInflight", 0, beside="maxMutatingRequestsInflight: 0"),
    field("auditWebhookBatchMaxSize", 0, beside=AUDIT),
    field("auditWebhookBatchThrottleQps", 0, beside=AUDIT),
    field("tlsCipherSuites", "[TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384]"),
    field("eventTTL", "9999999h"),
) + accepted(
    "kubeAPIServer",
    "runtimeConfig: {api/v1: true, api/legacy: false, batch/v1/jobs: 1, api/beta: false, "
    "extensions/v1beta1/daemonsets: true, apiregistration.k8s.io/v1: true}, "
    "enableAdmissionPlugins: ['AlwaysPullImages,PodNodeSelector'], maxRequestsInflight: 0, "
    "disableAdmissionPlugins: ['Priority,RuntimeClass'], "
    r"corsAllowedOrigins: ['//example\.com(:|$)', '(?i)^https://\pL[[:alpha:]]+$'], "
    "strictTransportSecurityDirectives: [max-age=1, preload], watchCacheSizes: ['secrets#0']",
    "featureGates: {AllBeta: true, CoordinatedLeaderElection: true, StorageVersionAPI: true}, "
    "runtimeConfig: {api/all: true}",
    "featureGates: {MutatingAdmissionPolicy: true, ClusterTrustBundle: true}, "
    "disableAdmissionPlugins: [MutatingAdmissionPolicy]",
    f"{AUDIT}, auditWebhookMode: blocking, auditWebhookBatchMaxSize: 0, {OIDC}, "
    "serviceAccountIssuer: a, additionalServiceAccountIssuers: [a, b, b], "
    "tlsCipherSuites: [TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256]",
)

CONTROLLERS = [
    *refused(
        "kubeControllerManager",
        item("controllers", "-nodeipam-controller, '*'"),
        item("controllers", "device-taint-eviction-controller, '*'", range(32, 33)),
        field("attachDetachReconcileSyncPeriod", "0s"),
        field("concurrentJobSyncs", 0),
        field("concurrentHorizontalPodAustoscalerSyncs", 0),
        field("tlsCipherSuites", "[TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384]"),
    ),
    *accepted("kubeControllerManager", "controllers: ['*', -nodeipam, tokencleaner, -service]"),
    *(
        case
        for section in ("kubeControllerManager", "kubeScheduler")
        for case in refused(
            section,
            field("kubeAPIBurst", 0),
            election("leaderElectLeaseDuration: 10s"),
            election("leaderElectRetryPeriod: 9s"),
            election("leaderElectRetryPeriod: 0s"),
        )
        + accepted(section, "leaderElection: {leaderElectRetryPeriod: 8s}")
    ),
    *accepted(
        "kubeScheduler",
        "config: {}",
        "config: {clientConnection: null, profiles: [{schedulerName: a, plugins: {}}]}",
        """kubeAPIQPS: 7, config: {clientConnection: {qps: 1.5, burst: 9}, parallelism: 4, \
        leaderElection: {leaseDuration: 20s}, percentageOfNodesToScore: 50}""",
    ),
    *refused(
        "kubeProxy",
        ("proxyMode: nftables, featureGates: {NFTablesProxyMode: false}", ""),
        field("metricsBindAddress", "'0.0.0.0:0'"),
    ),
    *accepted("kubeProxy", "proxyMode: nftables, metricsBindAddress: '[::]:10249'"),
]

CASES = EVERY_COMPONENT + KUBELET + API_SERVER + CONTROLLERS
