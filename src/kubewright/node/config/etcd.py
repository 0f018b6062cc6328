"""Configure etcd on a control-plane machine, and name its members."""

from __future__ import annotations

from kubewright.node.config.cloud_settings import CloudSettings
from kubewright.node.config.machine import (
    CLIENT_PORTS,
    ETCD_DISK,
    ETCD_MANAGER,
    PEER_PORTS,
    PKI,
    Certificate,
    Daemon,
    Facts,
    peer_host,
)
from kubewright.node.config.parts import Parts, command
from kubewright.spec.manifest import Manifest
from kubewright.spec.model.cluster import ClusterSpec
from kubewright.spec.model.roles import Role

_MAINTENANCE_SECONDS = 30


def members(manifest: Manifest) -> dict[str, str]:
    """Return each member's name and instance group.

    A member outlives the machines that hold its disk.
    """
    if manifest.cluster.etcd_clusters:
        listed = manifest.cluster.etcd_clusters[0].etcd_members
        return dict(sorted((member.name, member.instance_group) for member in listed))
    return {
        member: name
        for name, group in manifest.groups.items()
        if group.role is Role.CONTROL_PLANE
        for member in sorted(group.hosts)
        or (f"{name}-{number}" for number in range(1, group.minimum + 1))
    }


def cluster_names(cluster: ClusterSpec) -> list[str]:
    return sorted(etcd.name for etcd in cluster.etcd_clusters) or ["main"]


def member_facts(member: str, backups: str) -> Facts:
    """Return a member's facts.

    `backups` is the URL at which the machine finds the cluster's backups.
    """
    return {"etcd_member": member, "etcd_host": peer_host(member), "backups": backups}


def etcd(cluster: ClusterSpec, cloud: CloudSettings) -> Parts:
    names = ["${name}", "${etcd_host}", "localhost", "${address}", "127.0.0.1", "::1"]
    # Main alone, so that it is backed up even if events never starts.
    needs = [f"tcp:{CLIENT_PORTS['main']}"]
    maintain = Daemon(
        "etcd-upkeep", [*ETCD_MANAGER, "upkeep"], needs=needs, every=_MAINTENANCE_SECONDS
    )
    return Parts(
        daemons=[*(_daemon(cluster, name, cloud) for name in cluster_names(cluster)), maintain],
        certificates=[
            Certificate("etcd/server", "etcd", "${name}", ["server", "client"], names=names),
            Certificate("etcd/peer", "etcd", "${name}", ["server", "client"], names=names),
        ],
    )


def _daemon(cluster: ClusterSpec, name: str, cloud: CloudSettings) -> Daemon:
    client_port, peer_port = CLIENT_PORTS[name], PEER_PORTS[name]
    flags = {
        "data-dir": f"{cloud.etcd_disks.get(name, ETCD_DISK)}/{name}",
        "cert-file": f"{PKI}/etcd/server.crt",
        "key-file": f"{PKI}/etcd/server.key",
        "client-cert-auth": "true",
        "trusted-ca-file": f"{PKI}/etcd/ca.crt",
        "peer-cert-file": f"{PKI}/etcd/peer.crt",
        "peer-key-file": f"{PKI}/etcd/peer.key",
        "peer-client-cert-auth": "true",
        "peer-trusted-ca-file": f"{PKI}/etcd/ca.crt",
        "logger": "zap",
        # A member that comes back must not depose a working leader.
        "pre-vote": "true",
        "snapshot-count": "10000",
    }
    listen = []
    if cloud.has_other_addresses:
        listen = [
            f"--listen-client-urls=https://${{address}}:{client_port},https://127.0.0.1:{client_port}",
            f"--listen-peer-urls=https://${{address}}:{peer_port}",
        ]
    else:
        flags["listen-client-urls"] = f"https://0.0.0.0:{client_port}"
        flags["listen-peer-urls"] = f"https://0.0.0.0:{peer_port}"
    for each in cluster.etcd_clusters:
        # Otherwise the etcd manager sets it from the volume's size.
        if each.name == name and each.manager.quota:
            flags["quota-backend-bytes"] = each.manager.quota
    return Daemon(
        "etcd" if name == "main" else f"etcd-{name}",
        # The etcd manager adds who the members are, so that changing them replaces no machine.
        [*ETCD_MANAGER, "start", name, *command("etcd", flags)],
        templates=[
            "--name=${etcd_member}",
            f"--advertise-client-urls=https://${{etcd_host}}:{client_port}",
            f"--initial-advertise-peer-urls=https://${{etcd_host}}:{peer_port}",
            *listen,
        ],
    )
