"""Real etcd on loopback, started and looked after by the etcd manager's own code."""

import json
import os
import shutil
import socket
import subprocess
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache

import pytest

from kubewright.binaries.conda import conda_prefix
from kubewright.clock import Clock, wait_until
from kubewright.clouds.local.node_binaries import VERSIONS
from kubewright.events import ignore
from kubewright.node.config.etcd import member_facts
from kubewright.node.config.machine import BIN, CLIENT_PORTS, ETCD_DISK, PEER_PORTS, PKI, fill
from kubewright.node.etcd_manager import etcdctl, maintenance, start
from kubewright.node.etcd_manager.etcdctl import Etcd
from kubewright.node.etcd_manager.machine import ThisMachine
from kubewright.pki.certificates import Subject, Usage, issue, new_ca
from kubewright.store.backups import EtcdSettings
from tests.boot.image import from_debian
from tests.node.machines import daemon, machine

SERVICES = {"main": "etcd", "events": "etcd-events"}
WITH_EVENTS = """etcdClusters:
- {name: main, etcdMembers: [{name: a, instanceGroup: control}]}
- {name: events, etcdMembers: [{name: a, instanceGroup: control}]}"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@cache
def rendered(spec):
    return machine("control", spec)


class Members:
    """Each member is named after its loopback address, such as 127.0.0.1."""

    def __init__(self, directory, programs, monkeypatch):
        self.directory, self.programs, self._patch = directory, programs, monkeypatch
        self.main, self.spec, self.running = Etcd("main"), "", {}
        ca = new_ca("etcd", now := datetime.now(UTC))
        names = tuple(f"127.0.0.{number}" for number in (1, 2, 3))
        usages = (Usage.SERVER, Usage.CLIENT)
        pair = issue(ca, Subject("member", usages=usages, names=names), now=now)
        for name in ("etcd", "disk", "run"):
            (directory / name).mkdir()
        (directory / "etcd/ca.crt").write_text(ca.certificate)
        for name in ("server", "peer"):
            (directory / f"etcd/{name}.crt").write_text(pair.certificate)
            (directory / f"etcd/{name}.key").write_text(pair.key)
        monkeypatch.setattr(etcdctl, "BIN", programs)
        monkeypatch.setattr(etcdctl, "_UTILITY", programs / "etcdutl")
        monkeypatch.setattr(etcdctl, "PKI", directory)
        monkeypatch.setattr(etcdctl, "_RUN", directory / "run")
        monkeypatch.setattr(etcdctl, "_SUFFIX", "")
        monkeypatch.setattr(etcdctl, "peer_host", str)
        monkeypatch.setattr(maintenance, "ETCD_DISK", directory / "disk")
        for module in (start, maintenance):
            monkeypatch.setattr(module, "LEAVING", directory / "leaving")
        self.ports = {}
        for table in ("CLIENT_PORTS", "PEER_PORTS"):
            usual = CLIENT_PORTS if table == "CLIENT_PORTS" else PEER_PORTS
            own = {name: free_port() for name in usual}
            self.ports |= {f":{usual[name]}": f":{own[name]}" for name in usual}
            monkeypatch.setattr(etcdctl, table, own)

    def machine(self, member="127.0.0.1"):
        facts = member_facts(member, f"file://{self.directory}/backups") | {"etcd_host": member}
        found = ThisMachine(facts)
        vars(found)["config"] = rendered(self.spec)
        vars(found)["encryption_keys"] = {"key": "YQ=="}
        vars(found)["main_data"] = self.directory / "disk" / member / "main"
        return found

    def found(self, count=1, *, quota=None, events=False, **changes):
        """Start a new epoch, as after a reboot, and wait until main is healthy."""
        self.stop()
        shutil.rmtree(self.directory / "run")
        (self.directory / "run").mkdir()
        self.spec = WITH_EVENTS if events else ""
        names = [f"127.0.0.{number + 1}" for number in range(count)]
        settings = EtcdSettings("c1", os.urandom(4).hex(), names, names, "", 0, 90, "key")
        self.machine().backups.set(replace(settings, **changes))
        for member in names:
            self.start(member, quota=quota)
        self.await_health(names)
        return names

    def await_health(self, names, etcd=None):
        def pending_reason():
            return None if (etcd or self.main).healthy(names) == names else "not healthy"

        wait_until(pending_reason, goal="etcd", timeout=90, clock=Clock())

    def start(self, member, name="main", quota=None):
        this = self.machine(member)
        own = daemon(this.config, SERVICES[name])
        words = own.command[own.command.index(f"{BIN}/etcd") :]
        words += [fill(flag, this.facts) for flag in own.templates]
        words += [f"--quota-backend-bytes={quota}"] if quota else []
        (disk := self.directory / "disk" / member).mkdir(exist_ok=True)
        moved = {BIN: self.programs, PKI: self.directory, ETCD_DISK: disk, "0.0.0.0": member}
        for old, new in (self.ports | moved).items():
            words = [word.replace(old, str(new)) for word in words]

        def run(_, command):
            with (self.directory / f"{member}-{name}.log").open("a") as log:
                self.running[member, name] = subprocess.Popen(command, stdout=log, stderr=log)

        with self._patch.context() as patch:
            patch.setattr(os, "execv", run)
            # The members share /run here, and machines do not.
            Etcd(name).started_marker.unlink(missing_ok=True)
            start.start(this, Etcd(name), words)

    def stop(self, *keys):
        for key in keys or list(self.running):
            process = self.running.pop(key)
            process.kill()
            process.wait()

    def call(self, *arguments):
        return json.loads(self.main.call("127.0.0.1", *arguments, timeout=30))

    def maintain(self):
        for member, name in self.running:
            if name == "main":
                maintenance.maintain(self.machine(member))


@pytest.fixture(params=["conda-forge", "debian"])
def members(request, tmp_path, monkeypatch):
    """With the local cloud's etcd, and with a newer one that has etcdutl, as AWS' has."""
    if request.param == "debian":
        programs = from_debian()["etcd"].parent
    else:
        programs = conda_prefix("etcd", VERSIONS["etcd"], ignore) / "bin"
    found = Members(tmp_path, programs, monkeypatch)
    yield found
    found.stop()
