"""Check the cluster's CIDRs, subnets and pod network."""

from ipaddress import IPv4Network
from itertools import combinations

from kubewright.errors import FieldPath
from kubewright.registry import has_feature
from kubewright.registry.features import Feature
from kubewright.spec.model.cluster import ClusterSpec
from kubewright.spec.model.section import CONVERT
from kubewright.spec.model.values import choose, describe
from kubewright.spec.validation.checks.draft import Draft, repeats
from kubewright.spec.validation.reading import Reading

_UNUSABLE = {
    "0.0.0.0/8": "reserved",
    "127.0.0.0/8": "loopback",
    "169.254.0.0/16": "link-local",
    "224.0.0.0/3": "multicast and reserved",
}


def check_network(draft: Draft) -> None:
    _check_family(draft.cluster)
    _check_cidrs(draft.cluster)
    _check_subnets(draft)
    _check_pod_network(draft.cluster)


def valid_cidrs(cluster: Reading[ClusterSpec]) -> dict[str, IPv4Network]:
    spec = cluster.spec
    cidrs = {
        "networkCIDR": spec.network_cidr,
        "podCIDR": spec.pod_cidr,
        "serviceClusterIPRange": spec.service_cluster_ip_range,
    }
    if cluster.is_valid("spec", "cloudProvider") and has_feature(
        spec.cloud_provider, Feature.MANAGED
    ):
        # There the cloud chooses those that are unset, except the CIDR of a VPC that we make.
        given = set(spec.dump())
        if has_feature(spec.cloud_provider, Feature.AWS_VPC) and not spec.network_id:
            given.add("networkCIDR")
        cidrs = {key: text for key, text in cidrs.items() if key in given}
    elif cluster.is_valid("spec", "cloudProvider") and has_feature(
        spec.cloud_provider, Feature.SSH_HOSTS
    ):
        del cidrs["networkCIDR"]
    if spec.is_ipv6:
        cidrs = {key: text for key, text in cidrs.items() if key == "networkCIDR"}
    return {key: IPv4Network(text) for key, text in cidrs.items() if cluster.is_valid("spec", key)}


def _check_family(cluster: Reading[ClusterSpec]) -> None:
    """Reject what belongs to the other IP family than the cluster's."""
    spec, services = cluster.spec, ("spec", "serviceClusterIPRange")
    if ":" in (spec.non_masquerade_cidr or "") and not spec.is_ipv6:
        message = "can be no other IPv6 CIDR than ::/0, since pods get addresses of the VPC"
        cluster.reject(("spec", "nonMasqueradeCIDR"), message, "Write ::/0.")
    if spec.is_ipv6:
        if ":" not in spec.service_cluster_ip_range and cluster.is_valid(*services):
            cluster.reject(services, "is IPv4 in an IPv6 cluster", "Remove it.")
        return
    only_ipv6: dict[FieldPath, object] = {services: ":" in spec.service_cluster_ip_range}
    for index, subnet in enumerate(spec.subnets):
        only_ipv6["spec", "subnets", index, "ipv6CIDR"] = subnet.ipv6_cidr
        only_ipv6["spec", "subnets", index, "type"] = subnet.type == "DualStack"
    for path in (path for path, given in only_ipv6.items() if given and cluster.is_valid(*path)):
        fix = f"On aws, a new cluster is one with `nonMasqueradeCIDR: ::/0`. {CONVERT}"
        cluster.reject(path, "is only for an IPv6 cluster", fix)


def _check_cidrs(cluster: Reading[ClusterSpec]) -> None:
    for key, network in valid_cidrs(cluster).items():
        for unusable, use in _UNUSABLE.items():
            if network.overlaps(IPv4Network(unusable)):
                fix = "Choose a private CIDR, within 10.0.0.0/8 or 172.16.0.0/12 for example."
                cluster.reject(("spec", key), f"{network} overlaps {use} addresses", fix)
                break
    cidrs = valid_cidrs(cluster)
    for first, second in combinations(cidrs, 2):
        if cidrs[first].overlaps(cidrs[second]):
            written = cluster.document.data["spec"].get(second) is not None
            key, other = (second, first) if written else (first, second)
            message = f"{cidrs[key]} overlaps {other}, {cidrs[other]}"
            cluster.report(("spec", key), message, "Choose CIDRs that share no address.")


def _check_subnets(draft: Draft) -> None:
    cluster, subnets = draft.cluster, draft.cluster.spec.subnets
    names = {
        index: subnet.name
        for index, subnet in enumerate(subnets)
        if cluster.is_valid("spec", "subnets", index, "name")
    }
    for index in repeats(names.items()):
        message = f"another subnet is named {names[index]}"
        cluster.report(("spec", "subnets", index, "name"), message, "Rename or remove one.")
    if len(names) < len(subnets) or not cluster.reached("spec", "subnets"):
        return
    known = dict.fromkeys(names.values())
    names_by_id = {subnet.id: subnet.name for subnet in subnets}
    for group in draft.groups.values():
        for index, name in enumerate(group.spec.subnets):
            if name in known:
                continue
            message = f"the cluster has no subnet named {describe(name)}"
            fix = choose(name, known) if known else "Remove it, or add it to the Cluster's subnets."
            if name in names_by_id:
                message = f"{name} is the cloud's id of the subnet {names_by_id[name]}"
                fix = f"Use a subnet's name: {', '.join(known)}."
            group.report(("spec", "subnets", index), message, fix)


def _check_pod_network(cluster: Reading[ClusterSpec]) -> None:
    spec, path = cluster.spec, ("spec", "networking")
    if not cluster.is_valid("spec", "cloudProvider") or not has_feature(
        spec.cloud_provider, Feature.NODE_ADD_ONS
    ):
        return
    if len(chosen := spec.networking.chosen) > 1:
        cluster.report(path, f"has both {' and '.join(chosen)}", "Keep one of them.")
    if not cluster.is_valid(*path) or not cluster.is_valid("spec", "kubeProxy", "enabled"):
        return
    cilium, calico = spec.networking.cilium, spec.networking.calico
    replaced = bool((cilium and cilium.enable_node_port) or (calico and calico.bpf_enabled))
    proxy = ("spec", "kubeProxy", "enabled")
    if replaced and spec.kube_proxy.enabled:
        cluster.report(proxy, "must be false where the network does its work", "Set it to false.")
    elif not spec.kube_proxy.enabled and not replaced and spec.pod_network != "cni":
        fix = "Remove it, or set cilium's enableNodePort or calico's bpfEnabled."
        cluster.report(proxy, "would leave nothing to route Services", fix)
    if cilium and cilium.enable_bpf_masquerade and not cilium.enable_node_port:
        cluster.report((*path, "cilium", "enableBPFMasquerade"), "needs enableNodePort", "Set it.")
