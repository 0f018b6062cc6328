"""How the API and the machines are reached from outside."""

from typing import Annotated, Literal

from kubewright.spec.model.aws.values import Arn, SecurityGroupId, an_id
from kubewright.spec.model.dns import Address
from kubewright.spec.model.section import Section, nested, option, required
from kubewright.spec.model.values import (
    Boolean,
    Count,
    DnsName,
    Text,
    Word,
    any_case,
    matching,
    refusing,
)

_CLASSIC = "only Classic load balancers had it"
BalancerType = Annotated[Literal["Public", "Internal"], any_case("Public", "Internal")]
BalancerClass = Annotated[
    Literal["Network"], refusing("Classic", "Classic load balancers are retired", "Use Network.")
]
DnsType = Annotated[Literal["Public", "Private", "None"], any_case("Public", "Private", "None")]
BucketName = Annotated[
    Text, matching(r"[a-z0-9][-a-z0-9.]+[a-z0-9]", "a bucket's name", "Leave out the s3://.")
]
_BY_SUBNET = "the types of a group's subnets decide it"


class DnsAccess(Section):
    pass


class AccessLog(Section):
    bucket: BucketName = required("The S3 bucket, whose policy must let the load balancer write.")
    bucket_prefix: Text = option("The prefix of the logs' keys.", "")
    interval: Count | None = option("As kOps' manifests have it.")

    inert = {"interval": _CLASSIC}


class BalancerSubnet(Section):
    name: Word = required("The name of one of the cluster's subnets.")
    private_ipv4_address: Address | None = option(
        "For an Internal load balancer, its address there.", key="privateIPv4Address"
    )
    allocation_id: Annotated[Text, an_id("eipalloc", "an Elastic IP")] | None = option(
        "For a Public load balancer, its Elastic IP there."
    )


class ApiLoadBalancer(Section):
    balancer_class: BalancerClass | None = option("The kind of load balancer.", key="class")
    type: BalancerType | None = option(
        "Whether it faces the internet; if unset, it does unless no subnet is public."
    )
    additional_security_groups: list[SecurityGroupId] = option(
        "Additional security groups for it.", []
    )
    cross_zone_load_balancing: Boolean = option(
        "Whether each of its addresses leads to the control plane of every zone.", True
    )
    security_group_override: SecurityGroupId | None = option(
        "An existing security group, in place of the one that Kubewright creates."
    )
    subnets: list[BalancerSubnet] = option("Its subnets; if empty, one in each zone.", [])
    ssl_certificate: Arn | None = option(
        "An ACM certificate for port 443. Client certificates then work on port 8443."
    )
    ssl_policy: Word | None = option("The TLS policy of that port; if unset, TLS 1.2 and 1.3.")
    access_log: AccessLog | None = option("Logs of the connections to that port.")
    idle_timeout_seconds: Count | None = option("As older manifests have it.")
    use_for_internal_api: Boolean | None = option("As kOps' manifests have it.")

    inert = {
        "class": "Network is the only class",
        "idleTimeoutSeconds": _CLASSIC,
        "useForInternalApi": "nodes connect to the control plane's machines directly",
    }


class Api(Section):
    dns: DnsAccess | None = option("A record that names the control plane's own addresses.")
    load_balancer: ApiLoadBalancer | None = option("A network load balancer.")


class BastionLoadBalancer(Section):
    type: BalancerType | None = option(
        "Whether it faces the internet; if unset, it does unless no subnet is public."
    )
    additional_security_groups: list[SecurityGroupId] = option(
        "Additional security groups for it.", []
    )


class Bastion(Section):
    bastion_public_name: DnsName | None = option("A name for the bastions, in the DNS zone.")
    load_balancer: BastionLoadBalancer = nested(BastionLoadBalancer, "The bastions' load balancer.")
    idle_timeout_seconds: Count | None = option("As older manifests have it.")

    inert = {"idleTimeoutSeconds": _CLASSIC}


class Dns(Section):
    type: DnsType | None = option(
        "The kind of hosted zone; if unset, Public with dnsZone, masterPublicName or api.dns."
    )


class Topology(Section):
    dns: Dns = nested(Dns, "Whether the cluster has names in Route 53.")
    bastion: Bastion = nested(Bastion, "Settings for the groups whose role is Bastion.")
    masters: Literal["public", "private"] | None = option("As older manifests have it.")
    nodes: Literal["public", "private"] | None = option("As older manifests have it.")

    inert = {"masters": _BY_SUBNET, "nodes": _BY_SUBNET}
