"""A cluster's record, and its form in the store."""

from __future__ import annotations

import json
import shlex
from dataclasses import asdict, dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import Any

from kubewright.errors import KubewrightError
from kubewright.store.keys import SEALED, KeysUnavailable, StoreKey
from kubewright.store.provenance import Provenance
from kubewright.store.status import ClusterStatus
from kubewright.version import __version__

FORMAT = 2


class DamagedRecord(KubewrightError):
    """The file is cut short, or is not a record."""


class StaleRecord(KubewrightError):
    """An older record has taken the place of the cluster's newest one."""

    def __init__(self, url: str, evidence: str) -> None:
        super().__init__(f"The record in {url} is out of date: {evidence}.", fix=repair_advice(url))


def repair_advice(url: str) -> str:
    state, _, name = url.rpartition("/")
    command = shlex.join(["kubewright", "toolbox", "repair", name, "--state", state])
    return f"Preview its repair from the cluster's history/ directory:\n  {command}"


class Result(StrEnum):
    """How an apply ended."""

    UNFINISHED = "unfinished"
    FAILED = "failed"
    CLOUD_ONLY = "cloud only"
    APPLIED = "applied"


@dataclass(frozen=True)
class Record:
    name: str
    id: str
    """Random, so that it tells this cluster from any other of the same name."""
    generation: int
    created: datetime
    documents: list[dict[str, Any]]
    status: ClusterStatus
    applied: list[dict[str, Any]] | None
    """The documents that the latest apply started to build. None before any apply."""
    serial: int = field(default=0, compare=False)
    """Counts the writes, those that only change the status too."""
    format: int = field(default=FORMAT, compare=False)
    provenance: Provenance = field(default=Provenance(), compare=False)
    result: str = field(default="", compare=False)
    """How the latest apply of this generation ended. It is empty if there was none."""
    locked_out: KeysUnavailable | None = field(default=None, compare=False)
    """Why the documents have placeholders for their secrets, if they do."""

    @property
    def position(self) -> tuple[datetime, int, int]:
        """Of two records of one name, the one that was written later has the greater position."""
        return self.created, self.generation, self.serial

    @property
    def cloud(self) -> str:
        return str(self.documents[0]["spec"].get("cloudProvider", "")) if self.documents else ""


def encode(record: Record, key: StoreKey) -> bytes:
    if record.locked_out:
        raise record.locked_out
    fields = {
        "format": record.format,
        "writtenBy": __version__,
        "name": record.name,
        "id": record.id,
        "generation": record.generation,
        "serial": record.serial,
        "created": record.created.isoformat(),
        "documents": record.documents,
        "pins": record.status.encode(),
        "built": record.applied,
        "provenance": asdict(record.provenance),
        "result": record.result,
    }
    if record.format > 1:
        from kubewright.spec.privacy import with_placeholders

        whole = {"documents": record.documents, "built": record.applied}
        public = {name: each and list(map(with_placeholders, each)) for name, each in whole.items()}
        if public != whole:
            fields |= {**public, SEALED: key.seal(json.dumps(whole).encode())}
    return json.dumps(fields, indent=2).encode() + b"\n"


def decode(content: bytes, url: str, key: StoreKey) -> Record:
    try:
        fields = json.loads(content)
        if not isinstance(fields, dict):
            raise ValueError("it is not a JSON object")
        _check_format(fields, url)
        locked_out = None
        if SEALED in fields:
            try:
                fields |= json.loads(key.unseal(fields[SEALED]))
            except KeysUnavailable as error:
                locked_out = error
        provenance = _field({"provenance": {}} | fields, "provenance", dict)
        return Record(
            name=_field(fields, "name", str),
            id=_field(fields, "id", str),
            generation=_field(fields, "generation", int),
            created=datetime.fromisoformat(_field(fields, "created", str)),
            documents=_documents(fields, "documents"),
            status=_status(fields),
            applied=None if fields.get("built") is None else _documents(fields, "built"),
            serial=_field({"serial": 0} | fields, "serial", int),
            format=fields["format"],
            provenance=Provenance(*(provenance.get(name, "") for name in asdict(Provenance()))),
            result=str(fields.get("result", "")),
            locked_out=locked_out,
        )
    except (ValueError, RecursionError) as error:
        directory = url.rpartition("/")[0].removesuffix("/history")
        raise DamagedRecord(f"{url} is damaged: {error}.", fix=repair_advice(directory)) from None


def _check_format(fields: dict[str, Any], url: str) -> None:
    found = _field(fields, "format", int)
    if found > FORMAT:
        writer = fields.get("writtenBy", "of an unknown version")
        raise KubewrightError(
            f"{url} has store format {found}, written by Kubewright {writer}. "
            f"This is Kubewright {__version__}, which reads up to format {FORMAT}.",
            fix="Install that version or a later one, from a clone of Kubewright's repository.",
        )


def _field(fields: dict[str, Any], key: str, kind: type) -> Any:
    if type(fields.get(key)) is not kind:
        raise ValueError(f"{key!r} is missing or has the wrong type")
    return fields[key]


def _documents(fields: dict[str, Any], key: str) -> list[dict[str, Any]]:
    documents: list[dict[str, Any]] = _field(fields, key, list)
    if not all(isinstance(document, dict) for document in documents):
        raise ValueError(f"{key!r} holds something other than documents")
    return documents


def _status(fields: dict[str, Any]) -> ClusterStatus:
    entries = _field(fields, "pins", dict)
    if not all(isinstance(text, str) for text in entries.values()):
        raise ValueError("'pins' holds something other than text")
    return ClusterStatus.decode(entries)
