"""Backups and restores, on real etcd."""

import os
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from kubewright.lifecycle.self_managed.restore import next_revision
from kubewright.node.etcd_manager import maintenance, requests
from kubewright.node.etcd_manager.etcdctl import Etcd

pytestmark = pytest.mark.binaries

FIRST = "127.0.0.1"


def test_main_is_backed_up_while_events_is_down(members, monkeypatch):
    monkeypatch.setattr(maintenance, "_WAIT_FOR_EVENTS", 0)
    members.found(events=True, interval=0.001, epoch="first")
    members.call("put", "kept", "yes")
    backups = members.machine().backups
    members.maintain()
    assert backups.formed("first") is None
    members.start(FIRST, "events")
    members.await_health([FIRST], Etcd("events"))
    members.maintain()
    whole = requests.backup(members.machine(), "manual")
    assert set(backups.find(whole).snapshots) == {"main", "events"}

    members.stop((FIRST, "events"))
    members.maintain()
    assert list(requests.space(members.machine())) == ["main"]
    (scheduled,) = set(backups.paths()) - {whole}
    assert set(backups.find(scheduled).snapshots) == {"main"}
    members.found(events=True, restore=scheduled)
    members.start(FIRST, "events")
    members.await_health([FIRST], Etcd("events"))
    assert members.call("get", "kept")["count"] == 1


@pytest.mark.parametrize("members", ["conda-forge"], indirect=True)
def test_a_backup_store_gets_a_copy_that_can_be_read(members, tmp_path):
    members.found(copy_url=(url := f"file://{tmp_path}/copies"))
    path = requests.backup(members.machine(), "manual")
    assert members.machine().backups_at(url).find(path) == members.machine().backups.find(path)


@pytest.mark.parametrize("members", ["debian"], indirect=True)
def test_each_restore_raises_the_revision_above_all_before(members):
    members.found()
    members.call("put", "kept", "yes")
    old = requests.backup(members.machine(), "old")
    revision, now, seen = 0, datetime.now(UTC), 0

    def restore(backup, time):
        nonlocal revision, seen
        revision = next_revision(revision, time)
        members.found(restore=backup, restore_revision=revision)
        found = members.call("get", "kept")
        assert found["count"] == 1
        assert found["header"]["revision"] == revision > seen
        seen = members.call("put", "later", "x")["header"]["revision"]

    restore(old, now)
    restore(requests.backup(members.machine(), "new"), now + timedelta(days=1))
    restore(old, now)  # From a computer whose clock is behind.


@pytest.mark.parametrize("members", ["conda-forge"], indirect=True)
def test_the_epoch_and_its_directory_are_flushed_before_etcd_starts(members, monkeypatch):
    flushed, fsync = [], os.fsync

    def record(descriptor):
        flushed.append((os.fstat(descriptor).st_ino, bool(members.running)))
        fsync(descriptor)

    monkeypatch.setattr(os, "fsync", record)
    members.found()
    epoch = Path(members.directory, "disk", FIRST, "main.epoch")
    assert flushed[-2:] == [(path.stat().st_ino, False) for path in (epoch, epoch.parent)]
