"""Warm pools and launch hooks as AWS documents them. moto only stores a pool's settings.

Unlike AWS, no hook times out, and a pool is refilled only when it is described or changed.
"""

from moto.autoscaling.exceptions import ValidationError
from moto.autoscaling.models import AutoScalingBackend, FakeAutoScalingGroup, InstanceState
from moto.autoscaling.responses import AutoScalingResponse
from moto.core.responses import ActionResult, EmptyResult

from tests.fakes import launches
from tests.fakes.patching import around

_STOPPED = "Warmed:Stopped"


def warmed(group):
    """The pool's instances. One that was terminated from outside has left it."""
    states = vars(group).setdefault("warmed", [])
    states[:] = [each for each in states if each.instance.state != "terminated"]
    return states


def take(group):
    """Start a warmed instance, if the group has one."""
    for state in (each for each in warmed(group) if each.lifecycle_state == _STOPPED):
        warmed(group).remove(state)
        state.instance.start()
        return state.instance
    return None


def state_after_launch(group):
    return "Pending:Wait" if _launch_hooks(group) else "InService"


def _launch_hooks(group):
    hooks = group.autoscaling_backend.describe_lifecycle_hooks(group.name)
    return [each.name for each in hooks if each.lifecycle_transition.endswith("LAUNCHING")]


def _fill(group):
    if not (pool := group.warm_pool):
        return
    most = pool.max_group_prepared_capacity
    size = max((group.max_size if most is None else most) - group.desired_capacity, pool.min_size)
    while len(warmed(group)) < size:
        instance = launches.for_group(group, group.get_propagated_tags())
        warmed(group).append(
            InstanceState(instance, "Warmed:Pending:Wait", autoscaling_group=group)
        )
        if not _launch_hooks(group):
            _go_on(warmed(group)[-1])


def _go_on(state):
    if state.lifecycle_state.startswith("Warmed"):
        state.instance.stop()
    state.lifecycle_state = _STOPPED if state.lifecycle_state.startswith("Warmed") else "InService"


def _empty(group):
    for state in warmed(group):
        state.instance.terminate()


def mend():
    @around(FakeAutoScalingGroup, "put_warm_pool")
    def put(original, group, **given):
        if given["max_group_prepared_capacity"] == -1:
            given["max_group_prepared_capacity"] = None
        original(group, **given)
        _fill(group)

    for operation in ("delete_warm_pool", "delete_auto_scaling_group"):

        @around(AutoScalingBackend, operation)
        def terminate(original, backend, group_name):
            if group := backend.autoscaling_groups.get(group_name):
                _empty(group)
            original(backend, group_name)

    @around(AutoScalingResponse, "describe_warm_pool")
    def describe(_, response):
        group = _group(response)
        _fill(group)
        return ActionResult({"WarmPoolConfiguration": group.warm_pool, "Instances": warmed(group)})

    @around(AutoScalingBackend, "describe_auto_scaling_instances")
    def with_warmed(original, backend, instance_ids):
        states = (each for group in backend.autoscaling_groups.values() for each in warmed(group))
        return original(backend, instance_ids) + [
            e for e in states if e.instance.id in instance_ids
        ]

    AutoScalingResponse.complete_lifecycle_action = _complete


def _group(response):
    return response.autoscaling_backend.autoscaling_groups[
        response._get_param("AutoScalingGroupName")
    ]


def _complete(response):
    group, name = _group(response), response._get_param("InstanceId")
    is_known = response._get_param("LifecycleHookName") in _launch_hooks(group)
    for state in (*group.instance_states, *warmed(group)) if is_known else ():
        if state.instance.id == name and state.lifecycle_state.endswith("Pending:Wait"):
            _go_on(state)
            return EmptyResult()
    raise ValidationError(f"No active Lifecycle Action found with instance ID {name}")
