"""Two clusters side by side, made from flags: images, the way out, and changes of settings."""

import hashlib
import io
import json
import subprocess
import tarfile
from contextlib import contextmanager

import pytest
import urllib3

from kubewright.binaries.image_archives import add_file
from kubewright.clouds.local.images import busybox_archive, write_image
from kubewright.events import ignore
from kubewright.services.tools import binary
from tests.downloads import registry
from tests.e2e.users import REALLY_ROOT, eventually, pod, user_at

pytestmark = pytest.mark.binaries

# An address of the tests' own network namespace. Pods cannot reach its loopback, by design.
OUTSIDE = "192.0.2.10"
REGISTRY = f"{OUTSIDE}:5000"


@pytest.fixture(scope="module")
def user(tmp_path_factory):
    with user_at(tmp_path_factory.mktemp("settings")) as user:
        mirror = f"spec.containerd.registryMirrors.images.test=http://{REGISTRY}"
        user.kubewright(
            "create",
            "cluster",
            "demo",
            "--cloud",
            "local",
            "--set",
            mirror,
            "--set",
            "spec.local.registryPort=5001",
            "--yes",
        )
        yield user


def change(user, group, *assignments, code=0):
    user.kubewright("edit", "ig", group, "--name", "demo", *assignments)
    done = user.kubewright("reconcile", "cluster", "demo", "--yes", code=code)
    if code == 0:
        user.assert_plan_is_empty("demo")
    return done


def layer_saying(words):
    """Busybox, and a file that belongs to neither root nor the user."""
    with tarfile.open(busybox_archive(ignore)) as image:
        content = io.BytesIO(image.extractfile(max(image, key=lambda file: file.size)).read())
    with tarfile.open(fileobj=content, mode="a") as layer:
        file = tarfile.TarInfo("words")
        file.size, file.uid, file.gid = len(words), 101, 101
        layer.addfile(file, io.BytesIO(words.encode()))
    return content.getvalue()


def words_in(user, name, image, node=None):
    user.create(pod(name, image=image, node=node))
    user.await_ready(name)
    words = user.shell(name, "cat /words")
    user.kubectl("delete", "pod", name)
    return words


@pytest.fixture
def outside_registry(tmp_path):
    interfaces = subprocess.check_output(["ip", "-brief", "link"], text=True).splitlines()
    assert len(interfaces) == 1, "this test changes the network, so run it with scripts/offline"
    subprocess.run(["ip", "address", "add", OUTSIDE, "dev", "lo"], check=True)
    try:
        with registry_at(REGISTRY, tmp_path):
            yield
    finally:
        subprocess.run(["ip", "address", "del", f"{OUTSIDE}/32", "dev", "lo"], check=True)


@contextmanager
def registry_at(address, directory, tls=None):
    storage = {"filesystem": {"rootdirectory": str(directory)}}
    http = {"addr": address, **({"tls": tls} if tls else {})}
    settings = {"version": "0.1", "storage": storage, "http": http}
    (directory / "registry.yml").write_text(json.dumps(settings))
    with subprocess.Popen([registry(), "serve", directory / "registry.yml"]) as server:
        try:
            eventually(lambda: urllib3.request("GET", f"http://{address}/v2/").status in (200, 400))
            yield
        finally:
            server.kill()


def push(archive, repository, address=REGISTRY):
    base = f"http://{address}/v2/{repository}"
    with tarfile.open(archive) as image:
        files = {file.name: image.extractfile(file).read() for file in image}
    for name in (name for name in files if name.startswith("blobs/")):
        upload = urllib3.request("POST", f"{base}/blobs/uploads/").headers["Location"]
        digest = name.removeprefix("blobs/").replace("/", ":")
        assert urllib3.request("PUT", f"{upload}&digest={digest}", body=files[name]).status == 201
    (entry,) = json.loads(files["index.json"])["manifests"]
    body = files["blobs/" + entry["digest"].replace(":", "/")]
    headers = {"Content-Type": entry["mediaType"]}
    assert urllib3.request("PUT", f"{base}/manifests/1", body=body, headers=headers).status == 201


def test_flags_make_one_control_plane_node_and_one_worker(user):
    assert user.nodes() == ["control-plane-1", "nodes-1"]
    user.assert_plan_is_empty("demo")


@pytest.mark.usefixtures("outside_registry")
def test_pods_and_image_pulls_get_out(user, tmp_path):
    write_image(tmp_path / "image.tar", "unused", layer_saying("pulled"), {"Env": ["PATH=/bin"]})
    push(tmp_path / "image.tar", "team/app")

    assert words_in(user, "pulled", "images.test/team/app:1") == "pulled"

    user.create(pod("caller"))
    user.await_ready("caller")
    assert "team/app" in user.shell("caller", f"wget -qO- http://{REGISTRY}/v2/_catalog")
    user.kubectl("delete", "pod", "caller")


