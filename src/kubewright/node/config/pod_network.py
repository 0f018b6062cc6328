"""Configure the CNI reference plugins, for a cloud that routes each node's pod range to it."""

from __future__ import annotations

from dataclasses import replace

from kubewright.node.config.parts import Parts, json_file


def routed_pod_network(*, sets_mtu: bool = False) -> Parts:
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
            {"type": "ptp", "ipam": addresses_from, **({"mtu": "${mtu}"} if sets_mtu else {})},
            {"type": "portmap", "capabilities": {"portMappings": True}},
        ],
    }
    file = json_file("/etc/cni/net.d/10-pods.conflist", network, is_template=True)
    return Parts([replace(file, content=file.content.replace('"${mtu}"', "${mtu}"))])
