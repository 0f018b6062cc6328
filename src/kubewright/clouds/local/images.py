"""Build the one image that a cluster needs, so that none is pulled."""

from __future__ import annotations

import hashlib
import io
import json
import os
import subprocess
import tarfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from kubewright.binaries.cache import cached
from kubewright.binaries.image_archives import NAME_ANNOTATION, add_file
from kubewright.clouds.local import node_binaries
from kubewright.events import Listener

BUSYBOX = "localhost/kubewright/busybox:1"

_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}
_OCI = "application/vnd.oci.image"


def busybox_archive(listener: Listener) -> Path:
    def build(directory: Path) -> None:
        binary = node_binaries.busybox(listener)
        applets = subprocess.check_output([binary, "--list"], text=True).split()
        # With no command, it is the sandbox of every pod.
        config = {"Cmd": ["/bin/sleep", "2147483647"], "Env": ["PATH=/bin"]}
        layer = _layer(binary, "busybox", [name for name in applets if name != "busybox"])
        write_image(directory / "busybox-1.tar", BUSYBOX, layer, config)

    return cached("images/busybox-1", build) / "busybox-1.tar"


def write_image(archive: Path, name: str, layer: bytes, config: Mapping[str, Any]) -> None:
    """Write an OCI archive of one image with one layer."""
    files = {"oci-layout": b'{"imageLayoutVersion": "1.0.0"}'}

    def blob(kind: str, content: bytes) -> dict[str, Any]:
        digest = hashlib.sha256(content).hexdigest()
        files[f"blobs/sha256/{digest}"] = content
        return {"mediaType": f"{_OCI}.{kind}", "digest": f"sha256:{digest}", "size": len(content)}

    layer_blob = blob("layer.v1.tar", layer)
    machine = os.uname().machine
    settings = {
        "architecture": _ARCHITECTURES.get(machine, machine),
        "os": "linux",
        "config": config,
        "rootfs": {"type": "layers", "diff_ids": [layer_blob["digest"]]},
    }
    manifest = {
        "schemaVersion": 2,
        "mediaType": f"{_OCI}.manifest.v1+json",
        "config": blob("config.v1+json", json.dumps(settings).encode()),
        "layers": [layer_blob],
    }
    entry = blob("manifest.v1+json", json.dumps(manifest).encode())
    index = {"schemaVersion": 2, "manifests": [entry | {"annotations": {NAME_ANNOTATION: name}}]}
    files["index.json"] = json.dumps(index).encode()
    with tarfile.open(archive, "w") as tar:
        for path, content in files.items():
            add_file(tar, path, content)


def _layer(binary: Path, name: str, aliases: list[str]) -> bytes:
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w") as tar:
        for path, mode in (("bin", 0o755), ("etc", 0o755), ("tmp", 0o1777)):
            directory = tarfile.TarInfo(path)
            directory.type, directory.mode = tarfile.DIRTYPE, mode
            tar.addfile(directory)
        add_file(tar, f"bin/{name}", binary.read_bytes(), 0o755)
        for alias in aliases:
            link = tarfile.TarInfo(f"bin/{alias}")
            link.type, link.linkname = tarfile.SYMTYPE, name
            tar.addfile(link)
    return content.getvalue()
