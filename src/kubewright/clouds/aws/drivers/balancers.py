"""The drivers of network load balancers, their target groups and their listeners."""

from __future__ import annotations

import json
from collections.abc import Collection

from kubewright.clouds.aws import tag_names
from kubewright.clouds.aws.api import Aws, Raw, tag_list, tags_of
from kubewright.clouds.aws.drivers.base import NOT_YET, AwsDriver, each_of, pick

_CROSS_ZONE = "load_balancing.cross_zone.enabled"
_DELAY = "deregistration_delay.timeout_seconds"
_TERMINATION = "deregistration_delay.connection_termination.enabled"
_CHECK = {
    "Protocol": "HealthCheckProtocol",
    "Path": "HealthCheckPath",
    "Interval": "HealthCheckIntervalSeconds",
    "HealthyThreshold": "HealthyThresholdCount",
    "UnhealthyThreshold": "UnhealthyThresholdCount",
}


def with_tags(aws: Aws, described: list[Raw], key: str) -> list[Raw]:
    tags = {}
    for start in range(0, len(described), 20):
        arns = [each[key] for each in described[start : start + 20]]
        for each in aws.call("elbv2", "describe_tags", ResourceArns=arns)["TagDescriptions"]:
            tags[each["ResourceArn"]] = each.get("Tags", [])
    return [each | {"Tags": tags.get(each[key], [])} for each in described]


class _Balancing(AwsDriver):
    service = "elbv2"

    def named(
        self, operation: str, key: str, field: str, prefixes: Collection[str]
    ) -> dict[str, Raw]:
        """Return the cluster's own by name, and note the desired names that are somebody else's.

        Creating one under a name that exists would silently return the other's.
        """
        names = set(map(self.context.names.balancer, prefixes))
        listed = [each for each in self.pages(operation, key, PageSize=400) if each[field] in names]
        described = with_tags(self.cache.aws, listed, self.key)
        taken = {each[field] for each in described if not self.is_ours(tags_of(each))}
        self.foreign = {name for name, each in self.desired.items() if each["Name"] in taken}
        return {
            tags_of(each).get(tag_names.RESOURCE) or each[field]: each
            for each in described
            if each[field] not in taken
        }

    def retag(self, raw: Raw, added: dict[str, str], removed: list[str]) -> None:
        if removed:
            self.call("remove_tags", ResourceArns=[raw[self.key]], TagKeys=removed)
        if added:
            self.call("add_tags", ResourceArns=[raw[self.key]], Tags=tag_list(added))

    def settings(self, operation: str, raw: Raw) -> dict[str, str]:
        listed = self.call(operation, **pick(raw, self.key))["Attributes"]
        return {each["Key"]: each.get("Value", "") for each in listed}

    def set(self, operation: str, raw: Raw, values: dict[str, object]) -> None:
        listed = [{"Key": key, "Value": json.dumps(value)} for key, value in values.items()]
        self.call(operation, Attributes=listed, retry_on=NOT_YET, **pick(raw, self.key))


class LoadBalancer(_Balancing):
    kind, key, fixed = "LoadBalancer", "LoadBalancerArn", ("Internal",)
    gone = ("LoadBalancerNotFound",)
    needs = ("Subnet", "SecurityGroup", "InternetGateway")

    def find(self) -> dict[str, Raw]:
        return self.named(
            "describe_load_balancers", "LoadBalancers", "LoadBalancerName", ("api", "bastion")
        )

    def read(self, name: str, raw: Raw) -> Raw:
        settings = self.settings("describe_load_balancer_attributes", raw)
        return {
            "Name": raw["LoadBalancerName"],
            "Internal": raw["Scheme"] == "internal",
            "Subnets": self.refs("Subnet", (each["SubnetId"] for each in raw["AvailabilityZones"])),
            "SecurityGroups": self.refs("SecurityGroup", raw.get("SecurityGroups", ())),
            "EnableCrossZoneLoadBalancing": settings.get(_CROSS_ZONE) == "true",
            "Tags": self.tags(name, tags_of(raw)),
        }

    def make(self, name: str, new: Raw) -> Raw:
        raw: Raw = self.call(
            "create_load_balancer",
            Type="network",
            Scheme="internal" if new["Internal"] else "internet-facing",
            Tags=tag_list(new["Tags"]),
            retry_on=(*NOT_YET, "InvalidSecurityGroup"),
            retry_for=60,
            **pick(new, "Name Subnets SecurityGroups"),
        )["LoadBalancers"][0]
        self.change(name, raw, new, new)
        return raw

    def change(self, name: str, raw: Raw, new: Raw, old: Raw) -> None:
        for operation, key in (
            ("set_subnets", "Subnets"),
            ("set_security_groups", "SecurityGroups"),
        ):
            if new[key] != old[key]:
                self.call(operation, **pick(raw, self.key), **pick(new, key))
        values = {_CROSS_ZONE: new["EnableCrossZoneLoadBalancing"]}
        self.set("modify_load_balancer_attributes", raw, values)

    def remove(self, raw: Raw) -> None:
        self.discard("delete_load_balancer", **pick(raw, self.key))


