"""Hosts in namespaces, each with Debian, systemd and sshd, and an operator who can log in to them.

The test's own namespace routes between two subnets. It has no route to any pod, and the mirror is
on its loopback address, where no host can reach it.
"""

import hashlib
import json
import os
import pty
import shutil
import socket
import subprocess
import threading
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from tests.boot.hypervisor import MASKED, cut_power, ip, run_in, start_container
from tests.boot.publishers import BUSYBOX, Publishers
from tests.boot.world import FOR_THIS_HOST, KUBERNETES
from tests.e2e.users import REALLY_ROOT, User, eventually, pod
from tests.ssh.image import image, openssh

NAME = "rack"
SUBNETS = {"near": "10.77.1", "far": "10.77.2", "public": "203.0.113"}
PASSWORD = "open sesame$"
_HASH = "$6$kubewright$AjiPo1X7AQfAq5khAZMRO/AlK5kx6GEfuopcnFWZ.cVVW9QXcanel7k2q5YTrZb6f/eq0g2oNb5seTdzpv3Ct1"  # noqa: E501
_SSHD = "HostKey /etc/ssh/own\nAuthorizedKeysFile /etc/ssh/allowed\n"
# By user: the line in sudoers.
_USERS = {"ops": "ALL=(ALL) NOPASSWD: ALL", "careful": "ALL=(ALL) ALL", "guest": None}
# What any use of a host changes: logs, sudo's notes, and the clock's stamps.
_VOLATILE = (
    "var/log/journal",
    "var/log/lastlog",
    "var/log/wtmp",
    "var/log/btmp",
    "var/lib/sudo",
    "var/lib/systemd",
    "var/tmp",
    "tmp/systemd-",
    "mnt",
    "media",
)


