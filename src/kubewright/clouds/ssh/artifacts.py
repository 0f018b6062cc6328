"""Download what hosts run into the operator's cache, as plain tar archives."""

from __future__ import annotations

import hashlib
import io
import shutil
import tarfile
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from kubewright.binaries import image_archives, registry
from kubewright.binaries.cache import cached
from kubewright.clouds.cloud import Asset
from kubewright.clouds.ssh.agent.layout import RELEASES
from kubewright.errors import KubewrightError
from kubewright.events import Listener, step
from kubewright.node.agent import downloads
from kubewright.node.agent.downloads import ARCHITECTURES, Download, mirrored
from kubewright.node.config.machine import CNI_BIN, MachineConfig
from kubewright.node.host.bundle import RuntimePackage, packages_in

COMPLETE = ".complete"
"""The last member of a release's archive, since tar takes one that is cut between two for whole."""
_ARCHIVE = "archive.tar"
_BUILT_IN_PLUGINS = ("host-local", "loopback", "portmap", "ptp")
# Most of the files of the agent's Python, and none that it uses.
_UNUSED = """etc include info man share ssl lib/cmake lib/pkgconfig lib/*.a lib/libpython* bin/[!p]*
    lib/python3*/config-* lib/python3*/ensurepip lib/python3*/idlelib lib/python3*/pydoc_data
    lib/python3*/test lib/python3*/tkinter lib/python3*/turtledemo lib/python3*/unittest
    site-packages/botocore/data/[!s]*/ site-packages/botocore/data/s[!3]*/
    site-packages/botocore/data/s3?*/"""
# The paths that are built into this OpenSSL are those of the machine that compiled it.
_LAUNCHER = """\
#!/bin/sh
for SSL_CERT_FILE in /etc/ssl/certs/ca-certificates.crt /etc/pki/tls/certs/ca-bundle.crt; do
    [ ! -e $SSL_CERT_FILE ] || break
done
export SSL_CERT_FILE SSL_CERT_DIR=/etc/ssl/certs
export OPENSSL_CONF=/dev/null CRYPTOGRAPHY_OPENSSL_NO_LEGACY=1
export PATH="$PATH:/usr/local/sbin:/usr/sbin:/sbin"
exec {python}/python/bin/python3 -I -X utf8 {agent}/agent "$@"
"""
_OFFLINE = (
    "To work offline, run `kubewright fetch -f MANIFEST` first, while connected. "
    "Or set assets.fileRepository to a mirror."
)


@dataclass(frozen=True)
class Artifact:
    """A release, which a host unpacks, or an image's archive, which it keeps as it is."""

    name: str
    """It changes with the content."""
    write: Callable[[Path], None]
    assets: tuple[Asset, ...] = ()
    is_image: bool = False

    def archive(self, listener: Listener) -> Path:
        def fill(directory: Path) -> None:
            with step(listener, f"Fetching {self.name.rpartition('-')[0]}"):
                try:
                    self.write(directory / _ARCHIVE)
                except KubewrightError as error:
                    raise KubewrightError(error.message, fix=_OFFLINE) from None

        return cached(f"hosts/{self.name}", fill) / _ARCHIVE


def artifacts(
    config: MachineConfig, bundle: bytes, machine: str, *, old_glibc: bool
) -> Iterator[Artifact]:
    """Yield all that a host needs. `machine` is what `uname -m` prints there."""
    mirror, architecture = config.settings["fileRepository"], ARCHITECTURES[machine]
    packages = [each for each in packages_in(bundle) if each.machine == machine]
    python = _named("python", [each.sha256 for each in packages])
    urls = [each.url for each in packages]
    yield Artifact(python, _release(partial(_python, packages, mirror)), _assets(urls, mirror))
    agent = _named("agent", [config.versions["agentBundle"], python, _LAUNCHER])
    yield Artifact(agent, _release(partial(_agent, bundle, agent, python)))
    for item in downloads.downloads_for(
        config.versions, config.control_plane, architecture, old_glibc=old_glibc
    ):
        if item.directory == CNI_BIN and "podCIDR" in config.settings:
            item = replace(item, members=_BUILT_IN_PLUGINS)
        title = item.binary or ("cni-plugins" if item.directory == CNI_BIN else item.members[0])
        name = _named(title, [mirrored(item.url, mirror), item.members])
        fill = partial(_binaries, item, mirror)
        yield Artifact(name, _release(fill), _assets([item.url, item.checksums], mirror))
    for image in config.settings["images"]:
        title, _, tag = image.rpartition("/")[2].partition(":")
        source = f"{image} linux/{architecture}"
        url = f"{mirror.rstrip('/')}/images/{title}-{tag}-{architecture}.tar" if mirror else None
        write = (
            partial(_mirrored_image, url, image)
            if url
            else partial(registry.pull, image, architecture)
        )
        yield Artifact(
            _named(title, [source, url]), write, (Asset(source, url or source),), is_image=True
        )


