"""A cluster that the first release made. tests/long has one whose machines really run."""

import json
import subprocess
from datetime import timedelta

import pytest

from tests.clouds.aws.account import (
    APPLY,
    NAME,
    assert_settled,
    changes,
    holdings,
    stored,
    tags,
    write,
)
from tests.fakes.aws import BUCKET
from tests.promises.first_release import first_release

pytestmark = pytest.mark.binaries


def ids(aws):
    held = holdings(aws)
    return {
        "volumes": {e["VolumeId"] for e in held["Volumes"] if "kubewright/member" in tags(e)},
        "balancers": {each["LoadBalancerArn"] for each in held["Balancers"]},
        "target groups": {each["TargetGroupArn"] for each in held["TargetGroups"]},
    }


def instances(aws):
    return {each["InstanceId"] for each in holdings(aws)["Instances"]}


@pytest.mark.parametrize("first", [APPLY, None], ids=["apply first", "roll first"])
def test_it_plans_one_roll_and_keeps_etcds_volumes(aws, kw, tmp_path, first):
    write(main={"minSize": 3})
    subprocess.run([*first_release(tmp_path / "old"), *APPLY.split()], check=True)
    # Too old to be still starting.
    for instance in aws.ec2().all_instances():
        instance.launch_time -= timedelta(hours=1)
    kept, old, keys = ids(aws), instances(aws), stored(aws, "keys/keyring.json")
    assert len(kept["volumes"]) == 3
    assert "main" in kw(f"get ig --name {NAME}")

    planned = changes(kw)
    assert {key for key in planned if not key.startswith("update ")} == {
        f"create SecurityGroupRule from-masters.{NAME}-ingress-icmp-3to4-api-elb.{NAME}",
        "replace Machines main",
        "replace Machines nodes",
    }
    of_volumes = [
        each for key in planned if "Volume" in key for each in planned[key]["differences"]
    ]
    assert all(each["field"].startswith("Tags.") for each in of_volumes)
    assert "termination-handler" not in json.dumps(planned)
    reason = {"field": "agent version", "old": "1", "new": "2"}
    assert reason in planned["replace Machines main"]["differences"]

    if first:
        kw(first)
        assert instances(aws) == old
    kw(f"rolling-update cluster {NAME} --cloudonly --yes")
    assert instances(aws).isdisjoint(old)
    assert (ids(aws), stored(aws, "keys/keyring.json")) == (kept, keys)
    if not first:
        assert f"update StateStore {NAME}" in changes(kw)
        assert "NoncurrentVersionExpiration" in kw.run(APPLY).err
    assert_settled(kw)

    kw(f"upgrade cluster {NAME} --yes")
    kw(f"update cluster {NAME} --yes")
    assert ids(aws) == kept
    kw(f"delete cluster {NAME} --yes")
    assert (instances(aws), holdings(aws)["Files"]) == (set(), [])
    assert not any(ids(aws).values())


def test_a_cluster_with_a_newer_agent_is_not_rolled_back(aws, kw):
    write()
    kw(APPLY)
    record = json.loads(stored(aws, "cluster.json"))
    record["pins"]["agent"] = "99"
    aws.client("s3").put_object(
        Bucket=BUCKET, Key=f"team/{NAME}/cluster.json", Body=json.dumps(record)
    )
    assert "revision 99 of the agent" in kw.run(APPLY).err
