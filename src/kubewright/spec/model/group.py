"""An InstanceGroup: machines that are alike."""

from typing import Literal

from kubewright.registry.features import Feature
from kubewright.spec.model.aws.disks import Disk
from kubewright.spec.model.aws.machines import (
    ExternalLoadBalancer,
    ExtraVolume,
    Hook,
    InstanceMetadata,
    InstanceProfile,
    MixedInstances,
    Price,
    Process,
    UserData,
)
from kubewright.spec.model.aws.scaling import WarmPool
from kubewright.spec.model.aws.values import (
    Gibibytes,
    Iops,
    Package,
    SecurityGroupId,
    Sysctl,
    Throughput,
)
from kubewright.spec.model.components.kubelet import Kubelet
from kubewright.spec.model.containerd import Containerd
from kubewright.spec.model.file_assets import FileAsset
from kubewright.spec.model.hosts import UpdatePolicy, VolumeMount
from kubewright.spec.model.labels import LabelKey, LabelValue, TaintText
from kubewright.spec.model.managed.gke import Gpu
from kubewright.spec.model.operations import RollingUpdate
from kubewright.spec.model.roles import AnyRole, Role
from kubewright.spec.model.section import Section, needs, nested, option, refuse, required
from kubewright.spec.model.services import FreeForm
from kubewright.spec.model.ssh_hosts import Host, HostName
from kubewright.spec.model.values import Boolean, Count, Duration, Integer, Text, Word

_ROOT_SIZES = {Role.CONTROL_PLANE: 64, Role.API_SERVER: 128, Role.NODE: 128, Role.BASTION: 32}
# The most nodes that Kubernetes supports.
_UNLIMITED = 5000


