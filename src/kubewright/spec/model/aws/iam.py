"""What machines and service accounts may do in AWS."""

from typing import Annotated, Literal

from kubewright.registry.features import Feature
from kubewright.spec.model.aws.values import Arn, Statements
from kubewright.spec.model.section import Section, needs, nested, not_yet, option, required
from kubewright.spec.model.values import Boolean, DnsName, Text, Word, matching, only

PolicyRole = Literal["master", "control-plane", "apiserver", "node", "bastion"]
BucketUrl = Annotated[
    Text,
    matching(
        r"s3://[a-z0-9][-a-z0-9.]+[a-z0-9](/[-\w.]+)*/?",
        "a place in S3",
        "Write it like s3://bucket/prefix.",
    ),
]
NamespacePattern = Annotated[
    Text, matching(r"[-a-z0-9*]{1,63}", "a namespace", "Use lower case, digits, dashes and *.")
]


class AwsPermissions(Section):
    inline_policy: Statements | None = option("Statements, as a JSON list.")
    policy_arns: list[Arn] = option("Managed policies to attach.", [], key="policyARNs")


class AccountPermissions(Section):
    name: DnsName = required("The service account.")
    namespace: NamespacePattern = required("Its namespace, in which * matches anything.")
    aws: AwsPermissions = nested(AwsPermissions, "What its role may do.")


class Iam(Section):
    legacy: Annotated[Boolean, only(False, "it gave nodes far too much")] | None = option(
        "As older manifests have it."
    )
    allow_container_registry: Boolean = option(
        "Whether nodes may pull images from ECR or Artifact Registry.", False
    )
    permissions_boundary: Arn | None = option(
        "The permissions boundary of the cluster's IAM roles."
    )
    use_service_account_external_permissions: Boolean = option(
        "Whether add-ons use IRSA, instead of the control plane's IAM role.", False
    )
    service_account_external_permissions: list[AccountPermissions] = option(
        "Roles for your own service accounts: by IRSA or, on EKS, by Pod Identity.", []
    )

    features = (
        needs(Feature.EC2, "legacy useServiceAccountExternalPermissions")
        | needs(Feature.AWS_IAM, "permissionsBoundary serviceAccountExternalPermissions")
        | needs(Feature.REGISTRY_ACCESS, "allowContainerRegistry")
    )
    inert = {"legacy": "false is the only value"}


class IssuerDiscovery(Section):
    discovery_store: BucketUrl | None = option(
        "A publicly readable place for the keys that verify service accounts' tokens."
    )
    enable_aws_oidc_provider: Boolean = option(
        "Whether to create the IAM OIDC provider for IRSA.", False, key="enableAWSOIDCProvider"
    )
    additional_audiences: list[Word] = option("Further audiences that IAM accepts.", [])

    refused = not_yet(
        "discoveryService", "the keys are only published in S3", "Use discoveryStore."
    )
