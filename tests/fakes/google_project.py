"""The networks, service accounts and IAM policy of the fake for GKE.

Unlike Google's, its operations end at once, and it knows only the fields that we send.
"""

import ipaddress
import re
from copy import deepcopy

from tests.fakes.fake_cloud import Refusal

PROJECT = "example-project"
LINK = f"https://www.googleapis.com/compute/v1/projects/{PROJECT}"
_CODES = {"UNAUTHENTICATED": 401, "PERMISSION_DENIED": 403, "NOT_FOUND": 404}
_CODES |= {"ALREADY_EXISTS": 409, "ABORTED": 409, "RESOURCE_EXHAUSTED": 429}
_KINDS = "(global/(networks|firewalls)|regions/[^/]+/(subnetworks|routers))"
CONDITIONAL = {
    "role": "roles/container.defaultNodeServiceAccount",
    "members": ["user:somebody@example.test"],
    "condition": {"title": "for a while", "expression": "true"},
}


def refusal(status, message):
    code = _CODES.get(status, 400)
    return Refusal(code, {"error": {"code": code, "message": message, "status": status}})


def require(condition, message):
    if not condition:
        raise refusal("INVALID_ARGUMENT", message)


class Project:
    def __init__(self):
        self.resources, self.accounts, self._unknown = {}, {}, set()
        self.policy = {"version": 3, "etag": "MA==", "bindings": [deepcopy(CONDITIONAL)]}
        self.is_in_use = lambda link: False

    def roles_of(self, account):
        bindings = self.policy["bindings"]
        return sorted(b["role"] for b in bindings if f"serviceAccount:{account}" in b["members"])

    def compute(self, request, path):
        """The answer, or None for a path that is not about one of these resources."""
        if "/operations/" in path:
            return self._done(path.partition("/operations/")[0])
        if not (found := re.fullmatch(f"{_KINDS}(?:/([^/]+))?", path)):
            return None
        scope = found[1].rpartition("/")[0]
        if not found[4] and request.method == "GET":
            return {"items": [v for k, v in self.resources.items() if k.startswith(path)]}
        if not found[4]:
            self._insert(f"{path}/{request.body['name']}", request.body)
        elif path not in self.resources:
            raise refusal("NOT_FOUND", f"The resource '{path}' was not found")
        elif request.method == "GET":
            return self.resources[path]
        elif request.method == "PATCH":
            self.resources[path] |= request.body
        else:
            link = f"{LINK}/{path}"
            users = [each for each in self.resources.values() if each.get("network") == link]
            require(not users and not self.is_in_use(path), f"'{path}' is already being used")
            del self.resources[path]
        return self._done(scope)

    def iam(self, request, email):
        if request.method == "POST":
            name = request.body["accountId"]
            require(
                re.fullmatch("[a-z][-a-z0-9]{4,28}[a-z0-9]", name), "The account ID is invalid."
            )
            if (email := f"{name}@{PROJECT}.iam.gserviceaccount.com") in self.accounts:
                raise refusal("ALREADY_EXISTS", f"Service account {name} already exists.")
            known = {"name": f"projects/{PROJECT}/serviceAccounts/{email}", "email": email}
            known |= {"projectId": PROJECT, "uniqueId": "1" * 21}
            self.accounts[email] = request.body.get("serviceAccount", {}) | known
            self._unknown.add(f"serviceAccount:{email}")
        if email not in self.accounts:
            raise refusal("NOT_FOUND", "Unknown service account")
        return (
            self.accounts.pop(email) and {} if request.method == "DELETE" else self.accounts[email]
        )

    def iam_policy(self, request, method):
        if method == "getIamPolicy":
            assert request.body["options"]["requestedPolicyVersion"] == 3, (
                "it would lose conditions"
            )
            return self.policy
        new = request.body["policy"]
        if new["etag"] != self.policy["etag"]:
            raise refusal("ABORTED", "There were concurrent policy changes.")
        assert CONDITIONAL in new["bindings"], "somebody else's binding was lost"
        # IAM takes a while to tell the others of a new account.
        for member in self._unknown & {each for b in new["bindings"] for each in b["members"]}:
            self._unknown.remove(member)
            require(False, f"Service account {member.partition(':')[2]} does not exist.")
        self.policy = new | {"etag": f"AAAA{new['etag']}"}
        return self.policy

    def _insert(self, path, body):
        if path in self.resources:
            raise refusal("ALREADY_EXISTS", f"The resource '{path}' already exists")
        require(re.fullmatch("[a-z]([-a-z0-9]{0,61}[a-z0-9])?", body["name"]), "Invalid name")
        if "network" in body:
            network = f"global/networks/{body['network'].rpartition('/')[2]}"
            require(network in self.resources, f"The resource '{network}' was not found")
            body["network"] = f"{LINK}/{network}"
        if "ipCidrRange" in body:
            ipaddress.ip_network(body["ipCidrRange"])
        if path.startswith("regions/"):
            body["region"] = f"{LINK}/{path.rsplit('/', 2)[0]}"
        else:
            body.setdefault("networkFirewallPolicyEnforcementOrder", "AFTER_CLASSIC_FIREWALL")
        for nat in body.get("nats", ()):
            nat.setdefault("type", "PUBLIC")
        self.resources[path] = body | {"selfLink": f"{LINK}/{path}", "id": "1"}

    def _done(self, scope):
        found = {"name": "operation-1", "selfLink": f"{LINK}/{scope}/operations/operation-1"}
        return (
            found
            | {"status": "DONE"}
            | ({} if scope == "global" else {"region": f"{LINK}/{scope}"})
        )
