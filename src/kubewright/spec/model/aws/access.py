"""How the API and the machines are reached from outside."""

from typing import Literal

from kubewright.spec.model.aws.values import SecurityGroupId
from kubewright.spec.model.section import Section, nested, not_yet, option, refuse
from kubewright.spec.model.values import Boolean, DnsName

_CLASSIC = "it is for Classic load balancers, and this one is a Network load balancer"
_BY_SUBNET = "the types of a group's subnets decide it"


class DnsAccess(Section):
    pass


class ApiLoadBalancer(Section):
    balancer_class: Literal["Network"] | None = option("The kind of load balancer.", key="class")
    type: Literal["Public", "Internal"] | None = option(
        "Whether it faces the internet; if unset, it does unless no subnet is public."
    )
    additional_security_groups: list[SecurityGroupId] = option(
        "Additional security groups for it.", []
    )
    cross_zone_load_balancing: Boolean = option(
        "Whether each of its addresses leads to the control plane of every zone.", True
    )

    inert = {"class": "Network is the only class"}
    refused = (
        not_yet("accessLog securityGroupOverride sslCertificate sslPolicy subnets")
        | refuse("idleTimeoutSeconds", _CLASSIC)
        | refuse("useForInternalApi", "nodes connect to the control plane's machines directly")
    )


class Api(Section):
    dns: DnsAccess | None = option("A record that names the control plane's own addresses.")
    load_balancer: ApiLoadBalancer | None = option("A network load balancer.")


class BastionLoadBalancer(Section):
    type: Literal["Public", "Internal"] | None = option(
        "Whether it faces the internet; if unset, it does unless no subnet is public."
    )
    additional_security_groups: list[SecurityGroupId] = option(
        "Additional security groups for it.", []
    )


class Bastion(Section):
    bastion_public_name: DnsName | None = option("A name for the bastions, in the DNS zone.")
    load_balancer: BastionLoadBalancer = nested(BastionLoadBalancer, "The bastions' load balancer.")

    refused = refuse("idleTimeoutSeconds", _CLASSIC)


class Dns(Section):
    type: Literal["Public", "Private", "None"] | None = option(
        "The kind of hosted zone; if unset, Public with dnsZone, masterPublicName or api.dns."
    )


class Topology(Section):
    dns: Dns = nested(Dns, "Whether the cluster has names in Route 53.")
    bastion: Bastion = nested(Bastion, "Settings for the groups whose role is Bastion.")
    masters: Literal["public", "private"] | None = option("As older manifests have it.")
    nodes: Literal["public", "private"] | None = option("As older manifests have it.")

    inert = {"masters": _BY_SUBNET, "nodes": _BY_SUBNET}
