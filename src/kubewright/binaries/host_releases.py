"""Copy a newer release of a program than conda-forge has, from PATH or from apt's sources."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from kubewright.binaries.cache import cached
from kubewright.binaries.distribution import downloaded, on_path
from kubewright.errors import KubewrightError

_APT_LISTS = Path("/var/lib/apt/lists")
_VERSION = re.compile(r"\d+\.\d+\.\d+")
_LOADER = re.compile(rb"(/[\w.+-]+)+/ld-[\w.-]+")


@dataclass(frozen=True)
class HostRelease:
    name: str
    series: str
    """How every version starts that will do, such as `3.5.`."""
    binaries: tuple[str, ...]
    """The first one prints the version."""
    packages: tuple[tuple[str, ...], ...]
    """Sets of apt packages, each of which has them all. A set's first gives the version."""
    optional_binaries: tuple[str, ...] = ()

    def offered(self) -> str | None:
        """Return the version that the host can give, which is then in the cache.

        Whatever keeps it from being fetched or run only means that there is none.
        """
        with suppress(KubewrightError, OSError):
            return next(filter(None, map(self._copied, self._offers())), None)
        return None

    def directory(self, version: str) -> Path:
        """Return where the binaries of a pinned version are."""

        def fill(directory: Path) -> None:
            offers = (each for each in self._offers() if self._version(each) == version)
            if not (found := next(offers, None)):
                raise KubewrightError(
                    f"The cluster needs {self.name} {version}, which this machine does not have.",
                    fix=f"Put {', '.join(self.binaries)} of that version on PATH.",
                )
            _copy(found, directory)

        return cached(f"host/{self.name}-{version}", fill)

    def _copied(self, files: Mapping[str, Path]) -> str | None:
        if version := self._version(files):
            cached(f"host/{self.name}-{version}", lambda directory: _copy(files, directory))
        return version

    def _offers(self) -> Iterator[dict[str, Path]]:
        names = (*self.binaries, *self.optional_binaries)
        yield {name: path for name in names if (path := on_path(name))}
        candidates = _apt_candidates(self.name, [each[0] for each in self.packages])
        for packages in self.packages:
            if (candidate := candidates.get(packages[0], "")).startswith(self.series):
                root = downloaded(packages, candidate)
                yield {name: path for name in names for path in root.glob(f"usr/*bin/{name}")}

    def _version(self, files: Mapping[str, Path]) -> str | None:
        if not all(name in files for name in self.binaries):
            return None
        if not all(map(_runs_on_a_node, files.values())):
            return None
        said = subprocess.run([files[self.binaries[0]], "--version"], capture_output=True)
        found = _VERSION.search(said.stdout.decode(errors="replace"))
        return found[0] if found and found[0].startswith(self.series) else None


def _runs_on_a_node(file: Path) -> bool:
    """Return whether a copy would run with only the host's /usr: unlike a script, or Nix's."""
    with file.open("rb") as opened:
        head = opened.read(4096)
    loader = _LOADER.search(head)
    is_alone = file.resolve().name != "snap" and head.startswith(b"\x7fELF")
    return is_alone and (not loader or loader[0].startswith((b"/lib", b"/usr")))


def _copy(files: Mapping[str, Path], directory: Path) -> None:
    for name, file in files.items():
        shutil.copy(file, directory / name)


def _apt_candidates(name: str, packages: list[str]) -> dict[str, str]:
    """Return each package's upstream version, as of the last `apt-get update`."""
    if not (on_path("apt-cache") and _APT_LISTS.exists()):
        return {}

    def fill(directory: Path) -> None:
        command, plain = ["apt-cache", "policy", *packages], os.environ | {"LC_ALL": "C"}
        said = subprocess.run(command, capture_output=True, env=plain).stdout
        (directory / "policy").write_bytes(said)

    # Asking takes a second.
    policy = cached(f"apt/{name}-{_APT_LISTS.stat().st_mtime_ns}", fill) / "policy"
    listed = r"^(\S+):\n.*\n +Candidate: (?:\d+:)?(\d+\.\d+\.\d+)"
    return dict(re.findall(listed, policy.read_text(), re.MULTILINE))
