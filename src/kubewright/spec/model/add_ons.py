"""The settings of the add-ons that Kubewright installs from charts."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from kubewright.registry.features import Feature
from kubewright.spec.model.add_on_values import NO_VALUE, OWN_CHART, PINNED, Image
from kubewright.spec.model.components.kubelet import Quantity
from kubewright.spec.model.components.shared import CIDRS, CLOUD, MapPart
from kubewright.spec.model.section import Section, needs, nested, not_yet, option, refuse
from kubewright.spec.model.values import (
    INTEGER,
    Boolean,
    Count,
    DnsName,
    Duration,
    Text,
    Word,
    matching,
    to_integer,
)

_EXPANDER = "(random|most-pods|least-waste|least-nodes|priority)"
Expander = Annotated[
    Text,
    matching(
        rf"{_EXPANDER}(,{_EXPANDER})*",
        "a supported expander",
        "Use random, most-pods, least-waste, least-nodes or priority, or several joined by commas.",
    ),
]
Priority = Annotated[Text, matching(INTEGER, "a priority", "Write a whole number, like 10.")]
Fraction = Annotated[
    Text, matching(r"0(\.[0-9]+)?|1(\.0+)?", "a number from 0 to 1", "Write it like 0.5.")
]
Workers = Annotated[int, Field(ge=1, le=1000), BeforeValidator(to_integer)]
ZoneId = Annotated[
    Text, matching(r"Z[A-Z0-9]{1,31}", "a hosted zone's id", "Write it like Z1D633PJN98FT9.")
]


class AddOn(Section):
    enabled: Boolean = option("Whether it is installed.", False)


class Sized(AddOn):
    cpu_request: Quantity | None = option("The CPU reserved for each of its pods.")
    memory_request: Quantity | None = option("The memory reserved for each of its pods.")
    cpu_limit: Quantity | None = option("The most CPU that each of its pods may use.")
    memory_limit: Quantity | None = option("The most memory that each of its pods may use.")


class MetricsServer(AddOn):
    image: Image | None = option("The image to run instead of the release's own.")
    insecure: Boolean = option("Whether kubelets' certificates go unchecked.", False)


class ClusterAutoscaler(AddOn):
    image: Image | None = option("The image to run instead of the release's own.")
    expander: Expander = option("How the group to grow is picked.", "random")
    balance_similar_node_groups: Boolean | None = option("Whether like groups are kept one size.")
    aws_use_static_instance_list: Boolean | None = option(
        "Whether machine types come from a built-in list instead of from EC2."
    )
    cordon_node_before_terminating: Boolean = option("Whether a node is cordoned first.", True)
    emit_per_nodegroup_metrics: Boolean | None = option("Whether each group has its own metrics.")
    ignore_daemon_sets_utilization: Boolean | None = option(
        "Whether DaemonSets' pods are left out of a node's utilization."
    )
    scale_down_utilization_threshold: Fraction | None = option(
        "The share of a node in use below which it may be removed."
    )
    skip_nodes_with_custom_controller_pods: Boolean | None = option(
        "Whether a pod of a custom controller keeps its node."
    )
    skip_nodes_with_local_storage: Boolean | None = option(
        "Whether a pod with local storage keeps its node."
    )
    skip_nodes_with_system_pods: Boolean | None = option(
        "Whether a pod in kube-system keeps its node."
    )
    new_pod_scale_up_delay: Duration | None = option("The age at which a waiting pod counts.")
    scale_down_delay_after_add: Duration | None = option("The time without removals after growth.")
    scale_down_unneeded_time: Duration | None = option("How long a node that is not needed stays.")
    scale_down_unready_time: Duration | None = option("The same, for a node that is not ready.")
    max_node_provision_time: Duration | None = option("How long a new node has to join.")
    cpu_request: Quantity = option("The CPU reserved for its pod.", "100m")
    memory_request: Quantity = option("The memory reserved for its pod.", "300Mi")
    pod_annotations: dict[Word, Text] = option("Annotations for its pod.", {})
    create_priority_expander_config: Boolean = option(
        "Whether the priority expander's ConfigMap is created; if false, you create it.", True
    )
    custom_priority_expander_config: dict[Priority, list[Word]] = option(
        "For each priority, regular expressions for the names of autoscaling groups. "
        "If it is empty, the groups' autoscalePriority counts.",
        {},
    )


class CertManager(AddOn):
    managed: Boolean = option("Whether Kubewright installs it; if false, you do.", True)
    default_issuer: DnsName | None = option("The ClusterIssuer for Ingresses that name none.")
    nameservers: list[MapPart] = option("The servers, as host:port, that check DNS challenges.", [])
    hosted_zone_ids: list[ZoneId] = option(
        "The Route 53 zones in which it may answer DNS challenges.", [], key="hostedZoneIDs"
    )
    feature_gates: dict[MapPart, Boolean] = option("Its features to turn on or off.", {})

    features = needs(Feature.AWS_IAM, "hostedZoneIDs")
    refused = not_yet(
        "image", "its chart has several images", "Use assets.containerRegistry for a mirror."
    )


class ExternalDns(Section):
    provider: Literal["external-dns", "dns-controller", "none"] = option(
        "external-dns installs ExternalDNS. The API's own records are kept whatever this says.",
        "none",
    )
    watch_ingress: Boolean = option("Whether Ingresses get records, as Services do.", True)
    watch_namespace: DnsName | None = option("The only namespace to watch; if unset, all.")
    priority_class_name: DnsName = option("Its pod's priority class.", "system-cluster-critical")

    refused = refuse("disable", "it is a second name for one setting", use="provider: none")

    @property
    def enabled(self) -> bool:
        return self.provider == "external-dns"


class LoadBalancerController(Sized):
    enable_waf: Boolean = option("Whether Ingresses may use WAF Classic.", False, key="enableWAF")
    enable_wafv2: Boolean = option("Whether Ingresses may use WAF.", False, key="enableWAFv2")
    enable_shield: Boolean = option("Whether Ingresses may use Shield Advanced.", False)

    refused = PINNED


class SnapshotController(AddOn):
    install_default_class: Boolean = option(
        "Whether a default VolumeSnapshotClass for EBS is made.", False
    )

    features = needs(Feature.EBS, "installDefaultClass")


class NodeProblemDetector(Sized):
    image: Image | None = option("The image to run instead of the release's own.")


class NodeTerminationHandler(Section):
    enabled: Boolean | None = option(
        "Whether it is installed. If unset it is, except in clusters of the first release."
    )
    enable_sqs_termination_draining: Boolean = option(
        "Whether events come from a queue; if false, from each node's instance metadata.",
        True,
        key="enableSQSTerminationDraining",
    )
    enable_spot_interruption_draining: Boolean = option(
        "Without the queue, whether a spot machine is drained before it is taken back.", True
    )
    enable_scheduled_event_draining: Boolean = option(
        "Without the queue, whether a node is drained before maintenance.", True
    )
    enable_rebalance_monitoring: Boolean = option(
        "Without the queue, whether a spot machine at risk is cordoned.", False
    )
    enable_rebalance_draining: Boolean = option("Whether a spot machine at risk is drained.", False)
    managed_asg_tag: Word = option(
        "The tag of the machines whose events in the queue are acted on.",
        "aws-node-termination-handler/managed",
        key="managedASGTag",
    )
    delete_sqs_msg_if_node_not_found: Boolean = option(
        "Whether events of machines that are not nodes are dropped from the queue.",
        False,
        key="deleteSQSMsgIfNodeNotFound",
    )
    exclude_from_load_balancers: Boolean = option(
        "Whether a node leaves its load balancers before it is drained.", True
    )
    taint_node: Boolean = option("Whether a node is tainted as well as cordoned.", False)
    pod_termination_grace_period: Count | None = option(
        "The seconds that each pod has to stop; if unset, what the pod asks for."
    )
    prometheus_enable: Boolean = option("Whether it serves metrics.", False)
    cpu_request: Quantity = option("The CPU reserved for each of its pods.", "50m")
    memory_request: Quantity = option("The memory reserved for each of its pods.", "64Mi")
    memory_limit: Quantity | None = option("The most memory that each of its pods may use.")

    refused = PINNED | not_yet(
        "enableOutOfServiceTaint webhookTemplate webhookURL", NO_VALUE, OWN_CHART
    )

    @property
    def uses_queue(self) -> bool:
        return bool(self.enabled) and self.enable_sqs_termination_draining


class EbsCsiDriver(Section):
    enabled: Boolean = option("Whether claims can be met with EBS volumes.", True)
    managed: Boolean = option("Whether Kubewright installs the driver; if false, you do.", True)
    host_network: Boolean = option("Whether its pod on each node uses the node's network.", False)
    volume_attach_limit: Count | None = option(
        "The most volumes on one node; if unset, what the machine type allows."
    )
    pod_annotations: dict[Word, Text] = option("Annotations for its pods.", {})

    features = needs(Feature.EC2, "hostNetwork managed podAnnotations volumeAttachLimit")
    refused = PINNED | not_yet("kubeAPIBurst kubeAPIQPS", NO_VALUE, OWN_CHART)


class CloudConfig(Section):
    aws_ebs_csi_driver: EbsCsiDriver = nested(
        EbsCsiDriver, "The driver for EBS volumes.", key="awsEBSCSIDriver"
    )
    manage_storage_classes: Boolean = option(
        "Whether a default StorageClass of encrypted gp3 volumes is made.", True
    )

    refused = not_yet(
        """disableSecurityGroupIngress elbSecurityGroup nlbSecurityGroupMode nodeIPFamilies
        useIPBasedNodeNames""",
        "the cloud controller gets no configuration file",
        "Annotate each Kubernetes Service, or use awsLoadBalancerController.",
    ) | refuse(
        """azure gceServiceAccount gceUseStartupScript gcpPDCSIDriver multizone nodeInstancePrefix
        nodeTags openstack spotinstOrientation spotinstProduct vSphereCoreDNSServer
        vSphereDatacenter vSphereDatastore vSpherePassword vSphereResourcePool vSphereServer
        vSphereUsername""",
        "it is for another cloud",
    )


class CloudControllerManager(Section):
    cloud_provider: Literal["aws"] = option("The cloud that it talks to.", "aws")
    image: Image | None = option("The image to run instead of the release's own.")
    log_level: Count = option("How much is logged, from 0 upwards.", 2)
    concurrent_node_syncs: Workers | None = option("How many new nodes it sets up at once.")
    node_status_update_frequency: Duration | None = option("How often nodes' addresses are read.")
    cpu_request: Quantity = option("The CPU reserved for each of its pods.", "200m")

    inert = {"cloudProvider": "it is always aws"}
    refused = (
        not_yet(
            "controllers leaderElection",
            NO_VALUE,
            "The cloud controller runs with its own defaults.",
        )
        | refuse("allocateNodeCIDRs cidrAllocatorType clusterCIDR", CIDRS, use="spec.podCIDR")
        | refuse("configureCloudRoutes", "it follows from the network", use="spec.networking")
        | refuse(
            """allowUntaggedCloud clusterName enableLeaderMigration master
            useServiceAccountCredentials""",
            CLOUD,
        )
        | refuse("azureNodeManagerImage", "it is for another cloud")
    )


class PodIdentityWebhook(AddOn):
    replicas: Annotated[int, Field(ge=1, le=100), BeforeValidator(to_integer)] = option(
        "The number of its pods.", 2
    )
