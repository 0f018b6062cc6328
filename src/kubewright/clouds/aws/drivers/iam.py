"""The drivers of IAM roles, their policies, instance profiles and IRSA's OIDC provider."""

from __future__ import annotations

import json
from typing import Any

from kubewright.clouds.aws.api import Raw, tag_list, tags_of
from kubewright.clouds.aws.drivers.base import GONE, NOT_YET, AwsDriver, each_of, pick
from kubewright.clouds.aws.model.iam import attachment_name
from kubewright.graph.plan import Risk
from kubewright.graph.resources import Attributes
from kubewright.graph.values import Json, Ref


class _Iam(AwsDriver):
    service, gone = "iam", GONE
    noun: str
    """As it stands in the names of the calls."""

    def retag(self, raw: Raw, added: dict[str, str], removed: list[str]) -> None:
        if removed:
            self.call(f"untag_{self.noun}", TagKeys=removed, **pick(raw, self.key))
        if added:
            self.call(f"tag_{self.noun}", Tags=tag_list(added), **pick(raw, self.key))

    def only_ours(self, described: dict[str, Raw]) -> dict[str, Raw]:
        ours = {name: raw for name, raw in described.items() if self.is_ours(tags_of(raw))}
        self.foreign = {name for name, raw in described.items() if raw and name not in ours}
        return ours


class OidcProvider(_Iam):
    kind, key, noun = "OidcProvider", "OpenIDConnectProviderArn", "open_id_connect_provider"
    fixed = ("Url",)

    def find(self) -> dict[str, Raw]:
        """Describe the provider of each issuer that the spec has had.

        IAM lists them without tags.
        """
        described = {}
        for issuer in sorted(self.context.aws_status.oidc_issuers):
            at = {
                self.key: self.context.arn(
                    "iam", f"oidc-provider/{issuer.removeprefix('https://')}"
                )
            }
            if raw := self.call("get_open_id_connect_provider", ignore=GONE, **at):
                name = self.context.name if issuer == self.context.issuer else issuer
                described[name] = raw | at | {"Url": issuer}
        return self.only_ours(described)

    def read(self, name: str, raw: Raw) -> Raw:
        audiences, tags = sorted(raw["ClientIDList"]), self.tags(name, tags_of(raw))
        return {"Url": raw["Url"], "ClientIDList": audiences, "Tags": tags}

    def make(self, name: str, new: Raw) -> Raw:
        return self.call("create_open_id_connect_provider", **new | {"Tags": tag_list(new["Tags"])})

    def change(self, name: str, raw: Raw, new: Raw, old: Raw) -> None:
        before, after, at = set(old["ClientIDList"]), set(new["ClientIDList"]), pick(raw, self.key)
        for audience in after - before:
            self.call("add_client_id_to_open_id_connect_provider", ClientID=audience, **at)
        for audience in before - after:
            self.call("remove_client_id_from_open_id_connect_provider", ClientID=audience, **at)

    def remove(self, raw: Raw) -> None:
        self.discard("delete_open_id_connect_provider", **pick(raw, self.key))


class Role(_Iam):
    kind, key, noun, needs = "Role", "RoleName", "role", ("OidcProvider",)

    def find(self) -> dict[str, Raw]:
        def describe(name: str) -> Raw:
            return dict(self.call("get_role", RoleName=name, ignore=GONE).get("Role", {}))

        mark = f" {self.context.cluster_id or 'without an id'}"
        names = [
            each["RoleName"]
            for each in self.pages("list_roles", "Roles", MaxItems=1000)
            if each["RoleName"] in self.desired or each.get("Description", "").endswith(mark)
        ]
        return self.only_ours(dict(zip(names, each_of(describe, names), strict=True)))

    def read(self, name: str, raw: Raw) -> Raw:
        return pick(raw, "RoleName Description") | {
            "AssumeRolePolicyDocument": Json(raw["AssumeRolePolicyDocument"]),
            "PermissionsBoundary": raw.get("PermissionsBoundary", {}).get("PermissionsBoundaryArn"),
            "Tags": self.tags(name, tags_of(raw)),
        }

    def exposure(self, old: Attributes | None, new: Attributes) -> Risk | None:
        """Return whether more can assume a role that exists, or it loses its boundary."""
        if old is None:
            return None
        boundary, key = old.get("PermissionsBoundary"), "AssumeRolePolicyDocument"
        wider = _allows_more(old[key], new[key]) or boundary not in (
            None,
            new.get("PermissionsBoundary"),
        )
        return Risk.WIDENS_IAM if wider else None

    def make(self, name: str, new: Raw) -> Raw:
        trust = {"AssumeRolePolicyDocument": json.dumps(new["AssumeRolePolicyDocument"])}
        given = new | trust | {"Tags": tag_list(new["Tags"])}
        return dict(self.call("create_role", retry_on=["Invalid principal"], **given)["Role"])

    def change(self, name: str, raw: Raw, new: Raw, old: Raw) -> None:
        trust = json.dumps(new["AssumeRolePolicyDocument"])
        self.call("update_assume_role_policy", RoleName=name, PolicyDocument=trust)
        self.call("update_role", **pick(new, "RoleName Description"))
        if "PermissionsBoundary" in new:
            self.call("put_role_permissions_boundary", **pick(new, "RoleName PermissionsBoundary"))
        elif "PermissionsBoundary" in old:
            self.call("delete_role_permissions_boundary", RoleName=name)

    def remove(self, raw: Raw) -> None:
        self.discard("delete_role", **pick(raw, self.key))


