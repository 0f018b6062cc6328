"""A create and an upgrade over SSH, killed at seeded points. SEED=N tries others."""

import os
import random
import time

import pytest

from tests.boot.world import KUBERNETES
from tests.ssh.conftest import rack  # noqa: F401
from tests.ssh.rack import NAME

pytestmark = [pytest.mark.binaries, pytest.mark.timeout(1800)]

HOSTS = ["a", "b", "c"], ["d"]
# Each run is killed a moment after it says this, and the next one starts from what is left.
CREATE = ("Creating Host", "Sending", "Sending", "Waiting for", "Waiting for")
UPGRADE = ("backup", "Sending", "Draining", "Restarting", "Waiting for", "Restarting", "Draining d")


def kill_at_each(rack, points, seed, version):  # noqa: F811
    file = rack.write(*HOSTS, cluster={"kubernetesVersion": version})
    delays, killed = random.Random(seed), 0
    for words in points:
        with rack.user.start("kubewright", "-v=1", "apply", "-f", file, "--yes") as process:
            said = []
            if any(said.append(line) or words in line for line in process.stderr):
                time.sleep(delays.uniform(0, 2))
                killed += process.poll() is None
                rack.user.kill_family(process)
            assert process.wait() in (0, -9), "".join(said)
    assert killed >= len(points) - 2
    rack.apply(*HOSTS, cluster={"kubernetesVersion": version})
    rack.user.kubewright("validate", "cluster", "--wait=1m")
    nodes = rack.user.get("nodes")
    assert [each["status"]["nodeInfo"]["kubeletVersion"] for each in nodes] == [f"v{version}"] * 4
    assert not any(each["spec"].get("unschedulable") for each in nodes)
    rack.assert_pods_talk("a", "d")


def test_a_rerun_finishes(rack):  # noqa: F811
    seed = int(os.environ.get("SEED", "1"))
    rack.add(*"abcd")
    before = {name: rack.state(name) for name in "abcd"}
    kill_at_each(rack, CREATE, seed, KUBERNETES[0])
    kill_at_each(rack, UPGRADE, seed + 1, KUBERNETES[-1])
    rack.user.kill_at("Deleting Host", "delete", "cluster", NAME, "--yes")
    rack.user.kubewright("delete", "cluster", NAME, "--yes")
    for name, state in before.items():
        rack.assert_is_as(name, state)
