"""A member that joins, on real etcd."""

from dataclasses import replace

import pytest

from kubewright.node.etcd_manager import requests

pytestmark = pytest.mark.binaries


def test_maintenance_promotes_a_learner(members):
    (first,) = members.found()
    machine, names = members.machine(), [first, "127.0.0.2"]
    machine.backups.set(replace(machine.settings(), members=names))
    members.start(names[1])
    assert [each.learner for each in members.main.members(first)].count(True) == 1
    members.maintain()
    listed = requests.members(machine)["main"]
    assert sorted(each["name"] for each in listed if each["healthy"]) == names
