"""The toy cloud's resources, each of which is a file."""

import json
from dataclasses import dataclass
from pathlib import Path

from kubewright.clouds.fleet import Launch
from kubewright.graph.resources import Driver

from .fleet import ToyFleet


@dataclass(frozen=True)
class _Files(Driver):
    directory: Path

    def observe(self):
        files = self.directory.glob(f"*.{self.kind}")
        return {file.stem: json.loads(file.read_text()) for file in files}

    def create(self, resource):
        self.directory.mkdir(parents=True, exist_ok=True)
        self._file(resource.name).write_text(json.dumps(resource.attributes))

    def delete(self, name):
        self._file(name).unlink(missing_ok=True)

    def _file(self, name):
        return self.directory / f"{name}.{self.kind}"


class Disks(_Files):
    kind = "Disk"


@dataclass(frozen=True)
class Groups(_Files):
    """A group launches its own machines, and takes them with it."""

    kind, needs = "Group", ("Disk",)
    fleet: ToyFleet

    def create(self, resource):
        super().create(resource)
        slots = resource.attributes["members"] or [None] * resource.attributes["size"]
        missing = slots[len(self._machines(resource.name)) :]
        self.fleet.launch([Launch(resource.name, member) for member in missing], None)

    def delete(self, name):
        for machine in self._machines(name):
            self.fleet.remove(machine.name)
        super().delete(name)

    def _machines(self, group):
        return [each for each in self.fleet.machines() if each.group == group]
