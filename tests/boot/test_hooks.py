"""Hooks under real systemd and containerd, on an instance that has no cluster and no network.

The agent's own code starts the units, on the image's Python. The kubelet is a fake.
"""

import io
import json
import os
import shutil
import subprocess
import sys
import tarfile
from contextlib import contextmanager
from dataclasses import replace
from importlib import import_module
from pathlib import Path

import pytest

from kubewright.clouds.aws.cloud import BUNDLE
from kubewright.clouds.local.images import busybox_archive
from kubewright.clouds.local.runtime import cgroups
from kubewright.events import ignore
from kubewright.node.agent.platform import BOOT_SETTINGS
from kubewright.node.config.machine import BIN, CONFIG, Daemon
from tests.boot.container import cgroup_of
from tests.boot.hypervisor import MASKED
from tests.boot.image import from_debian, image
from tests.clouds.aws.nodes import node
from tests.e2e.users import REALLY_ROOT, eventually

pytestmark = pytest.mark.skipif(not REALLY_ROOT, reason="starting systemd needs real root")

PYTHON = "/usr/bin/cloud-init-interpreter"
START = f"""
from pathlib import Path
from kubewright.clouds.aws.agent.platform import Ec2Platform
from kubewright.node.agent import system
from kubewright.node.config.machine import MachineConfig
from kubewright.node.init.files import install_files
from kubewright.node.init.systemd import Systemd
config = MachineConfig.from_json(Path("{CONFIG}").read_bytes())
install_files(config, {{}}, Path("/"))
platform = Ec2Platform()
platform.document = {{"privateIp": "192.0.2.7"}}
system.activate(config, platform)
Systemd(config.settings["hooks"]).start(config.daemons, {{}})
"""
MIRROR = """
from http.server import HTTPServer, SimpleHTTPRequestHandler as Files
class Registry(Files):
    def guess_type(self, path): return "application/vnd.oci.image.manifest.v1+json"
HTTPServer(("127.0.0.1", 5000), lambda *a: Registry(*a, directory="/srv/mirror")).serve_forever()
"""


class Instance:
    def __init__(self, directory):
        self.directory, self._process = directory, None
        (directory / "disks").mkdir()
        (directory / "console.log").touch()
        (directory / "console").symlink_to(directory / "console.log")
        with tarfile.open(fileobj=io.BytesIO(BUNDLE.content)) as archive:
            for member in archive:
                self.write(f"/srv/agent/{member.name}", archive.extractfile(member).read())
        for name in ("botocore", "dateutil", "jmespath", "urllib3"):
            source, without = import_module(name).__path__[0], shutil.ignore_patterns("data")
            shutil.copytree(source, directory / "upper/srv/agent" / name, ignore=without)
        self.write("/srv/agent/six.py", Path(import_module("six").__file__).read_bytes())
        agent = f'PYTHONPATH=/srv/agent exec {PYTHON} -m kubewright.clouds.aws.agent "$@"'
        self.write(f"{BIN}/kubewright-agent", f"#!/bin/sh\n{agent}\n".encode())
        for name in ("containerd", "containerd-shim-runc-v2", "ctr", "runc"):
            self.write(f"{BIN}/{name}", from_debian()[name].read_bytes())
        self.write(str(BOOT_SETTINGS), b'{"cluster_id": "id"}')
        self.write("/etc/cloud/cloud-init.disabled", b"")
        self.write("/etc/resolv.conf", b"nameserver 127.0.0.1\n")
        for name in MASKED.split():
            self.write(f"/etc/systemd/system/{name}", b"")

    def write(self, path, content):
        (file := self.directory / "upper" / path[1:]).parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content)
        file.chmod(0o755)

    def configure(self, **cluster):
        config = node(**cluster)
        kubelet = Daemon("kubelet", ["/bin/sh", "-c", "echo kubelet >>/run/order; sleep 1h"])
        daemons = [each for each in config.daemons if each.name == "containerd"]
        self.write(CONFIG, replace(config, daemons=[*daemons, kubelet]).to_json())

    @contextmanager
    def booted(self):
        spaces = ["--mount", "--net", "--uts", "--ipc", "--pid", "--fork", "--kill-child"]
        command = [sys.executable, "-m", "tests.boot.container", self.directory, image()]
        self._process = subprocess.Popen(
            ["unshare", *spaces, *command], stdin=subprocess.DEVNULL, cwd=Path(__file__).parents[2]
        )
        try:
            eventually(lambda: self.run("test -e /srv/agent -a -e /run/dbus && echo up") == "up")
            self.run("systemctl is-system-running --wait")
            self.run("ip link add ens5 type veth peer name ens6")
            self.run("ip address add 192.0.2.7/24 dev ens5")
            said = self.run(f"PYTHONPATH=/srv/agent {PYTHON} -c '{START}'")
            assert not said, said
            yield
        finally:
            (self.directory / "journal.log").write_text(self.run("journalctl --no-pager"))
            os.kill(self._init(), 9)
            self._process.wait()
            cgroups.remove(cgroup_of(self.directory.name))

    def run(self, script):
        if not (init := self._init()) or Path(f"/proc/{init}/comm").read_text() != "systemd\n":
            return ""
        command = ["nsenter", f"--target={init}", "--mount", "--net", "--pid", "--root"]
        done = subprocess.run([*command, "sh", "-c", script], capture_output=True, text=True)
        return (done.stdout + done.stderr).strip()

    def await_log(self, text, only=""):
        eventually(lambda: text in self.run(f"journalctl --output=cat {only}"))

    def order(self):
        return self.run("cat /run/order 2>/dev/null").split()

    def _init(self):
        pid = self._process.pid
        return int(Path(f"/proc/{pid}/task/{pid}/children").read_text() or 0)


