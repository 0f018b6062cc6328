"""The drivers of security groups and their rules."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from kubewright.clouds.aws.api import Raw, tags_of, where
from kubewright.clouds.aws.drivers.base import NOT_YET, AwsDriver, pick, tag_specifications
from kubewright.clouds.aws.model.firewall import Group, Ports, rule, rule_description
from kubewright.graph.plan import Risk
from kubewright.graph.resources import Attributes
from kubewright.graph.values import Ref

_LISTS = {"ingress": "IpPermissions", "egress": "IpPermissionsEgress"}
# In a permission: the list, its items' field, and the rule's attribute.
_PEERS = (
    ("IpRanges", "CidrIp", "CidrBlocks"),
    ("Ipv6Ranges", "CidrIpv6", "Ipv6CidrBlocks"),
    ("PrefixListIds", "PrefixListId", "PrefixListIds"),
    ("UserIdGroupPairs", "GroupId", "SourceSecurityGroupId"),
)
_HAVE_PORTS = ("tcp", "udp", "icmp", "icmpv6")
_THE_OWNERS = "IsTheOwners"
_BY_KUBERNETES = ("kubernetes.io/rule/", "elbv2.k8s.aws/")


class SecurityGroup(AwsDriver):
    kind, key, needs, fixed = "SecurityGroup", "GroupId", ("Vpc",), ("VpcId",)
    gone = ("InvalidGroup.NotFound",)

    def find(self) -> dict[str, Raw]:
        return self.by_name(self.tagged("describe_security_groups", "SecurityGroups"))

    def taken(self, names: Collection[str]) -> set[str]:
        if not (vpc := self.context.spec.network_id):
            return set()
        filters = where(vpc_id=vpc, group_name=names)
        found = self.pages("describe_security_groups", "SecurityGroups", Filters=filters)
        return {each["GroupName"] for each in found}

    def read(self, name: str, raw: Raw) -> Raw:
        own = {"VpcId": self.ref("Vpc", raw["VpcId"]), "Tags": self.tags(name, tags_of(raw))}
        return pick(raw, "GroupName Description") | own

    def make(self, name: str, new: Raw) -> Raw:
        given = pick(new, "GroupName Description VpcId") | tag_specifications("security-group", new)
        return self.call("create_security_group", retry_on=NOT_YET, **given)

    def remove(self, raw: Raw) -> None:
        self.discard("delete_security_group", GroupId=raw["GroupId"])


class SecurityGroupRule(AwsDriver):
    """Manages the rules of the cluster's own groups, but for those that Kubernetes adds.

    In an existing group it manages only the rules that it created, which their description marks.
    """

    kind, key, needs = "SecurityGroupRule", "SecurityGroupId", ("SecurityGroup",)
    gone = ("InvalidPermission.NotFound", "InvalidGroup.NotFound")
    is_deleted_at_once = True

    def find(self) -> dict[str, Raw]:
        found = {}
        for name, group in self.all_of("SecurityGroup").items():
            for direction, ports, peer, _ in self._openings(group):
                made = rule(Ref("SecurityGroup", name), direction, ports, peer)
                # In a VPC with IPv6, AWS gives each new group this rule.
                if (direction, peer) != ("egress", "::/0") or made.name in self.desired:
                    found[made.name] = dict(made.attributes)
        mark = rule_description(self.context.cluster_id)
        for group in self._existing_groups():
            for direction, ports, peer, description in self._openings(group):
                made = rule(group["GroupId"], direction, ports, peer, mark)
                # The owner's own rule serves as well, and is never ours to remove.
                if description == mark or made.name in self.desired:
                    found[made.name] = {**made.attributes, _THE_OWNERS: description != mark}
        return found

    def _existing_groups(self) -> list[Raw]:
        if not (ids := sorted(self.context.aws_status.existing_security_groups)):
            return []
        return self.pages("describe_security_groups", "SecurityGroups", Filters=where(group_id=ids))

    def read(self, name: str, raw: Raw) -> Raw:
        return {key: value for key, value in raw.items() if key != _THE_OWNERS}

    def exposure(self, old: Attributes | None, new: Attributes) -> Risk | None:
        sources = {*new.get("CidrBlocks", ()), *new.get("Ipv6CidrBlocks", ())}
        is_open = new["Type"] == "ingress" and sources & {"0.0.0.0/0", "::/0"}
        # The one kind of ICMP that is let in only tells of packets that were too large.
        return Risk.OPENS_ACCESS if is_open and not new["Protocol"].startswith("icmp") else None

    def make(self, name: str, new: Raw) -> Raw:
        operation = f"authorize_security_group_{new['Type']}"
        self.call(
            operation, retry_on=NOT_YET, ignore=["InvalidPermission.Duplicate"], **_request(new)
        )
        return new

    def remove(self, raw: Raw) -> None:
        if not raw.get(_THE_OWNERS):
            request = _request(self.cache.resolve(raw))
            self.discard(f"revoke_security_group_{raw['Type']}", **request)

    def _openings(self, group: Raw) -> Iterator[tuple[str, Ports, Group, str]]:
        known = self.context.aws_status.existing_security_groups
        for direction, key in _LISTS.items():
            for each in group.get(key, ()):
                protocol = "icmpv6" if each["IpProtocol"] == "58" else each["IpProtocol"]
                ports = (protocol, 0, 0)
                if protocol in _HAVE_PORTS:
                    ports = (protocol, each["FromPort"], each["ToPort"])
                for listed, field, _ in _PEERS:
                    for item in each.get(listed, ()):
                        peer = self.ref("SecurityGroup", item[field])
                        description = item.get("Description", "")
                        foreign = field == "GroupId" and isinstance(peer, str) and peer not in known
                        if not foreign and not description.startswith(_BY_KUBERNETES):
                            yield direction, ports, peer, description


def _request(attributes: Raw) -> Raw:
    permission = {"IpProtocol": attributes["Protocol"], **pick(attributes, "FromPort ToPort")}
    for listed, field, attribute in _PEERS:
        if value := attributes.get(attribute):
            peer = value if isinstance(value, str) else value[0]
            permission[listed] = [{field: peer, **pick(attributes, "Description")}]
    return {"GroupId": attributes["SecurityGroupId"], "IpPermissions": [permission]}
