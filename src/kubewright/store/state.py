"""A state store: the clusters under one address."""

from __future__ import annotations

from kubewright.clock import Clock
from kubewright.spec.names import check_cluster_name
from kubewright.store import address
from kubewright.store.blobs import Blobs
from kubewright.store.cluster import ClusterStore, cluster_names
from kubewright.store.opening import open_blobs


class State:
    def __init__(self, url: str, blobs: Blobs, clock: Clock) -> None:
        self.url = url
        self._blobs = blobs
        self._clock = clock

    def names(self) -> list[str]:
        """Return every cluster in the store, whether Kubewright or kOps wrote it."""
        return cluster_names(self._blobs)

    def cluster(self, name: str) -> ClusterStore:
        check_cluster_name(name)
        return ClusterStore(self.url, name, self._blobs, self._clock)


def open_state(url: str | None = None, clock: Clock | None = None) -> State:
    """Open the store at `url`, else the one that the environment names, else the user's own."""
    url = address.choose(url)
    return State(url, open_blobs(url), clock or Clock())
