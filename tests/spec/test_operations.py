import pytest

from tests.spec.samples import built, manifest, problems


@pytest.mark.parametrize(
    ("shared", "own", "limits"),
    [
        ("{}", "{}", (1, 0)),
        ("{maxSurge: 0}", "{}", (0, 1)),
        ("{maxSurge: 3, maxUnavailable: 2}", "{maxSurge: 0}", (0, 2)),
        ("{}", "{maxSurge: 25%, maxUnavailable: 25%}", (3, 2)),
        ("{}", "{maxSurge: 0%, maxUnavailable: 1%}", (0, 1)),
    ],
)
def test_a_group_of_ten_takes_its_own_limits_before_the_clusters(shared, own, limits):
    found = built(manifest(f"rollingUpdate: {shared}", nodes=f"rollingUpdate: {own}"))
    update_strategy = found.groups["nodes"].rolling_update.over(found.cluster.rolling_update)
    assert update_strategy.limits(10) == limits


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ({"control": "rollingUpdate: {maxSurge: 1}"}, "must be 0 in the control plane"),
        ({"control": "rollingUpdate: {maxUnavailable: 2}"}, "must be 1 in the control plane"),
        (
            {
                "cluster": "rollingUpdate: {maxSurge: 0}",
                "nodes": "rollingUpdate: {maxUnavailable: 0%}",
            },
            "has 0 for both",
        ),
        ({"nodes": "rollingUpdate: {maxSurge: 120%}"}, "a number of machines or a percentage"),
        ({"nodes": "rollingUpdate: {maxSurge: -1}"}, "a number of machines or a percentage"),
        ({"cluster": "backups: {interval: 5s}"}, "5s is too short"),
    ],
)
def test_a_pace_that_cannot_be_kept_is_refused(lines, message):
    (problem,) = problems(manifest(**lines))
    assert message in problem.message
