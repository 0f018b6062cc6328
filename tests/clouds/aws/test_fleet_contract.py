from datetime import timedelta

import pytest

from kubewright.lifecycle.context import Context
from kubewright.lifecycle.self_managed.cluster import SelfManagedCluster
from kubewright.store.state import open_state
from tests.clouds.aws.account import APPLY, NAME, assert_settled, write
from tests.clouds.fleet_contract import FleetContract, workers

pytestmark = pytest.mark.slow


class TestAwsFleet(FleetContract):
    @pytest.fixture
    def cluster(self, aws, kw, no_pauses):
        write(nodes={"minSize": 2}, jump={"role": "Bastion"})
        kw(APPLY)
        # Launch times have whole seconds, so these would tie with an instance that a test launches.
        for instance in aws.ec2().all_instances():
            instance.launch_time -= timedelta(minutes=1)
        yield SelfManagedCluster.applied(Context(open_state()), NAME)
        assert_settled(kw)

    def test_a_group_launches_nothing_while_it_is_suspended(self, cluster):
        fleet = cluster.fleet
        first, second = workers(fleet)
        fleet.suspend_launches("nodes")
        fleet.remove(first)
        assert workers(fleet) == [second]
        fleet.resume_launches("nodes")
        assert len(workers(fleet)) == 2
