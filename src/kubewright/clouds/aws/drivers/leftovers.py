"""The drivers of what is only ever deleted: detached instances, and what Kubernetes created.

Kubernetes tags these with the cluster's name, which another cluster may have too. So they must also
be in its VPC or, for a volume, carry its id.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from kubewright.clouds.aws import inventory, tag_names
from kubewright.clouds.aws.api import Raw, tags_of, where
from kubewright.clouds.aws.drivers.balancers import with_tags
from kubewright.clouds.aws.drivers.base import AwsDeletingDriver, pick
from kubewright.clouds.aws.drivers.firewall import SecurityGroupRule
from kubewright.graph.plan import Action, Difference, Disruption


class _Leftover(AwsDeletingDriver):
    def in_vpc(self, listed: list[Raw], key: str = "VpcId") -> list[Raw]:
        """Return those in the cluster's VPC, which is known by our security groups."""
        vpcs = {each["VpcId"] for each in self.all_of("SecurityGroup").values()}
        vpcs |= {each["VpcId"] for each in self.all_of("Vpc").values()} | self.cache.existing_vpcs
        return [each for each in listed if each.get(key) in vpcs]

    def by_kubernetes(self, tags: Mapping[str, str]) -> bool:
        name = self.context.name
        owned = tags.get(f"kubernetes.io/cluster/{name}") == "owned"
        return (
            owned or tags.get("elbv2.k8s.aws/cluster") == name
        ) and tag_names.CLUSTER_ID not in tags


class Instance(_Leftover):
    """The instances that a roll has detached from their autoscaling group, and Karpenter's."""

    kind, key = "Instance", "InstanceId"
    gone = ("InvalidInstanceID.NotFound",)

    def find(self) -> dict[str, Raw]:
        keys = [tag_names.DETACHED]
        keys += [tag_names.NODE_POOL] if self.context.aws_status.has_had_karpenter else []
        aws, cluster_id = self.cache.aws, self.context.cluster_id
        found = (one for key in keys for one in inventory.instances(aws, cluster_id, tag_key=key))
        return {each[self.key]: each for each in found}

    def remove(self, raw: Raw) -> None:
        self.discard("terminate_instances", InstanceIds=[raw[self.key]])


class KarpenterTemplate(_Leftover):
    kind, key = "KarpenterLaunchTemplate", "LaunchTemplateId"
    gone = ("InvalidLaunchTemplateId.NotFound",)

    def find(self) -> dict[str, Raw]:
        if not self.context.aws_status.has_had_karpenter:
            return {}
        found = self.tagged("describe_launch_templates", "LaunchTemplates", MaxResults=200)
        return {e["LaunchTemplateName"]: e for e in found if tag_names.NODE_CLASS in tags_of(e)}

    def remove(self, raw: Raw) -> None:
        self.discard("delete_launch_template", **pick(raw, self.key))


class ServiceBalancer(_Leftover):
    kind, key, service = "ServiceBalancer", "LoadBalancerArn", "elbv2"
    gone = ("LoadBalancerNotFound",)
    needs = ("Subnet", "InternetGateway", "ServiceSecurityGroup", "ServiceTargetGroup")

    def find(self) -> dict[str, Raw]:
        listed = self.in_vpc(self.pages("describe_load_balancers", "LoadBalancers"))
        found = with_tags(self.cache.aws, listed, self.key)
        return {
            each["LoadBalancerName"]: each for each in found if self.by_kubernetes(tags_of(each))
        }

    def remove(self, raw: Raw) -> None:
        self.discard("delete_load_balancer", **pick(raw, self.key))


class ClassicServiceBalancer(_Leftover):
    kind, key, service = "ClassicServiceBalancer", "LoadBalancerName", "elb"
    gone = ("LoadBalancerNotFound",)
    needs = ("Subnet", "InternetGateway", "ServiceSecurityGroup")

    def find(self) -> dict[str, Raw]:
        listed = self.pages("describe_load_balancers", "LoadBalancerDescriptions")
        return {
            each[self.key]: each
            for each in self.in_vpc(listed, "VPCId")
            for tagged in self.call("describe_tags", LoadBalancerNames=[each[self.key]])[
                "TagDescriptions"
            ]
            if self.by_kubernetes(tags_of(tagged))
        }

    def remove(self, raw: Raw) -> None:
        self.discard("delete_load_balancer", **pick(raw, self.key))


class ServiceTargetGroup(_Leftover):
    kind, key, service = "ServiceTargetGroup", "TargetGroupArn", "elbv2"
    gone = ("TargetGroupNotFound",)
    needs = ("SecurityGroup",)

    def find(self) -> dict[str, Raw]:
        listed = self.in_vpc(self.pages("describe_target_groups", "TargetGroups"))
        found = with_tags(self.cache.aws, listed, self.key)
        return {
            each["TargetGroupName"]: each for each in found if self.by_kubernetes(tags_of(each))
        }

    def remove(self, raw: Raw) -> None:
        self.discard("delete_target_group", **pick(raw, self.key))


