"""OVHcloud's adapter. Its API has no operations, so each is a wait for a status."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any
from urllib.parse import quote

from kubewright.clouds.managed.cloud import ManagedCloud
from kubewright.clouds.managed.kubeconfig import connection_in, credential_in
from kubewright.clouds.managed.model import (
    Connection,
    LiveCluster,
    LivePool,
    Operation,
    Pool,
    Settings,
)
from kubewright.clouds.managed.names import Naming, Rule
from kubewright.clouds.managed.settings import at as value_at
from kubewright.clouds.managed.status import ManagedStatus
from kubewright.clouds.ovh import convert, limits, terraform
from kubewright.clouds.ovh.api import Api
from kubewright.codegen.module import Address, Module
from kubewright.errors import Conflict, KubewrightError, NotFound, Problem, TemporaryError
from kubewright.pki.kubeconfig import Credential
from kubewright.spec.manifest import Manifest

_PLUGINS = "ovh.admissionPlugins."
# How far from the time of our request the creation time of the cluster that it made can be.
_CREATION_SKEW = timedelta(minutes=5)


class OvhCloud(ManagedCloud):
    naming = Naming(
        Rule(r".+", 63, "characters"),
        Rule(r"[a-z0-9]([-a-z0-9]*[a-z0-9])?", 63, "lower-case letters, digits and dashes"),
    )
    cluster_settings, pool_settings, pool_label = convert.CLUSTER, convert.POOL, "nodepool"

    @classmethod
    def problems(cls, manifest: Manifest) -> list[Problem]:
        return super().problems(manifest) + limits.problems(manifest)

    def canonical(self, path: str, value: Any) -> Any:
        if path in ("region", "machineType") or path.endswith("ID"):
            return value.lower()
        if path == "ovh.routing":
            return convert.routing_body(value)
        return super().canonical(path, value)

    def find(self, known_id: str) -> LiveCluster | None:
        raw = self._api.find(f"/kube/{quote(known_id, safe='')}") if known_id else self._by_name()
        if raw is None and known_id and known_id in self._listed():
            raise TemporaryError("OVHcloud lists the cluster, but does not describe it")
        if raw is None or raw["status"] == "DELETED":
            return None
        at, status = f"/kube/{raw['id']}", convert.status(raw)
        cidrs, oidc = self._api.find(f"{at}/ipRestrictions"), self._api.find(f"{at}/openIdConnect")
        if cidrs is None and raw["status"] == "READY":
            # Taken for an empty list, it would say that the API is open.
            raise TemporaryError("OVHcloud does not list the cluster's IP restrictions")
        version = re.split("[-+]", raw["version"])[0]
        return LiveCluster(
            raw["id"], version, convert.cluster_settings(raw, cidrs or [], oidc), status, raw
        )

    def carries_our_id(self, live: LiveCluster, status: ManagedStatus) -> bool:
        """Return whether the cluster is ours.

        One with no pool yet is known by when we requested it.
        """
        with suppress(ValueError):
            asked = datetime.fromisoformat(status.create_requested_at or "")
            if abs(datetime.fromisoformat(live.raw["createdAt"]) - asked) <= _CREATION_SKEW:
                return True
        return self._is_marked(live.id)

    def pools(self, live: LiveCluster) -> list[LivePool]:
        """Return the pools. An upgrade of the cluster includes them."""
        listed = self._api.find(f"/kube/{live.id}/nodepool") or ()
        return [
            convert.live_pool(raw, live.version) for raw in listed if raw["status"] != "DELETED"
        ]

    def regions(self) -> Collection[str]:
        return list(self._api.call("GET", "/capabilities/kube/regions"))

    def versions(self, live: LiveCluster | None) -> Collection[str] | None:
        return None if live is None else list(live.raw.get("nextUpgradeVersions") or ())

    def machine_types(self) -> Collection[str]:
        listed = self._api.call("GET", f"/capabilities/kube/flavors?region={quote(self._region)}")
        return [each["name"] for each in listed if each["state"] == "available"]

    def create(
        self, desired: Settings, version: str | None, pools: Sequence[Pool]
    ) -> tuple[str, Operation]:
        body = convert.cluster_body(desired) | {"name": self.manifest.name, "region": self._region}
        made = self._api.call("POST", "/kube", body | ({"version": version} if version else {}))
        return made["id"], self._until_ready(f"/kube/{made['id']}", "the cluster")

    def change(self, live: LiveCluster, changes: Settings) -> Operation:
        at, (path, value) = f"/kube/{live.id}", next(iter(changes.items()))
        if path.startswith(_PLUGINS):
            lists = {
                key: (live.settings | changes)[_PLUGINS + key] or []
                for key in ("enabled", "disabled")
            }
            for key, other in (("enabled", "disabled"), ("disabled", "enabled")):
                if _PLUGINS + key not in self.desired:
                    lists[key] = [each for each in lists[key] if each not in lists[other]]
            # It is replaced whole.
            whole = (live.raw.get("customization") or {}) | {
                "apiServer": {"admissionPlugins": lists}
            }
            self._api.call("PUT", f"{at}/customization", whole)
        elif path == "ovh.oidc":
            method = "DELETE" if not value else "PUT" if live.settings[path] else "POST"
            present = self._api.call("GET", f"{at}/openIdConnect") if method == "PUT" else {}
            body = convert.oidc_body(value, present) if value else None
            self._api.call(method, f"{at}/openIdConnect", body)
        elif path == "ovh.routing":
            self._api.call("PUT", f"{at}/privateNetworkConfiguration", convert.routing_body(value))
        else:
            route, key = {
                "kubernetesApiAccess": ("ipRestrictions", "ips"),
                "ovh.updatePolicy": ("updatePolicy", "updatePolicy"),
                "ovh.loadBalancersSubnetID": (
                    "updateLoadBalancersSubnetId",
                    "loadBalancersSubnetId",
                ),
            }[path]
            self._api.call("PUT", f"{at}/{route}", {key: value})
        return self._until_ready(at, "the cluster")

    def upgrade(self, live: LiveCluster, version: str) -> Operation:
        """Start an upgrade to the next minor.

        The request names no version, so `live` has to be fresh.
        """
        self._api.call("POST", f"/kube/{live.id}/update", {"strategy": "NEXT_MINOR"})
        return self._until_ready(f"/kube/{live.id}", "the cluster")

    def delete(self, live: LiveCluster) -> Operation:
        return self._deleted(f"/kube/{live.id}")

    def create_pool(self, live: LiveCluster, pool: Pool) -> Operation:
        old = pool.replaces.raw if pool.replaces else {}
        body = convert.pool_body(pool.settings, pool.size, self.cluster_id, old)
        made = self._api.call("POST", f"/kube/{live.id}/nodepool", body | {"name": pool.name})
        return self._until_ready(f"/kube/{live.id}/nodepool/{made['id']}", f"the pool {pool.name}")

    def change_pool(self, live: LiveCluster, pool: LivePool, changes: Settings) -> Operation:
        return self.shrink_pool(live, pool, changes, ())

    def shrink_pool(
        self, live: LiveCluster, pool: LivePool, changes: Settings, drained: Sequence[str]
    ) -> Operation:
        new, at = pool.settings | changes, f"/kube/{live.id}/nodepool/{pool.raw['id']}"
        body: convert.Raw = {}
        if changes.keys() & {"minSize", "maxSize", "size"}:
            body = {"minNodes": new["minSize"], "maxNodes": new["maxSize"]}
            body["autoscale"] = new["minSize"] < new["maxSize"]
        if "size" in changes:
            body["desiredNodes"] = changes["size"]
        if named := [each for each in drained if each]:
            body["nodesToRemove"] = named
        if changes.keys() & {"nodeLabels", "taints"}:
            body["template"] = convert.template(new, pool.raw.get("template") or {})
        self._api.call("PUT", at, body)
        return self._until_ready(at, f"the pool {pool.name}")

    def delete_pool(self, live: LiveCluster, pool: LivePool) -> Operation:
        return self._deleted(f"/kube/{live.id}/nodepool/{pool.raw['id']}")

    def connection(self, live: LiveCluster) -> Connection:
        return connection_in(self._kubeconfig(live.id))

    def credential(self, known_id: str) -> Credential:
        found = known_id or (self._by_name() or {}).get("id")
        if not found or not (known_id or self._is_marked(found)):
            raise NotFound(f"OVHcloud does not have the cluster {self.manifest.name}.")
        return credential_in(self._kubeconfig(found))

    def module(self) -> Module:
        return terraform.module(self)

    def find_import_ids(
        self, live: LiveCluster, pools: Mapping[str, LivePool]
    ) -> dict[Address, str]:
        return terraform.import_ids(self, live, pools)

    @cached_property
    def _api(self) -> Api:
        return Api(quote(str(self.manifest.cluster.project), safe=""))

    @property
    def _region(self) -> str:
        return str(self.manifest.cluster.region).upper()

    def _listed(self) -> list[str]:
        """Return the ids of the project's clusters. A 404 here is about the project."""
        try:
            return list(self._api.call("GET", "/kube"))
        except NotFound as error:
            name = self.manifest.name
            raise KubewrightError(
                f"Cannot tell whether OVHcloud has the cluster {name}. {error.message}",
                fix="Check the project, OVH_ENDPOINT and the account. If the project was deleted, "
                f"run `kubewright delete cluster {name} --unregister --yes`.",
            ) from None

    def _is_marked(self, cluster: str) -> bool:
        pools = self._api.find(f"/kube/{cluster}/nodepool") or ()
        annotations = (value_at(raw, "template.metadata.annotations") or {} for raw in pools)
        return any(each.get(convert.ID_ANNOTATION) == self.cluster_id for each in annotations)

    def _by_name(self) -> convert.Raw | None:
        listed = (self._api.find(f"/kube/{each}") for each in self._listed())
        ours = (self.manifest.name, self._region)
        found = [raw for raw in listed if raw and (raw["name"], raw["region"].upper()) == ours]
        if len(found) > 1:
            found = [raw for raw in found if self._is_marked(raw["id"])] or found
        if len(found) > 1:
            raise Conflict(
                f"OVHcloud has several clusters named {ours[0]} in {ours[1]}: "
                f"{', '.join(each['id'] for each in found)}.",
                fix="Choose another name, or import one of these, with --id.",
            )
        return next(iter(found), None)

    def _kubeconfig(self, cluster: str) -> str:
        return str(self._api.call("POST", f"/kube/{cluster}/kubeconfig")["content"])

    def _until_ready(self, path: str, subject: str) -> Operation:
        started = self.clock.monotonic()

        def pending_reason() -> str | None:
            if (raw := self._api.find(path)) is None:
                if self.clock.monotonic() - started < self.lag_seconds:
                    return "it is not listed yet"
                raise KubewrightError(f"OVHcloud no longer has {subject}.", fix="Run this again.")
            if failure := convert.status(raw).failure:
                raise KubewrightError(
                    f"On OVHcloud, {subject} has failed: {failure}.",
                    fix="Its console may say more. Correct the cause, and run the command again.",
                )
            return None if raw["status"] == "READY" else f"it is {raw['status']}"

        return pending_reason

    def _deleted(self, path: str) -> Operation:
        def pending_reason() -> str | None:
            raw = self._api.find(path)
            return f"it is {raw['status']}" if raw and raw["status"] == "DELETING" else None

        with suppress(NotFound):
            self._api.call("DELETE", path)
        return pending_reason
