"""An EBS volume's size and speed, with the limits of its type."""

from dataclasses import dataclass

# For each type: the fewest and the most IOPS, and the most for each GiB.
_IOPS = {"gp3": (3000, 80000, 500), "io1": (100, 64000, 50), "io2": (100, 256000, 1000)}


@dataclass(frozen=True)
class Disk:
    type: str
    size: int
    iops: int | None
    throughput: int | None

    def settings(self) -> dict[str, int]:
        """Return each setting that the type has, so that removing one from the spec resets it."""
        found = {"Iops": self.iops or _IOPS[self.type][0]} if self.type in _IOPS else {}
        return found | ({"Throughput": self.throughput or 125} if self.type == "gp3" else {})

    def faults(self) -> dict[str, str]:
        settings, given = self.settings(), {"Iops": self.iops, "Throughput": self.throughput}
        found = {
            key: f"cannot be set for a {self.type} volume"
            for key, value in given.items()
            if value and key not in settings
        }
        if self.iops and self.type in _IOPS:
            least, most, each = _IOPS[self.type]
            if not least <= self.iops <= (most := max(least, min(most, each * self.size))):
                found["Iops"] = f"must be from {least} to {most} for {self.size} GiB of {self.type}"
        if "Throughput" in settings and settings["Throughput"] * 4 > settings["Iops"]:
            found["Throughput"] = f"needs at least {settings['Throughput'] * 4} IOPS"
        return found
