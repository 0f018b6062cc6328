"""Lowering a group's maximum: AWS terminates nothing, and the roll drains what the plan named."""

import re
from pathlib import Path

import pytest

from kubewright.clouds.aws import fleet
from kubewright.lifecycle.context import Context
from kubewright.lifecycle.self_managed.cluster import SelfManagedCluster
from kubewright.lifecycle.self_managed.roll.steps import MachineSteps
from kubewright.store.state import open_state
from tests.clouds.aws.account import (
    APPLY,
    NAME,
    assert_settled,
    changes,
    holdings,
    named,
    tags,
    write,
)

ROLL = f"rolling-update cluster {NAME} --cloudonly --yes"

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("no_pauses")]


def running(aws):
    return {each["InstanceId"] for each in holdings(aws)["Instances"]}


def bounds(aws, name=f"nodes.{NAME}"):
    group = named(aws, "Groups", name)
    return group["MinSize"], group["DesiredCapacity"], group["MaxSize"]


@pytest.mark.parametrize("by_terraform", [False, True])
def test_the_machines_that_the_preview_names_are_drained_and_go(aws, kw, monkeypatch, by_terraform):
    write(nodes={"minSize": 4})
    kw(APPLY)
    before, drained = running(aws), set()
    write(nodes={"minSize": 1, "maxSize": 2})
    planned = changes(kw, "apply -f c.yaml")
    doomed = set(re.findall(r"i-\w+", planned["delete Machines nodes"]["effect"]))
    assert len(doomed) == 2

    result = kw.run("apply -f c.yaml --target terraform --yes" if by_terraform else APPLY)
    assert running(aws) == before
    assert "rolling-update cluster" in result.err

    def cordon_and_drain(steps, machine):
        drained.update({machine.name} & running(aws))
        yield 0

    monkeypatch.setattr(MachineSteps, "cordon_and_drain", cordon_and_drain)
    kw(ROLL)
    assert (drained, running(aws), bounds(aws)) == (doomed, before - doomed, (1, 2, 2))
    assert_settled(kw)


def test_terraform_code_that_removes_a_group_waits_for_its_drain(aws, kw):
    generate = "apply -f c.yaml --target terraform --out code --yes"
    write(old={})
    kw(APPLY)
    before = running(aws)

    write(new={})
    assert "would do both at once, and drain nothing" in kw.refuses(generate)
    write()
    kw(generate)
    checked = re.findall(r'"(i-\w+)"', Path("code/kubernetes.tf").read_text())
    kw(ROLL)
    assert set(checked) == before - running(aws) != set()

    kw(generate)
    assert "undrained" not in Path("code/kubernetes.tf").read_text()


@pytest.mark.parametrize("update_strategy", [{}, {"maxSurge": "0", "maxUnavailable": "2"}])
def test_a_group_shrinks_and_is_replaced_in_one_roll(aws, kw, update_strategy):
    write(nodes={"minSize": 4})
    kw(APPLY)
    write({"rollingUpdate": update_strategy}, nodes={"minSize": 2, "machineType": "m5.large"})
    kw(APPLY)
    kw(ROLL)
    # The control plane, the four from before, and two new ones.
    assert (len(aws.ec2().all_instances()), bounds(aws)) == (7, (2, 2, 2))
    assert_settled(kw)


def test_a_roll_that_is_killed_before_it_lowers_the_maximum_is_finished(aws, kw):
    write(nodes={"minSize": 2})
    kw(APPLY)
    write(nodes={"minSize": 1})
    kw(APPLY)
    aws.interfere = {"autoscaling:TerminateInstanceInAutoScalingGroup": (400, "Refused", True)}.get
    assert kw.run(ROLL).code == 1
    aws.interfere = lambda call: None
    kw(ROLL)
    assert (len(aws.ec2().all_instances()), bounds(aws)) == (3, (1, 1, 1))


def test_a_smaller_control_plane_loses_no_machine_before_its_member_has_left(aws, kw):
    write(main={"minSize": 3})
    kw(APPLY)
    before = running(aws)
    write()
    kw(APPLY)
    assert (running(aws), bounds(aws, f"main.masters.{NAME}")) == (before, (1, 3, 3))


@pytest.mark.parametrize(
    ("handler", "hooks"), [(None, 2), ({"taintNode": True}, 2), ({"enabled": False}, 0)]
)
def test_a_new_cluster_has_the_termination_handler(aws, kw, handler, hooks):
    write({"nodeTerminationHandler": handler})
    assert (
        sum(key.startswith("create LifecycleHook") for key in changes(kw, "apply -f c.yaml"))
        == hooks
    )


def test_a_control_plane_machine_does_not_wait_out_the_handlers_hook(aws, kw, monkeypatch):
    """moto has no lifecycle actions, so the group's answer and that call are stood in for."""
    write()
    kw(APPLY)
    machines = SelfManagedCluster.applied(Context(open_state()), NAME).fleet
    instance = named(aws, "Instances", full := f"main.masters.{NAME}")
    waiting = {"InstanceId": instance["InstanceId"], "LifecycleState": "Terminating:Wait"}
    monkeypatch.setattr(fleet, "autoscaling_group", lambda *_: {"Instances": [waiting]})
    aws.interfere = {"autoscaling:CompleteLifecycleAction": (403, "AccessDenied", False)}.get
    assert machines._still_runs(instance["InstanceId"], tags(instance))
    assert ("operator", "autoscaling:CompleteLifecycleAction") in aws.callers
    hooks = aws.client("autoscaling").describe_lifecycle_hooks(AutoScalingGroupName=full)
    assert [each["LifecycleHookName"] for each in hooks["LifecycleHooks"]] == [
        fleet.hook_name("main")
    ]
