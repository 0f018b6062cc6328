"""The IAM permissions of each controller.

All of them may have to fit in the inline policies of one role, so wildcards stand for calls that
a tag confines. EC2's reads are named one by one, since `ec2:Describe*` includes every instance's
user data.
"""

from __future__ import annotations

import json
from collections.abc import Iterable, Sequence
from typing import Any

from kubewright.clouds.aws import tag_names
from kubewright.clouds.aws.add_ons.context import CLUSTER_TAG, AwsAddOnContext

Statement = dict[str, Any]
Condition = dict[str, dict[str, Any]]


def cloud_controller(context: AwsAddOnContext) -> list[Statement]:
    reads = """AvailabilityZones InstanceTopology Instances NetworkInterfaces RouteTables
        SecurityGroups Subnets Vpcs"""
    changes = f"{_RULES} ec2:CreateTags ec2:DeleteSecurityGroup elasticloadbalancing:*"
    if context.spec.pod_network == "kubenet":
        changes += " ec2:CreateRoute ec2:DeleteRoute ec2:ModifyInstanceAttribute"
    return [
        _allow(f"{_describe(reads)} elasticloadbalancing:Describe*"),
        _allow(changes, when=_of_cluster(context)),
        *_make_load_balancers(context, _equals(f"aws:RequestTag/{CLUSTER_TAG}", context.name)),
    ]


def load_balancer_controller(context: AwsAddOnContext) -> list[Statement]:
    spec = context.spec.aws_load_balancer_controller
    reads = """AccountAttributes Addresses AvailabilityZones CoipPools Instances InternetGateways
        IpamPools NetworkInterfaces RouteTables SecurityGroups Subnets Tags VpcPeeringConnections
        Vpcs"""
    # SetRulePriorities and SetWebACL have no condition in the published policy, nor in kOps'.
    anywhere = f"""{_describe(reads)} acm:DescribeCertificate acm:ListCertificates
        cognito-idp:DescribeUserPoolClient ec2:GetCoipPoolUsage ec2:GetSecurityGroupsForVpc
        elasticloadbalancing:Describe* elasticloadbalancing:SetRulePriorities
        iam:GetServerCertificate iam:ListServerCertificates"""
    for service, desired in (("waf-regional", spec.enable_waf), ("wafv2", spec.enable_wafv2)):
        if desired:
            anywhere += f" {service}:GetWebACL* {service}:*ssociateWebACL"
            anywhere += " elasticloadbalancing:SetWebACL"
    if spec.enable_shield:
        anywhere += " shield:GetSubscriptionState shield:*Protection"
    own = "ec2:CreateTags ec2:DeleteTags ec2:DeleteSecurityGroup elasticloadbalancing:*"
    targets = "elasticloadbalancing:DeregisterTargets elasticloadbalancing:RegisterTargets"
    return [
        _allow(anywhere),
        # A TargetGroupBinding may name any target group, except one of a cluster's API or bastion.
        _allow(targets, when={"Null": {f"aws:ResourceTag/{tag_names.CLUSTER_ID}": "true"}}),
        # It opens the nodes' security groups, but the API's load balancer is out of its reach.
        _allow(_RULES, when=_of_cluster(context)),
        _allow(own, when=_made_for(context)),
        *_make_load_balancers(context, _made_for(context, "Request")),
    ]


def ebs_driver(context: AwsAddOnContext) -> list[Statement]:
    """Return the EBS CSI driver's permissions.

    etcd's volumes have the cluster's tag too, so the driver's are told apart by `MADE_FOR`.
    """
    attach = "ec2:AttachVolume ec2:DetachVolume"
    make = "ec2:CreateVolume ec2:CopyVolumes"
    own = f"{attach} ec2:DeleteVolume ec2:ModifyVolume ec2:CreateTags ec2:DeleteTags"
    if context.spec.snapshot_controller.enabled:
        make += " ec2:CreateSnapshot"
        own += " ec2:DeleteSnapshot ec2:EnableFastSnapshotRestores ec2:LockSnapshot"
    reads = """AvailabilityZones InstanceTypes Instances Snapshots Tags VolumeStatus Volumes
        VolumesModifications"""
    return [
        _allow(_describe(reads)),
        _allow(make, when=_made_for(context, "Request")),
        _allow("ec2:CreateTags", when=_while_making("ec2")),
        # Making is here too, for the snapshot or volume that a new one is made from.
        _allow(f"{own} {make}", when=_made_for(context)),
        _allow(attach, _ec2(context, "instance"), when=_of_cluster(context)),
        *_use_volume_keys(context),
    ]


