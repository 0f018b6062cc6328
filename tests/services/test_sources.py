"""Rendering, with the real kustomize and Helm."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from kubewright.errors import InvalidInput
from kubewright.lifecycle.context import Context
from kubewright.lifecycle.dispatch import desired_cluster
from kubewright.spec.loader import parse
from kubewright.store.state import open_state
from tests.e2e.users import EXAMPLES
from tests.spec.samples import manifest

pytestmark = pytest.mark.binaries

MAP = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata: {text: Zoë 🙂}\n"


@pytest.fixture(autouse=True)
def repository(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(EXAMPLES / "platform", "my repo")


def rendered(services):
    documents = parse(manifest(f"services: {services}").encode(), "my repo/c.yaml")
    return desired_cluster(Context(open_state()), "demo", documents).rendering().rendered


def test_patches_images_and_a_namespace_are_laid_over_a_base():
    Path("my repo/two.yaml").write_text("- {op: replace, path: /spec/replicas, value: 2}")
    objects = rendered("""
  a:
    kustomize: services/greetings
    namespace: other
    images: [{name: localhost/kubewright/busybox, newTag: 1.30}]
    patches:
    - {path: two.yaml, target: {kind: Deployment}}
    - patch: {apiVersion: apps/v1, kind: Deployment, metadata: {name: porter}, spec: {paused: yes}}
""")["a"].objects
    (porter,) = (each for each in objects if each["kind"] == "Deployment")
    assert porter["metadata"]["namespace"] == "other"
    assert (porter["spec"]["replicas"], porter["spec"]["paused"]) == (2, True)
    assert porter["spec"]["template"]["spec"]["containers"][0]["image"].endswith(":1.30")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("more", ["", ", namespace: default"])
def test_a_file_of_objects_reads_the_same_however_it_was_saved(encoding, more):
    Path("my repo/map.yaml").write_text(f"---\n{MAP}---\n# end\n", encoding, newline="\r\n")
    (body,) = rendered(f"{{a: {{manifests: [map.yaml]{more}}}}}")["a"].objects
    assert body["data"] == {"text": "Zoë 🙂"}


def test_a_remote_base_is_cloned():
    git = ["git", "-C", "my repo", "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for arguments in (["init", "-b", "main"], ["add", "."], ["commit", "-m", "Start"]):
        subprocess.run([*git, *arguments], check=True, capture_output=True)
    url = f"file://{Path('my repo').rename('origin').absolute()}//services/greetings?ref=main"
    assert len(rendered(f"{{a: {{kustomize: '{url}'}}}}")["a"].objects) == 4


def test_a_charts_digest_depends_on_its_content_alone():
    def digest():
        return rendered("{a: {helm: {chart: charts/site}}}")["a"].digest

    before, file = digest(), Path("my repo/charts/site/templates/site.yaml")
    os.utime(file, (1e9, 1e9))
    assert digest() == before
    file.write_text(MAP)
    assert digest() != before


@pytest.mark.parametrize(
    ("services", "content", "message"),
    [
        ("{a: {kustomize: nowhere}}", "", "services.a.kustomize: my repo/nowhere does not exist"),
        ("{a: {kustomize: charts}}", "", "kustomize says: unable to find one of 'kustomization"),
        ("{a: {helm: {chart: services}}}", "", "Helm says: unable to detect chart"),
        ("{a: {helm: {chart: map.yaml}}}", MAP, "neither a chart's directory nor its archive"),
        ("{a: {helm: {chart: charts/site, values: {app: '{'}}}}", "", "YAML parse error on site"),
        ("{a: {manifests: [services/greetings]}}", "", "kustomization.yaml: document 1 has no"),
        ("{a: {manifests: [map.yaml]}}", "a: [hunter2", "map.yaml: is not valid YAML on line"),
        ("{a: {manifests: [map.yaml]}}", "a: &a [*a]", "no finished anchor on line 1"),
        ("{a: {manifests: [map.yaml]}}", MAP.replace("name: a", "name: no"), "is not text"),
        ("{a: {manifests: [map.yaml]}, b: {manifests: [map.yaml]}}", MAP, "in the service a"),
        (
            "{a: {manifests: [map.yaml]}}",
            MAP.replace("name: a", "name: coredns, namespace: kube-system"),
            "in the cluster's add-ons",
        ),
        ("{a: {manifests: [map.yaml], patches: [{patch: hunter2}]}}", MAP, "patch-0"),
    ],
)
def test_a_fault_in_a_services_files_is_reported_at_its_line(services, content, message):
    Path("my repo/map.yaml").write_text(content)
    with pytest.raises(InvalidInput) as caught:
        rendered(services)
    assert str(caught.value).startswith("my repo/c.yaml:7: ")
    assert message in str(caught.value)
    assert "hunter2" not in str(caught.value)
