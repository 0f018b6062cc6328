"""When an etcd member keeps its data, and what it starts from when it does not."""

from itertools import product

import pytest

from kubewright.node.etcd_manager.decision import DiskState, Start, decide
from kubewright.store.backups import EtcdSettings

EMPTY, DATA = DiskState(has_data=False), DiskState(has_data=True)
SUPERSEDED = DiskState(has_data=True, superseded=True)
REMOVED = DiskState(has_data=True, was_removed=True)
INITIAL, ADDED, DROPPED = "a", "b", "c"


def settings(restore):
    return EtcdSettings(
        cluster="id",
        epoch="epoch",
        members=[INITIAL, ADDED],
        initial_members=[INITIAL, DROPPED],
        restore=restore,
        interval=3600,
        retention_days=1,
        encryption_key="key",
    )


@pytest.mark.parametrize(
    ("member", "disk", "restore", "formed", "start"),
    [
        pytest.param(INITIAL, EMPTY, "", False, Start.BOOTSTRAP, id="a new cluster"),
        pytest.param(INITIAL, DATA, "", True, Start.ON_ITS_DATA, id="a restart"),
        pytest.param(INITIAL, EMPTY, "", True, Start.AS_LEARNER, id="a lost disk"),
        pytest.param(ADDED, EMPTY, "", True, Start.AS_LEARNER, id="a new member"),
        pytest.param(ADDED, EMPTY, "", False, Start.AS_LEARNER, id="added before the quorum"),
        pytest.param(ADDED, REMOVED, "", True, Start.AS_LEARNER, id="removed, and added again"),
        pytest.param(DROPPED, DATA, "", True, Start.ON_ITS_DATA, id="yet to be removed"),
        pytest.param(DROPPED, REMOVED, "", True, Start.REFUSE, id="removed"),
        pytest.param(DROPPED, EMPTY, "", False, Start.REFUSE, id="dropped before it started"),
        pytest.param(INITIAL, SUPERSEDED, "x", False, Start.FROM_BACKUP, id="a restore"),
        pytest.param(INITIAL, EMPTY, "x", False, Start.FROM_BACKUP, id="a restore on new disks"),
        pytest.param(INITIAL, DATA, "x", True, Start.ON_ITS_DATA, id="a restart after a restore"),
        pytest.param(INITIAL, SUPERSEDED, "x", True, Start.AS_LEARNER, id="late for a restore"),
        pytest.param(ADDED, SUPERSEDED, "x", False, Start.AS_LEARNER, id="not in the restore"),
    ],
)
def test_a_member_starts_from(member, disk, restore, formed, start):
    assert decide(member, disk, settings(restore), formed=formed) is start


def test_usable_data_is_always_kept_and_a_formed_epoch_is_never_started_again():
    members, disks = (INITIAL, ADDED, DROPPED), (EMPTY, DATA, SUPERSEDED, REMOVED)
    for member, disk, restore, formed in product(members, disks, ("", "x"), (False, True)):
        start = decide(member, disk, settings(restore), formed=formed)
        assert (start is Start.ON_ITS_DATA) == (disk is DATA)
        assert not (formed and start in (Start.BOOTSTRAP, Start.FROM_BACKUP))
