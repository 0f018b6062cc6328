import pytest

from kubewright.lifecycle.self_managed.cluster import SelfManagedCluster
from tests.clouds.fleet_contract import FleetContract
from tests.e2e.traffic import context_of
from tests.e2e.users import manifest, user_at

pytestmark = pytest.mark.binaries


@pytest.fixture(scope="module")
def user(tmp_path_factory):
    with user_at(tmp_path_factory.mktemp("fleet")) as user:
        user.kubewright("apply", "-f", "-", "--yes", stdin=manifest("demo", 1, 1))
        yield user
        user.kubewright("reconcile", "cluster", "demo", "--yes")
        user.assert_plan_is_empty("demo")


class TestLocalFleet(FleetContract):
    @pytest.fixture
    def cluster(self, user):
        return SelfManagedCluster.applied(context_of(user), "demo")
