"""The machines that a cluster's directory holds, whether they run or not."""

from __future__ import annotations

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path

from kubewright.clouds.local.home import Home
from kubewright.clouds.local.isolation import remove_tree
from kubewright.files import write_atomically
from kubewright.node.config.machine import peer_host

_ENTRY = "machine.json"


@dataclass(frozen=True)
class Entry:
    """A machine's record. It is written last and removed first, so no machine exists by half."""

    group: str
    number: int
    # Decides the addresses. Unlike a number, it is used again.
    slot: int
    address: str
    pod_range: str
    zone: str
    digest: str
    etcd_member: str | None
    replaces: str | None
    keys: str = ""
    expires: float = 0

    @property
    def name(self) -> str:
        return f"{self.group}-{self.number}"


@dataclass(frozen=True)
class Inventory:
    home: Home

    def entries(self) -> list[Entry]:
        found = [_read(path) for path in self.home.machines.glob(f"*/{_ENTRY}")]
        return sorted(found, key=lambda entry: (entry.group, entry.number))

    def entry(self, name: str) -> Entry:
        return _read(self.home.machines / name / _ENTRY)

    def has(self, name: str) -> bool:
        return (self.home.machines / name / _ENTRY).exists()

    def disk_marker(self, entry: Entry) -> Path:
        """Return a file on the machine's etcd disk, whose absence shows that the disk was lost."""
        return self.home.disks / str(entry.etcd_member) / "attached"

    def inside(self, name: str, path: str = "/") -> Path:
        """Return the host's path to one of a machine's files."""
        return self.home.machines / name / "root" / path.lstrip("/")

    def next_number(self, group: str) -> int:
        """Return the number of a group's next machine.

        No name is used twice: a new machine must not inherit an old Node and its pods.
        """
        file = self.home.counters
        counters: dict[str, int] = json.loads(file.read_bytes()) if file.exists() else {}
        counters[group] = counters.get(group, 0) + 1
        write_atomically(file, json.dumps(counters).encode())
        return counters[group]

    def add(self, entry: Entry) -> None:
        content = json.dumps(asdict(entry)).encode()
        write_atomically(self.home.machines / entry.name / _ENTRY, content)

    def discard(self, name: str) -> None:
        (self.home.machines / name / _ENTRY).unlink(missing_ok=True)
        self.sweep()

    def sweep(self) -> None:
        for directory in self.home.machines.glob("*"):
            if not (directory / _ENTRY).exists():
                remove_tree(directory)

    def write_hosts(self) -> None:
        content = "".join(_host_lines(self.entries()))
        # In place and never empty, because running machines have this very file mounted.
        self.home.hosts.touch()
        with self.home.hosts.open("r+") as file:
            file.write(content)
            file.truncate()


def _read(path: Path) -> Entry:
    return Entry(**json.loads(path.read_bytes()))


def _host_lines(entries: Iterable[Entry]) -> Iterable[str]:
    yield "127.0.0.1 localhost\n"
    for entry in entries:
        peer = f" {peer_host(entry.etcd_member)}" if entry.etcd_member else ""
        yield f"{entry.address} {entry.name}{peer}\n"
