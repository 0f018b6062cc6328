"""A directory on a host, with the interface of a state store's files."""

from __future__ import annotations

import shlex
from dataclasses import dataclass
from pathlib import PurePosixPath

from kubewright.clouds.ssh.hosts import SeenHost
from kubewright.store.blobs import Blob


@dataclass(frozen=True)
class HostBlobs:
    host: SeenHost
    root: str

    def read(self, path: str) -> Blob | None:
        file = self._quoted(path)
        found = self.host.run(f"if [ -f {file} ]; then echo; cat {file}; fi")
        return Blob(found[1:]) if found else None

    def write(self, path: str, content: bytes) -> None:
        self.host.run(writing(f"{self.root}/{path}", len(content)), content)

    def create(self, path: str, content: bytes) -> bool:
        return self.read(path) is None and self._written(path, content)

    def replace(self, path: str, content: bytes, seen: Blob) -> bool:
        return self.read(path) == seen and self._written(path, content)

    def remove(self, path: str) -> None:
        self.host.run(f"rm -f {self._quoted(path)}")

    def files(self, directory: str) -> list[str]:
        return self._find(directory, "-type f ! -name '.draft*'")

    def directories(self) -> list[str]:
        return self._find("", "-mindepth 1 -maxdepth 1 -type d")

    def _find(self, directory: str, tests: str) -> list[str]:
        top = self._quoted(directory)
        found = self.host.run(f"[ ! -d {top} ] || find {top} {tests}").decode().splitlines()
        return sorted(str(PurePosixPath(each).relative_to(self.root)) for each in found)

    def _written(self, path: str, content: bytes) -> bool:
        """Write with no condition, since only the holder of the cluster's lock does."""
        self.write(path, content)
        return True

    def _quoted(self, path: str) -> str:
        return shlex.quote(f"{self.root}/{path}")


def writing(path: str, size: int) -> str:
    """Return a script that makes its input the file at `path`, if all of it arrives."""
    directory = shlex.quote(str(PurePosixPath(path).parent))
    return (
        f"mkdir -p {directory}; umask 077; draft={directory}/.draft; cat >$draft\n"
        f'[ "$(wc -c <$draft)" = {size} ]; sync $draft; mv $draft {shlex.quote(path)}'
    )
