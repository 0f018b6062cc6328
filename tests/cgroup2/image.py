"""What the cgroup test downloads: qemu, and a Debian that is set up as its installer leaves it."""

import shutil
import subprocess

from kubewright.binaries.cache import cached
from kubewright.binaries.distribution import Package, distribution_binaries, on_path
from kubewright.events import ignore
from tests.boot.image import bootstrap

# python3 brings the libraries that the host's Python needs too.
_PACKAGES = """busybox-static containerd dbus dbus-user-session initramfs-tools iproute2 iptables
    kmod libpam-systemd linux-image-amd64 nftables procps python3 systemd systemd-sysv udev
    uidmap"""
_QEMU = "qemu-system-x86_64"


def image():
    """The directory of `vmlinuz`, `initrd.img` and `disk`."""

    def fill(directory):
        root = directory / "root"
        bootstrap(root, _PACKAGES)
        for name in ("vmlinuz", "initrd.img"):
            shutil.copy(next(root.glob(f"boot/{name}-*")), directory / name)
        subprocess.run([on_path("mkfs.ext4"), "-qd", root, directory / "disk", "12G"], check=True)
        subprocess.run(["rm", "-rf", "--one-file-system", root], check=True)

    return cached("cgroup2-image-1", fill)


def qemu():
    binary = distribution_binaries(Package("qemu-system-x86", (_QEMU,)), ignore)[_QEMU]
    # Unpacked, it must be told where its firmware and its emulator are.
    directory = binary.parents[1]
    if binary.parent.name != "launchers":
        return [binary]
    modules = f"QEMU_MODULE_DIR={next(directory.glob('usr/lib/*/qemu'))}"
    firmware = [
        part for name in ("qemu", "seabios") for part in ("-L", directory / "usr/share" / name)
    ]
    return ["env", modules, binary, *firmware]


if __name__ == "__main__":
    qemu()
    image()
