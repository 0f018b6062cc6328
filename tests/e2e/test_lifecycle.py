"""One cluster's life, from a create that is killed to its deletion. The tests run in order."""

import json
import os
from dataclasses import dataclass
from pathlib import Path

import pytest
import urllib3

from tests.e2e.users import EXAMPLES, REALLY_ROOT, User, eventually, manifest, pod, user_at

pytestmark = pytest.mark.binaries

PORT = 18080
WORKERS = ("-l", "kubewright/instancegroup=nodes")
HOST_SETTINGS = (
    "vm/overcommit_memory",
    "kernel/panic",
    "kernel/panic_on_oops",
    "kernel/keys/root_maxkeys",
    "kernel/hostname",
    "net/ipv4/ip_forward",
    "net/ipv4/conf/all/route_localnet",
)


@dataclass
class Life:
    user: User
    control_planes: int
    host: dict

    def manifest(self, workers=2):
        ports = {"local": {"ports": [{"hostPort": PORT, "nodePort": 30080}]}}
        return manifest("life", self.control_planes, workers, cluster=ports)

    def apply(self, workers=2):
        done = self.user.kubewright("apply", "-f", "-", "--yes", stdin=self.manifest(workers))
        self.user.assert_plan_is_empty("life")
        return done


def host_state():
    return {
        "settings": {name: Path("/proc/sys", name).read_text() for name in HOST_SETTINGS},
        "mounts": Path("/proc/self/mountinfo").read_text(),
        "interfaces": sorted(Path("/proc/self/net/dev_snmp6").glob("*")),
        "cgroups": [top for top, _, _ in os.walk("/sys/fs/cgroup") if "kubewright-life" in top],
    }


@pytest.fixture(scope="module", params=[1, 3], ids=["1-as-ordinary-user", "3-as-root"])
def life(request, tmp_path_factory):
    with user_at(tmp_path_factory.mktemp("life"), ordinary=request.param == 1) as user:
        yield Life(user, request.param, host_state())


def test_a_create_that_is_killed_is_finished_by_running_it_again(life):
    user = life.user
    user.kubectl("config", "set-cluster", "other", "--server=https://other.example.com")
    for last_words in ("Launching machines", "Applying add-ons"):
        with user.start("kubewright", "apply", "-f", "-", "--yes") as process:
            process.stdin.write(life.manifest())
            process.stdin.close()
            assert any(last_words in line for line in process.stderr)
            process.kill()

    life.apply()

    nodes = user.get("nodes")
    assert len(nodes) == life.control_planes + 2
    for node in nodes:
        assert {c["type"]: c["status"] for c in node["status"]["conditions"]}["Ready"] == "True"
    assert user.get("serviceaccount", "default")["metadata"]["name"] == "default"
    assert len(user.directories()) == 1
    user.kubewright("validate", "cluster")


def test_pods_on_different_nodes_reach_each_other_and_a_service_by_name(life):
    user = life.user
    first, second = user.nodes(*WORKERS)
    serve = "echo served | tee /tmp/index.html; httpd -f -p 80 -h /tmp"
    user.create(pod("server", serve, node=first), pod("client", node=second))
    user.kubectl("expose", "pod", "server", "--port=80")
    user.await_ready("server", "client")
    address = user.get("pod", "server")["status"]["podIP"]

    for client, target in (("client", address), ("client", "server"), ("server", "server")):
        fetch = f"timeout 3 wget -qO- http://{target}"
        assert eventually(lambda: user.shell(client, fetch)) == "served\n"  # noqa: B023


def test_logs_and_exec_work(life):
    assert life.user.kubectl("logs", "server") == "served\n"
    assert life.user.kubectl("exec", "-i", "client", "--", "cat", stdin="echoed") == "echoed"
    node = life.user.nodes(*WORKERS)[0]
    assert "Successfully registered node" in life.user.kubewright("logs", node, "kubelet").stdout


def test_a_published_port_leads_to_a_service(life):
    life.user.kubectl("apply", "-f", EXAMPLES / "web.yaml")
    life.user.kubectl("rollout", "status", "deployment/web", "--timeout=120s")
    assert eventually(published_page).startswith(b"Hello from web-")


def published_page():
    return urllib3.request("GET", f"http://127.0.0.1:{PORT}", timeout=3, retries=False).data


