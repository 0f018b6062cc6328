"""Keep the operating system off the ENIs that a CNI attaches for pods."""

from __future__ import annotations

from kubewright.node.config.machine import File
from kubewright.node.init.systemd import UNITS
from kubewright.spec.model.cluster import ClusterSpec

# Otherwise cloud-init adds default routes and rules for each ENI that is attached.
_NO_HOTPLUG = "updates:\n  network:\n    when: [boot-new-instance]\n"

# Otherwise udev may change a veth's MAC address after the CNI has put it in the pod's ARP table.
_KEEP_MAC = "[Match]\nDriver=veth\n\n[Link]\nMACAddressPolicy=none\n"

# amazon-ec2-net-utils and nm-cloud-setup give the pods' addresses to the node. An empty file masks.
_MASKED = (
    "/etc/udev/rules.d/99-vpc-policy-routes.rules",
    f"{UNITS}/policy-routes@.service",
    f"{UNITS}/refresh-policy-routes@.service",
    f"{UNITS}/refresh-policy-routes@.timer",
    f"{UNITS}/nm-cloud-setup.service",
    f"{UNITS}/nm-cloud-setup.timer",
)


def eni_files(spec: ClusterSpec) -> list[File]:
    """Return the files that stop cloud-init, udev and AWS' tools from managing those ENIs."""
    files = []
    if spec.pods_use_enis or spec.pod_network == "cilium":
        files.append(File("/etc/cloud/cloud.cfg.d/99-kubewright.cfg", _NO_HOTPLUG))
    if spec.pods_use_enis:
        files.append(File("/etc/systemd/network/70-kubewright-veth.link", _KEEP_MAC))
        files += [File(path, "") for path in _MASKED]
    return files
