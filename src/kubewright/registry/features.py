"""The features that a cloud can declare. A field of the spec names the one that it needs."""

from __future__ import annotations

from enum import Enum, auto


class Feature(Enum):
    SELF_MANAGED = auto()
    """Kubewright runs the control plane, etcd and the kubelets, and holds the cluster's CAs."""
    MANAGED = auto()
    """The cloud runs the control plane and the node pools, and chooses the patch version."""
    SYSTEMD_HOSTS = auto()
    """Machines are Linux hosts with systemd, which run upstream's binaries."""
    OS_SETTINGS = auto()
    """Machines are made for the cluster, so the spec sets their packages, disks and clock."""
    SSH_HOSTS = auto()
    """The spec names hosts that exist already. They are reached by SSH, and updated in place."""
    UNATTENDED_LAUNCH = auto()
    """Machines are launched and join by themselves, so an apply need not wait for them."""
    CHART_ADD_ONS = auto()
    """Add-ons that are ordinary pods, such as cert-manager, are installed from Helm charts."""
    NODE_ADD_ONS = auto()
    """Each node has its own kernel, for the add-ons that set up its network or read its log."""
    BASTIONS = auto()
    """An instance group can have the role Bastion."""
    API_SERVER_GROUPS = auto()
    """An instance group can have the role APIServer."""

    NETWORK_CIDR = auto()
    """The spec chooses the CIDR of the machines' network."""
    SUBNETS = auto()
    """The spec lays out the subnets of that network."""
    POD_CIDR = auto()
    """The spec chooses the pods' CIDR."""
    API_NAME = auto()
    """The spec can give the API a DNS name."""
    API_ALLOWLIST = auto()
    """Access to the API can be limited to a list of CIDRs."""
    PRIVATE_ENDPOINT = auto()
    """The API can be kept off the internet."""
    WORKLOAD_IDENTITY = auto()
    """Pods can use the cloud's identities, with one switch for the whole cluster."""
    CLOUD_LABELS = auto()
    """Cloud resources can carry tags or labels."""
    PROJECTS = auto()
    """A cluster belongs to a project."""

    PRIVATE_NODES = auto()
    """One switch keeps every node from having a public IP."""
    NETWORK_POLICY = auto()
    """One switch has NetworkPolicy enforced."""
    CONTROL_PLANE_LOGS = auto()
    """The control plane's logs can be sent to the cloud's log service."""
    MAINTENANCE_WINDOW = auto()
    """The cloud's own upgrades can be kept to certain hours."""
    SECRETS_KMS_KEY = auto()
    """Secrets can be encrypted with a key from the cloud's KMS."""
    IAM = auto()
    """The spec chooses the identity of the nodes, and what it may do."""
    REGISTRY_ACCESS = auto()
    """Nodes can be allowed to pull from the cloud's own registry."""

    MACHINE_TYPES = auto()
    """An instance group has a machine type."""
    ROOT_VOLUME_SIZE = auto()
    """An instance group chooses the size of its root volumes."""
    ROOT_VOLUME_TYPE = auto()
    ROOT_VOLUME_KEY = auto()
    """An instance group chooses the KMS key of its root volumes."""
    IMAGE_TYPES = auto()
    """A node pool chooses among the cloud's own kinds of node image."""
    MAX_PODS = auto()
    """An instance group chooses how many pods a node takes."""
    ROLLING_UPDATE = auto()
    """An instance group chooses how many of its nodes may be unavailable during an update."""
    MAX_SURGE = auto()
    """It also chooses how many extra nodes an update may launch."""
    SPOT_POOLS = auto()
    """A node pool can consist of spot machines."""
    GROUP_ZONES = auto()
    """An instance group can name its zones."""
    POOL_ZONES = auto()
    """A node pool names its zones, and no subnets."""

    # Each of these stands for the settings of one vendor's product.
    LINUX_NAMESPACES = auto()
    AWS_VPC = auto()
    AWS_IAM = auto()
    LAUNCH_TEMPLATES = auto()
    EBS = auto()
    AUTOSCALING_GROUPS = auto()
    EC2 = auto()
    EKS = auto()
    GKE = auto()
    AKS = auto()
    OVH = auto()
