"""OVHcloud's Managed Kubernetes Service."""

from typing import Annotated, Literal

from kubewright.spec.model.section import Section, nested, option, required
from kubewright.spec.model.services import FreeForm
from kubewright.spec.model.values import Boolean, Text, Word, matching

Plugin = Literal["AlwaysPullImages", "NodeRestriction"]
Uuid = Annotated[
    Text,
    matching(
        r"[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}",
        "an OpenStack id",
        "Use the UUID that it has in this region, not the pn- name of its vRack.",
    ),
]
Address = Annotated[
    Text, matching(r"\d{1,3}(\.\d{1,3}){3}", "an address", "Write it like 10.0.0.1.")
]


class AdmissionPlugins(Section):
    enabled: list[Plugin] | None = option("Those to turn on.")
    disabled: list[Plugin] | None = option("Those to turn off.")


class Routing(Section):
    as_default: Boolean = option("Whether nodes reach the internet by the private network.", False)
    gateway: Address | None = option("Its gateway; if unset, the one that DHCP names.")


class Oidc(Section):
    issuer_url: Annotated[
        Text, matching(r"https://\S+", "an https URL", "Start it with https://.")
    ] = required("The provider's URL.", key="issuerURL")
    client_id: Word = required("The audience that tokens must have.", key="clientID")
    username_claim: Word | None = option("The claim that names the user.")
    username_prefix: Word | None = option("What to put before that name.")
    groups_claim: Word | None = option("The claim that lists the user's groups.")
    groups_prefix: Word | None = option("What to put before each of those.")


class Ovh(Section):
    update_policy: Literal["ALWAYS_UPDATE", "MINIMAL_DOWNTIME", "NEVER_UPDATE"] | None = option(
        "When OVHcloud applies security updates; if unset, its choice."
    )
    kube_proxy_mode: Literal["iptables", "ipvs"] | None = option(
        "kube-proxy's mode; if unset, OVHcloud's choice."
    )
    admission_plugins: AdmissionPlugins = nested(
        AdmissionPlugins, "The API server's admission plugins."
    )
    private_network_id: Uuid | None = option("An existing private network.", key="privateNetworkID")
    nodes_subnet_id: Uuid | None = option("Its subnet for the nodes.", key="nodesSubnetID")
    load_balancers_subnet_id: Uuid | None = option(
        "Its subnet for load balancers.", key="loadBalancersSubnetID"
    )
    routing: Routing | None = option("The nodes' route out of the private network.")
    oidc: Oidc | None = option("An OpenID Connect provider whose users may log in.")
    plan: Literal["free", "standard"] | None = option(
        "The service plan, which cannot be changed later; if unset, free."
    )
    log_stream_id: Word | None = option(
        "A stream of the Logs Data Platform to send the audit log to.", key="logStreamID"
    )
    overrides: FreeForm = option("Fields of the request for a cluster that have no field here.")
