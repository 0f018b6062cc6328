"""Replacing instances through their autoscaling groups, with no machine really running."""

import base64

import pytest

from kubewright.clock import Clock
from kubewright.store.backups import Backups
from kubewright.store.opening import open_blobs
from kubewright.store.state import open_state
from tests.cli.stores import edit_status
from tests.clouds.aws.account import (
    APPLY,
    NAME,
    age_instances,
    assert_settled,
    changes,
    counts,
    holdings,
    named,
    tags,
    write,
)

ROLL = f"rolling-update cluster {NAME} --cloudonly --yes"

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("no_pauses")]


def sizes(aws, group):
    found = (
        each
        for each in holdings(aws)["Instances"]
        if tags(each)["kops.k8s.io/instancegroup"] == group
    )
    return sorted(each["InstanceType"] for each in found)


@pytest.mark.parametrize(
    "update_strategy", [{}, {"maxSurge": "0"}, {"maxSurge": "2", "maxUnavailable": "1"}]
)
def test_a_roll_replaces_each_outdated_instance_once(aws, kw, update_strategy):
    write({"rollingUpdate": update_strategy}, nodes={"minSize": 3}, jump={"role": "Bastion"})
    kw(APPLY)
    larger = {"machineType": "m5.large"}
    write(
        {"rollingUpdate": update_strategy},
        main=larger,
        nodes={"minSize": 3} | larger,
        jump={"role": "Bastion"} | larger,
    )
    assert "Machines are out of date" in kw(APPLY)
    age_instances(aws)
    found = changes(kw)
    assert found.keys() == {f"replace Machines {group}" for group in ("jump", "main", "nodes")}
    assert {"field": "InstanceType", "old": "t3.medium", "new": "m5.large"} in found[
        "replace Machines nodes"
    ]["differences"]
    kw(ROLL)
    assert [sizes(aws, group) for group in ("jump", "main", "nodes")] == [
        ["m5.large"] * n for n in (1, 1, 3)
    ]
    assert len(aws.ec2().all_instances()) == 10
    assert_settled(kw)


@pytest.mark.parametrize(
    "call", ["autoscaling:DetachInstances", "ec2:CreateTags", "ec2:TerminateInstances"]
)
@pytest.mark.parametrize("takes_effect", [False, True])
def test_a_roll_that_was_cut_short_is_finished(aws, kw, call, takes_effect):
    write(nodes={"minSize": 2, "maxSize": 5})
    kw(APPLY)
    write(nodes={"minSize": 2, "maxSize": 5, "machineType": "m5.large"})
    kw(APPLY)
    aws.interfere = {call: (400, "Refused", takes_effect)}.get
    assert kw.run(ROLL).code == 1
    aws.interfere = lambda call: None
    kw(ROLL)
    assert sizes(aws, "nodes") == ["m5.large"] * 2
    assert_settled(kw)


def test_a_group_is_deleted_with_its_template(aws, kw):
    write()
    kw(APPLY)
    before = counts(aws) | {"Files": None}
    write(spare={"minSize": 0})
    kw(APPLY)
    kw(f"delete instancegroup spare --name {NAME} --yes")
    assert counts(aws) | {"Files": None} == before
    assert_settled(kw, f"update cluster {NAME}")


@pytest.mark.parametrize("seen_by", ["an apply", "the machines alone"])
def test_lost_volumes_are_not_quietly_made_anew(aws, kw, seen_by):
    write()
    kw(APPLY)
    store = open_state().cluster(NAME)
    record = store.read()
    if seen_by == "an apply":
        edit_status(store, etcd_members=("main-1",))
    else:
        backups = Backups(open_blobs(f"{store.url}/backups"))
        backups.mark_formed(record.status.etcd_epoch, Clock().now())
    aws.client("ec2").delete_volume(
        VolumeId=named(aws, "Volumes", f"main-1.etcd-main.{NAME}")["VolumeId"]
    )
    assert "lost the disks of main-1" in kw.refuses(APPLY)


def test_lost_volumes_count_also_when_their_members_leave_the_spec(aws, kw):
    write(main={"minSize": 3})
    kw(APPLY)
    store = open_state().cluster(NAME)
    edit_status(store, etcd_members=("main-1", "main-2", "main-3"))
    write()
    assert "no quorum" not in kw.run("apply -f c.yaml").err
    for volume in holdings(aws)["Volumes"]:
        if tags(volume).get("Name", "").startswith(("main-2.", "main-3.")):
            aws.client("ec2").delete_volume(VolumeId=volume["VolumeId"])
    assert "lost the disks of main-2, main-3" in kw.refuses(APPLY)


def test_an_instance_that_never_joins_has_its_last_words_shown(aws, kw):
    write()
    kw(APPLY)
    name = named(aws, "Instances", f"main.masters.{NAME}")["InstanceId"]
    said = ["[9.1] noise", "kubewright: FAILED agent", "kubewright: waits to fetch: HTTP Error 404"]
    aws.consoles[name] = "\r\n".join(said)
    assert (
        kw(f"logs {name} agent --name {NAME}") == "FAILED agent\nwaits to fetch: HTTP Error 404\n"
    )
    result = kw.run(f"validate cluster {NAME}")
    assert result.code == 1
    assert 'last logged: "waits to fetch: HTTP Error 404"' in " ".join(
        (result.out + result.err).split()
    )


def test_user_data_is_small_and_holds_no_secret(aws, kw):
    write({"fileAssets": [{"path": "/etc/token", "content": "hunter2"}]})
    kw(APPLY)
    for instance in holdings(aws)["Instances"]:
        found = aws.client("ec2").describe_instance_attribute(
            InstanceId=instance["InstanceId"], Attribute="userData"
        )
        text = base64.b64decode(found["UserData"]["Value"]).decode()
        assert 1000 < len(text) < 4096
        assert not any(
            word in text for word in ("hunter2", base64.b64encode(b"hunter2").decode(), "PRIVATE")
        )