class ServiceSecurityGroup(_Leftover):
    kind, key, needs = "ServiceSecurityGroup", "GroupId", ("SecurityGroup",)
    gone = ("InvalidGroup.NotFound",)

    def find(self) -> dict[str, Raw]:
        keys = [f"kubernetes.io/cluster/{self.context.name}", "elbv2.k8s.aws/cluster"]
        listed = self.pages(
            "describe_security_groups", "SecurityGroups", Filters=where(tag_key=keys)
        )
        return {e["GroupName"]: e for e in self.in_vpc(listed) if self.by_kubernetes(tags_of(e))}

    def remove(self, raw: Raw) -> None:
        """Delete the group, after revoking the rules of the nodes' groups that refer to it."""
        for group in self.all_of("SecurityGroup").values():
            for each in group["IpPermissions"]:
                if any(pair["GroupId"] == raw[self.key] for pair in each["UserIdGroupPairs"]):
                    permission = pick(each, "IpProtocol FromPort ToPort")
                    permission["UserIdGroupPairs"] = [pick(raw, self.key)]
                    given = {**pick(group, self.key), "IpPermissions": [permission]}
                    revoked = SecurityGroupRule.gone
                    self.call("revoke_security_group_ingress", ignore=revoked, **given)
        self.discard("delete_security_group", **pick(raw, self.key))


class PodInterface(_Leftover):
    """The ENIs that a CNI created, and had not attached when its node was terminated."""

    kind, key, needs = "PodInterface", "NetworkInterfaceId", ("Subnet", "SecurityGroup")
    gone = ("InvalidNetworkInterfaceID.NotFound",)
    kind_of_groups = "SecurityGroup"

    def find(self) -> dict[str, Raw]:
        groups = [each["GroupId"] for each in self.all_of(self.kind_of_groups).values()]
        if not groups:
            return {}
        filters = where(group_id=groups, status="available")
        listed = self.pages("describe_network_interfaces", "NetworkInterfaces", Filters=filters)
        ours = ("aws-K8S-", "Cilium-CNI")
        return {
            each[self.key]: each for each in listed if each.get("Description", "").startswith(ours)
        }

    def remove(self, raw: Raw) -> None:
        self.discard("delete_network_interface", **pick(raw, self.key))


class PersistentVolume(_Leftover):
    kind, key = "PersistentVolume", "VolumeId"
    gone = ("InvalidVolume.NotFound",)
    retained: frozenset[str] = frozenset()
    kept_notes: list[str]

    def find(self) -> dict[str, Raw]:
        keys = [f"kubernetes.io/cluster/{self.context.name}", tag_names.MADE_FOR]
        found, self.kept_notes = {}, []
        for each in self.pages("describe_volumes", "Volumes", Filters=where(tag_key=keys)):
            tags, volume = tags_of(each), each[self.key]
            if each["State"] in ("deleting", "deleted"):
                continue
            if tag_names.CLUSTER_ID in tags:
                self.kept_notes += self._outliving(each)
                continue
            claim = tags.get("kubernetes.io/created-for/pvc/name")
            title = f"The volume {volume}" + (f", of the claim {claim}," if claim else "")
            if tag_names.MADE_FOR not in tags:
                self.kept_notes.append(
                    f"{title} stays: it has this cluster's name, but not its id."
                )
            elif tags[tag_names.MADE_FOR] != self.context.cluster_id:
                continue
            elif tag_names.RETAINED in tags or volume in self.retained:
                self.kept_notes.append(f"{title} stays: its reclaim policy is Retain.")
            else:
                found[volume] = each
        return found

    def _outliving(self, volume: Raw) -> list[str]:
        """Return the note for one of a group's `volumes` that stays when its machine goes."""
        tags, attachments = tags_of(volume), volume.get("Attachments", ())
        is_own = tags[tag_names.CLUSTER_ID] == self.context.cluster_id and tag_names.GROUP in tags
        if (
            not is_own
            or tag_names.ETCD in tags
            or any(a["DeleteOnTermination"] for a in attachments)
        ):
            return []
        title = f"The volume {volume[self.key]}, of the group {tags[tag_names.GROUP]},"
        return [f"{title} stays: its deleteOnTermination is false."]

    def remove(self, raw: Raw) -> None:
        self.discard("delete_volume", **pick(raw, self.key))

    def disruption(self, action: Action, found: Sequence[Difference]) -> tuple[Disruption, str]:
        return Disruption.DESTROYS_DATA, "destroys the data of a PersistentVolume"
