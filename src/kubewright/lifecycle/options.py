"""The options of a plan, an apply and a roll. Times are in seconds."""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace

from kubewright.clouds.fleet import Machine
from kubewright.graph.plan import Change, Plan
from kubewright.registry import has_feature
from kubewright.registry.features import Feature

TIMEOUT = 900
DRAIN_TIMEOUT = 900


def check_names(**collections: Collection[str] | None) -> None:
    """Refuse a string in place of a collection, in which `nodes-1` would match `nodes-10`."""
    for field, names in collections.items():
        if isinstance(names, str):
            raise TypeError(f"{field} takes a collection of names. Write {field}=[{names!r}].")


@dataclass(frozen=True)
class RollOptions:
    groups: Collection[str] | None = None
    """The instance groups to change, or None for all."""
    machines: Collection[str] | None = None
    """The machines that may be replaced, or None for all."""
    force: bool = False
    """Whether to replace machines that are up to date too."""
    cloud_only: bool = False
    """Neither drain nor wait for nodes. etcd's quorum is still kept."""
    timeout: float = TIMEOUT
    drain_timeout: float = DRAIN_TIMEOUT
    control_plane_interval: float = 0
    node_interval: float = 0
    post_drain_delay: float = 0
    validate_count: int = 1
    fail_on_drain_error: bool = True
    fail_on_validate_error: bool = True
    confirm: Callable[[Machine], bool] | None = None

    def __post_init__(self) -> None:
        check_names(groups=self.groups, machines=self.machines)

    def covers(self, group: str) -> bool:
        return self.groups is None or group in self.groups

    def leaves(self, change: Change) -> bool:
        """Return whether the change is to a group that is not among `groups`."""
        group = change.name if change.kind == "Machines" else change.group
        return bool(group) and not self.covers(group)

    def selects(self, machine: Machine) -> bool:
        named = self.machines is None or machine.name in self.machines
        return named and self.covers(machine.group)


@dataclass(frozen=True)
class ApplyOptions:
    """How far an apply goes. A plan takes the same options, and so shows that very apply."""

    replace_machines: bool = True
    """False leaves outdated machines in place, as `update cluster` does."""
    wait: bool = True
    """False returns once the resources exist, on a cloud that launches machines by itself."""
    cloud_only: bool = False
    """Neither replace machines nor wait. On a managed cloud, also skip drains and services."""
    take_over: bool = False
    """Whether to change resources that were written as Terraform code, and own them from now on."""
    allow_data_loss: Collection[str] = ()
    """The objects whose data may be destroyed, by the names that the plan gives them."""
    roll: RollOptions = RollOptions()
    read_only: bool = False
    """For a plan: read no key and no secret, and send the cluster nothing but GET."""

    def __post_init__(self) -> None:
        check_names(allow_data_loss=self.allow_data_loss)

    @property
    def replaces_machines(self) -> bool:
        return self.replace_machines and not self.cloud_only

    @property
    def effective_roll(self) -> RollOptions:
        """The roll's options, which select no machine if none is to be replaced."""
        return self.roll if self.replaces_machines else replace(self.roll, machines=())

    def stops_at_resources(self, cloud: str) -> bool:
        """Return whether the apply only changes cloud resources, and leaves machines to launch."""
        waits = self.wait and not self.cloud_only
        return not waits and has_feature(cloud, Feature.UNATTENDED_LAUNCH)

    def defers(self, change: Change, cloud: str) -> bool:
        """Return whether the apply leaves this change to a later roll or apply."""
        if self.roll.leaves(change):
            return True
        if change.replaces_machines:
            return not self.replaces_machines
        if change.service or change.kind == "Node":
            return self.stops_at_resources(cloud) or self.roll.cloud_only
        return self.stops_at_resources(cloud) and change.kind in ("Machines", "Certificates")


@dataclass(frozen=True)
class ApplyResult:
    plan: Plan
    """The plan that was made under the lock, and carried out but for its `deferred` changes."""
    ready: bool
    """Whether the cluster can be used at once."""
