"""The provider's process."""

from __future__ import annotations

import os
import sys
import threading
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from kubewright.directories import cache_directory
from kubewright.provider.install import RELEASES
from kubewright.provider.protocol.memory import Answer, remembering
from kubewright.provider.protocol.server import serve, started_by_terraform
from kubewright.version import __version__

if TYPE_CHECKING:
    from kubewright.provider.protocol.service import Service


def serve_provider(name: str, version: str) -> int:
    """Serve the provider. `name` and `version` are those of the shim that Terraform ran."""
    if not started_by_terraform():
        sys.stderr.write("Terraform runs this command. Use `kubewright provider install`.\n")
        return 1
    if (name, version) not in RELEASES:
        # Terraform shows the first line that a plugin prints in place of its handshake.
        sys.stdout.write(
            f"This configuration is locked to the {name} provider {version}, but the kubewright "
            f"on PATH is {__version__}. Run `kubewright provider install` and "
            f"`terraform init -upgrade`, or install Kubewright {version}.\n"
        )
        return 1
    process = _Process(name, version)
    serve(process.answer, process.stopping, _directory() / "socket.pem")
    # Terraform waits for this process, which has nothing left that tidying up would save.
    os._exit(0)


def _directory() -> Path:
    return cache_directory() / "provider"


class _Process:
    """The provider's process, which imports no more than the calls that arrive need."""

    def __init__(self, name: str, version: str) -> None:
        self._name, self._version = name, version
        self.stopping = threading.Event()
        self._loading = threading.Lock()

    def answer(self, method: str, request: bytes) -> bytes | None:
        with self._loading:
            remembered = self._remembered
        return remembered(method, request)

    def _work_out(self, method: str, request: bytes) -> bytes | None:
        with self._loading:
            service = self._service
        return service.answer(method, request)

    @cached_property
    def _remembered(self) -> Answer:
        # The version alone would not tell two checkouts apart.
        package = Path(__file__).parents[1]
        sources = [file for part in ("provider", "spec") for file in (package / part).rglob("*.py")]
        times = [file.stat().st_ctime_ns for file in sorted(sources)]
        code = f"{self._name} {self._version} {__version__} {package} {times}"
        return remembering(self._work_out, _directory(), code)

    @cached_property
    def _service(self) -> Service:
        from kubewright.provider.protocol.service import Service

        if self._name == "kops":
            from kubewright.provider.kops.provider import Kops

            return Service(Kops(self._version), self.stopping)
        from kubewright.provider.kubewright import Kubewright

        return Service(Kubewright(), self.stopping)
