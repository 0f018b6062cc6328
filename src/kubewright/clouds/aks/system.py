"""Choose the group that runs AKS' own pods. A cluster must have a System pool at every moment."""

from __future__ import annotations

from dataclasses import dataclass

from kubewright.clouds.aks import convert
from kubewright.clouds.managed.model import LivePool, Settings
from kubewright.clouds.managed.settings import of_group
from kubewright.clouds.managed.status import ManagedStatus
from kubewright.spec.manifest import Manifest
from kubewright.spec.model.labels import parse_taint
from kubewright.store.status import CloudStatus
from kubewright.store.status_fields import stored

CRITICAL_ONLY = "CriticalAddonsOnly=true:NoSchedule"
NEEDS = "a minSize of 1 or more, no spot, and no taints but CriticalAddonsOnly or PreferNoSchedule"


def is_system(pool: LivePool) -> bool:
    return bool(pool.raw.get("mode") == "System")


def can_be_system(settings: Settings) -> bool:
    taints = map(parse_taint, settings["taints"])
    mild = all(t.key == "CriticalAddonsOnly" or t.effect == "PreferNoSchedule" for t in taints)
    return mild and not settings["spot"] and settings["minSize"] >= 1


def system_group(manifest: Manifest, present: str = "") -> str:
    """Return `present` if it can stay the system group, else a dedicated one, else one with no
    taints.
    """
    groups = {
        name: of_group(name, group, convert.POOL, ManagedStatus())
        for name, group in manifest.groups.items()
    }
    able = {name: each["taints"] for name, each in groups.items() if can_be_system(each)}

    def rank(name: str) -> tuple[object, ...]:
        return name != present, able[name] != [CRITICAL_ONLY], bool(able[name]), name

    return min(able, key=rank, default="")


@dataclass(frozen=True)
class AksStatus(CloudStatus):
    system_group: str = stored("systemGroup", always=True)
    """The group whose pool is the system pool.

    It is stored so that a new group cannot take over.
    """
