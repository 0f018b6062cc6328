"""GKE's API, the little of Compute Engine's that goes with it, and Google's token service.

Bodies are parsed into Google's own messages, which refuse unknown fields and wrong types.
"""

import base64
import json
import re
import tempfile
import uuid
from functools import cache
from pathlib import Path
from unittest import mock
from urllib.parse import parse_qs, unquote

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from google.auth import jwt
from google.auth.compute_engine import _metadata
from google.cloud import container_v1 as gke
from google.protobuf.json_format import MessageToDict

from tests.fakes.fake_cloud import DEFAULT_VERSION, VERSIONS, Refusal, StandIn, marks_in
from tests.fakes.google_project import PROJECT, Project, refusal, require

REGION = "europe-west1"
ZONES = [f"{REGION}-{letter}" for letter in "bcd"]
TOKEN = "ya29.stand-in"
_COMPUTE = f"/compute/v1/projects/{PROJECT}/"
_LINK = f"https://container.googleapis.com/v1/projects/{PROJECT}"
_PEM = serialization.Encoding.PEM


@cache
def _key():
    return rsa.generate_private_key(65537, 1024)  # Every command checks it, so a short one.


def _exact(version):
    require(version[:4] in VERSIONS, f'Master version "{version}" is unsupported.')
    return version if "-gke." in version else f"{version[:4]}.5-gke.1200"


