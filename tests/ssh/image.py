"""What the SSH tests download. `python -m tests.ssh.image` fetches it all."""

import hashlib

from kubewright.binaries.cache import cached
from kubewright.binaries.distribution import Package, distribution_binaries
from kubewright.events import ignore
from kubewright.lifecycle.use_cases.kubectl import kubectl_for
from tests.boot.image import bootstrap
from tests.boot.world import KUBERNETES
from tests.e2e.users import REALLY_ROOT

# No Python, no curl and no zstd: a host gets all that it runs from the operator.
_IN_IMAGE = "dbus iproute2 iptables kmod nftables openssh-server sudo systemd systemd-sysv"


def image():
    """A Debian with systemd and sshd."""
    digest = hashlib.sha256(_IN_IMAGE.encode()).hexdigest()[:8]
    directory = cached(f"ssh-image/{digest}", lambda to: bootstrap(to / "root", _IN_IMAGE))
    return directory / "root"


def openssh():
    return distribution_binaries(Package("openssh-client", ("ssh", "ssh-keygen")), ignore)


def kubectl():
    """Those that `kubewright kubectl` would fetch."""
    return [kubectl_for(version, ignore) for version in KUBERNETES]


if __name__ == "__main__":
    openssh()
    kubectl()
    if REALLY_ROOT:
        image()
