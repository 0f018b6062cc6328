"""The files in the state store that both operators and agents use. Their paths may not change."""

from __future__ import annotations

import json
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from kubewright.errors import KubewrightError, TemporaryError
from kubewright.node.config.machine import MachineConfig
from kubewright.store.blobs import Blobs
from kubewright.store.keys import StoreKey

SERVING_FILE = "control-plane.json"
KNOWN_SERVERS = Path("/var/lib/kubewright-api-servers.json")
"""A worker's own copy of the addresses in `SERVING_FILE`."""
OBJECTS_FILE, CHARTS_FILE = "add-ons/objects.json", "add-ons/charts.json"


@dataclass(frozen=True)
class ApiServers:
    """The control-plane machines whose API servers are ready, as the leading agent lists them."""

    addresses: dict[str, str] = field(default_factory=dict)
    """Each one's address, by its name."""
    deregistered: list[str] = field(default_factory=list)
    """Those that a roll is about to remove."""
    without_etcd: dict[str, str] = field(default_factory=dict)
    """The ready machines of the role APIServer, likewise. They admit no worker."""
    load_balancer: str = ""
    """The DNS name that their certificates must have. It is listed only beside such machines."""

    def to_json(self) -> bytes:
        content = {"serving": self.addresses, "withdrawn": sorted(self.deregistered)}
        if self.without_etcd:
            content |= {"withoutEtcd": self.without_etcd, "loadBalancer": self.load_balancer}
        return json.dumps(content, sort_keys=True).encode()

    def in_service(self, *, any_role: bool = False) -> list[str]:
        """Return the addresses to connect to: the control plane's, or those of any role.

        The last server stays in even if it is deregistered.
        """
        listed = self.addresses | (self.without_etcd if any_role else {})
        staying = [each for name, each in listed.items() if name not in self.deregistered]
        return staying or list(listed.values())


def config_file(digest: str) -> str:
    return f"nodes/{digest}.json"


def agent_file(digest: str) -> str:
    return f"agent/{digest}.tar"


def request_file(machine: str, name: str) -> str:
    return f"requests/{machine}/{name}"


def machine_config(store: Blobs, digest: str, key: StoreKey | None) -> MachineConfig:
    """Return a stored configuration or, without the key to an encrypted one, its outline."""
    path = config_file(digest)
    if blob := store.read(path):
        with suppress(ValueError, KeyError):
            if key:
                return MachineConfig.from_json(key.open_file(blob.content))
            return MachineConfig.from_json(json.dumps(json.loads(blob.content)["outline"]).encode())
    raise KubewrightError(
        f"The machine configuration {path} is missing from the store, or is damaged.",
        fix="Restore it from a backup of the store, or terminate the instances that run it.",
    )


def api_servers(store: Blobs) -> ApiServers:
    """Return the API servers that the control plane last listed."""
    blob = store.read(SERVING_FILE)
    try:
        listed = json.loads(blob.content) if blob else {}
    except ValueError:
        raise TemporaryError(
            f"The store's {SERVING_FILE} is damaged.",
            fix="A control plane that runs writes it again in seconds. "
            "If none does, remove it and apply again.",
        ) from None
    return ApiServers(
        listed.get("serving", {}),
        listed.get("withdrawn", []),
        listed.get("withoutEtcd", {}),
        listed.get("loadBalancer", ""),
    )


def create_api_servers(store: Blobs) -> None:
    """Create an empty list.

    A worker may not list the bucket, so a missing file would be "forbidden".
    """
    if not store.read(SERVING_FILE):
        store.create(SERVING_FILE, ApiServers().to_json())
