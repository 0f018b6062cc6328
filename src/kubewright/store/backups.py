"""A cluster's directory of backups, which its control-plane machines write to as well.

control/settings.json            what the machines are to do with etcd
control/newer-epoch.json         left by a machine whose data is newer than the settings know
control/formed-EPOCH             left by a machine once etcd has a quorum
CLUSTER/TIME-REASON/backup.json  written last, so that a backup exists whole or not at all
CLUSTER/TIME-REASON/ETCD.N.enc   a snapshot, in parts that fit in memory, gzipped and encrypted
CLUSTER/TIME-REASON/ETCD.N.gz    the same in format 1, unencrypted
"""

from __future__ import annotations

import base64
import gzip
import hashlib
import hmac
import json
import re
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, fields
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from kubewright.errors import KubewrightError
from kubewright.store.blobs import Blobs
from kubewright.store.cipher import decrypt, encrypt

SCHEDULED = "scheduled"
PART_BYTES = 64 * 2**20

_SETTINGS = "control/settings.json"
_NEWER = "control/newer-epoch.json"
_FORMED = "control/formed-"
_INDEX = "backup.json"
_STORED_KEYS = {"initial_members": "founders"}
_ANOTHER = "Choose another from `kubewright backup list`."
_TIME = "%Y%m%dT%H%M%SZ"
# Any other directory is someone's own doing, and is left alone.
_PATH = re.compile(r"[^/]+/\d{8}T\d{6}Z-[^/]+")
_Record = TypeVar("_Record", "EtcdSettings", "Epoch", "Backup")


EncryptionKeys = Mapping[str, str]
"""The cluster's encryption keys in base64, by name, the primary one first."""


class Damaged(KubewrightError):
    """A file of the directory is cut short, or is not what was written."""


@dataclass(frozen=True)
class Epoch:
    """The life of etcd's data from a cluster's creation, or from a restore, to the next restore."""

    id: str
    revision: int
    """The revision that it started at, which is higher with each restore."""


@dataclass(frozen=True)
class EtcdSettings:
    cluster: str
    epoch: str
    """A restore starts a new one. Data of an earlier epoch is set aside."""
    members: list[str]
    initial_members: list[str]
    """The members that may start with no peer, until the epoch has formed."""
    restore: str
    """The backup that the initial members start from, if any."""
    interval: float
    retention_days: int
    encryption_key: str
    """The names of the keys that the Secrets in a backup may be under, divided by spaces."""
    restore_revision: int = 0
    """The revision at which the initial members start from that backup, all alike."""
    copy_url: str = ""
    """Where each backup is copied to, beside this directory."""


@dataclass(frozen=True)
class Backup:
    path: str
    kubernetes: str
    encryption_key: str
    snapshots: dict[str, dict[str, Any]]
    """For each etcd cluster: bytes, parts, sha256 and, if it is encrypted, the name of the key."""

    @property
    def name(self) -> str:
        return self.path.partition("/")[2]

    @property
    def encryption_keys(self) -> list[str]:
        return self.encryption_key.split()

    @property
    def taken(self) -> datetime:
        return taken_at(self.path)


def taken_at(path: str) -> datetime:
    return datetime.strptime(path.partition("/")[2].partition("-")[0], _TIME).replace(tzinfo=UTC)


def control_files(settings: EtcdSettings, formed: datetime | None) -> dict[str, str]:
    """Return the files that a machine with a directory of its own must be given, by path."""
    stored = {_STORED_KEYS.get(key, key): value for key, value in asdict(settings).items()}
    # The mark first: with the settings alone, an initial member could start empty.
    mark = {f"{_FORMED}{settings.epoch}": formed.isoformat()} if formed else {}
    return mark | {_SETTINGS: json.dumps(stored, indent=1)}


