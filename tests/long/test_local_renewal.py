"""A local cluster renews its certificates with no operator there."""

import json
from datetime import timedelta

import pytest

from kubewright.clouds.local import renewal
from kubewright.lifecycle.self_managed.cluster import SelfManagedCluster
from tests.e2e.test_operations import Earlier
from tests.e2e.traffic import context_of
from tests.e2e.users import eventually, manifest, user_at

pytestmark = pytest.mark.binaries


def test_the_supervisor_renews_them_and_restarts_nothing(home):
    def days_left():
        rows = json.loads(user.kubewright("get", "certificates", "-o=json").stdout)
        return {row["daysLeft"] for row in rows if row["holder"] != "authority"}

    sooner = "from kubewright.clouds.local import renewal; renewal.INTERVAL /= 120"
    assert timedelta(seconds=30) == renewal.INTERVAL / 120
    with user_at(home) as user:
        command = (
            "python",
            "-c",
            f"{sooner}; import runpy; runpy.run_module('kubewright', run_name='__main__')",
        )
        user.run(*command, "apply", "-f-", "--yes", stdin=manifest("demo"))
        cluster = SelfManagedCluster.applied(context_of(user, clock=Earlier(300)), "demo")
        before = cluster.fleet.machines()
        for machine in before:
            cluster.fleet.renew_certificates(machine.name, cluster.keyring, reboot=False)
        assert days_left() == {64}

        eventually(lambda: days_left() == {364}, 60)

        assert [each.booted for each in cluster.fleet.machines()] == [
            each.booted for each in before
        ]
        user.kubewright("stop", "cluster")
        user.kubewright("start", "cluster")
        assert "Warning" not in user.kubewright("validate", "cluster", "--wait=1m").stderr
        user.assert_plan_is_empty("demo")
