"""Report to operators through annotations on this host's Node."""

from __future__ import annotations

import time
from contextlib import suppress

from kubewright.errors import TemporaryError
from kubewright.kube.client import ApiError
from kubewright.node.agent.host import Host

FAILING_DAEMONS = "kubewright/failing-daemons"
RESOLVES_DNS = "kubewright/resolves-dns"
# In case the Node was deleted and has registered again.
_REPEAT_AFTER = 300


class Annotation:
    def __init__(self, host: Host, key: str) -> None:
        self._host, self._key = host, key
        self._recorded: str | None = None
        self._recorded_at = 0.0

    def record(self, value: str) -> None:
        if value == self._recorded and time.monotonic() - self._recorded_at < _REPEAT_AFTER:
            return
        patch = {"metadata": {"annotations": {self._key: value}}}
        # A missing API or Node is reported by other checks, with its cause.
        with suppress(ApiError, TemporaryError):
            self._host.api("kubelet").patch(f"/api/v1/nodes/{self._host.name}", patch)
            self._recorded, self._recorded_at = value, time.monotonic()
