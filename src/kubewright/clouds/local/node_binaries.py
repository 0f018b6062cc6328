"""Find or download the binaries that local machines run."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from kubewright.binaries.conda import conda_prefix
from kubewright.binaries.distribution import Package, distribution_binaries, on_path, unpacked
from kubewright.binaries.host_releases import HostRelease
from kubewright.binaries.kubernetes import kubernetes_prefix
from kubewright.events import Listener
from kubewright.spec.versions import release_numbers

# What a new cluster pins, beside Kubernetes, unless the host has something newer.
VERSIONS = {"etcd": "3.4.16", "runc": "1.4.1", "cni-plugins": "1.3.0", "coredns": "1.8.4"}
_PASST = "2025_06_11.0293c6f"

_KUBERNETES = (
    "kube-apiserver",
    "kube-controller-manager",
    "kube-scheduler",
    "kubelet",
    "kube-proxy",
)
_IPTABLES = [
    f"{tool}{verb}" for tool in ("iptables", "ip6tables") for verb in ("", "-save", "-restore")
]
_IPROUTE = Package("iproute2", ("ip",))
_CONTAINERD = Package("containerd", ("containerd", "containerd-shim-runc-v2", "ctr"))
_NEWER = (
    HostRelease(
        "etcd", "3.5.", ("etcd", "etcdctl"), (("etcd-server", "etcd-client"),), ("etcdutl",)
    ),
    HostRelease("containerd", "2.", _CONTAINERD.binaries, (("containerd.io",), ("containerd",))),
)
_NODE_PACKAGES = (
    Package(
        "iptables", tuple(_IPTABLES), {n: n.replace("tables", "tables-nft") for n in _IPTABLES}
    ),
    Package("nftables", ("nft",)),
)


@dataclass(frozen=True)
class MachineBinaries:
    by_name: dict[str, Path]
    cni_plugins: Path


def newest_versions(pinned: Mapping[str, str]) -> dict[str, str]:
    """Return the versions for a new cluster, or for the upgrade of one that has pinned these."""
    found = dict(VERSIONS)
    for each in _NEWER:
        known = (each.offered(), pinned.get(each.name), VERSIONS.get(each.name))
        if newest := max(filter(None, known), key=release_numbers, default=None):
            found[each.name] = newest
    return found


def fetch_all(versions: Mapping[str, str], listener: Listener) -> None:
    machine_binaries(versions, listener)
    network_binaries(listener)
    busybox(listener)


def machine_binaries(versions: Mapping[str, str], listener: Listener) -> MachineBinaries:
    kubernetes = kubernetes_prefix(versions["kubernetes"], listener)
    found = {name: kubernetes / "bin" / name for name in _KUBERNETES}
    for each in (each for each in _NEWER if versions.get(each.name, "").startswith(each.series)):
        found |= {file.name: file for file in each.directory(versions[each.name]).glob("[!.]*")}
    for name in ("etcd", "runc", "coredns"):
        if name in versions and name not in found:
            found[name] = conda_prefix(name, versions[name], listener) / "bin" / name
    if "etcd" in found:
        found["etcdctl"] = found["etcd"].with_name("etcdctl")
    for package in (*_NODE_PACKAGES, *([] if "containerd" in found else [_CONTAINERD])):
        found |= distribution_binaries(package, listener)
    plugins = conda_prefix("cni-plugins", versions["cni-plugins"], listener) / "lib/cni"
    # Resolved, because a link may lead through the host's /etc, which machines do not see.
    return MachineBinaries({name: path.resolve() for name, path in found.items()}, plugins)


def network_binaries(listener: Listener) -> dict[str, Path]:
    pasta = conda_prefix("passt", _PASST, listener) / "bin/pasta"
    return distribution_binaries(_IPROUTE, listener) | {"pasta": pasta}


def busybox(listener: Listener) -> Path:
    """Return a static busybox, since it is alone in its image.

    A dynamic one names its loader early.
    """
    installed = on_path("busybox")
    if installed and b"/ld-" not in installed.read_bytes()[:4096]:
        return installed
    return next(unpacked(Package("busybox-static", ()), listener).glob("**/bin/busybox"))