def _use_volume_keys(context: AwsAddOnContext) -> list[Statement]:
    keys = "kms:Decrypt kms:DescribeKey kms:GenerateDataKey* kms:ReEncrypt*"
    through_ec2: Condition = {"StringLike": {"kms:ViaService": f"ec2.{context.region}.*"}}
    for_ebs: Condition = {"Bool": {"kms:GrantIsForAWSResource": "true"}}
    return [_allow(keys, when=through_ec2), _allow("kms:CreateGrant", when=through_ec2 | for_ebs)]


def network_interfaces(context: AwsAddOnContext) -> list[Statement]:
    """Return the permissions to manage ENIs.

    No tag can be required of an instance's primary ENI or of a shared subnet.
    """
    reads = "Instances InstanceTypes NetworkInterfaces RouteTables SecurityGroups Subnets Tags Vpcs"
    attach = "ec2:*tachNetworkInterface ec2:ModifyNetworkInterfaceAttribute"
    change = f"{attach} ec2:*ssignPrivateIpAddresses ec2:CreateTags ec2:DeleteNetworkInterface"
    return [
        _allow(f"{_describe(reads)} ec2:CreateNetworkInterface"),
        _allow(change, _ec2(context, "network-interface")),
        _allow(attach, when=_of_cluster(context)),
    ]


def cilium_operator(context: AwsAddOnContext) -> list[Statement]:
    reads = """ec2:DescribeManagedPrefixLists ec2:GetManagedPrefixListEntries
        ec2:GetSecurityGroupsForVpc"""
    return [*network_interfaces(context), _allow(reads)]


def autoscaler(cluster: str) -> list[Statement]:
    may_scale = f"aws:ResourceTag/k8s.io/cluster-autoscaler/{cluster}"
    groups = "AutoScalingGroups AutoScalingInstances LaunchConfigurations ScalingActivities"
    reads = f"""{_describe(groups, "autoscaling")} ec2:GetInstanceTypesFromInstanceRequirements
        {_describe("Images InstanceTypes LaunchTemplateVersions")}"""
    return [
        _allow(reads),
        _allow(
            "autoscaling:SetDesiredCapacity autoscaling:TerminateInstanceInAutoScalingGroup",
            when={"Null": {may_scale: "false"}},
        ),
    ]


def karpenter(context: AwsAddOnContext) -> list[Statement]:
    """Return the permissions to launch workers, and to terminate only those that it launched."""
    reads = """CapacityReservations Images InstanceStatus InstanceTypeOfferings InstanceTypes
        Instances LaunchTemplates PlacementGroups SecurityGroups SpotPriceHistory Subnets"""
    profiles = "iam:GetInstanceProfile iam:ListInstanceProfiles"
    launch = "ec2:CreateFleet ec2:RunInstances"
    shared = (_ec2(context, kind) for kind in ("image", "security-group", "snapshot", "subnet"))
    made = (
        "fleet",
        "instance",
        "launch-template",
        "network-interface",
        "spot-instances-request",
        "volume",
    )
    its_own, its_request = (
        _equals(f"aws:{of}Tag/{tag_names.CLUSTER_ID}", context.cluster_id)
        | {"Null": {f"aws:{of}Tag/{tag_names.NODE_POOL}": "false"}}
        for of in ("Resource", "Request")
    )
    # The control plane and the operator take an instance's role from these tags.
    no_role = {
        f"aws:RequestTag/{key}": "true"
        for key in (tag_names.CONTROL_PLANE, tag_names.API_SERVER, tag_names.BASTION)
    }
    later_tags = ["Name", "eks:eks-cluster-name", "karpenter.sh/nodeclaim"]
    statements = [
        _allow(f"{_describe(reads)} {profiles} pricing:GetProducts"),
        _allow(launch, *shared),
        _allow(
            f"{launch} ec2:CreateLaunchTemplate",
            *(_ec2(context, kind) for kind in made),
            when=its_request,
        ),
        _allow(launch, _ec2(context, "launch-template"), when=its_own),
        _allow("ec2:DeleteLaunchTemplate ec2:TerminateInstances", when=its_own),
        _allow("ec2:CreateTags", when={"Null": _while_making("ec2")["Null"] | no_role}),
        _allow(
            "ec2:CreateTags",
            when=its_own | {"ForAllValues:StringEquals": {"aws:TagKeys": later_tags}},
        ),
        _allow(
            "iam:CreateServiceLinkedRole", when=_equals("iam:AWSServiceName", "spot.amazonaws.com")
        ),
        *_use_volume_keys(context),
        _allow("sqs:DeleteMessage sqs:GetQueueUrl sqs:ReceiveMessage", context.karpenter_queue_arn),
    ]
    to_ec2: Condition = {"StringLike": {"iam:PassedToService": "ec2.*"}}
    roles = context.karpenter_roles
    return statements + ([_allow("iam:PassRole", *roles, when=to_ec2)] if roles else [])


