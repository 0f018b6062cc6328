"""The checks of a host's system that the test hosts, on one kernel, cannot be made to fail."""

import time
from dataclasses import dataclass

import pytest

from kubewright.clouds.fleet import HostProblems
from kubewright.clouds.ssh.agent.firewall import removals
from kubewright.clouds.ssh.hosts import SeenHost
from kubewright.clouds.ssh.login import Login
from kubewright.clouds.ssh.preflight import Preflight
from tests.spec.samples import built

SPEC = """\
{apiVersion: kubewright/v1, kind: Cluster, metadata: {name: rack}, spec: {cloudProvider: ssh}}
---
apiVersion: kubewright/v1
kind: InstanceGroup
metadata: {name: main}
spec: {role: ControlPlane, hosts: {a: {address: a}}}
"""
DF = "Filesystem 1024-blocks Used Available Capacity Mounted on\n/dev/sda1 9 9 {} 9% /\n"
ADDRESS = "2: {0}    inet {1}/24 scope global {0}\n"
SOUND = {
    "machine": "aarch64",
    "glibc": "glibc 2.36",
    "systemd": "running",
    "dbus": "yes",
    "cgroup2": "cpuset cpu io memory pids",
    "free": DF.format(2**23),
    "addresses": ADDRESS.format("eth0", "198.51.100.4") + ADDRESS.format("eth1", "10.0.0.4"),
    "resolvers": "nameserver 10.0.0.1",
} | dict.fromkeys(("missing", "cgroups", "swap", "links", "routes", "listening", "runtimes"), "")


@dataclass(eq=False)
class Answers:
    sections: dict
    offset: int = 0
    server_address = "198.51.100.4"

    def query(self, script, max_age=0):
        if script == "date +%s":
            return str(int(time.time() + self.offset))
        found = (f"== {name}\n{text}\n" for name, text in self.sections.items())
        return "".join(found) if "== machine" in script else ""


def check(answers):
    manifest = built(SPEC)
    host = SeenHost("a", manifest.groups["main"].hosts["a"], "main", None, Login("a"), answers)
    Preflight(manifest, "id", "1.35.1", [host], ["a"]).check()


def test_a_sound_host_passes():
    assert check(Answers(SOUND)) is None


@pytest.mark.parametrize(
    ("sections", "words"),
    [
        ({"machine": "riscv64"}, "has the architecture riscv64"),
        ({"systemd": ""}, "does not run systemd"),
        ({"dbus": ""}, "does not run D-Bus"),
        ({"swap": "/swap file 9 0 -2"}, "has swap on"),
        ({"cgroup2": "cpuset cpu pids"}, "lacks the cgroup controllers memory"),
        (
            {"cgroup2": "", "cgroups": "4:cpu,cpuacct:/\n3:cpuset:/\n2:memory:/\n1:pids:/"},
            "has cgroup version 1, which Kubernetes 1.35.1 refuses",
        ),
        ({"free": DF.format(2**19)}, "has 0.5 GiB free in /"),
        ({"resolvers": "nameserver 127.0.0.53"}, "has no name server"),
        (
            {"addresses": SOUND["addresses"] + ADDRESS.format("eth2", "10.1.0.4")},
            "has no single address",
        ),
    ],
)
def test_each_fault_is_one_problem(sections, words):
    with pytest.raises(HostProblems, match=words) as raised:
        check(Answers(SOUND | sections))
    assert len(raised.value.problems) == 1


def test_a_clock_may_be_half_a_minute_off():
    check(Answers(SOUND, offset=-20))
    with pytest.raises(HostProblems, match=r"has a clock that is \d+s ahead"):
        check(Answers(SOUND, offset=60))


def test_a_reset_leaves_the_hosts_own_chains_and_rules():
    saved = """\
*filter
:INPUT DROP [0:0]
:KUBE-FIREWALL - [0:0]
:ufw-before-input - [0:0]
[1:60] -A INPUT -j KUBE-FIREWALL
[0:0] -A INPUT -j ufw-before-input
[0:0] -A KUBE-FIREWALL -j DROP
COMMIT
*nat
:OUTPUT ACCEPT [0:0]
[0:0] -A OUTPUT -m comment --comment "before kubewright" -j ACCEPT
COMMIT
"""
    assert removals(saved).splitlines() == [
        "*filter",
        ":KUBE-FIREWALL - [0:0]",
        "-D INPUT -j KUBE-FIREWALL",
        "-X KUBE-FIREWALL",
        "COMMIT",
    ]