def _named(title: str, inputs: object) -> str:
    return f"{title}-{hashlib.sha256(repr(inputs).encode()).hexdigest()[:12]}"


def _assets(urls: list[str], mirror: str | None) -> tuple[Asset, ...]:
    return tuple(Asset(url, mirrored(url, mirror)) for url in urls)


def _release(fill: Callable[[Path], None]) -> Callable[[Path], None]:
    def as_root(member: tarfile.TarInfo) -> tarfile.TarInfo:
        mode = 0o755 if member.isdir() or member.mode & 0o100 else 0o644
        member.uid, member.gid, member.uname, member.gname, member.mode = 0, 0, "", "", mode
        return member

    def write(archive: Path) -> None:
        with tempfile.TemporaryDirectory(dir=archive.parent) as scratch:
            fill(Path(scratch))
            with tarfile.open(archive, "w", format=tarfile.GNU_FORMAT) as tar:
                for each in sorted(Path(scratch).iterdir()):
                    tar.add(each, each.name, filter=as_root)
                image_archives.add_file(tar, COMPLETE, b"")

    return write


def _binaries(item: Download, mirror: str | None, directory: Path) -> None:
    target = directory / ("cni" if item.directory == CNI_BIN else "bin")
    with tempfile.TemporaryDirectory(dir=directory.parent) as scratch:
        downloads.install(replace(item, directory=str(target)), mirror, Path(scratch))


def _python(packages: list[RuntimePackage], mirror: str | None, directory: Path) -> None:
    from rattler.package_streaming import extract

    prefix = directory / "python"
    for package in packages:
        with tempfile.TemporaryDirectory(dir=directory.parent) as scratch:
            file = Path(scratch, package.url.rpartition("/")[2])
            with file.open("w+b") as content:
                downloads.download(url := mirrored(package.url, mirror), content)
                found = hashlib.file_digest(content, "sha256").hexdigest()
            if found != package.sha256:
                raise KubewrightError(f"{url} has the SHA-256 {found}, not {package.sha256}")
            extract(file, Path(scratch, "files"))
            shutil.rmtree(Path(scratch, "files/info"))
            shutil.copytree(Path(scratch, "files"), prefix, symlinks=True, dirs_exist_ok=True)
    for path in (path for pattern in _UNUSED.split() for path in list(prefix.glob(pattern))):
        shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink(
            missing_ok=True
        )
    # Packages of pure Python unpack into a site-packages of their own.
    for each in prefix.glob("lib/python3.*/site-packages"):
        (each / "kubewright.pth").write_text("../../../site-packages\n")


def _agent(bundle: bytes, name: str, python: str, directory: Path) -> None:
    with tarfile.open(fileobj=io.BytesIO(bundle)) as archive:
        for member in archive:
            (file := directory / "agent" / member.name).parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes((archive.extractfile(member) or io.BytesIO()).read())
    module = (directory / "agent/main-module").read_text()
    start = f'import runpy\n\nrunpy.run_module("{module}", run_name="__main__")\n'
    (directory / "agent/__main__.py").write_text(start)
    (launcher := directory / "bin/kubewright-agent").parent.mkdir()
    launcher.write_text(_LAUNCHER.format(python=f"{RELEASES}/{python}", agent=f"{RELEASES}/{name}"))
    launcher.chmod(0o755)


def _mirrored_image(url: str, image: str, archive: Path) -> None:
    with tempfile.TemporaryFile() as file:
        downloads.download(url, file)
        names = image_archives.normalize(file, url, archive)
    if image_archives.full_name(image) not in names:
        raise KubewrightError(f"{url} holds {', '.join(names)}, and not {image}.")
