"""Resize a node pool, through GKE or, for single zones, through its instance groups."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from kubewright.clouds.gke import convert, sizes
from kubewright.clouds.gke.api import Api
from kubewright.clouds.managed.model import LivePool, Operation, Settings, in_turn


@dataclass(frozen=True)
class Resizer:
    api: Api
    start: Callable[..., Operation]
    """Starts one of GKE's operations."""
    pool: LivePool
    name: str
    """The pool's resource name."""
    is_exact: bool
    """Whether a pool that shrinks must end within its maxSize."""

    def scale(self, changes: Settings) -> Operation:
        """Resize a pool. The bounds go first, so that the autoscaler does not undo the new size."""
        pool = self.pool
        new, zones = pool.settings | changes, len(pool.raw.locations)
        autoscaled = pool.raw.autoscaling.enabled or sizes.needs_autoscaler(new, zones)
        # Without a size, only the autoscaler can bring it within new bounds.
        autoscaled = autoscaled or "size" not in changes
        if autoscaled and changes.keys() & {"minSize", "maxSize"}:
            if not new["maxSize"] and pool.settings["minSize"]:
                # Turned off at once, it might read just as it did, which counts as a failure.
                new["maxSize"] = pool.settings["maxSize"]
            scaling = convert.autoscaling(new["minSize"], new["maxSize"], pool.raw)
            return self.start("set_node_pool_autoscaling", name=self.name, autoscaling=scaling)
        count = sizes.per_zone(changes["size"], new, zones)
        grows = changes["size"] > (pool.size or 0)
        if count * zones > new["maxSize"] and (grows or self.is_exact):
            # The same count in every zone would pass maxSize, so one zone changes at a time.
            groups = sorted(zip(pool.zone_sizes, pool.raw.instance_group_urls, strict=True))
            size, url = groups[0 if grows else -1]
            asked = str(size + 1 if grows else size - 1)
            return self.api.start_compute("POST", f"{compute_path(url)}/resize", size=asked)
        return self.start("set_node_pool_size", name=self.name, node_count=count)

    def shrink(self, changes: Settings, drained: Sequence[str]) -> Operation:
        """Delete the drained instances, after setting the new bounds."""
        starts: list[Callable[[], Operation]] = (
            [partial(self.scale, bounds)] if (bounds := _bounds(changes)) else []
        )
        for group in map(compute_path, self.pool.raw.instance_group_urls):
            zone = group.split("/")[3]
            names = (each.rpartition("/")[2] for each in drained if f"/{zone}/" in each)
            if instances := [f"zones/{zone}/instances/{name}" for name in names]:
                body = {"instances": instances, "skipInstancesOnValidationError": True}
                starts.append(
                    partial(self.api.start_compute, "POST", f"{group}/deleteInstances", body)
                )
        return in_turn(*starts) if starts else self.scale(changes)


def _bounds(changes: Settings) -> Settings:
    return {path: changes[path] for path in ("minSize", "maxSize") if path in changes}


def compute_path(url: str) -> str:
    return url[url.index("projects/") :]
