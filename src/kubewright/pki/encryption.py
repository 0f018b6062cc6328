"""Merge the user's EncryptionConfiguration with the cluster's own key, so that no data is lost.

Whatever was ever written to etcd must stay readable: under the cluster's own key, under a key of an
earlier configuration, or in the clear.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

Entry = dict[str, Any]
"""An item of `resources`: the names of resources, and their providers. The first one encrypts."""

API_VERSION, KIND = "apiserver.config.k8s.io/v1", "EncryptionConfiguration"
KEYED_PROVIDERS = ("aescbc", "aesgcm", "secretbox")
_IDENTITY: dict[str, Any] = {"identity": {}}


def merged(
    own_provider: dict[str, Any], current: Sequence[Entry], ever: Sequence[Entry], *, in_use: bool
) -> list[Entry]:
    """Return the entries for the API server. `ever` has those of every stored configuration.

    Unless `in_use`, the providers of `current` only decrypt.
    """
    if not ever:
        return [{"resources": ["secrets"], "providers": [own_provider]}]
    # A KMS plugin that has left the configuration may have left the machine too.
    earlier = [p for entry in ever for p in entry["providers"] if p.keys() & set(KEYED_PROVIDERS)]
    readers = [own_provider, *earlier, _IDENTITY]
    first = [] if in_use else [own_provider]
    entries = [
        entry | {"providers": _distinct([*first, *entry["providers"], *readers])}
        for entry in current
    ]
    covered = [name for entry in current for name in entry["resources"]]
    wanted = {"secrets", *(name for entry in ever for name in entry["resources"])}
    # The API server refuses a name that comes after a wildcard which covers it.
    for name in sorted(wanted, key=lambda name: (name.count("*"), name)):
        if not any(covers(each, name) for each in covered):
            entries.append({"resources": [name], "providers": _distinct(readers)})
    return entries


def covers(pattern: str, name: str) -> bool:
    group = name.partition(".")[2]
    return pattern in (name, "*.*") or (pattern == f"*.{group}" and name != "*.*")


def _distinct(providers: Iterable[dict[str, Any]]) -> list[dict[str, Any]]:
    found: list[dict[str, Any]] = []
    for provider in providers:
        if provider not in found:
            found.append(provider)
    return found
