"""Get an instance in a warm pool ready, without joining it: its packages, binaries and images."""

from __future__ import annotations

import time
import tomllib
from pathlib import Path

from kubewright.errors import KubewrightError, TemporaryError
from kubewright.node.agent import downloads, packages
from kubewright.node.agent.console import error_text, log, retry_forever
from kubewright.node.agent.hooks import pull
from kubewright.node.agent.host import Host
from kubewright.node.agent.images import image_reference
from kubewright.node.agent.join_client import warming_plan
from kubewright.node.commands import run
from kubewright.node.config.machine import BIN, Facts, MachineConfig
from kubewright.node.init.files import install_files
from kubewright.node.init.systemd import Systemd


def wait_until_in_service(host: Host, facts: Facts) -> None:
    """Return once the host is to join. Most often its cloud stops it first, and it boots again."""
    platform = host.platform

    def is_warming() -> bool:
        return retry_forever("read its lifecycle state", platform.is_in_warm_pool)

    if is_warming():
        config, images = retry_forever("get its configuration", lambda: warming_plan(host))
        install_software(config)
        retry_forever("start containerd", lambda: _start_containerd(config, facts))
        _pull_all([*_sandbox_image(), *config.settings.get("warmImages", ()), *images])
        run("systemctl", "stop", "containerd")
        run("sync")
        log("is warm, and waits to enter service")
        retry_forever("end its launch", platform.finish_launch)
        while is_warming():
            time.sleep(10)
    retry_forever("end its launch", platform.finish_launch)


def install_software(config: MachineConfig) -> None:
    commands, desired = config.settings["commands"], config.settings["packages"]
    retry_forever("install its packages", lambda: packages.install_packages(commands, desired))
    retry_forever("fetch its binaries", lambda: downloads.install_binaries(config))


def _start_containerd(config: MachineConfig, facts: Facts) -> None:
    """Start it after our own hooks, which mount its disk and install drivers. The user's wait."""
    install_files(config, facts, Path("/"))
    own = [name for name in config.settings["hooks"] if name.startswith("kubewright-")]
    Systemd(own).start([each for each in config.daemons if each.name == "containerd"], facts)
    if run("systemctl", "show", "--value", "--property=ActiveState", "containerd") != "active\n":
        raise TemporaryError("it is not active yet")


def _sandbox_image() -> list[str]:
    settings = tomllib.loads(run(f"{BIN}/containerd", "config", "dump"))
    pinned = settings["plugins"]["io.containerd.cri.v1.images"].get("pinned_images", {})
    return list(pinned.values())


def _pull_all(images: list[str]) -> None:
    """Pull what can be pulled. The kubelet gets the rest later, with the logins that it has."""
    for image in dict.fromkeys(map(image_reference, images)):
        try:
            pull(image)
        except KubewrightError as error:
            log(f"leaves {image} to the kubelet: {error_text(error)}")
