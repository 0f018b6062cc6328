"""Remove the cluster's firewall rules and links, and leave the host's own."""

from __future__ import annotations

import json
import re
import shutil
import subprocess
from collections.abc import Collection
from pathlib import Path

from kubewright.clouds.ssh.agent import network
from kubewright.clouds.ssh.agent.journal import Journal, link_names, nftables_objects
from kubewright.node.commands import run
from kubewright.node.config.machine import BIN

_CHAINS = r"(?:KUBE-|CNI-|cali-|(?:OLD_)?CILIUM_)\S+"
_RULES = re.compile(rf'-[jg] {_CHAINS}|--comment "?({network.COMMENT}|cali:)')
_TABLES = re.compile(r"\S+ (kubewright.*|kube-proxy|calico.*|cni_\w+)")
_LINKS = re.compile(r"kubewright|kube-ipvs0|nodelocaldns|cilium_\w+|(vxlan|wireguard)\.cali\w*")


def remove_all(before: Journal) -> None:
    if "kube-ipvs0" in link_names() and Path(BIN, "kube-proxy").exists():
        subprocess.run([f"{BIN}/kube-proxy", "--cleanup"], capture_output=True)
    for link in set(link_names()) - set(before.links):
        if _LINKS.fullmatch(link):
            # Deleting one end of a pair deletes the other.
            run("ip", "link", "delete", link, tolerated=(1,))
    run("ip", "route", "flush", "protocol", network.PROTOCOL, tolerated=(1, 2))
    for tool in filter(shutil.which, ("iptables", "ip6tables")):
        if commands := removals(run(f"{tool}-save", "--counters", tolerated=(1,))):
            network.feed(f"{tool}-restore", "--wait", "--noflush", text=commands)
    _remove_from_nftables(before.chains)


def removals(saved: str) -> str:
    """Return the input of iptables-restore that deletes our chains and our rules."""
    lines = []
    for table, body in re.findall(r"^\*(\w+)\n(.*?)^COMMIT$", saved, re.MULTILINE | re.DOTALL):
        chains = re.findall(rf"^:({_CHAINS}) ", body, re.MULTILINE)
        rules = re.findall(r"^(?:\[\d+:\d+\] )?-A (\S+) (.*)$", body, re.MULTILINE)
        jumps = [
            f"-D {chain} {rule}"
            for chain, rule in rules
            if chain not in chains and _RULES.search(rule)
        ]
        if chains or jumps:
            emptied = (f":{each} - [0:0]" for each in chains)
            lines += [f"*{table}", *emptied, *jumps, *(f"-X {each}" for each in chains), "COMMIT"]
    return "\n".join(lines)


def _remove_from_nftables(before: Collection[str]) -> None:
    """Delete our tables, and the empty chains and tables that iptables has made for our rules."""
    new = nftables_objects() - set(before)
    for table in (each for each in new if each.count(" ") == 1 and _TABLES.fullmatch(each)):
        run("nft", "delete", "table", *table.split())
    for name in sorted(nftables_objects() & new, key=lambda each: -each.count(" ")):
        kind = "chain" if name.count(" ") == 2 else "table"
        _, *listed = json.loads(run("nft", "--json", "list", kind, *name.split()))["nftables"]
        if len(listed) == 1 and listed[0][kind].get("policy") != "drop":
            run("nft", "delete", kind, *name.split(), tolerated=(1,))
