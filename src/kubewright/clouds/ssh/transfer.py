"""Send a host the releases and images that it lacks."""

from __future__ import annotations

import shlex
import tempfile
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from kubewright.clouds.ssh.agent.layout import RELEASES
from kubewright.clouds.ssh.artifacts import COMPLETE, Artifact
from kubewright.clouds.ssh.host_store import writing
from kubewright.clouds.ssh.hosts import RECENT, SeenHost
from kubewright.events import Listener, step
from kubewright.node.config.images import BUILT, IMPORT, IMPORTER, LOADED, PINNED

_LIST = f"ls -d {RELEASES}/* {BUILT}/*.tar {LOADED}/*.tar"
_UNPACK = "rm -rf {0}; mkdir -p {0}; tar -x -f - -C {0}; [ -e {0}/{1} ]"
_IMPORT_NEW = f"if systemctl is-active --quiet containerd; then systemctl restart {IMPORTER}; fi"


@dataclass(frozen=True)
class Holdings:
    """The paths of the releases and the archives of images that a host has."""

    paths: frozenset[str]

    @classmethod
    def of(cls, host: SeenHost) -> Holdings:
        listed = host.connection.query(_LIST, RECENT) if host.connection and host.is_ours else ""
        return cls(frozenset(listed.split()))

    def lacking(self, artifacts: Sequence[Artifact]) -> list[Artifact]:
        return [each for each in artifacts if _path(each) not in self.paths]

    def names_in(self, directory: str) -> set[str]:
        return {Path(each).name for each in self.paths if str(Path(each).parent) == directory}


def _path(artifact: Artifact) -> str:
    return f"{BUILT}/{artifact.name}.tar" if artifact.is_image else f"{RELEASES}/{artifact.name}"


def send(
    host: SeenHost, artifacts: Sequence[Artifact], keep: Collection[str], listener: Listener
) -> None:
    """Send what is missing, and remove the releases that are neither among them nor in `keep`."""
    holdings = Holdings.of(host)
    if not (archives := {each: each.archive(listener) for each in holdings.lacking(artifacts)}):
        return
    unused = holdings.names_in(RELEASES) - {*keep, *(each.name for each in artifacts)}
    size = sum(each.stat().st_size for each in archives.values())
    with step(listener, f"Sending {size / 1e6:.0f} MB to {host.name}"):
        if unused:
            host.run(shlex.join(["rm", "-rf", *(f"{RELEASES}/{each}" for each in unused)]))
        # One flush for all, before any counts as there.
        last = [f"sync --file-system {RELEASES}"]
        for artifact, archive in archives.items():
            if artifact.is_image:
                send_file(host, archive, _path(artifact))
            else:
                draft = f"{RELEASES}/.{artifact.name}"
                host.run(_UNPACK.format(draft, COMPLETE), archive)
                last.append(f"mv -T {draft} {_path(artifact)}")
        host.run("\n".join([*last, _IMPORT_NEW] if any(a.is_image for a in archives) else last))


def send_file(host: SeenHost, file: Path, path: str) -> None:
    host.run(writing(path, file.stat().st_size), file)


def share_loaded_images(source: SeenHost, targets: Sequence[SeenHost], listener: Listener) -> None:
    """Copy the archives of `load image` from a host that has them to those that do not."""
    assert source.connection
    for name in sorted(Holdings.of(source).names_in(LOADED)):
        lacking = [each for each in targets if name not in Holdings.of(each).names_in(LOADED)]
        if not lacking:
            continue
        with (
            step(listener, f"Copying loaded images from {source.name}"),
            tempfile.NamedTemporaryFile() as file,
        ):
            source.connection.download(f"{LOADED}/{name}", file)
            for host in lacking:
                send_file(host, Path(file.name), f"{LOADED}/{name}")


def load_image(host: SeenHost, archive: Path, name: str, superseded: Collection[str]) -> None:
    """Import an archive, and keep it for the hosts that are added later."""
    send_file(host, archive, draft := f"{LOADED}/.new")
    old = (f"{LOADED}{suffix}/{each}" for each in superseded for suffix in ("", ".done"))
    # Kept only once it is imported, since one that containerd refuses would hold up every boot.
    host.run(
        f"trap 'rm -f {draft}' EXIT; {shlex.join([*IMPORT, PINNED, draft])}\n"
        f"mkdir -p {LOADED}.done; touch {LOADED}.done/{name}; mv {draft} {LOADED}/{name}\n"
        f"rm -f {' '.join(old)}"
    )
