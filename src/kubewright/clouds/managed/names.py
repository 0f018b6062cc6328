"""The names of a group's pools. The first has the group's, and successors derive from it."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Collection
from dataclasses import dataclass

from kubewright.errors import Problem
from kubewright.spec.manifest import Manifest

_OF_GROUP, _OF_SETTINGS = 2, 3


@dataclass(frozen=True)
class Rule:
    pattern: str
    longest: int
    words: str
    """What it allows, like "lower-case letters and digits"."""

    def fix(self, name: str) -> str | None:
        if re.fullmatch(self.pattern, name) and len(name) <= self.longest:
            return None
        return f"Use up to {self.longest} {self.words}."


@dataclass(frozen=True)
class Naming:
    cluster: Rule
    pool: Rule
    separator: str = "-"

    def successor(self, group: str, settings: object, taken: Collection[str] = ()) -> str:
        name = self._stem(group) + _digest(settings)[:_OF_SETTINGS]
        return self.successor(group, [settings], taken) if name in taken else name

    def group_of(self, pool: str, groups: Collection[str]) -> str | None:
        if pool in groups:
            return pool
        return next((each for each in groups if pool[:-_OF_SETTINGS] == self._stem(each)), None)

    def problems(self, manifest: Manifest, cloud: str) -> list[Problem]:
        found, at, other_name = [], ("metadata", "name"), ("spec", "cloudName")
        given = manifest.cluster.cloud_name
        if fix := self.cluster.fix(manifest.name if given is None else given):
            path = at if given is None else other_name
            found.append(manifest.problem(f"cannot name a cluster on {cloud}", fix, path=path))
        taken = set(manifest.groups)
        for name, group in manifest.groups.items():
            if (given := group.cloud_name) in (None, name):
                continue
            fix = "Another group has that name." if given in taken else self.pool.fix(str(given))
            taken.add(str(given))
            if fix:
                message = f"cannot name a pool on {cloud}"
                found.append(manifest.problem(message, fix, path=other_name, group=name))
        stems = {self._stem(name): name for name in manifest.groups}
        for name in manifest.groups:
            other = stems.get(name[:-_OF_SETTINGS]) or stems[self._stem(name)]
            if fix := self.pool.fix(name):
                message = f"cannot name a pool on {cloud}"
            elif other != name:
                message, fix = f"is too like {other} to tell their pools apart", "Rename one."
            else:
                continue
            found.append(manifest.problem(message, fix, path=at, group=name))
        return found

    def _stem(self, group: str) -> str:
        room = self.pool.longest - len(self.separator) - _OF_GROUP - _OF_SETTINGS
        return group[:room] + self.separator + _digest(group)[:_OF_GROUP]


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()
