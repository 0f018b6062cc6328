"""What the roll relies on in any fleet. Each fleet's tests subclass `FleetContract`.

The subclass has a fixture `cluster`, whose `fleet` has up-to-date machines: a control plane, and
workers in the group `nodes`. Each test leaves as many machines as it found.
"""

from datetime import timedelta

import pytest

from kubewright.clouds.fleet import ChecksLaunches, HasBastions, Launch
from kubewright.errors import TemporaryError


def workers(fleet):
    return [each.name for each in fleet.machines() if each.group == "nodes"]


class FleetContract:
    def test_each_machine_is_listed_once_with_its_groups_configuration(self, cluster):
        fleet = cluster.fleet
        machines = fleet.machines()
        assert len({each.name for each in machines}) == len(machines) > 1
        for machine in machines:
            assert machine.digest == fleet.configs[machine.group].digest
            assert fleet.config_of(machine).digest == machine.digest
            assert fleet.machine(machine.name) == machine
            assert machine.booted
        assert fleet.machine("i-00000000000000000") is None
        assert fleet.join_time > timedelta(0)

    def test_each_control_plane_machine_has_an_etcd_member_of_its_own(self, cluster):
        machines = cluster.fleet.machines()
        members = [each.etcd_member for each in machines if each.control_plane]
        assert members
        assert all(members)
        assert len(set(members)) == len(members)
        assert not any(each.etcd_member for each in machines if not each.control_plane)

    def test_a_replacement_runs_beside_the_old_machine_until_that_is_removed(self, cluster):
        fleet = cluster.fleet
        old, *others = workers(fleet)
        (new,) = fleet.launch([Launch("nodes", replaces=old)], cluster.keyring)
        assert workers(fleet) == [old, *others, new]
        assert fleet.machine(new).replaces == old

        fleet.remove(old)
        fleet.remove(old)
        assert workers(fleet) == [*others, new]
        assert fleet.machine(old) is None

    def test_starting_a_running_machine_changes_nothing(self, cluster):
        fleet = cluster.fleet
        before = fleet.machine(name := workers(fleet)[0])
        fleet.start(name)
        assert fleet.machine(name) == before

    def test_a_deregistered_machine_says_so_until_it_is_put_back(self, cluster):
        fleet = cluster.fleet
        name = next(each.name for each in fleet.machines() if each.control_plane)
        for deregistered in (True, False):
            fleet.set_deregistered(name, deregistered)
            assert fleet.machine(name).deregistered is deregistered

    def test_a_working_machine_reports_no_failure(self, cluster):
        fleet = cluster.fleet
        for machine in fleet.machines():
            assert fleet.failure(machine.name) is None
            assert fleet.crash_looping(machine, None) == []
            assert isinstance(fleet.log(machine.name, "agent"), str)

    def test_the_optional_protocols_agree_with_the_listing(self, cluster):
        fleet = cluster.fleet
        if isinstance(fleet, ChecksLaunches):
            fleet.check_can_launch(list(fleet.configs))
        bastions = fleet.bastions() if isinstance(fleet, HasBastions) else []
        assert {each.name for each in bastions}.isdisjoint(each.name for each in fleet.machines())

    def test_an_etcd_member_outlives_its_machine_which_then_does_not_answer(self, cluster):
        fleet = cluster.fleet
        old = next(each for each in fleet.machines() if each.control_plane)
        fleet.remove(old.name)
        with pytest.raises(TemporaryError):
            fleet.request(old.name, "members")

        (name,) = fleet.launch([Launch(old.group, old.etcd_member)], cluster.keyring)
        new = fleet.machine(name)
        assert name != old.name
        assert (new.control_plane, new.etcd_member, new.diskless) == (True, old.etcd_member, False)
