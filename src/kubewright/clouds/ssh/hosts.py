"""Look at all of a cluster's hosts at once: those in the spec, and those that the store recalls."""

from __future__ import annotations

import shlex
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from kubewright.clouds.ssh.agent.layout import (
    BOOTED,
    IDENTITY,
    INSTALLED,
    STATUS,
    SYNCED,
    Identity,
    Installed,
    JsonRecord,
    Status,
)
from kubewright.clouds.ssh.connection import Connection, ScriptFailed, connect
from kubewright.clouds.ssh.inventory import HostRecord, InventoryFile
from kubewright.clouds.ssh.login import Login, LoginFailed, Unreachable, plain_key
from kubewright.errors import KubewrightError, TemporaryError
from kubewright.node.config.machine import AGENT, PKI
from kubewright.pki.certificates import expiry
from kubewright.spec.manifest import Manifest
from kubewright.spec.model.ssh_hosts import Host

_CERTIFICATE = f"{PKI}/kubelet.crt"
_HOSTNAME, _UPTIME = "/proc/sys/kernel/hostname", "/proc/uptime"
_FILES = (IDENTITY, INSTALLED, SYNCED, BOOTED, STATUS, _CERTIFICATE, _HOSTNAME, _UPTIME)
# One process on the host, since every poll of a roll asks this.
_SURVEY = f"grep -sH '' {' '.join(_FILES)}"
_AT_ONCE = 64
FRESH, RECENT = 0.15, 5.0
"""How many seconds old an answer may be: for a poll, and for the parts of one plan."""
_SILENT_AFTER = 60
_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
_Record = TypeVar("_Record", bound=JsonRecord)


def on_each(work: Callable[[_Item], _Result], items: Iterable[_Item]) -> list[_Result]:
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        return list(pool.map(work, items))


@dataclass(frozen=True)
class SeenHost:
    """What the spec, the store and the machine at that address each say of one host."""

    name: str
    entry: Host | None
    group: str
    record: HostRecord | None
    login: Login
    connection: Connection | None = None
    error: LoginFailed | None = None
    files: Mapping[str, str] = field(default_factory=dict)

    @cached_property
    def identity(self) -> Identity | None:
        return self._read(Identity, IDENTITY)

    @property
    def is_ours(self) -> bool:
        """Whether the machine is the very one that the store has under this name."""
        return bool(self.record and self.identity and self.identity.id == self.record.id)

    @property
    def is_new(self) -> bool:
        """Whether the spec names a machine that no cluster has, and that may take this name."""
        if not self.entry or not self.connection or IDENTITY in self.files:
            return False
        # Another hostKey is the user's word that another machine is meant.
        return not self.record or not self.record.digest or self.login.key != self.record.login.key

    @property
    def installed(self) -> Installed | None:
        return self._read(Installed, INSTALLED) if self.is_ours else None

    @property
    def is_lost(self) -> bool:
        """Whether it was installed, and no machine answers as that host."""
        return bool(self.record and self.record.digest) and not self.is_ours and not self.is_new

    @property
    def why_lost(self) -> str:
        return f"it {self.error.message}" if self.error else "another machine has its address"

    @property
    def hostname(self) -> str:
        return self.files.get(_HOSTNAME, "").strip()

    @property
    def synced(self) -> list[str]:
        return self.files.get(SYNCED, "").split()

    @property
    def booted(self) -> datetime | None:
        times = self.files.get(BOOTED, "").split()
        return datetime.fromtimestamp(float(times[0]), UTC) if times else None

    @property
    def status(self) -> Status | None:
        """What the agent reports, unless it has been silent for long."""
        found = self._read(Status, STATUS)
        return found if found and self._seconds_since(found.uptime) < _SILENT_AFTER else None

    @property
    def is_silent(self) -> bool:
        times = self.files.get(BOOTED, "").split()
        is_overdue = bool(times) and self._seconds_since(float(times[1])) > _SILENT_AFTER
        return is_overdue and not self.status

    @property
    def expires(self) -> datetime | None:
        try:
            return expiry(self.files[_CERTIFICATE])
        except (KeyError, ValueError):
            return None

    def run(self, script: str, content: bytes | Path = b"") -> bytes:
        """Run a script as root, on this host and on no other machine."""
        if not self.is_ours:
            raise TemporaryError(f"The host {self.name} cannot be reached: {self.why_lost}.")
        return self.run_unchecked(script, content)

    def run_unchecked(self, script: str, content: bytes | Path = b"") -> bytes:
        assert self.connection
        try:
            return self.connection.run(script, content)
        except Unreachable as error:
            raise TemporaryError(f"The host {self.name} {error.message}.", fix=error.fix) from None
        except ScriptFailed as error:
            raise ScriptFailed(f"On the host {self.name}: {error.message}") from None

    def run_agent(self, *words: str, content: bytes = b"") -> bytes:
        return self.run(shlex.join([*AGENT, *words]), content)

    def _seconds_since(self, uptime: float) -> float:
        return float(self.files[_UPTIME].split()[0]) - uptime

    def _read(self, kind: type[_Record], path: str) -> _Record | None:
        try:
            return kind.from_json(self.files[path])
        except (KeyError, ValueError, TypeError):
            return None


@dataclass(frozen=True)
class Hosts:
    manifest: Manifest
    inventory: InventoryFile

    def all(self, max_age: float = FRESH) -> list[SeenHost]:
        names = self.manifest.host_groups.keys() | self.inventory.read().hosts.keys()
        return self.some(sorted(names), max_age)

    def some(self, names: Iterable[str], max_age: float = FRESH) -> list[SeenHost]:
        return on_each(lambda name: self.one(name, max_age), names)

    def has(self, name: str) -> bool:
        return name in self._groups or name in self.inventory.read().hosts

    def one(self, name: str, max_age: float = FRESH) -> SeenHost:
        record, group = self.inventory.read().hosts.get(name), self._groups.get(name)
        if group:
            entry = self.manifest.groups[group].hosts[name]
            known = SeenHost(name, entry, group, record, self._login(entry, record))
        elif record:
            known = SeenHost(name, None, record.group, record, record.login)
        else:
            raise KubewrightError(f"The cluster {self.manifest.name} has no host {name}.")
        try:
            connection, answer = _survey(known.login, max_age)
        except LoginFailed as error:
            return replace(known, error=error)
        files: dict[str, str] = {}
        for line in answer.splitlines():
            path, _, text = line.partition(":")
            files[path] = f"{files.get(path, '')}{text}\n"
        return replace(known, connection=connection, files=files)

    @cached_property
    def _groups(self) -> dict[str, str]:
        return self.manifest.host_groups

    def _login(self, entry: Host, record: HostRecord | None) -> Login:
        shared = self.manifest.cluster.ssh
        pinned = record.login.key if record else ""
        key = plain_key(entry.host_key) if entry.host_key else pinned
        return Login(entry.address, entry.user or shared.user, entry.port or shared.port, key)


def _survey(login: Login, max_age: float) -> tuple[Connection, str]:
    connection = connect(login)
    try:
        return connection, connection.query(_SURVEY, max_age)
    except Unreachable:
        # It was open, and the host may have rebooted since.
        connection = connect(login)
        return connection, connection.query(_SURVEY)
