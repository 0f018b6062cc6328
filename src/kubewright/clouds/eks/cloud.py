"""EKS' adapter. The network and the roles are a graph of AWS' resources, built before it."""

from __future__ import annotations

import base64
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

from kubewright.clock import Clock
from kubewright.clouds.aws.api import Aws, Raw
from kubewright.clouds.aws.api_models import connect
from kubewright.clouds.aws.drivers.base import AwsDriver
from kubewright.clouds.aws.lookups import Resolver
from kubewright.clouds.aws.model.context import ModelContext, region
from kubewright.clouds.aws.preflight import check_account
from kubewright.clouds.cloud import Teardown
from kubewright.clouds.eks import (
    checks,
    convert,
    infrastructure,
    parts,
    shrinking,
    successor,
    terraform,
)
from kubewright.clouds.eks.api import GONE, Api, done, status
from kubewright.clouds.eks.convert import ACCESS, ADD_ONS, NODE_ROLE
from kubewright.clouds.eks.infrastructure import CLUSTER, NODES, PUBLIC_ADDRESSES, role_arn
from kubewright.clouds.eks.status import EksStatus
from kubewright.clouds.managed.cloud import ManagedCloud
from kubewright.clouds.managed.faults import Fault
from kubewright.clouds.managed.model import (
    Connection,
    LiveCluster,
    LivePool,
    Operation,
    Pool,
    Settings,
)
from kubewright.clouds.managed.names import Naming, Rule
from kubewright.clouds.managed.settings import at, desired, of_group
from kubewright.clouds.managed.status import ManagedStatus
from kubewright.clouds.managed.steps import PROTECTION
from kubewright.codegen.module import Address, Module
from kubewright.errors import InvalidInput, KubewrightError, Problem, TemporaryError
from kubewright.graph.plan import Change
from kubewright.graph.resources import Graph
from kubewright.pki.kubeconfig import Credential
from kubewright.spec.manifest import Manifest
from kubewright.spec.versions import minor
from kubewright.store.status import ClusterStatus

_NAME = r"[0-9A-Za-z][-_0-9A-Za-z]*"
_WORDS = "letters, digits, dashes and underscores"
# What EKS says of a role that IAM has yet to tell it about.
_NEW_ROLE = ("does not exist", "could not be assumed", "Error in role params", "Managed Policies")
# What a region that has no capabilities, such as GovCloud's, says of the call that lists them.
_NO_SUCH_CALL = "Unable to determine service/operation name"


