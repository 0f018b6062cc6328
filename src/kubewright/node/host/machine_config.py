"""The configuration of a host with systemd, to which a cloud adds its own settings."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from kubewright.node.config.cloud_settings import CloudSettings
from kubewright.node.config.machine import (
    ETC,
    ETCD_DISK,
    JOIN_NAME,
    STATIC_PODS,
    Certificate,
    MachineConfig,
)
from kubewright.node.config.parts import Parts, dns_service_address
from kubewright.node.config.render import render
from kubewright.node.host.containerd import containerd_config, kubenet
from kubewright.node.host.hooks import hook_files, hook_settings
from kubewright.node.host.setup_units import setup
from kubewright.node.host.system import system_files
from kubewright.pki.user_secrets import secret_versions
from kubewright.spec.manifest import Manifest
from kubewright.spec.model.cluster import ClusterSpec
from kubewright.spec.model.group import InstanceGroupSpec
from kubewright.spec.model.roles import Role

HOST_VERSIONS = {
    "containerd": "2.3.6",
    "runc": "1.5.1",
    "cni-plugins": "1.9.1",
    "etcd": "3.6.15",
    "helm": "4.2.0",
    "coredns": "1.14.3",
    "pause": "3.10.1",
}
"""The versions that a new cluster gets."""
# The kubelet's default for imagefs, 15%, evicts pods just as it starts to delete unused images.
_EVICTION_THRESHOLDS = {
    "memory.available": "100Mi",
    "nodefs.available": "10%",
    "nodefs.inodesFree": "5%",
    "imagefs.available": "10%",
    "imagefs.inodesFree": "5%",
}


def host_settings(
    spec: ClusterSpec, group: InstanceGroupSpec, versions: Mapping[str, str]
) -> CloudSettings:
    """Return the settings that any such host has. A cloud extends them."""
    binaries = ["kubernetes", "agent", "containerd", "runc", "cni-plugins", "etcd"]
    if group.role is Role.CONTROL_PLANE:
        binaries.append("helm")
    spec = spec.for_group(group)
    chosen = {name: versions[name] for name in binaries} | secret_versions(versions)
    cache = spec.kube_dns.node_local_dns
    return CloudSettings(
        # On a worker, the agent forwards this address to the control plane's machines.
        api_host="127.0.0.1",
        api_names=[],
        versions=chosen | {"containerd": spec.containerd.version or versions["containerd"]},
        containerd=containerd_config(spec, versions["pause"]),
        kubelet_config={
            "cgroupDriver": "systemd",
            "staticPodPath": STATIC_PODS,
            "runtimeRequestTimeout": "15m",
            "evictionHard": _EVICTION_THRESHOLDS,
            "resolvConf": f"{ETC}/resolv.conf",
            **({"clusterDNS": [cache.local_ip]} if cache.enabled else {}),
        },
        etcd_disks={"events": f"{ETCD_DISK}-events"},
    )


def host_config(manifest: Manifest, name: str, cloud: CloudSettings, extra: Parts) -> MachineConfig:
    """Return a group's configuration, with the settings that `node.agent` reads."""
    group = manifest.groups[name]
    spec = manifest.cluster.for_group(group)
    files, hooks = setup(spec, group, cloud.time_server)
    group = group.model_copy(update={"hooks": [*group.hooks, *hooks]})
    extra += Parts(system_files(spec, group) + files + hook_files(spec, group)) + kubenet(spec)
    if group.role is Role.CONTROL_PLANE:
        join = Certificate("join", "kubernetes", "join", ["server"], names=[JOIN_NAME])
        agent = Certificate("agent", "kubernetes", "kubewright", ["client"], ["system:masters"])
        extra += Parts(certificates=[join, agent])
    settings = {
        "fileRepository": spec.assets.file_repository,
        "packages": sorted({*spec.packages, *group.packages}),
        **hook_settings(spec, group),
        "commands": ["iptables", *(["nft"] if spec.kube_proxy.proxy_mode == "nftables" else [])],
        "dnsCheck": {
            "server": dns_service_address(spec),
            "name": f"kubernetes.default.svc.{spec.cluster_dns_domain}",
        },
    }
    config = render(manifest, name, cloud, extra)
    return replace(config, settings=config.settings | settings)
