"""EKS' adapter. The network and the roles are a graph of AWS' resources, built before it."""

from __future__ import annotations

import base64
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

from kubewright.clock import Clock
from kubewright.clouds.aws.api import Aws, Raw
from kubewright.clouds.aws.api_models import connect
from kubewright.clouds.aws.drivers.base import AwsDriver, ResourceCache
from kubewright.clouds.aws.lookups import Resolver
from kubewright.clouds.aws.model.context import ModelContext, region
from kubewright.clouds.aws.preflight import check_account
from kubewright.clouds.cloud import Teardown
from kubewright.clouds.eks import (
    autoscaler,
    checks,
    convert,
    defaults,
    images,
    importing,
    infrastructure,
    node_groups,
    overrides,
    parts,
    shrinking,
    templates,
    terraform,
)
from kubewright.clouds.eks.add_ons import AddOns
from kubewright.clouds.eks.api import GONE, NEW_ROLE, Api, status
from kubewright.clouds.eks.convert import ACCESS, ADD_ONS, NODE_ROLE
from kubewright.clouds.eks.images import release_order
from kubewright.clouds.eks.infrastructure import CLUSTER, NODES, role_arn
from kubewright.clouds.eks.status import EksStatus
from kubewright.clouds.managed.cloud import ManagedCloud
from kubewright.clouds.managed.faults import Fault
from kubewright.clouds.managed.model import (
    MAX_UNAVAILABLE,
    Connection,
    LiveCluster,
    LivePool,
    Operation,
    Pool,
    Settings,
    done,
    in_turn,
)
from kubewright.clouds.managed.names import Naming, Rule
from kubewright.clouds.managed.settings import at, truthy
from kubewright.clouds.managed.status import ManagedStatus
from kubewright.clouds.managed.steps import PROTECTION
from kubewright.codegen.module import Address, Module
from kubewright.errors import InvalidInput, KubewrightError, Problem, TemporaryError
from kubewright.graph.plan import Change
from kubewright.graph.resources import Graph
from kubewright.kube.client import Object
from kubewright.pki.kubeconfig import Credential
from kubewright.spec.manifest import Manifest
from kubewright.spec.versions import minor
from kubewright.store.status import ClusterStatus

_NAME = r"[0-9A-Za-z][-_0-9A-Za-z]*"
_WORDS = "letters, digits, dashes and underscores"
# What a region that has no capabilities, such as GovCloud's, says of the call that lists them.
_NO_SUCH_CALL = "Unable to determine service/operation name"


