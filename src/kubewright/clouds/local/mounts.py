"""Check the host's directories that `local.mounts` puts on every node."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from kubewright.clouds.local.machine_root import RESERVED
from kubewright.errors import InvalidInput, Problem
from kubewright.spec.manifest import Manifest

_MOUNTS = ("spec", "local", "mounts")
# A node writes to these, so a mount there would fill the user's directory, or hide the node's.
_NODES_OWN = (
    *("/etc", "/opt/cni", "/run", "/var/run", "/var/log", "/var/lib/cni", "/var/lib/containerd"),
    *("/var/lib/etcd", "/var/lib/kubelet", "/var/lib/kubewright"),
)


def mount_problems(manifest: Manifest) -> Iterator[Problem]:
    taken = list(map(PurePosixPath, (*RESERVED, *_NODES_OWN)))
    for index, mount in enumerate(manifest.cluster.local.mounts):
        if not Path(mount.host_path).is_absolute():
            fix = "Give the whole path. Only in a manifest's file may it be relative."
            yield manifest.problem("is relative", fix, path=(*_MOUNTS, index, "hostPath"))
        path = PurePosixPath(mount.node_path)
        clashes = (each for each in taken if path.is_relative_to(each) or each.is_relative_to(path))
        if (clash := next(clashes, None)) or path == PurePosixPath("/tmp"):
            message, fix = f"overlaps {clash or path} on the node", "Choose another, like /src."
            yield manifest.problem(message, fix, path=(*_MOUNTS, index, "nodePath"))
        taken.append(path)


def check_directories(manifest: Manifest) -> None:
    """Raise if a mount's directory is missing on this machine."""
    problems = []
    for index, mount in enumerate(manifest.cluster.local.mounts):
        if not Path(mount.host_path).is_dir():
            fix = "Create it, or correct the path, which is relative to the manifest."
            message = f"{mount.host_path} is not a directory"
            problems.append(manifest.problem(message, fix, path=(*_MOUNTS, index, "hostPath")))
    if problems:
        raise InvalidInput(problems)
