"""Remove all that the cluster has put on this host, and nothing else. It can be run again."""

from __future__ import annotations

import re
import subprocess
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from kubewright.clouds.ssh.agent import daemons, firewall, host_files
from kubewright.clouds.ssh.agent.journal import Journal
from kubewright.clouds.ssh.agent.layout import DIRECTORIES_BEFORE, OWNED, RUN
from kubewright.errors import KubewrightError
from kubewright.node.agent.peers import write_hosts
from kubewright.node.commands import run
from kubewright.node.config.machine import BOOT
from kubewright.node.provisioner import VOLUMES

# Where the kubelet and containerd mount volumes, images and pods' networks.
_OUR_MOUNTS = ("/var/lib/kubelet/", "/var/lib/containerd/", "/run/containerd/", "/run/netns/cni-")
_IN_RUN = ("/run/containerd", "/run/cni", "/run/nri", "/run/kubernetes", RUN)


def reset() -> None:
    journal, config = Journal.load(), host_files.config()
    before = set(Path(DIRECTORIES_BEFORE).read_text().splitlines())
    run("systemctl", "disable", BOOT, tolerated=(1,))
    if config:
        daemons.stop(config, containers=True, grace=0)
    run("systemctl", "stop", "kubepods.slice", tolerated=(5,))
    _unmount(before)
    firewall.remove_all(journal)
    if config and config.control_plane:
        write_hosts([])
    journal.undo()
    mounts = set(_mount_points())
    for top in (*_IN_RUN, *OWNED, *map(str, Path("/run/netns").glob("cni-*"))):
        _remove(Path(top), before, mounts)


def _mount_points() -> list[str]:
    lines = Path("/proc/self/mountinfo").read_text(errors="surrogateescape").splitlines()
    return [re.sub(r"\\([0-7]{3})", lambda m: chr(int(m[1], 8)), line.split()[4]) for line in lines]


def _unmount(before: Collection[str]) -> None:
    def ours() -> list[str]:
        return [
            each for each in _mount_points() if each.startswith(_OUR_MOUNTS) and each not in before
        ]

    for point in reversed(ours()):
        # Lazily, since the server of a network volume may have gone with the cluster.
        subprocess.run(["umount", "--lazy", "--no-canonicalize", "--", point], capture_output=True)
    if left := ours():
        raise KubewrightError(f"{left[0]} cannot be unmounted, so no file was removed.")


def _remove(path: Path, before: Collection[str], mounts: Collection[str]) -> None:
    """Remove a tree, but for what was there before, and what somebody has mounted in it since."""
    name = str(path)
    is_ours = name in (*OWNED, VOLUMES) or name in before
    if name in mounts and not is_ours:
        return
    if (path.is_symlink() and not is_ours) or not path.is_dir():
        path.unlink(missing_ok=True)
    elif is_ours or any(each.startswith(f"{name}/") for each in (*mounts, *before)):
        for child in path.iterdir():
            if child.name != "lost+found":
                _remove(child, before, mounts)
        if name not in before:
            with suppress(OSError):
                path.rmdir()
    else:
        run("rm", "-rf", "--one-file-system", "--", name)
