"""The simulation that the roll is tested on keeps the contract of real fleets."""

from random import Random
from types import SimpleNamespace

import pytest

from tests.clouds.fleet_contract import FleetContract
from tests.fakes.simulation import World
from tests.spec.samples import built, manifest


class TestSimulatedFleet(FleetContract):
    @pytest.fixture
    def cluster(self):
        cluster = "kubernetesVersion: 1.34.3\nkubeProxy: {enabled: false}"
        spec = manifest(cluster, control="minSize: 3", nodes="minSize: 2")
        return SimpleNamespace(fleet=World(Random(0), built(spec)), keyring=None)
