"""Check the hosts of the ssh cloud against each other."""

from kubewright.registry import has_feature
from kubewright.registry.features import Feature
from kubewright.spec.model.networking import BUILT_IN
from kubewright.spec.validation.checks.draft import Draft, Group

_HOSTS = ("spec", "hosts")


def check_ssh(draft: Draft) -> None:
    cluster = draft.cluster
    if not cluster.is_valid("spec", "cloudProvider") or not has_feature(
        cluster.spec.cloud_provider, Feature.SSH_HOSTS
    ):
        return
    for group in draft.groups.values():
        _check_size(group)
    _check_repeats(draft)
    if cluster.spec.etcd_clusters:
        message = "cannot be set on the ssh cloud, where each control-plane host is an etcd member"
        cluster.reject(("spec", "etcdClusters"), message, "Remove it.")
    if cluster.spec.ssh.vxlan and cluster.spec.pod_network != BUILT_IN:
        message = "is for the built-in pod network, and networking names another"
        cluster.report(("spec", "ssh", "vxlan"), message, "Remove one of them.")
    for credential in draft.credentials.values():
        message = "has no effect on the ssh cloud, which leaves the hosts' logins as they are"
        credential.warn((), message, "Remove it.")


def _check_size(group: Group) -> None:
    for key, size in (("minSize", group.spec.min_size), ("maxSize", group.spec.max_size)):
        if size is not None:
            message = "cannot be set on the ssh cloud, where a group's size is its number of hosts"
            group.reject(("spec", key), message, "Remove it.")
    if group.is_valid(*_HOSTS) and not group.spec.names_hosts:
        fix = "List them like hosts: {web-1: {address: web-1.example.com}}."
        group.reject(_HOSTS, "is required on the ssh cloud", fix)


def _check_repeats(draft: Draft) -> None:
    groups: dict[str, str] = {}
    holders: dict[tuple[str, object], str] = {}
    for group_name, group in draft.groups.items():
        for name, host in group.spec.hosts.items():
            if groups.setdefault(name, group_name) != group_name:
                message = f"is also a host of the group {groups[name]}"
                group.report((*_HOSTS, name), message, "Give each host a name of its own.")
            if not group.is_valid(*_HOSTS, name):
                continue
            login = (host.address.lower(), host.port or draft.cluster.spec.ssh.port or 22)
            for key, value in (("address", login), ("privateAddress", host.private_address)):
                if value and (holder := holders.setdefault((key, value), name)) != name:
                    message = f"is also that of the host {holder}"
                    group.report((*_HOSTS, name, key), message, "List each machine once.")
