"""The operator's side of the requests that a control-plane machine's etcd manager answers."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class MemberStatus:
    name: str
    learner: bool
    healthy: bool
    leader: bool


@dataclass(frozen=True)
class SpaceUsage:
    used: int
    quota: int


@dataclass(frozen=True)
class EtcdManagerClient:
    """Each method is the function of its name in `requests`, and may raise TemporaryError."""

    send: Callable[..., Any]
    """Takes a request's name and its arguments, and returns the decoded answer."""

    def members(self) -> dict[str, list[MemberStatus]]:
        return {
            etcd: [MemberStatus(m["name"], m["learner"], m["healthy"], m["leader"]) for m in listed]
            for etcd, listed in self.send("members").items()
        }

    def unhealthy(self) -> dict[str, str]:
        return dict(self.send("unhealthy"))

    def space(self) -> dict[str, SpaceUsage]:
        return {etcd: SpaceUsage(s["used"], s["quota"]) for etcd, s in self.send("space").items()}

    def leave(self) -> None:
        self.send("leave")

    def remove_member(self, member: str) -> None:
        self.send("remove_member", member=member)

    def backup(self, reason: str) -> str:
        return str(self.send("backup", reason=reason))
