"""Access entries, Pod Identity and the identity provider: settings that EKS or IAM keeps apart.

Only those that the spec has ever named are looked at, and only those with our tag are removed.
Each reports no more than the spec speaks of, so that what EKS chose is no difference.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass

from kubewright.clouds.aws import tag_names
from kubewright.clouds.aws.api import Raw, tag_list, tags_of
from kubewright.clouds.aws.drivers import base
from kubewright.clouds.aws.model.context import ModelContext
from kubewright.clouds.aws.model.iam import AUDIENCE
from kubewright.clouds.eks import defaults
from kubewright.clouds.eks.api import GONE, NEW_ROLE, Api
from kubewright.clouds.eks.infrastructure import account_role_arn
from kubewright.clouds.eks.status import EksStatus
from kubewright.clouds.managed.model import Operation, done
from kubewright.clouds.managed.settings import at, truthy
from kubewright.spec.model.managed.eks import AccessEntry

ByName = Mapping[str, Raw]


def own_tags(context: ModelContext) -> dict[str, str]:
    return {tag_names.CLUSTER_ID: context.cluster_id}


def provider_arn(cluster: Raw) -> str:
    """Return the ARN that the cluster's OIDC provider has in IAM."""
    _, partition, _, _, account, _ = cluster["arn"].split(":")
    issuer = at(cluster, "identity.oidc.issuer").removeprefix("https://")
    return f"arn:{partition}:iam::{account}:oidc-provider/{issuer}"


def entry_form(entry: AccessEntry) -> Raw:
    """Return an access entry in one spelling, with each policy's namespaces by its name."""
    policies = {each.name: sorted(set(each.namespaces)) for each in entry.policies}
    return {"kubernetesGroups": sorted(set(entry.kubernetes_groups)), "policies": policies}


def policy_body(context: ModelContext, name: str, namespaces: list[str]) -> Raw:
    scope = {"type": "namespace", "namespaces": namespaces} if namespaces else {"type": "cluster"}
    arn = f"arn:{context.aws_status.partition}:eks::aws:cluster-access-policy/{name}"
    return {"policyArn": arn, "accessScope": scope}


def has_entries(cluster: Raw) -> bool:
    return at(cluster, "accessConfig.authenticationMode") in ("API", "API_AND_CONFIG_MAP")


@dataclass(frozen=True)
class Part:
    api: Api
    context: ModelContext

    def is_ours(self, tags: Mapping[str, str]) -> bool:
        return tags.get(tag_names.CLUSTER_ID) == self.context.cluster_id


class AccessEntries(Part):
    """The cluster's access entries.

    One that somebody else made, such as the creator's, is only added to.
    """

    @property
    def desired(self) -> ByName:
        entries = self.context.manifest.cluster.eks.access_entries
        return {each.principal_arn: entry_form(each) for each in entries}

    def read(self, cluster: Raw) -> ByName:
        found = {}
        for arn in (
            EksStatus.of(self.context.status).access_principals if has_entries(cluster) else ()
        ):
            raw, want = self._described(arn), self.desired.get(arn)
            ours = self.is_ours(raw.get("tags", {}))
            if not raw or not (ours or want):
                continue
            groups, policies = sorted(raw.get("kubernetesGroups", ())), self._policies(arn)
            if want and not ours:
                groups = [each for each in groups if each in want["kubernetesGroups"]]
                policies = {
                    name: asked if _covers(policies[name], asked) else policies[name]
                    for name, asked in want["policies"].items()
                    if name in policies
                }
            found[arn] = {"kubernetesGroups": groups, "policies": policies}
        return found

    def change(self, live: ByName) -> Operation:
        for arn, want in self.desired.items():
            if live.get(arn) != want:
                self._deliver(arn, live.get(arn, {}), want)
        for arn in sorted(live.keys() - self.desired.keys()):
            self.api.within("delete_access_entry", principalArn=arn, ignore=GONE)
        return done

    def for_import(self, cluster: Raw) -> list[Raw]:
        """Return the entries of people and programs, without those that EKS makes for itself."""
        arns = (
            self.api.listed("list_access_entries", "accessEntries") if has_entries(cluster) else ()
        )
        found = []
        for arn in sorted(each for each in arns if re.search(":(role|user)/(?!aws-service)", each)):
            if (raw := self._described(arn)).get("type", "STANDARD") == "STANDARD":
                scopes = self._policies(arn).items()
                policies = [truthy({"name": name, "namespaces": names}) for name, names in scopes]
                entry = {"principalARN": arn, "kubernetesGroups": raw.get("kubernetesGroups")}
                found.append(truthy(entry | {"policies": policies}))
        return found

    def _deliver(self, arn: str, old: Raw, want: Raw) -> None:
        raw, groups, policies = self._described(arn), want["kubernetesGroups"], want["policies"]
        if not raw:
            given = {"kubernetesGroups": groups, "tags": own_tags(self.context)}
            self.api.start("create_access_entry", principalArn=arn, **given)
        elif old.get("kubernetesGroups") != groups:
            others = set(raw.get("kubernetesGroups", ())) - set(old.get("kubernetesGroups", ()))
            given = {
                "kubernetesGroups": sorted({*groups, *others}),
                "username": raw.get("username"),
            }
            self.api.start("update_access_entry", principalArn=arn, **given)
        had, theirs = old.get("policies", {}), raw and not self.is_ours(raw.get("tags", {}))
        kept = self._policies(arn) if theirs else {}
        for name, namespaces in policies.items():
            if had.get(name) != namespaces:
                scope = namespaces and sorted({*namespaces, *kept.get(name, ())})
                body = policy_body(self.context, name, scope)
                self.api.within("associate_access_policy", principalArn=arn, **body)
        for name in sorted(had.keys() - policies.keys()):
            policy = policy_body(self.context, name, [])["policyArn"]
            self.api.within("disassociate_access_policy", principalArn=arn, policyArn=policy)

    def _described(self, arn: str) -> Raw:
        answer = self.api.within("describe_access_entry", principalArn=arn, ignore=GONE)
        return dict(answer.get("accessEntry", {}))

    def _policies(self, arn: str) -> dict[str, list[str]]:
        listed = self.api.listed(
            "list_associated_access_policies", "associatedAccessPolicies", principalArn=arn
        )
        return {
            each["policyArn"].rpartition("/")[2]: sorted(each["accessScope"].get("namespaces", ()))
            for each in listed
        }


