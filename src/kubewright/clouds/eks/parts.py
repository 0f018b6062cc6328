"""Add-ons, access entries and the identity provider: settings that EKS or IAM keeps apart.

Only those that the spec has ever named are looked at, and only those with our tag are removed.
Each reports no more than the spec speaks of, so that what EKS chose is no difference.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

from kubewright.clouds.aws import tag_names
from kubewright.clouds.aws.api import Raw, tag_list, tags_of
from kubewright.clouds.aws.drivers import base
from kubewright.clouds.aws.model.context import ModelContext
from kubewright.clouds.aws.model.iam import AUDIENCE
from kubewright.clouds.eks.api import GONE, Api, done, status
from kubewright.clouds.eks.status import EksStatus
from kubewright.clouds.managed.model import Operation
from kubewright.clouds.managed.settings import at
from kubewright.errors import KubewrightError
from kubewright.spec.model.managed.eks import AccessEntry, parse_configuration

BUILT_IN = ("coredns", "kube-proxy", "vpc-cni")
"""Every cluster runs these. Taken out of the spec, they go on running, unmanaged."""
ADD_ON_KEYS = {
    "version": "addonVersion",
    "configuration": "configurationValues",
    "roleARN": "serviceAccountRoleArn",
}
ByName = Mapping[str, Raw]


def own_tags(context: ModelContext) -> dict[str, str]:
    return {tag_names.CLUSTER_ID: context.cluster_id}


def overwrites(context: ModelContext, name: str, *, creating: bool) -> bool:
    """Return whether the add-on resets fields that differ from EKS' defaults.

    A new cluster's add-on must, to take over from the self-managed one that EKS installs.
    """
    asked = next(each.resolve_conflicts for each in context.spec.eks.add_ons if each.name == name)
    first = name in EksStatus.of(context.status).initial_add_ons
    return asked == "OVERWRITE" or (creating and first)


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
class _Part:
    api: Api
    context: ModelContext

    def is_ours(self, tags: Mapping[str, str]) -> bool:
        return tags.get(tag_names.CLUSTER_ID) == self.context.cluster_id


class AddOns(_Part):
    @property
    def desired(self) -> ByName:
        return {
            each.name: {
                key: value for key, value in each.dump().items() if key != "resolveConflicts"
            }
            for each in self.context.manifest.cluster.eks.add_ons
        }

    def read(self) -> tuple[ByName, str]:
        """Return the add-ons' settings, and which of them is busy."""
        found, busy = {}, ""
        for name in EksStatus.of(self.context.status).add_ons:
            raw = self._described(name)
            if raw and (name in self.desired or self.is_ours(raw.get("tags", {}))):
                found[name] = self._form(raw, self.desired.get(name, {}))
                if status(raw).busy and (raw["status"] != "CREATING" or self._can_run()):
                    busy = f"its add-on {name} is {raw['status']}"
        return found, busy

    def change(self, live: ByName) -> Operation:
        """Start changing one of the add-ons that differ."""
        name = min(n for n in {*live, *self.desired} if live.get(n) != self.desired.get(n))
        subject, read = f"the add-on {name}", partial(self._described, name)
        present = read() or {}
        failed = present.get("status") == "CREATE_FAILED"
        if name not in self.desired or failed:
            # What runs under a failed one may be the self-managed add-on that it conflicted with.
            preserve = failed or name in BUILT_IN
            self.api.within("delete_addon", addonName=name, preserve=preserve, ignore=GONE)
            return self.api.until_gone(read, subject)
        # An update has been seen to drop the role that it did not name.
        body = {
            theirs: self.desired[name].get(ours) or present.get(theirs) or None
            for ours, theirs in ADD_ON_KEYS.items()
        }
        resets = overwrites(self.context, name, creating=not present)
        body |= {"addonName": name, "resolveConflicts": "OVERWRITE" if resets else "PRESERVE"}
        if present:
            return self.api.update("update_addon", subject, **body)
        self.api.start("create_addon", tags=own_tags(self.context), **body)
        return (
            _advising_on_conflict(self.api.until_made(read, subject)) if self._can_run() else done
        )

    def _form(self, raw: Raw, want: Raw) -> Raw:
        found = {"name": raw["addonName"]}
        found |= {ours: raw.get(theirs, "") for ours, theirs in ADD_ON_KEYS.items() if ours in want}
        if "configuration" in want:
            present = parse_configuration(found["configuration"]) or {}
            if present == parse_configuration(want["configuration"]):
                found["configuration"] = want["configuration"]
        # Such a one is deleted and made again, once that can be waited for: a failure ends the run.
        if raw["status"] == "CREATE_FAILED" and self._can_run():
            found["status"] = raw["status"]
        return found

    def _described(self, name: str) -> Raw | None:
        return self.api.within("describe_addon", addonName=name, ignore=GONE).get("addon")

    def _can_run(self) -> bool:
        """Return whether there are nodes for an add-on's pods, without which it is never done."""
        return len(self.api.group_names()) >= len(self.context.manifest.groups)


class AccessEntries(_Part):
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


class Identity(_Part):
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


def _advising_on_conflict(operation: Operation) -> Operation:
    def pending_reason() -> str | None:
        try:
            return operation()
        except KubewrightError as error:
            if "ConfigurationConflict" not in error.message:
                raise
            raise KubewrightError(
                error.message,
                fix="What runs in the cluster was left as it is. Copy the edits that you need into "
                "the add-on's configuration, and set its resolveConflicts to OVERWRITE.",
            ) from None

    return pending_reason


def _covers(namespaces: list[str], asked: list[str]) -> bool:
    """Return whether the namespaces cover the others. An empty list stands for all."""
    return not namespaces or (bool(asked) and set(asked) <= set(namespaces))
