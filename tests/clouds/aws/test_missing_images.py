"""No machine is terminated once the AMI of its replacement has been deregistered."""

from datetime import timedelta

import pytest

from kubewright.store.state import open_state
from tests.clouds.aws.account import APPLY, NAME, holdings, named, write
from tests.fakes.aws import UBUNTU

PINNED = "ami-amd6420260714"
GONE = f"its AMI {PINNED} is no longer available"
ROLL = f"rolling-update cluster {NAME} --force --cloudonly"

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("quick_clock")]


def instances(aws):
    return {each["InstanceId"] for each in holdings(aws)["Instances"]}


def age(aws):
    """Make the instances too old to be still starting."""
    for instance in aws.ec2().all_instances():
        instance.launch_time -= timedelta(hours=1)


def said(result):
    return " ".join((result.out + result.err).split())


def test_each_command_that_replaces_machines_is_refused_before_any_write(aws, kw):
    write(jump={"role": "Bastion"})
    kw(APPLY)
    aws.ec2().amis.pop(PINNED)
    before, record = instances(aws), open_state().cluster(NAME).read()
    for preview in (ROLL, f"update cluster {NAME}"):
        result = kw.run(preview)
        assert (result.code, GONE in said(result)) == (0, True)
    worker = named(aws, "Instances", f"nodes.{NAME}")["InstanceId"]
    write(jump={"role": "Bastion"}, nodes={"machineType": "m5.large"})
    for command in (
        f"{ROLL} --yes",
        f"{ROLL} --instance-group jump --yes",
        f"delete instance {worker} --name {NAME} --cloudonly --yes",
        f"rotate ca {NAME} --yes",
        # The providers' rolls are this and the first.
        "apply -f c.yaml --yes",
    ):
        result = kw.run(command)
        assert (result.code, GONE in said(result)) == (1, True), said(result)
        assert f"kubewright upgrade cluster {NAME} --yes" in said(result)
    assert (instances(aws), open_state().cluster(NAME).read()) == (before, record)

    aws.add_image("ami-newer", UBUNTU.format("amd64", "20261001"))
    kw(f"upgrade cluster {NAME} --yes")
    kw(f"update cluster {NAME} --yes")
    age(aws)
    kw(f"rolling-update cluster {NAME} --cloudonly --yes")
    assert {each["ImageId"] for each in holdings(aws)["Instances"]} == {"ami-newer"}


@pytest.mark.parametrize("group", ["jump", "main", "nodes"])
def test_an_image_that_goes_during_a_roll_stops_it(aws, kw, group):
    write({"rollingUpdate": {"maxSurge": "0"}}, jump={"role": "Bastion"})
    kw(APPLY)
    age(aws)
    before = instances(aws)

    def deregister(call):
        # The roll has been checked, and now compares the resources.
        if call == "ec2:DescribeVpcs":
            aws.ec2().amis.pop(PINNED, None)

    aws.interfere = deregister
    assert GONE in said(kw.run(f"{ROLL} --instance-group {group} --yes"))
    assert instances(aws) == before
