import gzip
import json
import random
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from kubewright.errors import KubewrightError
from kubewright.store import backups as module
from kubewright.store.backups import SCHEDULED, Backups, EtcdSettings, retained, taken_at

NOW = datetime(2027, 3, 1, 12, 0, tzinfo=UTC)
SETTINGS = EtcdSettings("c1", "e1", ["a"], ["a"], "", 900, 90, "key-1")
SNAPSHOT = random.Random(1).randbytes(2500)


KEYS = {"newer": "YQ==", SETTINGS.encryption_key: "Yg=="}


@pytest.fixture
def backups(blobs, monkeypatch):
    monkeypatch.setattr(module, "PART_BYTES", 1000)
    return Backups(blobs)


@pytest.fixture
def add(backups, tmp_path):
    (tmp_path / "snapshot").write_bytes(SNAPSHOT)
    return lambda reason="manual", at=NOW: backups.add(
        SETTINGS, reason, at, "1.34.3", {"main": tmp_path / "snapshot"}, KEYS
    )


def path(age, reason=SCHEDULED):
    return f"c1/{NOW - age:%Y%m%dT%H%M%SZ}-{reason}"


def test_a_snapshot_comes_back_whole_from_its_parts(backups, add):
    backup = add()
    assert (backup.name, backup.taken) == ("20270301T120000Z-manual", NOW)
    assert backups.paths() == [backup.path]
    assert backups.find(backup.path) == backup
    assert [len(part) for part in backups.content(backup, "main", KEYS)] == [1000, 1000, 500]
    assert b"".join(backups.content(backup, "main", KEYS)) == SNAPSHOT


@pytest.mark.parametrize("harm", ["lost", "cut", "swapped"])
def test_a_damaged_backup_is_named(backups, blobs, add, harm):
    backup = add()
    first, second = (f"{backup.path}/main.{number}.enc" for number in (0, 1))
    if harm == "lost":
        blobs.remove(first)
    else:
        blobs.write(first, blobs.read(second).content[: 100 if harm == "cut" else None])
    with pytest.raises(KubewrightError, match="20270301T120000Z-manual is damaged"):
        backups.verify(backup, KEYS)


def test_a_snapshot_is_encrypted_and_one_of_format_1_is_still_read(backups, blobs, add):
    backup = add()
    with pytest.raises(
        KubewrightError, match=f"needs the encryption key {SETTINGS.encryption_key}"
    ):
        backups.verify(backup, {"newer": "YQ=="})
    with pytest.raises(gzip.BadGzipFile):
        gzip.decompress(blobs.read(f"{backup.path}/main.0.enc").content)
    blobs.write(f"{backup.path}/main.0.gz", gzip.compress(SNAPSHOT))
    plain = {"parts": 1, "sha256": backup.snapshots["main"]["sha256"]}
    assert list(backups.content(replace(backup, snapshots={"main": plain}), "main", {})) == [
        SNAPSHOT
    ]


def test_a_backup_cut_short_is_not_listed_and_is_cleared_away_later(backups, blobs, add):
    whole, cut = add(at=NOW - timedelta(minutes=5)), add()
    blobs.remove(f"{cut.path}/backup.json")
    assert backups.paths() == [whole.path]
    backups.prune(SETTINGS, NOW + timedelta(minutes=30))
    assert blobs.files(cut.path)
    backups.prune(SETTINGS, NOW + timedelta(hours=2))
    assert not blobs.files(cut.path)
    backups.verify(whole, KEYS)


def test_settings_from_a_later_release_are_still_read(backups, blobs):
    backups.set(SETTINGS)
    later = json.loads(blobs.read("control/settings.json").content) | {"more": 1}
    blobs.write("control/settings.json", json.dumps(later).encode())
    assert backups.settings() == SETTINGS


def test_scheduled_backups_thin_out_with_age():
    paths = [path(timedelta(minutes=15 * n)) for n in range(4 * 24 * 100)]
    ages = [NOW - taken_at(each) for each in retained(paths, NOW, 90)]
    assert sum(age <= timedelta(hours=1) for age in ages) == 5
    assert sum(timedelta(hours=1) < age <= timedelta(days=7) for age in ages) == 7 * 24 - 1
    assert sum(age > timedelta(days=7) for age in ages) == 84
    assert max(ages) == timedelta(days=90)


def test_one_that_was_asked_for_stays_until_the_retention_ends():
    asked = [path(timedelta(days=20, minutes=n), "manual") for n in (1, 2)]
    assert retained([*asked, path(timedelta(days=91), "manual")], NOW, 90) == set(asked)


def test_the_newest_stays_however_old():
    old = [path(timedelta(days=days)) for days in (400, 500)]
    assert retained(old, NOW, 90) == {old[0]}


def test_damaged_settings_are_named_and_then_written_again(backups, blobs):
    blobs.write("control/settings.json", b'{"cluster": "c')
    with pytest.raises(KubewrightError, match=r"settings\.json is damaged"):
        backups.settings()
    backups.set(SETTINGS)
    assert backups.settings() == SETTINGS


def test_an_epoch_stays_formed_if_its_mark_is_damaged(backups, blobs):
    """Otherwise its initial members would start anew, with no data."""
    blobs.write("control/formed-e1", b"")
    assert backups.formed("e1") < NOW


def test_a_directory_that_someone_has_renamed_is_neither_listed_nor_pruned(backups, blobs, add):
    backup = add()
    blobs.write("c1/keep this/backup.json", blobs.read(f"{backup.path}/backup.json").content)
    backups.prune(SETTINGS, NOW + timedelta(days=400))
    assert backups.paths() == [backup.path]
    assert blobs.read("c1/keep this/backup.json")
