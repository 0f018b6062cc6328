"""Check an IPv6 cluster: its subnets, which groups may be in which, and its pod network."""

from kubewright.errors import FieldPath
from kubewright.spec.model.aws.values import ipv6_subnet_number
from kubewright.spec.model.cluster import ClusterSpec
from kubewright.spec.model.roles import Role
from kubewright.spec.validation.checks.draft import Draft, repeats
from kubewright.spec.validation.reading import Reading

_SUBNETS = ("spec", "subnets")
_NETWORKS = ("calico", "cilium", "cni", "kindnet")


def check_ipv6(draft: Draft) -> None:
    cluster = draft.cluster
    if not cluster.spec.is_ipv6:
        return
    _check_settings(cluster)
    if cluster.is_valid(*_SUBNETS):
        _check_subnets(cluster)
        _check_placement(draft)


def _check_settings(cluster: Reading[ClusterSpec]) -> None:
    spec = cluster.spec
    if spec.pod_network not in _NETWORKS:
        message = f"{spec.pod_network} cannot be an IPv6 cluster's network"
        cluster.report(("spec", "networking"), message, f"Use one of: {', '.join(_NETWORKS)}.")
    cilium, calico = spec.networking.cilium, spec.networking.calico
    ipv4_only: dict[str, object] = {
        "api.dns": spec.api.dns is not None,
        "egressProxy": spec.egress_proxy,
        "kubeDNS.nodeLocalDNS": spec.kube_dns.node_local_dns.enabled,
        "networking.calico.encapsulationMode": calico and calico.encapsulation_mode == "vxlan",
        "networking.calico.wireguardEnabled": calico and calico.wireguard_enabled,
        "networking.cilium.enableBPFMasquerade": cilium and cilium.enable_bpf_masquerade,
        "networking.cilium.enableEncryption": cilium and cilium.enable_encryption,
        "networking.cilium.ipam": cilium and cilium.ipam == "eni",
        "podCIDR": spec.pod_cidr != ClusterSpec.empty().pod_cidr,
    }
    for field in (field for field, given in ipv4_only.items() if given):
        cluster.report(("spec", *field.split(".")), "is only for an IPv4 cluster", "Remove it.")


def _check_subnets(cluster: Reading[ClusterSpec]) -> None:
    spec, numbers = cluster.spec, {}
    for index, subnet in enumerate(spec.subnets):
        path: FieldPath = (*_SUBNETS, index, "ipv6CIDR")
        if subnet.id:
            continue
        if not subnet.ipv6_cidr:
            cluster.report(path, "is required in an IPv6 cluster", f"Add it, like /64#{index:x}.")
            continue
        numbers[index] = number = ipv6_subnet_number(subnet.ipv6_cidr)
        if not spec.network_id and not subnet.ipv6_cidr.startswith("/"):
            message = "gives only the subnet's place in the VPC, whose /56 AWS chooses"
            cluster.warn(path, message, f"Write /64#{number:x}.")
    for index in repeats(numbers.items()):
        path = (*_SUBNETS, index, "ipv6CIDR")
        cluster.report(path, "is the same part of the VPC as an earlier subnet", "Choose another.")
    known = {each.name: each for each in spec.subnets}
    for index, entry in enumerate(spec.api.load_balancer.subnets if spec.api.load_balancer else ()):
        if entry.name in known and not known[entry.name].has_ipv4:
            path = ("spec", "api", "loadBalancer", "subnets", index, "name")
            cluster.report(path, "has only IPv6", "Name a DualStack or a Utility subnet.")


def _check_placement(draft: Draft) -> None:
    for group in (each for each in draft.groups.values() if each.is_valid("spec")):
        kinds = {each.has_ipv4 for each in draft.cluster.spec.subnets_of(group.spec)}
        if group.spec.role is not Role.NODE and False in kinds:
            message = "has a subnet with only IPv6, and a load balancer reaches its targets by IPv4"
            group.report(_SUBNETS, message, "Name DualStack subnets.")
        elif len(kinds) > 1:
            group.report(_SUBNETS, "mixes subnets with and without IPv4", "Split the group in two.")
