"""Model the IAM roles of instances, and the IRSA roles of add-ons and service accounts."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence

from kubewright.addons.chart import Chart
from kubewright.clouds.aws.add_ons import permissions
from kubewright.clouds.aws.add_ons.permissions import Statement
from kubewright.clouds.aws.model import policies
from kubewright.clouds.aws.model.context import ModelContext
from kubewright.clouds.aws.names import fnv
from kubewright.graph.resources import Resource
from kubewright.graph.values import Json, Ref
from kubewright.spec.model.cluster import ClusterSpec
from kubewright.spec.model.roles import Role, to_role

AUDIENCE = "sts.amazonaws.com"


def attachment_name(role: str, policy: str) -> str:
    return f"external-{role}-{fnv(policy)}"


def add_on_role(context: ModelContext, chart: Chart) -> str | None:
    """Return the name of the add-on's IRSA role, or None if it uses its instance's role."""
    controller, uses_irsa = (
        chart.controller,
        context.spec.iam.use_service_account_external_permissions,
    )
    if not controller or controller.on_every_node or not uses_irsa:
        return None
    return context.names.account_role(controller.service_account, chart.namespace)


def iam(context: ModelContext, charts: Sequence[Chart]) -> Iterator[Resource]:
    for role in Role:
        if any(not group.iam.profile for group in context.groups(role).values()):
            yield from _machine_role(context, role, charts)
    for chart in charts:
        if chart.controller and (name := add_on_role(context, chart)):
            trust = policies.trust_in_account(
                context, chart.controller.service_account, chart.namespace
            )
            yield from role_with_policies(
                context, name, trust, {name: chart.controller.permissions}, ()
            )
    for account in context.spec.iam.service_account_external_permissions:
        name = context.names.account_role(account.name, account.namespace)
        trust = policies.trust_in_account(context, account.name, account.namespace)
        inline = {name: json.loads(account.aws.inline_policy or "[]")}
        yield from role_with_policies(context, name, trust, inline, account.aws.policy_arns)
    if (discovery := context.spec.service_account_issuer_discovery).enable_aws_oidc_provider:
        audiences = sorted({AUDIENCE, "amazonaws.com", *discovery.additional_audiences})
        attributes = {
            "Url": context.issuer,
            "ClientIDList": audiences,
            "Tags": context.tags(context.name),
        }
        yield Resource("OidcProvider", context.name, attributes)


def _machine_role(context: ModelContext, role: Role, charts: Sequence[Chart]) -> Iterator[Resource]:
    name, spec = context.names.role(role), context.spec
    statements = list(policies.of_role(context, role))
    of_add_ons: list[Statement] = []
    for chart in () if role is Role.BASTION else charts:
        here = role is Role.CONTROL_PLANE and not add_on_role(context, chart)
        if chart.controller and (here or chart.controller.on_every_node):
            of_add_ons += chart.controller.permissions
    statements += permissions.merged(of_add_ons)
    further, attached = own_policies(spec, role)
    inline = {name: statements, f"additional.{name}": further}
    yield from role_with_policies(
        context, name, policies.trust_in_instances(context), inline, attached
    )
    attributes = {
        "InstanceProfileName": name,
        "Role": Ref("Role", name),
        "Tags": context.tags(name),
    }
    yield Resource("InstanceProfile", name, attributes)


def own_policies(spec: ClusterSpec, role: Role) -> tuple[list[Statement], list[str]]:
    """Return a role's additionalPolicies as statements, and its externalPolicies."""
    texts = (text for key, text in sorted(spec.additional_policies.items()) if to_role(key) is role)
    lists = (arns for key, arns in spec.external_policies.items() if to_role(key) is role)
    return [each for text in texts for each in json.loads(text)], [
        a for arns in lists for a in arns
    ]


def role_with_policies(
    context: ModelContext,
    name: str,
    trust: Statement,
    inline: Mapping[str, list[Statement]],
    attached: Iterable[str],
) -> Iterator[Resource]:
    attributes = {
        "RoleName": name,
        # A listing of roles has this, but no tags.
        "Description": f"Of the Kubewright cluster {context.cluster_id}",
        "AssumeRolePolicyDocument": _document([trust]),
        "PermissionsBoundary": context.spec.iam.permissions_boundary,
        "Tags": context.tags(name),
    }
    yield Resource("Role", name, attributes)
    owner = {"RoleName": Ref("Role", name)}
    for policy, statements in inline.items():
        if statements:
            content = {"PolicyName": policy, "PolicyDocument": _document(statements)}
            yield Resource("RolePolicy", policy, {**owner, **content})
    for arn in sorted(set(attached)):
        yield Resource("PolicyAttachment", attachment_name(name, arn), {**owner, "PolicyArn": arn})


def _document(statements: list[Statement]) -> Json:
    return Json(Version="2012-10-17", Statement=statements)
