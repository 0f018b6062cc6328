"""What goes wrong in a cluster's years, and the way out of each. The tests run in order."""

import json
import shutil
from datetime import UTC, datetime, timedelta

import pytest

from kubewright.clock import Clock
from kubewright.clouds.local.isolation import remove_tree
from kubewright.lifecycle.self_managed.cluster import SelfManagedCluster
from kubewright.node.config.machine import BIN, ETCD_MANAGER, PKI
from tests.e2e.traffic import PUBLISHED, context_of, serve_web, unbroken_traffic
from tests.e2e.users import eventually, manifest, pod, user_at

pytestmark = pytest.mark.binaries

WORKERS = ("-l", "kubewright/instancegroup=nodes")
SETTINGS = PUBLISHED | {
    "backups": {"interval": "30s"},
    "fileAssets": [{"path": "/srv/token", "content": "asset-marker"}],
}


class Earlier(Clock):
    def __init__(self, days):
        self._by = timedelta(days=days)

    def now(self):
        return super().now() - self._by


@pytest.fixture(scope="module")
def user(tmp_path_factory):
    with user_at(tmp_path_factory.mktemp("operations")) as user:
        user.environment["KUBEWRIGHT_CLUSTER_NAME"] = "demo"
        apply(user)
        user.kubectl("create", "secret", "generic", "kept", "--from-literal=key=secret-marker")
        yield user


def apply(user, control_planes=1, code=0, **more):
    spec = manifest("demo", control_planes, 2, cluster=SETTINGS, **more)
    done = user.kubewright("apply", "-f", "-", "--yes", stdin=spec, code=code)
    if code == 0:
        assert_well(user)
    return done


def assert_well(user):
    user.kubewright("validate", "cluster", "--wait=1m")
    user.assert_plan_is_empty("demo")


def fleet(user, **more):
    return SelfManagedCluster.applied(context_of(user, **more), "demo").fleet


def etcd_members(user):
    machine = next(each for each in fleet(user).machines() if each.serving)
    listed = fleet(user).request(machine.name, "members")["main"]
    return sorted(each["name"] for each in listed if each["healthy"] and not each["learner"])


def kept_secret(user):
    return user.kubectl("get", "secret", "kept", "-o=go-template={{.data.key | base64decode}}")


def backups(user):
    return [row["name"] for row in json.loads(user.kubewright("backup", "list", "-o=json").stdout)]


