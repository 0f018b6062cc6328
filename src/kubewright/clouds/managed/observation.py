"""Observe a managed cluster: whether it is ours, and which pools it has."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeVar

from kubewright.clock import wait_until
from kubewright.clouds.managed.cloud import ManagedCloud
from kubewright.clouds.managed.model import LiveCluster, LivePool, Status
from kubewright.clouds.managed.status import ManagedStatus
from kubewright.errors import KubewrightError

_PATIENCE = 120
_Answer = TypeVar("_Answer")


@dataclass(frozen=True)
class ObservedState:
    cluster: LiveCluster | None = None
    pools: list[LivePool] = field(default_factory=list)
    name_conflict: bool = False
    """Whether a cluster that neither carries our id nor was imported has our name."""

    @property
    def statuses(self) -> dict[str, Status]:
        own = {"the cluster": self.cluster.status} if self.cluster else {}
        return own | {f"pool {each.name}": each.status for each in self.pools}

    @property
    def busy(self) -> str | None:
        return next((f"{what}: {s.busy}" for what, s in self.statuses.items() if s.busy), None)

    @property
    def failures(self) -> list[str]:
        return [f"{what} has failed: {s.failure}" for what, s in self.statuses.items() if s.failure]


def observe(cloud: ManagedCloud, status: ManagedStatus) -> ObservedState:
    def read_once() -> ObservedState:
        known = status.cloud_id
        live = cloud.find(known) or (cloud.find("") if known else None)
        if live and live.id != known and not cloud.carries_our_id(live, status):
            return ObservedState(name_conflict=True)
        return ObservedState(
            live, sorted(cloud.pools(live), key=lambda pool: pool.name) if live else []
        )

    return with_retries(cloud, read_once)


def check_control_plane(cloud: ManagedCloud, observed: ObservedState, message: str = "") -> None:
    """Raise if the control plane has failed, on a cloud that cannot be asked to try again."""
    if observed.cluster and observed.cluster.status.failure and not cloud.keeps_failed_requests:
        raise KubewrightError(
            message or f"On {cloud.title}, {'; '.join(observed.failures)}",
            fix="Correct the cause, and run the command again. If the cluster never came up, run "
            f"`kubewright delete cluster {cloud.manifest.name} --yes` and create it anew.",
        )


def with_retries(cloud: ManagedCloud, read: Callable[[], _Answer]) -> _Answer:
    answers: list[_Answer] = []
    wait_until(
        lambda: answers.append(read()),
        goal=f"{cloud.title} to answer",
        timeout=_PATIENCE,
        clock=cloud.clock,
        interval=cloud.poll_seconds,
        fix="Run the command again.",
    )
    return answers[0]
