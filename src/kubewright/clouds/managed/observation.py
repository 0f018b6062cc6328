"""Observe a managed cluster: whether it is ours, and which pools it has."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import TypeVar

from kubewright.clock import wait_until
from kubewright.clouds.managed.cloud import ManagedCloud
from kubewright.clouds.managed.model import LiveCluster, LivePool, Settings, Status
from kubewright.clouds.managed.overrides import Overrides
from kubewright.clouds.managed.status import ManagedStatus
from kubewright.errors import KubewrightError

_PATIENCE = 120
_Answer = TypeVar("_Answer")
_Live = TypeVar("_Live", LiveCluster, LivePool)


@dataclass(frozen=True)
class ObservedState:
    cluster: LiveCluster | None = None
    pools: list[LivePool] = field(default_factory=list)
    name_conflict: bool = False
    """Whether a cluster that neither carries our id nor was imported has our name."""
    foreign: frozenset[str] = frozenset()
    """The pools that are of no group. They neither fail nor delay anything."""

    @property
    def statuses(self) -> dict[str, Status]:
        own = {"the cluster": self.cluster.status} if self.cluster else {}
        return own | {
            f"pool {each.name}": each.status for each in self.pools if each.name not in self.foreign
        }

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
        if live is None:
            return ObservedState()
        pools = sorted(cloud.pools(live), key=lambda pool: pool.name)
        return ObservedState(
            _with_overrides(live, cloud.cluster_overrides, cloud.desired),
            [_with_overrides(p, cloud.pool_overrides, cloud.desired_of(p)) for p in pools],
            foreign=frozenset(pool.name for pool in pools if cloud.group_of(pool) is None),
        )

    return with_retries(cloud, read_once)


def _with_overrides(live: _Live, overrides: Overrides, desired: Settings) -> _Live:
    return replace(live, settings=live.settings | overrides.observed(live.as_request, desired))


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
