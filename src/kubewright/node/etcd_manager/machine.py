"""What the etcd manager knows of the machine that it runs on."""

from __future__ import annotations

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from pkgutil import resolve_name

from kubewright.errors import KubewrightError
from kubewright.node.config.machine import (
    CONFIG,
    ENCRYPTION_CONFIG,
    ETCD_DISK,
    FACTS,
    Facts,
    MachineConfig,
)
from kubewright.node.etcd_manager.epochs import data_directory
from kubewright.node.etcd_manager.etcdctl import Etcd
from kubewright.store.backups import Backups, EtcdSettings

# On the disk of a member that was about to be removed, which may or may not have happened.
LEAVING = Path(ETCD_DISK, "leaving")


@dataclass(frozen=True)
class ThisMachine:
    facts: Facts

    @classmethod
    def load(cls) -> ThisMachine:
        return cls(json.loads(Path(FACTS).read_bytes()))

    @property
    def member(self) -> str:
        return self.facts["etcd_member"]

    @property
    def has_own_backups(self) -> bool:
        """Whether its directory of backups is on its own disk, and no other member's."""
        return "own_backups" in self.facts

    @cached_property
    def config(self) -> MachineConfig:
        return MachineConfig.from_json(Path(CONFIG).read_bytes())

    @property
    def etcds(self) -> list[Etcd]:
        return list(map(Etcd, self.config.etcds))

    @cached_property
    def main_data(self) -> Path:
        """The data directory of the etcd cluster main."""
        return data_directory(next(s.command for s in self.config.daemons if s.name == "etcd"))

    @cached_property
    def backups(self) -> Backups:
        return self.backups_at(self.facts["backups"])

    @cached_property
    def encryption_keys(self) -> dict[str, str]:
        """The keys that the API server has for secretbox, which encrypt the backups too."""
        entries = json.loads(Path(ENCRYPTION_CONFIG).read_bytes())["resources"]
        providers = (each.get("secretbox", {}) for entry in entries for each in entry["providers"])
        return {key["name"]: key["secret"] for each in providers for key in each.get("keys", ())}

    def backups_at(self, url: str) -> Backups:
        opener = resolve_name(self.facts.get("blobs", "kubewright.store.opening:open_blobs"))
        return Backups(opener(url))

    def settings(self) -> EtcdSettings:
        if settings := self.backups.settings():
            return settings
        raise KubewrightError("etcd's settings are missing from the store. An apply writes them.")