class Backups:
    def __init__(self, blobs: Blobs) -> None:
        self._blobs = blobs

    def settings(self) -> EtcdSettings | None:
        return self._read(EtcdSettings, _SETTINGS, "`kubewright update cluster --yes` writes it.")

    def set(self, settings: EtcdSettings) -> None:
        with suppress(Damaged):
            if settings == self.settings():
                return
        self._blobs.write(_SETTINGS, control_files(settings, None)[_SETTINGS].encode())

    def supersedes(self, settings: EtcdSettings, other: Epoch) -> bool:
        """Say whether the settings come from a restore that was started after `other`."""
        if settings.restore_revision != other.revision:
            return settings.restore_revision > other.revision
        # A restore that was stored without a revision is known by being unfinished.
        is_restore = settings.epoch != other.id and bool(settings.restore)
        return is_restore and self.formed(settings.epoch) is None

    def report_newer(self, epoch: Epoch) -> None:
        if epoch != self._reported():
            self._blobs.write(_NEWER, json.dumps(asdict(epoch)).encode())

    def newer_than(self, settings: EtcdSettings) -> Epoch | None:
        """Return an epoch that the machines know of, and that these settings would go back from."""
        known = [self._reported()]
        with suppress(Damaged):
            if (told := self.settings()) and told.cluster == settings.cluster:
                known.append(Epoch(told.epoch, told.restore_revision))
        others = (each for each in known if each and each.id != settings.epoch)
        newer = [each for each in others if not self.supersedes(settings, each)]
        return max(newer, key=lambda each: each.revision, default=None)

    def formed(self, epoch: str) -> datetime | None:
        blob = self._blobs.read(_FORMED + epoch)
        try:
            return datetime.fromisoformat(blob.content.decode()).astimezone(UTC) if blob else None
        except ValueError:
            # That the mark is there keeps etcd from starting empty. Its time only paces backups.
            return datetime.fromtimestamp(0, UTC)

    def mark_formed(self, epoch: str, now: datetime) -> None:
        self._blobs.create(_FORMED + epoch, now.isoformat().encode())

    def paths(self, cluster: str | None = None) -> list[str]:
        """Return the backups' paths, oldest first.

        Without `cluster`, those of earlier clusters count too.
        """
        directories = [cluster] if cluster else self._blobs.directories()
        files = (file for directory in directories for file in self._blobs.files(directory))
        return sorted(_whole(files), key=taken_at)

    def latest(self, settings: EtcdSettings) -> datetime | None:
        """Return when the last backup was taken, or else when the epoch formed, or else None."""
        formed = self.formed(settings.epoch)
        return formed and max([formed, *map(taken_at, self.paths(settings.cluster))])

    def find(self, path: str) -> Backup | None:
        return self._read(Backup, f"{path}/{_INDEX}", _ANOTHER)

    def add(
        self,
        settings: EtcdSettings,
        reason: str,
        now: datetime,
        version: str,
        files: Mapping[str, Path],
        keys: EncryptionKeys,
    ) -> Backup:
        """Store each etcd cluster's snapshot, and read it back before it counts as a backup."""
        path = f"{settings.cluster}/{now:{_TIME}}-{reason}"
        # Only a key that the backup names stays in the keyring for it.
        if not (usable := [name for name in keys if name in settings.encryption_key.split()]):
            raise KubewrightError(
                f"This machine lacks the encryption key {settings.encryption_key}."
            )
        key = _derived(keys[usable[0]])
        snapshots = {
            name: self._put(f"{path}/{name}", file, key) | {"key": usable[0]}
            for name, file in files.items()
        }
        backup = Backup(path, version, settings.encryption_key, snapshots)
        self.verify(backup, keys)
        self._blobs.write(f"{path}/{_INDEX}", json.dumps(asdict(backup), indent=1).encode())
        return backup

    def verify(self, backup: Backup, keys: EncryptionKeys) -> None:
        for name in backup.snapshots:
            for _ in self.content(backup, name, keys):
                pass

    def content(self, backup: Backup, name: str, keys: EncryptionKeys) -> Iterator[bytes]:
        """Yield a snapshot, part by part, and raise at the end if they do not add up."""
        snapshot, digest = backup.snapshots[name], hashlib.sha256()
        if (key := snapshot.get("key")) and key not in keys:
            raise KubewrightError(f"The backup {backup.name} needs the encryption key {key}.")
        for number in range(snapshot["parts"]):
            blob = self._blobs.read(f"{backup.path}/{name}.{number}.{'enc' if key else 'gz'}")
            try:
                content = blob.content if blob else b""
                part = gzip.decompress(decrypt(_derived(keys[key]), content) if key else content)
            except (OSError, EOFError, zlib.error, ValueError):
                break
            digest.update(part)
            yield part
        if digest.hexdigest() != snapshot["sha256"]:
            raise Damaged(
                f"The backup {backup.name} is damaged: its {name} snapshot has the wrong checksum.",
                fix=_ANOTHER,
            )

    def copy(self, path: str, target: Backups) -> None:
        for file in sorted(self._blobs.files(path), key=lambda file: file.endswith(_INDEX)):
            if blob := self._blobs.read(file):
                target._blobs.write(file, blob.content)

    def prune(self, settings: EtcdSettings, now: datetime) -> None:
        """Delete the backups that are past their retention, and the remains of interrupted ones."""
        files = self._blobs.files(settings.cluster)
        kept = retained(_whole(files), now, settings.retention_days)
        for file in sorted(files, key=lambda file: not file.endswith(_INDEX)):
            path = file.rpartition("/")[0]
            unwanted = path not in kept and _PATH.fullmatch(path)
            if unwanted and now - taken_at(path) > timedelta(hours=1):
                self._blobs.remove(file)

    def _reported(self) -> Epoch | None:
        with suppress(Damaged):
            return self._read(Epoch, _NEWER, "")
        return None

    def _read(self, kind: type[_Record], path: str, fix: str) -> _Record | None:
        """Read a JSON file.

        Fields that a later release adds are ignored, because machines outlive releases.
        """
        if (blob := self._blobs.read(path)) is None:
            return None
        try:
            found = json.loads(blob.content)
            keys = {each.name: _STORED_KEYS.get(each.name, each.name) for each in fields(kind)}
            return kind(**{name: found[key] for name, key in keys.items() if key in found})
        except (ValueError, KeyError, TypeError):
            raise Damaged(f"The store's backups/{path} is damaged.", fix=fix) from None

    def _put(self, prefix: str, file: Path, key: bytes) -> dict[str, Any]:
        digest, parts = hashlib.sha256(), 0
        with file.open("rb") as source:
            for part in iter(partial(source.read, PART_BYTES), b""):
                digest.update(part)
                self._blobs.write(f"{prefix}.{parts}.enc", encrypt(key, gzip.compress(part, 1)))
                parts += 1
        return {"bytes": file.stat().st_size, "parts": parts, "sha256": digest.hexdigest()}


def _derived(secret: str) -> bytes:
    """Return the key for snapshots, so that the API server's own serves only one cipher."""
    return hmac.digest(base64.b64decode(secret), b"kubewright backup", "sha256")


def retained(paths: Iterable[str], now: datetime, days: int) -> set[str]:
    """Return the backups to keep.

    Scheduled backups thin out to one an hour and, after a week, one a day. The newest stays.
    """
    ordered = sorted(paths, key=taken_at)
    kept: dict[object, str] = {}
    for path in ordered:
        taken = taken_at(path)
        age, slot = now - taken, (taken.date(), taken.hour)
        if age > timedelta(days=days):
            continue
        if not path.endswith(SCHEDULED) or age <= timedelta(hours=1):
            kept[path] = path
        else:
            kept.setdefault(slot if age <= timedelta(days=7) else slot[0], path)
    return {*kept.values(), *ordered[-1:]}


def _whole(files: Iterable[str]) -> list[str]:
    """Return the paths of the backups that have been written to their end."""
    parts = (file.rpartition("/") for file in files)
    return [path for path, _, name in parts if name == _INDEX and _PATH.fullmatch(path)]