def test_the_api_is_closed_to_strangers_and_secrets_are_encrypted(life):
    server = life.user.kubectl("config", "view", "--minify", "-o=jsonpath={..server}")
    stranger = urllib3.PoolManager(cert_reqs="CERT_NONE")
    with pytest.warns(urllib3.exceptions.InsecureRequestWarning):
        codes = [stranger.request("GET", server + path).status for path in ("/readyz", "/version")]
    assert codes == [200, 401]

    life.user.kubectl("create", "secret", "generic", "kept", "--from-literal=key=secret-marker")
    life.user.kubectl("create", "configmap", "kept", "--from-literal=key=public-marker")
    logs = list(life.user.directories()[0].glob("disks/*/main/member/wal/*.wal"))
    assert any(b"public-marker" in log.read_bytes() for log in logs)
    assert not any(b"secret-marker" in log.read_bytes() for log in logs)


def test_the_isolation_level_holds_what_it_says(life):
    full = REALLY_ROOT and life.control_planes == 3
    limited = {"resources": {"limits": {"memory": "32Mi"}}}
    ids = {"runAsUser": 1234, "fsGroup": 1234}
    life.user.create(pod("limited", container=limited, securityContext=ids))
    life.user.await_ready("limited")

    assert life.user.shell("limited", "id -u") == ("1234\n" if full else "0\n")
    greedy = life.user.run("kubectl", "exec", "limited", "--", *DD, code=None)
    assert (greedy.returncode != 0) == full
    life.user.kubectl("delete", "pod", "limited")


DD = ("dd", "if=/dev/zero", "of=/dev/null", "bs=200M", "count=1")


def test_a_group_scales_up_and_down_with_a_drain(life):
    user = life.user
    before = user.nodes(*WORKERS)
    life.apply(workers=3)
    (added,) = set(user.nodes(*WORKERS)) - set(before)
    user.kubectl("scale", "deployment/web", "--replicas=3")
    user.kubectl("rollout", "status", "deployment/web", "--timeout=120s")
    assert added in web_nodes(user)

    shrunk = life.apply(workers=2)

    assert f"Draining {added}" in shrunk.stderr
    assert user.nodes(*WORKERS) == before
    user.kubectl("rollout", "status", "deployment/web", "--timeout=120s")
    assert web_nodes(user) == set(before)
    assert not (user.directories()[0] / "machines" / added).exists()


def web_nodes(user):
    return {each["spec"]["nodeName"] for each in user.get("pods", "-l", "app=web")}


def test_stopping_every_process_and_applying_again_loses_nothing(life):
    user = life.user
    claim = {
        "apiVersion": "v1",
        "kind": "PersistentVolumeClaim",
        "metadata": {"name": "data"},
        "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}},
    }
    mounted = {"volumeMounts": [{"name": "data", "mountPath": "/data"}]}
    volumes = [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]
    user.create(claim, pod("keeper", container=mounted, volumes=volumes))
    user.await_ready("keeper")
    user.shell("keeper", "echo precious > /data/file")
    before = identities(user)

    user.cut_power()
    user.kubectl("get", "nodes", code=1)
    preview = json.loads(user.kubewright("update", "cluster", "life", "-o", "json").stdout)
    assert {(c["action"], c["disruption"]) for c in preview["changes"]} == {("update", "nothing")}
    life.apply()

    assert identities(user) == before
    assert user.kubectl("get", "secret", "kept", "-o=jsonpath={.data.key}")
    assert eventually(lambda: user.shell("keeper", "cat /data/file")) == "precious\n"
    assert eventually(published_page).startswith(b"Hello from web-")


def identities(user):
    kinds = "nodes,pods,deployments,services,secrets,configmaps,pvc,pv"
    return {each["metadata"]["uid"] for each in user.get(kinds, "-A")}


def test_deleting_a_claim_removes_its_directory(life):
    volumes = life.user.directories()[0] / "volumes"
    assert len(list(volumes.iterdir())) == 1
    life.user.kubectl("delete", "pod/keeper", "pvc/data")
    eventually(lambda: not life.user.get("pv"))
    assert list(volumes.iterdir()) == []


def test_delete_leaves_no_process_mount_file_or_kubeconfig_entry(life):
    user = life.user
    user.assert_plan_is_empty("life")
    processes = user.processes()
    assert len(processes) > 20

    user.kubewright("delete", "cluster", "life", "--yes")

    assert [pid for pid in processes if Path(f"/proc/{pid}/cwd").exists()] == []
    assert host_state() == life.host
    assert [path for path in (user.home / ".local").rglob("*") if not path.is_dir()] == []
    assert user.directories() == []
    kubeconfig = (user.home / ".kube/config").read_text()
    assert "life" not in kubeconfig
    assert "other.example.com" in kubeconfig