def test_a_blocked_drain_names_the_pod_and_the_budget_and_keeps_the_machine(user):
    serve_web(user, replicas=1)
    (web,) = user.get("pods", "-l", "pod=web")
    node, name = web["spec"]["nodeName"], web["metadata"]["name"]

    flags = ("--yes", "--drain-timeout=3s", "-v=1")
    done = user.kubewright("delete", "instance", node, *flags, code=1)

    blocked = f"pod default/{name} cannot be evicted: The disruption budget web needs 1"
    assert f"Draining {node}: {blocked}" in done.stderr
    assert f"Waited 3s for node {node} to drain: {blocked}" in done.stderr
    assert user.get("pod", name)["status"]["phase"] == "Running"
    serve_web(user)
    # What an eviction leaves that is killed once granted. It would block the pod for two minutes.
    granted = {"status": {"disruptedPods": {name: f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"}}}
    user.kubectl(
        "patch", "pdb/web", "--subresource=status", "--type=merge", "-p", json.dumps(granted)
    )
    user.kubewright("rolling-update", "cluster", "--yes", "--drain-timeout=1m")
    assert node not in user.nodes()
    assert len(user.nodes(*WORKERS)) == 2
    assert_well(user)


def test_update_replaces_nothing_and_a_replacement_that_never_joins_stops_the_roll(user):
    before = user.nodes()
    nowhere = {"path": "/etc/kubernetes/kubelet.conf", "content": json.dumps(NOWHERE)}
    user.kubewright(
        "replace",
        "-f-",
        stdin=manifest("demo", 1, 2, cluster=SETTINGS, group={"fileAssets": [nowhere]}),
    )
    assert "rolling-update cluster demo" in user.kubewright("update", "cluster", "--yes").stdout
    preview = user.kubewright("rolling-update", "cluster").stdout
    assert "replaces 2 machines of group nodes" in preview
    assert "file /etc/kubernetes/kubelet.conf" in preview
    assert "group main" not in preview

    done = user.kubewright("rolling-update", "cluster", "--yes", "--validation-timeout=6s", code=1)

    assert "has not joined the cluster. That is up to kubelet. Its log ends:" in done.stderr
    assert user.nodes() == before
    assert not any(node["spec"].get("unschedulable") for node in user.get("nodes"))
    assert (
        "kubewright logs nodes-4 kubelet" in user.kubewright("validate", "cluster", code=1).stderr
    )
    apply(user)
    assert user.nodes() == before
    assert not any(node["spec"].get("taints") for node in user.get("nodes", *WORKERS))


NOWHERE = {
    "clusters": [{"name": "c", "cluster": {"server": "https://127.0.0.1:1"}}],
    "contexts": [{"name": "c", "context": {"cluster": "c"}}],
    "current-context": "c",
}


def test_a_roll_is_killed_at_each_step_and_a_lone_control_plane_keeps_its_data(user):
    before = user.nodes()
    assert "the API is down" in user.kubewright("rolling-update", "cluster", "--force").stdout
    user.kill_at("Draining main", "rolling-update", "cluster", "--force", "--yes")
    for last_words in ("Launching machines in main", "Waiting for nodes-", "Removing nodes-"):
        user.kill_at(last_words, "rolling-update", "cluster", "--yes")

    user.kubewright("rolling-update", "cluster", "--yes")

    assert len(user.nodes()) == 3
    assert not set(user.nodes()) & set(before)
    assert kept_secret(user) == "secret-marker"
    assert_well(user)


def test_certificates_are_renewed_in_place_before_they_lapse_and_with_no_api_after(user):
    def age(days):
        cluster = SelfManagedCluster.applied(context_of(user, clock=Earlier(days)), "demo")
        for machine in cluster.fleet.machines():
            cluster.fleet.renew_certificates(machine.name, cluster.keyring, reboot=days > 365)

    def days_left():
        rows = json.loads(user.kubewright("get", "certificates", "-o=json").stdout)
        return {row["daysLeft"] for row in rows if row["holder"] != "authority"}

    age(300)
    booted = [machine.booted for machine in fleet(user).machines()]
    assert days_left() == {64}
    assert "renews them" in user.kubewright("validate", "cluster").stderr
    assert "It disrupts nothing" in user.kubewright("update", "cluster").stdout
    user.kubewright("update", "cluster", "--yes")
    assert days_left() == {364}
    assert [machine.booted for machine in fleet(user).machines()] == booted

    age(366)
    user.kubectl("get", "nodes", "--request-timeout=3s", code=1)
    assert "have expired" in user.kubewright("validate", "cluster", code=1).stderr
    user.kubewright("update", "cluster", "--yes")
    assert kept_secret(user) == "secret-marker"
    assert_well(user)


def test_etcd_is_backed_up_and_defragmented_with_nobody_asking(user):
    assert eventually(lambda: backups(user))[0].endswith("-scheduled")
    (main,) = (each for each in fleet(user).machines() if each.control_plane)
    login = f"--cacert={PKI}/etcd/ca.crt --cert={PKI}/etcd/peer.crt --key={PKI}/etcd/peer.key"
    script = f"""e() {{ {BIN}/etcdctl --endpoints=https://127.0.0.1:4001 {login} "$@"; }}
        for n in $(seq 45); do head -c 1000000 /dev/zero | e put junk; done
        e del junk
        e compact --physical $(e put junk x -w fields | sed -n 's/"Revision" : //p')
        for n in 1 2 3; do e put junk x; sleep 0.3; done"""
    for command in (["sh", "-ec", script], [*ETCD_MANAGER, "upkeep"]):
        assert fleet(user).control.request("run", name=main.name, command=command)["code"] == 0
    database = user.directories()[0] / "disks/main-1/main/member/snap/db"
    eventually(lambda: database.stat().st_size < 20e6)


def test_a_dump_has_logs_and_status_but_no_secret(user):
    user.create(pod("holder", container={"env": [{"name": "A", "value": "env-marker"}]}))
    user.kubewright("toolbox", "dump")
    user.kubectl("delete", "pod", "holder")
    files = {p.name: p.read_text() for p in (user.home / "demo-dump").rglob("*") if p.is_file()}
    assert "holder" in files["pods.json"]
    assert "Started kubelet" in files["kubelet.log"]
    assert not any("-marker" in text or "PRIVATE KEY" in text for text in files.values())


def test_the_control_plane_grows_survives_a_lost_disk_and_shrinks(user):
    with unbroken_traffic(user, "demo"):
        apply(user, 3)
    assert etcd_members(user) == ["main-1", "main-2", "main-3"]

    shutil.rmtree(user.directories()[0] / "disks/main-1")
    assert "has lost its etcd disk" in user.kubewright("validate", "cluster", code=1).stderr
    apply(user, 3)
    assert etcd_members(user) == ["main-1", "main-2", "main-3"]

    apply(user, 5)
    assert len(etcd_members(user)) == 5
    with unbroken_traffic(user, "demo"):
        apply(user, 1)
    assert etcd_members(user) == [disk.name for disk in (user.directories()[0] / "disks").iterdir()]
    assert (len(user.nodes()), kept_secret(user)) == (3, "secret-marker")


def test_a_restore_brings_back_a_cluster_that_has_lost_everything(user):
    backup = user.kubewright("backup", "create").stdout.strip()
    user.kubectl("create", "configmap", "later")
    user.cut_power()
    remove_tree(user.directories()[0])
    assert "backup restore" in apply(user, code=1).stderr
    assert user.directories() == []

    assert "destroys data" in user.kubewright("backup", "restore", backup).stdout
    user.kubewright("backup", "restore", backup, "--yes")

    assert (len(user.nodes()), kept_secret(user)) == (3, "secret-marker")
    user.kubectl("get", "configmap", "later", code=1)
    user.kubectl("rollout", "status", "deployment/web", "--timeout=120s")
    assert_well(user)


def test_kept_backups_restore_into_a_new_cluster_of_another_size_even_if_killed(user):
    backup = user.kubewright("backup", "create").stdout.strip()
    assert "--keep-backups keeps them" in user.kubewright("delete", "cluster").stdout
    user.kubewright("delete", "cluster", "--yes", "--keep-backups")
    assert backup in backups(user)
    apply(user, 3)

    user.kill_at("Removing main", "backup", "restore", backup, "--yes")
    assert "finishes a restore" in user.kubewright("update", "cluster").stdout
    apply(user, 3)

    assert (len(user.nodes()), kept_secret(user)) == (5, "secret-marker")
    assert any(name.endswith("-before-restore") for name in backups(user))
    user.kubewright("delete", "cluster", "--yes")
    assert [path for path in (user.home / ".local").rglob("*") if not path.is_dir()] == []
