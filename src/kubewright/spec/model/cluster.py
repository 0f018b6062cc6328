"""A Cluster: everything that is not about one group of machines."""

import ipaddress
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from kubewright.errors import Invalid
from kubewright.registry import CLOUDS, has_feature
from kubewright.registry.features import Feature
from kubewright.spec.model.add_ons import (
    CertManager,
    CloudConfig,
    CloudControllerManager,
    ClusterAutoscaler,
    ExternalDns,
    LoadBalancerController,
    MetricsServer,
    NodeProblemDetector,
    NodeTerminationHandler,
    PodIdentityWebhook,
    SnapshotController,
)
from kubewright.spec.model.aws.access import Api, ApiLoadBalancer, BastionLoadBalancer, Topology
from kubewright.spec.model.aws.authentication import Authentication
from kubewright.spec.model.aws.iam import Iam, IssuerDiscovery, PolicyRole
from kubewright.spec.model.aws.machines import Assets, Hook
from kubewright.spec.model.aws.scaling import Karpenter, WarmPool
from kubewright.spec.model.aws.target import Target
from kubewright.spec.model.aws.values import (
    Arn,
    Ipv6Subnet,
    Package,
    Source,
    Statements,
    Sysctl,
    an_id,
)
from kubewright.spec.model.components.api_server import KubeAPIServer
from kubewright.spec.model.components.controller_manager import KubeControllerManager
from kubewright.spec.model.components.kube_proxy import KubeProxy
from kubewright.spec.model.components.kubelet import Kubelet
from kubewright.spec.model.components.scheduler import KubeScheduler
from kubewright.spec.model.containerd import Containerd
from kubewright.spec.model.dns import Address, KubeDns
from kubewright.spec.model.etcd import EtcdCluster
from kubewright.spec.model.file_assets import FileAsset
from kubewright.spec.model.group import InstanceGroupSpec
from kubewright.spec.model.hosts import EgressProxy, Ntp, UpdatePolicy
from kubewright.spec.model.keyring import KeyringWrapping
from kubewright.spec.model.labels import LabelValue
from kubewright.spec.model.managed.aks import Aks
from kubewright.spec.model.managed.eks import Eks
from kubewright.spec.model.managed.gke import Gke
from kubewright.spec.model.managed.ovh import Ovh
from kubewright.spec.model.managed.shared import LogType, MaintenanceWindow
from kubewright.spec.model.networking import BUILT_IN, Networking
from kubewright.spec.model.operations import Backups, RollingUpdate
from kubewright.spec.model.roles import Role
from kubewright.spec.model.section import Section, needs, nested, option, refuse, required
from kubewright.spec.model.services import Location, Service, ServiceName
from kubewright.spec.model.ssh_hosts import Ssh
from kubewright.spec.model.values import (
    AddressRange,
    AnyAddressRange,
    Boolean,
    DnsName,
    NodePath,
    Port,
    Text,
    Word,
    choose,
    describe,
    matching,
    refusing,
    to_integer,
)
from kubewright.spec.names import is_dns_name


def _check_cloud(name: str) -> str:
    if name not in CLOUDS:
        raise Invalid(f"{describe(name)} is not a known cloud", choose(name, CLOUDS))
    return name


def _check_san(name: str) -> str:
    if not is_dns_name(name.lower().removeprefix("*.")):
        try:
            ipaddress.ip_address(name)
        except ValueError:
            fix = "Write it like api.example.com or 192.0.2.7, with no scheme or port."
            raise Invalid(f"{describe(name)} is not a DNS name or an address", fix) from None
    return name


def _prefix_between(shortest: int, longest: int) -> AfterValidator:
    def check(text: str) -> str:
        network = ipaddress.ip_network(text)
        # The limits are on the number of addresses, whichever the family.
        more = network.max_prefixlen - 32
        if network.prefixlen > longest + more:
            raise Invalid(f"{text} is too small", f"Use a /{longest + more} or a larger CIDR.")
        if network.prefixlen < shortest + more:
            raise Invalid(f"{text} is too large", f"Use a /{shortest + more} or a smaller CIDR.")
        return text

    return AfterValidator(check)