class PodIdentity(Part):
    """The associations of service accounts with their roles."""

    @property
    def desired(self) -> dict[str, str]:
        roles = defaults.account_roles(self.context)
        return {each.key: account_role_arn(self.context, each) for each in roles}

    def read(self) -> dict[str, str]:
        return {
            key: raw["roleArn"]
            for key, raw in self.described().items()
            if key in self.desired or self.is_ours(raw.get("tags", {}))
        }

    def change(self, live: Mapping[str, str]) -> Operation:
        ids = {
            key: {"associationId": raw["associationId"]} for key, raw in self.described().items()
        }
        for key, arn in self.desired.items():
            given = {"roleArn": arn, "retry_on": NEW_ROLE}
            if key not in ids:
                namespace, name = key.split("/")
                given |= {"namespace": namespace, "serviceAccount": name}
                tags = own_tags(self.context)
                self.api.start("create_pod_identity_association", tags=tags, **given)
            elif live.get(key) != arn:
                self.api.start("update_pod_identity_association", **ids[key], **given)
        for key in sorted(live.keys() & ids.keys() - self.desired.keys()):
            self.api.within("delete_pod_identity_association", ignore=GONE, **ids[key])
        return done

    def described(self) -> dict[str, Raw]:
        known, found = EksStatus.of(self.context.status).service_accounts, {}
        listed = self.api.listed("list_pod_identity_associations", "associations") if known else ()
        for each in listed:
            if (key := f"{each['namespace']}/{each['serviceAccount']}") in known:
                asked = {"associationId": each["associationId"], "ignore": GONE}
                found[key] = self.api.within("describe_pod_identity_association", **asked)
        return {key: answer["association"] for key, answer in found.items() if answer}


class Identity(Part):
    """The IAM OIDC provider through which service accounts get IRSA roles."""

    def read(self, cluster: Raw) -> bool:
        if not EksStatus.of(self.context.status).had_workload_identity or not (
            raw := self.described(cluster)
        ):
            return False
        return self.context.manifest.cluster.workload_identity or self.is_ours(tags_of(raw))

    def change(self, cluster: Raw) -> Operation:
        if self.context.manifest.cluster.workload_identity:
            given = {"Url": at(cluster, "identity.oidc.issuer"), "ClientIDList": [AUDIENCE]}
            given |= {"Tags": tag_list(own_tags(self.context)), "ignore": ["EntityAlreadyExists"]}
            self.api.aws.call("iam", "create_open_id_connect_provider", **given)
        else:
            self._call("delete_open_id_connect_provider", cluster)
        return done

    def described(self, cluster: Raw) -> Raw:
        if not at(cluster, "identity.oidc.issuer"):
            return {}
        return self._call("get_open_id_connect_provider", cluster)

    def _call(self, operation: str, cluster: Raw) -> Raw:
        arn = provider_arn(cluster)
        return self.api.aws.call("iam", operation, OpenIDConnectProviderArn=arn, ignore=base.GONE)


def _covers(namespaces: list[str], asked: list[str]) -> bool:
    """Return whether the namespaces cover the others. An empty list stands for all."""
    return not namespaces or (bool(asked) and set(asked) <= set(namespaces))
