"""Amazon's Elastic Kubernetes Service."""

import json
from contextlib import suppress
from typing import Annotated, Literal

from pydantic import AfterValidator

from kubewright.errors import Invalid
from kubewright.spec.model.aws.values import SecurityGroupId
from kubewright.spec.model.section import Section, option, required
from kubewright.spec.model.services import FreeForm
from kubewright.spec.model.values import Text, Word, matching


def parse_configuration(text: str) -> object:
    """Parse an add-on's configuration as JSON or YAML, or return None.

    Only JSON may be indented with tabs.
    """
    import yaml

    for parse in (json.loads, yaml.safe_load):
        with suppress(ValueError, RecursionError, yaml.YAMLError):
            return parse(text)
    return None


def _check_configuration(text: str) -> str:
    if not isinstance(parse_configuration(text), dict):
        raise Invalid("is not a map in JSON or YAML", """Write it like '{"replicaCount": 3}'.""")
    return text


def _an_arn(kinds: str, what: str) -> AfterValidator:
    fix = "Write it like arn:aws:iam::123456789012:role/NAME."
    return matching(rf"arn:[-a-z]+:iam::[0-9]{{12}}:({kinds})/\S+", f"the ARN of {what}", fix)


RoleArn = Annotated[Text, _an_arn("role", "a role")]


class AddOn(Section):
    name: Annotated[
        Text, matching(r"[0-9A-Za-z][-\w]*", "an add-on's name", "Write it like vpc-cni.")
    ] = required("Its name in EKS, like vpc-cni.")
    version: Word | None = option("Like v1.19.2-eksbuild.1; if unset, EKS' choice.")
    configuration: Annotated[Text, AfterValidator(_check_configuration)] | None = option(
        "Its values, as JSON or YAML text; if unset, they stay as they are."
    )
    role_arn: RoleArn | None = option(
        "A role for its service account; if unset, it stays as it is.", key="roleARN"
    )
    resolve_conflicts: Literal["PRESERVE", "OVERWRITE"] | None = option(
        "What a change does to fields edited in the cluster; if unset, PRESERVE."
    )


class AccessPolicy(Section):
    name: Annotated[
        Text, matching(r"\w+", "an access policy's name", "Write it like AmazonEKSViewPolicy.")
    ] = required("One of EKS' access policies, like AmazonEKSViewPolicy.")
    namespaces: list[Word] = option("Where it holds; if empty, in the whole cluster.", [])


class AccessEntry(Section):
    principal_arn: Annotated[Text, _an_arn("role|user", "a role or a user")] = required(
        "The role or the user.", key="principalARN"
    )
    kubernetes_groups: list[Word] = option("The groups that it is in, for RBAC.", [])
    policies: list[AccessPolicy] = option("What it may do, beside what RBAC allows.", [])


class Eks(Section):
    cluster_role_arn: RoleArn | None = option(
        "An existing role for the control plane; if unset, one is made.", key="clusterRoleARN"
    )
    node_role_arn: RoleArn | None = option(
        "An existing role for the nodes; if unset, one is made.", key="nodeRoleARN"
    )
    support_type: Literal["STANDARD", "EXTENDED"] | None = option(
        "The support at whose end EKS upgrades the cluster; if unset, its choice."
    )
    add_ons: list[AddOn] = option("Managed add-ons. Those never named here are left alone.", [])
    access_entries: list[AccessEntry] = option("Who may use the API, beside its creator.", [])
    additional_security_groups: list[SecurityGroupId] = option(
        "Security groups for the control plane's network interfaces, beside EKS' own.", []
    )
    overrides: FreeForm = option("Fields of EKS' CreateCluster request that have no field here.")
