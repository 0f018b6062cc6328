import pytest

from kubewright.clouds.local import addresses
from kubewright.clouds.local.cloud import LocalCloud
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