class TargetGroup(_Balancing):
    kind, key, needs, fixed = "TargetGroup", "TargetGroupArn", ("Vpc",), ("VpcId", "Port")
    gone = ("TargetGroupNotFound",)

    def find(self) -> dict[str, Raw]:
        return self.named(
            "describe_target_groups", "TargetGroups", "TargetGroupName", ("tcp", "bastion")
        )

    def read(self, name: str, raw: Raw) -> Raw:
        settings = self.settings("describe_target_group_attributes", raw)
        check = {ours: raw.get(theirs) for ours, theirs in _CHECK.items()}
        over_http = check["Protocol"] != "TCP"
        check["Path"] = check["Path"] if over_http else None
        check["Matcher"] = raw.get("Matcher", {}).get("HttpCode") if over_http else None
        return pick(raw, "Protocol Port") | {
            "Name": raw["TargetGroupName"],
            "VpcId": self.ref("Vpc", raw["VpcId"]),
            "DeregistrationDelay": int(settings.get(_DELAY, 0)),
            "ConnectionTermination": settings.get(_TERMINATION) == "true",
            "HealthCheck": check,
            "Tags": self.tags(name, tags_of(raw)),
        }

    def make(self, name: str, new: Raw) -> Raw:
        given = (
            pick(new, "Name VpcId Protocol Port") | _check(new) | {"Tags": tag_list(new["Tags"])}
        )
        raw: Raw = self.call("create_target_group", **given)["TargetGroups"][0]
        self.change(name, raw, new, new)
        return raw

    def change(self, name: str, raw: Raw, new: Raw, old: Raw) -> None:
        if new["HealthCheck"] != old["HealthCheck"]:
            self.call("modify_target_group", **pick(raw, self.key), **_check(new))
        values = {_DELAY: new["DeregistrationDelay"], _TERMINATION: new["ConnectionTermination"]}
        self.set("modify_target_group_attributes", raw, values)

    def remove(self, raw: Raw) -> None:
        self.discard("delete_target_group", **pick(raw, self.key))


def _check(new: Raw) -> Raw:
    check = new["HealthCheck"]
    found = {theirs: check[ours] for ours, theirs in _CHECK.items() if ours in check}
    return found | ({"Matcher": {"HttpCode": check["Matcher"]}} if "Matcher" in check else {})


class Listener(_Balancing):
    kind, key, needs = "Listener", "ListenerArn", ("LoadBalancer", "TargetGroup")
    gone = ("ListenerNotFound", "LoadBalancerNotFound")

    def find(self) -> dict[str, Raw]:
        def listed(raw: Raw) -> list[Raw]:
            at = pick(raw, "LoadBalancerArn")
            return self.pages("describe_listeners", "Listeners", ignore=self.gone, **at)

        balancers = self.all_of("LoadBalancer")
        return {
            f"{name}-{each['Port']}": each
            for name, found in zip(balancers, each_of(listed, balancers.values()), strict=True)
            for each in found
        }

    def read(self, name: str, raw: Raw) -> Raw:
        action = raw["DefaultActions"][0]
        target = self.ref("TargetGroup", action.get("TargetGroupArn", ""))
        return pick(raw, "Protocol Port") | {
            "LoadBalancerArn": self.ref("LoadBalancer", raw["LoadBalancerArn"]),
            "DefaultAction": {"Type": action["Type"], "TargetGroupArn": target},
        }

    def make(self, name: str, new: Raw) -> Raw:
        given = pick(new, "LoadBalancerArn Protocol Port") | {
            "DefaultActions": [new["DefaultAction"]]
        }
        return dict(self.call("create_listener", retry_on=NOT_YET, **given)["Listeners"][0])

    def change(self, name: str, raw: Raw, new: Raw, old: Raw) -> None:
        given = pick(raw, self.key) | pick(new, "Protocol Port")
        self.call("modify_listener", DefaultActions=[new["DefaultAction"]], **given)

    def remove(self, raw: Raw) -> None:
        self.discard("delete_listener", **pick(raw, self.key))
