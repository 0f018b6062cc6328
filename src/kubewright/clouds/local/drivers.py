"""The local cloud's resources: the cluster's directory, etcd's disks and the network."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from kubewright.clouds.local import addresses, host
from kubewright.clouds.local.control import Control
from kubewright.clouds.local.home import Home
from kubewright.clouds.local.isolation import remove_tree
from kubewright.errors import KubewrightError
from kubewright.events import Listener, Notice
from kubewright.files import write_atomically
from kubewright.graph.plan import Action, Difference, Disruption
from kubewright.graph.resources import Attributes, Driver, Resource


@dataclass(frozen=True)
class Directory(Driver):
    kind = "Folder"
    name: str
    control: Control

    def observe(self) -> Mapping[str, Attributes]:
        path = self.control.home.path
        return {self.name: {"in": str(path.parent)}} if path.exists() else {}

    def create(self, resource: Resource) -> None:
        self.control.home.path.mkdir(0o700, parents=True, exist_ok=True)

    def delete(self, name: str) -> None:
        # A run that was killed can leave a supervisor that no Network stands for yet.
        self.control.stop()
        remove_tree(self.control.home.path)

    def disruption(self, action: Action, found: Sequence[Difference]) -> tuple[Disruption, str]:
        if action is Action.DELETE:
            return Disruption.DESTROYS_DATA, "destroys every volume and loaded image"
        return Disruption.NOTHING, ""


@dataclass(frozen=True)
class Disk(Driver):
    """Holds one member of etcd, and outlives the machines that use it."""

    kind = "Disk"
    needs = ("Folder",)
    home: Home

    def observe(self) -> Mapping[str, Attributes]:
        return {disk.name: {} for disk in self.home.disks.glob("*")}

    def create(self, resource: Resource) -> None:
        (self.home.disks / resource.name).mkdir(0o700, parents=True, exist_ok=True)

    def delete(self, name: str) -> None:
        remove_tree(self.home.disks / name)

    def disruption(self, action: Action, found: Sequence[Difference]) -> tuple[Disruption, str]:
        if action is Action.DELETE:
            return Disruption.DESTROYS_DATA, "destroys this member's copy of etcd's data"
        return Disruption.NOTHING, ""


@dataclass(frozen=True)
class Network(Driver):
    """The supervisor, its bridge and its ports on the host. Machines run only while it does."""

    kind = "Network"
    needs = ("Folder", "Disk")
    name: str
    control: Control
    settings: Callable[[], Mapping[str, Any]]
    listener: Listener

    def observe(self) -> Mapping[str, Attributes]:
        if status := self.control.status():
            opened = {"ports": status["ports"], "registryPort": status.get("registryPort")}
            return {self.name: {"running": True, **opened}}
        ports = addresses.saved_ports(self.control.home)
        return {} if ports is None else {self.name: {"running": False, "ports": ports}}

    def create(self, resource: Resource) -> None:
        ports = resource.attributes["ports"]
        write_atomically(self.control.home.ports, json.dumps(ports).encode())
        if not self.control.status():
            self.control.start(self.settings())
            status = self.control.status()
            self.listener(Notice(host.isolation_level(status["manyIds"], bool(status["cgroup"]))))
            if not status["egress"]:
                self.listener(Notice(host.NO_EGRESS, warning=True))
        if taken := self.control.request("publish", ports=ports):
            raise addresses.port_conflict(taken[0], ports)
        status, registry = self.control.status(), resource.attributes["registryPort"]
        if registry and "registryPort" not in status:
            raise KubewrightError(
                "The cluster was started by an earlier release, which has no local.registryPort.",
                fix="Run `kubewright stop cluster`, and then this command again.",
            )
        if registry != status.get("registryPort"):
            self.control.request("registry", port=registry)

    def delete(self, name: str) -> None:
        self.control.stop()
        self.control.home.ports.unlink(missing_ok=True)
