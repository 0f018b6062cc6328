"""Label the Nodes of workers that joined with no operator there."""

from __future__ import annotations

from kubewright.node.agent.host import Host

# Set here alone, so a Node without it has not been labelled yet.
_LIFECYCLE = "kubewright/instance-lifecycle"


def label_nodes(host: Host) -> None:
    """Give new Nodes the labels that a kubelet may not set, and kOps' label for spot machines.

    Where the cloud routes a prefix to each host, that becomes its Node's podCIDR.
    """
    api = host.api()
    for node in api.find_metadata("/api/v1/nodes", labelSelector=f"!{_LIFECYCLE}"):
        info = host.platform.find_host(node["name"])
        if info and info.config_digest:
            labels = {**host.stored_config(info.config_digest).labels, _LIFECYCLE: info.lifecycle}
            if info.lifecycle != "on-demand":
                labels[f"node-role.kubernetes.io/{info.lifecycle}-worker"] = "true"
            routed = {"spec": {"podCIDR": info.pod_cidr}} if info.pod_cidr else {}
            api.patch(f"/api/v1/nodes/{node['name']}", {"metadata": {"labels": labels}, **routed})
