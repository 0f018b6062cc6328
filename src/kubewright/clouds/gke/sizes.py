"""Convert a group's total size into GKE's count for each zone.

A size is rounded up to a multiple of the number of zones, or down if that would pass maxSize. If
rounding down leaves too few, single zones are resized. In a cluster without the safe defaults, a
pool that shrinks is rounded up all the same: the autoscaler, whose bounds are totals, may then
remove the surplus, which is no difference.
"""

from __future__ import annotations

from kubewright.clouds.managed.model import Settings

_ZONES_OF_A_REGION = 3


def region_of(location: str) -> str:
    return "-".join(location.split("-")[:2])


def usual_zones(location: str) -> int:
    """Return the number of zones that a new cluster spreads over."""
    return _ZONES_OF_A_REGION if region_of(location) == location else 1


def zones_of(settings: Settings, otherwise: int) -> int:
    return len(settings.get("zones", ())) or otherwise


def per_zone(size: int, settings: Settings, zones: int) -> int:
    down, up = size // zones, -(-size // zones)
    fits_only_down = up * zones > settings["maxSize"] and down * zones >= settings["minSize"]
    return down if fits_only_down and down else up


def at_first(size: int, settings: Settings, zones: int) -> int:
    """Return the count that a new pool starts with, which never passes maxSize."""
    return int(min(per_zone(size, settings, zones), settings["maxSize"] // zones))


def without_surplus(size: int, settings: Settings, zones: int) -> int:
    most: int = settings["maxSize"]
    return most if most < size <= per_zone(most, settings, zones) * zones else size


def needs_autoscaler(settings: Settings, zones: int) -> bool:
    """Return whether the pool needs the autoscaler, which alone can hold an uneven total."""
    return bool(settings["minSize"] < settings["maxSize"] or settings["maxSize"] % zones)
