"""Query and change one etcd cluster with etcdctl and etcdutl."""

from __future__ import annotations

import json
import re
import subprocess
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kubewright.errors import TemporaryError
from kubewright.node.config.machine import BIN, CLIENT_PORTS, PEER_PORTS, PKI, peer_host

LONGEST = 3600
"""The seconds allowed for a command whose time grows with the database."""

_RUN = Path("/run")
_USUAL_BUMP = 10**9
_SUFFIX = peer_host("")
# etcd 3.5 moved the commands that work on files to a second binary.
_UTILITY = Path(BIN, "etcdutl")


@dataclass(frozen=True)
class Member:
    name: str
    id: int
    learner: bool
    started: bool


@dataclass(frozen=True)
class Etcd:
    name: str

    @property
    def started_marker(self) -> Path:
        """A file that exists once this etcd has been started since the machine booted."""
        return _RUN / f"kubewright-{self.name}"

    def client_url(self, member: str) -> str:
        return f"https://{peer_host(member)}:{CLIENT_PORTS[self.name]}"

    def peer_url(self, member: str) -> str:
        return f"https://{peer_host(member)}:{PEER_PORTS[self.name]}"

    def call(self, member: str, *arguments: str, timeout: float = 5) -> str:
        return _run(
            f"{BIN}/etcdctl",
            f"--endpoints={self.client_url(member)}",
            f"--cacert={PKI}/etcd/ca.crt",
            f"--cert={PKI}/etcd/peer.crt",
            f"--key={PKI}/etcd/peer.key",
            f"--command-timeout={timeout}s",
            "--write-out=json",
            *arguments,
        )

    def members(self, through: str) -> list[Member]:
        # A member has no name until it has started, but always its peer address.
        return [
            Member(
                each["peerURLs"][0].removeprefix("https://").rpartition(f"{_SUFFIX}:")[0],
                each["ID"],
                each.get("isLearner", False),
                bool(each.get("clientURLs")),
            )
            for each in json.loads(self.call(through, "member", "list", timeout=2))["members"]
        ]

    def status(self, member: str) -> dict[str, Any]:
        """Return the member's endpoint status, which is empty if it does not answer."""
        with suppress(TemporaryError):
            return dict(json.loads(self.call(member, "endpoint", "status", timeout=2))[0]["Status"])
        return {}

    def quota(self, member: str) -> int:
        """Return the quota in bytes that a member runs with. Before 3.6, only metrics have it."""
        from kubewright.kube.client import Client, tls_context

        pems = (Path(PKI, "etcd", name).read_text() for name in ("ca.crt", "peer.crt", "peer.key"))
        metrics = Client(self.client_url(member), tls_context(*pems)).metrics()
        if not (found := re.search(r"^etcd_server_quota_backend_bytes (\S+)", metrics, re.M)):
            raise TemporaryError(f"etcd member {member} does not report its quota")
        return int(float(found[1]))

    def is_healthy(self, member: str) -> bool:
        """Return whether the member can serve a read that needs the quorum's agreement."""
        with suppress(TemporaryError):
            self.call(member, "get", "health", timeout=2)
            return True
        return False

    def healthy(self, members: Iterable[str]) -> list[str]:
        with ThreadPoolExecutor(8) as pool:
            names = list(members)
            return [
                name for name, ok in zip(names, pool.map(self.is_healthy, names), strict=True) if ok
            ]

    def leads(self, member: str) -> bool:
        status = self.status(member)
        return bool(status) and status.get("leader") == status["header"]["member_id"]


def check_snapshot(file: Path) -> None:
    _run(str(_UTILITY) if _UTILITY.exists() else f"{BIN}/etcdctl", "snapshot", "status", str(file))


def restore_snapshot(file: Path, revision: int, *flags: str) -> None:
    """Restore at `revision`, so that clients see that their own is gone, and list again.

    etcd 3.4 cannot change the revision.
    """
    if _UTILITY.exists():
        status = _run(str(_UTILITY), "snapshot", "status", "--write-out=json", str(file))
        ahead = revision - json.loads(status)["revision"]
        bump = (f"--bump-revision={ahead if ahead > 0 else _USUAL_BUMP}", "--mark-compacted")
        _run(str(_UTILITY), "snapshot", "restore", str(file), *bump, *flags)
    else:
        _run(f"{BIN}/etcdctl", "snapshot", "restore", str(file), *flags)


def _run(*command: str) -> str:
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if done.returncode:
        last = "".join(done.stderr.strip().splitlines()[-1:])
        raise TemporaryError(f"etcd: {last.removeprefix('Error: ')}")
    return done.stdout
