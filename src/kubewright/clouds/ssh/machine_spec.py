"""Add the ssh cloud's settings to the configuration of a host with systemd."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import replace

from kubewright.addons import volumes
from kubewright.node.config.images import IMPORTER, PINNED, importer
from kubewright.node.config.machine import File, MachineConfig
from kubewright.node.config.network_policy import CLOSED, network_policy
from kubewright.node.config.parts import API_ANSWERS, LOCAL_API, Parts
from kubewright.node.config.pod_network import routed_pod_network
from kubewright.node.config.worker import node_taints
from kubewright.node.host.containerd import pause_image
from kubewright.node.host.egress import image_mirror, proxy_variables
from kubewright.node.host.machine_config import host_config, host_settings
from kubewright.node.init.systemd import UNITS
from kubewright.spec.manifest import Manifest
from kubewright.spec.model.cluster import ClusterSpec
from kubewright.spec.model.networking import BUILT_IN

_PLUGINS = "/var/lib/kubelet/volume-plugins"


def coredns_image(spec: ClusterSpec, versions: Mapping[str, str]) -> str:
    usual = f"registry.k8s.io/coredns/coredns:v{versions['coredns']}"
    return image_mirror(spec).of(spec.kube_dns.core_dns_image or usual)


def machine_config(
    manifest: Manifest, name: str, versions: Mapping[str, str], *, control_plane_runs_pods: bool
) -> MachineConfig:
    group = manifest.groups[name]
    spec = manifest.cluster.for_group(group)
    is_built_in = spec.pod_network == BUILT_IN
    extra = importer(PINNED) + volumes.provisioner(for_one_node=True) + _proxy(spec)
    needs = [f"service:{IMPORTER}"]
    if is_built_in:
        extra += routed_pod_network(sets_mtu=True) + network_policy(LOCAL_API)
        needs.append(CLOSED)
    host = host_settings(spec, group, versions)
    own_versions = {key: value for key, value in host.versions.items() if key != "helm"}
    cloud = replace(
        host,
        # The agent fills in every control-plane host's address, and follows their changes.
        api_names=["${load_balancer}", *filter(None, [spec.master_public_name])],
        versions=own_versions | {"agentBundle": versions["agentBundle"]},
        flags={
            # Long enough for every node's balancer to see /readyz fail, and to move on.
            "kube-apiserver": {"shutdown-delay-duration": "3s"},
            "kube-controller-manager": {
                "allocate-node-cidrs": json.dumps(not is_built_in),
                "flex-volume-plugin-dir": _PLUGINS,
                # A Ready node takes no pods until the next of these rounds.
                "node-monitor-period": "1s",
            },
        },
        kubelet_config={**host.kubelet_config, "volumePluginDir": _PLUGINS},
        kubelet_needs=needs,
        kubelet_awaits=API_ANSWERS,
        taints_control_plane=not control_plane_runs_pods,
        has_other_addresses=True,
    )
    config = host_config(manifest, name, cloud, extra)
    settings = {"taints": node_taints(group, cloud), "images": _images(spec, versions)}
    return replace(
        config,
        settings=config.settings | settings | ({"podCIDR": spec.pod_cidr} if is_built_in else {}),
    )


def _images(spec: ClusterSpec, versions: Mapping[str, str]) -> list[str]:
    """Return the images that the operator brings. Hosts pull any that the spec names itself."""
    images = []
    if not spec.containerd.sandbox_image:
        images.append(image_mirror(spec).of(pause_image(versions["pause"])))
    if not spec.kube_dns.core_dns_image:
        images.append(coredns_image(spec, versions))
    return images


def _proxy(spec: ClusterSpec) -> Parts:
    """Give `egressProxy` to containerd alone. Nothing else on a host reaches the internet."""
    if not (variables := proxy_variables(spec, ())):
        return Parts()
    pairs = " ".join(f"{name}={value}" for name, value in variables.items())
    path = f"{UNITS}/containerd.service.d/kubewright-proxy.conf"
    return Parts([File(path, f"[Service]\nEnvironment={pairs}\n")])
