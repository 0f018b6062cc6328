"""The network and the nodes' service account of a GKE cluster, as resources with their drivers."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, ClassVar
from urllib.parse import quote

from kubewright.clock import wait_until
from kubewright.clouds.gke.api import Api
from kubewright.clouds.gke.sizes import region_of
from kubewright.clouds.managed.cloud import ManagedCloud
from kubewright.clouds.managed.model import PRIVATE_NODES, Operation, done
from kubewright.clouds.managed.observation import with_retries
from kubewright.errors import Conflict, NotFound
from kubewright.graph.plan import Risk
from kubewright.graph.resources import Attributes, DeletingDriver, Driver, Graph, Resource
from kubewright.store.status import CloudStatus
from kubewright.store.status_fields import FLAG, stored

NODE_ROLE, REGISTRY_ROLE = "container.defaultNodeServiceAccount", "artifactregistry.reader"
NAT = {
    "name": "nat",
    "natIpAllocateOption": "AUTO_ONLY",
    "sourceSubnetworkIpRangesToNat": "ALL_SUBNETWORKS_ALL_IP_RANGES",
}


@dataclass(frozen=True)
class GkeStatus(CloudStatus):
    own_network: bool = stored("ownNetwork", False, FLAG)
    """Whether the cluster has a network of its own. That is decided once, at creation."""


@dataclass(frozen=True)
class Infrastructure:
    cloud: ManagedCloud
    open_api: Callable[[], Api]

    @property
    def project(self) -> str:
        return f"projects/{quote(str(self.cloud.manifest.cluster.project), safe=':')}"

    @property
    def region(self) -> str:
        return region_of(str(self.cloud.manifest.cluster.region))

    @property
    def network(self) -> str:
        """The name of the network, its subnetwork and its router, or nothing if it has none."""
        own = GkeStatus.of(self.cloud.status).own_network
        return (
            f"{self.cloud.name}-{self.cloud.manifest.cluster.region}"[:63].rstrip("-")
            if own
            else ""
        )

    @cached_property
    def account_id(self) -> str:
        """The id of the nodes' service account, which takes 30 characters."""
        place = f"{self.cloud.manifest.cluster.region}/{self.cloud.name}"
        return f"gke-{self.cloud.name[:19]}-{hashlib.sha256(place.encode()).hexdigest()[:6]}"

    @property
    def account(self) -> str:
        # A project of a domain is named like example.com:shop.
        host = ".".join(reversed(str(self.cloud.manifest.cluster.project).split(":")))
        return f"{self.account_id}@{host}.iam.gserviceaccount.com"

    @property
    def description(self) -> str:
        """What marks a resource as the cluster's. None of these kinds has labels."""
        return f"Of the Kubewright cluster {self.cloud.cluster_id}"

    def resources(self) -> Iterator[Resource]:
        spec = self.cloud.manifest.cluster
        if name := self.network:
            yield Resource("Network", name, {"autoCreateSubnetworks": False})
            subnet = {"ipCidrRange": spec.network_cidr, "privateIpGoogleAccess": True}
            yield Resource("Subnetwork", name, subnet)
            if self.cloud.desired[PRIVATE_NODES]:
                yield Resource("Router", name, {"nats": [NAT]})
        accounts = (pool.settings.get("iam.serviceAccount") for pool in self.cloud.desired_pools)
        if self.cloud.managed_status.safe_defaults and self.account in accounts:
            yield Resource("ServiceAccount", self.account_id, {})
            roles = [NODE_ROLE, REGISTRY_ROLE] if spec.iam.allow_container_registry else [NODE_ROLE]
            yield from (Resource("RoleBinding", role, {}) for role in roles)

    def graph(self, *, teardown: bool = False) -> Graph:
        drivers: list[DeletingDriver] = []
        if self.network:
            drivers += [Network(self), Subnetwork(self), Router(self)]
            drivers += [Firewall(self)] if teardown else []
        if self.cloud.managed_status.safe_defaults:
            drivers += [ServiceAccount(self), RoleBinding(self)]
        return Graph(drivers, () if teardown else list(self.resources()))

    def find(self, service: str, path: str) -> Any:
        with suppress(NotFound):
            return with_retries(self.cloud, lambda: self.open_api().request(service, "GET", path))
        return None

    def finish(self, start: Callable[[], Operation], goal: str) -> None:
        wait_until(
            with_retries(self.cloud, start),
            goal=goal,
            timeout=900,
            clock=self.cloud.clock,
            interval=self.cloud.poll_seconds,
            fix="Run the command again to go on waiting.",
        )


class _Driver(DeletingDriver):
    def __init__(self, own: Infrastructure) -> None:
        self.own = own


