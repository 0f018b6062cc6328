"""What each host must know of the others and of etcd, and the resource that shows when one lags."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from kubewright.clouds.ssh.agent.layout import BACKUPS, PEERS, STORE, SYNCED, Peers
from kubewright.clouds.ssh.hosts import RECENT, Hosts, SeenHost
from kubewright.graph.resources import Attributes, Driver, Resource
from kubewright.node.agent.store_layout import SERVING_FILE, ApiServers
from kubewright.spec.manifest import Manifest
from kubewright.spec.names import is_dns_name
from kubewright.store.backups import Backups, control_files


def peers_of(manifest: Manifest, hosts: Sequence[SeenHost]) -> Peers:
    members = {h.name: h.record for h in hosts if h.record and (h.entry or h.record.digest)}
    control_plane = {name: each for name, each in members.items() if each.control_plane}
    # After a restore, a lost one may still be serving the old data.
    lost = {each.name for each in hosts if each.is_lost and not each.entry}
    names = {each.private_address for each in control_plane.values()}
    names |= {
        each.hostname
        for each in control_plane.values()
        if is_dns_name(each.hostname) or ":" in each.hostname
    }
    return Peers(
        hosts={
            name: {
                "address": each.private_address,
                "subnet": each.subnet,
                "podRange": each.pod_range,
                "idDigest": hashlib.sha256(each.id.encode()).hexdigest(),
            }
            for name, each in members.items()
        },
        etcd_members=sorted(control_plane),
        api_servers=sorted(control_plane.keys() - lost),
        api_names=sorted(names),
        always_vxlan=manifest.cluster.ssh.vxlan,
    )


def shared_files(peers: Peers, backups: Backups | None) -> dict[str, str]:
    """Return the files by path, with their digests last. Only the control plane has `backups`."""
    servers = ApiServers({name: peers.hosts[name]["address"] for name in peers.api_servers})
    files = {PEERS: peers.to_json(), f"{STORE}/{SERVING_FILE}": servers.to_json().decode()}
    etcd = {}
    if backups and (settings := backups.settings()):
        if formed := backups.formed(settings.epoch):
            # A new member joins through any that runs, and those that are leaving may be the last.
            settings = replace(settings, members=sorted({*settings.members, *peers.etcd_members}))
        etcd = {f"{BACKUPS}/{path}": text for path, text in control_files(settings, formed).items()}
    return files | etcd | {SYNCED: f"{_digest(peers.to_json())} {_digest(json.dumps(etcd))}\n"}


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


@dataclass(frozen=True)
class PeerLists(Driver):
    """The hosts' lists of each other, which one that was down during a change has missed."""

    kind = "Peers"
    needs = ("Host",)
    hosts: Hosts

    def observe(self) -> Mapping[str, Attributes]:
        seen = self.hosts.all(RECENT)
        current = _digest(peers_of(self.hosts.manifest, seen).to_json())
        behind = [h.name for h in seen if h.entry and h.installed and h.synced[:1] != [current]]
        return {self.hosts.manifest.name: {"outdatedOn": behind}}

    def create(self, resource: Resource) -> None:
        """Do nothing: every apply syncs the hosts, right after it has stored etcd's settings."""

    def delete(self, name: str) -> None:
        """Do nothing: the lists go with the hosts."""
