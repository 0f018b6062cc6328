"""A record that is damaged or has gone back is noticed, and `toolbox repair` mends it."""

import json
import shutil
from dataclasses import replace
from functools import partial

import pytest

from kubewright.lifecycle.self_managed import etcd
from kubewright.lifecycle.self_managed.cluster import SelfManagedCluster
from tests.cli.stores import directory, mark_applied

RESTORED = {
    "etcd_epoch": "0a0a0a0a",
    "etcd_restore_backup": "c/backup",
    "etcd_restore_revision": 1000,
}
REPAIR = "toolbox repair demo"


def with_status(cluster, **fields):
    return cluster.update_status(lambda status: replace(status, **fields))


@pytest.fixture
def built(demo, kw):
    kw("edit cluster demo --set spec.kubelet.maxPods=50")
    cluster = with_status(mark_applied("demo"), etcd_members=("control-1",))
    etcd.publish_settings(cluster)
    return cluster


def assert_noticed(kw):
    for command in ("update cluster demo", "rolling-update cluster demo", "rotate ca demo"):
        assert f"kubewright {REPAIR}" in kw.refuses(command)
    result = kw.run("validate cluster demo")
    assert (result.code, "is out of date" in result.err) == (1, True)


@pytest.mark.parametrize(
    ("key", "edit"),
    [
        ("etcdEpoch", partial(replace, **RESTORED)),
        ("etcdMembers", partial(replace, etcd_members=("control-1", "control-2"))),
        ("rotation", partial(replace, rotation_stage="issue")),
        ("etcd", lambda status: status.with_versions({"etcd": "3.5.0"})),
    ],
)
def test_an_old_version_of_the_record_is_refused_until_it_is_repaired(kw, demo, built, key, edit):
    record = directory(demo) / "cluster.json"
    old = record.read_bytes()
    newest = built.update_status(edit).record
    record.write_bytes(old)

    assert_noticed(kw)
    assert "is out of date" in kw.refuses("edit cluster demo --set spec.kubelet.maxPods=60")
    assert f"pins.{key}" in kw.reads(REPAIR)
    kw(f"{REPAIR} --yes")

    assert demo.read() == newest
    assert "needs no repair" in kw.reads(f"{REPAIR} --yes")


@pytest.mark.parametrize("harm", ["truncated", "deleted", "from history"])
def test_the_repair_loses_nothing(kw, demo, built, harm):
    newest, record = with_status(built, **RESTORED).record, directory(demo) / "cluster.json"
    if harm == "truncated":
        record.write_bytes(record.read_bytes()[:100])
    elif harm == "deleted":
        record.unlink()
    else:
        shutil.copy(directory(demo) / "history/000001.json", record)
    assert f"kubewright {REPAIR}" in kw.refuses("update cluster demo")
    kw(f"{REPAIR} --yes")
    assert demo.read() == newest


def test_without_a_copy_the_restore_is_taken_from_what_etcd_was_told(kw, demo, built):
    """So it is in a store that only the first release has written to."""
    record = directory(demo) / "cluster.json"
    old = record.read_bytes()
    etcd.publish_settings(with_status(built, **RESTORED))
    record.write_bytes(old)
    (directory(demo) / "history/current.json").unlink(missing_ok=True)

    assert_noticed(kw)
    assert "may lack later edits" in kw.run(f"{REPAIR} --yes").err

    etcd.check_record(cluster := SelfManagedCluster.applied(built.context, "demo"))
    told = etcd.settings(cluster)
    assert (told.epoch, told.restore_revision) == ("0a0a0a0a", 1000)


def test_a_restore_that_etcd_has_yet_to_hear_of_is_no_stale_record(kw, built):
    with_status(built, **RESTORED, restoring=True)
    assert "finishes a restore" in kw("update cluster demo")


def test_what_cannot_be_repaired_is_left_alone(kw, demo):
    assert "There is no cluster other" in kw.refuses("toolbox repair other --yes")
    record = directory(demo) / "cluster.json"
    record.write_text(json.dumps({"format": 3}))
    assert "store format 3" in kw.refuses(f"{REPAIR} --yes")
    record.write_text("{")
    shutil.rmtree(directory(demo) / "history")
    assert "has no readable record" in kw.refuses(f"{REPAIR} --yes")
