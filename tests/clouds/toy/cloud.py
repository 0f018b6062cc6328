"""The toy cloud: its status, its resources and its fleet."""

import os
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from kubewright.addons.coredns import coredns
from kubewright.clouds.cloud import SelfManagedCloud
from kubewright.graph.resources import Graph, Resource
from kubewright.node.config.etcd import members
from kubewright.node.config.render import AGENT_REVISION
from kubewright.node.host.machine_config import HOST_VERSIONS
from kubewright.store.status import CloudStatus
from kubewright.store.status_fields import stored

from .drivers import Disks, Groups
from .fleet import ToyFleet


@dataclass(frozen=True)
class ToyStatus(CloudStatus):
    site: str = stored("site")
    """The directory that stands for the cloud."""


class ToyCloud(SelfManagedCloud):
    @classmethod
    def newest_versions(cls, manifest, kubernetes, status):
        return {**HOST_VERSIONS, "agent": AGENT_REVISION}

    @classmethod
    def resolve_status(cls, manifest, status, store_url):
        versions = cls.newest_versions(manifest, status.kubernetes, status) | status.versions
        status = replace(status, versions=versions, endpoint="https://127.0.0.1:1")
        return ToyStatus(ToyStatus.of(status).site or os.environ["TOY_SITE"]).merged_into(status)

    def graph(self):
        groups_by_member = members(self.manifest)
        resources = [Resource("Disk", member, {}) for member in groups_by_member]
        for name, group in self.manifest.groups.items():
            own = [member for member, holder in groups_by_member.items() if holder == name]
            resources.append(Resource("Group", name, {"size": group.minimum, "members": own}))
        return Graph([Disks(self._directory), Groups(self._directory, self.fleet)], resources)

    def add_ons(self):
        image = f"registry.k8s.io/coredns/coredns:v{self.status.versions['coredns']}"
        return coredns(self.manifest.cluster, image)

    @cached_property
    def fleet(self):
        backups_url = f"{self.store_url}/backups"
        return ToyFleet(self.manifest, self.status.versions, self._directory, backups_url)

    @property
    def _directory(self):
        return Path(ToyStatus.of(self.status).site, self.cluster_id or "new")
