"""Check the API's load balancer, and the add-ons that log users and pods in with IAM."""

from __future__ import annotations

from ipaddress import IPv4Address, IPv4Network

from kubewright.spec.model.aws.access import ApiLoadBalancer
from kubewright.spec.model.cluster import ClusterSpec
from kubewright.spec.model.values import choose, describe
from kubewright.spec.validation.checks.draft import repeats
from kubewright.spec.validation.reading import Reading

_Cluster = Reading[ClusterSpec]
_BALANCER = ("spec", "api", "loadBalancer")


def check_api_balancer(cluster: _Cluster) -> None:
    balancer = cluster.spec.api.load_balancer
    if not balancer or not cluster.is_valid(*_BALANCER):
        return
    if balancer.ssl_policy and not balancer.ssl_certificate:
        cluster.report((*_BALANCER, "sslPolicy"), "needs sslCertificate", "Add that, or remove it.")
    if balancer.access_log and not balancer.ssl_certificate:
        message = "stays empty: a network load balancer logs only TLS listeners"
        cluster.warn((*_BALANCER, "accessLog"), message, "Set sslCertificate, or use flow logs.")
    if cluster.is_valid("spec", "subnets"):
        _check_subnets(cluster, balancer)


def _check_subnets(cluster: _Cluster, balancer: ApiLoadBalancer) -> None:
    known = {each.name: each for each in cluster.spec.subnets}
    internal, zones = cluster.spec.is_internal(balancer), {}
    for index, entry in enumerate(balancer.subnets):
        at = (*_BALANCER, "subnets", index)
        if not (subnet := known.get(entry.name)):
            message = f"the cluster has no subnet named {describe(entry.name)}"
            cluster.report((*at, "name"), message, choose(entry.name, known))
            continue
        zones[index] = subnet.zone or subnet.name
        if not internal and not subnet.is_public:
            message = "is private, and the load balancer is Public"
            cluster.report((*at, "name"), message, "Name a Utility or Public subnet.")
        if entry.allocation_id and internal:
            cluster.report((*at, "allocationId"), "needs a Public load balancer", "Remove it.")
        if not (address := entry.private_ipv4_address):
            continue
        if not internal:
            message = "needs an Internal load balancer"
            cluster.report((*at, "privateIPv4Address"), message, "Remove it.")
        elif subnet.cidr and IPv4Address(address) not in IPv4Network(subnet.cidr):
            fix = f"Choose one in {subnet.cidr}."
            cluster.report((*at, "privateIPv4Address"), "is outside its subnet", fix)
    for index in repeats(zones.items()):
        message = "is in the zone of an earlier one"
        cluster.report((*_BALANCER, "subnets", index), message, "Name one subnet in each zone.")


def check_authenticator(cluster: _Cluster) -> None:
    authenticator, at = cluster.spec.authentication.aws, ("spec", "authentication", "aws")
    if not authenticator or not cluster.is_valid(*at):
        return
    if authenticator.identity_mappings and "CRD" not in authenticator.backend_mode:
        message = "are read only by the backend CRD"
        cluster.report((*at, "identityMappings"), message, "Add CRD to backendMode.")
    if cluster.spec.kube_api_server.authentication_token_webhook_config_file:
        message = "cannot be set beside kubeAPIServer.authenticationTokenWebhookConfigFile"
        cluster.report(at, message, "Keep one of them: an API server has one token webhook.")