class Rack:
    def __init__(self, directory):
        self._directory, self._running, self.addresses = directory, {}, {}
        for name in ("user/.ssh", "user/bin", "mirror"):
            (directory / name).mkdir(parents=True)
        self.user = User(directory / "user")
        self.config = directory / "user/.ssh/config"
        self.known_hosts = directory / "user/.ssh/known_hosts"
        self._login_key = _new_key(directory / "user/.ssh/id")
        self.config.write_text("")
        (directory / "user/.ssh/all").write_text(
            f"Include {self.config}\nHost *\nIdentityFile {directory}/user/.ssh/id\n"
            f"UserKnownHostsFile {self.known_hosts}\n"
        )
        # ssh finds ~ in /etc/passwd, whatever HOME says.
        wrapper = directory / "user/bin/ssh"
        wrapper.write_text(
            f'#!/bin/sh\nexec {openssh()["ssh"]} -F {directory}/user/.ssh/all "$@"\n'
        )
        wrapper.chmod(0o755)
        self.user.environment["PATH"] = f"{wrapper.parent}:{self.user.environment['PATH']}"
        self.mirror = Publishers("127.0.0.1", directory / "mirror", KUBERNETES, dict)

    def close(self):
        for name in list(self._running):
            with suppress(OSError, ValueError):
                journal = self.run(name, "journalctl --no-pager", code=None)
                (self._directory / f"{name}.log").write_text(journal)
        for name in list(self.addresses):
            self.discard(name)
        self.mirror.close()

    def add(self, *names, subnet="near", wait=True):
        """Boot new hosts. Each has an alias of its name in the operator's configuration."""
        for name in names:
            number = next(
                n for n in range(10, 250) if f"{SUBNETS[subnet]}.{n}" not in self.addresses.values()
            )
            self.addresses[name] = f"{SUBNETS[subnet]}.{number}"
            self._furnish(name)
            self.configure(name, f"HostName {self.addresses[name]}")
            self.power_on(name, wait=False)
        for name in names if wait else ():
            self._await(name)

    def configure(self, name, *settings):
        """Add to the operator's ssh configuration. The first value that ssh reads counts."""
        self.config.write_text("\n".join([f"Host {name}", *settings, self.config.read_text()]))

    def hide_behind(self, jump, name):
        """Close the host to the operator, with a firewall rule of its own."""
        gateway = f"{self.addresses[name].rpartition('.')[0]}.254"
        rules = "table inet own { chain in { type filter hook input priority 0; "
        rules += f"ip saddr {gateway} tcp dport {{ 22, 6443 }} drop; }}; }}"
        self.run(name, f"echo '{rules}' >/etc/nftables.conf && systemctl enable --now nftables")
        self.configure(name, f"ProxyJump {jump}")
        with self.known_hosts.open("a") as file:
            file.write(f"{self.addresses[jump]} {self.host_key(jump)}\n")

    def use_tunnel(self):
        """Have `kubectl` stand for `kubewright kubectl`."""
        file = self.user.home / "bin/kubectl"
        file.write_text('#!/bin/sh\nexec kubewright kubectl "$@"\n')
        file.chmod(0o755)

    def host_key(self, name):
        return " ".join((self._directory / name / "upper/etc/ssh/own.pub").read_text().split()[:2])

    def change_host_key(self, name):
        self.run(
            name,
            "cd /etc/ssh; rm own; ssh-keygen -q -t ed25519 -N '' -f own; systemctl restart ssh",
        )

    def run(self, name, script, code=0):
        done = run_in(
            self._running[name],
            "env",
            "PATH=/usr/sbin:/usr/bin:/opt/kubewright/bin",
            "sh",
            "-c",
            script,
        )
        assert code in (None, done.returncode), f"{script}\n{done.stdout}{done.stderr}"
        return done.stdout

    def power_on(self, name, *, wait=True):
        directory, address = self._directory / name, self.addresses[name]
        console, its_end = pty.openpty()
        (directory / "console").unlink(missing_ok=True)
        (directory / "console").symlink_to(os.ttyname(its_end))
        threading.Thread(target=_drain, args=[console], daemon=True).start()
        prefix = address.rpartition(".")[0]
        (bridge,) = (each for each in SUBNETS if SUBNETS[each] == prefix)
        self._running[name] = start_container(
            directory, image(), its_end, f"{address}/24", f"{prefix}.254", bridge
        )
        # The same at each boot, as a real machine's is.
        hardware = "02:77:" + socket.inet_aton(address).hex(":")
        ip(f"link set eth0 address {hardware}", inside=self._running[name].pid)
        if wait:
            self._await(name)

    def power_off(self, name):
        process = self._running.pop(name)
        cut_power(process, name)
        subprocess.run(["ip", "link", "delete", f"v{process.pid}"], capture_output=True)

    def discard(self, name):
        if name in self._running:
            self.power_off(name)
        del self.addresses[name]
        shutil.rmtree(self._directory / name)

    @contextmanager
    def partitioned(self, name):
        link = f"v{self._running[name].pid}"
        bridge = json.loads(subprocess.check_output(["ip", "-json", "link", "show", link]))[0][
            "master"
        ]
        ip(f"link set {link} nomaster")
        try:
            yield
        finally:
            ip(f"link set {link} master {bridge}")

    def state(self, name):
        """What a reset must put back: files, units, links, routes, rules, mounts and sysctls."""
        files = {}
        for top in (self._directory / name / "upper", self._directory / name / "var"):
            for path in top.rglob("*"):
                inside = str(path.relative_to(top))
                original = image() / inside
                if not inside.startswith(_VOLATILE) and _describe(path) != _describe(original):
                    files[f"{top.name}/{inside}"] = _describe(path)
        commands = (
            "systemctl list-unit-files --no-legend | grep -v '^session\\|^run-'",
            "systemctl list-units --plain --no-legend --type=service,slice,scope,mount"
            " --state=running,failed,mounted | cut -d' ' -f1",
            "ip -brief link | grep -o '^[^ @]*'; ip -4 route",
            "nft --stateless list ruleset",
            "cut -d' ' -f5 /proc/self/mountinfo | sort",
            "cd /proc/sys/net; grep '' ipv4/ip_forward ipv4/conf/all/route_localnet core/somaxconn"
            " ipv4/ip_local_reserved_ports ipv4/tcp_rmem",
            "cat /proc/[0-9]*/comm | grep -E 'kube|etcd|container|python|sleep|coredns' || true",
            "ls -d /run/kube* /run/containerd /run/netns/* 2>/dev/null || true",
        )
        return files | {each: self.run(name, each).splitlines() for each in commands}

    def assert_is_as(self, name, before):
        now = self.state(name)
        changes = {key: (before.get(key), now.get(key)) for key in before.keys() | now.keys()}
        changed = [f"{key}: {old} -> {new}" for key, (old, new) in changes.items() if old != new]
        assert not changed, "\n".join([name, *sorted(changed)[:20]])
        return True

    def documents(self, control_plane, workers=(), *, cluster=None, group=None):
        """A manifest. A host is a name, which is its alias too, or a name and its entry."""

        def hosts(listed):
            pairs = (each if isinstance(each, tuple) else (each, {}) for each in listed)
            return {name: {"address": name, **entry} for name, entry in pairs}

        spec = {"cloudProvider": "ssh", "kubernetesVersion": KUBERNETES[-1], "ssh": {"user": "ops"}}
        spec |= {"assets": {"fileRepository": self.mirror.mirror}, **FOR_THIS_HOST}
        specs = [
            ("Cluster", NAME, spec | (cluster or {})),
            (
                "InstanceGroup",
                "control-plane",
                {"role": "ControlPlane", "hosts": hosts(control_plane)},
            ),
            ("InstanceGroup", "nodes", {"role": "Node", "hosts": hosts(workers), **(group or {})}),
        ]
        return [
            {"apiVersion": "kubewright/v1", "kind": kind, "metadata": {"name": name}, "spec": spec}
            for kind, name, spec in specs
        ]

    def write(self, *arguments, **options):
        file = self.user.home / "cluster.yaml"
        file.write_text("\n---\n".join(map(json.dumps, self.documents(*arguments, **options))))
        return file

    def apply(self, *arguments, flags=(), code=0, **options):
        file = self.write(*arguments, **options)
        done = self.user.kubewright("apply", "-f", file, "--yes", *flags, code=code)
        if code == 0:
            self.user.assert_plan_is_empty(NAME)
        return done

    def started(self, name):
        """When each daemon last started, which any restart changes."""
        show = "systemctl show --property=Id,ExecMainStartTimestampMonotonic"
        return self.run(
            name, f"{show} kubelet containerd kube-proxy kubewright-watch etcd kube-apiserver"
        )

    def assert_pods_talk(self, *nodes):
        """A pod on each of the nodes reaches every other, and resolves a Service."""
        names = [f"probe-{each}" for each in nodes]
        serve = "echo up >/tmp/index.html; exec httpd -f -p 80 -h /tmp"
        self.user.create(
            *(
                pod(name, serve, node=node, image=BUSYBOX)
                for name, node in zip(names, nodes, strict=True)
            )
        )
        self.user.await_ready(*names)
        addresses = [self.user.get("pod", name)["status"]["podIP"] for name in names]
        calls = "".join(f"timeout 5 wget -qO- {each} && " for each in addresses)
        for name in names:
            said = eventually(
                lambda name=name: self.user.shell(
                    name, f"{calls}nslookup kubernetes.default.svc.cluster.local"
                ),
                30,
            )
            assert said.count("up\n") == len(nodes)
            assert "100.64.0.1\n" in said
        self.user.kubectl("delete", "pod", *names)

    def write_to_volume(self, node, text):
        """Have a StatefulSet on the node append to a file on a volume of the default class."""
        mount = {"volumeMounts": [{"name": "data", "mountPath": "/data"}]}
        script = f"echo {text} >>/data/file; exec sleep 9999"
        template = pod(
            "db",
            script,
            image=BUSYBOX,
            container=mount,
            nodeSelector={"kubernetes.io/hostname": node},
            securityContext={"runAsUser": 1000},
        )
        claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Mi"}}}
        spec = {
            "selector": {"matchLabels": {"pod": "db"}},
            "template": {"metadata": {"labels": {"pod": "db"}}, "spec": template["spec"]},
            "volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": claim}],
        }
        self.user.create(
            {
                "apiVersion": "apps/v1",
                "kind": "StatefulSet",
                "metadata": {"name": "db"},
                "spec": spec,
            }
        )
        eventually(lambda: text in self.user.shell("db-0", "cat /data/file"))

    def _await(self, name):
        def is_up():
            with suppress(OSError, ValueError):
                return self.run(name, "systemctl is-system-running --wait; systemctl is-active ssh")

        eventually(is_up, 60)

    def _furnish(self, name):
        directory = self._directory / name
        (directory / "disks").mkdir(parents=True)
        etc = directory / "upper/etc"
        files = {
            each: (image() / "etc" / each).read_text() for each in ("passwd", "group", "shadow")
        }
        files["sudoers.d/test"] = "".join(
            f"{user} {line}\n" for user, line in _USERS.items() if line
        )
        for number, user in enumerate(_USERS, 2000):
            files["passwd"] += f"{user}:x:{number}:{number}::/:/bin/bash\n"
            files["group"] += f"{user}:x:{number}:\n"
            files["shadow"] += f"{user}:{_HASH}:20000:0:99999:7:::\n"
        files |= {
            "ssh/sshd_config.d/test.conf": _SSHD,
            "ssh/allowed": self._login_key,
            # Not its name in the cluster, which must be the spec's.
            "hostname": f"box-{name}\n",
            "hosts": f"127.0.0.1 localhost box-{name}\n",
            "resolv.conf": "nameserver 10.77.1.254\n",
            "machine-id": hashlib.md5(name.encode()).hexdigest() + "\n",
        }
        for path, text in files.items():
            (etc / path).parent.mkdir(parents=True, exist_ok=True)
            (etc / path).write_text(text)
        _new_key(etc / "ssh/own")
        (etc / "systemd/system").mkdir(parents=True)
        for unit in (*MASKED.split(), "dpkg-db-backup.timer", "fstrim.timer"):
            (etc / "systemd/system" / unit).symlink_to("/dev/null")


