"""The pod network (CNI) and its settings."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from kubewright.registry.features import Feature
from kubewright.spec.model.add_on_values import NO_VALUE, PINNED, Image
from kubewright.spec.model.components.kubelet import Quantity
from kubewright.spec.model.section import Section, needs, nested, not_yet, option, refuse, required
from kubewright.spec.model.values import (
    AnyAddressRange,
    Boolean,
    Count,
    Port,
    Text,
    Word,
    matching,
    only,
    refusing,
    to_integer,
)

BUILT_IN = "built-in"
"""The pod network of the ssh cloud, unless `networking` names another."""

VariableName = Annotated[
    Text,
    matching(r"[A-Za-z_][A-Za-z0-9_]*", "a variable's name", "Write it like WARM_IP_TARGET."),
]


class Kubenet(Section):
    pass


class Cni(Section):
    refused = not_yet(
        "usesSecondaryIP",
        "the kubelet is always given the primary address",
        "Use amazonvpc, or cilium with `ipam: eni`.",
    )


class Calico(Section):
    bpf_enabled: Boolean = option("Whether eBPF takes the place of iptables.", False)
    encapsulation_mode: Literal["ipip", "vxlan"] = option(
        "How packets between nodes are encapsulated.", "ipip"
    )
    mtu: Count | None = option("The pods' MTU; if unset, it is detected.")
    wireguard_enabled: Boolean = option("Whether traffic between nodes is encrypted.", False)
    log_severity_screen: Literal["Debug", "Info", "Warning", "Error", "Fatal"] | None = option(
        "The least severe messages that Calico's agent logs."
    )
    prometheus_metrics_enabled: Boolean = option("Whether Calico's agent serves metrics.", False)
    prometheus_metrics_port: Port = option("The port on each node for those metrics.", 9091)
    major_version: Literal["v3"] | None = option("As older manifests have it.")
    cross_subnet: Boolean | None = option("As older manifests have it.")

    inert = {
        "crossSubnet": "packets are always encapsulated, which works in every subnet",
        "majorVersion": "v3 is the only one",
    }
    refused = (
        PINNED
        | not_yet(
            """allowIPForwarding awsSrcDstCheck bpfExternalServiceMode
            bpfKubeProxyIptablesCleanupEnabled bpfLogLevel chainInsertMode cpuRequest
            ipipMode iptablesBackend ipv4AutoDetectionMethod ipv6AutoDetectionMethod nftablesMode
            prometheusGoMetricsEnabled prometheusProcessMetricsEnabled registry
            typhaPrometheusMetricsEnabled typhaPrometheusMetricsPort vxlanMode""",
            "Calico's operator has its own settings",
            "Put a FelixConfiguration in one of `services`, where Felix has such a setting.",
        )
        | refuse("typhaReplicas", "Calico's operator scales Typha with the cluster")
    )


class Hubble(Section):
    enabled: Boolean = option("Whether Hubble and its relay run. They need certManager.", False)
    metrics: list[Word] = option("The metrics that it serves, such as drop or dns.", [])


class CiliumIngress(Section):
    enabled: Boolean = option("Whether Cilium serves Ingresses of the class cilium.", False)
    enforce_https: Boolean = option("Whether HTTP is redirected where there is TLS.", True)
    enable_secrets_sync: Boolean = option("Whether Cilium copies the TLS Secrets for Envoy.", True)
    load_balancer_annotation_prefixes: Text | None = option(
        "The prefixes, between spaces, of the annotations that an Ingress passes to its Service."
    )
    default_load_balancer_mode: Literal["dedicated", "shared"] = option(
        "Whether each Ingress has a load balancer of its own.", "dedicated"
    )
    shared_load_balancer_service_name: Word | None = option("The shared Service's name.")


class Cilium(Section):
    ipam: Literal["kubernetes", "eni"] = option(
        "Where pods' addresses come from: podCIDR, or with eni the VPC.", "kubernetes"
    )
    enable_node_port: Boolean = option("Whether Cilium does the work of kube-proxy.", False)
    enable_host_firewall: Boolean = option("Whether policies may cover the nodes too.", False)
    disable_masquerade: Boolean = option(
        "Whether packets that leave the cluster keep their pod's address.", False
    )
    enable_bpf_masquerade: Boolean = option(
        "Whether eBPF masquerades instead of iptables; it needs enableNodePort.",
        False,
        key="enableBPFMasquerade",
    )
    enable_encryption: Boolean = option("Whether traffic between nodes is encrypted.", False)
    encryption_type: Literal["wireguard"] = option("How that traffic is encrypted.", "wireguard")
    enable_l7_proxy: Boolean = option(
        "Whether policies may look into HTTP and DNS.", True, key="enableL7Proxy"
    )
    bpf_lb_sock_host_ns_only: Boolean = option(
        "Whether pods' connections to Services keep the Service's address, as meshes need.",
        False,
        key="bpfLBSockHostNSOnly",
    )
    cni_exclusive: Boolean = option("Whether Cilium disables other CNI plugins on a node.", True)
    enable_prometheus_metrics: Boolean = option("Whether Cilium serves metrics.", False)
    agent_prometheus_port: Port = option("The port on each node for the agent's metrics.", 9090)
    debug: Boolean = option("Whether Cilium logs in detail.", False)
    cpu_request: Quantity = option("The CPU reserved for the agent on each node.", "25m")
    memory_request: Quantity = option("The memory reserved for the agent on each node.", "128Mi")
    agent_pod_annotations: dict[Word, Text] = option("Annotations for the agent's pods.", {})
    operator_pod_annotations: dict[Word, Text] = option("Annotations for the operator's pods.", {})
    extra_config: dict[Word, Text] = option("Further entries for Cilium's ConfigMap.", {})
    cluster_name: Word | None = option(
        "The cluster's name in a Cluster Mesh, with dashes for dots and cut to 32 characters."
    )
    cluster_id: Annotated[int, Field(ge=0, le=255), BeforeValidator(to_integer)] | None = option(
        "The cluster's number in a Cluster Mesh.", key="clusterID"
    )
    hubble: Hubble = nested(Hubble, "Cilium's observability of network flows.")
    ingress: CiliumIngress = nested(CiliumIngress, "Cilium's Ingress controller.")
    enable_remote_node_identity: (
        Annotated[Boolean, only(True, "Cilium no longer works without it")] | None
    ) = option("As older manifests have it.")

    inert = {
        "enableRemoteNodeIdentity": "it is always on",
        "encryptionType": "it is always WireGuard",
    }
    refused = (
        PINNED
        | not_yet(
            """IPTablesRulesNoinstall autoDirectNodeRoutes bpfCTGlobalAnyMax bpfCTGlobalTCPMax
            bpfLBAlgorithm bpfLBMaglevTableSize bpfLBMapMax bpfLBSock bpfNATGlobalMax
            bpfNeighGlobalMax bpfPolicyMapMax chainingMode
            disableCNPStatusUpdates disableEndpointCRD enableEndpointHealthChecking
            enableHostReachableServices enableLocalRedirectPolicy enablePolicy
            enableServiceTopology enableUnreachableRoutes etcdManaged
            identityAllocationMode identityChangeGracePeriod metrics
            monitorAggregation nodeEncryption preallocateBPFMaps registry sidecarIstioProxyImage
            toFqdnsDnsRejectResponseCode toFqdnsEnablePoller tunnel""",
            NO_VALUE,
            "Use extraConfig, which takes any key of Cilium's ConfigMap.",
        )
        | not_yet(
            "gatewayAPI",
            "it needs CRDs that are not installed",
            "Use ingress.",
            unless_disabled=True,
        )
        | refuse(
            """accessLog agentLabels allowLocalhost autoIpv6NodeRoutes bpfRoot cniBinPath
            containerRuntime containerRuntimeEndpoint containerRuntimeLabels debugVerbose device
            disableConntrack disableIpv4 disableK8sServices enableTracing enableipv4 enableipv6
            envoyLog ipv4ClusterCidrMaskSize ipv4Node ipv4Range ipv4ServiceRange
            ipv6ClusterAllocCidr ipv6Node ipv6Range ipv6ServiceRange k8sApiServer
            k8sKubeconfigPath keepBpfTemplates keepConfig labelPrefixFile labels lb libDir
            logDriver logOpt logstash logstashAgent logstashProbeTimer nat46Range
            nodeInitBootstrapFile pprof prefilterDevice prometheusServeAddr reconfigureKubelet
            removeCbrBridge restartPods restore singleClusterRoute socketPath stateDir
            tracePayloadlen""",
            "it is a setting of Cilium's early releases",
            use="extraConfig, if Cilium still has such a setting",
        )
    )


class Variable(Section):
    name: VariableName = required("The variable's name.")
    value: Text = option("The variable's value.", "")


class AmazonVpc(Section):
    env: list[Variable] = option("Environment variables, which configure the plugin.", [])
    image_name: Image | None = option("The plugin's image.")
    init_image_name: Image | None = option("The image that prepares each node.")
    network_policy_agent_image: Image | None = option("The image that enforces network policies.")


class Flannel(Section):
    backend: Annotated[
        Literal["vxlan"], refusing("udp", "Flannel's chart cannot run it", "Use vxlan.")
    ] = option("How packets between nodes are encapsulated.", "vxlan")
    iptables_resync_seconds: Count | None = option("The time between checks of its iptables rules.")

    inert = {"backend": "vxlan is the only one"}
    refused = refuse("disableTxChecksumOffloading", "it worked around a bug of old kernels")


class KindnetMasquerade(Section):
    enabled: Boolean | None = option(
        "Whether packets that leave the cluster get their node's address; if unset, with IPv4."
    )
    non_masquerade_cidrs: list[AnyAddressRange] = option(
        "Further destinations for which they keep their pod's.", [], key="nonMasqueradeCIDRs"
    )


class Kindnet(Section):
    version: (
        Annotated[Text, matching(r"v1\.[0-9]+\.[0-9]+", "a release", "Write it like v1.0.1.")]
        | None
    ) = option("Its release; if unset, the one that is stored.")
    network_policies: Boolean = option("Whether it enforces NetworkPolicy.", True)
    dns_caching: Boolean = option("Whether it caches DNS answers on each node.", False)
    nat64: Boolean = option("Whether it translates to IPv4 itself, with no NAT gateway.", False)
    fast_path_threshold: Count = option(
        "After how many packets a connection bypasses netfilter; with 0, never.", 0
    )
    masquerade: KindnetMasquerade = nested(KindnetMasquerade, "Source NAT for pods.")
    log_level: Count = option("How much is logged, from 0 upwards.", 2)

    refused = not_yet(
        "adminNetworkPolicies baselineAdminNetworkPolicies",
        "kindnet 1.0 has no such flag",
        "Use NetworkPolicy, or cilium.",
    )


class Networking(Section):
    kubenet: Kubenet | None = option("A bridge on each node, and a route to it in the VPC.")
    calico: Calico | None = option("Calico.")
    cilium: Cilium | None = option("Cilium, which on AWS is the network if none is named.")
    amazonvpc: AmazonVpc | None = option("Amazon's plugin, which gives pods the VPC's addresses.")
    flannel: Flannel | None = option("Flannel, which enforces no NetworkPolicy.")
    kindnet: Kindnet | None = option("kindnet, which routes without encapsulation. Experimental.")
    cni: Cni | None = option("No network: nodes are not ready until you install one.")

    features = needs(Feature.EC2, "amazonvpc flannel kindnet kubenet")

    refused = (
        not_yet(
            "kuberouter",
            "it has no add-on",
            "Use cilium, or `cni: {}` with that network as one of `services`.",
        )
        | refuse("classic kopeio lyftvpc romana weave", "that network is retired", use="cilium")
        | refuse("canal", "that network is retired", use="calico")
        | refuse("external", "it leaves routes to a controller of your own", use="cni: {}")
        | refuse("gce", "it is Google Cloud's network", use="amazonvpc")
    )

    @property
    def chosen(self) -> list[str]:
        """Every network that is named. A valid cluster has at most one."""
        return [name for name in type(self).model_fields if getattr(self, name) is not None]
