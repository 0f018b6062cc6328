"""Ask a host about its operating system, with the tools that any has. It changes nothing there."""

from __future__ import annotations

import re
import time
from collections.abc import Mapping
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv4Interface, IPv4Network

from kubewright.clouds.ssh.agent.layout import OWNED
from kubewright.clouds.ssh.connection import Connection
from kubewright.node.agent.downloads import CONTAINERD_GLIBC

TOOLS = {
    "bash": "bash",
    "bridge": "iproute2",
    "find": "findutils",
    "ip": "iproute2",
    "iptables": "iptables",
    "modprobe": "kmod",
    "nft": "nftables",
    "ss": "iproute2",
    "systemd-socket-activate": "systemd",
    "tar": "tar",
    "timeout": "coreutils",
    "umount": "mount",
}
"""The package of each, by Debian's name."""
_RUNTIMES = "containerd crio docker etcd k0s* k3s* kubelet rke2-* snap.microk8s.*"
_UNITS = " ".join(f"'{each}.service'" for each in _RUNTIMES.split())
_SCRIPT = f"""\
echo "== machine"; uname -m
echo "== glibc"; getconf GNU_LIBC_VERSION
echo "== systemd"; [ -d /run/systemd/system ] && systemctl is-system-running
echo "== dbus"; [ -S /run/dbus/system_bus_socket ] && echo yes
echo "== missing"; for tool in {" ".join(TOOLS)}; do command -v $tool >/dev/null || echo $tool; done
echo "== cgroup2"; cat /sys/fs/cgroup/cgroup.controllers
echo "== cgroups"; cat /proc/self/cgroup
echo "== swap"; tail -n +2 /proc/swaps
echo "== free"; df -Pk /opt /var/lib
echo "== addresses"; ip -o -4 address show scope global
echo "== links"; ip -o link
echo "== routes"; ip -4 route
echo "== listening"; ss -Hlntup
echo "== resolvers"; cat /run/systemd/resolve/resolv.conf || cat /etc/resolv.conf
echo "== runtimes"; systemctl list-unit-files --no-legend {_UNITS}
"""
_LEFTOVERS = f"""\
for top in {" ".join(OWNED)}; do
    [ ! -e $top ] || find $top/ -xdev -name lost+found -prune -o ! -type d -print -quit
done
"""
_RECENT = 10
_PRIVATE = tuple(
    map(IPv4Network, ("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10"))
)
_VXLAN_OVERHEAD = 50
_OF_CONTAINERS = re.compile(r"docker\d|br-|podman\d|virbr\d|lx[cd]br\d|cni|cilium_|kube|nodelocal")


@dataclass(frozen=True)
class Facts:
    sections: Mapping[str, str]
    server_address: str

    @classmethod
    def of(cls, connection: Connection) -> Facts:
        parts = re.split(r"^== (\w+)\n", connection.query(_SCRIPT, _RECENT), flags=re.MULTILINE)
        return cls(dict(zip(parts[1::2], parts[2::2], strict=True)), connection.server_address)

    def words(self, section: str) -> list[str]:
        return self.sections[section].split()

    def rows(self, section: str) -> list[list[str]]:
        return [line.split() for line in self.sections[section].splitlines() if line.strip()]

    @property
    def architecture(self) -> str:
        return "".join(self.words("machine"))

    @property
    def glibc(self) -> tuple[int, ...]:
        return tuple(map(int, re.findall(r"\d+", self.sections["glibc"])))

    @property
    def has_old_glibc(self) -> bool:
        return self.glibc < CONTAINERD_GLIBC

    @property
    def is_booting(self) -> bool:
        return self.words("systemd") in (["initializing"], ["starting"])

    @property
    def cgroup_controllers(self) -> set[str]:
        return {*self.words("cgroup2")} or set(re.split(r"[:,\n]", self.sections["cgroups"]))

    @property
    def interfaces(self) -> dict[IPv4Interface, str]:
        """Each address, with the name of its link."""
        found = re.findall(r"^\d+: (\S+) +inet ([\d./]+)", self.sections["addresses"], re.MULTILINE)
        return {IPv4Interface(address): link for link, address in found}

    def candidates(self, given: str | None) -> list[IPv4Interface]:
        """Return the addresses that could be the one for the cluster. There should be one."""
        if given:
            return [each for each in self.interfaces if str(each.ip) == given][:1]
        usable = [each for each, link in self.interfaces.items() if not _OF_CONTAINERS.match(link)]
        usable = [each for each in usable if is_private(each.ip)] or usable
        return [each for each in usable if str(each.ip) == self.server_address] or usable

    def pod_mtu(self, address: IPv4Interface) -> int:
        """Leave room for VXLAN even if no peer needs it yet, since pods keep their MTU."""
        link = re.escape(self.interfaces[address])
        found = re.search(rf"^\d+: {link}[@:].* mtu (\d+)", self.sections["links"], re.MULTILINE)
        return (int(found[1]) if found else 1500) - _VXLAN_OVERHEAD

    @property
    def routed_networks(self) -> list[IPv4Network]:
        found = re.findall(r"^(\d[\d./]+) ", self.sections["routes"], re.MULTILINE)
        # A VPN's two halves of the internet are no network that pods could collide with.
        return [each for each in map(IPv4Network, found) if each.prefixlen > 1]

    @property
    def listeners(self) -> dict[tuple[str, int], str]:
        """The name of the process on each port, by protocol and port."""
        return {
            (row[0], int(row[4].rpartition(":")[2])): "".join(row[6:])
            .partition('"')[2]
            .partition('"')[0]
            for row in self.rows("listening")
        }

    @property
    def name_servers(self) -> list[str]:
        """Those that a pod can reach."""
        found = re.findall(r"^nameserver\s+(\S+)", self.sections["resolvers"], re.MULTILINE)
        return [each for each in found if not each.startswith("127.") and each != "::1"]


def leftovers(connection: Connection) -> list[str]:
    """Return a file from each of our directories that holds any."""
    return connection.query(_LEFTOVERS, _RECENT).splitlines()


def clock_offset(connection: Connection) -> float:
    """Return by how many seconds the host's clock is ahead of this machine's, at the least."""
    before = time.time()
    theirs = float(connection.query("date +%s"))
    return theirs - min(max(theirs, before - 1), time.time())


def is_private(address: IPv4Address) -> bool:
    return any(address in network for network in _PRIVATE)
