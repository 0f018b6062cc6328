"""What the store holds for a cluster's hosts: the agent, the configurations and etcd's settings."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from kubewright.clouds.ssh.artifacts import Artifact, artifacts
from kubewright.clouds.ssh.facts import Facts
from kubewright.clouds.ssh.hosts import SeenHost
from kubewright.clouds.ssh.machine_spec import machine_config
from kubewright.clouds.ssh.status import SshStatus
from kubewright.node.agent.store_layout import agent_file
from kubewright.node.config.machine import MachineConfig
from kubewright.node.host.bundle import AgentBundle
from kubewright.node.host.publishing import (
    missing_agent,
    publish_for_agents,
    published_config,
)
from kubewright.spec.manifest import Manifest
from kubewright.store import wrapping
from kubewright.store.backups import Backups
from kubewright.store.blobs import Blobs
from kubewright.store.cluster import BACKUPS
from kubewright.store.keys import STORE_KEY, StoreKey
from kubewright.store.opening import open_blobs
from kubewright.store.status import ClusterStatus

BUNDLE = AgentBundle(
    "kubewright.clouds.ssh.agent",
    """clouds/__init__.py clouds/ssh/__init__.py clouds/ssh/agent/*.py clouds/aws/__init__.py
    clouds/aws/api.py clouds/aws/bucket.py store/aws_login.py store/disk.py""",
)


@dataclass(frozen=True)
class Published:
    manifest: Manifest
    status: ClusterStatus
    store_url: str
    _configs: dict[str, MachineConfig] = field(default_factory=dict)
    _bundles: dict[str, bytes] = field(default_factory=dict)

    @cached_property
    def blobs(self) -> Blobs:
        return open_blobs(self.store_url)

    @cached_property
    def backups(self) -> Backups:
        return Backups(open_blobs(f"{self.store_url}/{BACKUPS}"))

    @cached_property
    def configs(self) -> Mapping[str, MachineConfig]:
        runs_pods = SshStatus.of(self.status).control_plane_runs_pods
        return {
            name: machine_config(
                self.manifest, name, self.status.versions, control_plane_runs_pods=runs_pods
            )
            for name in self.manifest.groups
        }

    def publish(self) -> None:
        versions, configs = self.status.versions, self.configs.values()
        publish_for_agents(self.blobs, self.manifest.name, BUNDLE, versions, configs, self._key)

    def config(self, digest: str) -> MachineConfig:
        if digest not in self._configs:
            current = (each for each in self.configs.values() if each.digest == digest)
            self._configs[digest] = next(current, None) or published_config(
                self.blobs, digest, self._key
            )
        return self._configs[digest]

    def artifacts(self, config: MachineConfig, machine: str, *, old_glibc: bool) -> list[Artifact]:
        bundle = self._bundle(config.versions["agentBundle"])
        return list(artifacts(config, bundle, machine, old_glibc=old_glibc))

    def artifacts_for(self, host: SeenHost, config: MachineConfig) -> list[Artifact]:
        if host.is_new and host.connection:
            facts = Facts.of(host.connection)
            return self.artifacts(config, facts.architecture, old_glibc=facts.has_old_glibc)
        assert host.record
        return self.artifacts(config, host.record.architecture, old_glibc=host.record.old_glibc)

    def _bundle(self, digest: str) -> bytes:
        if digest == BUNDLE.digest:
            return BUNDLE.content
        if digest not in self._bundles:
            if not (blob := self.blobs.read(agent_file(digest))):
                raise missing_agent(self.manifest.name, digest)
            self._bundles[digest] = blob.content
        return self._bundles[digest]

    @cached_property
    def _key(self) -> StoreKey:
        return StoreKey(self.blobs, STORE_KEY, self.store_url, wrapping.unwrap)