class InstanceGroupSpec(Section):
    role: AnyRole = required(
        "Whether the machines run the control plane, an API server alone, workloads or SSH alone."
    )
    min_size: Count | None = option("The fewest machines; if unset, maxSize, or else 1.")
    max_size: Count | None = option("The most machines; if unset, minSize, or else 1.")
    hosts: dict[HostName, Host] = option(
        "The group's hosts, by the names that their Nodes get. They are the group's size.", {}
    )
    subnets: list[Word] = option("The names of the cluster's subnets to spread machines over.", [])
    node_labels: dict[LabelKey, LabelValue] = option("Labels for the group's nodes.", {})
    taints: list[TaintText] = option("Taints for the group's nodes, as key=value:Effect.", [])
    cloud_labels: dict[Text, Text] = option("Tags for the group's resources in the cloud.", {})
    file_assets: list[FileAsset] = option(
        "Files for the group's nodes, which win over the cluster's at the same path.", []
    )
    kubelet: Kubelet = nested(Kubelet, "Kubelet settings, laid over the cluster's.")
    rolling_update: RollingUpdate = nested(
        RollingUpdate, "The rolling update strategy, laid over the cluster's."
    )
    machine_type: Word | None = option(
        "The type of machine; on AWS, if unset, t3.medium, or t3.micro for a bastion."
    )
    image: Text | None = option(
        "The AMI: an id, OWNER/NAME or ssm:PARAMETER; if unset, Canonical's Ubuntu 24.04."
    )
    associate_public_ip: Boolean = option(
        "Whether machines in a public subnet get a public IP.", True
    )
    additional_security_groups: list[SecurityGroupId] = option("Additional security groups.", [])
    additional_user_data: list[UserData] = option("Further parts for cloud-init.", [])
    compress_user_data: Boolean = option("Whether user data is gzipped, so that more fits.", False)
    hooks: list[Hook] = option("systemd units, which win over the cluster's of the same name.", [])
    packages: list[Package] = option("Packages to install, beside the cluster's.", [])
    sysctl_parameters: list[Sysctl] = option("Kernel settings, laid over the cluster's.", [])
    iam: InstanceProfile = nested(InstanceProfile, "The machines' identity in the cloud.")
    instance_metadata: InstanceMetadata = nested(
        InstanceMetadata, "The instance metadata service (IMDS)."
    )
    tenancy: Literal["default", "dedicated"] = option("The EC2 tenancy.", "default")
    cpu_credits: Literal["standard", "unlimited"] | None = option(
        "The CPU credit option of burstable types."
    )
    detailed_instance_monitoring: Boolean = option("Whether metrics come every minute.", False)
    root_volume_size: Gibibytes | None = option(
        "The root volume's GiB; on AWS, if unset, "
        "64 for the control plane, 128 for workers and 32 for bastions."
    )
    root_volume_type: Word = option(
        "The root volume's type: an EBS type, like gp3; on GKE a disk type; on AKS Managed or "
        "Ephemeral.",
        "gp3",
    )
    root_volume_iops: Iops | None = option("Its IOPS; if unset, the least of its type.")
    root_volume_throughput: Throughput | None = option("Its MiB/s, for gp3; if unset, 125.")
    root_volume_encryption: Boolean = option("Whether it is encrypted.", True)
    root_volume_encryption_key: Word | None = option("Its KMS key; if unset, the account's.")
    root_volume_optimization: Boolean = option("Whether to ask for EBS optimization.", False)
    max_price: Price | None = option("Makes the machines spot instances, at up to this an hour.")
    mixed_instances_policy: MixedInstances | None = option("Several types, and spot instances.")
    capacity_rebalance: Boolean = option("Whether spot instances at risk are replaced.", False)
    autoscale: Boolean = option("Whether cluster-autoscaler may resize a group of workers.", True)
    instance_protection: Boolean = option(
        "Whether the machines are protected from scale-in.", False
    )
    max_instance_lifetime: Duration | None = option("The age at which AWS replaces a machine.")
    suspend_processes: list[Process] = option("The autoscaling processes to suspend.", [])
    external_load_balancers: list[ExternalLoadBalancer] = option(
        "Load balancers of your own that the machines join.", []
    )
    manager: Literal["CloudGroup", "Karpenter"] = option(
        "What launches the machines: an autoscaling group, or Karpenter. Karpenter keeps minSize "
        "machines, or without it launches up to maxSize for pods that are pending.",
        "CloudGroup",
    )
    warm_pool: WarmPool | None = option("Its warm pool's settings, laid over the cluster's.")
    autoscale_priority: Integer = option(
        "Its priority for the autoscaler's priority expander. The highest grows first.", 0
    )
    security_group_override: SecurityGroupId | None = option(
        "An existing security group, in place of the one that Kubewright creates for the role."
    )
    volumes: list[ExtraVolume] = option("EBS volumes beside the root volume.", [])
    volume_mounts: list[VolumeMount] = option("Devices to format and mount at boot.", [])
    containerd: Containerd = nested(Containerd, "containerd's settings, laid over the cluster's.")
    update_policy: UpdatePolicy | None = option("It overrides the cluster's updatePolicy.")

    zones: list[Word] = option(
        "The zones of its machines; if empty, those of its subnets, or the cloud's choice.", []
    )
    spot: Boolean = option("Whether the machines are spot instances.", False)
    anti_affinity: Boolean = option("Whether each is on a host of its own; at most 5.", False)
    monthly_billed: Boolean = option("Whether they are billed by the month.", False)
    cloud_name: Text | None = option("The name of its first node pool; if unset, the group's.")
    image_type: Word | None = option(
        "The kind of node image: EKS' AMI type, GKE's image type or AKS' OS SKU."
    )
    image_version: Word | None = option("The AMI's release version; if unset, the newest at first.")
    gpu: Gpu | None = option("The GPUs to attach to each node, with GKE's default driver.")
    local_ssds: Count | None = option(
        "How many local SSDs back each node's ephemeral storage.", key="localSSDs"
    )
    overrides: FreeForm = option("Fields of the request for a node pool that have no field here.")

    features = {
        **needs(Feature.SELF_MANAGED, "fileAssets"),
        **needs(Feature.MANAGED, "cloudName overrides"),
        **needs(Feature.MAX_PODS, "kubelet"),
        **needs(Feature.ROLLING_UPDATE, "rollingUpdate"),
        **needs(Feature.IMAGE_TYPES, "imageType"),
        **needs(Feature.ROOT_VOLUME_TYPE, "rootVolumeType"),
        **needs(Feature.ROOT_VOLUME_KEY, "rootVolumeEncryptionKey"),
        **needs(Feature.IAM, "iam"),
        **needs(Feature.EBS, "rootVolumeEncryption rootVolumeIops rootVolumeThroughput"),
        **needs(Feature.AUTOSCALING_GROUPS, "mixedInstancesPolicy"),
        **needs(
            Feature.LAUNCH_TEMPLATES,
            "additionalSecurityGroups additionalUserData image instanceMetadata",
        ),
        **needs(Feature.EKS, "imageVersion"),
        **needs(Feature.GKE, "gpu localSSDs"),
        **needs(Feature.SYSTEMD_HOSTS, "containerd hooks sysctlParameters"),
        **needs(Feature.OS_SETTINGS, "packages updatePolicy volumeMounts"),
        **needs(Feature.SSH_HOSTS, "hosts"),
        **needs(Feature.SUBNETS, "subnets"),
        **needs(Feature.CLOUD_LABELS, "cloudLabels"),
        **needs(Feature.MACHINE_TYPES, "machineType"),
        **needs(Feature.ROOT_VOLUME_SIZE, "rootVolumeSize"),
        **needs(Feature.SPOT_POOLS, "spot"),
        **needs(Feature.GROUP_ZONES, "zones"),
        **needs(Feature.OVH, "antiAffinity monthlyBilled"),
        **needs(
            Feature.EC2,
            """associatePublicIp autoscale autoscalePriority capacityRebalance compressUserData
            cpuCredits detailedInstanceMonitoring externalLoadBalancers instanceProtection manager
            maxInstanceLifetime maxPrice rootVolumeOptimization securityGroupOverride
            suspendProcesses tenancy volumes warmPool""",
        ),
    }
    refused = (
        refuse("gcpProvisioningModel guestAccelerators", "it is for Google Cloud")
        | refuse("instanceInterruptionBehavior", "an autoscaling group can only terminate")
        | refuse("rootVolumeDeleteOnTermination", "a root volume goes with its machine")
        | refuse("spotDurationInMinutes", "AWS has withdrawn spot blocks")
    )

    @property
    def machine_types(self) -> list[str]:
        """The group's instance types. The first is the launch template's."""
        mixed = self.mixed_instances_policy.instances if self.mixed_instances_policy else []
        default = "t3.micro" if self.role is Role.BASTION else "t3.medium"
        return list(dict.fromkeys([self.machine_type or next(iter(mixed), default), *mixed]))

    @property
    def lists_types(self) -> bool:
        """Whether its autoscaling group chooses among a list of instance types."""
        return bool(self.mixed_instances_policy and self.mixed_instances_policy.instances)

    @property
    def root_disk(self) -> Disk:
        size = self.root_volume_size or _ROOT_SIZES[self.role]
        return Disk(self.root_volume_type, size, self.root_volume_iops, self.root_volume_throughput)

    @property
    def uses_karpenter(self) -> bool:
        return self.manager == "Karpenter"

    @property
    def names_types(self) -> bool:
        """Whether it names its instance types. If not, Karpenter chooses among all."""
        return bool(self.machine_type) or self.lists_types

    @property
    def uses_spot(self) -> bool:
        mixed = self.mixed_instances_policy
        return mixed.on_demand_above_base < 100 if mixed else bool(self.max_price)

    @property
    def names_hosts(self) -> bool:
        return "hosts" in self.model_fields_set

    @property
    def minimum(self) -> int:
        if self.names_hosts:
            return len(self.hosts)
        if self.uses_karpenter:
            return self.min_size or 0
        return next(size for size in (self.min_size, self.max_size, 1) if size is not None)

    @property
    def maximum(self) -> int:
        if self.uses_karpenter and self.max_size is None:
            return self.minimum or _UNLIMITED
        return self.minimum if self.max_size is None else self.max_size
