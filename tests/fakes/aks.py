"""Azure Resource Manager as far as AKS needs it, and a managed identity to log in with."""

import base64
import json
import re
import time
import uuid
from copy import deepcopy
from functools import partial

from azure.mgmt.containerservice import models

from kubewright.clouds.managed.settings import at
from tests.fakes import azure_login
from tests.fakes.aks_rules import (
    check_cluster,
    check_logs,
    check_model,
    check_pool,
    refusal,
    require,
    without_blanks,
)
from tests.fakes.fake_cloud import DEFAULT_VERSION, VERSIONS, Refusal, StandIn, marks_in

SUBSCRIPTION = "00000000-0000-0000-0000-000000000000"
PRIORITY = "kubernetes.azure.com/scalesetpriority"
API_SERVERS = "6dae42f8-4368-4678-94ff-3960e28e3630"
_ROOT = f"/subscriptions/{SUBSCRIPTION}"
_AKS = "providers/microsoft.containerservice"
_FIXED = ("location", "properties.dnsPrefix", "properties.networkProfile")


class Aks(StandIn):
    cloud, failure_text = "aks", "ErrCode_InsufficientVCPUQuota"
    machine_types = ("Standard_D2s_v5", "Standard_E4s_v5")
    place = {
        "region": "westeurope",
        "aks": {"subscriptionID": SUBSCRIPTION, "resourceGroup": "shop"},
    }
    credential_variables = ("AZURE_CLIENT_ID", "IDENTITY_HEADER")
    import_flags = f"--subscription {SUBSCRIPTION} --resource-group shop"

    def __init__(self):
        super().__init__()
        # The chain is this one credential. While it has an endpoint, it tries no other address.
        self.environment = {
            "AZURE_RESOURCE_MANAGER_ENDPOINT": self.url,
            "AZURE_TOKEN_CREDENTIALS": "ManagedIdentityCredential",
            "AZURE_CLIENT_ID": "operator",
            "IDENTITY_ENDPOINT": f"{self.url}/identity",
            "IDENTITY_HEADER": "identity-secret",
            "IMDS_ENDPOINT": "",
        }
        self.user = ("certificate", "key")
        self.cluster, self.pools = None, {}
        """The pools' properties, by name."""
        self.refusals = {}
        """By a pattern for the method and the path, the status and the code to refuse with."""
        self.before_write = lambda: None
        self._login, self._is_terraform = None, False
        self._operations, self._machineless, self._clashes = {}, set(), 0
        self.resources, self.image, self.credential_requests = {}, 1, 0
        """`resources` has workspaces, diagnostic settings and schedules, by lower-case id."""

    def provider_environment(self):
        """Let Terraform's provider in. It sends no ETags, and waits as long as it is told to."""
        self._login = self._login or azure_login.AzureLogin(self.url)
        return self._login.environment

    def close(self):
        super().close()
        if self._login:
            self._login.close()

    def publish_image(self):
        self.image += 1

    def described(self):
        return deepcopy(self.cluster | {"resources": self.resources, "pools": self.pools})

    def images(self):
        return {name: pool["nodeImageVersion"] for name, pool in self.pools.items()}

    def too_many(self):
        return Refusal(*refusal(429, "TooManyRequests").args, {"Retry-After": "600"})

    def is_write(self, request):
        return request.method in ("PUT", "PATCH", "DELETE") or "upgradeNodeImage" in request.path

    def state(self):
        if self.cluster is None:
            return None
        pools = {
            name: {
                "type": next(t for t in self.machine_types if t.lower() == pool["vmSize"].lower()),
                "bounds": tuple(pool.get(key, pool["count"]) for key in ("minCount", "maxCount")),
                "size": pool["count"],
                "version": pool["currentOrchestratorVersion"][:4],
                "labels": dict(pool.get("nodeLabels", {})),
                "taints": [re.split("[=:]", each)[0] for each in pool.get("nodeTaints", ())],
            }
            for name, pool in self.pools.items()
        }
        return {"version": self._version[:4], "pools": pools}

    def occupy(self):
        self._clashes = 2

    def autoscale(self, pool, size):
        self.pools[pool]["count"] = size

    def go_its_own_way(self):
        version = f"{VERSIONS[VERSIONS.index(self._version[:4]) + 1]}.7"
        own = {"kubernetesVersion": version, "currentKubernetesVersion": version}
        self.cluster["properties"] |= own
        tags = {key.upper(): value for key, value in self.cluster.get("tags", {}).items()}
        self.cluster |= {"location": "West Europe", "tags": tags | {"policy": "audited"}}
        for pool in self.pools.values():
            pool["vmSize"] = pool["vmSize"].lower()
            pool.setdefault("nodeLabels", {})["kubernetes.azure.com/tier"] = "standard"
            if pool["mode"] == "User":
                pool.setdefault("nodeTaints", []).append("kubernetes.azure.com/x=y:NoSchedule")
            if "vnetSubnetID" in pool:
                pool["vnetSubnetID"] = pool["vnetSubnetID"].lower()

    def make_foreign(self):
        pool = {"name": "pool", "mode": "System", "vmSize": self.machine_types[0], "count": 3}
        own = {"dnsPrefix": "shop-dns", "agentPoolProfiles": [pool | {"osSKU": "AzureLinux"}]}
        own["apiServerAccessProfile"] = {"authorizedIPRanges": ["192.0.2.7"]}
        own["networkProfile"] = {"networkPlugin": "kubenet", "podCidr": "10.244.0.0/18"}
        body = {"location": "westeurope", "identity": {"type": "SystemAssigned"}}
        self._create("shop", body | {"tags": {"team": "a"}, "properties": own})
        self.finish()

    def add_pool(self, name, **properties):
        """As its console would."""
        self._put_pool(name, {"vmSize": self.machine_types[0], "count": 1} | properties)
        self.finish()

    def mark(self, code):
        self.cluster["tags"] |= marks_in(code)

    def lose(self):
        self.cluster, self.pools = None, {}
        self.resources = {k: v for k, v in self.resources.items() if "/managedclusters/" not in k}

    def respond(self, request):
        """Tokens come from another service, which is not throttled with this one."""
        if request.path != "/identity":
            return super().respond(request)
        asked = request.headers.get("X-IDENTITY-HEADER"), request.query.get("client_id")
        if asked != ("identity-secret", "operator"):
            return 400, {"statusCode": 400, "message": "No such identity"}, {}
        token = {"access_token": f"for {request.query['resource']}", "token_type": "Bearer"}
        return 200, token | {"expires_on": int(time.time()) + 3600}, {}

    def _check_caller(self, request):
        bearer = request.headers.get("Authorization")
        self._is_terraform = bearer == f"Bearer {azure_login.TOKEN}"
        is_ours = bearer == "Bearer for https://management.azure.com"
        require(is_ours or self._is_terraform, "InvalidToken", 401)
        assert re.fullmatch(r"\d{4}-\d\d-\d\d(-preview)?", request.query["api-version"])
        for pattern, how in self.refusals.items():
            if re.search(pattern, f"{request.method} {request.path}"):
                raise refusal(*how)
        require(request.path.startswith(f"{_ROOT}/"), "SubscriptionNotFound", 404)

    def answer(self, request):
        self._check_caller(request)
        path = request.path.lower().removeprefix(f"{_ROOT}/").replace(_AKS, "aks")
        if self._is_terraform and request.text:
            request.text = json.dumps(without_blanks(request.body))
        if path.endswith("/deletedworkspaces"):
            return {"value": []}
        if re.search("/(workspaces|diagnosticsettings|maintenanceconfigurations)/", path):
            return self._resource(request, request.path.lower())
        match path.split("/"):
            case ["locations"]:
                kinds = {"westeurope": "Physical", "eastus": "Physical", "europe": "Logical"}
                listed = [{"name": n, "metadata": {"regionType": k}} for n, k in kinds.items()]
                return {"value": listed}
            case ["providers", "microsoft.compute", "skus"]:
                return self._skus(request)
            case ["aks", "locations", "westeurope", "kubernetesversions"]:
                return {"values": [{"version": each} for each in VERSIONS]}
            case ["aks", "locations", "westeurope", "operations", known]:
                return self._operations[known]
            case ["resourcegroups", group, *rest]:
                require(group.startswith("shop"), "ResourceGroupNotFound", 404)
                return self._in_group(request, *rest[2:]) if rest else {"name": group}
        raise AssertionError(f"the API has no {request.method} {request.path}")

    def _resource(self, request, known):
        if request.method == "DELETE":
            return 200 if self.resources.pop(known, None) else 204, None, {}
        if request.method == "PUT":
            own = request.body["properties"]
            if "/maintenanceconfigurations/" in known:
                check_model(request.body, models.MaintenanceConfiguration)
            elif "/diagnosticsettings/" in known:
                check_logs(own, self.resources.get(own["workspaceId"].lower()))
            else:
                own["provisioningState"] = "Creating"
                own.setdefault("features", {"enableLogAccessUsingOnlyResourcePermissions": True})
                self.later(lambda: own.update(provisioningState="Succeeded"))
            self.resources[known] = request.body | {"properties": own, "id": request.path}
        require(known in self.resources, "ResourceNotFound", 404)
        return self.resources[known]

    def _skus(self, request):
        """On two pages."""
        assert request.query["$filter"] == "location eq 'westeurope'"
        page, machine = int(request.query.get("page", 0)), {"resourceType": "virtualMachines"}
        barred = machine | {"name": "Standard_M8ms", "restrictions": [{"type": "Location"}]}
        usual = machine | {"name": self.machine_types[page], "restrictions": [{"type": "Zone"}]}
        more = {} if page else {"nextLink": f"{self.url}{request.target}&page=1"}
        return {"value": [usual, barred, {"resourceType": "disks", "name": "Premium_LRS"}]} | more

    def _in_group(self, request, name, *rest):
        if request.method == "PUT":
            # The provider sends read-only fields back, which Resource Manager ignores.
            if not self._is_terraform:
                check_model(request.body, models.AgentPool if rest else models.ManagedCluster)
            if not rest and self.cluster is None:
                require("If-Match" not in request.headers, "PreconditionFailed", 412)
                return self._create(name, request.body)
        require(self.cluster and self.cluster["name"].lower() == name, "ResourceNotFound", 404)
        if self.is_write(request):
            self._admit(request, self.pools.get(rest[1]) if rest else self.cluster)
        match request.method, rest:
            case "GET", []:
                return self._shown()
            case "PUT", []:
                return self._update(request.body)
            case "DELETE", []:
                self.history.append(("delete cluster", name))
                return 202, None, self._begin(self.cluster["properties"], "Deleting", self.lose)
            case "GET", ["upgradeprofiles", "default"]:
                following = VERSIONS[VERSIONS.index(self._version[:4]) + 1 :][:1]
                upgrades = [{"kubernetesVersion": f"{each}.7"} for each in following]
                return {"properties": {"controlPlaneProfile": {"upgrades": upgrades or None}}}
            case "POST", ["listclusteradmincredential" | "listclusterusercredential" as kind]:
                return self._kubeconfigs(admin="admin" in kind)
        return self._in_pools(request, rest)

    def _in_pools(self, request, rest):
        match request.method, rest:
            case "GET", ["agentpools"]:
                return {"value": list(map(self._shown_pool, self.pools))}
            case "GET", ["agentpools", pool]:
                require(pool in self.pools, "NotFound", 404)
                return self._shown_pool(pool)
            case "GET", ["agentpools", pool, "machines"]:
                return {"value": [] if pool in self._machineless else [{"name": f"aks-{pool}-0"}]}
            case "GET", ["agentpools", _, "upgradeprofiles", "default"]:
                return {"properties": {"latestNodeImageVersion": f"AKSUbuntu-{self.image}"}}
            case "POST", ["agentpools", pool, "upgradenodeimageversion"]:
                self.history.append(("upgrade pool", pool))
                end = partial(self.pools[pool].update, nodeImageVersion=f"AKSUbuntu-{self.image}")
                return 202, None, self._begin(self.pools[pool], "UpgradingNodeImageVersion", end)
            case "PUT", ["agentpools", pool]:
                return self._put_pool(pool, request.body["properties"])
            case "DELETE", ["agentpools", pool]:
                return self._delete_pool(pool)
        raise AssertionError(f"the API has no {request.method} {request.path}")

    def _admit(self, request, present):
        self.before_write()
        stopped = at(self.cluster, "properties.powerState.code") == "Stopped"
        require(not stopped or request.method == "DELETE", "OperationNotAllowed")
        self._clashes, clashes = max(self._clashes - 1, 0), self._clashes
        running = any(each["status"] == "InProgress" for each in self._operations.values())
        require(not clashes and not running, "OperationNotAllowed", 409)
        if request.method == "PUT" and not self._is_terraform:
            asked = request.headers.get("If-Match"), request.headers.get("If-None-Match")
            assert any(asked), "a write that could undo another's"
            expected = (f'"{present["eTag"]}"', None) if present else (None, "*")
            require(asked == expected, "PreconditionFailed", 412)

    def _create(self, name, body):
        own = body["properties"]
        profiles, network = own.pop("agentPoolProfiles"), own.get("networkProfile", {})
        version = own.setdefault("kubernetesVersion", DEFAULT_VERSION)
        require(version[:4] in VERSIONS, "K8sVersionNotSupported")
        require(body["identity"] and re.fullmatch(r"[-a-z0-9]{1,54}", own["dnsPrefix"]), "BadName")
        require(
            len(own.setdefault("nodeResourceGroup", f"MC_shop_{name}_westeurope")) <= 80, "Long"
        )
        require(
            any(each["mode"] == "System" for each in profiles), "MustDefineAtLeastOneSystemPool"
        )
        usual = {"podCidr": "10.244.0.0/16", "serviceCidr": "10.0.0.0/16"}
        usual |= {"dnsServiceIP": "10.0.0.10", "outboundType": "loadBalancer"}
        usual["loadBalancerSku"] = "standard"
        own["networkProfile"] = usual | network
        own |= {"resourceUID": uuid.uuid4().hex, "currentKubernetesVersion": f"{version[:4]}.7"}
        own.setdefault("supportPlan", "KubernetesOfficial")
        check_cluster(body)
        known = f"{_ROOT}/resourcegroups/shop/providers/Microsoft.ContainerService"
        usual = {"sku": {"name": "Base", "tier": "Free"}, "eTag": uuid.uuid4().hex}
        self.cluster = usual | body | {"name": name, "id": f"{known}/managedClusters/{name}"}
        self.history.append(("create cluster", name))
        error = self._failure if self.fails_next_pool or self.fails_next_cluster else None
        self.fails_next_cluster = False
        for profile in profiles:
            self._put_pool(profile.pop("name"), profile)
        headers = self._begin(own, "Creating", error=error)
        return 201, self._shown(), headers

    def _update(self, body):
        old, own = self.cluster["properties"], body["properties"]
        if self._is_terraform:
            own.pop("agentPoolProfiles", None)
        assert "agentPoolProfiles" not in own, "it would upgrade or resize the pools by the way"
        require(all(at(body, k) == at(self.cluster, k) for k in _FIXED), "PropertyChangeNotAllowed")
        issuer = "oidcIssuerProfile.enabled"
        require(at(own, issuer) or not at(old, issuer), "OIDCIssuerFeatureCannotBeDisabled")
        check_cluster(body)
        version = own["kubernetesVersion"][:4]
        step = VERSIONS.index(version) - VERSIONS.index(self._version[:4])
        require(step in (0, 1), "UpgradeVersionNotAllowed")
        own |= {key: old[key] for key in ("resourceUID", "currentKubernetesVersion")}
        self.cluster = body | {key: self.cluster[key] for key in ("id", "name")}
        self.cluster["eTag"] = uuid.uuid4().hex

        def end():
            if step:
                own["currentKubernetesVersion"] = f"{version}.7"
                self.history.append(("upgrade", version))

        headers = self._begin(own, "Upgrading" if step else "Updating", end)
        return 200, self._shown(), headers

    def _put_pool(self, name, body):
        old = self.pools.get(name)
        require(re.fullmatch("[a-z][a-z0-9]{0,11}", name), "InvalidParameter")
        require(body.get("osType") != "Windows" or len(name) <= 6, "InvalidParameter")
        assert "nodeImageVersion" not in body, "it would roll the pool back"
        surge = {} if body.get("scaleSetPriority") == "Spot" else {"maxSurge": "10%"}
        pool = {"mode": "User", "osDiskSizeGB": 128} | body
        pool["upgradeSettings"] = surge | (body.get("upgradeSettings") or {})
        pool.setdefault("count", old["count"] if old and pool.get("enableAutoScaling") else 1)
        running = old["currentOrchestratorVersion"] if old else self._version
        asked = pool.setdefault("orchestratorVersion", running)
        # A minor version alone means its newest patch, which is beyond the control plane's.
        version = running if running.startswith(asked) else asked if asked[4:] else f"{asked}.9"
        require(running <= version <= self._version, "NodePoolMcVersionIncompatible")
        subnets = {each.get("vnetSubnetID", "").lower() for each in (pool, *self.pools.values())}
        require(len(subnets) == 1, "InvalidParameter")
        check_pool(pool, old)
        self._keep_a_system_pool(self.pools | {name: pool})
        if not old and pool.get("scaleSetPriority") == "Spot":
            pool.setdefault("nodeLabels", {})[PRIORITY] = "spot"
            pool.setdefault("nodeTaints", []).append(f"{PRIORITY}=spot:NoSchedule")
        image = old["nodeImageVersion"] if old and version == running else f"AKSUbuntu-{self.image}"
        pool |= {"currentOrchestratorVersion": running, "nodeImageVersion": image}
        self.pools[name] = pool | {"eTag": uuid.uuid4().hex}
        error, self.fails_next_pool = self._failure if self.fails_next_pool else None, False
        if not old:
            self._machineless.add(name)
            self.history.append(("create pool", name))

        def end():
            self.pools[name]["currentOrchestratorVersion"] = version
            self._machineless.discard(name)
            if not old or version != running:
                self.history.append(("upgrade pool" if old else "pool ready", name))

        headers = self._begin(self.pools[name], "Updating" if old else "Creating", end, error)
        return 200 if old else 201, self._shown_pool(name), headers

    def _delete_pool(self, name):
        if name not in self.pools:
            return 204, None, {}
        self._keep_a_system_pool({key: each for key, each in self.pools.items() if key != name})
        self.history.append(("delete pool", name))
        return 202, None, self._begin(self.pools[name], "Deleting", lambda: self.pools.pop(name))

    def _keep_a_system_pool(self, pools):
        require(any(each["mode"] == "System" for each in pools.values()), "OperationNotAllowed")

    def _begin(self, properties, state, end=lambda: None, error=None):
        """Returns the headers that lead to the operation."""
        known = str(uuid.uuid4())
        self._operations[known] = operation = {"status": "InProgress"}
        properties["provisioningState"] = state

        def finish():
            properties["provisioningState"] = "Failed" if error else "Succeeded"
            operation["status"] = properties["provisioningState"]
            if error:
                operation["error"], properties["status"] = error, {"provisioningError": error}
            else:
                end()

        self.later(finish)
        path = f"{_ROOT}/{_AKS}/locations/westeurope/operations/{known}?api-version=2017-08-31"
        return {
            "Azure-AsyncOperation": self.url + path,
            "Retry-After": "1" if self._is_terraform else "600",
        }

    @property
    def _failure(self):
        return {"code": self.failure_text, "message": "Insufficient regional vcpu quota left."}

    @property
    def _version(self):
        return self.cluster["properties"]["currentKubernetesVersion"]

    def _shown(self):
        shown = deepcopy(self.cluster)
        profiles = [pool | {"name": name} for name, pool in self.pools.items()]
        shown["properties"]["agentPoolProfiles"] = deepcopy(profiles)
        return shown

    def _shown_pool(self, name):
        known = f"{self.cluster['id']}/agentPools/{name}"
        return {"id": known, "name": name, "properties": deepcopy(self.pools[name])}

    def _kubeconfigs(self, *, admin):
        self.credential_requests += 1
        own = self.cluster["properties"]
        uses_entra = not admin and (own.get("aadProfile") or own.get("disableLocalAccounts"))
        require(
            not (admin and self.cluster["properties"].get("disableLocalAccounts")), "BadRequest"
        )
        ca, certificate, key = map(_encoded, (self.api[1], *self.user))
        cluster = {"server": self.api[0], "certificate-authority-data": ca}
        user = {"client-certificate-data": certificate, "client-key-data": key}
        users = [{"user": {"exec": {"command": "kubelogin"}} if uses_entra else user}]
        text = json.dumps({"clusters": [{"cluster": cluster}], "users": users})
        return {"kubeconfigs": [{"name": "cluster", "value": _encoded(text)}]}


def _encoded(text):
    return base64.b64encode(text.encode()).decode()
