"""What the boot tests download. `python -m tests.boot.image` fetches it all."""

import hashlib
import os
import re
import subprocess
import tempfile
from pathlib import Path

from kubewright.binaries.cache import cached
from kubewright.binaries.distribution import Package, distribution_binaries, unpacked
from kubewright.events import ignore
from kubewright.node.agent.downloads import download
from kubewright.node.host import bundle
from tests.e2e.users import REALLY_ROOT

# Less than a cloud image has, so that the agent must install what it needs.
_IN_IMAGE = """ca-certificates cloud-init curl dbus e2fsprogs iproute2 kmod procps
    python3-cffi-backend systemd systemd-sysv"""
_IN_REPOSITORY = "conntrack ethtool iptables libseccomp2 nftables socat tree zstd"
REPOSITORY = "srv/packages"
_NEWER_SUITE = "forky"
_FROM_NEWER_SUITE = ("containerd", "containernetworking-plugins", "etcd-client", "etcd-server")


def bootstrap(root, packages, suite="bookworm"):
    """Install the least of Debian, with these packages, in a directory. It needs real root."""
    tool = _debootstrap()
    command = [tool / "usr/sbin/debootstrap", "--variant=minbase", f"--keyring={_keyring()}"]
    command += [f"--include={','.join(packages.split())}", suite, root]
    variables = {"DEBOOTSTRAP_DIR": str(tool / "usr/share/debootstrap")}
    # In a mount namespace, so that what it mounts cannot stay behind.
    subprocess.run(["unshare", "--mount", *command], env=os.environ | variables, check=True)


def image(suite="bookworm"):
    """A Debian with cloud-init and systemd, to stand for the AMI."""

    def fill(directory):
        bootstrap(directory / "root", _IN_IMAGE, suite)
        _add_repository(directory / "root", suite)
        _hide_python(directory / "root")

    digest = hashlib.sha256(f"{_IN_IMAGE} {_IN_REPOSITORY}".encode()).hexdigest()[:8]
    return cached(f"boot-image/{suite}-{digest}", fill) / "root"


def _add_repository(root, suite):
    """Instances have no route out, so their apt gets a repository on their own disk."""
    directory = root / REPOSITORY
    directory.mkdir()
    status = f"-oDir::State::status={root}/var/lib/dpkg/status"
    with tempfile.TemporaryDirectory() as scratch:
        apt = [*_apt(suite, scratch), status, f"-oDir::Cache::archives={directory}"]
        only = ["--yes", "--download-only", "--no-install-recommends"]
        subprocess.run([*apt, *only, "install", *_IN_REPOSITORY.split()], check=True)
    entries = [
        subprocess.check_output(["dpkg-deb", "--field", file], text=True)
        + f"Filename: ./{file.name}\nSize: {file.stat().st_size}\n"
        + f"SHA256: {hashlib.sha256(file.read_bytes()).hexdigest()}\n"
        for file in directory.glob("*.deb")
    ]
    (directory / "Packages").write_text("\n".join(entries))
    (root / "etc/apt/sources.list").write_text(f"deb [trusted=yes] file:/{REPOSITORY} ./\n")


def _hide_python(root):
    """Only cloud-init finds the image's Python."""
    (python,) = root.glob("usr/bin/python3.[0-9]*")
    python.rename(root / "usr/bin/cloud-init-interpreter")
    (root / "usr/bin/python3").unlink()
    binary = root / "usr/bin/cloud-init"
    binary.write_text("#!/usr/bin/cloud-init-interpreter\n" + binary.read_text())


def from_debian():
    """By name: containerd, etcd and runc, in versions near those that a cluster on AWS pins."""
    directories = (_newer_suite(), unpacked(Package("runc", ()), ignore))
    files = (file for directory in directories for file in directory.glob("usr/*bin/*"))
    return {file.name: file for file in files if file.exists()}


def cni_plugins():
    return sorted(_newer_suite().glob("usr/lib/cni/*"))


def _newer_suite():
    """Unpacked and never installed. They need no more than Debian 12's C library."""

    def fill(directory):
        with tempfile.TemporaryDirectory() as scratch:
            apt = _apt(_NEWER_SUITE, scratch)
            subprocess.run([*apt, "download", *_FROM_NEWER_SUITE], cwd=scratch, check=True)
            for archive in Path(scratch).glob("*.deb"):
                subprocess.run(["dpkg-deb", "--extract", archive, directory], check=True)

    return cached(f"distribution/{_NEWER_SUITE}", fill)


def _apt(suite, scratch):
    """An apt-get that knows one suite of Debian, and nothing of this machine's sources."""
    script = (_debootstrap() / "usr/sbin/debootstrap").read_text()
    archive = re.search(r'DEF_MIRROR="(.*)"', script)[1]
    sources = Path(scratch, "sources.list")
    sources.write_text(f"deb [signed-by={_keyring()}] {archive} {suite} main\n")
    Path(scratch, "lists/partial").mkdir(parents=True)
    apt = ["apt-get", "--quiet=2", f"-oDir::Etc::SourceList={sources}", "-oDir::Etc::SourceParts=-"]
    apt += [f"-oDir::State::Lists={scratch}/lists", f"-oDir::Cache={scratch}"]
    apt += ["-oDebug::NoLocking=1", "-oAcquire::Languages=none", "-oAPT::Sandbox::User=root"]
    subprocess.run([*apt, "--error-on=any", "update"], check=True)
    return apt


def _debootstrap():
    return unpacked(Package("debootstrap", ()), ignore)


def _keyring():
    directory = unpacked(Package("debian-archive-keyring", ()), ignore)
    return directory / "usr/share/keyrings/debian-archive-keyring.gpg"


def zstd():
    return distribution_binaries(Package("zstd", ("zstd",)), ignore)["zstd"]


def agent_packages():
    """By URL, the file of each package of the agent's interpreter and libraries."""

    def file_of(package):
        def fill(directory):
            with (directory / "package").open("wb") as file:
                download(package.url, file)

        return cached(f"agent-runtime/{package.sha256}", fill) / "package"

    return {
        each.url: file_of(each) for each in bundle.runtime_packages() if each.machine == "x86_64"
    }


if __name__ == "__main__":
    from_debian()
    agent_packages()
    zstd()
    if REALLY_ROOT:
        image()
