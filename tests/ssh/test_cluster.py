"""One cluster from its creation to its deletion. The tests share it, and run in order."""

import json
import shlex

import pytest

from kubewright.clouds.local.images import BUSYBOX, busybox_archive
from kubewright.events import ignore
from tests.boot.world import KUBERNETES
from tests.downloads import ROOT
from tests.e2e.users import eventually, pod
from tests.ssh.rack import NAME, PASSWORD

pytestmark = [pytest.mark.binaries, pytest.mark.timeout(420)]
WORKERS = ["d", ("e", {"user": "careful"})]
MOTD = {"fileAssets": [{"name": "motd", "path": "/etc/motd", "content": "Kubernetes runs here\n"}]}


@pytest.fixture(scope="module")
def before(rack):
    """The control plane is behind a jump host, and one worker on another network."""
    rack.add("jump", "a", "d")
    rack.add("e", subnet="far")
    rack.hide_behind("jump", "a")
    rack.run("d", "iptables --policy FORWARD DROP; iptables --append INPUT -s 192.0.2.1 -j DROP")
    rack.user.environment["KUBEWRIGHT_SUDO_PASSWORD"] = PASSWORD
    # Port 6443 is closed to the operator, so this is the only kubectl that gets through.
    rack.use_tunnel()
    return {name: rack.state(name) for name in "ade"}


def test_the_readmes_command_makes_a_cluster(rack, before):
    (line,) = (
        each for each in (ROOT / "README.md").read_text().splitlines() if "--cloud ssh" in each
    )
    words = shlex.split(line)[1:]
    words[words.index("--control-plane-hosts") + 1] = "a"
    words[words.index("--node-hosts") + 1] = "d,careful@e:22"
    spec = rack.documents(["a"])[0]["spec"]
    for section, fields in ((key, each) for key, each in spec.items() if isinstance(each, dict)):
        for field, value in fields.items():
            text = "=".join(*value.items()) if isinstance(value, dict) else value
            words += ["--set", f"spec.{section}.{field}={text}"]
    done = rack.user.kubewright(*words, "--kubernetes-version", KUBERNETES[-1])

    assert done.stderr.count("Pinned the host key") == 3
    assert rack.user.nodes() == ["a", "d", "e"]
    rack.user.assert_plan_is_empty(NAME)
    rack.user.kubewright("validate", "cluster")
    rack.assert_pods_talk("a", "d", "e")
    routes = rack.run("d", "ip route")
    assert f"via {rack.addresses['a']} dev eth0" in routes
    assert routes.count("dev kubewright") == 1


def test_hosts_have_no_more_than_they_need(rack, before):
    signers = "grep -rlE 'signer|keyring' /etc/kubernetes /var/lib/kubewright"
    assert rack.run("d", f"{signers}; ls /etc/kubernetes/pki/sa.key", code=None) == ""
    assert rack.run("a", "command -v python3", code=None) == ""
    listening = rack.run("a", "ss -Hlnt | awk '{print $4}'").split()
    for port in (2380, 3988, 4001, 10250):
        assert {each.rpartition(":")[0] for each in listening if each.endswith(f":{port}")} <= {
            rack.addresses["a"],
            "127.0.0.1",
        }
    assert PASSWORD not in rack.run("e", "journalctl --no-pager")
    assert not any(
        PASSWORD.encode() in file.read_bytes()
        for file in rack.user.home.rglob("*")
        if file.is_file()
    )


def test_a_loaded_image_runs_under_a_network_policy(rack, before):
    user = rack.user
    user.kubewright("load", "image", busybox_archive(ignore))
    assert f"{BUSYBOX}" in user.kubewright("get", "images").stdout
    serve = "echo up >/tmp/index.html; exec httpd -f -p 80 -h /tmp"
    user.create(pod("server", serve, node="d"), pod("client", node="e"))
    user.await_ready("server", "client")
    call = f"timeout 2 wget -qO- {user.get('pod', 'server')['status']['podIP']} || echo closed"
    eventually(lambda: user.shell("client", call) == "up\n")
    spec = {"podSelector": {"matchLabels": {"pod": "server"}}, "policyTypes": ["Ingress"]}
    user.create(
        {
            "apiVersion": "networking.k8s.io/v1",
            "kind": "NetworkPolicy",
            "metadata": {"name": "closed"},
            "spec": spec,
        }
    )
    eventually(lambda: user.shell("client", call) == "closed\n")
    user.kubectl("delete", "pod/server", "pod/client", "networkpolicy/closed")


