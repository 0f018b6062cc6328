"""The drivers of network load balancers, their target groups and their listeners."""

from __future__ import annotations

from collections.abc import Collection

from kubewright.clouds.aws import tag_names
from kubewright.clouds.aws.api import Aws, Raw, tag_list, tags_of
from kubewright.clouds.aws.drivers.base import NOT_YET, AwsDriver, each_of, pick
from kubewright.graph.resources import Attributes
from kubewright.spec.document import spell

_CROSS_ZONE = "load_balancing.cross_zone.enabled"
_LOGS = "access_logs.s3"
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

    def set(self, operation: str, raw: Raw, values: dict[str, str | int]) -> None:
        listed = [{"Key": key, "Value": spell(value)} for key, value in values.items()]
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
        logs = {key: settings.get(f"{_LOGS}.{key.lower()}", "") for key in ("Bucket", "Prefix")}
        return {
            **self._placement(name, raw),
            "AccessLogs": logs | {"Enabled": True}
            if settings.get(f"{_LOGS}.enabled") == "true"
            else None,
            "Name": raw["LoadBalancerName"],
            "Internal": raw["Scheme"] == "internal",
            "IpAddressType": raw["IpAddressType"] if self.context.spec.is_ipv6 else None,
            "SecurityGroups": self.refs("SecurityGroup", raw.get("SecurityGroups", ())),
            "EnableCrossZoneLoadBalancing": settings.get(_CROSS_ZONE) == "true",
            "Tags": self.tags(name, tags_of(raw)),
        }

    def _placement(self, name: str, raw: Raw) -> Raw:
        """Return the subnets, with those of their addresses that the spec fixes."""
        desired = self.desired.get(name, {}).get("SubnetMappings", ())
        fixed = {each["SubnetId"]: " ".join(each) for each in desired}
        mappings = []
        for zone in raw["AvailabilityZones"]:
            subnet, addresses = (
                self.ref("Subnet", zone["SubnetId"]),
                zone.get("LoadBalancerAddresses"),
            )
            address = pick(addresses[0], fixed.get(subnet, "")) if addresses else {}
            mappings.append({"SubnetId": subnet, **address})
        mappings.sort(key=lambda each: str(each["SubnetId"]))
        if desired:
            return {"SubnetMappings": mappings}
        return {"Subnets": [each["SubnetId"] for each in mappings]}

    def fault(self, old: Attributes, new: Attributes) -> str | None:
        """AWS adds and removes subnets, but never changes the address in one."""
        before = {each["SubnetId"]: each for each in old.get("SubnetMappings", ())}
        if any(
            before.get(each["SubnetId"], each) != each for each in new.get("SubnetMappings", ())
        ):
            return "SubnetMappings"
        return super().fault(old, new)

    def make(self, name: str, new: Raw) -> Raw:
        raw: Raw = self.call(
            "create_load_balancer",
            Type="network",
            Scheme="internal" if new["Internal"] else "internet-facing",
            Tags=tag_list(new["Tags"]),
            retry_on=(*NOT_YET, "InvalidSecurityGroup"),
            retry_for=60,
            **pick(new, "Name Subnets SubnetMappings SecurityGroups IpAddressType"),
        )["LoadBalancers"][0]
        self.change(name, raw, new, new)
        return raw

    def change(self, name: str, raw: Raw, new: Raw, old: Raw) -> None:
        for operation, key in (
            ("set_subnets", "Subnets"),
            ("set_subnets", "SubnetMappings"),
            ("set_security_groups", "SecurityGroups"),
            ("set_ip_address_type", "IpAddressType"),
        ):
            if new.get(key) != old.get(key):
                self.call(operation, **pick(raw, self.key), **pick(new, key))
        values = {_CROSS_ZONE: new["EnableCrossZoneLoadBalancing"]}
        logs = new.get("AccessLogs") or ({"Enabled": False} if old.get("AccessLogs") else {})
        values |= {f"{_LOGS}.{key.lower()}": value for key, value in logs.items()}
        self.set("modify_load_balancer_attributes", raw, values)

    def remove(self, raw: Raw) -> None:
        self.discard("delete_load_balancer", **pick(raw, self.key))


class TargetGroup(_Balancing):
    kind, key, needs, fixed = "TargetGroup", "TargetGroupArn", ("Vpc",), ("VpcId", "Port")
    gone = ("TargetGroupNotFound",)

    def find(self) -> dict[str, Raw]:
        return self.named(
            "describe_target_groups", "TargetGroups", "TargetGroupName", ("tcp", "tls", "bastion")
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
        if raw["Protocol"] == "TLS":
            raw = raw | pick(raw["Certificates"][0], "CertificateArn")
        tls = pick(raw, "CertificateArn SslPolicy") if raw["Protocol"] == "TLS" else {}
        return (
            pick(raw, "Protocol Port")
            | tls
            | {
                "LoadBalancerArn": self.ref("LoadBalancer", raw["LoadBalancerArn"]),
                "DefaultAction": {"Type": action["Type"], "TargetGroupArn": target},
            }
        )

    def make(self, name: str, new: Raw) -> Raw:
        given = pick(new, "LoadBalancerArn") | _listening(new)
        return dict(self.call("create_listener", retry_on=NOT_YET, **given)["Listeners"][0])

    def change(self, name: str, raw: Raw, new: Raw, old: Raw) -> None:
        self.call("modify_listener", **pick(raw, self.key), **_listening(new))

    def remove(self, raw: Raw) -> None:
        self.discard("delete_listener", **pick(raw, self.key))


def _listening(new: Raw) -> Raw:
    found = pick(new, "Protocol Port SslPolicy") | {"DefaultActions": [new["DefaultAction"]]}
    if certificate := pick(new, "CertificateArn"):
        found["Certificates"] = [certificate]
    return found
