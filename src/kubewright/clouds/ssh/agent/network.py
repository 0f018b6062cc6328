"""Route each peer's pod range to it: directly within a subnet, and otherwise through VXLAN."""

from __future__ import annotations

import json
import subprocess
from ipaddress import IPv4Network

from kubewright.clouds.ssh.agent.daemons import POLICY_INIT
from kubewright.clouds.ssh.agent.journal import link_names
from kubewright.clouds.ssh.agent.layout import VXLAN_PORT, Identity, Peers
from kubewright.errors import KubewrightError
from kubewright.node.commands import run
from kubewright.node.config.machine import BIN, SEARCH_PATH
from kubewright.node.network_policy.rules import TABLE as POLICY_TABLE

SYSTEM_PATH = SEARCH_PATH.removeprefix(f"{BIN}:")
LINK = "kubewright"
PROTOCOL = "107"
"""Marks our routes. No routing daemon has this number."""
COMMENT = "kubewright-pods"
_TABLE = "ip kubewright"
_VXLAN_ID = 107


def shares_subnet(peers: Peers, one: str, other: str) -> bool:
    """Return whether pod traffic between two hosts needs no VXLAN. Both come to the same answer."""
    return not peers.always_vxlan and peers.hosts[one]["subnet"] == peers.hosts[other]["subnet"]


def connect(own: Identity, peers: Peers, pod_cidr: str) -> None:
    """Bring the routes and rules to the list of peers. It changes nothing that is right already."""
    others = {name: host for name, host in peers.hosts.items() if name != own.name}
    remote = [host for name, host in others.items() if not shares_subnet(peers, own.name, name)]
    # Before the link, which the kernel opens on every address of the host.
    feed("nft", "-f", "-", text=_rules(own, pod_cidr, [host["address"] for host in remote]))
    routes = {pod_cidr: f"unreachable {pod_cidr}"}
    routes |= {
        each["podRange"]: f"{each['podRange']} via {each['address']}" for each in others.values()
    }
    if remote:
        _open_tunnels(own, remote)
    for pods in (host["podRange"] for host in remote):
        routes[pods] = f"{pods} via {_tunnel_address(pods)} dev {LINK} onlink"
    present = json.loads(run("ip", "-json", "route", "show", "protocol", PROTOCOL))
    lines = [f"route delete {each['dst']}" for each in present if each["dst"] not in routes]
    lines += [f"route replace {each} protocol {PROTOCOL}" for each in routes.values()]
    feed("ip", "-force", "-batch", "-", text="\n".join(lines))
    # At the chain's end, so that only its policy is overridden, and no rule of the host's.
    for side in ("-s", "-d"):
        rule = ("FORWARD", side, pod_cidr, "-m", "comment", "--comment", COMMENT, "-j", "ACCEPT")
        if subprocess.run(["iptables", "-w", "-C", *rule], capture_output=True).returncode:
            run("iptables", "-w", "-A", *rule)


def keep_policies() -> None:
    """Load the NetworkPolicies again after a `flush ruleset`, as when nftables is reloaded."""
    is_loaded = run("systemctl", "is-active", POLICY_INIT, tolerated=(3, 4)) == "active\n"
    if is_loaded and f"table {POLICY_TABLE}\n" not in run("nft", "list", "tables"):
        run("systemctl", "restart", "--no-block", POLICY_INIT, "network-policy")


def feed(*command: str, text: str) -> None:
    done = subprocess.run(command, input=f"{text}\n", capture_output=True, text=True)
    if done.returncode:
        raise KubewrightError(f"{command[0]} failed: {' '.join(done.stderr.split())}")


def _rules(own: Identity, pod_cidr: str, remote: list[str]) -> str:
    # VXLAN has no authentication, so only peers may send it, and no pod under its node's address.
    vxlan, peers = f"udp dport {VXLAN_PORT}", f"{{ {', '.join(remote)} }}"
    accepted = f"{vxlan} ip daddr {own.address} ip saddr {peers} accept" if remote else ""
    forged = f"{vxlan} ip daddr {peers} drop" if remote else ""
    return f"""\
add table {_TABLE}
delete table {_TABLE}
table {_TABLE} {{
    chain postrouting {{
        type nat hook postrouting priority 101
        ip saddr {pod_cidr} ip daddr != {pod_cidr} masquerade fully-random
    }}
    chain input {{
        type filter hook input priority -1
        {accepted}
        {vxlan} drop
    }}
    chain forward {{
        type filter hook forward priority -1
        {forged}
    }}
}}"""


def _open_tunnels(own: Identity, remote: list[dict[str, str]]) -> None:
    if LINK not in link_names():
        link = f"{LINK} address {_hardware_address(own.pod_range)} mtu {own.mtu}"
        tunnel = f"id {_VXLAN_ID} local {own.address} dstport {VXLAN_PORT} nolearning"
        run("ip", *f"link add {link} type vxlan {tunnel}".split())
    lines = [
        f"address replace {_tunnel_address(own.pod_range)}/32 dev {LINK}",
        f"link set {LINK} up",
    ]
    entries = []
    for host in remote:
        address, hardware = _tunnel_address(host["podRange"]), _hardware_address(host["podRange"])
        lines.append(f"neighbor replace {address} lladdr {hardware} dev {LINK} nud permanent")
        entries.append(f"fdb replace {hardware} dev {LINK} dst {host['address']} self permanent")
    feed("ip", "-batch", "-", text="\n".join(lines))
    feed("bridge", "-batch", "-", text="\n".join(entries))


def _tunnel_address(pod_range: str) -> str:
    return str(IPv4Network(pod_range)[0])


def _hardware_address(pod_range: str) -> str:
    return "02:6b:" + IPv4Network(pod_range)[0].packed.hex(":")
