"""What an EC2 instance is made of, beyond its type and its image."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from kubewright.spec.model.aws.values import Arn
from kubewright.spec.model.roles import AnyRole
from kubewright.spec.model.section import Section, not_yet, option, required
from kubewright.spec.model.values import Boolean, Count, Percent, Text, Word, matching, to_integer

MACHINE_TYPE = r"[-a-z0-9]+\.[-a-z0-9]+"
MachineType = Annotated[
    Text, matching(MACHINE_TYPE, "an instance type", "Write it like t3.medium.")
]
Price = Annotated[
    Text, matching(r"[0-9]*\.?[0-9]+", "a price", 'Write dollars an hour, like "0.1".')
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


class Assets(Section):
    file_repository: FileRepository | None = option(
        "A mirror that has each binary under the same path as upstream."
    )

    refused = not_yet("containerProxy containerRegistry")


class UserData(Section):
    name: FileName = required("The part's file name.")
    type: Literal[
        "text/cloud-boothook",
        "text/cloud-config",
        "text/cloud-config-archive",
        "text/part-handler",
        "text/x-include-once-url",
        "text/x-include-url",
        "text/x-shellscript",
    ] = required("What cloud-init is to do with it.")
    content: Text = required("The part itself. Whoever may describe the instance can read it.")

    secret = ("content",)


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


class InstanceMetadata(Section):
    http_put_response_hop_limit: Annotated[int, Field(ge=1, le=64), BeforeValidator(to_integer)] = (
        option("The hop limit of IMDS responses. Above 1, pods can use the machine's role.", 1)
    )
    http_tokens: Literal["required", "optional"] = option("Whether IMDSv2 is enforced.", "required")


class MixedInstances(Section):
    instances: list[MachineType] = option("The types to choose from.", [])
    on_demand_allocation_strategy: Literal["prioritized", "lowest-price"] = option(
        "How on-demand instances are chosen.", "prioritized"
    )
    on_demand_base: Count = option("How many are on demand, whatever the size.", 0)
    on_demand_above_base: Percent = option("The percentage of the rest that is on demand.", 100)
    spot_allocation_strategy: Literal[
        "capacity-optimized",
        "capacity-optimized-prioritized",
        "lowest-price",
        "price-capacity-optimized",
    ] = option("How spot instances are chosen.", "price-capacity-optimized")
    spot_instance_pools: Annotated[int, Field(ge=1, le=20), BeforeValidator(to_integer)] | None = (
        option("With lowest-price, over how many of the cheapest pools they spread.")
    )

    refused = not_yet("instanceRequirements")
