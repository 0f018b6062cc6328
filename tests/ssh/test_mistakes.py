"""What is wrong with a host is said once and at once, and changes nothing."""

import os
import pty
import subprocess
import time

import pytest

from tests.ssh.rack import NAME, PASSWORD

pytestmark = pytest.mark.binaries


@pytest.fixture(scope="module", autouse=True)
def hosts(rack):
    rack.add("a", "b")
    rack.add("c", subnet="far")
    before = {name: rack.state(name) for name in "abc"}
    yield
    assert {name: rack.state(name) for name in "abc"} == before
    assert "no clusters" in rack.user.kubewright("get", "clusters", code=None).stderr


def refusal(rack, *hosts, **options):
    said = rack.apply(*hosts, code=1, **options).stderr
    assert PASSWORD not in said
    return said


def preview(rack, *hosts, **options):
    return rack.user.kubewright("apply", "-f", rack.write(*hosts, **options)).stdout


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ({"address": "10.77.1.99"}, "does not answer: connect to host 10.77.1.99 port 22"),
        (
            {"port": 2222},
            "does not answer: connect to host 10.77.1.11 port 2222: Connection refused",
        ),
        ({"address": "nowhere.invalid"}, "does not answer: Could not resolve hostname"),
        ({"user": "stranger"}, "refuses the login: stranger@10.77.1.11: Permission denied"),
        ({"user": "careful"}, "asks for sudo's password\n  Set KUBEWRIGHT_SUDO_PASSWORD"),
        ({"privateAddress": "10.77.1.77"}, "does not have the address 10.77.1.77"),
        ({"address": "10.77.1.10"}, "has the address 10.77.1.10, as a has"),
    ],
)
def test_a_bad_entry_gives_one_error_at_its_line(rack, entry, words):
    said = refusal(rack, ["a"], [("b", entry)])
    assert said.startswith(
        f"Error: {rack.user.home}/cluster.yaml:5: InstanceGroup nodes: spec.hosts.b: {words}"
    )
    assert said.count("spec.hosts") == 1


def test_a_host_without_sudo_can_be_used_by_root_alone(rack):
    rack.run("b", "mount --bind /dev/null /usr/bin/sudo")
    try:
        assert "b: has no sudo, and the login is not root" in refusal(rack, ["a"], ["b"])
        assert "create Host b" in preview(rack, ["a"], [("b", {"user": "root"})])
    finally:
        rack.run("b", "umount /usr/bin/sudo")


@pytest.mark.parametrize(
    ("user", "password", "words"),
    [
        ("careful", "wrong", "refuses the password for sudo"),
        ("guest", PASSWORD, "refuses sudo: guest is not in the sudoers file"),
    ],
)
def test_sudo_says_why_it_refuses(rack, monkeypatch, user, password, words):
    monkeypatch.setitem(rack.user.environment, "KUBEWRIGHT_SUDO_PASSWORD", password)
    assert words in refusal(rack, [("a", {"user": user})])


def test_the_password_for_sudo_is_typed_once_for_all_hosts_and_not_shown(rack):
    file = rack.write(["a"], ["b"], cluster={"ssh": {"user": "careful"}})
    terminal, its_end = pty.openpty()
    ends = dict.fromkeys(("stdin", "stdout", "stderr"), its_end)
    command = ["setsid", "--ctty", "--wait", "kubewright", "apply", "-f", file]
    with subprocess.Popen(command, env=rack.user.environment, **ends) as process:
        shown = b""
        while b"Add --yes" not in shown and b"Error" not in shown:
            had_asked = b"Password for sudo" in shown
            shown += os.read(terminal, 2**16)
            if not had_asked and b"Password for sudo" in shown:
                os.write(terminal, f"{PASSWORD}\n".encode())
    assert (process.returncode, shown.count(b"Password for sudo")) == (0, 1)
    assert PASSWORD.encode() not in shown


def test_a_key_is_checked_against_the_spec_or_else_against_known_hosts(rack):
    right, wrong = rack.host_key("a"), rack.host_key("b")
    assert f"set the host's hostKey to:\n    {right}" in refusal(rack, [("a", {"hostKey": wrong})])
    rack.known_hosts.write_text(known := f"{rack.addresses['a']} {wrong}\n")
    try:
        assert "differs from the one in known_hosts" in refusal(rack, ["a"])
        assert "create Host a" in preview(rack, [("a", {"hostKey": f"{right} root@a"})], ["b"])
        assert rack.known_hosts.read_text() == known
    finally:
        rack.known_hosts.unlink()


def test_the_users_own_strict_checking_holds(rack):
    rack.configure("strict", f"HostName {rack.addresses['a']}", "StrictHostKeyChecking yes")
    assert "which is not in known_hosts" in refusal(rack, ["strict"])


def test_a_jump_host_that_fails_is_told_from_the_host_behind_it(rack):
    rack.configure("behind", f"HostName {rack.addresses['b']}", "ProxyJump a")
    assert "is behind a jump host whose key is unknown" in refusal(rack, ["behind"])


def test_all_problems_come_in_one_report_each_with_its_fix(rack):
    closed = "table inet own { chain in { type filter hook input priority 0; %s; }; }"
    rack.run(
        "a", "nft -f - <<END\n" + closed % "tcp dport 6443 drop; udp dport 8472 drop" + "\nEND"
    )
    rack.run("b", "systemd-run --unit=squatter /usr/sbin/sshd -D -p 10250")
    rack.run("b", "mount --bind /dev/null /usr/sbin/nft; touch /var/lib/containerd/meta.db")
    rack.run("b", "printf '[Service]\\nExecStart=/bin/true\\n' >/run/systemd/system/k3s.service")
    rack.run("b", "ip address add 100.100.7.1/24 dev eth0")
    time.sleep(0.3)
    try:
        said = refusal(rack, ["a"], ["b", "c"], cluster={"kubernetesVersion": "1.34.3"})
    finally:
        rack.run("a", "nft delete table inet own")
        rack.run(
            "b", "systemctl stop squatter; umount /usr/sbin/nft; rm /var/lib/containerd/meta.db"
        )
        rack.run(
            "b", "rm /run/systemd/system/k3s.service; ip address delete 100.100.7.1/24 dev eth0"
        )
    assert "6 problems" in said
    for words in (
        "a: cannot be reached at 10.77.1.10 on TCP 6443, UDP 8472 from c\n  Open them",
        "b: lacks nft\n  Install them, as with `apt-get install nftables`.",
        "b: has another container runtime or cluster: k3s\n",
        "b: has files where the cluster keeps its own: /var/lib/containerd/meta.db\n",
        "b: has TCP port 10250 in use by sshd\n  Free it, for the kubelet.",
        "b: uses the network 100.100.7.0/24, which overlaps podCIDR",
    ):
        assert words in said


def test_pod_traffic_does_not_cross_public_addresses_unencrypted(rack):
    rack.add("p", subnet="public")
    said = refusal(rack, ["a"], ["p"])
    assert "p: would send pod traffic unencrypted from its public address 203.0.113.10" in said
    assert "cilium" in said
    assert "calico" in said
    assert f"create Cluster {NAME}" in preview(rack, ["p"])
