"""Record on an etcd disk which epoch its data belongs to."""

from __future__ import annotations

from pathlib import Path

from kubewright.files import write_atomically
from kubewright.store.backups import Backups, Epoch, EtcdSettings


def data_directory(command: list[str]) -> Path:
    (data,) = (Path(each.partition("=")[2]) for each in command if each.startswith("--data-dir="))
    return data


def record_epoch(data: Path, settings: EtcdSettings) -> None:
    origin = f"{settings.cluster} {settings.restore_revision}"
    write_atomically(data.with_suffix(".origin"), origin.encode())
    write_atomically(data.with_suffix(".epoch"), settings.epoch.encode())


def is_superseded(data: Path, settings: EtcdSettings, backups: Backups) -> bool:
    """Say whether a later restore of the same cluster has replaced this data.

    If instead the state store has gone back, report that there, for plans and `validate` to find.
    """
    epoch, origin = data.with_suffix(".epoch"), data.with_suffix(".origin")
    if not epoch.exists():
        return False
    # A disk from the first release has no origin until it has met its own epoch's settings.
    cluster, revision = origin.read_text().split() if origin.exists() else ("", "0")
    own = Epoch(epoch.read_text(), int(revision))
    if own.id == settings.epoch:
        if not cluster:
            record_epoch(data, settings)
        return False
    # After `delete cluster --unregister`, a new cluster may have taken the directory in the store.
    if cluster not in ("", settings.cluster):
        return False
    if backups.supersedes(settings, own):
        return True
    if cluster or backups.formed(own.id):
        backups.report_newer(own)
    return False