class Gke(StandIn):
    """`sizes` has each pool's count in each of its zones."""

    cloud, machine_types = "gke", ("e2-standard-2", "n2-highmem-4")
    failure_text = "Quota 'N2_CPUS' exceeded. Limit: 8.0 in region europe-west1."
    place = {"project": PROJECT, "region": REGION}
    credential_variables = ("GOOGLE_APPLICATION_CREDENTIALS",)
    import_flags = f"--project {PROJECT} --region {REGION}"
    latency = 3

    def __init__(self):
        super().__init__()
        self._directory, address = tempfile.TemporaryDirectory(), self.url.removeprefix("http://")
        key = _key().private_bytes(
            _PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        )
        account = {"type": "service_account", "project_id": PROJECT, "private_key": key.decode()}
        account |= {"client_email": "ci@example.test", "token_uri": f"{self.url}/token"}
        (file := Path(self._directory.name, "account.json")).write_text(json.dumps(account))
        self.environment = {
            "GOOGLE_APPLICATION_CREDENTIALS": str(file),
            "CLOUDSDK_API_ENDPOINT_OVERRIDES_CONTAINER": f"{self.url}/",
            "CLOUDSDK_API_ENDPOINT_OVERRIDES_COMPUTE": f"{self.url}/compute/v1/",
            "CLOUDSDK_API_ENDPOINT_OVERRIDES_IAM": f"{self.url}/iam/",
            "CLOUDSDK_API_ENDPOINT_OVERRIDES_CLOUDRESOURCEMANAGER": f"{self.url}/",
            "NO_GCE_CHECK": "true",
        } | {f"GCE_METADATA_{name}": address for name in ("HOST", "ROOT", "IP")}
        # This process read those two variables when it imported the SDK.
        self._patch = mock.patch.multiple(_metadata, _NO_GCE_CHECK=True, _GCE_METADATA_HOST=address)
        self._patch.start()
        self.cluster, self.sizes, self.knows_account = None, {}, True
        self.has_project, self.ignored_budgets = True, []
        """`ignored_budgets` has the pools that were deleted without regard to any PDB."""
        self._operations, self._running, self._clashes = {}, None, 0
        self.project, self.undrained, self.deleted = Project(), 0, []
        self.project.is_in_use = lambda path: (
            bool(self.cluster)
            and "routers" not in path
            and (path.endswith(f"networks/{self.cluster.network}"))
        )

    def publish_image(self):
        self.cluster.current_master_version = f"{self.state()['version']}.6-gke.1300"

    def described(self):
        found = MessageToDict(gke.Cluster.pb(self.cluster))
        pools = {each["name"]: each for each in found.pop("nodePools")}
        return found | {"pools": pools}

    def images(self):
        return {pool.name: pool.version for pool in self.cluster.node_pools}

    def close(self):
        super().close()
        self._patch.stop()
        self._directory.cleanup()

    def too_many(self):
        return refusal("RESOURCE_EXHAUSTED", "Too many requests are currently being executed.")

    def is_write(self, request):
        return request.method != "GET" and not request.path.endswith(("/token", ":getIamPolicy"))

    def pool(self, name):
        for pool in (each for each in self.cluster.node_pools if each.name == name):
            return pool
        raise refusal("NOT_FOUND", f'Not found: node pool "{name}".')

    def state(self):
        if self.cluster is None:
            return None
        pools = {}
        for pool in self.cluster.node_pools:
            size, scaling = sum(self.sizes[pool.name].values()), pool.autoscaling
            bounds = (scaling.total_min_node_count, scaling.total_max_node_count)
            pools[pool.name] = {
                "type": pool.config.machine_type,
                "bounds": bounds if scaling.enabled else (size, size),
                "size": size,
                "version": pool.version[:4],
                "labels": dict(pool.config.labels),
                "taints": [each.key for each in pool.config.taints],
            }
        return {"version": self.cluster.current_master_version[:4], "pools": pools}

    def occupy(self):
        self._clashes = 2

    def autoscale(self, pool, size):
        zones = list(self.sizes[pool])
        self.sizes[pool] = {z: len(range(i, size, len(zones))) for i, z in enumerate(zones)}

    def go_its_own_way(self):
        following = VERSIONS[VERSIONS.index(self.state()["version"]) + 1]
        self.cluster.current_master_version = _exact(following)
        self.cluster.resource_labels["goog-gke-cost-management"] = ""
        for pool in self.cluster.node_pools:
            pool.config.labels["cloud.google.com/gke-logging-variant"] = "DEFAULT"
            pool.config.taints.append({"key": "nvidia.com/gpu", "value": "present", "effect": 1})
            pool.locations = list(pool.locations)[::-1]

    def make_foreign(self, **more):
        scaling = {"enabled": True, "min_node_count": 1, "max_node_count": 2}
        pools = [
            {"name": "pool", "initial_node_count": 1},
            {"name": "elastic", "initial_node_count": 1, "autoscaling": scaling},
            {"name": "nap-e2-1x7", "autoscaling": scaling | {"autoprovisioned": True}},
        ]
        labels = {"goog-terraform-provisioned": "true", "team": "web"}
        made = {"name": "shop", "node_pools": pools, "resource_labels": labels}
        self._create(gke.Cluster(made | more), REGION)
        self.finish()

    def mark(self, code):
        self.cluster.resource_labels.update(marks_in(code))

    def lose(self):
        self.cluster, self.sizes = None, {}

    def answer(self, request):
        if request.path == "/token":
            return self._token(parse_qs(request.text)["assertion"][0])
        if request.headers.get("Authorization") != f"Bearer {TOKEN}":
            raise refusal("UNAUTHENTICATED", "Request had invalid authentication credentials.")
        if not self.has_project:
            raise refusal("NOT_FOUND", f"Not found: project {PROJECT}.")
        if (found := self._around(request)) is not None:
            return found
        found = re.fullmatch(f"/v1/projects/{PROJECT}/locations/([^/]+)/(.*)", request.path)
        if not found:
            raise refusal("PERMISSION_DENIED", "Permission denied on resource project.")
        require(found[1] in (REGION, *ZONES), f'Location "{found[1]}" does not exist.')
        message = self._container(request, found[1], re.split("[/:]", found[2]))
        numbers = "enum-encoding=int" in request.query.get("$alt", "")
        return MessageToDict(type(message).pb(message), use_integers_for_enums=numbers)

    def _around(self, request):
        """The answer of one of the other services, or None."""
        if (path := request.path.removeprefix(_COMPUTE)) != request.path:
            return self.project.compute(request, path) or self._compute(
                path.split("/"), request.query, request.body
            )
        if found := re.fullmatch(f"/iam/v1/projects/{PROJECT}/serviceAccounts/?(.*)", path):
            return self.project.iam(request, unquote(found[1]))
        if found := re.fullmatch(f"/v1/projects/{PROJECT}:(.+)", path):
            return self.project.iam_policy(request, found[1])
        return None

    def _token(self, assertion):
        public = (
            _key().public_key().public_bytes(_PEM, serialization.PublicFormat.SubjectPublicKeyInfo)
        )
        assert "auth/cloud-platform" in jwt.decode(assertion, public)["scope"]
        if not self.knows_account:
            raise Refusal(400, {"error": "invalid_grant", "error_description": "No such account"})
        return {"access_token": TOKEN, "expires_in": 3599, "token_type": "Bearer"}

    def _compute(self, route, query, body):
        link = f"https://www.googleapis.com{_COMPUTE}zones"
        region = {"name": REGION, "zones": [f"{link}/{zone}" for zone in ZONES]}
        match route:
            case ["regions"]:
                return {"items": [region]}
            case ["regions", name] if name == REGION:
                return region
            case ["zones", zone, "machineTypes"] if zone in ZONES:
                if "pageToken" in query:
                    return {"items": [{"name": name} for name in self.machine_types]}
                return {"items": [{"name": "e2-medium"}], "nextPageToken": "more"}
            case ["zones", zone, "instanceGroupManagers"]:
                here = (name for name, sizes in self.sizes.items() if zone in sizes)
                return {"items": [self._instance_group(zone, name) for name in here]}
            case ["zones", zone, "instanceGroupManagers", name, "resize"]:
                self.undrained += max(self.sizes[name][zone] - int(query["size"]), 0)
                self.sizes[name][zone] = int(query["size"])
                return {"selfLink": f"{link}/{zone}/operations/resize"}
            case ["zones", zone, "instanceGroupManagers", name, "deleteInstances"]:
                assert all(e.startswith(f"zones/{zone}/instances/") for e in body["instances"])
                self.deleted += [each.rpartition("/")[2] for each in body["instances"]]
                self.sizes[name][zone] -= len(body["instances"])
                return {"selfLink": f"{link}/{zone}/operations/delete"}
            case ["zones", zone, "instanceGroupManagers", name] if name in self.sizes:
                return self._instance_group(zone, name)
        raise refusal("NOT_FOUND", f"The resource '{'/'.join(route)}' was not found")

    def _instance_group(self, zone, name):
        size, failed = self.sizes[name][zone], self.pool(name).status.name == "ERROR"
        actions = {"creating" if failed else "none": size}
        link = f"https://www.googleapis.com{_COMPUTE}zones/{zone}/instanceGroupManagers/{name}"
        return {"name": name, "selfLink": link, "targetSize": size, "currentActions": actions}

    def _container(self, request, location, route):
        match request.method, route:
            case "GET", ["serverConfig"]:
                every = [_exact(each) for each in reversed(VERSIONS)]
                channels = [{"channel": "REGULAR", "valid_versions": every}]
                channels += [{"channel": "STABLE", "valid_versions": every[1:]}]
                return gke.ServerConfig(valid_master_versions=every, channels=channels)
            case "GET", ["operations", name]:
                return self._operations[name]
            case "GET", ["clusters"]:
                here = self.cluster is not None and self.cluster.location == location
                return gke.ListClustersResponse(clusters=[self.cluster] if here else [])
            case "POST", ["clusters"]:
                made = gke.CreateClusterRequest.from_json(request.text).cluster
                return self._create(made, location)
            case _, ["clusters", name, *rest] if self.cluster and (name, location) == (
                self.cluster.name,
                self.cluster.location,
            ):
                if self.is_write(request):
                    self._check_idle()
                if rest[:1] == ["nodePools"] and rest[1:]:
                    return self._in_pool(request, self.pool(rest[1]), rest[2:])
                return self._in_cluster(request, rest)
        raise refusal("NOT_FOUND", f"Not found: {request.path}.")

    def _in_cluster(self, request, rest):
        cluster = self.cluster
        match request.method, rest:
            case "GET", []:
                return cluster
            case "DELETE", []:
                self.history.append(("delete cluster", cluster.name))
                return self._operation(cluster, "STOPPING", self.lose)
            case "GET", ["nodePools"]:
                return gke.ListNodePoolsResponse(node_pools=list(cluster.node_pools))
            case "POST", ["nodePools"]:
                made = gke.CreateNodePoolRequest.from_json(request.text).node_pool
                return self._operation(None, "", self._add_pool(made))
            case "POST", ["updateMaster"]:
                return self._upgrade(gke.UpdateMasterRequest.from_json(request.text).master_version)
            case "POST", ["setMaintenancePolicy"]:
                policy = gke.SetMaintenancePolicyRequest.from_json(request.text).maintenance_policy
                assert policy.resource_version == cluster.maintenance_policy.resource_version
                _check_window(policy.window)
                policy.resource_version = uuid.uuid4().hex[:8]
                return self._setting(cluster, {"maintenance_policy": policy})
            case "POST", ["setResourceLabels"]:
                asked = gke.SetLabelsRequest.from_json(request.text)
                assert asked.label_fingerprint == cluster.label_fingerprint
                new = {"resource_labels": dict(asked.resource_labels)}
                return self._setting(cluster, new | {"label_fingerprint": uuid.uuid4().hex[:8]})
        assert (request.method, rest) == ("PUT", []), request.target
        update = gke.UpdateClusterRequest.from_json(request.text).update
        fields = [field.name for field, _ in gke.ClusterUpdate.pb(update).ListFields()]
        require(len(fields) == 1, "Exactly one field can be updated at a time.")
        key, value = fields[0].removeprefix("desired_"), getattr(update, fields[0])
        if key == "control_plane_endpoints_config":
            _check_endpoints(value)
        if key in gke.NetworkConfig.meta.fields:
            return self._setting(cluster, {key: value}, cluster.network_config)
        return self._setting(cluster, {key.replace("cluster_auto", "auto"): value})

    def _in_pool(self, request, pool, rest):
        match request.method, rest:
            case "GET", []:
                return pool
            case "DELETE", []:
                self.history.append(("delete pool", pool.name))
                if not pool.node_drain_config.respect_pdb_during_node_pool_deletion:
                    self.ignored_budgets.append(pool.name)
                return self._operation(pool, "STOPPING", lambda: self._remove(pool.name))
            case "POST", ["setSize"]:
                count = gke.SetNodePoolSizeRequest.from_json(request.text).node_count
                new = {pool.name: dict.fromkeys(pool.locations, count)}
                return self._operation(pool, "RECONCILING", lambda: self.sizes.update(new))
            case "POST", ["setAutoscaling"]:
                scaling = gke.SetNodePoolAutoscalingRequest.from_json(request.text).autoscaling
                _check_scaling(scaling)
                return self._setting(pool, {"autoscaling": scaling})
            case "POST", ["setManagement"]:
                asked = gke.SetNodePoolManagementRequest.from_json(request.text)
                return self._setting(pool, {"management": asked.management})
        assert (request.method, rest) == ("PUT", []), request.target
        return self._update_pool(pool, gke.UpdateNodePoolRequest.from_json(request.text))

    def _update_pool(self, pool, asked):
        if asked.etag not in ("", pool.etag):
            raise refusal("ABORTED", "The etag does not match.")
        for key in (key for key in ("node_drain_config", "upgrade_settings") if key in asked):
            return self._setting(pool, {key: getattr(asked, key)})
        if asked.node_version:
            require(asked.node_version <= self.cluster.current_master_version, "It is too new.")
            self.history.append(("upgrade pool", pool.name))
            return self._setting(pool, {"version": _exact(asked.node_version)})
        new = {
            k: dict(getattr(asked, k).labels) for k in ("labels", "resource_labels") if k in asked
        }
        new |= {"taints": list(asked.taints.taints)} if "taints" in asked else {}
        new |= {"tags": list(asked.tags.tags)} if "tags" in asked else {}
        require(new, "Must specify a field to update.")
        return self._setting(pool, new, pool.config)

    def _create(self, cluster, location):
        if self.cluster is not None:
            raise refusal("ALREADY_EXISTS", f"Already exists: {cluster.name}.")
        pools, policy = list(cluster.node_pools), cluster.ip_allocation_policy
        require(pools or cluster.initial_node_count, "initial_node_count must be above zero.")
        _check_endpoints(cluster.control_plane_endpoints_config)
        network, subnetwork = cluster.network or "default", cluster.subnetwork or "default"
        network, subnetwork = network.rpartition("/")[2], subnetwork.rpartition("/")[2]
        _check_window(cluster.maintenance_policy.window)
        is_calico = cluster.network_policy.enabled
        require(not (is_calico and cluster.network_config.datapath_provider), "Choose one engine.")
        require(not is_calico or "network_policy_config" in cluster.addons_config, "No add-on.")
        if network.endswith(location):
            require(f"global/networks/{network}" in self.project.resources, "No such network.")
        self.cluster = gke.Cluster(
            cluster,
            id=uuid.uuid4().hex,
            location=location,
            self_link=f"{_LINK}/locations/{location}/clusters/{cluster.name}",
            locations=ZONES if location == REGION else [location],
            current_master_version=_exact(cluster.initial_cluster_version or DEFAULT_VERSION),
            cluster_ipv4_cidr=policy.cluster_ipv4_cidr_block or "10.8.0.0/14",
            services_ipv4_cidr=policy.services_ipv4_cidr_block or "34.118.224.0/20",
            endpoint=self.api[0].removeprefix("https://"),
            label_fingerprint="a9dc16a7",
            network=network,
            subnetwork=subnetwork,
        )
        made = self.cluster
        made.node_pools = []
        made.release_channel = {"channel": cluster.release_channel.channel or "REGULAR"}
        made.master_auth = {
            "cluster_ca_certificate": base64.b64encode(self.api[1].encode()).decode()
        }
        made.network_config = gke.NetworkConfig(
            cluster.network_config,
            network=f"projects/{PROJECT}/global/networks/{network}",
            subnetwork=f"projects/{PROJECT}/regions/{REGION}/subnetworks/{subnetwork}",
        )
        # GKE describes these whether or not they were asked for.
        for key in ("legacy_abac", "shielded_nodes", "addons_config"):
            setattr(made, key, getattr(cluster, key) or {})
        if "logging_config" not in cluster:
            made.logging_config = {"component_config": {"enable_components": [1, 2]}}
        self.history.append(("create cluster", cluster.name))
        first = gke.NodePool(name="default-pool", initial_node_count=cluster.initial_node_count)
        ends = [self._add_pool(pool) for pool in pools or [first]]
        fails, self.fails_next_cluster = self.fails_next_cluster, False

        def end():
            words = max([each() or "" for each in ends])
            if fails:
                made.status, made.conditions = "ERROR", [{"message": self.failure_text}]
            return self.failure_text if fails else words

        return self._operation(made, "PROVISIONING", end)

    def _add_pool(self, pool):
        """Returns the end of its creation."""
        name, config = pool.name, pool.config
        if name in self.sizes:
            raise refusal("ALREADY_EXISTS", f"Already exists: {name}.")
        require(re.fullmatch("[a-z][-a-z0-9]{0,38}", name), "Node_pool.name is invalid.")
        _check_scaling(pool.autoscaling)
        assert not any((pool.status, pool.etag, pool.instance_group_urls)), "output only"
        require(not (config.spot and config.preemptible), "Spot excludes preemptible.")
        require(config.boot_disk.size_gb in (0, config.disk_size_gb), "The disk sizes differ.")
        if config.workload_metadata_config.mode.name == "GKE_METADATA":
            require(self.cluster.workload_identity_config, "Workload Identity is not enabled.")
        if (account := config.service_account).startswith("gke-"):
            require(self.project.roles_of(account), f"{account} cannot write logs or metrics.")
        for key in config.labels:
            require(
                not re.search(r"(^|(?<!node)\.)(kubernetes|k8s)\.io/", key),
                "The label is reserved.",
            )
        if pool.autoscaling.enabled and not pool.autoscaling.location_policy:
            pool.autoscaling.location_policy = "BALANCED"
        if "upgrade_settings" not in pool:
            pool.upgrade_settings = {"max_surge": 1}
        pool.upgrade_settings.strategy = pool.upgrade_settings.strategy or "SURGE"
        pool.max_pods_constraint = pool.max_pods_constraint or {"max_pods_per_node": 110}
        pool.config = gke.NodeConfig(
            config,
            service_account=account or "default",
            disk_type=config.disk_type or "pd-balanced",
            machine_type=config.machine_type or "e2-medium",
            disk_size_gb=config.disk_size_gb or 100,
            image_type=config.image_type.upper() or "COS_CONTAINERD",
        )
        pool.config.resource_labels["goog-gke-node-pool-provisioning-model"] = "on-demand"
        pool.locations = list(pool.locations or self.cluster.locations)
        pool.version, pool.status = self.cluster.current_master_version, "PROVISIONING"
        pool.etag, pool.self_link = str(uuid.uuid4()), f"{self.cluster.self_link}/nodePools/{name}"
        pool.instance_group_urls = [
            f"https://www.googleapis.com{_COMPUTE}zones/{zone}/instanceGroupManagers/{name}"
            for zone in pool.locations
        ]
        self.cluster.node_pools.append(pool)
        self.sizes[name] = dict.fromkeys(pool.locations, pool.initial_node_count)
        self.history.append(("create pool", name))
        fails, self.fails_next_pool = self.fails_next_pool, False

        def end():
            self.pool(name).status = "ERROR" if fails else "RUNNING"
            self.pool(name).conditions = [{"message": self.failure_text}] * fails
            self.history += [("pool ready", name)] * (not fails)
            return self.failure_text if fails else None

        return end

    def _remove(self, name):
        del self.cluster.node_pools[[each.name for each in self.cluster.node_pools].index(name)]
        del self.sizes[name]

    def _upgrade(self, version):
        new, old = _exact(version), self.state()["version"]
        require(int(new[2:4]) - int(old[2:]) in (0, 1), "Master cannot skip a minor version.")
        self.history.append(("upgrade", new[:4]))
        return self._setting(self.cluster, {"current_master_version": new})

    def _setting(self, thing, values, part=None):
        def end():
            for key, value in values.items():
                setattr(thing if part is None else part, key, value)
            thing.etag = str(uuid.uuid4())

        return self._operation(thing, "RECONCILING", end)

    def _operation(self, thing, status, end):
        """`end` returns the words of a failure, if any."""
        name = self._running = f"operation-{len(self._operations)}"
        operation = self._operations[name] = gke.Operation(name=name, status="RUNNING")
        if thing is not None:
            thing.status = status

        def finish():
            if thing is not None:
                thing.status = "RUNNING"
            if failure := end():
                operation.error = {"code": 8, "message": failure}
            operation.status, self._running = "DONE", None

        self.later(finish)
        return operation

    def _check_idle(self):
        self._clashes, clashes = max(self._clashes - 1, 0), self._clashes
        if clashes or self._running:
            words = f"Cluster is running incompatible operation {self._running or 'operation-x'}."
            raise refusal("FAILED_PRECONDITION", words)


def _check_window(window):
    if days := window.recurring_window.recurrence.partition("BYDAY=")[2]:
        times = window.recurring_window.window
        hours = (times.end_time - times.start_time).total_seconds() / 3600 * len(days.split(","))
        require(hours >= 12, "Maintenance policy would go longer than 32d without 48h.")


def _check_scaling(scaling):
    totals = (scaling.total_min_node_count, scaling.total_max_node_count)
    each = (scaling.min_node_count, scaling.max_node_count)
    require(not (any(totals) and any(each)), "Total and per-zone limits exclude each other.")
    least, most = max(totals, each)
    require(least <= most and bool(most) == scaling.enabled, "The limits are invalid.")


def _check_endpoints(config):
    ip = config.ip_endpoints_config
    require(
        not ip.enabled or ip.enable_public_endpoint or ip.authorized_networks_config.enabled,
        "Master authorized networks must be enabled if private endpoint is enabled.",
    )
