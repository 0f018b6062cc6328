"""Real etcd gives up its data for a later restore, and never for settings that have gone back."""

import shutil
from dataclasses import replace

import pytest

from kubewright.node.etcd_manager import requests

pytestmark = [
    pytest.mark.binaries,
    pytest.mark.parametrize("members", ["conda-forge"], indirect=True),
]

FIRST = "127.0.0.1"


def reboot(members, settings):
    members.stop()
    members.machine().backups.set(settings)
    members.start(FIRST)
    members.await_health([FIRST])


def restored(members, revision):
    """Return the settings from before a restore, after which the key `later` was written."""
    members.found()
    members.maintain()
    before = members.machine().settings()
    members.found(restore=requests.backup(members.machine(), "manual"), restore_revision=revision)
    members.maintain()
    members.call("put", "later", "yes")
    return before


def test_settings_from_before_a_restore_cost_no_data(members):
    before = restored(members, 10**9)
    current, backups = members.machine().settings(), members.machine().backups
    # The whole store goes back, so nothing in it says that etcd ever had a quorum.
    shutil.rmtree(members.directory / "backups/control")

    reboot(members, before)

    assert members.call("get", "later").get("count") == 1
    assert backups.newer_than(before).id == current.epoch
    assert backups.newer_than(current) is None


def test_an_earlier_restore_is_not_run_again(members):
    restored(members, 2 * 10**9)
    reboot(members, replace(members.machine().settings(), epoch="old", restore_revision=10**9))
    assert members.call("get", "later").get("count") == 1


def test_a_disk_of_the_first_release_keeps_its_data_and_a_running_member_reports(members):
    before = restored(members, 0)
    current, backups = members.machine().settings(), members.machine().backups
    (members.directory / "disk" / FIRST / "main.origin").unlink(missing_ok=True)
    backups.set(before)
    members.maintain()
    assert backups.newer_than(before).id == current.epoch

    reboot(members, before)
    assert members.call("get", "later").get("count") == 1


def test_another_clusters_settings_neither_take_the_data_nor_get_a_report(members):
    restored(members, 10**9)
    other = replace(members.machine().settings(), cluster="c2", epoch="c2", restore="")
    for revision in (0, 2 * 10**9):
        reboot(members, other := replace(other, restore_revision=revision))
        assert members.call("get", "later").get("count") == 1
        assert members.machine().backups.newer_than(other) is None
