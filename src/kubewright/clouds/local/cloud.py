"""The local cloud: a real cluster in Linux namespaces on this machine."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any

from kubewright.addons.coredns import coredns
from kubewright.clouds.cloud import SelfManagedCloud
from kubewright.clouds.local import addresses, drivers, host, images, node_binaries, storage
from kubewright.clouds.local.control import Control
from kubewright.clouds.local.fleet import LocalFleet
from kubewright.clouds.local.home import Home
from kubewright.clouds.local.machine_root import RESERVED
from kubewright.clouds.local.status import LocalStatus
from kubewright.directories import data_directory
from kubewright.errors import Problem
from kubewright.graph.resources import Graph, Resource
from kubewright.kube.client import Object
from kubewright.node.config.etcd import members
from kubewright.node.config.machine import BIN
from kubewright.node.config.render import AGENT_REVISION, with_current_agent
from kubewright.spec.manifest import Manifest
from kubewright.store.cluster import BACKUPS
from kubewright.store.status import ClusterStatus


class LocalCloud(SelfManagedCloud):
    @classmethod
    def problems(cls, manifest: Manifest) -> list[Problem]:
        owners = {None: manifest.cluster.file_assets} | {
            name: group.file_assets for name, group in manifest.groups.items()
        }
        return [
            manifest.problem(
                f"{place} cannot be written to on the local cloud's nodes",
                "Choose another path, under /etc, /srv or /var for example.",
                path=("spec", "fileAssets", index, "path"),
                group=owner,
            )
            for owner, assets in owners.items()
            for index, asset in enumerate(assets)
            for place in RESERVED
            if PurePosixPath(asset.path).is_relative_to(place)
        ]

    @classmethod
    def newest_versions(
        cls, manifest: Manifest, kubernetes: str, status: ClusterStatus
    ) -> dict[str, str]:
        return {**node_binaries.VERSIONS, "agent": AGENT_REVISION}

    @classmethod
    def resolve_status(
        cls, manifest: Manifest, status: ClusterStatus, store_url: str
    ) -> ClusterStatus:
        cluster, before = manifest.cluster, LocalStatus.of(status)
        parent = before.clusters_directory or str(data_directory() / "clusters")
        port = cluster.local.api_port or before.api_port
        if not port or any(each.host_port == port for each in cluster.local.ports):
            port = addresses.choose_api_port(manifest.name, cluster, Path(parent))
        versions = cls.newest_versions(manifest, status.kubernetes, status)
        versions |= with_current_agent(status.versions)
        status = replace(status, versions=versions, endpoint=f"https://127.0.0.1:{port}")
        return LocalStatus(parent, port).merged_into(status)

    def prepare(self) -> None:
        host.require_usable()
        ours = self._control.status().get("ports", {})
        for port in self._ports:
            if port not in ours and not addresses.is_free(int(port)):
                raise addresses.port_conflict(port, self._ports)
        node_binaries.fetch_all(self.status.versions, self.listener)
        images.busybox_archive(self.listener)

    def graph(self) -> Graph:
        name, control = self.manifest.name, self._control
        return Graph(
            [
                drivers.Directory(name, control),
                drivers.Disk(control.home),
                drivers.Network(name, control, self._supervisor_settings, self.listener),
            ],
            [
                Resource("Folder", name, {"in": str(control.home.path.parent)}),
                *(Resource("Disk", member, {}) for member in members(self.manifest)),
                Resource("Network", name, {"running": True, "ports": self._ports}),
            ],
        )

    def add_ons(self) -> list[Object]:
        # Importing an image of CoreDNS into every node would be a fifth of a start's work.
        dns = coredns(self.manifest.cluster, images.BUSYBOX, node_binary=f"{BIN}/coredns")
        return dns + storage.storage_class()

    @cached_property
    def fleet(self) -> LocalFleet:
        # Machines get none of the user's credentials, so a bucket is out of their reach.
        shared = self.store_url.startswith("file://")
        parent = Path(self.store_url.removeprefix("file://")) if shared else self._control.home.path
        versions = with_current_agent(self.status.versions)
        return LocalFleet(self.manifest, versions, self._control, parent / BACKUPS, self.listener)

    @cached_property
    def _control(self) -> Control:
        parent = LocalStatus.of(self.status).clusters_directory
        return Control(Home.of(parent, self.manifest.name, self.cluster_id), self.clock)

    @property
    def _ports(self) -> addresses.Ports:
        return addresses.desired_ports(
            self.manifest.cluster, str(LocalStatus.of(self.status).api_port)
        )

    def _supervisor_settings(self) -> dict[str, Any]:
        cluster = self.manifest.cluster
        found = node_binaries.network_binaries(self.listener)
        return {
            "name": f"kubewright-{self._control.home.path.name}",
            "ip": str(found["ip"]),
            "pasta": str(found["pasta"]),
            "gateway": str(addresses.gateway(cluster)),
            "innerRanges": [cluster.pod_cidr, cluster.service_cluster_ip_range],
        }
