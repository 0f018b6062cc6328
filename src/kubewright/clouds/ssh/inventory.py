"""The state store's record of a cluster's hosts, which outlives their entries in the spec."""

from __future__ import annotations

import json
import threading
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, field

from kubewright.clouds.ssh.login import Login
from kubewright.errors import KubewrightError
from kubewright.store.blobs import Blobs

_FILE = "hosts.json"
# Only the holder of the cluster's lock writes, and it reads its own changes at once.
_READ_AGAIN_AFTER = 1.0
_writing = threading.Lock()


@dataclass(frozen=True)
class HostRecord:
    id: str
    """Random. It is on the host too, and tells the host from any other machine."""
    group: str
    control_plane: bool
    login: Login
    hostname: str
    """What the login's address stood for, if it is an alias."""
    private_address: str
    subnet: str
    pod_range: str
    architecture: str
    """As `uname -m` prints it."""
    old_glibc: bool
    digest: str = ""
    """That of its configuration. It is empty before the installation, and from the reset on."""


@dataclass
class Inventory:
    hosts: dict[str, HostRecord] = field(default_factory=dict)
    removed: dict[str, str] = field(default_factory=dict)
    """By id, the name of each host that has left without being reset."""


class InventoryFile:
    def __init__(self, blobs: Blobs, url: str) -> None:
        self._blobs, self._url = blobs, url
        self._last: tuple[float, Inventory] | None = None

    def read(self) -> Inventory:
        if not self._last or time.monotonic() - self._last[0] > _READ_AGAIN_AFTER:
            with _writing:
                self._last = time.monotonic(), self._load()
        return self._last[1]

    def edit(self, change: Callable[[Inventory], object]) -> Inventory:
        with _writing:
            change(inventory := self._load())
            self._blobs.write(_FILE, json.dumps(asdict(inventory), indent=1).encode())
            self._last = time.monotonic(), inventory
        return inventory

    def _load(self) -> Inventory:
        if not (blob := self._blobs.read(_FILE)):
            return Inventory()
        try:
            data = json.loads(blob.content)
            hosts = {
                name: HostRecord(**{**each, "login": Login(**each["login"])})
                for name, each in data["hosts"].items()
            }
            return Inventory(hosts, dict(data["removed"]))
        except (ValueError, KeyError, TypeError, AttributeError):
            raise KubewrightError(
                f"{self._url}/{_FILE} is damaged.",
                fix="Restore it from a backup of the state store.",
            ) from None
