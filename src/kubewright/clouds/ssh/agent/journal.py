"""Record what the host was like outside our own directories, so that a reset can put it back."""

from __future__ import annotations

import json
import shutil
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from kubewright.clouds.ssh.agent.layout import OWNED, SETTINGS, JsonRecord
from kubewright.files import write_atomically
from kubewright.node.commands import run

_FILE = Path(SETTINGS, "journal.json")
_ORIGINALS = Path(SETTINGS, "originals")
_SYSCTLS = Path("/proc/sys")


@dataclass(frozen=True)
class Journal(JsonRecord):
    links: list[str]
    chains: list[str]
    """Those of nftables, and their tables: FAMILY TABLE, or FAMILY TABLE CHAIN."""
    files: list[str] = field(default_factory=list)
    """What we write. If one was there before, a copy is in `_ORIGINALS`."""
    directories: list[str] = field(default_factory=list)
    """Those that were made for the files."""
    sysctls: dict[str, str] = field(default_factory=dict)
    disabled_units: list[str] = field(default_factory=list)

    @classmethod
    def load(cls) -> Journal:
        """Return the journal, which starts with the host's links and firewall as they are now."""
        if _FILE.exists():
            return cls.from_json(_FILE.read_bytes())
        return cls(link_names(), sorted(nftables_objects()))

    def save(self) -> None:
        write_atomically(_FILE, self.to_json().encode())

    def keep_only(self, paths: Collection[str]) -> None:
        """Note the paths that are about to be written, and put back those that no longer are."""
        outside = {path for path in paths if not any(map(Path(path).is_relative_to, OWNED))}
        for path in sorted(set(self.files) - outside):
            self._put_back(Path(path))
        for path in sorted(outside - set(self.files)):
            self._note(Path(path))
        self.save()

    def note_sysctls(self, names: Iterable[str]) -> None:
        for name in set(names) - self.sysctls.keys():
            with suppress(OSError):
                self.sysctls[name] = _sysctl(name).read_text()

    def note_disabled(self, units: Iterable[str]) -> None:
        for unit in set(units) - set(self.disabled_units):
            if run("systemctl", "is-enabled", "--", unit, tolerated=(1, 4)) == "enabled\n":
                self.disabled_units.append(unit)

    def undo(self) -> None:
        self.keep_only(())
        for directory in sorted(self.directories, reverse=True):
            # One that has got other files since stays.
            with suppress(OSError):
                Path(directory).rmdir()
        for name, value in self.sysctls.items():
            with suppress(OSError):
                _sysctl(name).write_text(value if value.strip() else "\n")
        run("systemctl", "daemon-reload")
        for unit in self.disabled_units:
            run("systemctl", "enable", "--now", "--no-block", "--", unit, tolerated=(1,))

    def _note(self, path: Path) -> None:
        if path.exists() or path.is_symlink():
            _original(path).parent.mkdir(parents=True, exist_ok=True)
            run("cp", "--archive", "--no-target-directory", str(path), str(_original(path)))
        self.directories.extend(str(each) for each in path.parents if not each.exists())
        self.files.append(str(path))

    def _put_back(self, path: Path) -> None:
        if (original := _original(path)).exists() or original.is_symlink():
            run("cp", "--archive", "--remove-destination", str(original), str(path))
        else:
            path.unlink(missing_ok=True)
        self.files.remove(str(path))
        # First, or a second try would take the restored file for one of ours.
        self.save()
        original.unlink(missing_ok=True)


def _original(path: Path) -> Path:
    return _ORIGINALS / path.relative_to("/")


def _sysctl(name: str) -> Path:
    return _SYSCTLS / (name if "/" in name else name.replace(".", "/"))


def link_names() -> list[str]:
    return [each["ifname"] for each in json.loads(run("ip", "-json", "link"))]


def nftables_objects() -> set[str]:
    if not shutil.which("nft"):
        return set()
    found = set()
    for kind in ("table", "chain"):
        for entry in json.loads(run("nft", "--json", "list", f"{kind}s"))["nftables"]:
            if each := entry.get(kind):
                found.add(" ".join(each[key] for key in ("family", "table", "name") if key in each))
    return found
