"""Model the SQS queue that tells the termination handler when an instance is about to terminate."""

from __future__ import annotations

from collections.abc import Iterator

from kubewright.clouds.aws.model.context import ModelContext
from kubewright.graph.resources import Resource
from kubewright.graph.values import Json, Ref
from kubewright.spec.model.roles import Role

HOOK = "NTHLifecycleHook"

_REBALANCE = "RebalanceRecommendation"
_EVENTS = {
    "ASGLifecycle": ("aws.autoscaling", "EC2 Instance-terminate Lifecycle Action"),
    "InstanceScheduledChange": ("aws.health", "AWS Health Event"),
    "InstanceStateChange": ("aws.ec2", "EC2 Instance State-change Notification"),
    "SpotInterruption": ("aws.ec2", "EC2 Spot Instance Interruption Warning"),
    _REBALANCE: ("aws.ec2", "EC2 Instance Rebalance Recommendation"),
}


def hook_name(group: str) -> str:
    return f"{group.replace('.', '-')}-{HOOK}"


def queue_arn(context: ModelContext) -> str:
    return context.arn("sqs", context.names.queue, regional=True)


def queue_url(context: ModelContext) -> str:
    return f"https://sqs.{context.region}.{context.domain}/{context.aws_status.account}/{context.names.queue}"


def notices(context: ModelContext) -> Iterator[Resource]:
    handler, queue = context.spec.node_termination_handler, context.names.queue
    if not handler.uses_queue:
        return
    ours = context.arn("events", f"rule/{context.names.rule('*')}", regional=True)
    statement = {
        "Effect": "Allow",
        "Principal": {"Service": "events.amazonaws.com"},
        "Action": "sqs:SendMessage",
        "Resource": queue_arn(context),
        "Condition": {"ArnLike": {"aws:SourceArn": ours}},
    }
    policy = Json(Version="2012-10-17", Statement=[statement])
    attributes = {"QueueName": queue, "MessageRetentionPeriod": 300, "Policy": policy}
    yield Resource("Queue", queue, attributes | {"Tags": context.tags(queue)})
    for event, (source, detail) in _EVENTS.items():
        if event == _REBALANCE and not handler.enable_rebalance_draining:
            continue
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
    for name, group in context.manifest.groups.items():
        if group.role is not Role.BASTION:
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
