"""Becomes one instance: `python -m tests.boot.container FOLDER IMAGE`, with systemd as its init.

It is really root, so it sees the host's kernel settings read-only, and only its own cgroup.
"""

import ctypes
import os
import stat
import subprocess
import sys
from pathlib import Path

from kubewright.clouds.local.runtime import cgroups

# The kubelet writes these unless it finds them so.
_KERNEL = {
    "vm/overcommit_memory": 1,
    "vm/panic_on_oom": 0,
    "kernel/panic": 10,
    "kernel/panic_on_oops": 1,
    "kernel/keys/root_maxkeys": 1000000,
    "kernel/keys/root_maxbytes": 25000000,
}
_DEVICES = "null zero full random urandom tty loop-control " + " ".join(
    f"loop{n}" for n in range(8)
)
_NEW_CGROUP_NAMESPACE = 0x02000000


def cgroup_of(name):
    """Also in a version 2 hierarchy beside those of version 1, which systemd would use too."""
    directories, unified = cgroups.own(), cgroups.ROOT / "unified"
    if unified.exists():
        own = Path("/proc/self/cgroup").read_text().partition("0::/")[2].strip()
        directories.append(unified / own)
    return cgroups.below(directories, f"kubewright-{name}")


def mount(*arguments):
    subprocess.run(["mount", *map(str, arguments)], check=True)


def furnish(directory, image):
    root = directory / "root"
    for name in ("root", "upper", "work", "var"):
        (directory / name).mkdir(exist_ok=True)
    layers = f"lowerdir={image},upperdir={directory}/upper,workdir={directory}/work"
    mount("-t", "overlay", "-o", layers, "overlay", root)
    # containerd's own overlays cannot lie on this one.
    for source, target in (("var", "var/lib/containerd"), ("disks", "mnt")):
        (root / target).mkdir(exist_ok=True)
        mount("--bind", directory / source, root / target)
    mount("-t", "proc", "proc", root / "proc")
    mount("--bind", root / "proc/sys/net", root / "media")
    mount("--bind", "-o", "ro", root / "proc/sys", root / "proc/sys")
    mount("--move", root / "media", root / "proc/sys/net")
    for number, (name, value) in enumerate(_KERNEL.items()):
        (directory / f"setting-{number}").write_text(f"{value}\n")
        mount("--bind", directory / f"setting-{number}", root / "proc/sys" / name)
    mount("-t", "sysfs", "-o", "ro", "sysfs", root / "sys")
    _cgroups(root / "sys/fs/cgroup")
    _devices(root / "dev", os.readlink(directory / "console"))  # noqa: PTH115
    for link in directory.glob("volumes/*"):
        os.mknod(root / "dev" / link.name, stat.S_IFBLK, link.stat().st_rdev)
    return root


def _cgroups(place):
    if cgroups.is_version_2():
        mount("-t", "cgroup2", "cgroup2", place)
        return
    mount("-t", "tmpfs", "-o", "mode=755", "tmpfs", place)
    for names in cgroups.hierarchies():
        (point := place / names.removeprefix("name=")).mkdir()
        mount("-t", "cgroup", "-o", names, "cgroup", point)


def _devices(dev, console):
    mount("-t", "tmpfs", "-o", "mode=755", "tmpfs", dev)
    for name in _DEVICES.split():
        found = Path("/dev", name).stat()
        os.mknod(dev / name, stat.S_IFMT(found.st_mode), found.st_rdev)
        (dev / name).chmod(0o666)
    (dev / "pts").mkdir()
    mount("-t", "devpts", "-o", "newinstance,ptmxmode=666", "devpts", dev / "pts")
    (dev / "console").touch()
    mount("--bind", console, dev / "console")
    (dev / "disk").mkdir()
    for link, target in (("ptmx", "pts/ptmx"), ("kmsg", "null"), ("disk/by-id", "/mnt")):
        (dev / link).symlink_to(target)


def main(directory, image):
    # Until it has been given its network interface.
    sys.stdin.readline()
    cgroups.enter(cgroup_of(directory.name))
    assert ctypes.CDLL(None).unshare(_NEW_CGROUP_NAMESPACE) == 0
    os.chdir(furnish(directory, image))
    subprocess.run(["pivot_root", ".", "media"], check=True)
    subprocess.run(["/bin/umount", "--lazy", "/media"], check=True)
    mount("--make-rshared", "/")
    without = "--bounding-set=-sys_module,-sys_time,-sys_boot,-syslog"
    os.execve("/usr/bin/setpriv", ["setpriv", without, "/sbin/init"], {"container": "test"})


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
