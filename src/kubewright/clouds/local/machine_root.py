"""Plan the mounts, links and files of a machine's root directory. `runtime.boot` makes them."""

from __future__ import annotations

import hashlib
import shlex
import ssl
import sys
from collections.abc import Iterable, Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import cryptography
import urllib3

from kubewright.clouds.local import images, node_binaries, python, runtime
from kubewright.clouds.local.home import Home
from kubewright.clouds.local.kept_binaries import kept_binaries
from kubewright.clouds.local.runtime import load_balancers, runc_shim
from kubewright.clouds.local.runtime.network import NAME_SERVER
from kubewright.directories import cache_directory
from kubewright.events import Listener
from kubewright.node import provisioner
from kubewright.node.config.images import BUILT, LOADED
from kubewright.node.config.machine import AGENT, BIN, CNI_BIN, ETCD_DISK, MachineConfig

_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/etc/alternatives")
_HOST_FILES = ("/etc/ld.so.cache", "/etc/os-release", "/etc/protocols")
_LIBRARY = "/opt/kubewright/lib"
_PYTHON = ["env", f"PYTHONPATH={_LIBRARY}", str(python.INTERPRETER), *python.FLAGS]
BACKUPS = "/opt/kubewright/backups"
# The user's files cannot go here: these are the host's, the kernel's or ours.
RESERVED = (*_SYSTEM, "/proc", "/sys", "/dev", "/etc/hosts", "/opt/kubewright", LOADED)


def root_filesystem_plan(
    home: Home,
    name: str,
    etcd_member: str | None,
    backups: Path,
    config: MachineConfig,
    abilities: Mapping[str, Any],
    listener: Listener,
) -> dict[str, Any]:
    found = node_binaries.machine_binaries(config.versions, listener)
    links = {f"{BIN}/{binary}": str(path) for binary, path in found.by_name.items()}
    links |= {f"{CNI_BIN}/{plugin.name}": str(plugin) for plugin in found.cni_plugins.iterdir()}
    archive = images.busybox_archive(listener)
    links[f"{BUILT}/{archive.name}"] = str(archive)
    links |= {path: str(Path(path).readlink()) for path in _SYSTEM if Path(path).is_symlink()}
    links["/var/run"] = "/run"

    files = _files(home, name)
    many_ids = abilities["manyIds"]
    needed = {runc_shim.ONE_ID: not many_ids, runc_shim.NO_CGROUP: not abilities["cgroup"]}
    if limits := ",".join(limit for limit in needed if needed[limit]):
        shim = [*_PYTHON, "-m", runc_shim.__name__, limits, links.pop(f"{BIN}/runc")]
        files[f"{BIN}/runc"] = _script(shim)

    writable = {provisioner.VOLUMES: home.volumes}
    if etcd_member:
        writable[ETCD_DISK] = home.disks / etcd_member
        writable[BACKUPS] = backups
        writable[load_balancers.DIRECTORY] = home.shared
    read_only = _shared_read_only(
        [cache_directory(), Path(sys.base_prefix), python.INTERPRETER], found.by_name
    )
    kept = kept_binaries(home, [*found.by_name.values(), found.cni_plugins, archive])
    read_only |= {str(each): kept for each in (cache_directory().resolve(), cache_directory())}
    for mount in config.settings.get("mounts", ()):
        (read_only if mount["readOnly"] else writable)[mount["nodePath"]] = Path(mount["hostPath"])
    read_only |= {"/etc/hosts": home.hosts, LOADED: home.images}
    return {
        "manyIds": many_ids,
        "links": links,
        "files": files,
        "copies": _resolved(_copies(control_plane=bool(etcd_member))),
        "writable": _resolved(writable),
        "readOnly": _resolved(read_only),
    }


def _files(home: Home, name: str) -> dict[str, str]:
    return {
        AGENT[0]: _script([*_PYTHON, "-m", runtime.__name__]),
        "/etc/machine-id": hashlib.sha256(bytes(home.machines / name)).hexdigest()[:32] + "\n",
        "/etc/passwd": "root:x:0:0::/root:/bin/sh\n",
        "/etc/group": "root:x:0:\n",
        "/etc/nsswitch.conf": "hosts: files dns\n",
        "/etc/resolv.conf": f"nameserver {NAME_SERVER}\n",
    }


def _copies(*, control_plane: bool) -> dict[str, Path]:
    """Return what is copied rather than mounted.

    That way upgrading Kubewright leaves machines running.
    """
    copies = {path: Path(path) for path in _HOST_FILES}
    packages = [python.PACKAGE, Path(urllib3.__file__).parent]
    if control_plane:
        # For encrypting backups.
        packages.append(Path(cryptography.__file__).parent)
        if (backend := find_spec("_cffi_backend")) and backend.origin:
            packages.append(Path(backend.origin))
    for package in packages:
        copies[f"{_LIBRARY}/{package.name}"] = package
    if cas := ssl.get_default_verify_paths().cafile:
        copies["/etc/ssl/certs/ca-certificates.crt"] = Path(cas)
    return {path: source for path, source in copies.items() if source.exists()}


def _shared_read_only(needed: Iterable[Path], by_name: Mapping[str, Path]) -> dict[str, Path]:
    """Return the host's paths to mount. Each keeps its path, which binaries may have built in."""
    shared = [path for path in map(Path, _SYSTEM) if path.exists() and not path.is_symlink()]
    for path in (*needed, *by_name.values()):
        for spelling in (path.resolve(), path):
            if not any(map(spelling.is_relative_to, [*map(str, shared), *_SYSTEM])):
                shared.append(spelling)
    return {str(path): path for path in shared}


def _resolved(sources: Mapping[str, Path]) -> dict[str, str]:
    return {path: str(source.resolve()) for path, source in sources.items()}


def _script(command: list[str]) -> str:
    return f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n'
