"""The operations on one cluster of a state store."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Iterator
from datetime import timedelta
from pathlib import Path
from typing import Any, BinaryIO

from kubewright.graph.plan import Plan
from kubewright.lifecycle.context import Context
from kubewright.lifecycle.engine import Instance, Validation
from kubewright.lifecycle.options import ApplyOptions, ApplyResult, RollOptions, check_names
from kubewright.lifecycle.self_managed import (
    backups,
    certificates,
    power,
    restore,
    rotation,
)
from kubewright.lifecycle.self_managed.certificates import Expiry
from kubewright.lifecycle.self_managed.dump import dump
from kubewright.lifecycle.self_managed.machines import access as machines
from kubewright.lifecycle.self_managed.rotation import Stage
from kubewright.lifecycle.store_protection import rotate_store_key
from kubewright.lifecycle.use_cases import (
    access,
    delete,
    history,
    instances,
    logins,
    rolling_update,
    specs,
    upgrade,
)
from kubewright.lifecycle.use_cases.apply import apply
from kubewright.lifecycle.use_cases.generate import generate
from kubewright.lifecycle.use_cases.history import Generation
from kubewright.lifecycle.use_cases.logins import Login, LoginRole
from kubewright.lifecycle.use_cases.plan import plan
from kubewright.lifecycle.use_cases.service_states import ServiceState, service_states
from kubewright.lifecycle.use_cases.validate import validate
from kubewright.pki.kubeconfig import to_yaml
from kubewright.registry import has_feature
from kubewright.registry.features import Feature
from kubewright.store.backups import Backup


class StoredCluster:
    """A cluster in a store. It holds no state: each operation reads the store anew."""

    def __init__(self, context: Context, name: str) -> None:
        self._context = context
        self.name = name

    def __repr__(self) -> str:
        return f"<StoredCluster {self.name} in {self._context.state.url}>"

    # On any cloud

    def documents(self) -> list[dict[str, Any]]:
        """Return the stored spec, the Cluster first."""
        return specs.read(self._context, self.name)

    def plan(self, options: ApplyOptions | None = None) -> Plan:
        """Return what applying the stored spec would change."""
        return plan(self._context, self.name, None, options or ApplyOptions())

    def apply(self, options: ApplyOptions | None = None) -> ApplyResult:
        """Make the cluster match its stored spec."""
        return apply(self._context, self.name, None, options or ApplyOptions())

    def generate_terraform(
        self, directory: str | os.PathLike[str], *, hand_over: bool = False
    ) -> list[Path]:
        """Write the stored spec's cloud resources as Terraform code, and return the files."""
        return generate(self._context, self.name, None, Path(directory), hand_over=hand_over)

    def kubeconfig(self, *, admin_for: timedelta | None = None) -> str:
        """Return a kubeconfig as YAML.

        It holds no secret, unless `admin_for` asks for an embedded certificate of that lifetime.
        """
        return to_yaml(access.entry(self._context, self.name, admin_for))

    def history(self) -> list[Generation]:
        """Return each generation of the spec, the oldest first."""
        return history.generations(self._context, self.name)

    def plan_rollback(self, generation: int, options: ApplyOptions | None = None) -> Plan:
        return history.plan_rollback(
            self._context, self.name, generation, options or ApplyOptions()
        )

    def rollback(self, generation: int, options: ApplyOptions | None = None) -> ApplyResult:
        """Apply an earlier generation's spec and renderings, which needs no checkout."""
        return history.rollback(self._context, self.name, generation, options or ApplyOptions())

    def services(self) -> list[ServiceState]:
        """Return the state of each service of the stored spec."""
        return service_states(self._context, self.name)

    def grant_login(
        self,
        name: str,
        role: LoginRole,
        *,
        namespaces: Collection[str] = (),
        lifetime: timedelta = timedelta(hours=24),
    ) -> str:
        """Return a kubeconfig, as YAML, with a ServiceAccount token that has only this role."""
        check_names(namespaces=namespaces)
        return to_yaml(logins.grant(self._context, self.name, name, role, namespaces, lifetime))

    def logins(self) -> list[Login]:
        return logins.logins(self._context, self.name)

    def revoke_login(self, name: str) -> None:
        logins.revoke(self._context, self.name, name)

    def rotate_keys(
        self, until: Stage = "distrust", *, allow_data_loss: Collection[str] = ()
    ) -> list[Stage]:
        """Replace the service account key, the encryption key and the store key, in stages.

        A managed cluster has only the store key, and so no stages.
        """
        check_names(allow_data_loss=allow_data_loss)
        store = self._context.state.cluster(self.name)
        if has_feature(store.read().cloud, Feature.MANAGED):
            rotate_store_key(store)
            return []
        return rotation.rotate(
            self._context, self.name, until, keys="keys", allow_data_loss=allow_data_loss
        )

    def instances(self) -> list[Instance]:
        """Return the cluster's machines."""
        return instances.instances(self._context, self.name)

    def validate(self, *, wait: float = 0, count: int = 1, interval: float = 1) -> Validation:
        """Check health until `count` checks in a row pass, or one fails after `wait` seconds."""
        return validate(self._context, self.name, wait=wait, count=count, interval=interval)

    def plan_upgrade(self, kubernetes_version: str | None = None) -> Plan:
        """Return the versions that `upgrade` would change."""
        return upgrade.plan_upgrade(self._context, self.name, kubernetes_version)

    def upgrade(self, kubernetes_version: str | None = None) -> Plan:
        """Store newer versions, by default of the next minor. The next `apply` delivers them."""
        return upgrade.upgrade(self._context, self.name, kubernetes_version)

    def plan_delete_group(self, group: str) -> Plan:
        return delete.plan_group_deletion(self._context, self.name, group)

    def delete_group(self, group: str) -> None:
        """Drain and remove an instance group's machines, and take it out of the stored spec."""
        delete.delete_group(self._context, self.name, group)

    def plan_delete(self, *, keep_backups: bool = False) -> Plan:
        return delete.plan_deletion(self._context, self.name, keep_backups=keep_backups)

    def delete(self, *, keep_backups: bool = False, unregister: bool = False) -> None:
        """Delete the cluster and its data. With `unregister`, only the store forgets it."""
        delete.delete_cluster(
            self._context, self.name, unregister=unregister, keep_backups=keep_backups
        )

    def plan_rolling_update(self, options: RollOptions | None = None) -> Plan:
        return rolling_update.plan_rolling_update(
            self._context, self.name, options or RollOptions()
        )

    def rolling_update(
        self, options: RollOptions | None = None, *, allow_data_loss: Collection[str] = ()
    ) -> Plan:
        """Replace the machines that are out of date, the control plane first."""
        check_names(allow_data_loss=allow_data_loss)
        return rolling_update.rolling_update(
            self._context, self.name, options or RollOptions(), allow_data_loss=allow_data_loss
        )

    # On a self-managed cloud

    def backups(self) -> list[Backup]:
        """Return etcd's backups, the oldest first."""
        return backups.list_backups(self._context, self.name)

    def create_backup(self) -> Backup:
        return backups.create_backup(self._context, self.name)

    def plan_restore(self, backup: str) -> Plan:
        return restore.plan_restore(self._context, self.name, backup)

    def restore(self, backup: str) -> None:
        """Take the cluster back to the backup of this name, replacing every machine."""
        restore.restore(self._context, self.name, backup)

    def certificates(self) -> list[Expiry]:
        """Return when the CAs and each machine's certificates expire."""
        return certificates.expiries(self._context, self.name)

    def rotate_ca(
        self,
        until: Stage = "distrust",
        *,
        allow_data_loss: Collection[str] = (),
        on_new_keys: Callable[[], None] = lambda: None,
    ) -> list[Stage]:
        """Replace the CAs, up to the stage `until`, and return the stages that were run.

        `on_new_keys` is called in each stage before machines are replaced, to update kubeconfigs.
        """
        check_names(allow_data_loss=allow_data_loss)
        return rotation.rotate(
            self._context,
            self.name,
            until,
            keys_changed=on_new_keys,
            allow_data_loss=allow_data_loss,
        )

    def logs(self, node: str, daemon: str, *, tail: int | None = None) -> str:
        """Return the log of one of a node's daemons, such as kubelet, without secrets."""
        return machines.logs(self._context, self.name, node, daemon, tail)

    def dump(self, directory: str | os.PathLike[str]) -> int:
        """Gather logs and status, without secrets, in an empty directory. Return the file count."""
        return dump(self._context, self.name, Path(directory), self.validate)

    def follow_logs(self, node: str, daemon: str, *, tail: int | None = None) -> Iterator[str]:
        """Yield that log, and then whatever is added to it."""
        return machines.follow_logs(self._context, self.name, node, daemon, tail)

    # On the local cloud

    def load_image(self, archive: str | os.PathLike[str] | BinaryIO) -> list[str]:
        """Import an archive, or an image of Docker or Podman, on every node. Return the names."""
        source = os.fspath(archive) if isinstance(archive, os.PathLike) else archive
        return machines.load_image(self._context, self.name, source)

    def images(self) -> dict[str, list[str]]:
        """Return, for each image, the nodes that have it."""
        return machines.images(self._context, self.name)

    def stop(self) -> None:
        """Stop every machine, and keep all data."""
        power.stop(self._context, self.name)

    def start(self) -> None:
        """Start a stopped cluster, and return once it is usable."""
        power.start(self._context, self.name)

    def is_running(self) -> bool:
        return power.is_running(self._context, self.name)
