"""Remember, in the cluster, facts that outlast the spec or the objects that they are about."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from threading import Lock

from kubewright.applier.live_objects import STATE
from kubewright.kube.client import Client
from kubewright.services.rendering import RenderedService
from kubewright.spec.durations import parse_duration
from kubewright.spec.model.services import Service

# A field manager of its own, since the list of kinds is applied to the same ConfigMap.
_MANAGER = "kubewright-ledger"
_TIMEOUT = "timeout."


class Ledger:
    def __init__(self, client: Client) -> None:
        self._client, self._lock = client, Lock()
        stored = (client.get(client.path_of(STATE)) or {}).get("data", {})
        self._entries: dict[str, str] = {k: v for k, v in stored.items() if k != "kinds"}

    def get(self, name: str) -> str:
        return self._entries.get(name, "")

    def record(self, entries: dict[str, str]) -> None:
        with self._lock:
            self._store(self._entries | entries)

    def keep_only(self, prefix: str, names: Collection[str]) -> None:
        """Forget the entries with this prefix, except those that are named."""
        with self._lock:
            entries = self._entries.items()
            self._store({k: v for k, v in entries if not k.startswith(prefix) or k in names})

    def record_timeouts(self, services: Sequence[RenderedService]) -> None:
        self.record({_TIMEOUT + service.name: service.spec.timeout for service in services})

    def keep_timeouts(self, services: Collection[str]) -> None:
        self.keep_only(_TIMEOUT, {_TIMEOUT + name for name in services})

    def timeout_of(self, service: str) -> float:
        """Return the timeout with which the service was last applied, even if it is removed."""
        text = self.get(_TIMEOUT + service) or Service.empty().timeout
        return parse_duration(text).total_seconds()

    def _store(self, entries: dict[str, str]) -> None:
        if entries != self._entries:
            self._client.apply(STATE | {"data": entries}, manager=_MANAGER)
            self._entries = entries