def _new_key(file):
    subprocess.run(
        [openssh()["ssh-keygen"], "-q", "-t", "ed25519", "-N", "", "-f", file], check=True
    )
    return Path(f"{file}.pub").read_text()


def _describe(path):
    if path.is_symlink():
        return f"-> {path.readlink()}"
    if not path.exists():
        return None
    content = hashlib.sha256(path.read_bytes()).hexdigest()[:12] if path.is_file() else ""
    return f"{path.stat().st_mode:o} {path.stat().st_uid} {content}"


def _drain(console):
    with suppress(OSError):
        while os.read(console, 2**16):
            pass


@contextmanager
def rack_in(directory):
    if not REALLY_ROOT:
        pytest.skip("booting a host needs real root, for systemd")
    links = json.loads(subprocess.check_output(["ip", "-json", "link"]))
    assert not any(each.get("link_type") == "ether" for each in links), "use `make test-ssh`"
    for number, (bridge, prefix) in enumerate(SUBNETS.items()):
        ip(f"link add {bridge} address 02:00:00:00:01:0{number} up type bridge")
        ip(f"address add {prefix}.254/24 dev {bridge}")
    Path("/proc/sys/net/ipv4/ip_forward").write_text("1")
    made = Rack(directory)
    try:
        yield made
    finally:
        made.close()
        for bridge in SUBNETS:
            ip(f"link delete {bridge}")
