"""The cluster's network: one bridge that is also every machine's router."""

from __future__ import annotations

import subprocess
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv4Interface
from pathlib import Path

NAME_SERVER = "10.0.2.3"
_BRIDGE = "machines"
# A new namespace copies these from the host, where they may be anything.
_SETTINGS = {"forwarding": 1, "send_redirects": 0, "rp_filter": 0}


@dataclass(frozen=True)
class Network:
    """The bridge and the veth pairs.

    Each method acts on the network namespace of the calling thread.
    """

    ip: str
    gateway: IPv4Interface

    def build(self, inner_ranges: Sequence[str]) -> None:
        _route_packets()
        self._run(
            "link set lo up",
            # Left alone, a bridge takes a port's hardware address, which changes as machines go.
            f"link add {_BRIDGE} address {_hardware_address(self.gateway.ip)} type bridge",
            f"address add {self.gateway} dev {_BRIDGE}",
            f"link set {_BRIDGE} up",
            # What no machine takes must not leave for the host's network.
            *(f"route add unreachable {each}" for each in inner_ranges),
        )

    def build_machine(self, address: str, port: str) -> None:
        """Create a machine's end of a veth pair.

        The other end goes to process 1, the supervisor.
        """
        _route_packets()
        hardware = _hardware_address(IPv4Address(address))
        self._run(
            "link set lo up",
            f"link add eth0 address {hardware} type veth peer name {port} netns 1",
            f"address add {address}/{self.gateway.network.prefixlen} dev eth0",
            "link set eth0 up",
            f"route add default via {self.gateway.ip}",
        )

    def plug_in(self, address: str, port: str, pod_range: str) -> None:
        self._run(
            f"link set {port} master {_BRIDGE} up", f"route replace {pod_range} via {address}"
        )

    def unplug(self, port: str, pod_range: str) -> None:
        # The kernel removes a dead namespace's cable too, at a time of its choosing.
        for command in (f"link delete {port}", f"route delete {pod_range}"):
            with suppress(OSError):
                self._run(command)

    def _run(self, *commands: str) -> None:
        done = subprocess.run(
            [self.ip, "-batch", "-"], input="\n".join(commands), capture_output=True, text=True
        )
        if done.returncode:
            raise OSError(f"ip failed at one of {commands}: {done.stderr.strip()}")


def start_egress(pasta: str) -> subprocess.Popen[bytes]:
    """Call from the host's network. Connections go out; none come in, none reach its loopback."""
    settings = f"""--foreground --quiet --config-net --ipv4-only --ns-ifname egress --mtu 1500
        --netns /proc/1/ns/net --netns-only --no-netns-quit --runas 0
        --address 10.0.2.15 --netmask 24 --gateway 10.0.2.2 --no-map-gw --dns-forward {NAME_SERVER}
        --tcp-ports none --udp-ports none --tcp-ns none --udp-ns none"""
    return subprocess.Popen([pasta, *settings.split()])


def _route_packets() -> None:
    for scope in ("all", "default"):
        for name, value in _SETTINGS.items():
            Path(f"/proc/sys/net/ipv4/conf/{scope}/{name}").write_text(str(value))


def _hardware_address(address: IPv4Address) -> str:
    """Derive a MAC address from the IP address, so that ARP caches outlast a replaced machine."""
    return "02:6b:" + address.packed.hex(":")
