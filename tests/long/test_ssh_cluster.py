"""The years of a cluster of 3 + 2 hosts. The tests run in order."""

import json
import socket
from contextlib import contextmanager

import pytest

from kubewright.clouds.local.images import busybox_archive
from kubewright.events import ignore
from kubewright.lifecycle.self_managed.cluster import SelfManagedCluster
from kubewright.node.balancer import Balancer, ReadyServers
from tests.boot.world import KUBERNETES
from tests.e2e.test_operations import Earlier
from tests.e2e.traffic import PORT, context_of, serve_web, unbroken_traffic
from tests.e2e.users import eventually
from tests.ssh.conftest import rack  # noqa: F401
from tests.ssh.rack import NAME

pytestmark = [pytest.mark.binaries, pytest.mark.timeout(1500)]

_API = 16443


class Years:
    """The manifest as it is now, and what each step ends with."""

    def __init__(self, rack):  # noqa: F811
        self.rack, self.user, self.blank = rack, rack.user, {}
        self.control_plane, self.workers, self.version = ["a", "b", "c"], ["d", "e"], KUBERNETES[0]

    @property
    def hosts(self):
        return sorted([*self.control_plane, *self.workers])

    def add(self, *names, **options):
        self.rack.add(*names, **options)
        self.blank |= {name: self.rack.state(name) for name in names}

    def apply(self, control_plane=None, workers=None, **options):
        hosts = control_plane or self.control_plane, workers or self.workers
        done = self.rack.apply(*hosts, cluster={"kubernetesVersion": self.version}, **options)
        if not done.returncode:
            self.control_plane, self.workers = hosts
        return done.stderr

    def assert_well(self):
        self.user.kubewright("validate", "cluster", "--wait=3m")
        self.user.assert_plan_is_empty(NAME)
        assert self.user.nodes() == self.hosts
        assert self.user.kubectl("get", "secret/kept", "-o=jsonpath={.data.key}") == "a2VwdA=="

    def etcd_members(self):
        ask = "kubewright-agent etcd ask members {}"
        listed = json.loads(self.rack.run(self.control_plane[-1], ask))["main"]
        return sorted(each["name"] for each in listed if each["healthy"] and not each["learner"])

    @contextmanager
    def load_balancers(self):
        """What a user would put in front of the API servers, and of a NodePort."""
        addresses, servers = self.rack.addresses, ReadyServers()
        servers.follow([addresses[each] for each in self.control_plane if each != "b"])
        targets = {
            _API: lambda: [(each, 6443) for each in servers.ready()],
            PORT: lambda: [(addresses[each], 30081) for each in self.workers],
        }
        made = [Balancer(socket.create_server(("127.0.0.1", p)), to) for p, to in targets.items()]
        self.user.kubewright("export", "kubeconfig", f"--api-server=https://127.0.0.1:{_API}")
        eventually(servers.ready)
        try:
            yield
        finally:
            servers.follow([])
            for each in made:
                each.close()
            self.user.kubewright("export", "kubeconfig")


@pytest.fixture(scope="module")
def years(rack):  # noqa: F811
    made = Years(rack)
    rack.add("jump", "b")
    rack.hide_behind("jump", "b")
    made.blank["b"] = rack.state("b")
    made.add("a", "c", "d")
    made.add("e", subnet="far")
    return made


def test_pods_on_all_hosts_reach_each_other_and_dns(years):
    years.apply()
    years.user.kubectl("create", "secret", "generic", "kept", "--from-literal=key=kept")
    years.rack.assert_pods_talk(*years.hosts)
    years.rack.write_to_volume("d", "first")
    assert years.etcd_members() == ["a", "b", "c"]
    years.assert_well()


def test_an_upgrade_refuses_no_write_and_fails_no_call(years):
    user = years.user
    user.kubewright("load", "image", busybox_archive(ignore))
    serve_web(user)
    years.version = KUBERNETES[-1]
    with years.load_balancers(), unbroken_traffic(user, NAME):
        years.apply()

    versions = {each["status"]["nodeInfo"]["kubeletVersion"] for each in user.get("nodes")}
    assert versions == {f"v{KUBERNETES[-1]}"}
    assert "before-upgrade" in user.kubewright("backup", "list").stdout
    eventually(lambda: user.shell("db-0", "cat /data/file") == "first\nfirst\n")
    years.assert_well()


def test_all_hosts_come_back_from_a_power_cut_alone(years):
    for name in years.hosts:
        years.rack.power_off(name)
    for name in reversed(years.hosts):
        years.rack.power_on(name, wait=False)
    # No command of ours runs until the pod is back.
    eventually(lambda: years.user.shell("db-0", "cat /data/file") == "first\n" * 3, 300)
    years.assert_well()
    years.rack.assert_pods_talk("a", "d", "e")


