"""Model the SQS queues that tell the termination handler and Karpenter of interruptions."""

from __future__ import annotations

from collections.abc import Iterator

from kubewright.clouds.aws.model.context import ModelContext
from kubewright.graph.resources import Resource
from kubewright.graph.values import Json, Ref
from kubewright.spec.model.roles import Role

HOOK = "NTHLifecycleHook"

_SCHEDULED = ("aws.health", "AWS Health Event")
_STATE = ("aws.ec2", "EC2 Instance State-change Notification")
_SPOT = ("aws.ec2", "EC2 Spot Instance Interruption Warning")
_REBALANCE = ("aws.ec2", "EC2 Instance Rebalance Recommendation")
_FOR_THE_HANDLER = {
    "ASGLifecycle": ("aws.autoscaling", "EC2 Instance-terminate Lifecycle Action"),
    "InstanceScheduledChange": _SCHEDULED,
    "InstanceStateChange": _STATE,
    "SpotInterruption": _SPOT,
}
_FOR_KARPENTER = {
    "KarpenterRebalance": _REBALANCE,
    "KarpenterScheduledChange": _SCHEDULED,
    "KarpenterSpotInterruption": _SPOT,
    "KarpenterStateChange": _STATE,
}


def hook_name(group: str) -> str:
    return f"{group.replace('.', '-')}-{HOOK}"


def queue_arn(context: ModelContext) -> str:
    return context.arn("sqs", context.names.queue, regional=True)


def queue_url(context: ModelContext) -> str:
    return f"https://sqs.{context.region}.{context.domain}/{context.aws_status.account}/{context.names.queue}"


def notices(context: ModelContext) -> Iterator[Resource]:
    # A message goes to one reader, so the two cannot share a queue.
    if context.spec.karpenter.enabled:
        yield from _queue(context, context.names.karpenter_queue, _FOR_KARPENTER)
    if (handler := context.spec.node_termination_handler).uses_queue:
        more = {"RebalanceRecommendation": _REBALANCE} if handler.enable_rebalance_draining else {}
        yield from _queue(context, context.names.queue, _FOR_THE_HANDLER | more)
        yield from _hooks(context)


def _queue(
    context: ModelContext, queue: str, events: dict[str, tuple[str, str]]
) -> Iterator[Resource]:
    ours = context.arn("events", f"rule/{context.names.rule('*')}", regional=True)
    statement = {
        "Effect": "Allow",
        "Principal": {"Service": "events.amazonaws.com"},
        "Action": "sqs:SendMessage",
        "Resource": context.arn("sqs", queue, regional=True),
        "Condition": {"ArnLike": {"aws:SourceArn": ours}},
    }
    policy = Json(Version="2012-10-17", Statement=[statement])
    attributes = {"QueueName": queue, "MessageRetentionPeriod": 300, "Policy": policy}
    yield Resource("Queue", queue, attributes | {"Tags": context.tags(queue)})
    for event, (source, detail) in events.items():
        name, pattern = (
            context.names.rule(event),
            Json({"source": [source], "detail-type": [detail]}),
        )
        if source == "aws.health":
            pattern["detail"] = {"service": ["EC2"], "eventTypeCategory": ["scheduledChange"]}
        yield Resource(
            "EventRule", name, {"Name": name, "EventPattern": pattern, "Tags": context.tags(name)}
        )
        target = {"Rule": Ref("EventRule", name), "Arn": Ref("Queue", queue, "QueueArn")}
        yield Resource("EventTarget", f"{name}-Target", {**target, "TargetId": "queue"})


def _hooks(context: ModelContext) -> Iterator[Resource]:
    for name, group in context.manifest.groups.items():
        if group.role is not Role.BASTION and not group.uses_karpenter:
            hook = {
                "AutoScalingGroupName": Ref(
                    "AutoscalingGroup", context.names.group(name, group.role)
                ),
                "LifecycleHookName": hook_name(name),
                "LifecycleTransition": "autoscaling:EC2_INSTANCE_TERMINATING",
                "DefaultResult": "CONTINUE",
                "HeartbeatTimeout": 300,
            }
            yield Resource("LifecycleHook", f"{name}-{HOOK}", hook)
