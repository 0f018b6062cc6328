"""The ids by which Terraform's aws provider imports a cluster's resources."""

from __future__ import annotations

from kubewright.clouds.aws.api import Raw
from kubewright.clouds.aws.drivers.base import AwsDeletingDriver, ResourceCache, each_of
from kubewright.clouds.aws.terraform import INLINE_KINDS, address
from kubewright.codegen.module import Address

# From the fields of a resource's description. Any other kind is imported by its driver's key.
_FORMS = {
    "DnsOwner": "{ZoneId}_{Name}_{Type}",
    "DnsRecord": "{ZoneId}_{Name}_{Type}",
    "EventTarget": "{Rule}/{Id}",
    "LifecycleHook": "{AutoScalingGroupName}/{LifecycleHookName}",
    "PolicyAttachment": "{RoleName}/{PolicyArn}",
    "RolePolicy": "{RoleName}:{PolicyName}",
    "Route": "{RouteTableId}_{DestinationCidrBlock}",
    "RouteTableAssociation": "{SubnetId}/{RouteTableId}",
    "WarmPoolHook": "{AutoScalingGroupName}/{LifecycleHookName}",
    "ZoneAssociation": "{ZoneId}:{VpcId}",
}
_PEERS = ("CidrBlocks", "Ipv6CidrBlocks", "PrefixListIds")


def import_ids(cache: ResourceCache) -> dict[Address, str]:
    # An import does not read an S3 object's content, and creating one only writes it again.
    drivers = [each for each in cache.drivers.values() if each.kind not in ("File", *INLINE_KINDS)]
    return {
        address(driver.kind, name): _import_id(driver, raw)
        for driver, found in zip(drivers, each_of(lambda each: each.found, drivers), strict=True)
        for name, raw in found.items()
        if name in driver.desired
    }


def _import_id(driver: AwsDeletingDriver, raw: Raw) -> str:
    if driver.kind == "SecurityGroupRule":
        return _rule_id(driver.cache.resolve(raw))
    if driver.kind in ("DnsOwner", "DnsRecord"):
        raw = raw | {"Name": raw["Name"].rstrip(".")}
    if "DestinationIpv6CidrBlock" in raw:
        raw = raw | {"DestinationCidrBlock": raw["DestinationIpv6CidrBlock"]}
    return _FORMS[driver.kind].format(**raw) if driver.kind in _FORMS else str(raw[driver.key])


def _rule_id(rule: Raw) -> str:
    peer = next((rule[key][0] for key in _PEERS if key in rule), rule.get("SourceSecurityGroupId"))
    protocol = "all" if rule["Protocol"] == "-1" else rule["Protocol"]
    ports = f"{rule['FromPort']}_{rule['ToPort']}"
    return f"{rule['SecurityGroupId']}_{rule['Type']}_{protocol}_{ports}_{peer}"
