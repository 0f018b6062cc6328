"""The host that the agent runs on, with its ways to the state store and to the API."""

from __future__ import annotations

from functools import cached_property
from pathlib import Path

from kubewright.errors import TemporaryError
from kubewright.kube.client import Client, tls_context
from kubewright.node.agent import store_layout
from kubewright.node.agent.platform import HostInfo, HostPlatform, UnwrapsKeys, boot_settings
from kubewright.node.config.machine import API_PORT, PKI, MachineConfig
from kubewright.store.keys import STORE_KEY, StoreKey


class Host:
    def __init__(self, platform: HostPlatform) -> None:
        boot = boot_settings()
        self.platform, self.store_url = platform, boot["store"]
        self.config_digest = boot.get("config")
        """Only a control-plane machine is told its own."""
        self.store = platform.open_store(self.store_url)
        unwrap = platform.unwrap_key if isinstance(platform, UnwrapsKeys) else None
        self.store_key = StoreKey(self.store, STORE_KEY, self.store_url, unwrap)
        self._configs: dict[str, MachineConfig] = {}

    @cached_property
    def info(self) -> HostInfo:
        return self.platform.this_host()

    @property
    def name(self) -> str:
        return self.info.name

    def stored(self, path: str) -> bytes:
        if not (blob := self.store.read(path)):
            raise TemporaryError(f"{self.store_url}/{path} does not exist yet")
        return blob.content

    def stored_config(self, digest: str) -> MachineConfig:
        if digest not in self._configs:
            self._configs[digest] = store_layout.machine_config(self.store, digest, self.store_key)
        return self._configs[digest]

    def api(self, user: str = "agent") -> Client:
        """Return a new client, since the certificate may be new.

        A worker has only the user `kubelet`.
        """
        parts = (Path(PKI, name).read_text() for name in ("ca.crt", f"{user}.crt", f"{user}.key"))
        return Client(f"https://127.0.0.1:{API_PORT}", tls_context(*parts))
