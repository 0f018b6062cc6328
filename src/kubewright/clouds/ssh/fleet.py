"""The hosts of a cluster on the ssh cloud, as the roll sees them."""

from __future__ import annotations

import json
import shlex
import tempfile
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from pathlib import Path
from typing import Any, BinaryIO

from kubewright.binaries import image_archives
from kubewright.clock import Clock
from kubewright.clouds.fleet import Fleet, Launch, Machine
from kubewright.clouds.ssh import claims, transfer
from kubewright.clouds.ssh.agent.layout import BACKUPS, RELEASES, STORE, SYNCED, Installed
from kubewright.clouds.ssh.connection import ScriptFailed
from kubewright.clouds.ssh.host_store import HostBlobs
from kubewright.clouds.ssh.hosts import RECENT, Hosts, SeenHost, on_each
from kubewright.clouds.ssh.peers import peers_of, shared_files
from kubewright.clouds.ssh.published import Published
from kubewright.errors import KubewrightError, TemporaryError
from kubewright.events import Listener, step
from kubewright.kube.client import Object
from kubewright.node.agent.annotation import RESOLVES_DNS
from kubewright.node.agent.certificates import LOAD_BALANCER
from kubewright.node.config import images
from kubewright.node.config.etcd import member_facts
from kubewright.node.config.machine import BOOT, WATCH, MachineConfig
from kubewright.node.credentials import OPTIONAL_FILES, credentials
from kubewright.node.init.interface import Failure
from kubewright.pki.keyring import CertificateAuthority, Keyring
from kubewright.store import cluster as cluster_store
from kubewright.store.backups import Backups
from kubewright.store.keys import KEYRING

_LOG_LINES = 5000