class EksCloud(ManagedCloud):
    naming = Naming(Rule(_NAME, 100, _WORDS), Rule(_NAME, 63, _WORDS))
    cluster_settings, pool_settings = convert.CLUSTER, convert.POOL
    pool_label, pools_go_first = "eks.amazonaws.com/nodegroup", True
    failed_pools_have_nodes = True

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
        context, before = (
            ModelContext(manifest, "", found.result(), store_url),
            EksStatus.of(status),
        )
        add_ons = {each.name for each in spec.eks.add_ons}
        principals = {each.principal_arn for each in spec.eks.access_entries}
        exists = status.endpoint or status.terraform
        return EksStatus(
            control_plane_subnets=tuple(infrastructure.control_plane_subnets(context)),
            initial_add_ons=tuple(
                sorted(add_ons.intersection(before.initial_add_ons) if exists else add_ons)
            ),
            add_ons=tuple(sorted(add_ons.union(before.add_ons))),
            access_principals=tuple(sorted(principals.union(before.access_principals))),
            node_roles=tuple(sorted({*before.node_roles, role_arn(context, NODES)})),
            had_workload_identity=before.had_workload_identity or spec.workload_identity,
            had_deletion_protection=before.had_deletion_protection or spec.deletion_protection,
        ).merged_into(context.status)

    @cached_property
    def desired(self) -> Settings:
        # Protection that the spec never asked for is somebody else's, and stays.
        unset = {PROTECTION: False} if EksStatus.of(self.status).had_deletion_protection else {}
        return (
            unset
            | desired(self.manifest.cluster, self.cluster_settings)
            | {
                "eks.clusterRoleARN": role_arn(self._context, CLUSTER),
                ADD_ONS: self._add_ons.desired,
                ACCESS: self._entries.desired,
            }
        )

    @cached_property
    def desired_pools(self) -> list[Pool]:
        spec, pools = self.manifest.cluster, []
        for name, group in self.manifest.groups.items():
            inherited = {
                "subnets": sorted(each.name for each in spec.subnets_of(group)),
                "cloudLabels": spec.cloud_labels | group.cloud_labels,
                NODE_ROLE: role_arn(self._context, NODES),
            }
            pools.append(Pool(name, name, of_group(group, convert.POOL) | inherited, group.minimum))
        return pools

    def canonical(self, path: str, value: Any) -> Any:
        if path == "subnets":
            # An existing subnet is the same under any name.
            ids = {each.name: each.id for each in self.manifest.cluster.subnets}
            value = [ids.get(name) or name for name in value]
        return super().canonical(path, value)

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
            state = replace(state, busy=state.busy or busy)
        return LiveCluster(convert.cluster_id(raw), raw["version"], found, state, raw)

    def carries_our_id(self, live: LiveCluster, status: ManagedStatus) -> bool:
        return self._is_tagged(live.raw)

    def pools(self, live: LiveCluster) -> list[LivePool]:
        groups = [raw for raw in map(self._api.group, self._api.group_names()) if raw]
        is_stored = not self.is_being_imported
        names = (
            infrastructure.subnet_names(self._aws, self._context) if groups and is_stored else {}
        )
        found = []
        for raw in groups:
            settings, size = convert.pool_settings(raw, names), raw["scalingConfig"]["desiredSize"]
            if is_stored:
                # An imported pool may have a role of its own, which it keeps.
                named = raw["nodeRole"] in EksStatus.of(self.status).node_roles
                settings[NODE_ROLE] = raw["nodeRole"] if named else role_arn(self._context, NODES)
            else:
                settings["cloudLabels"] = _importable(raw, live.raw, groups)
            name, version = raw["nodegroupName"], raw.get("version", live.version)
            creation_failed = raw["status"] == "CREATE_FAILED"
            found.append(
                LivePool(name, version, size, settings, status(raw), creation_failed, raw=raw)
            )
        return found

    def adopted(self, live: LiveCluster) -> Settings:
        groups, network = [each.raw for each in self.pools(live)], live.raw["resourcesVpcConfig"]
        ids = sorted({*network["subnetIds"], *(one for raw in groups for one in raw["subnets"])})
        subnets = [
            {
                "name": raw["SubnetId"],
                "id": raw["SubnetId"],
                "zone": raw["AvailabilityZone"],
                "type": "Public" if raw.get(PUBLIC_ADDRESSES) else "Private",
            }
            for raw in self._aws.pages("ec2", "describe_subnets", "Subnets", SubnetIds=ids)
        ]
        found = {"networkID": network["vpcId"], "subnets": sorted(subnets, key=lambda s: s["id"])}
        for role, _ in Counter(raw["nodeRole"] for raw in groups).most_common(1):
            found[NODE_ROLE] = role
        if live.settings["cloudLabels"]:
            found["cloudLabels"] = _importable(live.raw, live.raw, groups)
        return found | ({"workloadIdentity": True} if self._identity.described(live.raw) else {})

    def versions(self, live: LiveCluster | None) -> Collection[str]:
        listed = self._aws.pages("eks", "describe_cluster_versions", "clusterVersions")
        found = {e["clusterVersion"] for e in listed if e.get("versionStatus") != "UNSUPPORTED"}
        return {each for each in found if live is None or minor(each) == minor(live.version) + 1}

    def create(
        self, desired: Settings, version: str | None, pools: Sequence[Pool]
    ) -> tuple[str, Operation]:
        subnets = self._subnet_ids(EksStatus.of(self.status).control_plane_subnets)
        body = convert.cluster_body(desired, version, subnets, parts.own_tags(self._context))
        retry_on = () if self.manifest.cluster.eks.cluster_role_arn else _NEW_ROLE
        made = self._api.start("create_cluster", retry_on=retry_on, **body)["cluster"]
        return convert.cluster_id(made), self._api.until_made(self._api.cluster, "the cluster")

    def change(self, live: LiveCluster, changes: Settings) -> Operation:
        """Start one of the changes, since EKS takes one kind at a time."""
        _check_alive(live)
        update = partial(self._api.update, "update_cluster_config", "the cluster")
        match next(path for path in convert.CLUSTER if path in changes):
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
                part = self._add_ons if path == ADD_ONS else self._entries
                return part.change(live.settings[path])

    def upgrade(self, live: LiveCluster, version: str) -> Operation:
        _check_alive(live)
        return self._api.update("update_cluster_version", "the cluster", version=version)

    def deletion_blockers(self, live: LiveCluster) -> Iterator[tuple[str, str]]:
        """Name what blocks a deletion.

        Protection that the stored spec has lifted does not count.
        """
        if live.settings[PROTECTION] and not self.manifest.cluster.deletion_protection:
            command = f"aws eks update-cluster-config --name {self.manifest.name}"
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
        self._api.call("delete_cluster", name=self.manifest.name, ignore=ignore)

    def delete(self, live: LiveCluster) -> Operation:
        self._api.call("delete_cluster", name=self.manifest.name, ignore=GONE)
        return self._api.until_gone(self._api.cluster, "the cluster")

    def create_pool(self, live: LiveCluster, pool: Pool) -> Operation:
        _check_alive(live)
        subnets = self._subnet_ids(pool.settings["subnets"])
        architecture = infrastructure.architecture(self._context, pool.group)
        body = convert.pool_body(pool.settings, pool.size, architecture, subnets)
        if pool.replaces:
            body = successor.body(self._aws, pool.replaces, pool.settings, body)
        self._api.start("create_nodegroup", nodegroupName=pool.name, **body)
        return self._api.until_made(partial(self._api.group, pool.name), f"the pool {pool.name}")

    def change_pool(self, live: LiveCluster, pool: LivePool, changes: Settings) -> Operation:
        if "cloudLabels" in changes:
            return self._retag(pool.raw["nodegroupArn"], pool.settings, changes)
        body = convert.pool_update(pool.settings, changes) | {"nodegroupName": pool.name}
        return self._api.update("update_nodegroup_config", f"the pool {pool.name}", **body)

    def shrink_pool(
        self, live: LiveCluster, pool: LivePool, changes: Settings, drained: Sequence[str]
    ) -> Operation:
        change = partial(self.change_pool, live, pool)
        return shrinking.shrink(self._aws, pool, changes, drained, change)

    def replacement_faults(self, pool: Pool) -> Iterator[Fault]:
        assert pool.replaces
        return successor.faults(self._aws, pool.replaces, pool.settings)

    def upgrade_pool(self, live: LiveCluster, pool: LivePool) -> Operation:
        body = {"nodegroupName": pool.name, "version": live.version}
        return self._api.update("update_nodegroup_version", f"the pool {pool.name}", **body)

    def delete_pool(self, live: LiveCluster, pool: LivePool) -> Operation:
        self._api.within("delete_nodegroup", nodegroupName=pool.name, ignore=GONE)
        return self._api.until_gone(partial(self._api.group, pool.name), f"the pool {pool.name}")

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
        return terraform.import_ids(infrastructure.cache(self._aws, self._context), live, pools)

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
        return Api(self._aws, self.manifest.name, self.lag_seconds)

    @cached_property
    def _context(self) -> ModelContext:
        return ModelContext(self.manifest, self.cluster_id, self.status, self.store_url)

    @property
    def _add_ons(self) -> parts.AddOns:
        return parts.AddOns(self._api, self._context)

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


def _importable(raw: Raw, cluster: Raw, groups: Sequence[Raw]) -> dict[str, str]:
    """Return the tags to import.

    Pools inherit the cluster's, so one that some pool lacks is left out.
    """
    uneven = {
        key for key in convert.labels(cluster) if any(key not in convert.labels(g) for g in groups)
    }
    return {key: value for key, value in convert.labels(raw).items() if key not in uneven}