def test_a_node_can_only_make_volumes_of_its_own(rack, before):
    def create(path, node):
        term = {"key": "kubernetes.io/hostname", "operator": "In", "values": [node]}
        spec = {
            "accessModes": ["ReadWriteOnce"],
            "capacity": {"storage": "1Mi"},
            "local": {"path": path},
        }
        spec["nodeAffinity"] = {"required": {"nodeSelectorTerms": [{"matchExpressions": [term]}]}}
        volume = {
            "apiVersion": "v1",
            "kind": "PersistentVolume",
            "metadata": {"name": "v"},
            "spec": spec,
        }
        as_d = (
            "--as=kubewright:provisioner:d",
            "--as-group=kubewright:provisioner",
            "--dry-run=server",
        )
        return rack.user.run(
            "kubectl", "create", "-f-", *as_d, stdin=json.dumps(volume), code=None
        ).stderr

    assert create("/var/lib/kubewright/volumes/v", "d") == ""
    assert "only manage its own volumes" in create("/var/lib/kubewright/volumes/v", "a")
    assert "only manage its own volumes" in create("/etc", "d")


def test_a_roll_is_in_place_and_keeps_volumes(rack, before):
    user = rack.user
    rack.write_to_volume("d", "first")
    uids, untouched = user.kubectl("get", "nodes", "-ojsonpath={..uid}"), rack.started("a")
    group = {"nodeLabels": {"tier": "web"}, "taints": ["new=yes:PreferNoSchedule"], **MOTD}
    said = rack.apply(["a"], WORKERS, group=group).stderr

    assert "Sending" not in said
    assert said.index("Waiting for d") < said.index("Draining e")
    assert (user.kubectl("get", "nodes", "-ojsonpath={..uid}"), rack.started("a")) == (
        uids,
        untouched,
    )
    assert user.nodes("-l", "tier=web") == ["d", "e"]
    assert user.get("node", "d")["spec"] == {
        "taints": [{"key": "new", "value": "yes", "effect": "PreferNoSchedule"}]
    }
    assert rack.run("e", "cat /etc/motd") == "Kubernetes runs here\n"
    eventually(lambda: user.shell("db-0", "cat /data/file") == "first\nfirst\n")


def test_a_host_that_fails_stops_the_roll_and_goes_back(rack, before):
    group = {"nodeLabels": {"tier": "web"}, "taints": ["new=yes:PreferNoSchedule"], **MOTD}
    untouched, broken = rack.started("e"), {"containerd": {"configOverride": "version = 99"}}
    said = rack.apply(["a"], WORKERS, group=group | broken, code=1).stderr

    assert "containerd fails on d" in said
    assert "d is back on its old configuration." in said
    assert rack.started("e") == untouched
    assert not rack.user.get("node", "d")["spec"].get("unschedulable")
    rack.apply(["a"], WORKERS, group=group)


def test_another_machine_at_a_hosts_address_is_never_touched(rack, before):
    rack.add("stranger")
    blank = rack.state("stranger")
    said = rack.apply(["a"], [("d", {"address": "stranger"}), WORKERS[1]], code=1).stderr
    assert "spec.hosts.d: shows the host key" in said
    swapped = [("d", {"address": "e", "hostKey": rack.host_key("e")})]
    assert "is the machine of this cluster's host e" in rack.apply(["a"], swapped, code=1).stderr
    other = rack.documents(["d"])
    other[0]["metadata"]["name"] = "other"
    said = rack.user.kubewright("apply", "-f-", "--yes", stdin=json.dumps(other), code=1).stderr
    assert f"belongs to the cluster {NAME}, as its host d" in said
    rack.assert_is_as("stranger", blank)
    rack.user.assert_plan_is_empty(NAME)


def test_a_host_with_a_volume_goes_only_if_that_is_allowed(rack, before):
    said = rack.apply(["a"], WORKERS[1:], code=1).stderr
    assert "InstanceGroup/nodes has local volumes on nodes that go: d" in said
    assert rack.user.nodes() == ["a", "d", "e"]


def test_logs_a_shell_a_backup_and_a_dump_reach_the_hosts(rack, before):
    user = rack.user
    assert "kubewright: starts on a" in user.kubewright("logs", "a", "agent").stdout
    assert user.kubewright("shell", "a", "--", "echo", "a  b", "$HOME").stdout == "a  b $HOME\n"
    name = user.kubewright("backup", "create").stdout.strip()
    assert name in user.kubewright("backup", "list").stdout
    user.kubewright("toolbox", "dump", "--dir", user.home / "dump")
    assert (user.home / "dump/logs/e/kubelet.log").stat().st_size > 1000


def test_deleting_the_cluster_leaves_the_hosts_as_they_were(rack, before):
    rack.run("d", "mkdir /srv/own /var/lib/kubelet/own; touch /srv/own/file")
    rack.run("d", "mount --bind /srv/own /var/lib/kubelet/own")
    rack.user.kubewright("delete", "cluster", NAME, "--yes")
    rack.run("d", "rm /srv/own/file; rmdir /srv/own")
    for name, state in before.items():
        rack.assert_is_as(name, state)
