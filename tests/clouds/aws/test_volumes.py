"""etcd's volumes: duplicates of them, and their KMS keys."""

from datetime import timedelta

import pytest

from kubewright.clock import Clock
from kubewright.clouds.aws.agent import volumes
from kubewright.clouds.aws.api import Aws
from kubewright.errors import TemporaryError
from tests.clouds.aws.account import (
    APPLY,
    NAME,
    assert_settled,
    changes,
    counts,
    holdings,
    named,
    tags,
    write,
)
from tests.fakes.aws import REGION

VOLUME = f"main-1.etcd-main.{NAME}"


def duplicated(aws, kw):
    """Returns the ids of the member's first volume and of a newer one with the same tags."""
    write()
    kw(APPLY)
    first = named(aws, "Volumes", VOLUME)
    aws.ec2().volumes[first["VolumeId"]].create_time -= timedelta(minutes=1)
    second = aws.client("ec2").create_volume(
        **{key: first[key] for key in ("AvailabilityZone", "Size", "VolumeType", "Encrypted")},
        **{key: first[key] for key in ("Iops", "Throughput")},
        TagSpecifications=[{"ResourceType": "volume", "Tags": first["Tags"]}],
    )
    return first["VolumeId"], second["VolumeId"]


def control_plane(aws):
    return named(aws, "Instances", f"main.masters.{NAME}")


def taken_by_the_agent(aws):
    instance = control_plane(aws)
    cluster_id = tags(instance)["kubewright/cluster-id"]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_ACCESS_KEY_ID", "agent")
        with pytest.raises(TemporaryError, match="is being attached") as raised:
            volumes.take_member(Aws(REGION, Clock()), cluster_id, instance, ["main"])
    return raised.value.message.split()[0]


def test_of_two_free_volumes_the_agent_takes_the_oldest_and_no_plan_deletes_one(aws, kw):
    first, _ = duplicated(aws, kw)
    assert_settled(kw)
    assert taken_by_the_agent(aws) == first


def test_the_attached_volume_stays_the_members_and_its_duplicate_goes_with_the_cluster(aws, kw):
    first, second = duplicated(aws, kw)
    at = {"VolumeId": second, "InstanceId": control_plane(aws)["InstanceId"], "Device": "/dev/xvdu"}
    aws.client("ec2").attach_volume(**at)
    (change,) = changes(kw).values()
    assert (change["action"], change["name"]) == ("update", VOLUME)
    assert change["differences"] == [{"field": "Duplicates", "old": [first], "new": None}]
    kw(APPLY)
    assert "ec2:ModifyVolume" not in aws.calls
    assert_settled(kw)
    assert {first, second} <= {each["VolumeId"] for each in holdings(aws)["Volumes"]}
    # As between two machines of a roll.
    aws.client("ec2").detach_volume(**at)
    assert taken_by_the_agent(aws) == second
    kw(f"delete cluster {NAME} --yes")
    assert counts(aws)["Volumes"] == 0


def test_a_volume_that_ec2_drops_over_its_kms_key_fails_the_apply(aws, kw, quick_clock):
    def drop(call):
        if call == "ec2:DescribeVolumes":
            aws.ec2().volumes.clear()

    write()
    aws.interfere = drop
    assert "Check that the account's default EBS key exists" in kw.run(APPLY).err
    assert counts(aws)["Groups"] == 0
