"""A host of the ssh cloud as the agent's platform. All that it knows, an operator has pushed."""

from __future__ import annotations

import hashlib
import hmac
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from kubewright.clock import Clock
from kubewright.clouds.ssh.agent import host_files, network, removal
from kubewright.clouds.ssh.agent.layout import STATUS, Status
from kubewright.kube.client import Client
from kubewright.node.agent.peers import write_hosts
from kubewright.node.agent.platform import (
    HostInfo,
    HostPlatform,
    HostReport,
    JoinRefused,
    PeriodicTask,
)
from kubewright.node.balancer import ApiHealth
from kubewright.node.config.machine import ETCD_DISK, FACTS, Facts, MachineConfig
from kubewright.store.blobs import Blobs
from kubewright.store.disk import DiskBlobs

_WORKER_CERTIFICATES = ("kubelet", "kubelet-server", "kube-proxy", "network-policy", "provisioner")
_HEARTBEAT_SECONDS = 5


class SshPlatform(HostPlatform):
    is_pushed_to = True

    def __init__(self) -> None:
        self._identity = host_files.identity()
        self._failing: list[str] = []
        self._written = Status(0, False, [])

    @classmethod
    def open_store(cls, url: str) -> Blobs:
        if url.startswith("file://"):
            return DiskBlobs(Path(url.removeprefix("file://")))
        # Only for ssh.backupStore, and slow to import.
        from kubewright.clouds.aws.api import Aws
        from kubewright.clouds.aws.bucket import Bucket

        aws = Aws("us-east-1", Clock())
        return Bucket(aws.at(aws.session.get_config_variable("region") or aws.region), url)

    def this_host(self) -> HostInfo:
        return HostInfo(self._identity.name, self._identity.address)

    def host_facts(self) -> Facts:
        own = self._identity
        return {"pod_range": own.pod_range, "mtu": str(own.mtu), "own_backups": "true"}

    def prove_identity(self) -> dict[str, str]:
        return {"name": self._identity.name, "id": self._identity.id}

    def verify_identity(self, proof: Mapping[str, str]) -> HostInfo:
        name, digest = proof["name"], hashlib.sha256(proof["id"].encode()).hexdigest()
        listed = host_files.peers().hosts.get(name, {}).get("idDigest", "")
        if not hmac.compare_digest(listed, digest) or not (found := self.find_host(name)):
            raise JoinRefused(f"{name} is not a host of this cluster")
        return found

    def find_host(self, name: str) -> HostInfo | None:
        peers = host_files.peers()
        if name not in peers.hosts:
            return None
        is_member = name in peers.etcd_members
        return HostInfo(
            name,
            peers.hosts[name]["address"],
            control_plane=is_member,
            etcd_member=name if is_member else None,
        )

    def control_plane(self) -> list[HostInfo]:
        return list(filter(None, map(self.find_host, host_files.peers().etcd_members)))

    def report(self, name: str, report: HostReport) -> None:
        """Do nothing: an operator reads the certificates on the hosts themselves."""

    def mount_etcd_disks(self, etcds: Sequence[str]) -> str:
        Path(ETCD_DISK).mkdir(0o700, exist_ok=True)
        return self._identity.name

    def load_balancer_name(self, config: MachineConfig) -> str:
        return " ".join(host_files.peers().api_names)

    def worker_config(self) -> MachineConfig:
        own = host_files.config()
        assert own
        return MachineConfig(
            control_plane=False,
            versions={"kubernetes": own.versions["kubernetes"]},
            labels={},
            files=[],
            daemons=[],
            certificates=[each for each in own.certificates if each.name in _WORKER_CERTIFICATES],
        )

    def note_failures(self, daemons: Sequence[str]) -> None:
        self._failing = list(daemons)

    def periodic_tasks(
        self, config: MachineConfig, api: Callable[[], Client]
    ) -> list[PeriodicTask]:
        health = ApiHealth("127.0.0.1", lambda: config.control_plane)
        return [
            PeriodicTask("write its status", 0.1, partial(self._write_status, health)),
            PeriodicTask("follow its peers", 30, partial(_follow_peers_alone, config)),
            PeriodicTask("ask whether it was removed", 30, removal.reset_if_removed),
        ]

    def _write_status(self, health: ApiHealth) -> None:
        last, now = self._written, Status(host_files.uptime(), health.serving, self._failing)
        if (
            replace(now, uptime=last.uptime) != last
            or now.uptime - last.uptime > _HEARTBEAT_SECONDS
        ):
            (draft := Path(f"{STATUS}.draft")).write_text(now.to_json() + "\n")
            draft.replace(STATUS)
            self._written = now


def follow_peers(config: MachineConfig) -> None:
    """Bring the routes, etcd's names and the API server's certificate to the list of peers."""
    if pod_cidr := config.settings.get("podCIDR"):
        network.connect(host_files.identity(), host_files.peers(), pod_cidr)
        network.keep_policies()
    if config.control_plane and Path(FACTS).exists():
        from kubewright.node.agent.certificates import issue_own
        from kubewright.node.agent.host import Host

        host = Host(SshPlatform())
        write_hosts(host.platform.control_plane())
        issue_own(host, config, json.loads(Path(FACTS).read_bytes()))


def _follow_peers_alone(config: MachineConfig) -> None:
    with host_files.locked():
        follow_peers(config)