# Lower ports need root.
HostPort = Annotated[int, Field(ge=1024, le=65535), BeforeValidator(to_integer)]
Egress = Annotated[
    Text,
    matching(
        r"External|(eipalloc|i|nat|tgw)-[0-9a-z]+",
        "a route to the internet",
        "Give the id of a NAT gateway, an Elastic IP, an instance or a transit gateway, "
        "or External.",
    ),
]
RouteTarget = Annotated[
    Text,
    matching(
        r"(i|igw|nat|pcx|tgw|vgw)-[0-9a-z]+",
        "a route's target",
        "Give the id of a peering connection, an instance or a gateway.",
    ),
]
SubnetType = Literal["Public", "Private", "Utility", "DualStack"]
IPV6_CLUSTER = "::/0"
"""The nonMasqueradeCIDR with which kOps asks for a cluster whose pods have only IPv6."""
Runtime = Annotated[
    Literal["containerd"], refusing("docker", "Kubernetes has dropped Docker", "Use containerd.")
]


class AdditionalRoute(Section):
    cidr: AddressRange = required("The destination.")
    target: RouteTarget = required("Where its traffic goes.")


class Addon(Section):
    manifest: Word = required("The URL or the path of a kOps channel, or of plain objects.")


class Subnet(Section):
    name: Word = required("The name by which groups refer to the subnet.")
    zone: LabelValue | None = option("The zone, which becomes a label on the subnet's nodes.")
    type: SubnetType | None = option(
        "Public if unset. Utility is public too, and for load balancers and NAT gateways. "
        "In an IPv6 cluster, DualStack is private with IPv4 too, and Private needs only IPv6."
    )
    ipv6_cidr: Ipv6Subnet | None = option(
        "In an IPv6 cluster, its /64. /64#N is the Nth of the VPC's, in hexadecimal.",
        key="ipv6CIDR",
    )
    cidr: AddressRange | None = option("The subnet's CIDR; if unset, a free part of the VPC.")
    id: Annotated[Text, an_id("subnet", "a subnet")] | None = option(
        "An existing subnet, which is used as it is."
    )
    egress: Egress | None = option(
        "A private subnet's route to the internet, or the Elastic IP for its new NAT gateway. "
        "External means no routes."
    )
    public_ip: Address | None = option(
        "The address of an existing Elastic IP, for a private subnet's new NAT gateway.",
        key="publicIP",
    )
    additional_routes: list[AdditionalRoute] = option(
        "Routes for its route table, which the subnets of its kind and zone share.", []
    )
    region: Word | None = option("As kOps' manifests have it.")

    features = needs(Feature.AWS_VPC, "type cidr id egress") | needs(
        Feature.EC2, "additionalRoutes ipv6CIDR publicIP region"
    )
    inert = {"region": "the zone says which it is"}

    @property
    def is_public(self) -> bool:
        return self.type not in ("Private", "DualStack")

    @property
    def has_ipv4(self) -> bool:
        return bool(self.cidr) or not (self.type == "Private" and self.ipv6_cidr)


class Rbac(Section):
    pass


class Authorization(Section):
    rbac: Rbac = nested(Rbac, "Role-based access control, which is on whether or not it is named.")

    refused = refuse("alwaysAllow", "it would let every user do anything", use="rbac: {}")


class PublishedPort(Section):
    host_port: HostPort = required("The TCP port to listen on, on the host's loopback address.")
    node_port: Port = required("The port on the nodes that connections go to.")


class Mount(Section):
    host_path: Location = required(
        "A directory of the host, which may be relative to the manifest."
    )
    node_path: NodePath = required("Where every node has it, for a pod's hostPath volume.")
    read_only: Boolean = option("Whether nodes and pods may only read it.", False)


class Local(Section):
    api_port: HostPort | None = option("The host's port for the API; if unset, a free one.")
    ports: list[PublishedPort] = option("Ports of the nodes to publish on the host.", [])
    mounts: list[Mount] = option("Directories of the host to put on every node.", [])
    registry_port: HostPort | None = option(
        "The port of a plain HTTP registry on the host, from which nodes pull localhost:PORT/IMAGE."
    )


