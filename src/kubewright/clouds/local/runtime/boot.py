"""Turn a new process into a machine: give it a root directory of its own, then exec the agent.

The argument is a file that `fleet` wrote. What is mounted from the host is read-only.
"""

from __future__ import annotations

import json
import os
import shutil
import socket
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from kubewright.clouds.local.runtime import cgroups, linux, one_id
from kubewright.node.config.machine import AGENT

_HOST = "/.host"
_DEVICES = ("null", "zero", "full", "random", "urandom", "tty")
_DEVICE_LINKS = {"ptmx": "pts/ptmx", "fd": "/proc/self/fd"} | {
    name: f"/proc/self/fd/{number}" for number, name in enumerate(("stdin", "stdout", "stderr"))
}


def boot(plan: Mapping[str, Any]) -> None:
    cgroup = [Path(directory) for directory in plan["cgroup"]]
    cgroups.enter(cgroup)
    # All machines share the host's cores, and every one of them waits on the API.
    if plan["controlPlane"]:
        cgroups.favour(cgroup)
    hierarchies = list(cgroups.hierarchies())
    linux.unshare(linux.NEW_MOUNTS | linux.NEW_HOSTNAME | linux.NEW_IPC | linux.NEW_CGROUP)
    socket.sethostname(plan["name"])

    root = plan["root"]
    linux.bind(root, root)
    Path(root + _HOST).mkdir(exist_ok=True)
    linux.pivot_root(root, root + _HOST)
    _mount_kernel()
    _mount_cgroups(hierarchies, own=bool(plan["cgroup"]))
    _mount_devices()
    linux.mount("tmpfs", "/run", "mode=755")
    linux.mount("tmpfs", "/tmp")
    _populate_root(plan)
    linux.unmount(_HOST)
    Path(_HOST).rmdir()
    linux.set_propagation(shared=True)
    if not plan["manyIds"]:
        one_id.ignore_other_ids()


def _mount_kernel() -> None:
    """Mount /proc and /sys read-only.

    A kubelet that root starts would change the host's sysctls.
    """
    linux.mount("proc", "/proc", flags=linux.NO_PROGRAMS)
    linux.bind("/proc/sys", "/proc/sys")
    linux.set_read_only("/proc/sys")
    linux.mount("proc", "/.proc", flags=linux.NO_PROGRAMS)
    linux.bind("/.proc/sys/net", "/proc/sys/net")
    linux.unmount("/.proc")
    Path("/.proc").rmdir()
    linux.mount("sysfs", "/sys", flags=linux.NO_PROGRAMS)
    linux.set_read_only("/sys")


def _mount_cgroups(hierarchies: Sequence[str], *, own: bool) -> None:
    if hierarchies == [""]:
        linux.mount("cgroup2", str(cgroups.ROOT))
        if own:
            cgroups.enter([cgroups.ROOT / "services"])
            cgroups.delegate(cgroups.ROOT)
        return
    linux.mount("tmpfs", str(cgroups.ROOT), "mode=755")
    for controllers in hierarchies:
        place = cgroups.mount_point(controllers)
        named = controllers.startswith("name=")
        linux.mount("cgroup", str(place), f"none,{controllers}" if named else controllers)
        for controller in controllers.split(",") if "," in controllers else ():
            (cgroups.ROOT / controller).symlink_to(place)


def _mount_devices() -> None:
    linux.mount("tmpfs", "/dev", "mode=755")
    for name in _DEVICES:
        linux.bind(f"{_HOST}/dev/{name}", f"/dev/{name}")
    linux.mount("devpts", "/dev/pts", "newinstance,ptmxmode=666")
    linux.mount("tmpfs", "/dev/shm")
    for name, target in _DEVICE_LINKS.items():
        Path("/dev", name).symlink_to(target)


def _populate_root(plan: Mapping[str, Any]) -> None:
    for path, target in plan["links"].items():
        _cleared(path).symlink_to(target)
    for path, source in plan["copies"].items():
        if Path(_HOST + source).is_dir():
            shutil.rmtree(path, ignore_errors=True)
            shutil.copytree(_HOST + source, path)
        else:
            shutil.copyfile(_HOST + source, _cleared(path))
    for path, content in plan["files"].items():
        _cleared(path).write_text(content)
        Path(path).chmod(0o755 if content.startswith("#!") else 0o644)
    # In order, so that no mount hides one that is below it.
    for path, source in sorted((plan["writable"] | plan["readOnly"]).items()):
        linux.bind(_HOST + source, path)
        if path in plan["readOnly"]:
            linux.set_read_only(path)


def _cleared(name: str) -> Path:
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    return path


if __name__ == "__main__":
    boot(json.loads(Path(sys.argv[1]).read_bytes()))
    os.execve(AGENT[0], [*AGENT, "run"], {})
