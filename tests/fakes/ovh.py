"""OVHcloud's API for Kubernetes. It checks signatures and, given its schema, routes and bodies."""

import base64
import hashlib
import json
import re
import time
import uuid
from copy import deepcopy
from datetime import UTC, datetime
from functools import cache, partial

from tests.fakes.fake_cloud import DEFAULT_VERSION, VERSIONS, Refusal, StandIn, marks_in
from tests.spec.samples import SHARED

PROJECT = "0123456789abcdef0123456789abcdef"
_ROOT = f"/1.0/cloud/project/{PROJECT}"
_SECRET = "application-secret"
_PRIMITIVES = {"boolean": bool, "long": int, "double": float}
_EMPTY_TEMPLATE = {
    "metadata": {"annotations": {}, "finalizers": [], "labels": {}},
    "spec": {"taints": [], "unschedulable": False},
}


def refusal(status, message):
    return Refusal(status, {"message": message})


@cache
def _schema():
    file = SHARED / "ovh/kube-api-schema.json"
    return json.loads(file.read_text()) if file.exists() else None


def _check_against_schema(request):
    for api in _schema()["apis"]:
        if re.fullmatch("/1.0" + re.sub(r"\{\w+\}", "[^/]+", api["path"]), request.path):
            for operation in (o for o in api["operations"] if o["httpMethod"] == request.method):
                kinds = [p["fullType"] for p in operation["parameters"] if p["paramType"] == "body"]
                assert bool(kinds) == bool(request.text), request.target
                return kinds and _check_value(request.body, kinds[0])
    raise AssertionError(f"the API has no {request.method} {request.path}")


def _check_value(value, kind):
    model = _schema()["models"].get(kind)
    if kind.endswith("[]") or kind.startswith("map["):
        assert isinstance(value, list if kind.endswith("[]") else dict), (kind, value)
        for item in value if isinstance(value, list) else value.values():
            _check_value(item, kind.removesuffix("[]").removeprefix("map[string]"))
    elif model is None:
        assert type(value) is _PRIMITIVES.get(kind, str), (kind, value)
    elif "enum" in model:
        if value not in model["enum"]:
            raise refusal(400, f"Given data ({value}) does not belong to the {model['id']}")
    else:
        known = model["properties"]
        assert {k for k in known if known[k].get("required")} <= value.keys() <= known.keys(), value
        for key in (k for k in value if value[k] is not None or not known[k]["canBeNull"]):
            _check_value(value[key], known[key]["fullType"])


