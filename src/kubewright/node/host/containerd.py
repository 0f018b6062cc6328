"""Configure containerd 2 on a host, and the CNI template that it fills in for kubenet."""

from __future__ import annotations

from kubewright.node.config.containerd import ContainerdConfig, ContainerdKey, toml_string
from kubewright.node.config.machine import REGISTRY_HOSTS, Daemon
from kubewright.node.config.parts import Parts, json_file
from kubewright.node.host.containerd_settings import (
    IMAGES,
    RUNTIME,
    current_key,
    overlap,
    toml_value,
)
from kubewright.node.host.egress import image_mirror
from kubewright.spec.model.cluster import ClusterSpec

INLINE_MIRRORS = (*IMAGES, "registry", "mirrors")

_KUBENET_TEMPLATE = "/etc/containerd/kubenet.template"


def pause_image(version: str) -> str:
    return f"registry.k8s.io/pause:{version}"


def containerd_config(spec: ClusterSpec, pause_version: str) -> ContainerdConfig:
    """Return the default settings, with the spec's `configAdditions` laid over them."""
    settings = default_settings(spec, image_mirror(spec).of(pause_image(pause_version)))
    for text, value in sorted(spec.containerd.config_additions.items()):
        key = current_key(text)
        settings[key] = toml_value(key, value)
    return ContainerdConfig(settings)


def default_settings(spec: ClusterSpec, pause: str) -> dict[ContainerdKey, str]:
    """Return the TOML value of each key that `configAdditions` is laid over."""
    desired, runc = spec.containerd, (*RUNTIME, "containerd", "runtimes", "runc")
    # containerd refuses to have both these and a directory of hosts.toml files.
    inline = any(overlap(current_key(key), INLINE_MIRRORS) for key in desired.config_additions)
    settings: dict[ContainerdKey, str] = {
        # Every 2.x release reads it. In version 4, keys such as metrics.address do nothing.
        ("version",): "3",
        (*IMAGES, "pinned_images", "sandbox"): toml_string(desired.sandbox_image or pause),
        (*IMAGES, "registry", "config_path"): toml_string("" if inline else REGISTRY_HOSTS),
        (*runc, "runtime_type"): toml_string("io.containerd.runc.v2"),
        (*runc, "options", "SystemdCgroup"): "true",
    }
    if desired.nvidia_gpu.enabled:
        nvidia = (*runc[:-1], "nvidia")
        settings[(*nvidia, "runtime_type")] = settings[(*runc, "runtime_type")]
        settings[(*nvidia, "options", "SystemdCgroup")] = "true"
        settings[(*nvidia, "options", "BinaryName")] = '"/usr/bin/nvidia-container-runtime"'
    if spec.pod_network == "kubenet":
        settings[(*RUNTIME, "cni", "conf_template")] = toml_string(_KUBENET_TEMPLATE)
    return settings


def kubenet(spec: ClusterSpec) -> Parts:
    """Return kubenet's parts. containerd fills in the node's pod CIDR, and the cloud routes it."""
    if spec.pod_network != "kubenet":
        return Parts()
    ranges = {"ranges": [[{"subnet": "{{.PodCIDR}}"}]], "routes": [{"dst": "0.0.0.0/0"}]}
    plugins = [
        {"type": "ptp", "ipam": {"type": "host-local", **ranges}},
        {"type": "portmap", "capabilities": {"portMappings": True}},
    ]
    network = {"cniVersion": "1.0.0", "name": "pods", "plugins": plugins}
    pods = spec.pod_cidr
    rule = f"POSTROUTING -s {pods} ! -d {pods} -j MASQUERADE"
    script = f"iptables -w -t nat -C {rule} || iptables -w -t nat -A {rule}"
    masquerade = Daemon("kubewright-masquerade", ["/bin/sh", "-c", script], runs_once=True)
    return Parts([json_file(_KUBENET_TEMPLATE, network)], [masquerade])
