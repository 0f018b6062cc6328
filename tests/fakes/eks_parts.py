"""The add-ons and the access entries of the fake for EKS."""

import uuid

from tests.fakes.aws import ACCOUNT
from tests.fakes.fake_cloud import Refusal

CREATOR = f"arn:aws:iam::{ACCOUNT}:user/creator"
ADMIN = "arn:aws:eks::aws:cluster-access-policy/AmazonEKSClusterAdminPolicy"
_STATUSES = {
    "ResourceNotFoundException": 404,
    "ResourceInUseException": 409,
    "ThrottlingException": 429,
    "ServerException": 500,
}


_DAEMON_SETS = ("eks-pod-identity-agent", "kube-proxy", "vpc-cni")


def add_on_version(kubernetes):
    return f"v{kubernetes}.0-eksbuild.1"


def refusal(code, message):
    return Refusal(_STATUSES.get(code, 400), {"message": message}, {"x-amzn-ErrorType": code})


def invalid(message):
    return refusal("InvalidParameterException", message)


class Parts:
    failing_add_ons = 0
    """How many of the next ones fail to be made."""
    preserved = ()
    """The add-ons that were deleted, and left running."""
    edited = frozenset()
    """The add-ons, managed or not, whose objects in the cluster were edited by hand."""

    def one_of(self, things, name):
        if name not in things:
            raise refusal("ResourceNotFoundException", f"Nothing found for {name}.")
        return things[name]

    def create_addon(self, body):
        if body["addonName"] in self.add_ons:
            raise refusal("ResourceInUseException", "Addon already exists.")
        self._check_add_on(body)
        defaults = {
            "addonVersion": add_on_version(self.cluster["version"]),
            "configurationValues": "",
        }
        defaults |= {"clusterName": self.cluster["name"], "createdAt": 1, "modifiedAt": 1}
        defaults["addonArn"] = f"{self.cluster['arn']}/{body['addonName']}".replace(
            "cluster/", "addon/"
        )
        self.add_ons[body["addonName"]] = made = defaults | body | {"status": "CREATING"}
        fails, self.failing_add_ons = bool(self.failing_add_ons), max(self.failing_add_ons - 1, 0)

        conflicts = self._conflicts(body)

        def end():
            if conflicts:
                issue = {"code": "ConfigurationConflict", "message": "Conflicts found"}
                made.update(status="CREATE_FAILED", health={"issues": [issue]})
            elif fails:
                issue = {"code": "AdmissionRequestDenied", "message": "A webhook denied it"}
                made.update(status="CREATE_FAILED", health={"issues": [issue]})
            elif self.pools or made["addonName"] in _DAEMON_SETS:
                made["status"] = "ACTIVE"
            else:
                # Its pods have no node.
                self.later(end)

        self.later(end)
        return {"addon": made}

    def list_addons(self, query):
        return {"addons": list(self.add_ons)}

    def describe_addon_versions(self, query):
        (kubernetes,) = query["kubernetesVersion"]
        versions = [
            {
                "addonVersion": v,
                "compatibilities": [{"clusterVersion": kubernetes, "defaultVersion": d}],
            }
            for v, d in ((f"v{kubernetes}.9-eksbuild.1", False), (add_on_version(kubernetes), True))
        ]
        return {"addons": [{"addonName": query["addonName"][0], "addonVersions": versions}]}

    def _check_add_on(self, body):
        """Here an add-on's version starts with the least version of Kubernetes that it needs."""
        minor = int(body.get("addonVersion", "v1.0").split(".")[1])
        if minor > int(self.cluster["version"][2:]):
            raise invalid("Addon version specified is not supported")

    def create_pod_identity_association(self, body):
        key = body["namespace"], body["serviceAccount"]
        if key in [(e["namespace"], e["serviceAccount"]) for e in self.associations.values()]:
            raise refusal("ResourceInUseException", "Association already exists")
        self._check_role(body["roleArn"])
        known = f"a-{uuid.uuid4().hex[:17]}"
        made = {"associationId": known, "clusterName": self.cluster["name"], "externalId": "x"}
        made |= {"associationArn": f"{self.cluster['arn']}/{known}", "disableSessionTags": False}
        self.associations[known] = made | body
        return {"association": self.associations[known]}

    def list_pod_identity_associations(self, query):
        keys = ("associationId", "namespace", "serviceAccount")
        return {"associations": [{k: each[k] for k in keys} for each in self.associations.values()]}

    def describe_pod_identity_association(self, query, known):
        return {"association": self.one_of(self.associations, known)}

    def update_pod_identity_association(self, body, known):
        self.one_of(self.associations, known).update(body)

    def delete_pod_identity_association(self, query, known):
        self.one_of(self.associations, known)
        del self.associations[known]

    def list_access_entries(self, query):
        return {"accessEntries": list(self._entries())}

    def describe_addon(self, query, name):
        return {"addon": self.one_of(self.add_ons, name)}

    def update_addon(self, body, name):
        found = self.one_of(self.add_ons, name)
        self._check_add_on(body)
        if found["status"] != "ACTIVE":
            raise refusal("ResourceInUseException", f"Addon is {found['status']}.")
        if self._conflicts(body | {"addonName": name}):
            assert body["resolveConflicts"] == "PRESERVE", "the update would fail"
        return self.update(found, lambda: found.update({"serviceAccountRoleArn": None} | body))

    def delete_addon(self, query, name):
        self.one_of(self.add_ons, name)["status"] = "DELETING"
        self.preserved += (name,) * (query.get("preserve") == ["true"])
        if query.get("preserve") != ["true"]:
            self.edited -= {name}
        self.later(lambda: self.add_ons.pop(name))

    def _conflicts(self, body):
        if body.get("resolveConflicts") == "OVERWRITE":
            self.edited -= {body["addonName"]}
        return body["addonName"] in self.edited

    def admit_creator(self):
        policies = {ADMIN: {"type": "cluster"}}
        self.entries[CREATOR] = {"kubernetesGroups": ["founders"], "policies": policies}

    def create_access_entry(self, body):
        if body["principalArn"] in self._entries():
            raise refusal("ResourceInUseException", "The access entry is already in use.")
        self.entries[body["principalArn"]] = body | {"policies": {}, "username": "chosen"}

    def describe_access_entry(self, query, arn):
        return {"accessEntry": self.one_of(self._entries(), arn)}

    def update_access_entry(self, body, arn):
        self.one_of(self._entries(), arn).update(body)

    def delete_access_entry(self, query, arn):
        self.one_of(self._entries(), arn)
        del self.entries[arn]

    def list_associated_access_policies(self, query, arn):
        pairs = self.one_of(self._entries(), arn)["policies"].items()
        return {"associatedAccessPolicies": [{"policyArn": k, "accessScope": v} for k, v in pairs]}

    def associate_access_policy(self, body, arn):
        self.one_of(self._entries(), arn)["policies"][body["policyArn"]] = body["accessScope"]

    def disassociate_access_policy(self, query, arn, policy):
        del self.one_of(self._entries(), arn)["policies"][policy]

    def _entries(self):
        if self.cluster["accessConfig"]["authenticationMode"] == "CONFIG_MAP":
            raise refusal("InvalidRequestException", "The authentication mode must include API.")
        return self.entries
