import pytest

from kubewright import KubewrightError, load, open_store
from kubewright.clock import Clock
from kubewright.clouds import charts
from kubewright.clouds.local import addresses
from kubewright.clouds.local.cloud import LocalCloud
from kubewright.events import ignore
from kubewright.store.status import ClusterStatus
from tests.spec.samples import built, manifest


def assets(*paths):
    return "fileAssets:" + "".join(f"\n- {{path: {path}, content: x}}" for path in paths)


@pytest.mark.parametrize(
    ("path", "place"),
    [
        ("/usr/local/bin/tool", "/usr"),
        ("/lib64/x", "/lib64"),
        ("/proc/sys/x", "/proc"),
        ("/etc/hosts", "/etc/hosts"),
        ("/opt/kubewright/bin/kubelet", "/opt/kubewright"),
    ],
)
def test_a_file_where_nodes_cannot_write_is_refused_with_its_line(path, place):
    (problem,) = LocalCloud.problems(built(manifest(assets("/srv/fine", path))))
    assert str(problem).startswith(f"c.yaml:9: Cluster demo: spec.fileAssets[1].path: {place} ")
    assert "/srv" in problem.fix


def test_every_owners_files_are_checked_at_once():
    found = LocalCloud.problems(built(manifest(assets("/bin/a"), nodes=assets("/dev/b"))))
    assert [(each.kind, each.name) for each in found] == [
        ("Cluster", "demo"),
        ("InstanceGroup", "nodes"),
    ]


def test_paths_that_only_look_reserved_are_fine():
    paths = assets("/etc/hosts.allow", "/library/a", "/opt/acme/b", "/var/lib/c")
    assert LocalCloud.problems(built(manifest(paths))) == []


@pytest.mark.parametrize(
    ("local", "stored", "port"),
    [
        ("{}", None, "22222"),
        ("{}", "21000", "21000"),
        ("{apiPort: 6443}", "21000", "6443"),
        ("{ports: [{hostPort: 21000, nodePort: 80}]}", "21000", "22222"),
    ],
)
def test_the_status_stays_unless_the_spec_needs_another_port(monkeypatch, local, stored, port):
    monkeypatch.setattr(addresses, "choose_api_port", lambda *_: 22222)
    before = {"kubernetes": "1.34.3", "etcd": "older", "home": "/elsewhere"}
    desired = built(manifest(f"local: {local}"))
    earlier = ClusterStatus.decode(before | ({"apiPort": stored} if stored else {}))
    status = LocalCloud.resolve_status(desired, earlier, "")
    assert (status.encode()["apiPort"], status.endpoint) == (port, f"https://127.0.0.1:{port}")
    assert before.items() <= status.encode().items()
    assert LocalCloud.resolve_status(desired, status, "") == status


def test_whether_the_control_plane_runs_pods_is_decided_once():
    def after(status, workers):
        desired = built(manifest(nodes=f"minSize: {workers}"))
        status = LocalCloud.resolve_status(desired, status, "")
        cloud = LocalCloud(desired, "id", status, "file:///state", ignore, Clock())
        is_tainted = b"register-with-taints" in cloud.fleet.configs["control"].to_json()
        return status, is_tainted, cloud.warnings()

    new = ClusterStatus({"kubernetes": "1.34.3"})
    alone, is_tainted, warnings = after(new, 0)
    assert (is_tainted, warnings) == after(alone, 2)[1:] == (False, [])
    _, is_tainted, (warning,) = after(after(new, 2)[0], 0)
    assert is_tainted
    assert "has no workers" in warning


def test_an_older_cluster_gets_the_controllers_from_an_upgrade_alone():
    desired = built(manifest())
    older = ClusterStatus.decode({"kubernetes": "1.34.3", "home": "/a", "apiPort": "21000"})
    assert "controllers" not in LocalCloud.resolve_status(desired, older, "").versions
    assert "controllers" in LocalCloud.newest_versions(desired, "1.34.3", older)


@pytest.mark.parametrize(
    ("mounts", "words"),
    [
        ("{hostPath: src, nodePath: /src}", "hostPath: is relative"),
        ("{hostPath: /a, nodePath: /usr/src}", "overlaps /usr"),
        ("{hostPath: /a, nodePath: /var}", "overlaps /var/"),
        ("{hostPath: /a, nodePath: /src}, {hostPath: /b, nodePath: /src/b}", "overlaps /src"),
    ],
)
def test_a_mount_that_would_not_work_is_refused(mounts, words):
    (problem,) = LocalCloud.problems(built(manifest(f"local: {{mounts: [{mounts}]}}")))
    assert words in str(problem)


@pytest.mark.binaries
def test_a_chart_that_cannot_be_fetched_leaves_a_plan_incomplete_and_stops_an_apply(
    tmp_path, monkeypatch
):
    def refuse(*_):
        raise KubewrightError("no route")

    monkeypatch.setattr(charts, "render", refuse)
    text = manifest("metricsServer: {enabled: true, image: example.com/never-cached:v1}")
    (tmp_path / "c.yaml").write_text(text)
    store, desired = open_store(), load(tmp_path / "c.yaml")
    assert "could not get the add-on metrics-server" in store.plan(desired).unobserved
    with pytest.raises(KubewrightError, match="no route"):
        store.apply(desired)
    assert store.cluster_names() == []