class _Single(_Driver, Driver):
    """A kind of which a cluster has one. It is never updated, so what is edited in it stays."""

    service: ClassVar[str] = "compute"
    collection: ClassVar[str]

    @property
    def name(self) -> str:
        return self.own.network

    @property
    def path(self) -> str:
        return f"{self._parent}/{self.name}"

    @property
    def _parent(self) -> str:
        return f"{self.own.project}/{self.collection.format(region=self.own.region)}"

    @cached_property
    def found(self) -> Any:
        return self.own.find(self.service, self.path)

    @property
    def is_ours(self) -> bool:
        return bool(self.found) and self.found.get("description") == self.own.description

    def observe(self) -> Mapping[str, Attributes]:
        desired = (each.attributes for each in self.own.resources() if each.kind == self.kind)
        return {self.name: next(desired, {})} if self.is_ours else {}

    def create(self, resource: Resource) -> None:
        body = {"name": self.name, "description": self.own.description, **resource.attributes}
        if self.needs:
            body["network"] = Network(self.own).path

        def start() -> Operation:
            # A request whose answer was lost may have made it.
            if self.own.find(self.service, self.path):
                return done
            return self._insert(body)

        self.own.finish(start, f"the {self.kind} {self.name}")

    def delete(self, name: str) -> None:
        with suppress(NotFound):
            start = partial(self.own.open_api().start_compute, "DELETE", self.path)
            self.own.finish(start, f"the deletion of {name}")

    def _insert(self, body: dict[str, Any]) -> Operation:
        return self.own.open_api().start_compute("POST", self._parent, body)


class Network(_Single):
    kind, collection = "Network", "global/networks"


class Subnetwork(_Single):
    kind, collection, needs = "Subnetwork", "regions/{region}/subnetworks", ("Network",)


class Router(_Single):
    kind, collection, needs = "Router", "regions/{region}/routers", ("Subnetwork",)


class Firewall(_Driver):
    """A rule that Kubernetes made for a load balancer, which keeps the network from going."""

    kind, needs = "Firewall", ("Network",)

    def observe(self) -> Mapping[str, Attributes]:
        network, path = Network(self.own), f"{self.own.project}/global/firewalls"
        if not network.is_ours:
            return {}
        listed = with_retries(self.own.cloud, lambda: self.own.open_api().compute_list(path))
        here = (each["name"] for each in listed if each["network"] == network.found["selfLink"])
        return {name: {} for name in here if name.startswith(("k8s-", "k8s2-", "gkegw"))}

    def delete(self, name: str) -> None:
        path = f"{self.own.project}/global/firewalls/{name}"
        with suppress(NotFound):
            start = partial(self.own.open_api().start_compute, "DELETE", path)
            self.own.finish(start, f"the deletion of {name}")


class ServiceAccount(_Single):
    kind, service, collection = "ServiceAccount", "iam", "serviceAccounts"

    @property
    def name(self) -> str:
        return self.own.account_id

    @property
    def path(self) -> str:
        return f"{self._parent}/{self.own.account}"

    def delete(self, name: str) -> None:
        with suppress(NotFound):
            api = self.own.open_api()
            with_retries(self.own.cloud, lambda: api.request("iam", "DELETE", self.path))

    def _insert(self, body: dict[str, Any]) -> Operation:
        request = {"accountId": self.name, "serviceAccount": {"description": body["description"]}}
        self.own.open_api().request("iam", "POST", self._parent, request)
        return done


class RoleBinding(_Driver, Driver):
    """One of our two roles for the nodes' service account, in the project's IAM policy."""

    kind, needs = "RoleBinding", ("ServiceAccount",)

    @property
    def _member(self) -> str:
        return f"serviceAccount:{self.own.account}"

    def observe(self) -> Mapping[str, Attributes]:
        if not ServiceAccount(self.own).is_ours:
            return {}
        policy = with_retries(self.own.cloud, self._policy)
        roles = (NODE_ROLE, REGISTRY_ROLE)
        return {role: {} for role in roles if self._member in _binding(policy, role)["members"]}

    def exposure(self, old: Attributes | None, new: Attributes) -> Risk | None:
        return Risk.WIDENS_IAM

    def create(self, resource: Resource) -> None:
        self._edit(resource.name, lambda members: members | {self._member})

    def delete(self, name: str) -> None:
        self._edit(name, lambda members: members - {self._member})

    def _edit(self, role: str, edit: Callable[[set[str]], set[str]]) -> None:
        """Write the policy that was read, whose etag makes that fail if it has changed since."""

        def attempt() -> None:
            binding = _binding(policy := self._policy(), role)
            binding["members"] = sorted(edit(set(binding["members"])))
            policy["bindings"] = [each for each in policy["bindings"] if each["members"]]
            self._post("setIamPolicy", {"policy": policy})

        with_retries(self.own.cloud, attempt)

    def _policy(self) -> Any:
        # An older version would lose the conditions of other people's bindings.
        return self._post("getIamPolicy", {"options": {"requestedPolicyVersion": 3}})

    def _post(self, method: str, body: Any) -> Any:
        path = f"{self.own.project}:{method}"
        return self.own.open_api().request("cloudresourcemanager", "POST", path, body)


def check_names(graph: Graph) -> None:
    """Raise if somebody else's resource has the name of one that the cluster needs."""
    wanted = {each.kind for each in graph.resources}
    for driver in graph.drivers:
        if (
            isinstance(driver, _Single)
            and driver.kind in wanted
            and driver.found
            and not driver.is_ours
        ):
            field = "iam.serviceAccount" if driver.service == "iam" else "gke.network"
            raise Conflict(
                f"The project has a {driver.kind} {driver.name}, which is not this cluster's.",
                fix=f"To use it, name it in {field}. Or give the cluster another name.",
            )


def _binding(policy: Any, role: str) -> Any:
    """Return a role's binding with no condition, after adding one to the policy if it has none."""
    bindings = policy.setdefault("bindings", [])
    for each in bindings:
        if each["role"] == f"roles/{role}" and "condition" not in each:
            return each
    bindings.append({"role": f"roles/{role}", "members": []})
    return bindings[-1]
