"""What the checks work on."""

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass

from kubewright.registry import has_feature
from kubewright.registry.features import Feature
from kubewright.spec.model.cluster import ClusterSpec
from kubewright.spec.model.group import InstanceGroupSpec
from kubewright.spec.model.roles import Role
from kubewright.spec.model.ssh import SSHCredentialSpec
from kubewright.spec.validation.reading import Reading

Group = Reading[InstanceGroupSpec]


@dataclass(frozen=True)
class Draft:
    """A cluster's documents, each read as far as it can be."""

    cluster: Reading[ClusterSpec]
    groups: dict[str, Group]
    credentials: dict[str, Reading[SSHCredentialSpec]]
    complete: bool
    """False if a document was left out for a fault. It may have been any group."""

    @property
    def runs_own_control_plane(self) -> bool:
        """Whether the cloud is self-managed. It is True while the cloud is not known."""
        known = self.cluster.is_valid("spec", "cloudProvider")
        return not known or not has_feature(self.cluster.spec.cloud_provider, Feature.MANAGED)

    def with_role(self, role: Role) -> dict[str, Group]:
        return {
            name: group
            for name, group in self.groups.items()
            if group.is_valid("spec", "role") and group.spec.role is role
        }

    def machines(self, role: Role) -> int | None:
        """Return the most machines that the role may have, or None if faults hide the number."""
        groups = self.with_role(role).values()
        roles_known = all(group.is_valid("spec", "role") for group in self.groups.values())
        if self.complete and roles_known and all(map(sized, groups)):
            return sum(group.spec.maximum for group in groups)
        return None


def sized(group: Group) -> bool:
    return all(group.is_valid("spec", key) for key in ("minSize", "maxSize", "hosts"))


def repeats(items: Iterable[tuple[int, Hashable]]) -> Iterator[int]:
    """Return the index of each (index, value) whose value has come before."""
    seen = set()
    for index, value in items:
        if value in seen:
            yield index
        seen.add(value)
