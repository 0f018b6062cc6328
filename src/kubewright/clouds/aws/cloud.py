"""The aws cloud's implementation of `SelfManagedCloud`."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from functools import cached_property

from kubewright.addons.sources import never_older
from kubewright.clock import Clock
from kubewright.clouds.aws import (
    assets,
    experimental,
    images,
    lookups,
    preflight,
    tag_names,
    unsupported_images,
)
from kubewright.clouds.aws.add_ons import catalog
from kubewright.clouds.aws.api import Aws, tag_list, where
from kubewright.clouds.aws.api_models import connect
from kubewright.clouds.aws.bucket import Bucket
from kubewright.clouds.aws.drivers.base import AwsDeletingDriver, AwsDriver, ResourceCache
from kubewright.clouds.aws.drivers.kinds import DESIRED, LEFTOVERS
from kubewright.clouds.aws.drivers.leftovers import PersistentVolume
from kubewright.clouds.aws.fleet import AwsFleet
from kubewright.clouds.aws.machine_spec import VERSIONS
from kubewright.clouds.aws.model import cluster
from kubewright.clouds.aws.model.context import (
    ModelContext,
    ami_version_key,
    api_url,
    region,
    split_url,
)
from kubewright.clouds.aws.names import MAX_CLUSTER_NAME
from kubewright.clouds.aws.status import AwsStatus
from kubewright.clouds.cloud import Asset, ExplicitDefaults, SelfManagedCloud, Teardown
from kubewright.codegen.module import Address, Block, Module
from kubewright.errors import InvalidInput, Problem, TemporaryError
from kubewright.graph.plan import Change
from kubewright.graph.resources import Graph, Resource
from kubewright.kube.client import Object
from kubewright.node.config.etcd import cluster_names
from kubewright.node.config.render import AGENT_REVISION
from kubewright.node.host import checks as node_checks
from kubewright.node.host.bundle import AgentBundle
from kubewright.node.host.checks import chosen_etcd_version
from kubewright.node.host.machine_config import HOST_VERSIONS
from kubewright.node.host.publishing import (
    READS_STORE_KEY,
    publish_for_agents,
    required_level,
    seal_configs,
    with_bundle,
)
from kubewright.pki.keyring import Keyring
from kubewright.spec.manifest import Manifest
from kubewright.spec.versions import minor
from kubewright.store.cluster import PUBLIC_KEYS
from kubewright.store.keys import KEYRING, STORE_KEY
from kubewright.store.status import ClusterStatus

BUNDLE = AgentBundle(
    "kubewright.clouds.aws.agent",
    """clouds/__init__.py clouds/aws/__init__.py clouds/aws/agent/*.py clouds/aws/api.py
    clouds/aws/bucket.py clouds/aws/inventory.py clouds/aws/tag_names.py store/aws_login.py
    store/aws_kms.py""",
)


class AwsCloud(SelfManagedCloud):
    @classmethod
    def problems(cls, manifest: Manifest) -> list[Problem]:
        found = list(node_checks.problems(manifest))
        if manifest.cluster.keyring.age_recipients and not manifest.cluster.keyring.kms_key:
            message = "needs kmsKey on aws, since machines must unwrap the keys with no operator"
            found.append(manifest.problem(message, "Add it.", path=("spec", "keyring")))
        if len(manifest.name) > MAX_CLUSTER_NAME:
            message = f"has {len(manifest.name)} characters, too many for the tags that hold it"
            fix = f"Use at most {MAX_CLUSTER_NAME}."
            found.append(manifest.problem(message, fix, path=("metadata", "name")))
        return found

    @classmethod
    def newest_versions(
        cls, manifest: Manifest, kubernetes: str, status: ClusterStatus
    ) -> dict[str, str]:
        found = _default_versions(kubernetes) | never_older(
            catalog.versions(kubernetes), status.versions
        )
        aws, architectures = connect(region(manifest), Clock()), AwsStatus.of(status).architectures
        for group in manifest.groups.values():
            architecture = architectures[group.machine_types[0]]
            if (key := ami_version_key(group, architecture)) not in found:
                found[key] = images.find(aws, group.image, architecture)["ImageId"]
        found["etcd"] = manifest.cluster.etcd_version or found["etcd"]
        return found | {"agentBundle": BUNDLE.digest}

    @classmethod
    def resolve_status(
        cls, manifest: Manifest, status: ClusterStatus, store_url: str
    ) -> ClusterStatus:
        versions = _default_versions(status.kubernetes) | with_bundle(status.versions, BUNDLE)
        known = AwsStatus.of(status)
        # Some add-ons come in one release for each minor version of Kubernetes.
        if known.add_ons_minor not in (0, minor(status.kubernetes)):
            tied = catalog.versions(status.kubernetes).items()
            versions |= {name: version for name, version in tied if name.startswith("image.")}
        known.add_ons_minor = minor(status.kubernetes)
        versions["etcd"] = chosen_etcd_version(manifest, status.versions) or versions["etcd"]
        if (level := required_level(manifest, status, store_url)) > known.agent_level:
            known.agent_level, versions["agentBundle"] = level, BUNDLE.digest
        status = _with_agent(known.merged_into(status).with_versions(versions))
        return lookups.resolve(connect(region(manifest), Clock()), manifest, status, store_url)

    @classmethod
    def explicit_defaults(cls, manifest: Manifest) -> ExplicitDefaults:
        resolver = lookups.Resolver(connect(region(manifest), Clock()), manifest, ClusterStatus())
        resolver.machines()
        resolver.network()
        context = ModelContext(manifest, "", resolver.result(), "")
        return ExplicitDefaults(
            {"networkCIDR": context.aws_status.existing_vpc_cidr or context.spec.network_cidr},
            {each.name: context.cidr(each) for each in context.spec.subnets if not each.id},
            {
                name: group.image or context.aws_status.ami_names[context.image(group)]
                for name, group in manifest.groups.items()
            },
        )

    def prepare(self) -> None:
        preflight.check_account(self._aws, self._context)

    def warnings(self) -> list[str]:
        return list(experimental.warnings(self._context))

    def publish(self) -> None:
        configs = self.fleet.configs.values()
        key = self.fleet.store_key if self.machines_read_store_key() else None
        publish_for_agents(
            self._store, self.manifest.name, BUNDLE, self._context.status.versions, configs, key
        )

    def machines_read_store_key(self) -> bool:
        running = (self.fleet.config_of(m) for m in self.fleet.machines() if m.control_plane)
        is_new = self._context.aws_status.agent_level >= READS_STORE_KEY
        # Format 1 has no store key.
        has_key = is_new and self._store.read(STORE_KEY) is not None
        return has_key and all(each.settings.get("readsStoreKey") for each in running)

    def encrypt_published(self) -> None:
        seal_configs(self._store, self.fleet.store_key)

    def graph(self) -> Graph:
        return self._graph(DESIRED, self._resources)

    def check(self, graph: Graph, changes: Sequence[Change]) -> None:
        driver = graph.drivers[0]
        assert isinstance(driver, AwsDriver)
        found = [*preflight.limits(driver.cache, self._resources, self.fleet.configs)]
        found += unsupported_images.problems(self._context, self.fleet.configs)
        if changes:
            self.prepare()
            found += preflight.blockers(driver.cache, changes)
        if found:
            raise InvalidInput(found)

    def teardown(self, retained: Collection[str]) -> Teardown:
        self.prepare()
        everything = self._graph((*DESIRED, *LEFTOVERS), ())
        (volumes,) = (each for each in everything.drivers if isinstance(each, PersistentVolume))
        volumes.retained = frozenset(retained)
        volumes.observe()
        # With these gone, nothing is left that could make another load balancer or volume.
        first = ("LifecycleHook", "WarmPool", "WarmPoolHook", "AutoscalingGroup", "Instance")
        return Teardown(everything, first, tuple(volumes.kept_notes))

    def mark_retained(self, volumes: Collection[str]) -> None:
        for volume in volumes:
            ours = where(volume_id=volume, **{f"tag:{tag_names.MADE_FOR}": self.cluster_id})
            if self._aws.pages("ec2", "describe_volumes", "Volumes", Filters=ours):
                tags = tag_list({tag_names.RETAINED: "true"})
                self._aws.call("ec2", "create_tags", Resources=[volume], Tags=tags)

    def holds_etcd(self, change: Change, member: str) -> bool:
        return change.kind == "Volume" and any(
            change.name == self._context.names.volume(member, etcd)
            for etcd in cluster_names(self.manifest.cluster)
        )

    def endpoint(self) -> str:
        if self.manifest.cluster.dns_type != "None":
            return super().endpoint()
        for balancer in self._aws.pages(
            *("elbv2", "describe_load_balancers", "LoadBalancers"),
            Names=[self._context.names.balancer("api")],
            ignore=["NotFound"],
        ):
            return api_url(self.manifest.cluster, balancer["DNSName"].lower())
        raise TemporaryError("the API's load balancer does not exist yet")

    @property
    def has_pod_network(self) -> bool:
        return self.manifest.cluster.pod_network != "cni"

    def add_ons(self) -> list[Object]:
        """Return CoreDNS.

        The control plane installs it too, and all the other add-ons by itself.
        """
        return cluster.name_server(self._context)

    def assets(self) -> list[Asset]:
        return assets.files(self._context, self.fleet.configs, cluster.charts(self._context))

    def images(self, mirror: str, helm: str) -> list[Asset]:
        return assets.images(self._context, mirror, helm)

    def module(self) -> Module:
        from kubewright.clouds.aws.terraform import module

        return module(self._context, self._resources)

    def drain_checks(self, machines: Sequence[str]) -> list[Block]:
        from kubewright.clouds.aws.terraform import drain_check

        return [drain_check(self._context, machines)] if machines else []

    def import_ids(self) -> dict[Address, str]:
        from kubewright.clouds.aws.terraform_imports import import_ids

        return import_ids(ResourceCache(self._aws, self._context, self._resources, DESIRED))

    @cached_property
    def fleet(self) -> AwsFleet:
        return AwsFleet(self._aws, self._context, self._store)

    @cached_property
    def _aws(self) -> Aws:
        return connect(region(self.manifest), self.clock)

    @cached_property
    def _context(self) -> ModelContext:
        status = _with_agent(self.status)
        return ModelContext(self.manifest, self.cluster_id, status, self.store_url)

    @cached_property
    def _store(self) -> Bucket:
        place = self._context.aws_status.bucket_regions[split_url(self.store_url)[0]]
        return Bucket(self._aws.at(place), self.store_url)

    @cached_property
    def _resources(self) -> list[Resource]:
        # Format 1 has only the keyring itself.
        keys = self._context.issuer and (self._store.read(PUBLIC_KEYS) or self._store.read(KEYRING))
        public = Keyring.from_json(keys.content).service_account_public_keys if keys else ""
        return cluster.resources(self._context, self.fleet.configs, public)

    def _graph(
        self, kinds: Sequence[type[AwsDeletingDriver]], resources: Sequence[Resource]
    ) -> Graph:
        cache = ResourceCache(self._aws, self._context, self._resources, kinds)
        return Graph(list(cache.drivers.values()), resources)


def _with_agent(status: ClusterStatus) -> ClusterStatus:
    """Return the status with the agent that new machines get, and with what that one can do."""
    status = status.with_versions(with_bundle(status.versions, BUNDLE))
    if status.versions["agentBundle"] != BUNDLE.digest:
        return status
    known = AwsStatus.of(status)
    known.agent_level = max(known.agent_level, READS_STORE_KEY)
    return known.merged_into(status)


def _default_versions(kubernetes: str) -> dict[str, str]:
    return HOST_VERSIONS | VERSIONS | catalog.versions(kubernetes) | {"agent": AGENT_REVISION}
