"""Add the local cloud's settings to the configuration that every machine has."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from kubewright.addons import volumes
from kubewright.clouds.local import addresses, images
from kubewright.clouds.local.load_balancers import service_controller
from kubewright.node.config.cloud_settings import CloudSettings
from kubewright.node.config.containerd import CRI, ContainerdConfig, toml_string
from kubewright.node.config.images import IMPORTER, importer
from kubewright.node.config.machine import (
    API_PORT,
    BIN,
    CNI_BIN,
    REGISTRY_HOSTS,
    File,
    MachineConfig,
)
from kubewright.node.config.network_policy import CLOSED, network_policy
from kubewright.node.config.parts import API_ANSWERS, LOCAL_API, Parts
from kubewright.node.config.pod_network import routed_pod_network
from kubewright.node.config.render import render
from kubewright.pki.user_secrets import secret_versions
from kubewright.spec.manifest import Manifest
from kubewright.spec.model.roles import Role

_VERSIONED = ("kubernetes", "agent", "etcd", "runc", "cni-plugins", "coredns", "containerd")
CONTROLLERS = "controllers"
"""A cluster with this among its versions has NetworkPolicies, load balancers and `standard`."""
ZONE_LABEL = "topology.kubernetes.io/zone"

_KUBELET = {
    "cgroupDriver": "cgroupfs",
    "enforceNodeAllocatable": [],
    "failSwapOn": False,
    "resolvConf": "/etc/resolv.conf",
    "volumePluginDir": "/var/lib/kubelet/volume-plugins",
    # The disk is the host's: how full it is says nothing about this node, and a collected image
    # that was loaded by hand cannot be pulled again.
    "evictionHard": {
        "imagefs.available": "0%",
        "nodefs.available": "0%",
        "nodefs.inodesFree": "0%",
    },
    "imageGCHighThresholdPercent": 100,
}
_FLAGS = {
    "kubelet": {"feature-gates": "KubeletInUserNamespace=true"},
    "kube-controller-manager": {
        "flex-volume-plugin-dir": "/var/lib/kubelet/volume-plugins",
        # A Ready node takes no pods until the next of these rounds, five seconds apart by default.
        "node-monitor-period": "1s",
    },
    # Zero leaves the kernel's settings alone.
    "kube-proxy": {
        "conntrack-max-per-core": "0",
        "conntrack-tcp-timeout-close-wait": "0s",
        "conntrack-tcp-timeout-established": "0s",
    },
}
_PROMPT_FLAGS = {
    "kube-controller-manager": {"node-monitor-period": "250ms"},
    # By default it writes its rules at most once a second.
    "kube-proxy": {"iptables-min-sync-period": "100ms"},
}
_RUNC = (*CRI, "containerd", "runtimes", "runc")
_CONTAINERD = ContainerdConfig(
    {
        ("version",): "2",
        (*CRI, "sandbox_image"): toml_string(images.BUSYBOX),
        (*CRI, "restrict_oom_score_adj"): "true",
        (*CRI, "disable_apparmor"): "true",
        (*CRI, "disable_hugetlb_controller"): "true",
        (*CRI, "disable_cgroup"): "${no_cgroups}",
        (*CRI, "containerd", "snapshotter"): toml_string("${snapshotter}"),
        (*_RUNC, "runtime_type"): toml_string("io.containerd.runc.v2"),
        (*_RUNC, "options", "BinaryName"): toml_string(f"{BIN}/runc"),
        (*_RUNC, "options", "NoNewKeyring"): "true",
        (*CRI, "cni", "bin_dir"): toml_string(CNI_BIN),
        (*CRI, "registry", "config_path"): toml_string(REGISTRY_HOSTS),
    },
    is_template=True,
)


def zones(manifest: Manifest, group: str) -> list[str]:
    named = manifest.groups[group].subnets
    return sorted({s.zone for s in manifest.cluster.subnets if s.zone and s.name in named})


def machine_config(
    manifest: Manifest,
    group: str,
    versions: Mapping[str, str],
    *,
    control_plane_runs_pods: bool = False,
) -> MachineConfig:
    gateway = str(addresses.gateway(manifest.cluster).ip)
    control_plane = manifest.groups[group].role is Role.CONTROL_PLANE
    extra, needs = routed_pod_network() + importer(), [f"service:{IMPORTER}"]
    if control_plane:
        extra += volumes.provisioner()
    if CONTROLLERS in versions:
        extra += network_policy(LOCAL_API if control_plane else f"https://{gateway}:{API_PORT}")
        extra += service_controller() if control_plane else Parts()
        needs.append(CLOSED)
    if port := manifest.cluster.local.registry_port:
        extra += _host_registry(gateway, port)
    kubelet_templates = ["--cgroups-per-qos=${cgroups}"]
    if spread := zones(manifest, group):
        kubelet_templates.append(f"--node-labels={ZONE_LABEL}=${{zone}}")
        # Part of the digest, so that other zones mean other machines.
        extra += Parts([File("/etc/kubewright/zones", "".join(f"{zone}\n" for zone in spread))])
    cloud = CloudSettings(
        api_host=gateway,
        api_names=["localhost"],
        versions={name: versions[name] for name in _VERSIONED if name in versions}
        | secret_versions(versions),
        flags=_FLAGS,
        templates={"kubelet": kubelet_templates},
        kubelet_config=_KUBELET,
        kubelet_needs=needs,
        taints_control_plane=not control_plane_runs_pods,
        containerd=_CONTAINERD,
    )
    if CONTROLLERS in versions:
        flags = {name: _FLAGS[name] | _PROMPT_FLAGS.get(name, {}) for name in _FLAGS}
        # The Node authorizer admits a kubelet, so it need not wait for RBAC.
        cloud = replace(cloud, flags=flags, kubelet_awaits=API_ANSWERS)
    config = render(manifest, group, cloud, extra)
    mounts = [each.model_dump() for each in manifest.cluster.local.mounts]
    return replace(config, settings=config.settings | ({"mounts": mounts} if mounts else {}))


def _host_registry(gateway: str, port: int) -> Parts:
    """Have containerd pull the images of localhost:PORT from the host, through the supervisor."""
    # containerd 1.6 ignores a file that has no `host` table.
    content = f'server = "http://{gateway}:{port}"\n[host."http://{gateway}:{port}"]\n'
    names = (f"{host}:{port}" for host in ("127.0.0.1", "localhost"))
    return Parts([File(f"{REGISTRY_HOSTS}/{name}/hosts.toml", content) for name in names])