@pytest.fixture
def instance(tmp_path):
    yield Instance(tmp_path)
    shutil.rmtree(tmp_path / "upper")


def hook(name, script, **more):
    return {"name": name, "manifest": f"Type=oneshot\nExecStart=/bin/sh -c '{script}'", **more}


def add_mirror(instance):
    root = "/srv/mirror/v2/library/busybox"
    with tarfile.open(busybox_archive(ignore)) as archive:
        blobs = {member.name: archive.extractfile(member).read() for member in archive}
    digest = json.loads(blobs["index.json"])["manifests"][0]["digest"]
    for name, content in blobs.items():
        instance.write(f"{root}/{name.replace('sha256/', 'sha256:')}", content)
    for reference in ("latest", digest):
        instance.write(f"{root}/manifests/{reference}", blobs[f"blobs/{digest.replace(':', '/')}"])
    instance.write("/srv/mirror.py", MIRROR.encode())
    # containerd falls back to the registry itself while the mirror is down.
    instance.write("/etc/hosts", b"127.0.0.1 localhost registry-1.docker.io\n")


def test_hooks_run_in_order_and_a_container_waits_for_its_mirror(instance):
    script = 'test -S /run/systemd/private && echo "$WORD" >>/rootfs/run/order'
    container = {"image": "busybox", "command": ["sh", "-c", script]}
    container["environment"] = {"WORD": "a,b=$c%d"}
    hooks = [
        hook("a", "ctr version && echo a >>/run/order", requires=["containerd"], before=["-x"]),
        hook("z-z@one", "sleep 1; echo z >>/run/order", before=["a"]),
        {"name": "-x", "execContainer": container, "requires": ["docker.service"]},
        {"name": "dpkg-db-backup.timer", "disabled": True},
        {"name": "update-engine.service", "disabled": True},
    ]
    mirrors = {"registryMirrors": {"docker.io": ["http://127.0.0.1:5000"]}}
    add_mirror(instance)
    instance.configure(hooks=hooks, containerd=mirrors)
    with instance.booted():
        for name in ("-x", "kubelet"):
            instance.await_log("waits to pull docker.io/library/busybox:latest", f"--unit={name}")
        assert instance.order() == ["z", "a"]
        instance.run(f"systemd-run {PYTHON} /srv/mirror.py")
        eventually(lambda: set(instance.order()[2:]) == {"a,b=$c%d", "kubelet"})
        assert instance.run("systemctl is-active dpkg-db-backup.timer") == "inactive"
        assert instance.run("systemctl is-enabled dpkg-db-backup.timer") == "disabled"

    # With no mirror.
    with instance.booted():
        eventually(lambda: set(instance.order()) == {"z", "a", "a,b=$c%d", "kubelet"})


def test_a_node_joins_only_with_its_hooks_and_reboots_without(instance):
    hooks = [
        hook("a", "test -e /run/mended", before=["kubelet"]),
        hook("b", "echo b >>/run/order", requires=["absent"]),
        hook("c", "false"),
    ]
    instance.configure(hooks=hooks)
    with instance.booted():
        instance.await_log("waits to start the kubelet: the hook a.service failed")
        instance.run("touch /run/mended; systemctl start a")
        instance.await_log("Unit absent.service not found")
        assert instance.order() == []
        unit = "[Service]\nType=oneshot\nExecStart=/bin/true"
        instance.run(f"echo '{unit}' >/run/systemd/system/absent.service; systemctl daemon-reload")
        eventually(lambda: instance.order() == ["b", "kubelet"])

    with instance.booted():
        eventually(lambda: "kubelet" in instance.order())
        assert instance.run("systemctl is-active a") == "failed"


def test_the_images_eni_manager_is_stopped_and_the_primary_eni_is_found(instance):
    manager, sleeper = "policy-routes@ens5.service", b"[Service]\nExecStart=/bin/sleep 1h\n"
    instance.write("/usr/lib/systemd/system/policy-routes@.service", sleeper)
    wants = f"[Unit]\nWants={manager} systemd-networkd.service\n"
    instance.write("/etc/systemd/system/multi-user.target.d/image.conf", wants.encode())
    instance.configure(networking={"amazonvpc": {}})
    with instance.booted():
        instance.await_log(f"Stopped {manager}")
        assert "is masked" in instance.run(f"systemctl start {manager}")
        assert "Property=!INTERFACE=ens5\n" in instance.run("cat /etc/systemd/network/*.network")
        log = instance.run("journalctl --unit=systemd-networkd")
        assert log.count("Enumeration completed") == 2
        # It names each file in which it finds a fault.
        assert "kubewright" not in log
