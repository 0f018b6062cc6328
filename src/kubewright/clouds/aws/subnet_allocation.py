"""Allocate CIDRs to the subnets that were given none, by kOps' rule."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from ipaddress import IPv4Network

from kubewright.spec.model.cluster import Subnet

_SMALLEST = 28


def allocate_cidrs(whole: str, subnets: Sequence[Subnet], taken: Iterable[str]) -> dict[str, str]:
    """Return a CIDR for each subnet by its name, or nothing if they do not all fit.

    One that has only IPv6 gets none, but counts when the slices are sized.
    """
    outer, used = IPv4Network(whole), list(map(IPv4Network, taken))
    waiting = sorted(subnets, key=lambda subnet: subnet.zone or "")
    small = [each for each in waiting if each.type == "Utility"]
    large = [each for each in waiting if each.type != "Utility"]
    first = outer.prefixlen + (len(large) + bool(small) - 1).bit_length()
    large = [each for each in large if each.has_ipv4]
    # Where what exists leaves too few free slices, smaller ones may still fit.
    for length in range(first, _SMALLEST + 1):
        free = (s for s in outer.subnets(new_prefix=length) if not any(map(s.overlaps, used)))
        shared = next(free, None) if small else None
        finer = length + max(3, (len(small) - 1).bit_length())
        eighths = shared.subnets(new_prefix=finer) if shared and finer <= _SMALLEST else ()
        pairs = [*zip(small, eighths, strict=False), *zip(large, free, strict=False)]
        if len(pairs) == len(small) + len(large):
            return {subnet.name: str(network) for subnet, network in pairs}
    return {}
