"""Pack the agent as one archive: our own modules, and the list of what they run on.

The archive goes through the store. An instance fetches the listed Python and libraries from
conda-forge, so nothing in it comes from the operator's virtualenv or from the image.
"""

from __future__ import annotations

import hashlib
import io
import tarfile
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from kubewright.binaries.conda import channel_url

_PACKAGE = Path(__file__).parents[2]
_AGENT = _PACKAGE / "node/agent"
_LOCK = "runtime.lock"
_MODULES = """
    __init__.py clock.py errors.py files.py redaction.py tasks.py version.py applier/*.py
    graph/__init__.py graph/data_loss.py graph/plan.py kube/*.py node/*.py node/agent/*.py
    node/config/__init__.py node/config/machine.py node/etcd_manager/*.py node/init/*.py
    node/network_policy/*.py
    pki/__init__.py pki/certificates.py pki/encryption.py pki/keyring.py pki/user_secrets.py
    spec/__init__.py spec/yaml/__init__.py
    spec/yaml/hints.py spec/yaml/kubernetes.py spec/yaml/limits.py spec/yaml/origin.py
    spec/yaml/scalars.py store/__init__.py store/backups.py store/blobs.py
    store/cipher.py store/keys.py
"""


class RuntimePackage(NamedTuple):
    """A conda package, and where within it the archive of its files lies."""

    machine: str
    sha256: str
    offset: str
    length: str
    url: str


def packages_in(bundle: bytes) -> list[RuntimePackage]:
    """Return what a stored agent runs on, which may be older than this release's."""
    with tarfile.open(fileobj=io.BytesIO(bundle)) as archive:
        lock = archive.extractfile(_LOCK) or io.BytesIO()
        return [RuntimePackage(*line.decode().split()) for line in lock]


def runtime_packages() -> list[RuntimePackage]:
    lines = (_AGENT / _LOCK).read_text().splitlines()
    locked = (RuntimePackage(*line.split()) for line in lines if not line.startswith("#"))
    return [each._replace(url=channel_url() + each.url) for each in locked]


@dataclass(frozen=True)
class AgentBundle:
    """The agent, with one cloud's platform."""

    main_module: str
    """The module that `kubewright-agent` runs."""
    modules: str
    """The glob patterns of the cloud's own files, relative to the package."""

    @cached_property
    def content(self) -> bytes:
        """The same bytes from the same release. It is not compressed, since compressors differ."""
        result = io.BytesIO()
        with tarfile.open(fileobj=result, mode="w", format=tarfile.USTAR_FORMAT) as archive:
            for name, content in sorted(self._files()):
                member = tarfile.TarInfo(name)
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))
        return result.getvalue()

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.content).hexdigest()

    def _files(self) -> Iterator[tuple[str, bytes]]:
        for pattern in f"{_MODULES} {self.modules}".split():
            for path in _PACKAGE.glob(pattern):
                yield path.relative_to(_PACKAGE.parent).as_posix(), path.read_bytes()
        for script in _AGENT.glob("*.sh"):
            yield script.name, script.read_bytes()
        yield "main-module", self.main_module.encode()
        yield _LOCK, "".join(" ".join(each) + "\n" for each in runtime_packages()).encode()