class EksCloud(ManagedCloud):
    naming = Naming(Rule(_NAME, 100, _WORDS), Rule(_NAME, 63, _WORDS))
    cluster_fields, pool_fields = convert.CLUSTER, convert.POOL
    cluster_overrides, pool_overrides = overrides.CLUSTER, overrides.POOL
    pool_label, pools_go_first = "eks.amazonaws.com/nodegroup", True
    failed_pools_have_nodes = True
    usual_pool_values = {MAX_UNAVAILABLE: "1"}

    @classmethod
    def problems(cls, manifest: Manifest) -> list[Problem]:
        return [*super().problems(manifest), *checks.problems(manifest)]

    @classmethod
    def resolve_status(
        cls, manifest: Manifest, status: ClusterStatus, store_url: str
    ) -> ClusterStatus:
        spec, aws = manifest.cluster, connect(region(manifest), Clock())
        found = Resolver(aws, manifest, super().resolve_status(manifest, status, store_url))
        found.account()
        found.architectures()
        found.network()
        found.tag_keys()
        before = EksStatus.of(status)
        if status.endpoint is None:
            before = replace(before, barred_zones=infrastructure.barred_zones(aws))
        context = ModelContext(manifest, "", before.merged_into(found.result()), store_url)
        add_ons = set(defaults.add_ons(context))
        accounts = {each.key for each in defaults.account_roles(context)}
        roles = {
            role_arn(context, NODES),
            *(g.iam.role_arn or "" for g in manifest.groups.values()),
        }
        principals = {each.principal_arn for each in spec.eks.access_entries}
        exists = status.endpoint or status.terraform
        return EksStatus(
            barred_zones=before.barred_zones,
            service_accounts=tuple(sorted(accounts.union(before.service_accounts))),
            control_plane_subnets=tuple(infrastructure.control_plane_subnets(context)),
            initial_add_ons=tuple(
                sorted(add_ons.intersection(before.initial_add_ons) if exists else add_ons)
            ),
            add_ons=tuple(sorted(add_ons.union(before.add_ons))),
            access_principals=tuple(sorted(principals.union(before.access_principals))),
            node_roles=tuple(sorted(roles.union(before.node_roles) - {""})),
            had_workload_identity=before.had_workload_identity or spec.workload_identity,
            had_deletion_protection=before.had_deletion_protection or spec.deletion_protection,
        ).merged_into(context.status)

    @cached_property
    def desired(self) -> Settings:
        # Protection that the spec never asked for is somebody else's, and stays.
        unset = {PROTECTION: False} if EksStatus.of(self.status).had_deletion_protection else {}
        return (
            unset
            | super().desired
            | {
                "eks.clusterRoleARN": role_arn(self._context, CLUSTER),
                ADD_ONS: self._add_ons.desired,
                ACCESS: self._entries.desired,
                convert.ACCOUNTS: self._accounts.desired,
            }
        )

    def group_settings(self, name: str) -> Settings:
        spec, group = self.manifest.cluster, self.manifest.groups[name]
        found = super().group_settings(name) | {
            "subnets": sorted(each.name for each in infrastructure.node_subnets(spec, group)),
            "cloudLabels": spec.cloud_labels | group.cloud_labels,
            NODE_ROLE: group.iam.role_arn or role_arn(self._context, NODES),
        }
        if mixed := group.mixed_instances_policy:
            found["spot"] = group.spot or mixed.on_demand_above_base == 0
        if group.lists_types:
            types = group.machine_types
            found |= {"machineType": types[0], convert.TYPES: types if len(types) > 1 else []}
        if found.get("rootVolumeEncryptionKey"):
            found["rootVolumeEncryption"] = True
        return found

    def canonical(self, path: str, value: Any) -> Any:
        if path == "subnets":
            # An existing subnet is the same under any name.
            ids = {each.name: each.id for each in self.manifest.cluster.subnets}
            value = [ids.get(name) or name for name in value]
        # User data is run in order.
        return value if path == "additionalUserData" else super().canonical(path, value)

    def prepare(self) -> None:
        check_account(self._aws, self._context)

    def graph(self) -> Graph:
        drivers = infrastructure.cache(self._aws, self._context).drivers
        return Graph(list(drivers.values()), infrastructure.resources(self._context))

    def check(self, graph: Graph, changes: Sequence[Change]) -> None:
        self.prepare()
        driver = graph.drivers[0]
        assert isinstance(driver, AwsDriver)
        if found := checks.blockers(driver.cache, changes, self._api.cluster()):
            raise InvalidInput(found)

    def teardown(self, retained: Collection[str]) -> Teardown:
        self.prepare()
        raw, known = self._api.cluster(), self.managed_status.cloud_id
        ours = raw is None or convert.cluster_id(raw) == known or self._is_tagged(raw)
        return infrastructure.teardown(self._aws, self._context, name_conflict=not ours)

    def find(self, known_id: str) -> LiveCluster | None:
        if (raw := self._api.cluster()) is None:
            return None
        found, state = convert.cluster_settings(raw), status(raw)
        if raw["status"] in ("ACTIVE", "UPDATING"):
            found[ADD_ONS], busy = self._add_ons.read()
            found |= {ACCESS: self._entries.read(raw), "workloadIdentity": self._identity.read(raw)}
            found[convert.ACCOUNTS] = self._accounts.read()
            state = replace(state, busy=state.busy or busy)
        return LiveCluster(convert.cluster_id(raw), raw["version"], found, state, raw, raw)

    def carries_our_id(self, live: LiveCluster, status: ManagedStatus) -> bool:
        return self._is_tagged(live.raw)

    def pools(self, live: LiveCluster) -> list[LivePool]:
        groups, is_stored = self._api.groups(), not self.is_being_imported
        names = (
            infrastructure.subnet_names(self._aws, self._context) if groups and is_stored else {}
        )
        found = [node_groups.live_pool(self._aws, raw, live, names) for raw in groups]
        known = EksStatus.of(self.status).node_roles
        for pool in found:
            role, wanted = pool.raw["nodeRole"], self.desired_of(pool)
            if not is_stored:
                pool.settings["cloudLabels"] = importing.importable_tags(pool.raw, live.raw, groups)
                pool.settings[NODE_ROLE] = None if role == importing.usual_role(groups) else role
            elif role not in known and wanted.get(NODE_ROLE) == role_arn(self._context, NODES):
                # It was imported with a role of its own, which it keeps unless its group names one.
                pool.settings[NODE_ROLE] = wanted[NODE_ROLE]
        return found

    def adopted(self, live: LiveCluster) -> Settings:
        has_provider = bool(self._identity.described(live.raw))
        return (
            importing.infrastructure_fields(self._aws, live, self._api.groups())
            | importing.add_on_fields(self._add_ons.for_import(), has_oidc_provider=has_provider)
            | truthy({ACCESS: self._entries.for_import(live.raw)})
        )

    def adopted_pool(self, pool: LivePool) -> Settings:
        """Return the pool's fields, without those that only repeat what EKS chooses."""
        found = super().adopted_pool(pool) | {"imageVersion": None}
        found["iam.roleARN"] = found.pop(NODE_ROLE, None)
        is_usual = found.get("imageType") in images.STANDARD.values()
        return found | ({"imageType": None} if is_usual else {})

    def add_on_objects(self, kubernetes: str) -> list[Object]:
        return autoscaler.objects(self._context, kubernetes)

    def newer_add_ons(self, live: LiveCluster, kubernetes: str) -> dict[str, tuple[str, str]]:
        return self._add_ons.newer(kubernetes)

    def upgrade_add_on(self, name: str, version: str) -> Operation:
        return self._add_ons.upgrade(name, version)

    def upgrade_warnings(self, live: LiveCluster) -> Iterator[str]:
        if left := sorted({*defaults.BUILT_IN, *self._add_ons.names()} - {*self._add_ons.desired}):
            yield f"The upgrade leaves {', '.join(left)} as they are. Name them in eks.addOns."

    def versions(self, live: LiveCluster | None) -> Collection[str]:
        listed = self._aws.pages("eks", "describe_cluster_versions", "clusterVersions")
        found = {e["clusterVersion"] for e in listed if e.get("versionStatus") != "UNSUPPORTED"}
        return {each for each in found if live is None or minor(each) == minor(live.version) + 1}

    def create(
        self, desired: Settings, version: str | None, pools: Sequence[Pool]
    ) -> tuple[str, Operation]:
        subnets = self._subnet_ids(EksStatus.of(self.status).control_plane_subnets)
        body = convert.cluster_body(desired, version, subnets, parts.own_tags(self._context))
        body = self.cluster_overrides.laid_over(body, desired)
        retry_on = () if self.manifest.cluster.eks.cluster_role_arn else NEW_ROLE
        made = self._api.start("create_cluster", retry_on=retry_on, **body)["cluster"]
        return convert.cluster_id(made), self._api.until_made(self._api.cluster, "the cluster")

    def change(self, live: LiveCluster, changes: Settings) -> Operation:
        """Start one of the changes, since EKS takes one kind at a time."""
        _check_alive(live)
        update = partial(self._api.update, "update_cluster_config", "the cluster")
        if given := self.cluster_overrides.within(changes):
            # First, since access entries may need another authentication mode.
            keys = overrides.AUTO_MODE if min(given) in overrides.AUTO_MODE else [min(given)]
            return update(**{key: given[key] for key in keys if key in given})
        match next(path for path in convert.CLUSTER if path in changes):
            case "eks.additionalSecurityGroups" as path:
                subnets = live.raw["resourcesVpcConfig"]["subnetIds"]
                network = {"subnetIds": subnets, "securityGroupIds": changes[path]}
                return update(resourcesVpcConfig=network)
            case "controlPlaneLogs" as path:
                return update(logging=convert.logging(changes[path], live.settings[path]))
            case "secretsEncryptionKey" as path:
                config = {"encryptionConfig": convert.encryption(changes[path])}
                return self._api.update("associate_encryption_config", "the cluster", **config)
            case "deletionProtection" as path:
                return update(deletionProtection=changes[path])
            case "cloudLabels":
                return self._retag(live.raw["arn"], live.settings, changes)
            case "privateEndpoint" | "kubernetesApiAccess":
                private = at(live.raw, "resourcesVpcConfig.endpointPrivateAccess")
                return update(resourcesVpcConfig=convert.endpoints(self.desired, bool(private)))
            case "eks.supportType" as path:
                return update(upgradePolicy={"supportType": changes[path]})
            case "workloadIdentity":
                return self._identity.change(live.raw)
            case path:
                changers: dict[str, Callable[[Any], Operation]] = {
                    ADD_ONS: self._add_ons.change,
                    ACCESS: self._entries.change,
                    convert.ACCOUNTS: self._accounts.change,
                }
                return changers[path](live.settings[path])

    def upgrade(self, live: LiveCluster, version: str) -> Operation:
        _check_alive(live)
        return self._api.update("update_cluster_version", "the cluster", version=version)

    def deletion_blockers(self, live: LiveCluster) -> Iterator[tuple[str, str]]:
        """Name what blocks a deletion.

        Protection that the stored spec has lifted does not count.
        """
        if live.settings[PROTECTION] and not self.manifest.cluster.deletion_protection:
            command = f"aws eks update-cluster-config --name {self.name}"
            fix = f"Turn it off with `{command} --no-deletion-protection`."
            yield "it has deletion protection, which its spec did not set", fix
        if profiles := self._api.listed("list_fargate_profiles", "fargateProfileNames"):
            fix = "Delete the profiles with `aws eks delete-fargate-profile`."
            yield f"it has Fargate profiles: {', '.join(profiles)}", fix
        ignore = (*GONE, _NO_SUCH_CALL)
        if listed := self._api.listed("list_capabilities", "capabilities", ignore=ignore):
            names = ", ".join(each["capabilityName"] for each in listed)
            yield f"it has capabilities: {names}", "Delete them with `aws eks delete-capability`."

    def confirm_deletion(self) -> None:
        """Ask for it. With a node group left, EKS answers "in use" unless it has another reason."""
        ignore = (*GONE, "ResourceInUseException")
        self._api.call("delete_cluster", name=self.name, ignore=ignore)

    def delete(self, live: LiveCluster) -> Operation:
        self._api.call("delete_cluster", name=self.name, ignore=GONE)
        return self._api.until_gone(self._api.cluster, "the cluster")

    def create_pool(self, live: LiveCluster, pool: Pool) -> Operation:
        _check_alive(live)
        subnets = self._subnet_ids(pool.settings["subnets"])
        body = self._request(pool).body(self._aws, self._context, live.raw, subnets)
        self._api.start("create_nodegroup", nodegroupName=pool.name, **body)
        return self._api.until_made(partial(self._api.group, pool.name), f"the pool {pool.name}")

    def change_pool(self, live: LiveCluster, pool: LivePool, changes: Settings) -> Operation:
        if "cloudLabels" in changes:
            return self._retag(pool.raw["nodegroupArn"], pool.settings, changes)
        body = node_groups.update(pool, changes) | {"nodegroupName": pool.name}
        return self._api.update("update_nodegroup_config", f"the pool {pool.name}", **body)

    def shrink_pool(
        self, live: LiveCluster, pool: LivePool, changes: Settings, drained: Sequence[str]
    ) -> Operation:
        change = partial(self.change_pool, live, pool)
        return shrinking.shrink(self._aws, pool, changes, drained, change)

    def replacement_faults(self, pool: Pool) -> Iterator[Fault]:
        return self._request(pool).faults()

    def upgrade_pool(self, live: LiveCluster, pool: LivePool) -> Operation:
        body = {"nodegroupName": pool.name, "version": live.version}
        return self._api.update("update_nodegroup_version", f"the pool {pool.name}", **body)

    def newer_image(self, live: LiveCluster, pool: LivePool) -> tuple[str, str] | None:
        old, new = pool.raw.get("releaseVersion", ""), self._newest_release(pool)
        return (old, new) if new and release_order(new) > release_order(old) else None

    def upgrade_image(self, live: LiveCluster, pool: LivePool) -> Operation:
        body = {"nodegroupName": pool.name, "releaseVersion": self._newest_release(pool)}
        return self._api.update("update_nodegroup_version", f"the pool {pool.name}", **body)

    def delete_pool(self, live: LiveCluster, pool: LivePool) -> Operation:
        def delete_group() -> Operation:
            self._api.within("delete_nodegroup", nodegroupName=pool.name, ignore=GONE)
            return self._api.until_gone(
                partial(self._api.group, pool.name), f"the pool {pool.name}"
            )

        def delete_template() -> Operation:
            cache = ResourceCache(self._aws, self._context, (), [templates.UnusedTemplate])
            for driver in cache.drivers.values():
                for raw in driver.found.values():
                    if raw[driver.key] == at(pool.raw, "launchTemplate.id"):
                        driver.remove(raw)
            return done

        return in_turn(delete_group, delete_template)

    def connection(self, live: LiveCluster) -> Connection:
        _check_alive(live)
        if not (ca := at(live.raw, "certificateAuthority.data")):
            raise TemporaryError("EKS has yet to give the cluster an address")
        return Connection(live.raw["endpoint"], base64.b64decode(ca).decode())

    def credential(self, known_id: str) -> Credential:
        return self._api.credential()

    def module(self) -> Module:
        return terraform.module(self, self._context)

    def find_import_ids(
        self, live: LiveCluster, pools: Mapping[str, LivePool]
    ) -> dict[Address, str]:
        cache = infrastructure.cache(self._aws, self._context)
        return terraform.import_ids(cache, live, pools, self._accounts.described())

    def _request(self, pool: Pool) -> node_groups.Request:
        architecture = infrastructure.architecture(self._context, pool.group)
        return node_groups.Request(pool, self.group_settings(pool.group), architecture)

    def _newest_release(self, pool: LivePool) -> str | None:
        return images.newest_release(self._aws, pool.raw.get("amiType", ""), pool.version)

    def _is_tagged(self, raw: Raw) -> bool:
        tags: dict[str, str] = raw.get("tags", {})
        return parts.own_tags(self._context).items() <= tags.items()

    @cached_property
    def _aws(self) -> Aws:
        """The client for the cluster's region.

        A cluster that is being imported has no subnets to tell it.
        """
        return connect(self.manifest.cluster.region or region(self.manifest), self.clock)

    @cached_property
    def _api(self) -> Api:
        return Api(self._aws, self.name, self.lag_seconds)

    @cached_property
    def _context(self) -> ModelContext:
        return ModelContext(self.manifest, self.cluster_id, self.status, self.store_url)

    @property
    def _add_ons(self) -> AddOns:
        return AddOns(self._api, self._context)

    @property
    def _accounts(self) -> parts.PodIdentity:
        return parts.PodIdentity(self._api, self._context)

    @property
    def _entries(self) -> parts.AccessEntries:
        return parts.AccessEntries(self._api, self._context)

    @property
    def _identity(self) -> parts.Identity:
        return parts.Identity(self._api, self._context)

    def _subnet_ids(self, names: Collection[str]) -> list[str]:
        cache = infrastructure.cache(self._aws, self._context)
        return list(cache.resolve(infrastructure.subnets(self._context, names)))

    def _retag(self, arn: str, old: Settings, changes: Settings) -> Operation:
        added, removed = convert.delta(old["cloudLabels"], changes["cloudLabels"])
        if removed:
            self._api.call("untag_resource", resourceArn=arn, tagKeys=removed)
        if added:
            self._api.call("tag_resource", resourceArn=arn, tags=added)
        return done


def _check_alive(live: LiveCluster) -> None:
    if live.status.failure:
        raise KubewrightError(
            f"On EKS, the cluster has failed: {live.status.failure}",
            fix=f"Run `kubewright delete cluster {live.raw['name']} --yes`, and create it anew.",
        )