def termination_handler(context: AwsAddOnContext) -> list[Statement]:
    return [
        _allow(f"{_describe('AutoScalingInstances Tags', 'autoscaling')} ec2:DescribeInstances"),
        _allow("autoscaling:CompleteLifecycleAction", when=_of_cluster(context)),
        _allow("sqs:DeleteMessage sqs:ReceiveMessage", context.queue_arn),
    ]


def external_dns(context: AwsAddOnContext) -> list[Statement]:
    statements = [_allow("route53:ListHostedZones")]
    if context.zone_id:
        actions = f"{_RECORDS} route53:ListTagsForResource*"
        statements.append(_allow(actions, *_zones(context, [context.zone_id])))
    return statements


def cert_manager(context: AwsAddOnContext) -> list[Statement]:
    zones = _zones(context, context.spec.cert_manager.hosted_zone_ids)
    types = "route53:ChangeResourceRecordSetsRecordTypes"
    return [
        _allow("route53:GetChange route53:ListHostedZonesByName"),
        _allow(_RECORDS, *zones, when={"ForAllValues:StringEquals": {types: "TXT"}}),
    ]


def merged(statements: Iterable[Statement]) -> list[Statement]:
    """Join the statements that differ only in their actions, so that they take less room."""
    groups: dict[str, Statement] = {}
    for statement in statements:
        key = json.dumps(statement | {"Action": None}, sort_keys=True)
        actions = {*_actions(groups.get(key, statement)), *_actions(statement)}
        groups[key] = statement | {"Action": _shortest(sorted(actions))}
    return list(groups.values())


_RULES = "ec2:AuthorizeSecurityGroupIngress ec2:RevokeSecurityGroupIngress"
_RECORDS = "route53:ChangeResourceRecordSets route53:ListResourceRecordSets"


def _make_load_balancers(context: AwsAddOnContext, tagged: Condition) -> list[Statement]:
    make = """ec2:CreateSecurityGroup elasticloadbalancing:CreateLoadBalancer
        elasticloadbalancing:CreateTargetGroup"""
    service = _equals("iam:AWSServiceName", "elasticloadbalancing.amazonaws.com")
    return [
        _allow(make, when=tagged),
        # The tags of a request do not count for the VPC, which may not be the cluster's.
        _allow("ec2:CreateSecurityGroup", _ec2(context, "vpc")),
        _allow("ec2:CreateTags", when=_while_making("ec2")),
        _allow("elasticloadbalancing:AddTags", when=_while_making("elasticloadbalancing")),
        _allow("iam:CreateServiceLinkedRole", when=service),
    ]


def _allow(actions: str, *resources: str, when: Condition | None = None) -> Statement:
    statement: Statement = {
        "Effect": "Allow",
        "Action": _shortest(sorted(set(actions.split()))),
        "Resource": _shortest(resources or ["*"]),
    }
    return statement | {"Condition": when} if when else statement


def _actions(statement: Statement) -> list[str]:
    actions = statement["Action"]
    return [actions] if isinstance(actions, str) else list(actions)


def _describe(kinds: str, service: str = "ec2") -> str:
    return " ".join(f"{service}:Describe{kind}" for kind in kinds.split())


def _shortest(items: Sequence[str]) -> str | list[str]:
    return items[0] if len(items) == 1 else list(items)


def _equals(key: str, value: str) -> Condition:
    return {"StringEquals": {key: value}}


def _of_cluster(context: AwsAddOnContext) -> Condition:
    return _equals(f"aws:ResourceTag/{CLUSTER_TAG}", context.name)


def _made_for(context: AwsAddOnContext, tags_of: str = "Resource") -> Condition:
    return _equals(f"aws:{tags_of}Tag/{tag_names.MADE_FOR}", context.cluster_id)


def _while_making(service: str) -> Condition:
    """Allow tagging only during creation.

    Otherwise a controller could claim an existing resource.
    """
    return {"Null": {f"{service}:CreateAction": "false"}}


def _ec2(context: AwsAddOnContext, kind: str) -> str:
    return f"arn:{context.partition}:ec2:{context.region}:*:{kind}/*"


def _zones(context: AwsAddOnContext, ids: Sequence[str]) -> list[str]:
    return [f"arn:{context.partition}:route53:::hostedzone/{one}" for one in ids]
