"""OVHcloud's adapter. Its API has no operations, so each is a wait for a status."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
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
from kubewright.clouds.managed.settings import merged
from kubewright.clouds.managed.status import ManagedStatus
from kubewright.clouds.ovh import convert, limits, overrides, terraform
from kubewright.clouds.ovh.api import Api
from kubewright.codegen.module import Address, Module
from kubewright.errors import Conflict, KubewrightError, NotFound, Problem, TemporaryError
from kubewright.pki.kubeconfig import Credential
from kubewright.spec.manifest import Manifest

_PLUGINS, _OIDC_OVERRIDES = "ovh.admissionPlugins.", f"ovh.overrides.{overrides.OIDC}"
# How far from the time of our request the creation time of the cluster that it made can be.
_CREATION_SKEW = timedelta(minutes=5)


class OvhCloud(ManagedCloud):
    naming = Naming(
        Rule(r".+", 63, "characters"),
        Rule(r"[a-z0-9]([-a-z0-9]*[a-z0-9])?", 63, "lower-case letters, digits and dashes"),
    )
    cluster_fields, pool_fields, pool_label = convert.CLUSTER, convert.POOL, "nodepool"
    cluster_overrides, pool_overrides = overrides.CLUSTER, overrides.POOL
    updates_pools_together = True
    kept_notes = (
        "Volumes, load balancers and floating IPs that Kubernetes made may stay in the project. "
        "Delete their claims and Services first, or look in the console afterwards.",
    )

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
        settings = convert.cluster_settings(raw, cidrs or [], oidc)
        if (stream := self.desired.get(convert.LOG_STREAM)) or self.is_being_imported:
            streams = list(self._subscriptions(raw["id"]))
            settings[convert.LOG_STREAM] = (
                stream if stream in streams else min(streams, default=None)
            )
        return LiveCluster(raw["id"], version, settings, status, raw, raw | {overrides.OIDC: oidc})

    def creation_warnings(self) -> Iterator[str]:
        if not self.manifest.cluster.ovh.plan:
            yield (
                "The cluster gets OVHcloud's Free plan, whose control plane is in one zone, and "
                "cannot change plans later. Set ovh.plan to standard, or to free."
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
        body = convert.cluster_body(desired) | {"name": self.name, "region": self._region}
        body = self.cluster_overrides.laid_over(body, desired)
        body.pop(overrides.OIDC, None)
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
        elif path == "ovh.overrides.customization":
            self._api.call(
                "PUT", f"{at}/customization", merged(live.raw.get("customization"), value)
            )
        elif path == convert.LOG_STREAM:
            self._api.call("POST", f"{at}/log/subscription", {"kind": "audit", "streamId": value})
        elif path in ("ovh.oidc", _OIDC_OVERRIDES):
            value = self.desired["ovh.oidc"]
            method = "DELETE" if not value else "PUT" if live.settings["ovh.oidc"] else "POST"
            present = self._api.call("GET", f"{at}/openIdConnect") if method == "PUT" else {}
            further = self.desired.get(_OIDC_OVERRIDES, {})
            body = convert.oidc_body(value, present) | further if value else None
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
        body = self.pool_overrides.laid_over(body, pool.settings)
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
        given = self.pool_overrides.within(changes)
        if changes.keys() & {"nodeLabels", "taints"} or "template" in given:
            body["template"] = convert.template(new, pool.raw.get("template") or {})
        body |= {key: merged(body.get(key) or pool.raw.get(key), given[key]) for key in given}
        self._api.call("PUT", at, body)
        return self._until_ready(at, f"the pool {pool.name}")

    def newer_image(self, live: LiveCluster, pool: LivePool) -> tuple[str, str] | None:
        is_behind = live.raw.get("isUpToDate") is False
        return (live.raw["version"], "the latest patch") if is_behind else None

    def upgrade_image(self, live: LiveCluster, pool: LivePool) -> Operation:
        """Start the update to the latest patch, which OVHcloud has only for a whole cluster."""
        self._api.call("POST", f"/kube/{live.id}/update", {"strategy": "LATEST_PATCH"})
        return self._until_ready(f"/kube/{live.id}", "the cluster")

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
        return terraform.import_ids(self, live, pools, self._subscriptions(live.id))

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

    def _subscriptions(self, cluster: str) -> dict[str, str]:
        """Return the id of each log subscription, by its stream."""
        at = f"/kube/{cluster}/log/subscription"
        listed = {each: self._api.find(f"{at}/{each}") for each in self._api.find(at) or ()}
        return {raw["streamId"]: known for known, raw in listed.items() if raw}

    def _is_marked(self, cluster: str) -> bool:
        pools = self._api.find(f"/kube/{cluster}/nodepool") or ()
        annotations = (value_at(raw, "template.metadata.annotations") or {} for raw in pools)
        return any(each.get(convert.ID_ANNOTATION) == self.cluster_id for each in annotations)

    def _by_name(self) -> convert.Raw | None:
        listed = (self._api.find(f"/kube/{each}") for each in self._listed())
        ours = (self.name, self._region)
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
