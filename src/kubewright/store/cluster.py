"""One cluster's part of the store."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

from kubewright.clock import Clock
from kubewright.errors import Conflict, KubewrightError, NotFound
from kubewright.spec.names import is_dns_name
from kubewright.store.backups import Backups
from kubewright.store.blobs import Blob, Blobs
from kubewright.store.key_files import KeyFiles
from kubewright.store.keys import KEYRING, STORE_KEY, StoreKey, sealed_member
from kubewright.store.lease import Lease
from kubewright.store.opening import open_blobs
from kubewright.store.provenance import Provenance, current_user
from kubewright.store.record import (
    FORMAT,
    DamagedRecord,
    Record,
    Result,
    StaleRecord,
    decode,
    encode,
    repair_advice,
)
from kubewright.store.status import ClusterStatus
from kubewright.store.wrapping import recipients_in, wrap

CA_CERTIFICATE = "authority.crt"
PUBLIC_KEYS = "public-keys.json"
"""The keyring without anything private, for previews."""
BACKUPS = "backups"

RECORD = "cluster.json"
_HISTORY = "history"
COPY = f"{_HISTORY}/current.json"
"""The record as it was last written, which shows when an older one has taken its place."""
_LOCK = "lock.json"
_KOPS_CLUSTER = "config"
_KOPS_GROUPS = "instancegroup"
_KEYS = {KEYRING, STORE_KEY}
_KEPT = re.compile(rf"{BACKUPS}/[0-9a-f]{{8}}/\d{{8}}T\d{{6}}Z-.*")


def cluster_names(blobs: Blobs) -> list[str]:
    return [
        name
        for name in blobs.directories()
        if is_dns_name(name)
        and (blobs.read(f"{name}/{RECORD}") or blobs.read(f"{name}/{_KOPS_CLUSTER}"))
    ]


class ClusterStore:
    def __init__(
        self, state_url: str, name: str, blobs: Blobs, clock: Clock, key: StoreKey
    ) -> None:
        self.name = name
        self.key = key
        self.url = f"{state_url}/{name}"
        self.key_files = KeyFiles(blobs, name, self.url, key)
        self._state_url = state_url
        self._blobs = blobs
        self._clock = clock

    def find(self) -> Record | None:
        found = self._load()
        return found[0] if found else None

    def read(self) -> Record:
        if record := self.find():
            return record
        if self._readable(COPY):
            raise NotFound(f"{self.url}/{RECORD} is missing.", fix=repair_advice(self.url))
        names = cluster_names(self._blobs)
        there = f"Clusters there: {', '.join(names)}." if names else "That store has no clusters."
        raise NotFound(
            f"There is no cluster {self.name} in {self._state_url}.",
            fix=f"{there} Choose another store with --state or KUBEWRIGHT_STATE.",
        )

    def create(
        self,
        documents: list[dict[str, Any]],
        status: ClusterStatus,
        provenance: Provenance | None = None,
    ) -> Record:
        exists = f"Cluster {self.name} already exists at {self.url}"
        if self.made_by_kops():
            raise Conflict(
                f"{exists}. kOps made it, so it is read-only.",
                fix="Choose another name, or another store with --state.",
            )
        if self.find() is None:
            self.create_key(documents)
            new = Record(
                self.name, os.urandom(16).hex(), 1, self._clock.now(), documents, status, None
            )
            new = replace(new, provenance=self._stamped(provenance))
            self._blobs.create(self._path(RECORD), encode(new, self.key))
            # Read back, because a write that was retried can succeed and yet report a conflict.
            if (stored := self.read()).id == new.id:
                self._blobs.write(self._path(COPY), encode(stored, self.key))
                return stored
        raise Conflict(
            f"{exists}.", fix="Change it with `kubewright apply` or `edit`, or choose another name."
        )

    def create_key(self, documents: list[dict[str, Any]]) -> None:
        """Make the store key, unless the cluster has one or has lost it."""
        if (record := self.find()) is None:
            self._refuse_foreign_files()
            # One that a saved plan or a deleted cluster has left may be wrapped otherwise.
            self.key.create(recipients_in(documents), wrap)
            self.key_files.wrap_for(recipients_in(documents))
        elif record.format == 1:
            self.key.create((), wrap)

    def update(
        self,
        record: Record,
        *,
        documents: list[dict[str, Any]] | None = None,
        status: ClusterStatus | None = None,
        applied: list[dict[str, Any]] | None = None,
        result: Result | None = None,
        provenance: Provenance | None = None,
    ) -> Record:
        """Store what is given and keep the rest. `record` must be the latest one.

        Other documents or renderings start a generation, which gets the provenance.
        """
        found = self._load()
        if not found or found[0] != record:
            raise self._stale()
        current, seen = found
        new = replace(
            current,
            documents=current.documents if documents is None else documents,
            status=status or current.status,
            applied=current.applied if applied is None else applied,
        )
        is_rendered_anew = new.status.service_digests != current.status.service_digests
        if is_rendered_anew or _differs(documents, current.documents):
            stamped = self._stamped(provenance)
            new = replace(new, generation=new.generation + 1, provenance=stamped, result="")
        new = replace(new, result=result or new.result)
        if new.status.migrating:
            new = replace(new, format=FORMAT)
        if (
            new == current
            and new.result == current.result
            and not _differs(applied, current.applied)
        ):
            return current
        self.check_not_stale()
        content = encode(replace(new, serial=current.serial + 1), self.key)
        if new.generation != current.generation:
            self._blobs.write(self._path(f"{_HISTORY}/{current.generation:06}.json"), seen.content)
        written = self._blobs.replace(self._path(RECORD), content, seen)
        # A write that was retried can succeed and yet report a conflict.
        if not written and self._read(RECORD) != content:
            raise self._stale()
        # Second, so that a run that is killed here leaves no copy that is ahead of the record.
        self._blobs.write(self._path(COPY), content)
        return decode(content, self.url, self.key)

    def check_not_stale(self) -> None:
        """Raise if an older record has been copied over the newest one."""
        # The copy is read first, so that a writer at work cannot make it seem ahead.
        copy, record = self._readable(COPY), self.find()
        if copy and record and copy.position > record.position:
            raise StaleRecord(self.url, f"{COPY} was written after it")

    def readable_records(self) -> dict[str, Record]:
        """Return the record and those of the history by path, without any that is damaged."""
        history = (p.removeprefix(f"{self.name}/") for p in self._blobs.files(self._path(_HISTORY)))
        found = {path: self._readable(path) for path in (RECORD, *history)}
        return {path: record for path, record in found.items() if record}

    def overwrite(self, record: Record) -> None:
        """Store a repaired record, whatever is there. The caller holds the lock."""
        content = encode(replace(record, serial=record.serial + 1), self.key)
        for path in (RECORD, COPY):
            self._blobs.write(self._path(path), content)

    def history(self, last: int = 0) -> list[Record]:
        """Return the readable records of earlier generations, or the last few, oldest first."""
        current, files = self.read(), self._blobs.files(self._path(_HISTORY))
        paths = [path.removeprefix(f"{self.name}/") for path in files if path.endswith(".json")]
        records = map(self._readable, [path for path in paths if path != COPY][-last:])
        # An update killed between its two writes leaves a copy of the current generation.
        return [record for record in records if record and record.generation < current.generation]

    def migrate_history(self) -> None:
        """Write the earlier records in the current format. The caller holds the lock."""
        for path in self._blobs.files(self._path(_HISTORY)):
            name = path.removeprefix(f"{self.name}/")
            if (record := self._readable(name)) is None:
                # It is damaged, and may still hold a secret.
                if not sealed_member(content := self._read(name) or b""):
                    self._blobs.write(path, self.key.seal_file(content))
            elif record.format != FORMAT:
                self._blobs.write(path, encode(replace(record, format=FORMAT), self.key))

    def read_file(self, path: str) -> bytes | None:
        return self._read(_checked(path))

    def ca_certificate(self) -> bytes | None:
        """Return the certificates that clients trust, once there are any."""
        content = self._read(CA_CERTIFICATE)
        if content is not None and not content.rstrip().endswith(b"-----END CERTIFICATE-----"):
            raise KubewrightError(
                f"{self.url}/{CA_CERTIFICATE} is damaged.",
                fix=f"Write it again with:\n  kubewright update cluster {self.name} --yes",
            )
        return content

    def backups(self) -> Backups:
        """Return the cluster's etcd backups, which may outlive its record."""
        return Backups(open_blobs(f"{self.url}/{BACKUPS}"))

    def write_file(self, path: str, content: bytes) -> None:
        self._check_writable()
        self._blobs.write(self._path(_checked(path)), content)

    def create_file(self, path: str, content: bytes) -> bool:
        """Write a file unless it exists. Says whether it was written."""
        self._check_writable()
        return self._blobs.create(self._path(_checked(path)), content)

    def files(self, directory: str) -> list[str]:
        paths = self._blobs.files(self._path(_checked(directory)))
        return [path.removeprefix(f"{self.name}/") for path in paths]

    def remove_files(self, directory: str, *, keep: set[str]) -> None:
        for path in sorted(set(self.files(directory)) - keep):
            self._blobs.remove(self._path(path))

    @contextmanager
    def lock(
        self, purpose: str, *, for_repair: bool = False, needs_secrets: bool = True
    ) -> Iterator[Lease]:
        """Take the cluster's lock, or raise Conflict at once.

        `purpose` is shown to whoever is next.
        """
        if not for_repair:
            self.check_not_stale()
            # Machines and services must never be made from placeholders.
            if needs_secrets and (record := self._readable(RECORD)) and record.locked_out:
                raise record.locked_out
        with Lease(self._blobs, self._path(_LOCK), self.url, purpose, self._clock) as lease:
            yield lease

    def delete(self, *, keep_backups: bool = False) -> None:
        """Remove every file but the lock, which goes when its holder lets go."""
        # Only a record shows that all of the directory is ours.
        paths = self._files() if self.find() else {*_KEYS, CA_CERTIFICATE} & self._files()
        if keep_backups:
            kept = {path for path in paths if path.startswith(f"{BACKUPS}/")}
            paths -= {path for path in kept if "/control/" not in path}
            paths -= _KEYS if KEYRING in paths else set()
        # The record goes last, so that a delete that was killed finds the cluster again.
        for path in sorted(
            paths - {_LOCK}, key=lambda path: (path == RECORD, path == STORE_KEY, path)
        ):
            self._blobs.remove(self._path(path))

    def made_by_kops(self) -> bool:
        return self._read(_KOPS_CLUSTER) is not None

    def kops_documents(self) -> list[bytes]:
        """Return the YAML that kOps stored: the cluster, then its groups by name."""
        paths = [self._path(_KOPS_CLUSTER), *self._blobs.files(self._path(_KOPS_GROUPS))]
        return [blob.content for path in paths if (blob := self._blobs.read(path))]

    def _load(self) -> tuple[Record, Blob] | None:
        if self.made_by_kops():
            raise KubewrightError(
                f"Cluster {self.name} at {self.url} was made by kOps, so it is read-only.",
                fix="Kubewright does not take over a running cluster that kOps built: its keys, "
                "disks and machines are laid out otherwise. Change it with kops, or build a new "
                "one from the same spec, as docs/migrating.md describes.",
            )
        blob = self._blobs.read(self._path(RECORD))
        if blob is None:
            return None
        record = decode(blob.content, f"{self.url}/{RECORD}", self.key)
        if record.name != self.name:
            # A copy shares the original's id, and so would change or delete its machines.
            raise KubewrightError(
                f"{self.url} holds the record of cluster {record.name}.",
                fix="A cluster cannot be renamed or copied by moving its directory. Move it back.",
            )
        return record, blob

    def _readable(self, path: str) -> Record | None:
        with suppress(DamagedRecord):
            record = decode(self._read(path) or b"", f"{self.url}/{path}", self.key)
            return record if record.name == self.name else None
        return None

    def _check_writable(self) -> None:
        """Raise for a record that cannot be loaded, such as kOps' cluster or a newer format."""
        self._load()

    def _refuse_foreign_files(self) -> None:
        """Raise if the directory holds somebody else's files, which deleting the cluster would
        remove.
        """
        foreign = sorted(
            path
            for path in self._files() - {RECORD, _LOCK, *_KEYS, CA_CERTIFICATE}
            if not path.rpartition("/")[2].startswith(".draft-") and not _KEPT.fullmatch(path)
        )
        if COPY in foreign:
            raise Conflict(f"{self.url}/{RECORD} is missing.", fix=repair_advice(self.url))
        if foreign:
            raise Conflict(
                f"{self.url} holds files that belong to no cluster, such as {foreign[0]}.",
                fix="Move them away, or choose another name.",
            )

    def _stamped(self, provenance: Provenance | None) -> Provenance:
        time = f"{self._clock.now():%Y-%m-%dT%H:%M:%SZ}"
        return replace(provenance or Provenance(), time=time, author=current_user())

    def _stale(self) -> Conflict:
        return Conflict(
            f"Cluster {self.name} changed in {self._state_url} since this command read it.",
            fix="Run the command again.",
        )

    def _files(self) -> set[str]:
        return {path.removeprefix(f"{self.name}/") for path in self._blobs.files(self.name)}

    def _read(self, path: str) -> bytes | None:
        blob = self._blobs.read(self._path(path))
        return blob.content if blob else None

    def _path(self, path: str) -> str:
        return f"{self.name}/{path}"


def _checked(path: str) -> str:
    parts = path.split("/")
    if {"", ".", ".."} & set(parts) or parts[0] in (RECORD, _HISTORY, _LOCK, _KOPS_CLUSTER):
        raise ValueError(f"{path!r} is outside the cluster's directory or is the store's own")
    return path


def _differs(new: object, old: object) -> bool:
    """Return whether `new` is given and differs, compared as JSON, where `true` is not `1`."""
    return new is not None and json.dumps(new, sort_keys=True) != json.dumps(old, sort_keys=True)
