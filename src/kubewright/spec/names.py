"""Rules for the names of clusters and groups, which become directories, hosts and nodes."""

import re
from collections.abc import Collection

from kubewright.errors import InvalidInput, Problem

# Short of DNS's 253, so that a file named after a cluster has room for a prefix or suffix.
MAX_CLUSTER_NAME = 200
# A node's name is also a label value, which holds 63 characters: this leaves room for "-99999".
MAX_GROUP_NAME = 57
MAX_HOST_NAME = 63

_DNS_LABEL = re.compile(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?")


def is_dns_name(name: str) -> bool:
    return len(name) <= 253 and all(_DNS_LABEL.fullmatch(part) for part in name.split("."))


def name_fault(name: str, limit: int) -> tuple[str, str] | None:
    """Return what is wrong with a name and how to fix it, or None for a good name."""
    if len(name) > limit:
        return f"the name has {len(name)} characters", f"Use at most {limit}."
    if is_dns_name(name):
        return None
    rule = (
        "Use lower-case letters, digits and dashes, with a letter or digit at each end. "
        "Dots may join such parts, of up to 63 characters each."
    )
    if "/" in name or "\\" in name or name in (".", ".."):
        return f"{name!r} is a path, not a name", rule
    return f"{name!r} is not a valid name", rule


def check_cluster_name(name: str) -> None:
    if fault := name_fault(name, MAX_CLUSTER_NAME):
        raise InvalidInput([Problem(*fault, kind="Cluster", path=("metadata", "name"))])


def valid_name(text: str, limit: int, taken: Collection[str] = ()) -> str:
    """Return `text` if it is a valid name, or else the nearest one that is, and is not taken."""
    if not name_fault(text, limit):
        return text
    stem = "-".join(re.findall("[a-z0-9]+", text.lower()))[: min(limit, 63) - 4].strip("-") or "x"
    choices = (stem, *(f"{stem}-{number}" for number in range(2, len(taken) + 3)))
    return next(each for each in choices if each not in taken)
