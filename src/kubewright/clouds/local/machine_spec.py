"""Add the local cloud's settings to the configuration that every machine has."""

from __future__ import annotations

from collections.abc import Mapping

from kubewright.clouds.local import addresses, images, storage
from kubewright.node.config.cloud_settings import CloudSettings
from kubewright.node.config.containerd import CRI, ContainerdConfig, toml_string
from kubewright.node.config.machine import BIN, CNI_BIN, REGISTRY_HOSTS, File, MachineConfig
from kubewright.node.config.parts import Parts, json_file
from kubewright.node.config.render import render
from kubewright.pki.user_secrets import secret_versions
from kubewright.spec.manifest import Manifest
from kubewright.spec.model.roles import Role

_VERSIONED = ("kubernetes", "agent", "etcd", "runc", "cni-plugins", "coredns")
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


def machine_config(manifest: Manifest, group: str, versions: Mapping[str, str]) -> MachineConfig:
    extra = _pod_network() + images.importer()
    if manifest.groups[group].role is Role.CONTROL_PLANE:
        extra += storage.provisioner()
    kubelet_templates = ["--cgroups-per-qos=${cgroups}"]
    if spread := zones(manifest, group):
        kubelet_templates.append(f"--node-labels={ZONE_LABEL}=${{zone}}")
        # Part of the digest, so that other zones mean other machines.
        extra += Parts([File("/etc/kubewright/zones", "".join(f"{zone}\n" for zone in spread))])
    cloud = CloudSettings(
        api_host=str(addresses.gateway(manifest.cluster).ip),
        api_names=["localhost"],
        versions={name: versions[name] for name in _VERSIONED} | secret_versions(versions),
        flags=_FLAGS,
        templates={"kubelet": kubelet_templates},
        kubelet_config=_KUBELET,
        kubelet_needs=[f"service:{images.IMPORTER}"],
        containerd=_CONTAINERD,
    )
    return render(manifest, group, cloud, extra)


def _pod_network() -> Parts:
    """Return a routed pod network.

    A bridge needs br_netfilter, which only the host's root can load.
    """
    addresses_from = {
        "type": "host-local",
        # On disk, so that after a reboot no pod gets an address that a Service still leads to.
        "dataDir": "/var/lib/cni",
        "ranges": [[{"subnet": "${pod_range}"}]],
        "routes": [{"dst": "0.0.0.0/0"}],
    }
    network = {
        "cniVersion": "1.0.0",
        "name": "pods",
        "plugins": [
            {"type": "ptp", "ipam": addresses_from},
            {"type": "portmap", "capabilities": {"portMappings": True}},
        ],
    }
    return Parts([json_file("/etc/cni/net.d/10-pods.conflist", network, is_template=True)])
