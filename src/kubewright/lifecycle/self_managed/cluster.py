"""A cluster whose control plane, etcd and machines Kubewright runs."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self

from kubewright.addons.rbac import access
from kubewright.clouds.cloud import SelfManagedCloud, TunnelsToApi
from kubewright.clouds.fleet import ChecksLaunches, Fleet, Machine, PermanentHosts
from kubewright.errors import InvalidInput, KubewrightError
from kubewright.events import Notice
from kubewright.kube.client import Object
from kubewright.lifecycle.cluster import Cluster
from kubewright.lifecycle.context import Context
from kubewright.lifecycle.self_managed.login import KeyringLogin
from kubewright.lifecycle.stored.applied import applied_record
from kubewright.lifecycle.stored.keyring import publish_keys, read_keyring, read_public_keys
from kubewright.lifecycle.stored.records import applied_manifest
from kubewright.node.config.etcd import members
from kubewright.node.etcd_manager.client import EtcdManagerClient
from kubewright.pki.keyring import Keyring
from kubewright.pki.user_secrets import BACKUP_SECRET, ENCRYPTION_SECRET
from kubewright.registry import descriptor_of, has_feature
from kubewright.registry.features import Feature
from kubewright.spec.model.operations import RollingUpdate
from kubewright.store.backups import Backups
from kubewright.store.opening import open_blobs
from kubewright.store.record import Record
from kubewright.store.status import ClusterStatus


@dataclass(frozen=True)
class SelfManagedCluster(Cluster):
    @classmethod
    def applied(cls, context: Context, name: str) -> Self:
        """Return the cluster as last applied, for a command that needs its machines or etcd."""
        record = applied_record(context, name)
        manifest = applied_manifest(record)
        provider = manifest.cluster.cloud_provider
        if not has_feature(provider, Feature.SELF_MANAGED):
            raise KubewrightError(
                f"{descriptor_of(provider).title} runs the machines, etcd and CAs of cluster "
                f"{name}, so this command has nothing to work on.",
                fix="Change the cluster with `kubewright apply`, and look into it with kubectl.",
            )
        return cls(context, context.state.cluster(name), record, manifest, record.status)

    @cached_property
    def cloud(self) -> SelfManagedCloud:
        cloud = self._open_cloud()
        assert isinstance(cloud, SelfManagedCloud)
        return cloud

    @property
    def fleet(self) -> Fleet:
        return self.cloud.fleet

    @cached_property
    def keyring(self) -> Keyring:
        return read_public_keys(self.store) if self.is_read_only else read_keyring(self.store)

    @cached_property
    def login(self) -> KeyringLogin:
        if isinstance(cloud := self.cloud, TunnelsToApi):
            now = self.context.clock.now()
            return KeyringLogin(self.keyring, cloud.tunnel(), now, cloud.endpoint())
        # Until a changed address has been applied, the API is still at the recorded one.
        endpoint = (self.record.status if self.record else self.status).endpoint
        return KeyringLogin(
            self.keyring, endpoint or self.cloud.endpoint(), self.context.clock.now()
        )

    def add_ons(self) -> list[Object]:
        return access() + self.cloud.add_ons()

    def etcd_manager(self, machine: Machine) -> EtcdManagerClient:
        return EtcdManagerClient(partial(self.fleet.request, machine.name))

    def check_secrets(self) -> None:
        """Raise if the spec needs a secret that has not been created."""
        spec = self.manifest.cluster
        for secret, is_used, path in (
            (ENCRYPTION_SECRET, spec.encryption_config, ("spec", "encryptionConfig")),
            (BACKUP_SECRET, spec.ssh.backup_store, ("spec", "ssh", "backupStore")),
        ):
            if is_used and secret not in self.status.secrets:
                command = f"kubewright create secret {secret} -f FILE --name {self.manifest.name}"
                fix = f"Store the spec with `create -f` if it is new, and then run: {command}"
                message = f"needs the secret {secret}"
                raise InvalidInput([self.manifest.problem(message, fix, path=path)])

    def check_can_launch(self, groups: Collection[str]) -> None:
        """Raise if the cloud knows that it could not launch a machine of one of these groups."""
        if isinstance(self.fleet, ChecksLaunches):
            self.fleet.check_can_launch(groups)

    @cached_property
    def machine_backups(self) -> Backups:
        """The directory of backups as the machines see it."""
        return Backups(open_blobs(self.fleet.backups_url))

    def update_strategy(self, group: str) -> RollingUpdate:
        own, shared = self.manifest.groups.get(group), self.manifest.cluster.rolling_update
        strategy = own.rolling_update.over(shared) if own else shared
        return strategy.model_copy(update={"max_surge": "0"}) if self.updates_in_place else strategy

    @property
    def updates_in_place(self) -> bool:
        return has_feature(self.manifest.cluster.cloud_provider, Feature.SSH_HOSTS)

    @property
    def hosts(self) -> PermanentHosts:
        """The fleet of a cluster that `updates_in_place`."""
        assert isinstance(self.fleet, PermanentHosts)
        return self.fleet

    def is_current(self, machine: Machine) -> bool:
        config = self.fleet.configs.get(machine.group)
        same = config is not None and config.digest == machine.digest
        trusted = not machine.keys or machine.keys == self.keyring.stamp
        return (
            same and trusted and not (machine.diskless or machine.detached or machine.unlisted_type)
        )

    def _initialized(self, record: Record, status: ClusterStatus) -> ClusterStatus:
        """Generate the keys, and start etcd's first epoch."""
        store, context = self.store, self.context
        if not record.applied:
            is_new = store.key_files.create_keyring(Keyring.generate(context.clock.now()).to_json())
            if not is_new and store.backups().paths():
                context.listener(Notice("Using the keys that were kept with this name's backups."))
        publish_keys(store, self.keyring)
        return replace(
            status,
            etcd_epoch=status.etcd_epoch or record.id[:8],
            etcd_initial_members=status.etcd_initial_members or tuple(members(self.manifest)),
        )
