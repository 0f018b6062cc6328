"""Set a host's sysctls, kernel modules and network settings.

Each file is harmless on an image that lacks what it configures, so all images get the same.
"""

from __future__ import annotations

from kubewright.node.config.machine import File
from kubewright.spec.model.cluster import ClusterSpec
from kubewright.spec.model.group import InstanceGroupSpec

_SYSCTLS = {
    "net.ipv4.ip_forward": 1,
    "net.bridge.bridge-nf-call-iptables": 1,
    # With protectKernelDefaults, the kubelet exits unless it finds these six.
    "vm.overcommit_memory": 1,
    "vm.panic_on_oom": 0,
    "kernel.panic": 10,
    "kernel.panic_on_oops": 1,
    "kernel.keys.root_maxkeys": 1000000,
    "kernel.keys.root_maxbytes": 25000000,
    # A node whose kernel hangs reboots.
    "kernel.softlockup_panic": 1,
    "kernel.softlockup_all_cpu_backtrace": 1,
    # The VPC reuses addresses, so stale ARP entries must go however few there are.
    "net.ipv4.neigh.default.gc_thresh1": 0,
    "net.ipv4.neigh.default.gc_thresh3": 16384,
    # All pods share these limits.
    "fs.inotify.max_user_instances": 8192,
    "fs.inotify.max_user_watches": 524288,
    "vm.max_map_count": 1048576,
    "net.core.somaxconn": 32768,
    "net.core.netdev_max_backlog": 16384,
    "net.core.rmem_max": 16777216,
    "net.core.wmem_max": 16777216,
    "net.ipv4.tcp_rmem": "4096 87380 16777216",
    "net.ipv4.tcp_wmem": "4096 87380 16777216",
    "net.ipv4.tcp_max_syn_backlog": 8096,
    "net.ipv4.tcp_slow_start_after_idle": 0,
    "net.ipv4.tcp_tw_reuse": 1,
}
# systemd turns the filter on for each new interface, and it drops packets that Cilium redirects.
_CILIUM_SYSCTLS = {f"net.ipv4.conf.{name}.rp_filter": 0 for name in ("all", "lxc*", "cilium_*")}
_IPV6_SYSCTLS = {
    "net.ipv6.conf.all.forwarding": 1,
    # A host that forwards would otherwise ignore the advertisements of the VPC's router.
    "net.ipv6.conf.all.accept_ra": 2,
    "net.bridge.bridge-nf-call-ip6tables": 1,
    "net.ipv6.neigh.default.gc_thresh1": 0,
    "net.ipv6.neigh.default.gc_thresh3": 16384,
}
# Their sysctls exist only once they are loaded.
_MODULES = "overlay\nbr_netfilter\nnf_conntrack\n"
# Otherwise networkd deletes the pods' routes and rules whenever it restarts.
_NETWORKD = "[Network]\nManageForeignRoutes=no\nManageForeignRoutingPolicyRules=no\n"


def system_files(spec: ClusterSpec, group: InstanceGroupSpec) -> list[File]:
    return [
        File("/etc/sysctl.d/99-kubewright.conf", _sysctls(spec, group)),
        File("/etc/modules-load.d/kubewright.conf", _MODULES),
        File("/etc/systemd/networkd.conf.d/kubewright.conf", _NETWORKD),
    ]


def _sysctls(spec: ClusterSpec, group: InstanceGroupSpec) -> str:
    # Otherwise an outgoing connection may take a NodePort as its source port.
    node_ports = spec.kube_api_server.service_node_port_range or "30000-32767"
    settings = {**_SYSCTLS, "net.ipv4.ip_local_reserved_ports": node_ports}
    if spec.pod_network == "cilium":
        settings.update(_CILIUM_SYSCTLS)
    if spec.is_ipv6:
        settings.update(_IPV6_SYSCTLS)
    lines = [f"{name}={value}" for name, value in settings.items()]
    lines += [*spec.sysctl_parameters, *group.sysctl_parameters]
    return "".join(f"{line}\n" for line in lines)