class RolePolicy(_Iam):
    kind, key, needs = "RolePolicy", "PolicyName", ("Role",)

    def find(self) -> dict[str, Raw]:
        def listed(role: str) -> list[str]:
            return self.pages("list_role_policies", "PolicyNames", RoleName=role)

        roles = self.all_of("Role")
        return {
            policy if policy.removeprefix("additional.") == role else f"{role}/{policy}": {
                "RoleName": role,
                "PolicyName": policy,
            }
            for role, policies in zip(roles, each_of(listed, roles), strict=True)
            for policy in policies
        }

    def read(self, name: str, raw: Raw) -> Raw:
        document = Json(self.call("get_role_policy", **raw)["PolicyDocument"])
        return raw | {"RoleName": Ref("Role", raw["RoleName"]), "PolicyDocument": document}

    def exposure(self, old: Attributes | None, new: Attributes) -> Risk | None:
        wider = _allows_more(old["PolicyDocument"] if old else {}, new["PolicyDocument"])
        return Risk.WIDENS_IAM if wider else None

    def make(self, name: str, new: Raw) -> Raw:
        text = json.dumps(new["PolicyDocument"], separators=(",", ":"))
        self.call("put_role_policy", retry_on=NOT_YET, **new | {"PolicyDocument": text})
        return new

    def remove(self, raw: Raw) -> None:
        self.discard("delete_role_policy", **pick(raw, "RoleName PolicyName"))


class PolicyAttachment(_Iam):
    kind, key, needs = "PolicyAttachment", "PolicyArn", ("Role",)

    def find(self) -> dict[str, Raw]:
        def listed(role: str) -> list[Raw]:
            return self.pages("list_attached_role_policies", "AttachedPolicies", RoleName=role)

        roles = self.all_of("Role")
        return {
            attachment_name(role, each["PolicyArn"]): {"RoleName": role, **pick(each, self.key)}
            for role, policies in zip(roles, each_of(listed, roles), strict=True)
            for each in policies
        }

    def read(self, name: str, raw: Raw) -> Raw:
        return raw | {"RoleName": Ref("Role", raw["RoleName"])}

    def exposure(self, old: Attributes | None, new: Attributes) -> Risk | None:
        return Risk.WIDENS_IAM

    def make(self, name: str, new: Raw) -> Raw:
        self.call("attach_role_policy", retry_on=["role with name"], **new)
        return new

    def remove(self, raw: Raw) -> None:
        self.discard("detach_role_policy", **raw)


class InstanceProfile(_Iam):
    kind, key, noun = "InstanceProfile", "InstanceProfileName", "instance_profile"
    needs = ("Role", "RolePolicy", "PolicyAttachment")

    def find(self) -> dict[str, Raw]:
        """Look each profile up by its role's name. It is deleted before the role is."""

        def describe(name: str) -> Raw:
            answer = self.call("get_instance_profile", InstanceProfileName=name, ignore=GONE)
            return dict(answer.get("InstanceProfile", {}))

        names = sorted(
            {*self.desired, *(name for name in self.all_of("Role") if ".sa." not in name)}
        )
        return self.only_ours(dict(zip(names, each_of(describe, names), strict=True)))

    def read(self, name: str, raw: Raw) -> Raw:
        role = next((self.ref("Role", each["RoleName"]) for each in raw["Roles"]), None)
        return {**pick(raw, self.key), "Role": role, "Tags": self.tags(name, tags_of(raw))}

    def make(self, name: str, new: Raw) -> Raw:
        given = {**pick(new, self.key), "Tags": tag_list(new["Tags"])}
        raw: Raw = self.call("create_instance_profile", **given)["InstanceProfile"]
        self.change(name, raw, new, {})
        return raw

    def change(self, name: str, raw: Raw, new: Raw, old: Raw) -> None:
        self._empty(raw)
        given = {self.key: name, "RoleName": new["Role"]}
        self.call("add_role_to_instance_profile", retry_on=NOT_YET, **given)

    def remove(self, raw: Raw) -> None:
        self._empty(raw)
        self.discard("delete_instance_profile", **pick(raw, self.key))

    def _empty(self, raw: Raw) -> None:
        for role in raw["Roles"]:
            given = pick(raw, self.key) | pick(role, "RoleName")
            self.discard("remove_role_from_instance_profile", **given)


def _allows_more(old: Raw, new: Raw) -> bool:
    """Return whether a policy gains an Allow or loses a Deny. Wildcards count as plain text."""
    return bool(
        _grants(new, "Allow") - _grants(old, "Allow") or _grants(old, "Deny") - _grants(new, "Deny")
    )


def _grants(policy: Raw, effect: str) -> set[str]:
    """Return a policy's statements of one effect, split into one for each action and resource."""
    statements = (each for each in _listed(policy.get("Statement")) if each.get("Effect") == effect)
    return {
        json.dumps(each | {"Sid": "", "Action": action, "Resource": resource}, sort_keys=True)
        for each in statements
        for action in _listed(each.get("Action", ""))
        for resource in _listed(each.get("Resource", ""))
    }


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]
