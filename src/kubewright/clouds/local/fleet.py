"""A local cluster's machines: directories that the supervisor turns into running namespaces."""

from __future__ import annotations

import itertools
import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO

from kubewright.binaries import image_archives
from kubewright.clouds.fleet import Fleet, Launch, Machine
from kubewright.clouds.local import addresses, machine_spec, python, renewal
from kubewright.clouds.local.control import Control, Stopped
from kubewright.clouds.local.inventory import Entry, Inventory
from kubewright.clouds.local.kept_binaries import refill_cache
from kubewright.clouds.local.machine_root import BACKUPS, root_filesystem_plan
from kubewright.clouds.local.shell import shell_command
from kubewright.errors import KubewrightError, TemporaryError
from kubewright.events import Listener, step
from kubewright.files import write_atomically
from kubewright.kube.client import Object
from kubewright.node.config import images
from kubewright.node.config.etcd import member_facts
from kubewright.node.config.machine import CONFIG, FACTS, STATUS, Facts, MachineConfig
from kubewright.node.credentials import credentials
from kubewright.node.init.builtin import BuiltinInit
from kubewright.node.init.interface import Failure
from kubewright.pki.keyring import Keyring
from kubewright.spec.manifest import Manifest


@dataclass(frozen=True)
class LocalFleet(Fleet):
    manifest: Manifest
    versions: Mapping[str, str]
    control: Control
    backups: Path
    listener: Listener
    control_plane_runs_pods: bool = False

    join_time = timedelta(seconds=30)

    @cached_property
    def configs(self) -> Mapping[str, MachineConfig]:
        return {
            group: machine_spec.machine_config(
                self.manifest,
                group,
                self.versions,
                control_plane_runs_pods=self.control_plane_runs_pods,
            )
            for group in self.manifest.groups
        }

    @property
    def _inventory(self) -> Inventory:
        return Inventory(self.control.home)

    @property
    def backups_url(self) -> str:
        return f"file://{self.backups}"

    def machine(self, name: str) -> Machine | None:
        if not self._inventory.has(name):
            return None
        return self._machine(self._inventory.entry(name), self._states())

    def machines(self) -> list[Machine]:
        states = self._states()
        return [self._machine(entry, states) for entry in self._inventory.entries()]

    def config_of(self, machine: Machine) -> MachineConfig:
        return self._config(machine.name)

    def launch(self, requests: Sequence[Launch], keyring: Keyring) -> list[str]:
        self._inventory.sweep()
        # All are made before any starts, so that etcd's members can find each other at once.
        names = [self._make(request, keyring) for request in requests]
        for name in names:
            self.start(name)
        return names

    def start(self, name: str) -> None:
        inventory, home, abilities = (
            self._inventory,
            self.control.home,
            self.control.request("status"),
        )
        entry, directory = inventory.entry(name), home.machines / name
        inventory.write_hosts()
        for shared in (home.images, home.volumes, home.shared):
            shared.mkdir(exist_ok=True)
        inventory.inside(name, STATUS).unlink(missing_ok=True)
        facts = {**self._facts(entry), **_host_facts(abilities)}
        inventory.inside(name, FACTS).write_text(json.dumps(facts))
        refill_cache(home)
        plan = root_filesystem_plan(
            home,
            name,
            entry.etcd_member,
            self.backups,
            self._config(name),
            abilities,
            self.listener,
        ) | {
            "name": name,
            "controlPlane": entry.etcd_member is not None,
            "root": str(inventory.inside(name).resolve()),
            "cgroup": [f"{cgroup}/{name}" for cgroup in abilities["cgroup"]],
        }
        (directory / "boot.json").write_text(json.dumps(plan))
        self.control.request(
            "start",
            name=name,
            address=entry.address,
            pod_range=entry.pod_range,
            control_plane=entry.etcd_member is not None,
            command=python.module_command("boot", str(directory / "boot.json")),
            environment=python.environment(),
            log=str(directory / "agent.log"),
        )

    def renew_certificates(self, name: str, keyring: Keyring, *, reboot: bool) -> None:
        entry = self._inventory.entry(name)
        if reboot:
            self.control.request("stop", name=name)
        renewed = self._give_credentials(entry, self._config(name), keyring)
        # Daemons pick up a new certificate as they run, but read their CAs only once.
        self._inventory.add(renewed if reboot else replace(renewed, keys=entry.keys))
        if reboot:
            self.start(name)

    def set_deregistered(self, name: str, deregistered: bool) -> None:
        with suppress(Stopped):
            self.control.request("withdraw", name=name, withdrawn=deregistered)

    def request(self, name: str, request: str, **arguments: str) -> Any:
        # Before its agent has reported, a machine may not have its own root directory yet.
        running = self._states().get(name, {}).get("booted")
        if not running or not self._inventory.inside(name, STATUS).exists():
            raise TemporaryError(f"machine {name} is not running")
        # A machine keeps the agent that it started with, so its own services say how to call that.
        (maintenance,) = (each for each in self._config(name).daemons if each.name == "etcd-upkeep")
        command = [*maintenance.command[:-1], "ask", request, json.dumps(arguments)]
        done = self.control.request("run", name=name, command=command)
        if done["code"]:
            raise TemporaryError(f"{name} answers: {''.join(done['output'].splitlines()[-1:])}")
        return json.loads(done["output"])

    def remove(self, name: str) -> None:
        if self.control.status():
            self.control.request("stop", name=name)
        self._inventory.discard(name)

    def failure(self, name: str) -> Failure | None:
        state = self._states().get(name, {})
        if state.get("exited"):
            return Failure("agent", self.log(name, "agent"))
        if state.get("booted"):
            init = BuiltinInit(self._inventory.inside(name))
            for daemon in init.crash_looping(self._config(name).daemons):
                return Failure(daemon, init.log(daemon))
        return None

    def log(self, name: str, daemon: str) -> str:
        if daemon != "agent":
            return BuiltinInit(self._inventory.inside(name)).log(daemon)
        file = self.control.home.machines / name / "agent.log"
        return file.read_text(errors="replace") if file.exists() else ""

    def resolves(self, node: Object, server: str, host: str) -> bool:
        name = node["metadata"]["name"]
        return bool(self.control.request("resolves", name=name, server=server, host=host))

    def load_image(self, archive: BinaryIO, title: str) -> list[str]:
        running, draft = self._running(), self.control.home.images / "draft"
        try:
            names = image_archives.normalize(archive, title, draft)
            for machine in running:
                self._import(machine, draft.name, title)
            # Only now, since an archive that containerd refuses would keep machines from starting.
            _keep(draft, names)
        finally:
            draft.unlink(missing_ok=True)
        return names

    def images(self) -> dict[str, list[str]]:
        found = {}
        for machine in self._running():
            done = self.control.request("run", name=machine, command=list(images.LIST))
            if done["code"]:
                raise TemporaryError(f"containerd on {machine} does not answer")
            found[machine] = images.listed_names(done["output"])
        return found

    def shell_command(self, name: str, command: Sequence[str], user: str | None) -> list[str]:
        if name not in self._running():
            raise KubewrightError(f"The machine {name} is stopped.", fix=Stopped().fix)
        return shell_command(self.control, name, command)

    def _running(self) -> list[str]:
        if not (running := [machine.name for machine in self.machines() if machine.booted]):
            raise Stopped
        return running

    def _import(self, machine: str, file: str, origin: str) -> None:
        with step(self.listener, f"Loading {origin} into {machine}"):
            command = [*images.IMPORT, f"{images.LOADED}/{file}"]
            done = self.control.request("run", name=machine, command=command)
            if done["code"]:
                reason = done["output"].strip()
                raise KubewrightError(f"containerd on {machine} refuses {origin}: {reason}")

    def _make(self, request: Launch, keyring: Keyring) -> str:
        inventory, cluster = self._inventory, self.manifest.cluster
        config, others = self.configs[request.group], inventory.entries()
        slot = next(n for n in itertools.count() if all(other.slot != n for other in others))
        staying = [
            o.zone for o in others if o.group == request.group and o.name != request.replaces
        ]
        entry = Entry(
            request.group,
            inventory.next_number(request.group),
            slot,
            addresses.machine_address(cluster, slot),
            addresses.pod_range(cluster, slot),
            min(machine_spec.zones(self.manifest, request.group), key=staying.count, default=""),
            config.digest,
            request.etcd_member,
            request.replaces,
        )
        write_atomically(inventory.inside(entry.name, CONFIG), config.to_json())
        if entry.etcd_member:
            inventory.disk_marker(entry).touch()
        inventory.add(self._give_credentials(entry, config, keyring))
        return entry.name

    def _give_credentials(self, entry: Entry, config: MachineConfig, keyring: Keyring) -> Entry:
        files = credentials(config, self._facts(entry), keyring, self.control.clock.now())
        renewal.keep_signers(self.control.home, keyring)
        return renewal.install(self._inventory, replace(entry, keys=keyring.stamp), files, config)

    def _facts(self, entry: Entry) -> Facts:
        etcd = member_facts(entry.etcd_member, f"file://{BACKUPS}") if entry.etcd_member else {}
        own = {"address": entry.address, "pod_range": entry.pod_range, "zone": entry.zone}
        return {"name": entry.name, **own, **etcd}

    def _states(self) -> dict[str, Any]:
        return dict(self.control.status().get("machines", {}))

    def _config(self, name: str) -> MachineConfig:
        return MachineConfig.from_json(self._inventory.inside(name, CONFIG).read_bytes())

    def _machine(self, entry: Entry, states: Mapping[str, Any]) -> Machine:
        state = states.get(entry.name, {})
        return Machine(
            entry.name,
            entry.group,
            entry.etcd_member is not None,
            entry.address,
            entry.digest,
            booted=datetime.fromtimestamp(state["booted"], UTC) if state.get("booted") else None,
            serving=state.get("serving", False),
            etcd_member=entry.etcd_member,
            replaces=entry.replaces,
            keys=entry.keys,
            expires=datetime.fromtimestamp(entry.expires, UTC),
            diskless=bool(entry.etcd_member) and not self._inventory.disk_marker(entry).exists(),
            deregistered=state.get("withdrawn", False),
            zone=entry.zone,
        )


def _host_facts(abilities: Mapping[str, Any]) -> Facts:
    """Return the host's abilities as facts.

    That way a host that gains a cgroup replaces no machine.
    """
    return {
        "cgroups": json.dumps(bool(abilities["cgroup"])),
        "no_cgroups": json.dumps(not abilities["cgroup"]),
        "snapshotter": "overlayfs" if abilities["overlay"] else "native",
    }


def _keep(draft: Path, names: Sequence[str]) -> None:
    kept = (each.name for each in draft.parent.glob("*.tar"))
    name, superseded = images.next_archive_name(kept, names)
    draft.rename(draft.with_name(name))
    for older in superseded:
        draft.with_name(older).unlink()
