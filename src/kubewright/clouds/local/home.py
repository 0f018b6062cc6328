"""A local cluster's directory, which holds all that the cluster has on this host."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from kubewright.clouds.local.runtime import names


@dataclass(frozen=True)
class Home:
    path: Path

    @classmethod
    def of(cls, parent: str, name: str, cluster_id: str) -> Home:
        """Return a cluster's directory.

        The id keeps apart clusters of one name in different stores.
        """
        return cls(Path(parent, f"{name[:40]}-{cluster_id[:8]}"))

    @property
    def disks(self) -> Path:
        return self.path / "disks"

    @property
    def machines(self) -> Path:
        return self.path / "machines"

    @property
    def images(self) -> Path:
        return self.path / "images"

    @property
    def volumes(self) -> Path:
        return self.path / "volumes"

    @property
    def shared(self) -> Path:
        """Where the supervisor listens for the control plane's service controller."""
        return self.path / names.SHARED

    @property
    def binaries(self) -> Path:
        """The cluster's own links to what it uses of the cache."""
        return self.path / "binaries"

    @property
    def hosts(self) -> Path:
        """Every machine's /etc/hosts."""
        return self.path / "hosts"

    @property
    def ports(self) -> Path:
        """The host's ports that the cluster was last given, whether it runs or not."""
        return self.path / "ports.json"

    @property
    def signers(self) -> Path:
        """The CAs with which the supervisor has certificates renewed."""
        return self.path / "signers.json"

    @property
    def counters(self) -> Path:
        """The number of each group's newest machine."""
        return self.path / "counters.json"