@dataclass(frozen=True)
class SshFleet(Fleet):
    hosts: Hosts
    published: Published
    listener: Listener
    clock: Clock

    join_time = timedelta(minutes=3)

    @property
    def configs(self) -> Mapping[str, MachineConfig]:
        return self.published.configs

    @property
    def backups_url(self) -> str:
        return f"{self.published.store_url}/{cluster_store.BACKUPS}"

    def machines(self) -> list[Machine]:
        found = filter(None, map(_machine, self.hosts.all()))
        return sorted(found, key=lambda each: (each.group, each.name))

    def machine(self, name: str) -> Machine | None:
        return _machine(self.hosts.one(name)) if self.hosts.has(name) else None

    def config_of(self, machine: Machine) -> MachineConfig:
        return self.published.config(machine.digest)

    def launch(self, requests: Sequence[Launch], keyring: Keyring) -> list[str]:
        groups = {str(each.host): each.group for each in requests}
        # All have their binaries before any starts, so that etcd's members find each other at once.
        self.stage(groups)
        on_each(lambda name: self.switch(name, self.configs[groups[name]], keyring), groups)
        return list(groups)

    def stage(self, names: Collection[str]) -> None:
        everyone = self.hosts.all(RECENT)
        chosen = [each for each in everyone if each.name in names]
        on_each(lambda host: self._send(host, self.configs[host.group]), chosen)
        if sources := [each for each in everyone if each.installed]:
            source = max(sources, key=lambda each: sorted(_loaded(each))[-1:])
            transfer.share_loaded_images(source, chosen, self.listener)

    def switch(self, name: str, config: MachineConfig, keyring: Keyring) -> None:
        self._switch(self.hosts.one(name, RECENT), config, keyring)

    def start(self, name: str) -> None:
        if not (host := self.hosts.one(name)).booted:
            host.run_agent("start")

    def stop(self, name: str) -> None:
        # One that is leaving may be why the cluster is restored.
        if (host := self.hosts.one(name)).entry or host.is_ours:
            host.run_agent("stop")

    def set_deregistered(self, name: str, deregistered: bool) -> None:
        """Do nothing: each node's balancer sees an API server's /readyz fail before it stops."""

    def remove(self, name: str) -> None:
        if self.hosts.has(name):
            claims.reset(self.hosts, name, self.listener)
            self.sync()

    def sync(self) -> None:
        def sync_one(host: SeenHost) -> None:
            files = shared[bool(host.record and host.record.control_plane)]
            if host.synced != files[SYNCED].split():
                self._hand_over_backup(host)
                host.run_agent("sync", content=json.dumps({"files": files}).encode())

        everyone = self.hosts.all(RECENT)
        peers = peers_of(self.hosts.manifest, everyone)
        shared = {
            False: shared_files(peers, None),
            True: shared_files(peers, self.published.backups),
        }
        on_each(
            sync_one, [each for each in everyone if each.installed and each.name in peers.hosts]
        )

    def own_backups(self) -> list[Backups]:
        members = (h for h in self.hosts.all(RECENT) if h.record and h.record.control_plane)
        return [Backups(HostBlobs(host, BACKUPS)) for host in members if host.installed]

    def request(self, name: str, request: str, **arguments: str) -> Any:
        try:
            return json.loads(
                self.hosts.one(name, RECENT).run_agent(
                    "etcd", "ask", request, json.dumps(arguments)
                )
            )
        except ScriptFailed as error:
            raise TemporaryError(error.message) from None

    def renew_certificates(self, name: str, keyring: Keyring, *, reboot: bool) -> None:
        host = self.hosts.one(name)
        config = self.published.config(host.installed.digest if host.installed else "")
        if reboot:
            self._switch(host, config, keyring)
        else:
            files = self._credentials(host, config, keyring)
            host.run_agent("renew", content=json.dumps({"files": files}).encode())

    def failure(self, name: str) -> Failure | None:
        daemon = next(iter(self._failing(name)), None)
        return Failure(daemon, self.log(name, daemon)) if daemon else None

    def crash_looping(self, machine: Machine, node: Object | None) -> list[str]:
        return self._failing(machine.name)

    def log(self, name: str, daemon: str) -> str:
        units = (BOOT, WATCH) if daemon == "agent" else (daemon,)
        command = ["journalctl", *(f"--unit={each}" for each in units), f"--lines={_LOG_LINES}"]
        try:
            text = self.hosts.one(name, RECENT).run(
                shlex.join([*command, "--output=cat", "--quiet"])
            )
        except TemporaryError as error:
            return f"{error.message}\n"
        return text.decode(errors="replace")

    def resolves(self, node: Object, server: str, host: str) -> bool | None:
        """Return what the host's agent has recorded on its Node."""
        result = node["metadata"].get("annotations", {}).get(RESOLVES_DNS)
        return None if result is None else result == "true"

    def load_image(self, archive: BinaryIO, title: str) -> list[str]:
        hosts = [each for each in self.hosts.all() if each.installed or each.is_lost]
        for host in (each for each in hosts if each.is_lost):
            raise KubewrightError(f"The host {host.name} cannot be reached: {host.why_lost}.")
        with tempfile.NamedTemporaryFile() as file:
            names = image_archives.normalize(archive, title, Path(file.name))
            kept = {each for host in hosts for each in _loaded(host)}
            name, superseded = images.next_archive_name(kept, names)

            def load(host: SeenHost) -> None:
                with step(self.listener, f"Loading {title} into {host.name}"):
                    transfer.load_image(host, Path(file.name), name, superseded)

            on_each(load, hosts)
        return names

    def images(self) -> dict[str, list[str]]:
        hosts = [each for each in self.hosts.all() if each.installed and each.booted]
        listed = on_each(lambda host: host.run(shlex.join(images.LIST)).decode(), hosts)
        return {h.name: images.listed_names(text) for h, text in zip(hosts, listed, strict=True)}

    def shell_command(self, name: str, command: Sequence[str], user: str | None) -> list[str]:
        login = self.hosts.one(name, RECENT).login
        words = replace(login, user=user or login.user).command()
        return [*words, *([shlex.join(command)] if command else [])]

    def _failing(self, name: str) -> list[str]:
        host = self.hosts.one(name, 1)
        if not host.installed:
            return []
        return ["agent"] if host.is_silent else host.status.failing if host.status else []

    def _send(self, host: SeenHost, config: MachineConfig) -> list[str]:
        """Send what the configuration runs, and return the names of its releases."""
        artifacts = self.published.artifacts_for(host, config)
        # Those that it runs now stay, in case it has to go back to them.
        transfer.send(
            host, artifacts, host.installed.releases if host.installed else (), self.listener
        )
        return [each.name for each in artifacts if not each.is_image]

    def _switch(self, host: SeenHost, config: MachineConfig, keyring: Keyring) -> None:
        assert host.record
        releases, record = self._send(host, config), host.record
        self._hand_over_backup(host)
        files = self._credentials(host, config, keyring)
        peers = peers_of(self.hosts.manifest, self.hosts.all(RECENT))
        given = {
            "config": config.to_json().decode(),
            "installed": Installed(config.digest, keyring.stamp, releases).to_json(),
            "files": files
            | shared_files(peers, self.published.backups if config.control_plane else None),
            "obsolete": sorted(set(OPTIONAL_FILES) - files.keys()),
            # Pods read the CAs that they trust only once.
            "restartsContainers": bool(host.installed and host.installed.keys != keyring.stamp),
        }
        updated = replace(record, group=host.group, digest=config.digest)
        self.hosts.inventory.edit(lambda inventory: inventory.hosts.update({host.name: updated}))
        (agent,) = (each for each in releases if each.startswith("agent-"))
        host.run(f"{RELEASES}/{agent}/bin/kubewright-agent switch", json.dumps(given).encode())

    def _credentials(
        self, host: SeenHost, config: MachineConfig, keyring: Keyring
    ) -> dict[str, str]:
        assert host.record
        names = " ".join(peers_of(self.hosts.manifest, self.hosts.all(RECENT)).api_names)
        facts = {"name": host.name, "address": host.record.private_address, "load_balancer": names}
        files = credentials(
            config, {**facts, **member_facts(host.name, "")}, keyring, self.clock.now()
        )
        trusted = keyring.trusted(CertificateAuthority.KUBERNETES)
        files[f"{STORE}/{cluster_store.CA_CERTIFICATE}"] = trusted
        if config.control_plane:
            # With the keyring it renews its own certificates, and the workers'.
            files |= {f"{STORE}/{KEYRING}": keyring.to_json().decode(), str(LOAD_BALANCER): names}
        return files

    def _hand_over_backup(self, host: SeenHost) -> None:
        """Give a control-plane host the backup that etcd is about to be restored from."""
        ours = self.published.backups
        if not (host.record and host.record.control_plane and (settings := ours.settings())):
            return
        theirs = Backups(HostBlobs(host, BACKUPS))
        if (
            settings.restore
            and not ours.formed(settings.epoch)
            and not theirs.find(settings.restore)
        ):
            ours.copy(settings.restore, theirs)


def _loaded(host: SeenHost) -> set[str]:
    return transfer.Holdings.of(host).names_in(images.LOADED)


def _machine(host: SeenHost) -> Machine | None:
    if not (record := host.record) or not (host.installed or host.is_lost):
        return None
    known = Machine(
        host.name,
        host.group,
        record.control_plane,
        record.private_address,
        record.digest,
        etcd_member=host.name if record.control_plane else None,
    )
    if not (installed := host.installed):
        return replace(
            known, unreachable=host.why_lost, diskless=record.control_plane and not host.entry
        )
    return replace(
        known,
        digest=installed.digest,
        keys=installed.keys,
        booted=host.booted,
        serving=bool(host.booted and host.status and host.status.serving),
        expires=host.expires,
        hostname=host.hostname,
    )
