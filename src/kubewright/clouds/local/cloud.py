"""The local cloud: a real cluster in Linux namespaces on this machine."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any

from kubewright.addons import volumes
from kubewright.addons.coredns import coredns
from kubewright.addons.rbac import network_policy_access
from kubewright.addons.sources import never_older
from kubewright.clouds.charts import chart_objects, newest_chart_versions
from kubewright.clouds.cloud import SelfManagedCloud
from kubewright.clouds.local import addresses, drivers, host, images, node_binaries, renewal
from kubewright.clouds.local.control import Control
from kubewright.clouds.local.fleet import LocalFleet
from kubewright.clouds.local.home import Home
from kubewright.clouds.local.kept_binaries import refill_cache
from kubewright.clouds.local.load_balancers import service_controller_access
from kubewright.clouds.local.machine_root import RESERVED
from kubewright.clouds.local.machine_spec import CONTROLLERS
from kubewright.clouds.local.mounts import check_directories, mount_problems
from kubewright.clouds.local.status import LocalStatus
from kubewright.directories import data_directory
from kubewright.errors import Problem
from kubewright.graph.plan import Change
from kubewright.graph.resources import Graph, Resource
from kubewright.kube.client import Object
from kubewright.kube.parallel import in_parallel
from kubewright.node.config.etcd import members
from kubewright.node.config.machine import BIN
from kubewright.node.config.render import AGENT_REVISION, with_current_agent
from kubewright.spec.manifest import Manifest
from kubewright.spec.model.roles import Role
from kubewright.store.cluster import BACKUPS
from kubewright.store.status import ClusterStatus


class LocalCloud(SelfManagedCloud):
    @classmethod
    def problems(cls, manifest: Manifest) -> list[Problem]:
        owners = {None: manifest.cluster.file_assets} | {
            name: group.file_assets for name, group in manifest.groups.items()
        }
        return list(mount_problems(manifest)) + [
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
        charts = never_older(newest_chart_versions(manifest, kubernetes), status.versions)
        own = {"agent": AGENT_REVISION, CONTROLLERS: "1"}
        return node_binaries.newest_versions(status.versions) | own | charts

    @classmethod
    def resolve_status(
        cls, manifest: Manifest, status: ClusterStatus, store_url: str
    ) -> ClusterStatus:
        cluster, before = manifest.cluster, LocalStatus.of(status)
        parent = before.clusters_directory or str(data_directory() / "clusters")
        port = cluster.local.api_port or before.api_port
        if not port or any(each.host_port == port for each in cluster.local.ports):
            port = addresses.choose_api_port(manifest.name, cluster, Path(parent))
        if is_new := not before.clusters_directory:
            versions = cls.newest_versions(manifest, status.kubernetes, status)
        else:
            # Anything newer would replace machines, so it is left to an upgrade.
            versions = node_binaries.VERSIONS | {"agent": AGENT_REVISION}
            versions |= newest_chart_versions(manifest, status.kubernetes)
        versions |= with_current_agent(status.versions)
        status = replace(status, versions=versions, endpoint=f"https://127.0.0.1:{port}")
        runs_pods = not _has_workers(manifest) if is_new else before.control_plane_runs_pods
        return LocalStatus(parent, port, runs_pods).merged_into(status)

    def check(self, graph: Graph, changes: Sequence[Change]) -> None:
        check_directories(self.manifest)

    def warnings(self) -> list[str]:
        if _has_workers(self.manifest) or LocalStatus.of(self.status).control_plane_runs_pods:
            return []
        fix = "Its control plane runs no ordinary pods, so add a group with role: Node."
        return [str(self.manifest.problem("has no workers", fix, path=()))]

    def is_running(self) -> bool:
        return bool(self._control.status())

    def stop(self) -> None:
        # Each machine stops its daemons in order, and the workers need the API until then.
        for control_plane in (False, True):
            running = [
                m for m in self.fleet.machines() if m.booted and m.control_plane == control_plane
            ]
            in_parallel(lambda machine: self._control.request("stop", name=machine.name), running)
        self._control.stop()

    def prepare(self) -> None:
        host.require_usable()
        check_directories(self.manifest)
        ours = self._control.status().get("ports", {})
        for port in self._ports:
            if port not in ours and not addresses.is_free(int(port)):
                raise addresses.port_conflict(port, self._ports)
        refill_cache(self._control.home)
        node_binaries.fetch_all(self.status.versions, self.listener)
        images.busybox_archive(self.listener)
        # This fetches the charts, so that a failure comes before any change.
        self.add_ons()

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
                Resource(
                    "Network",
                    name,
                    {
                        "running": True,
                        "ports": self._ports,
                        "registryPort": self.manifest.cluster.local.registry_port,
                    },
                ),
            ],
        )

    def add_ons(self) -> list[Object]:
        has_controllers, binary = CONTROLLERS in self.status.versions, f"{BIN}/coredns"
        # Importing an image of CoreDNS into every node would be a fifth of a start's work.
        dns = coredns(self.manifest.cluster, images.BUSYBOX, binary, on_port_53=has_controllers)
        objects = dns + volumes.storage_class()
        if has_controllers:
            # kind's class is called that.
            objects.append(volumes.named_class("standard"))
            objects += network_policy_access() + service_controller_access()
        return objects + list(chart_objects(self.manifest, self.status.versions, self.listener))

    @cached_property
    def fleet(self) -> LocalFleet:
        # Machines get none of the user's credentials, so a bucket is out of their reach.
        shared = self.store_url.startswith("file://")
        parent = Path(self.store_url.removeprefix("file://")) if shared else self._control.home.path
        versions = with_current_agent(self.status.versions)
        return LocalFleet(
            self.manifest,
            versions,
            self._control,
            parent / BACKUPS,
            self.listener,
            LocalStatus.of(self.status).control_plane_runs_pods,
        )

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
            "renewal": renewal.command(self._control.home),
            "renewalSeconds": renewal.INTERVAL.total_seconds(),
        }


def _has_workers(manifest: Manifest) -> bool:
    return any(each.role is Role.NODE and each.minimum for each in manifest.groups.values())
