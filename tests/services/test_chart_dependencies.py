"""A local chart's dependencies, with the real Helm and a chart repository on loopback."""

import io
import shutil
import subprocess
import tarfile
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
import yaml

from kubewright.events import ignore
from kubewright.lifecycle.stored.renderings import stored
from kubewright.services.tools import binary
from kubewright.store.state import open_state
from tests.spec.samples import manifest

pytestmark = pytest.mark.binaries

MAP = """\
apiVersion: v1
kind: ConfigMap
metadata: {name: "{{ .Chart.Name }}-{{ .Chart.Version }}"}
"""
PREVIEW = "apply -f c.yaml"


def helm(*arguments):
    subprocess.run([binary("helm", ignore), *arguments], check=True, capture_output=True)


def chart(directory, *dependencies, version="1.0.0", template=MAP):
    Path(directory, "templates").mkdir(parents=True, exist_ok=True)
    Path(directory, "templates/map.yaml").write_text(template)
    metadata = {"apiVersion": "v2", "name": Path(directory).name, "version": version}
    Path(directory, "Chart.yaml").write_text(
        yaml.dump(metadata | {"dependencies": [*dependencies]})
    )


class Repository(ThreadingHTTPServer):
    authorization = None

    class Handler(SimpleHTTPRequestHandler):
        def do_GET(self):
            if self.headers["Authorization"] == self.server.authorization:
                super().do_GET()
            else:
                self.send_error(401)

        def log_message(self, *arguments):
            pass

    def __init__(self, directory):
        super().__init__(("127.0.0.1", 0), partial(self.Handler, directory=directory))
        self.directory, self.url = directory, f"http://127.0.0.1:{self.server_port}"

    def publish(self, version):
        chart(self.directory / "redis", version=version)
        helm("package", self.directory / "redis", "--destination", self.directory)
        helm("repo", "index", self.directory)

    def redis(self, version, **more):
        return {"name": "redis", "version": version, "repository": self.url} | more


@pytest.fixture
def repository(kw, tmp_path_factory):
    Path("c.yaml").write_text(manifest("services: {a: {helm: {chart: app}}}"))
    with Repository(tmp_path_factory.mktemp("repository")) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        server.publish("1.0.0")
        yield server
        server.shutdown()


def stored_chart():
    store = open_state().cluster("demo")
    return stored(store, store.read(), "a").chart


def stored_redis():
    with tarfile.open(fileobj=io.BytesIO(stored_chart())) as archive:
        return yaml.safe_load(archive.extractfile("app/charts/redis/Chart.yaml"))["version"]


def test_they_are_fetched_and_the_users_directories_are_left_alone(kw, repository):
    chart("common", repository.redis("1.0.0", alias="inner"))
    chart("app/charts/vendored")
    chart(
        "app",
        repository.redis("^1", alias="cache"),
        repository.redis("^1", alias="queue"),
        {"name": "common", "version": "1.0.0", "repository": "file://../common"},
        {"name": "vendored", "version": "1.0.0", "repository": "https://never.invalid"},
    )
    preview = kw.reads(PREVIEW)
    for name in ("app", "cache", "queue", "common", "inner", "vendored"):
        assert f"ConfigMap {name}-1.0.0" in preview


def test_the_lock_file_decides_as_it_does_for_helm(kw, repository):
    chart("app", repository.redis("^1"))
    helm("repo", "add", "ours", repository.url)
    helm("dependency", "update", "app")
    helm("repo", "remove", "ours")
    kw("create -f c.yaml")
    vendored = stored_chart()
    kw("delete cluster demo --yes")
    shutil.rmtree("app/charts")
    repository.publish("1.1.0")
    kw("create -f c.yaml")
    assert stored_chart() == vendored
    chart("app", repository.redis("1.1.0"))
    assert "helm dependency update" in kw.refuses(PREVIEW)


def test_a_new_release_changes_nothing_until_the_chart_asks_for_it(kw, repository):
    chart("app", repository.redis("^1"))
    kw("create -f c.yaml")
    before = stored_chart()
    repository.publish("1.1.0")
    kw("replace -f c.yaml")
    assert stored_chart() == before
    chart("app", repository.redis("^1.1"))
    kw("replace -f c.yaml")
    assert stored_redis() == "1.1.0"


@pytest.mark.parametrize("address", ["@ours", "alias:ours", "{}/"])
def test_a_repository_that_was_added_to_helm_keeps_its_login(kw, repository, address):
    repository.authorization = "Basic YTpi"
    helm("repo", "add", "ours", repository.url, "--username=a", "--password=b")
    chart("app", repository.redis("1.0.0", repository=address.format(repository.url)))
    assert "redis-1.0.0" in kw.reads(PREVIEW)


@pytest.mark.parametrize(
    ("changed", "message"),
    [
        ({"version": "2.0.0"}, "the dependency redis cannot be fetched"),
        ({"repository": "@ours"}, "helm repo add"),
        ({"repository": ""}, "has no repository"),
        ({"repository": "file://../nowhere"}, "nowhere"),
        ({"name": "app", "repository": "file://."}, "depends on itself"),
    ],
)
def test_one_that_cannot_be_had_is_named(kw, repository, changed, message):
    chart("app", repository.redis("1.0.0") | changed)
    said = kw.refuses(PREVIEW)
    assert "services.a.helm" in said
    assert message in said


def test_two_versions_of_one_are_refused(kw, repository):
    repository.publish("2.0.0")
    chart("app", repository.redis("^1"), repository.redis("^2", alias="new"))
    assert "more than one version" in kw.refuses(PREVIEW)


def test_a_chart_of_api_version_v1_has_them_in_requirements_yaml(kw, repository):
    chart("app")
    Path("app/Chart.yaml").write_text("{apiVersion: v1, name: app, version: 1.0.0}")
    Path("app/requirements.yaml").write_text(yaml.dump({"dependencies": [repository.redis("^1")]}))
    kw("create -f c.yaml")
    repository.publish("1.1.0")
    kw("replace -f c.yaml")
    assert stored_redis() == "1.0.0"


def test_an_archive_without_them_is_told_how_to_get_them(kw, repository):
    chart("source/app", repository.redis("1.0.0"))
    with tarfile.open("app", "w:gz") as archive:
        archive.add("source/app", "app")
    assert "helm dependency build" in kw.refuses(PREVIEW)


def test_a_chart_that_demands_an_api_is_told_of_depends_on(kw, repository):
    demand = '{{ if not (.Capabilities.APIVersions.Has "a.io/v1") }}{{ fail "no" }}{{ end }}'
    chart("app", template=demand)
    assert "dependsOn" in kw.refuses(PREVIEW)
    chart("app", template='{{ fail "no" }}')
    assert "dependsOn" not in kw.refuses(PREVIEW)
