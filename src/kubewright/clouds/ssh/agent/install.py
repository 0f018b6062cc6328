"""Carry out what an operator has pushed. Each verb reads all of its JSON input first."""

from __future__ import annotations

import json
import os
import shutil
import sys
from pathlib import Path
from typing import Any

from kubewright.clouds.ssh.agent import daemons, host_files, network
from kubewright.clouds.ssh.agent.journal import Journal
from kubewright.clouds.ssh.agent.layout import BOOTED, INSTALLED, RELEASES, Installed
from kubewright.files import write_atomically
from kubewright.node.agent.hooks import HOOKS_PASSED
from kubewright.node.agent.store_layout import KNOWN_SERVERS
from kubewright.node.agent.system import ACTIVATED
from kubewright.node.commands import run
from kubewright.node.config.machine import BIN, BOOT, CNI_BIN, CONFIG, MachineConfig
from kubewright.node.init.systemd import UNITS

_WRITTEN_AT_BOOT = (
    f"{UNITS}/{BOOT}.service",
    f"{UNITS}/multi-user.target.wants/{BOOT}.service",
    "/usr/bin/ctr",
    # By the kubelet, for its graceful shutdown.
    "/etc/systemd/logind.conf.d/99-kubelet.conf",
    str(KNOWN_SERVERS),
)
_SET_BY_KUBE_PROXY = ("net.ipv4.conf.all.route_localnet", "net.netfilter.nf_conntrack_max")


def switch() -> None:
    """Stop the daemons, put another configuration in place, and have the agent boot from it."""
    given = json.load(sys.stdin)
    new, old = MachineConfig.from_json(given["config"].encode()), host_files.config()
    installed, journal = Installed.from_json(given["installed"]), Journal.load()
    if old:
        daemons.stop(old, containers=given["restartsContainers"])
        for path in {each.path for each in old.files} - {each.path for each in new.files}:
            if path not in journal.files:
                Path(path).unlink(missing_ok=True)
    journal.note_sysctls([*_sysctl_names(new), *_SET_BY_KUBE_PROXY])
    journal.note_disabled(new.settings["disabledUnits"])
    units = (f"{UNITS}/{each}" for each in daemons.units(new))
    journal.keep_only({*(each.path for each in new.files), *units, *_WRITTEN_AT_BOOT})
    _link_binaries(installed.releases)
    for path in given["obsolete"]:
        Path(path).unlink(missing_ok=True)
    _write(given["files"])
    for marker in (ACTIVATED, HOOKS_PASSED):
        marker.unlink(missing_ok=True)
    write_atomically(Path(CONFIG), new.to_json())
    # Last, so that a host which loses its power before this counts as outdated.
    write_atomically(Path(INSTALLED), installed.to_json().encode())
    daemons.start()


def sync() -> None:
    """Take new peers or settings of etcd. No daemon restarts for them."""
    from kubewright.clouds.ssh.agent.platform import follow_peers

    _write(json.load(sys.stdin)["files"])
    if Path(BOOTED).exists() and (config := host_files.config()):
        follow_peers(config)


def renew() -> None:
    _write(json.load(sys.stdin)["files"])


def _write(files: dict[str, Any]) -> None:
    for path, text in files.items():
        write_atomically(Path(path), text.encode())


def _sysctl_names(config: MachineConfig) -> list[str]:
    files = (each for each in config.files if each.path.startswith("/etc/sysctl.d/"))
    lines = (line for each in files if not each.is_base64 for line in each.content.splitlines())
    return [line.partition("=")[0].strip() for line in lines]


def _link_binaries(releases: list[str]) -> None:
    for directory in (BIN, CNI_BIN):
        Path(directory).mkdir(parents=True, exist_ok=True)
    for release in (Path(RELEASES, name) for name in releases):
        for source in (*release.glob("bin/*"), *release.glob("cni/*")):
            target = Path(BIN if source.parent.name == "bin" else CNI_BIN, source.name)
            (draft := target.with_name(".draft")).unlink(missing_ok=True)
            # A copy for the CNI, whose directory pods mount and may be another file system.
            (os.link if source.parent.name == "bin" else shutil.copy)(source, draft)
            draft.replace(target)
            draft.unlink(missing_ok=True)
    if nft := shutil.which("nft", path=network.SYSTEM_PATH):
        Path(BIN, "nft").unlink(missing_ok=True)
        Path(BIN, "nft").symlink_to(nft)
    run("sync", BIN, CNI_BIN, *map(str, Path(CNI_BIN).iterdir()))
