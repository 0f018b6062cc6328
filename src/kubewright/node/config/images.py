"""Import a node's image archives into containerd, before the kubelet starts."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Sequence

from kubewright.node.config.containerd import CONTAINERD_SOCKET
from kubewright.node.config.machine import BIN, Daemon
from kubewright.node.config.parts import Parts

IMPORTER = "images"
# Where a machine sees the archives: those that every cluster has, and those of `load image`.
BUILT = "/opt/kubewright/images"
LOADED = "/var/lib/kubewright/images"
# An image is unpacked when a container first uses it.
IMPORT = (f"{BIN}/ctr", "--namespace=k8s.io", "images", "import", "--no-unpack")
PINNED = "--label=io.cri-containerd.pinned=pinned"
"""A flag for `IMPORT`. The kubelet never collects such an image, which it might not get again."""
LIST = (f"{BIN}/ctr", "--namespace=k8s.io", "images", "list", "--quiet")


def importer(*flags: str) -> Parts:
    script = f"""\
mkdir -p {LOADED}.done
for archive in {BUILT}/*.tar {LOADED}/*.tar; do
    marker="{LOADED}.done/$(basename "$archive")"
    if [ -e "$archive" ] && [ ! -e "$marker" ]; then
        {" ".join((*IMPORT, *flags))} "$archive"
        touch "$marker"
    fi
done
"""
    needs = [f"unix:{CONTAINERD_SOCKET}"]
    daemon = Daemon(IMPORTER, ["/bin/sh", "-ec", script], needs=needs, runs_once=True)
    return Parts(daemons=[daemon])


def listed_names(output: str) -> list[str]:
    """Return the images' names in what `LIST` has printed."""
    return [each for each in output.split() if "sha256:" not in each]


def next_archive_name(kept: Iterable[str], images: Sequence[str]) -> tuple[str, list[str]]:
    """Return a name for an archive in `LOADED`, and the kept archives that it supersedes.

    Archives are numbered, so that on a new machine too the last image of a name wins.
    """
    kept = sorted(kept)
    number = int(kept[-1].partition("-")[0]) + 1 if kept else 1
    suffix = f"-{hashlib.sha256(' '.join(images).encode()).hexdigest()[:12]}.tar"
    return f"{number:06}{suffix}", [each for each in kept if each.endswith(suffix)]
