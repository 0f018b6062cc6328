"""A full etcd: its quota, its alarm and the way back to writes."""

from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest

from kubewright.errors import TemporaryError
from kubewright.node.etcd_manager import requests, space

pytestmark = pytest.mark.binaries

GIB, QUOTA, FIRST = 2**30, 2**20, "127.0.0.1"


def fill(members, key_of):
    """Write until etcd raises its alarm."""
    with pytest.raises(TemporaryError, match="database space exceeded"):  # noqa: PT012
        for number in range(200):
            members.call("put", key_of(number), "x" * 100_000)
    assert is_read_only(members)


def is_read_only(members):
    try:
        members.call("put", "probe", "x")
    except TemporaryError as error:
        if "database space exceeded" not in error.message:
            raise
        return True
    return False


@pytest.mark.parametrize(("disk", "quota"), [(1, 0.5), (4, 2), (8, 2), (20, 5), (32, 8), (500, 8)])
def test_the_quota_follows_the_volume(monkeypatch, disk, quota):
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(total=disk * GIB))
    assert space.default_quota("/") == quota * GIB


def test_etcd_runs_with_that_quota(members, monkeypatch):
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(total=20 * GIB + 4))
    members.found()
    found = requests.space(members.machine())["main"]
    assert found["quota"] == 5 * GIB + 1
    assert 0 < found["used"] < QUOTA


def test_members_full_of_old_revisions_take_writes_again_and_so_does_their_backup(members):
    names = members.found(3, quota=QUOTA)
    members.call("put", "kept", "yes")
    fill(members, lambda _: "same")
    backup = requests.backup(members.machine(), "manual")
    members.maintain()
    assert not is_read_only(members)
    assert all(members.main.status(name)["dbSize"] < QUOTA * 0.95 for name in names)

    members.found(quota=QUOTA, restore=backup)
    assert is_read_only(members)
    members.maintain()
    assert not is_read_only(members)
    assert members.call("get", "kept")["count"] == 1


def test_etcd_full_of_live_data_stays_read_only_until_some_is_deleted(members, capsys):
    members.found()
    for number in range(6):
        members.call("put", f"big/{number}", "x" * 100_000)
    # A quota that the data exceeds, however well defragmenting packs it.
    members.stop()
    members.start(FIRST, quota=QUOTA // 2)
    members.await_health([FIRST])
    assert is_read_only(members)
    members.maintain()
    assert "main stays read-only" in capsys.readouterr().err
    assert "NOSPACE" in members.main.status(FIRST)["errors"][0]
    later = datetime.now(UTC) + timedelta(minutes=6)
    with pytest.raises(TemporaryError, match="stays read-only"):
        space.clear_alarm(members.main, FIRST, later)
    members.call("del", "--prefix", "big/")
    with pytest.raises(TemporaryError, match="stays read-only"):
        space.clear_alarm(members.main, FIRST, later - timedelta(minutes=5))
    assert "defragmented" not in capsys.readouterr().err
    space.clear_alarm(members.main, FIRST, later)
    assert not is_read_only(members)


def test_a_larger_quota_ends_the_alarm(members):
    members.found(quota=QUOTA)
    fill(members, lambda number: f"big/{number}")
    members.stop()
    members.start(FIRST, quota=4 * QUOTA)
    members.await_health([FIRST])
    assert is_read_only(members)
    members.maintain()
    assert not is_read_only(members)


def test_a_corruption_alarm_is_never_disarmed():
    calls = []
    etcd = SimpleNamespace(
        status=lambda _: {"errors": ["memberID:1 alarm:NOSPACE ", "memberID:2 alarm:CORRUPT "]},
        leads=lambda _: True,
        call=lambda *arguments: calls.append(arguments),
    )
    space.clear_alarm(etcd, "a", datetime.now(UTC))
    assert calls == []
