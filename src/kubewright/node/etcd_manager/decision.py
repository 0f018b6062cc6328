"""Decide what an etcd member starts from, and whether the data on its disk is kept."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, auto

from kubewright.store.backups import EtcdSettings


class Start(Enum):
    ON_ITS_DATA = auto()
    """The data is kept. In every other case, any data is first moved aside."""
    BOOTSTRAP = auto()
    """It forms a new, empty cluster with the other initial members."""
    FROM_BACKUP = auto()
    AS_LEARNER = auto()
    """It joins a cluster that has a quorum, and copies the data from there."""
    REFUSE = auto()
    """The spec no longer has this member."""


@dataclass(frozen=True)
class DiskState:
    has_data: bool
    superseded: bool = False
    """Whether a later restore has replaced the data's epoch."""
    was_removed: bool = False
    """Whether the other members have confirmed that this one was removed from etcd."""

    @property
    def is_usable(self) -> bool:
        return self.has_data and not self.superseded and not self.was_removed


def decide(member: str, disk: DiskState, settings: EtcdSettings, *, formed: bool) -> Start:
    """Return how the member starts. `formed` says whether the epoch has ever had a quorum."""
    if disk.is_usable:
        return Start.ON_ITS_DATA
    if member not in settings.members:
        return Start.REFUSE
    # Once the epoch has formed, starting without a peer would make a second, empty cluster.
    if formed or member not in settings.initial_members:
        return Start.AS_LEARNER
    return Start.FROM_BACKUP if settings.restore else Start.BOOTSTRAP
