"""Download binaries from upstream or from a mirror, and verify their published checksums."""

from __future__ import annotations

import hashlib
import os
import platform
import re
import shutil
import tarfile
import tempfile
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path, PurePosixPath
from typing import IO
from urllib.error import HTTPError
from urllib.parse import urlsplit
from urllib.request import urlopen

from kubewright.errors import KubewrightError, TemporaryError
from kubewright.node.config.machine import BIN, CNI_BIN, MachineConfig

ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}

_DONE = Path("/opt/kubewright/fetched")
# With an older C library, upstream recommends containerd's static build.
CONTAINERD_GLIBC = (2, 35)


@dataclass(frozen=True)
class Download:
    url: str
    checksums: str
    binary: str = ""
    """The name that it gets, if it is not an archive."""
    members: tuple[str, ...] = ()
    directory: str = BIN


def downloads_for(
    versions: Mapping[str, str],
    control_plane: bool,
    arch: str,
    *,
    old_glibc: bool = False,
    serves_api: bool = False,
) -> Iterator[Download]:
    def on_github(project: str, name: str) -> str:
        return f"https://github.com/{project}/releases/download/v{versions[name]}"

    servers = ["kube-apiserver"] if control_plane or serves_api else []
    servers += ["kube-controller-manager", "kube-scheduler"] if control_plane else []
    for name in ("kubelet", "kube-proxy", *servers):
        url = f"https://dl.k8s.io/release/v{versions['kubernetes']}/bin/linux/{arch}/{name}"
        yield Download(url, f"{url}.sha256", name)
    at = on_github("containerd/containerd", "containerd")
    build = "containerd-static" if old_glibc else "containerd"
    url = f"{at}/{build}-{versions['containerd']}-linux-{arch}.tar.gz"
    yield Download(
        url, f"{url}.sha256sum", members=("containerd", "containerd-shim-runc-v2", "ctr")
    )
    at = on_github("opencontainers/runc", "runc")
    yield Download(f"{at}/runc.{arch}", f"{at}/runc.sha256sum", "runc")
    at = on_github("containernetworking/plugins", "cni-plugins")
    url = f"{at}/cni-plugins-linux-{arch}-v{versions['cni-plugins']}.tgz"
    yield Download(url, f"{url}.sha256", members=("[a-z]*",), directory=CNI_BIN)
    if control_plane:
        at = on_github("etcd-io/etcd", "etcd")
        url = f"{at}/etcd-v{versions['etcd']}-linux-{arch}.tar.gz"
        yield Download(url, f"{at}/SHA256SUMS", members=("etcd", "etcdctl", "etcdutl"))
    if "helm" in versions and control_plane:
        url = f"https://get.helm.sh/helm-v{versions['helm']}-linux-{arch}.tar.gz"
        yield Download(url, f"{url}.sha256sum", members=("helm",))
    if version := versions.get(name := "ecr-credential-provider"):
        at = f"https://artifacts.k8s.io/binaries/cloud-provider-aws/v{version}/linux/{arch}"
        yield Download(f"{at}/{name}-linux-{arch}", f"{at}/{name}-linux-{arch}.sha256", name)


def install_binaries(config: MachineConfig) -> None:
    arch = ARCHITECTURES[platform.machine()]
    mirror = config.settings["fileRepository"]
    glibc = tuple(map(int, platform.libc_ver()[1].split(".")))
    with ThreadPoolExecutor(4) as pool:
        old_glibc = glibc < CONTAINERD_GLIBC
        desired = downloads_for(
            config.versions,
            config.control_plane,
            arch,
            old_glibc=old_glibc,
            serves_api=config.serves_api,
        )
        list(pool.map(lambda item: install(item, mirror, _DONE), desired))


def install(item: Download, mirror: str | None, done_markers: Path) -> None:
    name = item.url.rpartition("/")[2]
    # A warmed instance may be given another version than it has fetched, under the same name.
    if (marker := done_markers / name).exists() and marker.read_text() == item.url:
        return
    for directory in (done_markers, Path(item.directory)):
        directory.mkdir(parents=True, exist_ok=True)
    with (
        tempfile.TemporaryFile(dir=done_markers) as file,
        tempfile.TemporaryFile(dir=done_markers) as sums,
    ):
        download(mirrored(item.checksums, mirror), sums)
        download(url := mirrored(item.url, mirror), file)
        expected = _checksum(sums.read().decode(errors="replace"), name)
        if (found := hashlib.file_digest(file, "sha256").hexdigest()) != expected:
            raise KubewrightError(f"{url} has the SHA-256 {found}, not the published {expected}")
        file.seek(0)
        for binary, content in _binaries(item, file):
            with Path(item.directory, binary).open("wb") as output:
                shutil.copyfileobj(content, output)
                os.fchmod(output.fileno(), 0o755)
                # A power cut must not leave it empty, and marked as installed.
                output.flush()
                os.fsync(output.fileno())
    marker.write_text(item.url)


def mirrored(url: str, mirror: str | None) -> str:
    return mirror.rstrip("/") + urlsplit(url).path if mirror else url


def mirrored_chart(chart: str, version: str, mirror: str) -> str:
    return f"{mirror.rstrip('/')}/charts/{chart}-{version}.tgz"


def download(url: str, file: IO[bytes]) -> None:
    try:
        with urlopen(url, timeout=60) as response:
            shutil.copyfileobj(response, file)
    except OSError as error:
        lasts = isinstance(error, HTTPError) and error.code < 500 and error.code != 429
        raise (KubewrightError if lasts else TemporaryError)(f"{url}: {error}") from None
    file.seek(0)


def _checksum(text: str, name: str) -> str:
    """Return a file's checksum from the output of sha256sum, or from a file that holds nothing
    else.
    """
    found = re.search(
        rf"^([0-9a-f]{{64}})(\s+\*?(\S*/)?{re.escape(name)})?\s*$", text, re.MULTILINE
    )
    return found[1] if found else "(none)"


def _binaries(item: Download, file: IO[bytes]) -> Iterator[tuple[str, IO[bytes]]]:
    if item.binary:
        yield item.binary, file
        return
    with tarfile.open(fileobj=file) as archive:
        for member in archive:
            name = PurePosixPath(member.name).name
            desired = member.isfile() and any(fnmatch(name, each) for each in item.members)
            if desired and (content := archive.extractfile(member)):
                yield name, content
