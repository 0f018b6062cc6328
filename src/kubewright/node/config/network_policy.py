"""Configure the enforcement of NetworkPolicies, for a cloud with a routed pod network."""

from __future__ import annotations

from kubewright.node.config.machine import AGENT, BIN, Certificate, Daemon, File
from kubewright.node.config.parts import API_ANSWERS, Parts
from kubewright.node.network_policy.daemon import USER
from kubewright.node.network_policy.rules import closed_table

API_USER = f"kubewright:{USER}"
CLOSED = "service:network-policy-init"
"""The kubelet must wait for this, so that no pod starts on a node without rules."""
_FIRST_RULES = "/etc/kubewright/network-policy.nft"


def network_policy(server: str) -> Parts:
    close = Daemon("network-policy-init", [f"{BIN}/nft", "-f", _FIRST_RULES], runs_once=True)
    follow = Daemon(USER, [*AGENT, "network-policy", server], needs=[CLOSED, server + API_ANSWERS])
    certificate = Certificate(USER, "kubernetes", API_USER, ["client"])
    return Parts([File(_FIRST_RULES, closed_table())], [close, follow], [certificate])
