"""The drivers of Route 53 records. They take no tags, so a TXT record names each one's owner."""

from __future__ import annotations

from dataclasses import replace
from itertools import product

from kubewright.clouds.aws.api import Raw
from kubewright.clouds.aws.drivers.base import AwsDriver, pick
from kubewright.clouds.aws.model.access import PLACEHOLDER, owner_name, owner_text
from kubewright.clouds.aws.status import DnsName


def _record_set(aws_driver: AwsDriver, zone: str, name: str, form: str) -> Raw:
    start = {"StartRecordName": name, "StartRecordType": form, "MaxItems": "1"}
    answer = aws_driver.call(
        "list_resource_record_sets", HostedZoneId=zone, ignore=["NoSuchHostedZone"], **start
    )
    found = answer.get("ResourceRecordSets", ())
    same = (each for each in found if (each["Name"], each["Type"]) == (f"{name}.", form))
    return next((each | {"ZoneId": zone} for each in same), {})


class _Records(AwsDriver):
    service, key, fixed = "route53", "Name", ("ZoneId",)

    def read(self, name: str, raw: Raw) -> Raw:
        found = pick(raw, "ZoneId Type TTL") | {"Name": raw["Name"].rstrip(".")}
        if alias := raw.get("AliasTarget"):
            target = alias["DNSName"].rstrip(".").removeprefix("dualstack.")
            balancer = self.ref("LoadBalancer", target, "DNSName")
            zone = alias["HostedZoneId"]
            if not isinstance(balancer, str):
                zone = replace(balancer, attribute="CanonicalHostedZoneId")
            check = pick(alias, "EvaluateTargetHealth")
            return found | {"Alias": {"Name": balancer, "ZoneId": zone, **check}}
        values = [each["Value"].strip('"') for each in raw["ResourceRecords"]]
        # The addresses are the control plane's to write.
        return found | {"Records": [PLACEHOLDER] if raw["Type"] == "A" else values}

    def make(self, name: str, new: Raw) -> Raw:
        self.change(name, {}, new, {})
        return new

    def change(self, name: str, raw: Raw, new: Raw, old: Raw) -> None:
        record = pick(new, "Name Type TTL")
        if alias := new.get("Alias"):
            target = {"DNSName": alias["Name"], "HostedZoneId": alias["ZoneId"]}
            record["AliasTarget"] = target | pick(alias, "EvaluateTargetHealth")
        else:
            values = [f'"{each}"' if new["Type"] == "TXT" else each for each in new["Records"]]
            record["ResourceRecords"] = raw.get("ResourceRecords") or [{"Value": v} for v in values]
        self._send(new["ZoneId"], "UPSERT", record)

    def remove(self, raw: Raw) -> None:
        # Read again, since a record is deleted by its whole content.
        if record := _record_set(self, raw["ZoneId"], raw["Name"].rstrip("."), raw["Type"]):
            self._send(record.pop("ZoneId"), "DELETE", record)

    def _send(self, zone: str, action: str, record: Raw) -> None:
        batch = {"Changes": [{"Action": action, "ResourceRecordSet": record}]}
        self.call("change_resource_record_sets", HostedZoneId=zone, ChangeBatch=batch)

    def ever_used(self) -> list[DnsName]:
        return sorted(self.context.aws_status.dns_names)

    def name_of(self, zone: str, name: str) -> str:
        return name if zone == self.context.zone_id else f"{name} in {zone}"


class DnsOwner(_Records):
    kind, needs = "DnsOwner", ("LoadBalancer",)

    def find(self) -> dict[str, Raw]:
        found = {}
        for zone, name in self.ever_used():
            if raw := _record_set(self, zone, owner_name(name), "TXT"):
                if raw["ResourceRecords"] == [{"Value": f'"{owner_text(self.context)}"'}]:
                    found[self.name_of(zone, owner_name(name))] = raw
                else:
                    self.foreign.add(self.name_of(zone, owner_name(name)))
        return found


class DnsRecord(_Records):
    kind, needs = "DnsRecord", ("DnsOwner",)

    def find(self) -> dict[str, Raw]:
        found = {}
        suffixes = {"A": "", "AAAA": "-AAAA"} if self.context.spec.is_ipv6 else {"A": ""}
        for (zone, name), (form, suffix) in product(self.ever_used(), suffixes.items()):
            if raw := _record_set(self, zone, name, form):
                if self.name_of(zone, owner_name(name)) in self.all_of("DnsOwner"):
                    found[self.name_of(zone, name + suffix)] = raw
                else:
                    self.foreign.add(self.name_of(zone, name + suffix))
        return found


class ZoneAssociation(AwsDriver):
    kind, key, service, needs = "ZoneAssociation", "ZoneId", "route53", ("Vpc",)
    gone = ("VPCAssociationNotFound", "NoSuchHostedZone")

    def find(self) -> dict[str, Raw]:
        vpcs = {each["VpcId"] for each in self.all_of("Vpc").values()}
        looked_up = self.context.aws_status.hosted_zones.items()
        zones = {zone.id for key, zone in looked_up if key.startswith("Private/")}
        return {
            self.context.name if zone == self.context.zone_id else zone: {
                "ZoneId": zone,
                "VpcId": id_,
            }
            for zone in (zones if vpcs else ())
            for each in self.call("get_hosted_zone", Id=zone, ignore=self.gone).get("VPCs", ())
            if (id_ := each.get("VPCId")) in vpcs
        }

    def read(self, name: str, raw: Raw) -> Raw:
        return raw | {"VpcId": self.ref("Vpc", raw["VpcId"])}

    def make(self, name: str, new: Raw) -> Raw:
        self.call("associate_vpc_with_hosted_zone", retry_on=["InvalidVPCId"], **self._link(new))
        return new

    def remove(self, raw: Raw) -> None:
        # A zone must keep one VPC, even one that is about to go.
        ignore = (*self.gone, "LastVPCAssociation")
        self.discard("disassociate_vpc_from_hosted_zone", ignore=ignore, **self._link(raw))

    def _link(self, raw: Raw) -> Raw:
        vpc = {"VPCRegion": self.context.region, "VPCId": raw["VpcId"]}
        return {"HostedZoneId": raw["ZoneId"], "VPC": vpc}
