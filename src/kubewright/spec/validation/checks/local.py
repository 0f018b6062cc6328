"""Check the limits of the local cloud."""

from ipaddress import IPv4Network

from kubewright.registry import has_feature
from kubewright.registry.features import Feature
from kubewright.spec.model.cluster import ClusterSpec
from kubewright.spec.validation.checks.draft import Draft, repeats, sized
from kubewright.spec.validation.checks.network import valid_cidrs
from kubewright.spec.validation.reading import Reading

MAX_MACHINES = 200
EGRESS_CIDR = IPv4Network("10.0.2.0/24")


def check_local(draft: Draft) -> None:
    cluster = draft.cluster
    if not cluster.is_valid("spec", "cloudProvider") or not has_feature(
        cluster.spec.cloud_provider, Feature.LINUX_NAMESPACES
    ):
        return
    _check_network(cluster)
    _check_ports(cluster)
    _check_size(draft)
    if cluster.spec.kube_proxy.conntrack_max_per_core:
        message = "must be 0 on the local cloud, whose nodes cannot change the kernel's limit"
        cluster.report(("spec", "kubeProxy", "conntrackMaxPerCore"), message, "Remove it.")
    for credential in draft.credentials.values():
        message = "has no effect on the local cloud, whose nodes run no SSH server"
        credential.warn((), message, "Use `kubewright logs` to read a node's logs.")


def _check_network(cluster: Reading[ClusterSpec]) -> None:
    for key, network in valid_cidrs(cluster).items():
        if network.overlaps(EGRESS_CIDR):
            message = f"{network} overlaps {EGRESS_CIDR}, the local cloud's link to the outside"
            cluster.report(("spec", key), message, "Choose another CIDR, like 10.20.0.0/16.")


def _check_ports(cluster: Reading[ClusterSpec]) -> None:
    local, ports = cluster.spec.local, ("spec", "local", "ports")
    if local.registry_port == 6443:
        message = "is the API's port within the cluster"
        cluster.report(("spec", "local", "registryPort"), message, "Run the registry on another.")
    taken = {
        index: port.host_port
        for index, port in enumerate(local.ports)
        if cluster.is_valid(*ports, index, "hostPort")
    }
    repeated = set(repeats(taken.items()))
    for index, port in taken.items():
        if port == local.api_port or index in repeated:
            holder = "apiPort" if port == local.api_port else "an earlier entry"
            message = f"{port} is taken by {holder}"
            cluster.report((*ports, index, "hostPort"), message, "Choose another port.")


def _check_size(draft: Draft) -> None:
    groups = list(filter(sized, draft.groups.values()))
    total = sum(group.spec.maximum for group in groups)
    if total > MAX_MACHINES:
        largest = max(groups, key=lambda group: group.spec.maximum)
        path = ("spec", "minSize" if largest.spec.max_size is None else "maxSize")
        fix = f"Lower the sizes: the local cloud runs at most {MAX_MACHINES} machines."
        largest.report(path, f"the groups may reach {total} machines in total", fix)
