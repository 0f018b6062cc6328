"""Turn `--control-plane-hosts` and `--node-hosts` into the hosts of instance groups."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from kubewright.errors import KubewrightError
from kubewright.spec.names import MAX_HOST_NAME, valid_name

_HOST = re.compile(r"(?:(?P<user>.+)@)?(?:\[(?P<ipv6>.+)\]|(?P<address>[^:]+))(?::(?P<port>\d+))?")


def hosts_by_group(words: Mapping[str, Sequence[str]]) -> dict[str, dict[str, Any]]:
    """Return each group's `hosts`, from words like ops@web-1.example.com:2222.

    A host's name is the first part of its address, or all of it where two would be alike.
    """
    entries = [(group, _entry(word)) for group, listed in words.items() for word in listed]
    counts = Counter(_short_name(entry) for _, entry in entries)
    addresses = Counter(entry["address"] for _, entry in entries)
    found: dict[str, dict[str, Any]] = {group: {} for group in words}
    taken: set[str] = set()
    for group, entry in entries:
        name = _short_name(entry)
        if counts[name] > 1:
            port = entry.get("port", "") if addresses[entry["address"]] > 1 else ""
            name = f"{entry['address']}-{port}".replace(".", "-")
        name = valid_name(name.lower(), MAX_HOST_NAME, taken)
        taken.add(name)
        found[group][name] = entry
    return found


def _entry(word: str) -> dict[str, Any]:
    if not (match := _HOST.fullmatch(word)):
        fix = "Write it like web-1.example.com, ops@10.0.0.7:2222 or [2001:db8::7]."
        raise KubewrightError(f"{word!r} is not [USER@]HOST[:PORT].", fix=fix)
    given = {"user": match["user"], "port": match["port"] and int(match["port"])}
    address = match["ipv6"] or match["address"]
    return {"address": address} | {key: value for key, value in given.items() if value is not None}


def _short_name(entry: Mapping[str, Any]) -> str:
    address = str(entry["address"]).lower()
    return (
        address.replace(".", "-") if re.fullmatch(r"[\d.]+", address) else address.partition(".")[0]
    )
