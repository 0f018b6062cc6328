"""Shrink a node group by the instances that were drained.

Given a lower desiredSize, EKS terminates instances of its own choice and drains none of them.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from kubewright.clouds.aws.api import Aws, Raw
from kubewright.clouds.managed.model import LivePool, Operation, Settings, done, in_turn
from kubewright.errors import KubewrightError


def shrink(
    aws: Aws,
    pool: LivePool,
    changes: Settings,
    drained: Sequence[str],
    change: Callable[[Settings], Operation],
) -> Operation:
    """Terminate the drained instances, and then deliver the new bounds through `change`."""
    size, doomed = changes["size"], {each.rpartition("/")[2] for each in drained}

    def lower_minimum() -> Operation:
        # An Auto Scaling group refuses to go below its minimum.
        return change({"minSize": size}) if pool.settings["minSize"] > size else done

    def terminate() -> Operation:
        for instance in sorted(doomed.intersection(_instances(aws, pool))):
            aws.call(
                "autoscaling",
                "terminate_instance_in_auto_scaling_group",
                InstanceId=instance,
                ShouldDecrementDesiredCapacity=_capacity(aws, pool) > size,
            )
        return done

    def set_bounds() -> Operation:
        if len(left := set(_instances(aws, pool)) - doomed) > size:
            raise KubewrightError(
                f"The pool {pool.name} has {len(left)} instances that were not drained, and EKS "
                f"would terminate all but {size}. Some have just started, or never became Nodes.",
                fix="Run the command again. With --cloudonly, EKS terminates them undrained.",
            )
        return change(
            {key: changes[key] for key in changes.keys() & {"minSize", "maxSize", "size"}}
        )

    return in_turn(lower_minimum, terminate, set_bounds)


def _groups(aws: Aws, pool: LivePool) -> list[Raw]:
    names = [each["name"] for each in pool.raw["resources"]["autoScalingGroups"]]
    return aws.pages(
        "autoscaling",
        "describe_auto_scaling_groups",
        "AutoScalingGroups",
        AutoScalingGroupNames=names,
    )


def _capacity(aws: Aws, pool: LivePool) -> int:
    return sum(group["DesiredCapacity"] for group in _groups(aws, pool))


def _instances(aws: Aws, pool: LivePool) -> list[str]:
    return [
        each["InstanceId"]
        for group in _groups(aws, pool)
        for each in group["Instances"]
        if not each["LifecycleState"].startswith("Terminat")
    ]
