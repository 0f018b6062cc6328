"""A state store: the clusters under one address."""

from __future__ import annotations

from kubewright.clock import Clock
from kubewright.spec.names import check_cluster_name
from kubewright.store import address
from kubewright.store.blobs import Blobs
from kubewright.store.cluster import ClusterStore, cluster_names
from kubewright.store.keys import STORE_KEY, StoreKey
from kubewright.store.opening import open_blobs
from kubewright.store.wrapping import unwrap


class State:
    def __init__(
        self, url: str, blobs: Blobs, clock: Clock, *, withholds_keys: bool = False
    ) -> None:
        self.url = url
        self._blobs = blobs
        self._clock = clock
        self._withholds_keys = withholds_keys
        # Kept, because unwrapping a key takes a call to KMS or a run of sops.
        self._keys: dict[str, StoreKey] = {}

    def without_keys(self) -> State:
        return State(self.url, self._blobs, self._clock, withholds_keys=True)

    def names(self) -> list[str]:
        """Return every cluster in the store, whether Kubewright or kOps wrote it."""
        return cluster_names(self._blobs)

    def cluster(self, name: str) -> ClusterStore:
        check_cluster_name(name)
        path, url = f"{name}/{STORE_KEY}", f"{self.url}/{name}"
        key = StoreKey(self._blobs, path, url, unwrap, is_withheld=self._withholds_keys)
        key = self._keys.setdefault(name, key)
        return ClusterStore(self.url, name, self._blobs, self._clock, key)


def open_state(url: str | None = None, clock: Clock | None = None) -> State:
    """Open the store at `url`, else the one that the environment names, else the user's own."""
    url = address.choose(url)
    return State(url, open_blobs(url), clock or Clock())