class Ovh(StandIn):
    cloud, machine_types, failure_text = "ovh", ("b2-7", "b3-8"), "USER_QUOTA_ERROR"
    place = {"project": PROJECT, "region": "GRA7"}
    credential_variables = ("OVH_APPLICATION_KEY", "OVH_APPLICATION_SECRET", "OVH_CONSUMER_KEY")
    import_flags = f"--project {PROJECT} --region GRA7"

    def __init__(self):
        super().__init__()
        self.environment = {
            "OVH_ENDPOINT": f"{self.url}/1.0",
            "OVH_APPLICATION_KEY": "key",
            "OVH_APPLICATION_SECRET": _SECRET,
            "OVH_CONSUMER_KEY": "consumer",
        }
        self.user = ("certificate", "key-marker")
        self.cluster, self.pools, self.ranges, self.oidc = None, {}, [], None
        self.has_project, self._unlisted, self._clashes = True, set(), 0
        self.subscriptions = {}

    def publish_image(self):
        self.cluster["isUpToDate"] = False

    def described(self):
        parts = {"ranges": self.ranges, "oidc": self.oidc, "logs": [*self.subscriptions.values()]}
        pools = {pool["name"]: pool for pool in self.pools.values()}
        return deepcopy(self.cluster | parts | {"pools": pools})

    def images(self):
        return {pool["name"]: self.cluster["version"] for pool in self.pools.values()}

    def too_many(self):
        return refusal(429, "Too many requests")

    def is_write(self, request):
        return request.method != "GET" and not request.path.endswith("/kubeconfig")

    def state(self):
        if self.cluster is None:
            return None
        version = self.cluster["version"][:4]
        pools = {
            pool["name"]: {
                "type": pool["flavor"],
                "bounds": (pool["minNodes"], pool["maxNodes"]),
                "size": pool["desiredNodes"],
                "version": version,
                "labels": pool["template"]["metadata"]["labels"],
                "taints": [each["key"] for each in pool["template"]["spec"]["taints"]],
            }
            for pool in self.pools.values()
        }
        return {"version": version, "pools": pools}

    def occupy(self):
        self._clashes = 2

    def autoscale(self, pool, size):
        next(each for each in self.pools.values() if each["name"] == pool)["desiredNodes"] = size

    def go_its_own_way(self):
        self._set_version(self.cluster["nextUpgradeVersions"][0])
        self.cluster["customization"]["apiServer"]["admissionPlugins"]["enabled"].reverse()
        for template in (pool["template"] for pool in self.pools.values()):
            template["metadata"]["labels"]["k8s.ovh.net/nodepool-tier"] = "standard"
            template["spec"]["taints"].append({"key": "ovh", "value": "", "effect": "NoSchedule"})

    def make_foreign(self):
        self._create({"name": "shop", "region": "GRA7", "updatePolicy": "NEVER_UPDATE"})
        self.finish()
        self._create_pool({"name": "pool", "flavorName": "b2-7", "desiredNodes": 3})
        self.ranges = ["192.0.2.0/24"]
        self.finish()
        self.cluster["createdAt"] = "2024-05-01T10:00:00Z"

    def mark(self, code):
        for pool in self.pools.values():
            pool["template"]["metadata"]["annotations"] |= marks_in(code)

    def lose(self):
        self.cluster, self.pools, self.ranges, self.oidc = None, {}, [], None
        self.subscriptions = {}

    def answer(self, request):
        if request.path == "/1.0/auth/time":
            return int(time.time())
        self._authenticate(request)
        if not (self.has_project and request.path.startswith(f"{_ROOT}/")):
            raise refusal(404, "This service does not exist")
        if _schema():
            _check_against_schema(request)
        match request.method, request.path.removeprefix(f"{_ROOT}/").split("/"):
            case "GET", ["capabilities", "kube", "regions"]:
                return ["GRA7", "SBG5"]
            case "GET", ["capabilities", "kube", "flavors"]:
                states = dict.fromkeys(self.machine_types, "available") | {"t1-45": "unavailable"}
                return [{"name": name, "state": state} for name, state in states.items()]
            case "GET", ["kube"]:
                return [self.cluster["id"]] if self.cluster else []
            case "POST", ["kube"]:
                return self._create(request.body)
            case _, ["kube", known, *rest] if self.cluster and known == self.cluster["id"]:
                return self._in_cluster(request, rest)
        raise refusal(404, "Cluster not found")

    def _authenticate(self, request):
        stamp, consumer = (request.headers.get(f"X-Ovh-{n}", "") for n in ("Timestamp", "Consumer"))
        parts = (_SECRET, consumer, request.method, self.url + request.target, request.text, stamp)
        expected = "$1$" + hashlib.sha1("+".join(parts).encode()).hexdigest()
        if request.headers.get("X-Ovh-Signature") != expected:
            raise Refusal(400, {"message": "Invalid signature", "errorCode": "INVALID_SIGNATURE"})

    def _in_cluster(self, request, rest):
        if self.cluster["id"] in self._unlisted:
            raise refusal(404, "Cluster not found")
        removes_a_wreck = request.method == "DELETE" and self.cluster["status"] == self.failure_text
        if self.is_write(request) and not removes_a_wreck:
            self._check_idle()
        match request.method, rest:
            case "GET", [] | ["ipRestrictions"]:
                return self.ranges if rest else self.cluster
            case "GET", ["openIdConnect"]:
                return self.oidc or {"clientId": "", "issuerUrl": ""}
            case "POST", ["kubeconfig"]:
                if self.cluster["status"] == self.failure_text:
                    raise refusal(409, "Cluster is not ready")
                return {"content": self._kubeconfig()}
            case _, ["log", "subscription", *known]:
                return self._in_subscriptions(request, *known)
            case _, ["nodepool", *known]:
                return self._in_pools(request, *known)
            case "DELETE", []:
                self.history.append(("delete cluster", self.cluster["name"]))
                return self._passing(self.cluster, "DELETING", self.lose)
        return self._change(request.method, rest[0], request.body)

    def _in_subscriptions(self, request, known=None):
        if request.method == "POST":
            return self.subscriptions.update({str(uuid.uuid4()): request.body})
        return self.subscriptions[known] if known else list(self.subscriptions)

    def _change(self, method, route, body):
        cluster = self.cluster
        if body == {"strategy": "LATEST_PATCH"}:
            new = {"isUpToDate": True, "version": f"{cluster['version'][:4]}.8-1"}
            return self._passing(cluster, "UPDATING", lambda: cluster.update(new))
        if route == "update":
            assert body == {"strategy": "NEXT_MINOR"}
            # Its status lags, and meanwhile a second request is taken as well.
            return self.later(lambda: self._passing(cluster, "UPDATING", self._next_minor), 3)
        if route == "ipRestrictions":
            self.ranges = body["ips"]
        elif route == "openIdConnect":
            assert (method == "POST") == (self.oidc is None)
            self.oidc = body
        elif route in ("updatePolicy", "updateLoadBalancersSubnetId"):
            cluster.update(body)
        else:
            self._passing(cluster, "REDEPLOYING", lambda: cluster.update({route: body}))
        return None

    def _in_pools(self, request, known=None):
        if known is None:
            return self._create_pool(request.body) if request.text else list(self.pools.values())
        if known not in self.pools or known in self._unlisted:
            raise refusal(404, "Node pool not found")
        pool = self.pools[known]
        if request.method == "DELETE":
            self.history.append(("delete pool", pool["name"]))
            # It reports READY for a moment longer.
            end = partial(self.pools.pop, known)
            return self.later(lambda: self._passing(pool, "DELETING", end), 3)
        if request.method == "PUT":
            _check_bounds(pool | request.body)
            return self._passing(pool, "UPDATING", lambda: pool.update(request.body))
        return pool

    def _create(self, body):
        assert self.cluster is None, "a second cluster"
        plugins = {"enabled": ["AlwaysPullImages", "NodeRestriction"], "disabled": []}
        plugins |= body.get("customization", {}).get("apiServer", {}).get("admissionPlugins", {})
        self.cluster = {"updatePolicy": "ALWAYS_UPDATE", "kubeProxyMode": "iptables"}
        self.cluster |= {"plan": "free", "isUpToDate": True} | body
        own = {"apiServer": {"admissionPlugins": plugins}}
        self.cluster["customization"] = body.get("customization", {}) | own
        self.cluster["createdAt"] = datetime.now(UTC).isoformat()
        self._set_version(body.get("version", DEFAULT_VERSION))
        self.history.append(("create cluster", body["name"]))
        fails, self.fails_next_cluster = self.fails_next_cluster, False
        end = {"status": self.failure_text} if fails else {}
        self._begin(self.cluster, partial(self.cluster.update, end))
        return self.cluster

    def _create_pool(self, body):
        if any(pool["name"] == body["name"] for pool in self.pools.values()):
            raise refusal(400, "A node pool with this name exists")
        pool = {"desiredNodes": 1, "minNodes": 0, "maxNodes": 100, "currentNodes": 0}
        pool |= dict.fromkeys(("autoscale", "antiAffinity", "monthlyBilled"), False)
        pool |= {"template": json.loads(json.dumps(_EMPTY_TEMPLATE))} | body
        pool["flavor"] = pool.pop("flavorName")
        _check_bounds(pool)
        fails, self.fails_next_pool = self.fails_next_pool, False

        def end():
            pool.update({"status": self.failure_text} if fails else {"currentNodes": 1})
            self.history += [("pool ready", pool["name"])] * (not fails)

        self.history.append(("create pool", pool["name"]))
        self._begin(pool, end)
        self.pools[pool["id"]] = pool
        return pool

    def _begin(self, thing, end):
        thing["id"] = str(uuid.uuid4())
        self._unlisted.add(thing["id"])
        self.later(lambda: self._unlisted.discard(thing["id"]), 2)
        self._passing(thing, "INSTALLING", end)

    def _passing(self, thing, status, end):
        thing["status"] = status
        self.later(lambda: (thing.update(status="READY"), end()))

    def _check_idle(self):
        self._clashes, clashes = max(self._clashes - 1, 0), self._clashes
        if clashes or self.cluster["status"] != "READY":
            raise refusal(409, "Cluster is not ready")

    def _next_minor(self):
        self._set_version(self.cluster["nextUpgradeVersions"][0])
        self.history.append(("upgrade", self.cluster["version"][:4]))

    def _set_version(self, version):
        following = list(VERSIONS[VERSIONS.index(version) + 1 :][:1])
        self.cluster |= {"version": f"{version}.7-2", "nextUpgradeVersions": following}

    def _kubeconfig(self):
        ca, certificate, key = (
            base64.b64encode(each.encode()).decode() for each in (self.api[1], *self.user)
        )
        cluster = {"server": self.api[0], "certificate-authority-data": ca}
        user = {"client-certificate-data": certificate, "client-key-data": key}
        return json.dumps({"clusters": [{"cluster": cluster}], "users": [{"user": user}]})


def _check_bounds(pool):
    if not pool["minNodes"] <= pool["desiredNodes"] <= pool["maxNodes"]:
        raise refusal(400, "desiredNodes must be between minNodes and maxNodes")
