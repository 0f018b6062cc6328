"""Values that are known only after apply."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Unknown:
    """Known after apply. The fields hold what Terraform does know of it, to be handed back."""

    code: int = 0
    data: bytes = b"\0"


def is_known(value: object) -> bool:
    """Return whether there is nothing unknown at any depth."""
    if isinstance(value, dict):
        return all(map(is_known, value.values()))
    if isinstance(value, list):
        return all(map(is_known, value))
    return not isinstance(value, Unknown)
