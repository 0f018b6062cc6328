"""The IAM permissions of the node agent. Add-ons bring their own."""

from __future__ import annotations

from collections.abc import Iterator

from kubewright.clouds.aws import tag_names
from kubewright.clouds.aws.add_ons.permissions import Statement
from kubewright.clouds.aws.model.context import ModelContext, api_balancer, api_name, split_url
from kubewright.clouds.aws.model.groups import ROLE_TAGS
from kubewright.node.agent.store_layout import SERVING_FILE
from kubewright.node.host.publishing import READS_STORE_KEY
from kubewright.spec.model.roles import Role
from kubewright.store.aws_kms import CONTEXT_KEY
from kubewright.store.cluster import BACKUPS, CA_CERTIFICATE
from kubewright.store.keys import KEYRING, STORE_KEY

_PULL = ["BatchCheckLayerAvailability", "BatchGetImage", "GetAuthorizationToken"]
_USE_KEYS = [
    *("kms:CreateGrant", "kms:Decrypt", "kms:DescribeKey"),
    *("kms:GenerateDataKey*", "kms:ReEncrypt*"),
]


def of_role(context: ModelContext, role: Role) -> Iterator[Statement]:
    if role is Role.BASTION:
        return
    yield from control_plane(context) if role is Role.CONTROL_PLANE else worker(context)
    if pooled := [
        context.arn(
            "autoscaling",
            f"autoScalingGroup:*:autoScalingGroupName/{context.names.group(name, role)}",
            regional=True,
        )
        for name, group in context.groups(role).items()
        if context.spec.warm_pool_of(group)
    ]:
        yield _allow(["autoscaling:DescribeAutoScalingInstances"], ["*"])
        yield _allow(["autoscaling:CompleteLifecycleAction"], pooled)
    if context.spec.pod_network == "kindnet":
        # kindnet turns off its own instance's check of source addresses, and stops if it cannot.
        own = _tagged(context, tag_names.CLUSTER_ID)
        own["StringEquals"] |= {f"aws:ResourceTag/{k}": v for k, v in ROLE_TAGS[role].items()}
        instances = [context.arn("ec2", "instance/*", regional=True)]
        yield _allow(["ec2:ModifyInstanceAttribute"], instances, own)


def worker(context: ModelContext) -> Iterator[Statement]:
    """Yield the permissions of a worker, or of a machine of the role APIServer.

    It reads no secret: the control plane gives it its certificates.
    """
    yield _allow(["s3:GetObject"], _files(context, "agent/*", CA_CERTIFICATE, SERVING_FILE))
    yield _allow(["kms:Decrypt"], ["*"], _through("s3"))
    yield from _registry(context)


def control_plane(context: ModelContext) -> Iterator[Statement]:
    written = (f"{BACKUPS}/*", "requests/*", SERVING_FILE)
    read: tuple[str, ...] = ("add-ons/*", "agent/*", "nodes/*", KEYRING)
    if context.aws_status.agent_level >= READS_STORE_KEY:
        read += (STORE_KEY,)
    if key := context.spec.keyring.kms_key:
        own_key = {f"kms:EncryptionContext:{CONTEXT_KEY}": context.name}
        yield _allow(["kms:Decrypt"], [key], {"StringEquals": own_key})
    # Without it, S3 answers that a missing file is forbidden.
    yield _allow(["s3:ListBucket"], [context.arn("s3", split_url(context.store_url)[0])])
    yield _allow(["s3:GetObject"], _files(context, *read))
    yield _allow(["s3:DeleteObject", "s3:GetObject", "s3:PutObject"], _files(context, *written))
    if copies := context.spec.backup_copy_url(context.store_url):
        yield _allow(["s3:ListBucket"], [context.arn("s3", split_url(copies)[0])])
        own = context.arn("s3", f"{copies.removeprefix('s3://')}/{context.cluster_id[:8]}/*")
        yield _allow(["s3:DeleteObject", "s3:PutObject"], [own])
    looks = ["ec2:DescribeInstances", "ec2:DescribeVolumes", "iam:GetInstanceProfile"]
    yield _allow([*looks, "elasticloadbalancing:DescribeLoadBalancers"], ["*"])
    yield _allow(
        ["ec2:AttachVolume", "ec2:CreateTags"], ["*"], _tagged(context, tag_names.CLUSTER_ID)
    )
    yield _allow(["ec2:CreateTags", "ec2:DeleteTags"], ["*"], _tagged(context, tag_names.MADE_FOR))
    yield _allow(_USE_KEYS, ["*"], _through(f"ec2.{context.region}", "s3"))
    if not api_balancer(context.spec):
        names = {
            "route53:ChangeResourceRecordSetsNormalizedRecordNames": api_name(context.manifest)
        }
        zone = [context.arn("route53", f"hostedzone/{context.zone_id}")]
        only = {"ForAllValues:StringEquals": names}
        yield _allow(["route53:ChangeResourceRecordSets"], zone, only)
    yield from _registry(context)


def trust_in_instances(context: ModelContext) -> Statement:
    principal = {"Service": f"ec2.{context.domain}"}
    return {"Effect": "Allow", "Principal": principal, "Action": "sts:AssumeRole"}


def trust_in_account(context: ModelContext, name: str, namespace: str) -> Statement:
    issuer = str(context.issuer).removeprefix("https://")
    test = "StringLike" if "*" in namespace else "StringEquals"
    return {
        "Effect": "Allow",
        "Principal": {"Federated": context.arn("iam", f"oidc-provider/{issuer}")},
        "Action": "sts:AssumeRoleWithWebIdentity",
        "Condition": {test: {f"{issuer}:sub": f"system:serviceaccount:{namespace}:{name}"}},
    }


def _registry(context: ModelContext) -> Iterator[Statement]:
    if context.spec.iam.allow_container_registry:
        yield _allow([f"ecr:{each}" for each in (*_PULL, "GetDownloadUrlForLayer")], ["*"])


def _files(context: ModelContext, *paths: str) -> list[str]:
    return [
        context.arn("s3", f"{context.store_url.removeprefix('s3://')}/{path}") for path in paths
    ]


def _through(*services: str) -> Statement:
    """Allow a KMS key only where one of these services uses it, for a call that the role may make.

    The keys cannot be named: IAM matches no alias, and a default key is not in the spec.
    """
    return {"StringLike": {"kms:ViaService": [f"{each}.*" for each in services]}}


def _tagged(context: ModelContext, key: str) -> Statement:
    return {"StringEquals": {f"aws:ResourceTag/{key}": context.cluster_id}}


def _allow(
    actions: list[str], resources: list[str], condition: Statement | None = None
) -> Statement:
    statement = {"Effect": "Allow", "Action": actions, "Resource": resources}
    return statement | ({"Condition": condition} if condition else {})
