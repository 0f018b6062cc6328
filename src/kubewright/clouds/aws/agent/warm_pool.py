"""Follow an instance through its warm pool, and complete the lifecycle hook of its launch."""

from __future__ import annotations

from kubewright.clouds.aws import tag_names
from kubewright.clouds.aws.api import Aws, Raw
from kubewright.errors import TemporaryError


def is_warming(aws: Aws, instance: str) -> bool:
    return str(_described(aws, instance)["LifecycleState"]).startswith("Warmed")


def complete_hook(aws: Aws, instance: str) -> None:
    """Complete the hook. It holds an instance as it enters the pool, and again as it leaves."""
    found = _described(aws, instance)
    if (state := found["LifecycleState"].removeprefix("Warmed:")) == "Pending":
        raise TemporaryError("its group has not got as far as the lifecycle hook")
    if state == "Pending:Wait":
        aws.call(
            *("autoscaling", "complete_lifecycle_action"),
            AutoScalingGroupName=found["AutoScalingGroupName"],
            LifecycleHookName=tag_names.WARM_POOL_HOOK,
            InstanceId=instance,
            LifecycleActionResult="CONTINUE",
            # A hook of the user's may be what holds it.
            ignore=["No active Lifecycle Action", "No Lifecycle Hook found"],
        )


def _described(aws: Aws, instance: str) -> Raw:
    answer = aws.call("autoscaling", "describe_auto_scaling_instances", InstanceIds=[instance])
    for found in answer["AutoScalingInstances"]:
        return dict(found)
    raise TemporaryError("no autoscaling group lists it yet")
