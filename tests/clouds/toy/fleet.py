"""The toy cloud's machines. Each is a file, and runs nothing."""

import json
import time
from datetime import UTC, datetime, timedelta
from functools import cached_property

from kubewright.clouds.fleet import Fleet, Machine
from kubewright.errors import TemporaryError
from kubewright.files import write_atomically
from kubewright.node.config.machine import MachineConfig
from kubewright.node.config.parts import Parts
from kubewright.node.host.machine_config import host_config, host_settings


class ToyFleet(Fleet):
    join_time = timedelta(minutes=1)
    backups_url = ""

    def __init__(self, manifest, versions, directory, backups_url):
        self._manifest, self._versions, self._directory = manifest, versions, directory
        self.backups_url = backups_url

    @cached_property
    def configs(self):
        spec = self._manifest.cluster
        return {
            name: host_config(
                self._manifest, name, host_settings(spec, group, self._versions), Parts()
            )
            for name, group in self._manifest.groups.items()
        }

    def machines(self):
        # Groups are deleted side by side, so a machine can go while they are listed.
        found = (self.machine(file.stem) for file in sorted(self._directory.glob("*.machine")))
        return list(filter(None, found))

    def machine(self, name):
        try:
            entry = self._read(name)
        except FileNotFoundError:
            return None
        return Machine(
            name,
            entry["group"],
            control_plane=bool(entry["etcd_member"]),
            address="192.0.2.1",
            digest=MachineConfig.from_json(entry["config"].encode()).digest,
            booted=datetime.fromtimestamp(entry["booted"], UTC),
            serving=bool(entry["etcd_member"]),
            etcd_member=entry["etcd_member"],
            replaces=entry["replaces"],
            deregistered=entry.get("deregistered", False),
        )

    def config_of(self, machine):
        return MachineConfig.from_json(self._read(machine.name)["config"].encode())

    def launch(self, requests, keyring):
        names = []
        for request in requests:
            names.append(name := f"{request.group}-{time.time_ns()}")
            config = self.configs[request.group].to_json().decode()
            self._write(name, vars(request) | {"config": config, "booted": time.time()})
        return names

    def start(self, name):
        """A toy machine never stops."""

    def set_deregistered(self, name, deregistered):
        self._write(name, self._read(name) | {"deregistered": deregistered})

    def remove(self, name):
        self._file(name).unlink(missing_ok=True)

    def request(self, name, request, **arguments):
        if request != "members" or not self.machine(name):
            raise TemporaryError(f"{name} does not answer")
        members = [each.etcd_member for each in self.machines() if each.etcd_member]
        listed = [
            {"name": member, "learner": False, "healthy": True, "leader": member == members[0]}
            for member in members
        ]
        return {"main": listed}

    def renew_certificates(self, name, keyring, *, reboot):
        """A toy machine has none."""

    def failure(self, name):
        return None

    def log(self, name, daemon):
        return ""

    def resolves(self, node, server, host):
        return None

    def _file(self, name):
        return self._directory / f"{name}.machine"

    def _read(self, name):
        return json.loads(self._file(name).read_text())

    def _write(self, name, entry):
        write_atomically(self._file(name), json.dumps(entry).encode())
