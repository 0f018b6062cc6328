"""What an EC2 instance is made of, beyond its type and its image."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from kubewright.registry.features import Feature
from kubewright.spec.model.aws.disks import Disk
from kubewright.spec.model.aws.values import Arn, Gibibytes, Iops, Throughput
from kubewright.spec.model.components.kubelet import Quantity
from kubewright.spec.model.hosts import Device
from kubewright.spec.model.roles import AnyRole
from kubewright.spec.model.section import Section, needs, nested, option, required
from kubewright.spec.model.values import (
    Boolean,
    Count,
    Percent,
    Text,
    Word,
    matching,
    refusing,
    to_integer,
)

MACHINE_TYPE = r"[-a-z0-9]+\.[-a-z0-9]+"
MachineType = Annotated[
    Text, matching(MACHINE_TYPE, "an instance type", "Write it like t3.medium.")
]
Price = Annotated[
    Text, matching(r"[0-9]*\.?[0-9]+", "a price", 'Write dollars an hour, like "0.1".')
]
SpotStrategy = Annotated[
    Literal[
        "capacity-optimized",
        "capacity-optimized-prioritized",
        "lowest-price",
        "price-capacity-optimized",
    ],
    refusing("diversified", "only Spot Fleet has that strategy", "Use price-capacity-optimized."),
]
Process = Literal[
    "AZRebalance",
    "AddToLoadBalancer",
    "AlarmNotification",
    "HealthCheck",
    "InstanceRefresh",
    "Launch",
    "ReplaceUnhealthy",
    "ScheduledActions",
    "Terminate",
]
UnitName = Annotated[
    Text, matching(r"[-\w:@][-\w.:@]{0,200}", "a unit's name", "Write it like kubelet.service.")
]
FileName = Annotated[Text, matching(r"[-\w.]+", "a file's name", "Write it like setup.sh.")]
Variable = Annotated[Text, matching(r"[A-Za-z_]\w*", "a variable's name", "Write it like LEVEL.")]
FileRepository = Annotated[
    Text,
    matching(r"https?://[^\s/@?#]+[^\s?#]*", "a URL without a login", "Start it with https://."),
]
ImageMirror = Annotated[
    Text,
    matching(
        r"[-\w.]+(:[0-9]+)?(/[-\w.]+)*/?",
        "a registry",
        "Write it like registry.example.com/mirror, with no https://.",
    ),
]


class Assets(Section):
    file_repository: FileRepository | None = option(
        "A mirror that has each binary under the same path as upstream."
    )
    container_proxy: ImageMirror | None = option(
        "A pull-through cache, which takes the place of the registry in the add-ons' images."
    )
    container_registry: ImageMirror | None = option(
        "A registry with copies of the add-ons' images, whose names have dashes for slashes."
    )


class UserData(Section):
    name: FileName = required("The part's file name.")
    type: Literal[
        "application/node.eks.aws",
        "text/cloud-boothook",
        "text/cloud-config",
        "text/cloud-config-archive",
        "text/part-handler",
        "text/x-include-once-url",
        "text/x-include-url",
        "text/x-shellscript",
    ] = required("What cloud-init or, on EKS, nodeadm is to do with it.")
    content: Text = required("The part itself. Whoever may describe the instance can read it.")

    secret = ("content",)


class ExtraVolume(Section):
    device: Device = required("The name under which EC2 attaches it, like /dev/xvdd.")
    size: Gibibytes = required("Its size in GiB.")
    type: Literal["gp3", "gp2", "io1", "io2", "st1", "sc1", "standard"] = option(
        "Its EBS type.", "gp3"
    )
    iops: Iops | None = option("Its IOPS; if unset, the least of its type.")
    throughput: Throughput | None = option("Its MiB/s, for gp3; if unset, 125.")
    encrypted: Boolean = option("Whether it is encrypted.", True)
    key: Arn | None = option("Its KMS key; if unset, the account's.")
    delete_on_termination: Boolean = option("Whether it is deleted with its machine.", True)

    @property
    def disk(self) -> Disk:
        return Disk(self.type, self.size, self.iops, self.throughput)


class ExecContainer(Section):
    image: Word = required("The image, named as in a pod.")
    command: list[Text] = option("The command, in place of the image's.", [])
    environment: dict[Variable, Text] = option("Its variables.", {})

    secret = ("command", "environment")


class Hook(Section):
    name: UnitName | None = option("The unit's name.")
    disabled: Boolean = option(
        "Whether the unit of this name is off, be it the cluster's hook or the image's own.", False
    )
    roles: list[AnyRole] = option("The roles whose nodes run it; all, if empty.", [])
    requires: list[UnitName] = option("Units that it needs.", [])
    before: list[UnitName] = option(
        "Units that wait for it. With kubelet, a node joins only if it succeeds.", []
    )
    manifest: Text | None = option("The lines of its [Service] section.")
    use_raw_manifest: Boolean = option("Whether the manifest is the whole unit file.", False)
    exec_container: ExecContainer | None = option(
        "A privileged container to run once, with the machine's files at /rootfs."
    )

    secret = ("manifest",)


class ExternalLoadBalancer(Section):
    load_balancer_name: Word | None = option("A Classic load balancer.")
    target_group_arn: Arn | None = option("A target group.")


class InstanceProfile(Section):
    profile: Arn | None = option("An instance profile to use in place of the role's own.")
    role_arn: Arn | None = option("An existing role for this pool's nodes alone.", key="roleARN")
    service_account: Word | None = option(
        "The e-mail address of an existing service account; if unset, the cluster's own."
    )
    oauth_scopes: list[Word] = option("The nodes' access scopes; if empty, gcloud's defaults.", [])

    features = (
        needs(Feature.EC2, "profile")
        | needs(Feature.EKS, "roleARN")
        | needs(Feature.GKE, "oauthScopes serviceAccount")
    )


class InstanceMetadata(Section):
    http_put_response_hop_limit: Annotated[int, Field(ge=1, le=64), BeforeValidator(to_integer)] = (
        option("The hop limit of IMDS responses. Above 1, pods can use the machine's role.", 1)
    )
    http_tokens: Literal["required", "optional"] = option("Whether IMDSv2 is enforced.", "required")


class CpuRange(Section):
    min: Count = option("The fewest.", 0)
    max: Count | None = option("The most.")


class MemoryRange(Section):
    min: Quantity = option("The least, like 4G.", "0")
    max: Quantity | None = option("The most.")


class InstanceRequirements(Section):
    cpu: CpuRange = nested(CpuRange, "The number of vCPUs.")
    memory: MemoryRange = nested(MemoryRange, "The memory.")
    excluded_instance_types: list[Word] = option("Types to leave out, like t2.*.", [])


class MixedInstances(Section):
    instances: list[MachineType] = option("The types to choose from.", [])
    instance_requirements: InstanceRequirements | None = option(
        "What a type must have, in place of a list of types."
    )
    on_demand_allocation_strategy: Literal["prioritized", "lowest-price"] | None = option(
        "How on-demand instances are chosen; if unset, prioritized among listed types."
    )
    on_demand_base: Count = option("How many are on demand, whatever the size.", 0)
    on_demand_above_base: Percent = option("The percentage of the rest that is on demand.", 100)
    spot_allocation_strategy: SpotStrategy | None = option(
        "How spot instances are chosen; if unset, price-capacity-optimized, "
        "or lowest-price beside spotInstancePools."
    )
    spot_instance_pools: Annotated[int, Field(ge=1, le=20), BeforeValidator(to_integer)] | None = (
        option("With lowest-price, over how many of the cheapest pools they spread.")
    )

    features = needs(
        Feature.EC2,
        """instanceRequirements onDemandAllocationStrategy onDemandBase spotAllocationStrategy
        spotInstancePools""",
    )

    @property
    def on_demand_strategy(self) -> str:
        usual = "lowest-price" if self.instance_requirements else "prioritized"
        return self.on_demand_allocation_strategy or usual

    @property
    def spot_strategy(self) -> str:
        usual = "lowest-price" if self.spot_instance_pools else "price-capacity-optimized"
        return self.spot_allocation_strategy or usual