class ClusterSpec(Section):
    cloud_provider: Annotated[
        Text, AfterValidator(_check_cloud), Field(json_schema_extra={"enum": list(CLOUDS)})
    ] = required("Where the cluster runs.")
    kubernetes_version: Text | None = option(
        "The version, like 1.34 or 1.34.3; if unset, the newest supported one at creation. "
        "On a managed cloud it is the least minor version, and if unset the cloud chooses."
    )
    network_cidr: Annotated[AddressRange, _prefix_between(0, 24)] = option(
        "The CIDR of the machines' network or VPC, a /24 or larger.",
        "172.20.0.0/16",
        key="networkCIDR",
    )
    pod_cidr: Annotated[AddressRange, _prefix_between(0, 16)] = option(
        "The pods' CIDR, a /16 or larger.", "100.96.0.0/11", key="podCIDR"
    )
    service_cluster_ip_range: Annotated[AnyAddressRange, _prefix_between(12, 27)] = option(
        "The Kubernetes Services' CIDR, from a /12 to a /27. In an IPv6 cluster it is from a /108 "
        "to a /123, and fd00:5e4f:ce::/108 if unset.",
        "100.64.0.0/13",
        key="serviceClusterIPRange",
    )
    cluster_dns_domain: DnsName = option(
        "The domain under which Services get their names.", "cluster.local", key="clusterDNSDomain"
    )
    additional_sans: list[Annotated[Text, AfterValidator(_check_san)]] = option(
        "Further names and addresses for the API server's certificate.", []
    )
    cloud_labels: dict[Text, Text] = option("Tags for the cluster's resources in the cloud.", {})
    deletion_protection: Boolean = option("Whether deleting the cluster is refused.", False)
    keyring: KeyringWrapping = nested(
        KeyringWrapping, "What wraps the keys in the state store; if unset, they are in the clear."
    )
    subnets: list[Subnet] = option("The subnets that groups may name.", [])
    etcd_clusters: list[EtcdCluster] = option(
        "The etcd clusters; if empty, main alone, on every control-plane machine.", []
    )
    file_assets: list[FileAsset] = option("Files to put on the nodes.", [])
    containerd: Containerd = nested(Containerd, "Settings of the container runtime.")
    kube_api_server: KubeAPIServer = nested(
        KubeAPIServer, "Settings of the API server.", key="kubeAPIServer"
    )
    kube_controller_manager: KubeControllerManager = nested(
        KubeControllerManager, "Settings of the controller manager."
    )
    kube_scheduler: KubeScheduler = nested(KubeScheduler, "Settings of the scheduler.")
    kube_proxy: KubeProxy = nested(KubeProxy, "Settings of kube-proxy.")
    kubelet: Kubelet = nested(Kubelet, "Settings of the kubelet.")
    master_kubelet: Kubelet = nested(Kubelet, "Kubelet settings for control-plane nodes.")
    authorization: Authorization = nested(Authorization, "How requests to the API are authorized.")
    rolling_update: RollingUpdate = nested(
        RollingUpdate, "The rolling update strategy: how many workers are replaced at once."
    )
    backups: Backups = nested(Backups, "Backups of etcd, which go to the state store.")
    local: Local = nested(Local, "Settings of the local cloud.")
    ssh: Ssh = nested(Ssh, "Settings of the ssh cloud.")
    services: dict[ServiceName, Service] = option(
        "What runs on the cluster, by name: charts, kustomizations and manifests.", {}
    )
    network_id: Annotated[Text, an_id("vpc", "a VPC")] | None = option(
        "An existing VPC, which is used as it is.", key="networkID"
    )
    additional_network_cidrs: list[AddressRange] = option(
        "Further CIDRs of the VPC.", [], key="additionalNetworkCIDRs"
    )
    non_masquerade_cidr: AnyAddressRange | None = option(
        "A CIDR that holds podCIDR, or ::/0 for an IPv6 cluster, which is experimental.",
        key="nonMasqueradeCIDR",
    )
    disable_subnet_tags: Boolean = option(
        "Whether to leave out the subnet tags that load balancers look for.",
        False,
        key="DisableSubnetTags",
    )
    networking: Networking = nested(
        Networking, "The CNI plugin; if none is named, Cilium, or on ssh the built-in one."
    )
    topology: Topology = nested(Topology, "DNS and bastions.")
    api: Api = nested(
        Api,
        "The API's endpoint: a DNS record or a load balancer. "
        "If unset, it is a record wherever one can work.",
    )
    dns_zone: Word | None = option("The Route 53 zone's name or id; if unset, the longest match.")
    master_public_name: DnsName | None = option(
        "The API's DNS name; if unset, api.CLUSTER, or on ssh a control-plane host's address."
    )
    master_internal_name: DnsName | None = option("A further name in the API's certificate.")
    kubernetes_api_access: list[Source] = option(
        "The CIDRs that may reach the API; if empty, none on AWS and all on a managed cloud.", []
    )
    ssh_access: list[Source] = option("The CIDRs that may use SSH, by a bastion if any.", [])
    node_port_access: list[Source] = option("The CIDRs that may reach workers' node ports.", [])
    ssh_key_name: Text | None = option("An existing EC2 key pair, or empty for none.")
    iam: Iam = nested(Iam, "IAM roles for machines and service accounts.")
    additional_policies: dict[PolicyRole, Statements] = option(
        "For each role, additional IAM statements as a JSON list.", {}
    )
    external_policies: dict[PolicyRole, list[Arn]] = option(
        "For each role, the ARNs of IAM policies.", {}
    )
    service_account_issuer_discovery: IssuerDiscovery = nested(
        IssuerDiscovery, "OIDC discovery for service account tokens, which IRSA needs."
    )
    assets: Assets = nested(Assets, "Mirrors for the binaries and charts that machines download.")
    hooks: list[Hook] = option("systemd units for the nodes.", [])
    packages: list[Package] = option("Packages to install on the nodes.", [])
    sysctl_parameters: list[Sysctl] = option("Kernel settings for the nodes, as name=value.", [])
    cloud_config: CloudConfig = nested(CloudConfig, "The EBS driver and its StorageClass.")
    cloud_controller_manager: CloudControllerManager = nested(
        CloudControllerManager, "AWS' cloud controller."
    )
    aws_load_balancer_controller: LoadBalancerController = nested(
        LoadBalancerController, "The add-on that makes load balancers for Ingresses."
    )
    cert_manager: CertManager = nested(CertManager, "The cert-manager add-on.")
    cluster_autoscaler: ClusterAutoscaler = nested(ClusterAutoscaler, "The autoscaler add-on.")
    karpenter: Karpenter = nested(Karpenter, "The add-on that launches machines for pending pods.")
    warm_pool: WarmPool | None = option(
        "A warm pool of stopped instances for each autoscaling group of workers or API servers."
    )
    target: Target = nested(Target, "Settings of the generated Terraform code.")
    external_dns: ExternalDns = nested(ExternalDns, "The external-dns add-on.")
    metrics_server: MetricsServer = nested(MetricsServer, "The metrics-server add-on.")
    node_problem_detector: NodeProblemDetector = nested(
        NodeProblemDetector, "The node-problem-detector add-on."
    )
    node_termination_handler: NodeTerminationHandler = nested(
        NodeTerminationHandler, "The add-on that drains a machine before AWS terminates it."
    )
    snapshot_controller: SnapshotController = nested(
        SnapshotController, "The add-on for volume snapshots."
    )
    pod_identity_webhook: PodIdentityWebhook = nested(
        PodIdentityWebhook, "The add-on that gives pods their IRSA role, with no edit to them."
    )
    kube_dns: KubeDns = nested(KubeDns, "The cluster's DNS.", key="kubeDNS")
    authentication: Authentication = nested(Authentication, "Further ways to log in to the API.")
    addons: list[Addon] = option("kOps' add-ons. They become the services addons-1 and so on.", [])
    encryption_config: Boolean = option(
        "Whether the API server encrypts as `create secret encryptionconfig` has configured.", False
    )
    egress_proxy: EgressProxy | None = option("An HTTP proxy for machines and add-ons.")
    ntp: Ntp = nested(Ntp, "Where nodes get the time.")
    update_policy: UpdatePolicy | None = option(
        "Whether apt installs security updates by itself; if unset, as the image has it."
    )
    channel: Text | None = option("kOps' source of versions.")
    config_base: Text | None = option("kOps' record of where the cluster is stored.")
    container_runtime: Runtime | None = option("What runs containers.")

    project: Word | None = option("The project that the cluster is in.")
    region: Word | None = option("Its region. On GKE a zone will do; on EKS, the subnets say it.")
    private_endpoint: Boolean = option("Whether the API is reached from its network alone.", False)
    workload_identity: Boolean = option(
        "Whether service accounts can have the cloud's roles.", False
    )
    cloud_name: Text | None = option("Its name in the cloud; if unset, the cluster's own.")
    private_nodes: Boolean | None = option(
        "Whether no node has a public IP. On GKE, if unset, true in a network of its own."
    )
    network_policy: Boolean | None = option(
        "Whether NetworkPolicy is enforced; if unset, true for a new cluster."
    )
    control_plane_logs: list[LogType] | None = option(
        "The logs to send to the cloud's log service; if unset, at least audit for a new cluster."
    )
    maintenance_window: MaintenanceWindow | None = option(
        "When the cloud may upgrade the cluster. On GKE, if unset, from 03:00 for a new cluster."
    )
    secrets_encryption_key: Word | None = option("The KMS key with which Secrets are encrypted.")
    ovh: Ovh = nested(Ovh, "Settings of OVHcloud.")
    eks: Eks = nested(Eks, "Settings of EKS.")
    gke: Gke = nested(Gke, "Settings of GKE.")
    aks: Aks = nested(Aks, "Settings of AKS.")

    features = {
        **needs(
            Feature.SELF_MANAGED,
            """additionalSans backups clusterDNSDomain containerd etcdClusters fileAssets
            kubeAPIServer kubeControllerManager kubeProxy kubeScheduler kubelet masterKubelet
            addons encryptionConfig""",
        ),
        **needs(Feature.MANAGED, "cloudName region"),
        **needs(Feature.PRIVATE_NODES, "privateNodes"),
        **needs(Feature.NETWORK_POLICY, "networkPolicy"),
        **needs(Feature.CONTROL_PLANE_LOGS, "controlPlaneLogs"),
        **needs(Feature.MAINTENANCE_WINDOW, "maintenanceWindow"),
        **needs(Feature.SECRETS_KMS_KEY, "secretsEncryptionKey"),
        **needs(Feature.ROLLING_UPDATE, "rollingUpdate"),
        **needs(Feature.IAM, "iam"),
        **needs(Feature.AWS_IAM, "additionalPolicies externalPolicies"),
        **needs(Feature.EBS, "cloudConfig"),
        **needs(Feature.AUTOSCALING_GROUPS, "clusterAutoscaler"),
        **needs(
            Feature.SYSTEMD_HOSTS,
            "assets containerRuntime egressProxy hooks sysctlParameters",
        ),
        **needs(Feature.OS_SETTINGS, "ntp packages updatePolicy"),
        **needs(Feature.API_NAME, "masterPublicName"),
        **needs(Feature.SSH_HOSTS, "ssh"),
        **needs(Feature.CHART_ADD_ONS, "certManager metricsServer snapshotController"),
        **needs(Feature.NODE_ADD_ONS, "kubeDNS networking nodeProblemDetector"),
        **needs(Feature.NETWORK_CIDR, "networkCIDR"),
        **needs(Feature.SUBNETS, "subnets"),
        **needs(Feature.POD_CIDR, "podCIDR"),
        **needs(Feature.API_ALLOWLIST, "kubernetesApiAccess"),
        **needs(Feature.PRIVATE_ENDPOINT, "privateEndpoint"),
        **needs(Feature.WORKLOAD_IDENTITY, "workloadIdentity"),
        **needs(Feature.CLOUD_LABELS, "cloudLabels"),
        **needs(Feature.PROJECTS, "project"),
        **needs(Feature.AWS_VPC, "DisableSubnetTags additionalNetworkCIDRs networkID"),
        **needs(
            Feature.EC2,
            """api awsLoadBalancerController channel cloudControllerManager configBase dnsZone
            externalDns karpenter masterInternalName nodePortAccess target warmPool
            nodeTerminationHandler nonMasqueradeCIDR serviceAccountIssuerDiscovery sshAccess
            sshKeyName topology authentication podIdentityWebhook""",
        ),
        **needs(Feature.LINUX_NAMESPACES, "local"),
        **needs(Feature.OVH, "ovh"),
        **needs(Feature.EKS, "eks"),
        **needs(Feature.GKE, "gke"),
        **needs(Feature.AKS, "aks"),
    }
    inert = {
        "channel": "versions come with Kubewright's release, and are stored",
        "configBase": "the state store decides it",
        "containerRuntime": "containerd is the only one",
    }
    refused = (
        refuse("configStore keyStore secretStore", "all is kept in one state store", use="--state")
        | refuse(
            "docker",
            "Kubernetes has dropped Docker",
            instead="Put mirrors and the like under containerd.",
        )
        | refuse("serviceOIDCProvider", "kOps ignores it too", use="serviceAccountIssuerDiscovery")
        | refuse("isolateMasters", "the control plane's nodes need the pod network")
        | refuse("nodeAuthorization", "the agent admits each node by its identity in the cloud")
        | refuse("useHostCertificates", "the components are plain processes, with the host's CAs")
        | refuse(
            "dnsControllerGossipConfig gossipConfig",
            "gossip DNS is retired",
            instead="Set topology.dns.type to None: nodes need no DNS to find the API.",
        )
    )

    @property
    def dns_type(self) -> str:
        named = self.dns_zone or self.master_public_name or self.api.dns is not None
        return self.topology.dns.type or ("Public" if named else "None")

    @property
    def is_ipv6(self) -> bool:
        return self.non_masquerade_cidr == IPV6_CLUSTER

    @property
    def pods_use_enis(self) -> bool:
        """Whether the CNI attaches ENIs, and gives pods addresses of the VPC."""
        cilium = self.networking.cilium
        return self.pod_network == "amazonvpc" or bool(cilium and cilium.ipam == "eni")

    def warm_pool_of(self, group: InstanceGroupSpec) -> WarmPool | None:
        if group.role not in (Role.NODE, Role.API_SERVER) or group.uses_karpenter:
            return None
        own, shared = group.warm_pool, self.warm_pool
        pool = own.over(shared) if own and shared else own or shared
        return pool if pool and pool.max_size != 0 else None

    @property
    def pod_network(self) -> str:
        """The key of `networking` that is set, or else the cloud's default."""
        default = BUILT_IN if has_feature(self.cloud_provider, Feature.SSH_HOSTS) else "cilium"
        return next(iter(self.networking.chosen), default)

    @property
    def backup_policy(self) -> Backups:
        """The backup settings, with those of kOps' etcd manager wherever `backups` is silent."""
        main = next((each.manager for each in self.etcd_clusters if each.name == "main"), None)
        theirs = main and {
            "interval": main.backup_interval,
            "retention_days": main.backup_retention_days,
        }
        ours = self.backups.model_fields_set
        update = {k: v for k, v in (theirs or {}).items() if v is not None and k not in ours}
        return self.backups.model_copy(update=update)

    def subnets_of(self, group: InstanceGroupSpec) -> list[Subnet]:
        """Return a group's subnets. On AWS, one that names none is in all that are for machines."""
        if group.subnets:
            return [each for each in self.subnets if each.name in group.subnets]
        for_machines = [each for each in self.subnets if each.type != "Utility"]
        # Only workers can do without IPv4, and where they can, they do.
        is_worker = group.role is Role.NODE
        for_machines = [each for each in for_machines if each.has_ipv4 != is_worker] or for_machines
        return [each for each in for_machines if not group.zones or each.zone in group.zones]

    def is_internal(self, balancer: ApiLoadBalancer | BastionLoadBalancer) -> bool:
        """Return whether the load balancer is kept off the internet."""
        has_public_subnet = any(each.is_public for each in self.subnets)
        return balancer.type == "Internal" if balancer.type else not has_public_subnet

    def for_group(self, group: InstanceGroupSpec) -> "ClusterSpec":
        """Return the spec with the settings that a group overrides for its own machines."""
        own = {
            "containerd": group.containerd.over(self.containerd),
            "update_policy": group.update_policy or self.update_policy,
        }
        return self.model_copy(update=own)

    @property
    def etcd_version(self) -> str | None:
        versions = (each.version.removeprefix("v") for each in self.etcd_clusters if each.version)
        return next(versions, None)

    def backup_copy_url(self, store_url: str) -> str:
        """Return where backups are copied to, or nothing if the state store is their only place."""
        urls = (each.backups.backup_store for each in self.etcd_clusters if each.name == "main")
        url = (next(urls, None) or self.ssh.backup_store or "").rstrip("/")
        stores = (f"{each.rstrip('/')}/" for each in (store_url, self.config_base) if each)
        return "" if f"{url}/".startswith(tuple(stores)) else url