def test_the_cluster_works_while_a_control_plane_host_is_cut_off(years):
    user = years.user
    with years.rack.partitioned("c"):
        eventually(lambda: user.kubectl("create", "configmap", "meanwhile", "--request-timeout=5s"))
        eventually(lambda: "NotReady" in user.kubectl("get", "node", "c"))
        years.rack.assert_pods_talk("d", "e")
        assert "c: does not answer" in years.apply(code=1)
        assert "c" in user.kubewright("validate", "cluster", code=1).stderr.split()
    years.assert_well()
    assert years.etcd_members() == ["a", "b", "c"]


def test_certificates_renew_through_the_control_plane(years, monkeypatch):
    def days_left():
        rows = json.loads(years.user.kubewright("get", "certificates", "-o=json").stdout)
        return {row["daysLeft"] for row in rows if row["holder"] != "authority"}

    monkeypatch.setenv("PATH", years.user.environment["PATH"])
    cluster = SelfManagedCluster.applied(context_of(years.user, clock=Earlier(300)), NAME)
    for name in ("c", "e"):
        cluster.fleet.renew_certificates(name, cluster.keyring, reboot=False)
    assert 64 in days_left()
    for name in ("c", "e"):
        # It checks daily, and as it starts.
        years.rack.run(name, "systemctl restart kubewright-watch")
    eventually(lambda: days_left() == {364}, 60)
    years.assert_well()


def test_a_changed_host_key_is_refused_until_the_spec_has_it(years):
    years.rack.change_host_key("d")
    before = years.rack.started("d")
    assert f"hostKey to:\n    {years.rack.host_key('d')}" in years.apply(code=1)
    entry = ("d", {"hostKey": years.rack.host_key("d")})
    years.apply(workers=[entry, "e"])
    years.apply(workers=["d", "e"])
    assert years.rack.started("d") == before
    del years.blank["d"]


def test_adding_a_worker_restarts_nothing(years):
    before = {name: years.rack.started(name) for name in years.hosts}
    years.add("f")
    years.apply(workers=["d", "e", "f"])
    assert {name: years.rack.started(name) for name in before} == before
    years.rack.assert_pods_talk("e", "f")
    years.assert_well()


def test_a_dead_worker_is_removed_and_resets_itself_when_it_returns(years):
    years.rack.power_off("e")
    assert "The host e was not reset" in years.apply(workers=["d", "f"])
    years.assert_well()

    years.rack.power_on("e")
    eventually(lambda: not years.rack.run("e", "ls -d /etc/kubewright", code=None), 180)
    eventually(lambda: years.rack.assert_is_as("e", years.blank["e"]), 20)
    years.assert_well()
    years.rack.discard("e")


def test_a_dead_control_plane_host_is_replaced_but_quorum_is_never_given_up(years):
    years.rack.power_off("c")
    years.rack.power_off("b")
    assert "quorum" in years.apply(["a"], code=1)
    years.rack.power_on("b")
    eventually(lambda: years.user.kubectl("get", "nodes", "--request-timeout=3s"))
    years.add("g")
    years.apply(["a", "b", "g"])
    assert years.etcd_members() == ["a", "b", "g"]
    years.assert_well()

    years.rack.power_on("c")
    eventually(lambda: not years.rack.run("c", "ls -d /etc/kubewright", code=None), 180)
    eventually(lambda: years.rack.assert_is_as("c", years.blank["c"]), 20)
    assert years.etcd_members() == ["a", "b", "g"]
    years.assert_well()


def test_a_living_control_plane_host_leaves_etcd_and_is_reset(years):
    years.apply(["b", "c", "g"])
    assert years.etcd_members() == ["b", "c", "g"]
    years.rack.assert_is_as("a", years.blank["a"])
    years.assert_well()


def test_a_backup_is_restored_onto_new_hosts(years):
    user = years.user
    backup = user.kubewright("backup", "create").stdout.strip()
    user.kubectl("create", "configmap", "later")
    for name in years.control_plane:
        years.rack.discard(name)
    years.add("x", "y", "z")
    assert "backup restore" in years.apply(["x", "y", "z"], code=1)
    years.control_plane = ["x", "y", "z"]

    user.kubewright("backup", "restore", backup, "--name", NAME, "--yes")

    assert years.etcd_members() == ["x", "y", "z"]
    user.kubectl("get", "configmap", "later", code=1)
    years.assert_well()
    eventually(lambda: user.shell("db-0", "cat /data/file").startswith("first\nfirst\n"))
    years.rack.assert_pods_talk("x", "f")


def test_a_rotation_shuts_out_the_old_ca(years):
    user, old = years.user, years.user.home / "old.kubeconfig"
    user.kubewright("export", "kubeconfig", "--admin", "--kubeconfig", old)
    user.kubewright("rotate", "ca", NAME, "--yes")
    as_before = ("--kubeconfig", old, "--insecure-skip-tls-verify", "get", "nodes")
    assert "must be logged in" in user.run("kubectl", *as_before, code=1).stderr
    years.assert_well()


def test_deleting_the_cluster_leaves_the_hosts_as_they_were(years):
    years.user.kubewright("delete", "cluster", NAME, "--yes")
    for name in years.blank.keys() & set(years.hosts):
        years.rack.assert_is_as(name, years.blank[name])
