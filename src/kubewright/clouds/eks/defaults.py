"""The add-ons and the service accounts' roles that a spec asks for, by name or by implication."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass

from kubewright.addons.chart import SYSTEM
from kubewright.clouds.aws.add_ons.permissions import Statement
from kubewright.clouds.aws.api import Raw
from kubewright.clouds.aws.model.context import ModelContext
from kubewright.clouds.eks import autoscaler
from kubewright.clouds.eks.status import EksStatus
from kubewright.clouds.managed.settings import at, merged
from kubewright.clouds.managed.status import ManagedStatus
from kubewright.spec.model.managed.eks import parse_configuration

VPC_CNI, EBS_DRIVER, IDENTITY_AGENT = "vpc-cni", "aws-ebs-csi-driver", "eks-pod-identity-agent"
BUILT_IN = ("coredns", "kube-proxy", VPC_CNI)
"""Every cluster runs these. Taken out of the spec, they go on running, unmanaged."""
BEFORE_NODES = (IDENTITY_AGENT, "kube-proxy", VPC_CNI)
"""These are done with no node. Nodes should start with them, and other add-ons need them."""
ENFORCES_POLICY = "enableNetworkPolicy"
EBS_ENABLED = "cloudConfig.awsEBSCSIDriver.enabled"


@dataclass(frozen=True)
class AccountRole:
    """The role that a service account gets through EKS Pod Identity."""

    namespace: str
    name: str
    statements: Sequence[Statement] = ()
    policy_arns: Sequence[str] = ()

    @property
    def key(self) -> str:
        return f"{self.namespace}/{self.name}"


def account_roles(context: ModelContext) -> list[AccountRole]:
    spec, found = context.spec, []
    given = [each.name for each in spec.eks.add_ons if each.role_arn]
    if _has_ebs_driver(context) and EBS_DRIVER not in given:
        policy = "policy/service-role/AmazonEBSCSIDriverPolicy"
        arn = f"arn:{context.aws_status.partition}:iam::aws:{policy}"
        found.append(AccountRole(SYSTEM, "ebs-csi-controller-sa", policy_arns=[arn]))
    if spec.cluster_autoscaler.enabled:
        found.append(AccountRole(SYSTEM, autoscaler.NAME, autoscaler.statements(context)))
    for each in spec.iam.service_account_external_permissions:
        statements = json.loads(each.aws.inline_policy or "[]")
        role = AccountRole(each.namespace, each.name, statements, each.aws.policy_arns)
        # An entry for an add-on's service account adds to what that add-on needs.
        for own in [one for one in found if one.key == role.key]:
            found.remove(own)
            arns = [*own.policy_arns, *role.policy_arns]
            role = AccountRole(own.namespace, own.name, [*own.statements, *statements], arns)
        found.append(role)
    return found


def add_ons(context: ModelContext) -> dict[str, Raw]:
    """Return each add-on's settings.

    `values` has what other fields put into a configuration that the spec leaves as it is.
    """
    spec, is_new = context.spec, ManagedStatus.of(context.status).safe_defaults
    implied: dict[str, Raw] = {name: {} for name in BUILT_IN if is_new}
    enforces = is_new if spec.network_policy is None else spec.network_policy
    was_ours = is_new or VPC_CNI in EksStatus.of(context.status).add_ons
    if enforces or (spec.network_policy is False and was_ours):
        implied[VPC_CNI] = {ENFORCES_POLICY: json.dumps(enforces)}
    if _has_ebs_driver(context):
        wanted = spec.cloud_config.manage_storage_classes
        implied[EBS_DRIVER] = {"defaultStorageClass": {"enabled": wanted}}
    if account_roles(context):
        implied[IDENTITY_AGENT] = {}
    found = {name: {"name": name} for name in implied}
    found |= {each.name: each.dump() for each in spec.eks.add_ons}
    return {name: _with_values(each, implied.get(name, {})) for name, each in found.items()}


def _with_values(add_on: Raw, values: Raw) -> Raw:
    found = {key: value for key, value in add_on.items() if key != "resolveConflicts"}
    if "configuration" not in found:
        return found | ({"values": values} if values else {})
    own = parse_configuration(found["configuration"])
    whole = merged({k: v for k, v in values.items() if v != "false"}, own)
    return found if whole == own else found | {"configuration": json.dumps(whole)}


def _has_ebs_driver(context: ModelContext) -> bool:
    asked = at(context.manifest.cluster.dump(), EBS_ENABLED)
    return ManagedStatus.of(context.status).safe_defaults if asked is None else bool(asked)
