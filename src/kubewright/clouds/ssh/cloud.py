"""The ssh cloud's implementation of `SelfManagedCloud`."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from functools import cached_property

from kubewright.addons.sources import never_older
from kubewright.clouds.charts import newest_chart_versions, releases
from kubewright.clouds.cloud import Asset, SelfManagedCloud, Teardown
from kubewright.clouds.ssh import add_ons
from kubewright.clouds.ssh.artifacts import Artifact
from kubewright.clouds.ssh.claims import KIND, Claims, described
from kubewright.clouds.ssh.fleet import SshFleet
from kubewright.clouds.ssh.hosts import RECENT, Hosts, SeenHost
from kubewright.clouds.ssh.inventory import InventoryFile
from kubewright.clouds.ssh.login import Login
from kubewright.clouds.ssh.peers import PeerLists
from kubewright.clouds.ssh.preflight import Preflight
from kubewright.clouds.ssh.published import BUNDLE, Published
from kubewright.clouds.ssh.status import SshStatus
from kubewright.clouds.ssh.transfer import Holdings
from kubewright.clouds.ssh.tunnel import open_tunnel
from kubewright.errors import Problem
from kubewright.graph.plan import Change
from kubewright.graph.resources import Graph, Resource
from kubewright.kube.client import Object
from kubewright.kube.parallel import in_parallel
from kubewright.node.agent.downloads import ARCHITECTURES, mirrored_chart
from kubewright.node.config.etcd import members
from kubewright.node.config.machine import API_PORT
from kubewright.node.config.render import AGENT_REVISION
from kubewright.node.host import checks as node_checks
from kubewright.node.host.machine_config import HOST_VERSIONS
from kubewright.node.host.publishing import with_bundle
from kubewright.spec.manifest import Manifest
from kubewright.spec.model.roles import Role
from kubewright.store.status import ClusterStatus


class SshCloud(SelfManagedCloud):
    @classmethod
    def problems(cls, manifest: Manifest) -> list[Problem]:
        return list(node_checks.problems(manifest))

    @classmethod
    def newest_versions(
        cls, manifest: Manifest, kubernetes: str, status: ClusterStatus
    ) -> dict[str, str]:
        charts = never_older(newest_chart_versions(manifest, kubernetes), status.versions)
        return HOST_VERSIONS | charts | {"agent": AGENT_REVISION, "agentBundle": BUNDLE.digest}

    @classmethod
    def resolve_status(
        cls, manifest: Manifest, status: ClusterStatus, store_url: str
    ) -> ClusterStatus:
        known, is_new = SshStatus.of(status), status.endpoint is None
        versions = cls.newest_versions(manifest, status.kubernetes, status)
        status = status.with_versions(versions | with_bundle(status.versions, BUNDLE))
        if is_new:
            workers = (each for each in manifest.groups.values() if each.role is Role.NODE)
            known = replace(known, control_plane_runs_pods=not any(each.hosts for each in workers))
        source, endpoint = _endpoint(manifest, known.endpoint_source, status.endpoint)
        return replace(known, endpoint_source=source).merged_into(
            replace(status, endpoint=endpoint)
        )

    def prepare(self) -> None:
        hosts = self._checked_hosts()
        configs = self._published.configs
        self._download(
            artifact
            for host in self._outdated(hosts)
            for artifact in Holdings.of(host).lacking(
                self._published.artifacts_for(host, configs[host.group])
            )
        )
        # This fetches the charts, so that a failure comes before any change.
        self.add_ons()

    def check(self, graph: Graph, changes: Sequence[Change]) -> None:
        self._checked_hosts()

    def warnings(self) -> list[str]:
        found = [
            f"The host {host.name} is removed without a reset: {host.why_lost}."
            for host in self._hosts.all(RECENT)
            if host.is_lost and not host.entry
        ]
        has_workers = len(self.manifest.host_groups) > len(members(self.manifest))
        if not has_workers and not SshStatus.of(self.status).control_plane_runs_pods:
            fix = "Its control plane runs no ordinary pods, so add a group with role: Node."
            found.append(str(self.manifest.problem("has no workers", fix, path=())))
        return found

    def publish(self) -> None:
        self._published.publish()

    def graph(self) -> Graph:
        resources = [
            Resource(KIND, host.name, described(host, as_recorded=False), host.group)
            for host in self._hosts.all(RECENT)
            if host.entry
        ]
        resources.append(Resource(PeerLists.kind, self.manifest.name, {"outdatedOn": []}))
        drivers = [Claims(self._hosts, self.cluster_id, self.listener), PeerLists(self._hosts)]
        return Graph(drivers, resources)

    def teardown(self, retained: Collection[str]) -> Teardown:
        lost = tuple(
            f"The host {host.name} cannot be reset: {host.why_lost}."
            for host in self._hosts.all(RECENT)
            if host.is_lost and (host.error or host.identity)
        )
        claims = Claims(self._hosts, self.cluster_id, self.listener, is_teardown=True)
        return Teardown(Graph([claims], ()), kept_notes=lost)

    def holds_etcd(self, change: Change, member: str) -> bool:
        return (change.kind, change.name) == (KIND, member)

    @property
    def has_pod_network(self) -> bool:
        return self.manifest.cluster.pod_network != "cni"

    def add_ons(self) -> list[Object]:
        removed = dict(self._hosts.inventory.read().removed)
        for host in self._hosts.some(self._hosts.inventory.read().hosts, RECENT):
            is_leaving = host.is_lost and not host.entry
            if host.record and host.record.digest and (is_leaving or host.is_new):
                removed[host.record.id] = host.name
        return add_ons.objects(self.manifest, self.status.versions, removed, self.listener)

    def tunnel(self) -> str:
        return open_tunnel(self.cluster_id, self._hosts, self.endpoint(), self.listener)

    def fetch(self, architectures: Collection[str]) -> None:
        self._download(self._artifacts(architectures))
        add_ons.objects(self.manifest, self.status.versions, {}, self.listener)

    def assets(self) -> list[Asset]:
        found = {each for one in self._artifacts(ARCHITECTURES.values()) for each in one.assets}
        mirror = self.manifest.cluster.assets.file_repository
        for release in releases(self.manifest, self.status.versions).values():
            chart, version = release["chart"], release["version"]
            reference = f"{release['repository']}/{chart}:{version}"
            found.add(
                Asset(reference, mirrored_chart(chart, version, mirror) if mirror else reference)
            )
        return sorted(found, key=lambda each: each.canonical)

    @cached_property
    def fleet(self) -> SshFleet:
        return SshFleet(self._hosts, self._published, self.listener, self.clock)

    @cached_property
    def _published(self) -> Published:
        status = self.status.with_versions(with_bundle(self.status.versions, BUNDLE))
        return Published(self.manifest, status, self.store_url)

    @cached_property
    def _hosts(self) -> Hosts:
        return Hosts(self.manifest, InventoryFile(self._published.blobs, self.store_url))

    def _checked_hosts(self) -> list[SeenHost]:
        hosts = self._hosts.all(RECENT)
        outdated = {each.name for each in self._outdated(hosts)}
        Preflight(self.manifest, self.cluster_id, self.status.kubernetes, hosts, outdated).check()
        return hosts

    def _outdated(self, hosts: Iterable[SeenHost]) -> list[SeenHost]:
        """Return the spec's hosts that do not run their group's configuration."""
        configs = self._published.configs
        return [
            host
            for host in hosts
            if host.entry
            and (not host.installed or host.installed.digest != configs[host.group].digest)
        ]

    def _artifacts(self, architectures: Collection[str]) -> list[Artifact]:
        # Only a host knows how old its C library is.
        return [
            artifact
            for machine, architecture in ARCHITECTURES.items()
            if architecture in architectures
            for config in self._published.configs.values()
            for old_glibc in (False, True)
            for artifact in self._published.artifacts(config, machine, old_glibc=old_glibc)
        ]

    def _download(self, artifacts: Iterable[Artifact]) -> None:
        by_name = {each.name: each for each in artifacts}
        in_parallel(lambda artifact: artifact.archive(self.listener), by_name.values())


def _endpoint(manifest: Manifest, source: str, stored: str | None) -> tuple[str, str]:
    """Return the spec's address for the API, and its URL. It moves only if it must."""
    spec = manifest.cluster
    if spec.master_public_name:
        return spec.master_public_name, f"https://{spec.master_public_name}:{API_PORT}"
    entries = [manifest.groups[group].hosts[name] for name, group in members(manifest).items()]
    if stored and source in (each.address for each in entries):
        return source, stored
    logins = [
        Login(each.address, each.user or spec.ssh.user, each.port or spec.ssh.port)
        for each in entries
    ]
    login = min(logins, key=lambda each: each.is_proxied)
    host = f"[{login.hostname}]" if ":" in login.hostname else login.hostname
    return login.address, f"https://{host}:{API_PORT}"
