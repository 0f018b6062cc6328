"""The drivers of the SQS queues for interruptions, and of their EventBridge rules."""

from __future__ import annotations

import json

from kubewright.clouds.aws.api import Raw, tag_list, tags_of
from kubewright.clouds.aws.drivers.base import NOT_YET, AwsDriver, each_of, pick
from kubewright.errors import KubewrightError
from kubewright.graph.values import Json


class Queue(AwsDriver):
    kind, key, service = "Queue", "QueueUrl", "sqs"
    gone = ("NonExistentQueue", "QueueDoesNotExist")

    def find(self) -> dict[str, Raw]:
        names = self.context.names
        karpenters = (
            self._own(names.karpenter_queue) if self.context.aws_status.has_had_karpenter else {}
        )
        return self._own(names.queue) | karpenters

    def _own(self, name: str) -> dict[str, Raw]:
        if not (at := pick(self.call("get_queue_url", QueueName=name, ignore=self.gone), self.key)):
            return {}
        tags = self.call("list_queue_tags", **at).get("Tags", {})
        if not self.is_ours(tags):
            self.foreign.add(name)
            return {}
        return {name: self._described(at) | {"Tags": tags}}

    def read(self, name: str, raw: Raw) -> Raw:
        return {
            "QueueName": name,
            "MessageRetentionPeriod": int(raw["MessageRetentionPeriod"]),
            "Policy": Json(json.loads(raw.get("Policy") or "{}")),
            "Tags": self.tags(name, raw["Tags"]),
        }

    def make(self, name: str, new: Raw) -> Raw:
        given = {"QueueName": name, "Attributes": _attributes(new), "tags": new["Tags"]}
        made = self.call("create_queue", retry_on=["QueueDeletedRecently"], **given)
        return self._described(pick(made, self.key))

    def change(self, name: str, raw: Raw, new: Raw, old: Raw) -> None:
        self.call("set_queue_attributes", Attributes=_attributes(new), **pick(raw, self.key))

    def retag(self, raw: Raw, added: dict[str, str], removed: list[str]) -> None:
        if removed:
            self.call("untag_queue", TagKeys=removed, **pick(raw, self.key))
        if added:
            self.call("tag_queue", Tags=added, **pick(raw, self.key))

    def remove(self, raw: Raw) -> None:
        self.discard("delete_queue", **pick(raw, self.key))

    def _described(self, at: Raw) -> Raw:
        answer = self.call("get_queue_attributes", AttributeNames=["All"], retry_on=self.gone, **at)
        return {**answer["Attributes"], **at}


def _attributes(new: Raw) -> dict[str, str]:
    return {key: json.dumps(new[key]) for key in ("MessageRetentionPeriod", "Policy")}


class EventRule(AwsDriver):
    kind, key, service, needs = "EventRule", "Name", "events", ("Queue",)
    gone = ("ResourceNotFoundException",)

    def find(self) -> dict[str, Raw]:
        def tagged(raw: Raw) -> Raw:
            return raw | pick(self.call("list_tags_for_resource", ResourceARN=raw["Arn"]), "Tags")

        if not self.desired and not self.all_of("Queue"):
            return {}
        listed = self.pages("list_rules", "Rules", NamePrefix=self.context.names.rule(""))
        described = {each["Name"]: each for each in each_of(tagged, listed)}
        self.foreign = {name for name, raw in described.items() if not self.is_ours(tags_of(raw))}
        return {name: raw for name, raw in described.items() if name not in self.foreign}

    def read(self, name: str, raw: Raw) -> Raw:
        pattern, tags = Json(json.loads(raw["EventPattern"])), self.tags(name, tags_of(raw))
        state = None if raw["State"] == "ENABLED" else raw["State"]
        return {"Name": name, "EventPattern": pattern, "State": state, "Tags": tags}

    def make(self, name: str, new: Raw) -> Raw:
        given = {"EventPattern": json.dumps(new["EventPattern"]), "Tags": tag_list(new["Tags"])}
        self.call("put_rule", Name=name, State="ENABLED", **given)
        return new

    def retag(self, raw: Raw, added: dict[str, str], removed: list[str]) -> None:
        if removed:
            self.call("untag_resource", ResourceARN=raw["Arn"], TagKeys=removed)
        if added:
            self.call("tag_resource", ResourceARN=raw["Arn"], Tags=tag_list(added))

    def remove(self, raw: Raw) -> None:
        self.discard("delete_rule", **pick(raw, self.key))


class EventTarget(AwsDriver):
    kind, key, service, needs = "EventTarget", "Id", "events", ("EventRule", "Queue")
    gone = ("ResourceNotFoundException",)

    def find(self) -> dict[str, Raw]:
        def listed(rule: str) -> list[Raw]:
            return self.pages("list_targets_by_rule", "Targets", Rule=rule, ignore=self.gone)

        rules = self.all_of("EventRule")
        return {
            f"{rule}-{'Target' if each['Id'] == 'queue' else each['Id']}": each | {"Rule": rule}
            for rule, targets in zip(rules, each_of(listed, rules), strict=True)
            for each in targets
        }

    def read(self, name: str, raw: Raw) -> Raw:
        queue = self.ref("Queue", raw["Arn"], "QueueArn")
        return {"Rule": self.ref("EventRule", raw["Rule"]), "Arn": queue, "TargetId": raw["Id"]}

    def make(self, name: str, new: Raw) -> Raw:
        targets = [{"Id": new["TargetId"], "Arn": new["Arn"]}]
        answer = self.call("put_targets", Rule=new["Rule"], Targets=targets, retry_on=NOT_YET)
        _check_entries(answer, f"add a target to the rule {new['Rule']}")
        return new

    def remove(self, raw: Raw) -> None:
        answer = self.call("remove_targets", Rule=raw["Rule"], Ids=[raw["Id"]], ignore=self.gone)
        _check_entries(answer, f"remove a target from the rule {raw['Rule']}")


def _check_entries(answer: Raw, what: str) -> None:
    """Raise if a target failed, which EventBridge reports in an answer whose status is 200."""
    for entry in answer.get("FailedEntries", ()):
        reason = f"{entry.get('ErrorCode')}: {entry.get('ErrorMessage')}"
        raise KubewrightError(f"AWS could not {what}: {reason}", fix="Run the command again.")