def test_images_and_charts_come_from_a_registry_on_the_host(user, tmp_path):
    write_image(tmp_path / "image.tar", "unused", layer_saying("near"), {"Env": ["PATH=/bin"]})
    (tmp_path / "note/templates").mkdir(parents=True)
    (tmp_path / "note/Chart.yaml").write_text("{apiVersion: v2, name: note, version: 1.0.0}")
    (tmp_path / "note/templates/a.yaml").write_text(
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: note}}"
    )
    helm, chart = binary("helm", ignore), "spec.services.note.helm"
    with registry_at("127.0.0.1:5001", tmp_path):
        push(tmp_path / "image.tar", "app", "127.0.0.1:5001")
        assert words_in(user, "near", "localhost:5001/app:1") == "near"
        user.run(helm, "package", tmp_path / "note")
        user.run(helm, "push", "--plain-http", "note-1.0.0.tgz", "oci://localhost:5001/charts")
        source = (
            f"--set={chart}.chart=oci://localhost:5001/charts/note",
            f"--set={chart}.version=1.0.0",
        )
        user.kubewright("edit", "cluster", "demo", *source)
    user.kubewright("update", "cluster", "demo", "--yes")
    assert user.get("configmap", "note")
    user.assert_plan_is_empty("demo")


def docker_save(archive, name, layer):
    config = {
        "architecture": "amd64",
        "os": "linux",
        "config": {"Env": ["PATH=/bin"]},
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer).hexdigest()}"]},
    }
    listing = [{"Config": "config.json", "RepoTags": [name], "Layers": ["one/layer.tar"]}]
    with tarfile.open(archive, "w") as tar:
        add_file(tar, "one/layer.tar", layer)
        add_file(tar, "config.json", json.dumps(config).encode())
        add_file(tar, "manifest.json", json.dumps(listing).encode())


def test_loaded_images_reach_present_and_later_nodes_and_settings_reach_the_node(user, tmp_path):
    write_image(tmp_path / "oci.tar", "my.test/oci:1", layer_saying("oci"), {"Env": ["PATH=/bin"]})
    docker_save(tmp_path / "saved.tar", "saved:1", layer_saying("saved"))
    for archive in ("oci.tar", "saved.tar"):
        user.kubewright("load", "image", tmp_path / archive, "--name", "demo")
    assert words_in(user, "oci", "my.test/oci:1") == "oci"

    asset = {"name": "note", "path": "/srv/note", "content": "$HOME ${name} `id`"}
    change(
        user,
        "nodes",
        "--set=spec.kubelet.maxPods=42",
        "--set=spec.nodeLabels.node-role.kubernetes.io/web=yes",
        "--set=spec.taints=team=web:PreferNoSchedule",
        *(f"--set=spec.fileAssets[0].{field}={value}" for field, value in asset.items()),
    )

    assert user.nodes() == ["control-plane-1", "nodes-2"]
    node = user.get("node", "nodes-2")
    assert node["status"]["capacity"]["pods"] == "42"
    assert node["metadata"]["labels"]["node-role.kubernetes.io/web"] == "yes"
    assert node["spec"]["taints"] == [{"key": "team", "value": "web", "effect": "PreferNoSchedule"}]
    assert (user.directories()[0] / "machines/nodes-2/root/srv/note").read_text() == asset[
        "content"
    ]
    assert words_in(user, "oci", "my.test/oci:1", "nodes-2") == "oci"
    assert words_in(user, "saved", "saved:1", "nodes-2") == "saved"


def test_a_node_that_cannot_come_up_shows_its_service_and_log_and_the_old_one_stays(user):
    # Only the machine can tell that it has too few CPUs for this.
    settings = ("cpuManagerPolicy=static", "systemReserved.cpu=9999")
    failed = change(user, "nodes", *(f"--set=spec.kubelet.{each}" for each in settings), code=1)

    assert "kubelet fails on nodes-3" in failed.stderr
    assert "unable to reserve the required amount of CPUs" in failed.stderr
    assert user.nodes() == ["control-plane-1", "nodes-2"]

    change(
        user,
        "nodes",
        "--unset=spec.kubelet.cpuManagerPolicy",
        "--unset=spec.kubelet.systemReserved",
    )
    assert user.nodes() == ["control-plane-1", "nodes-2"]


def test_another_users_cluster_runs_beside_it_with_subordinate_ids(user, tmp_path_factory):
    with user_at(tmp_path_factory.mktemp("beside"), ordinary=True, subordinate=True) as other:
        other.kubewright("create", "cluster", "demo", "--cloud=local", "--yes")
        other.create(pod("own", securityContext={"runAsUser": 1234}))
        other.await_ready("own")

        assert other.shell("own", "id -u") == ("1234\n" if REALLY_ROOT else "0\n")
        assert user.get("pods") == []
        other.assert_plan_is_empty("demo")
    user.kubewright("validate", "cluster", "demo")
    user.assert_plan_is_empty("demo")
