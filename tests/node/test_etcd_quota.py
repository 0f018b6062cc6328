"""kOps' way to set etcd's quota."""

import pytest

from kubewright.node.config.etcd import etcd
from tests.node.machines import PLATFORM
from tests.spec.samples import built, manifest, problems

QUOTA = "ETCD_QUOTA_BACKEND_BYTES"


def with_env(events, main=""):
    members = "etcdMembers: [{name: a, instanceGroup: control}]"
    spec = f"""subnets: [{{name: a, zone: eu-west-1a, type: Public}}]
etcdClusters:
- {{name: main, {members}, manager: {{env: [{main}]}}}}
- {{name: events, {members}, manager: {{env: [{events}]}}}}"""
    return manifest(spec, cloud="aws")


def quotas(text):
    daemons = etcd(built(text).cluster, PLATFORM).daemons
    return {
        each.name: word.partition("=")[2]
        for each in daemons
        for word in each.command
        if word.startswith("--quota-backend-bytes=")
    }


@pytest.mark.parametrize("value", ['"8589934592"', "8589934592"])
def test_each_etcd_cluster_gets_its_own_quota(value):
    variable = f"{{name: {QUOTA}, value: {value}}}"
    assert quotas(with_env(variable)) == {"etcd-events": "8589934592"}
    assert quotas(with_env("", variable)) == {"etcd": "8589934592"}


@pytest.mark.parametrize(
    ("variable", "field", "message"),
    [
        (f"{{name: {QUOTA}, value: 8Gi}}", "value", "is not a quota in bytes"),
        (f"{{name: {QUOTA}, value: 8192}}", "value", "is not a quota in bytes"),
        ("{name: ETCD_METRICS, value: basic}", "name", "no other variable is supported"),
    ],
)
def test_any_other_variable_or_unit_is_refused_by_name(variable, field, message):
    problem = problems(with_env(variable))[0]
    assert f"manager.env[0].{field}" in str(problem)
    assert message in str(problem)


def test_a_quota_must_leave_half_of_the_volume_free():
    half = 10 * 2**30
    assert quotas(with_env("", f"{{name: {QUOTA}, value: {half}}}")) == {"etcd": str(half)}
    text = with_env(f"{{name: {QUOTA}, value: {half + 1}}}")
    (problem,) = map(str, problems(text))
    assert "etcdClusters[1].manager.env[0].value: is more than half of a member's volume" in problem
    assert f"Lower it to {half}, or set each member's volumeSize to 21 or more" in problem
    larger = text.replace("instanceGroup: control", "instanceGroup: control, volumeSize: 21")
    assert quotas(larger) == {"etcd-events": str(half + 1)}
