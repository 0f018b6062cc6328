"""The drivers of warm pools, and of the lifecycle hooks that wait for an instance to be warm."""

from __future__ import annotations

from kubewright.clouds.aws import tag_names
from kubewright.clouds.aws.api import Aws, Raw
from kubewright.clouds.aws.drivers.base import NOT_YET, AwsDriver, pick
from kubewright.clouds.aws.drivers.machines import LifecycleHook


def warmed_instances(aws: Aws, group: Raw) -> dict[str, str]:
    """Return each one's lifecycle state, by its id. The group's description leaves them out."""
    if "WarmPoolConfiguration" not in group:
        return {}
    at = pick(group, "AutoScalingGroupName")
    listed = aws.pages("autoscaling", "describe_warm_pool", "Instances", ignore=["not found"], **at)
    return {each["InstanceId"]: each["LifecycleState"] for each in listed}


class WarmPoolHook(LifecycleHook):
    kind, needs = "WarmPoolHook", ("AutoscalingGroup",)
    suffix, name_form = tag_names.WARM_POOL_HOOK, f"{tag_names.WARM_POOL_HOOK}-{{}}"
    # The instances that a roll launches from then on would never complete it.
    is_deleted_at_once = True

    def may_exist(self) -> bool:
        return self.context.aws_status.has_had_warm_pools


class WarmPool(AwsDriver):
    kind, key, service = "WarmPool", "AutoScalingGroupName", "autoscaling"
    gone, needs = ("No warm pool found", "not found"), ("AutoscalingGroup", "WarmPoolHook")
    # The instances that it launches from then on would join, and then be stopped.
    is_deleted_at_once = True

    def find(self) -> dict[str, Raw]:
        groups = (
            self.all_of("AutoscalingGroup") if self.context.aws_status.has_had_warm_pools else {}
        )
        return {
            name: pool | pick(group, self.key)
            for name, group in groups.items()
            if (pool := group.get("WarmPoolConfiguration")) and not pool.get("Status")
        }

    def read(self, name: str, raw: Raw) -> Raw:
        found = pick(raw, "MinSize PoolState") | {self.key: self.ref("AutoscalingGroup", name)}
        most = raw.get("MaxGroupPreparedCapacity", -1)
        return found | {"MaxGroupPreparedCapacity": None if most == -1 else most}

    def make(self, name: str, new: Raw) -> Raw:
        # -1 takes back a maximum that was set before.
        self.call("put_warm_pool", retry_on=NOT_YET, **{"MaxGroupPreparedCapacity": -1, **new})
        return new

    def remove(self, raw: Raw) -> None:
        self.discard("delete_warm_pool", ForceDelete=True, **pick(raw, self.key))
