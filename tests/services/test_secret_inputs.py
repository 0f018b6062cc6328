"""valuesFrom and SOPS files, with the real sops, Helm and kustomize, and no cluster."""

import base64
import json
import tempfile
import textwrap
from pathlib import Path

import pytest

from kubewright.lifecycle.stored import renderings
from kubewright.lifecycle.stored.records import stored_manifest
from kubewright.services.rendering import RenderedService
from kubewright.store.state import open_state
from tests.secrets import age_identity, encrypt, files_with, holds
from tests.spec.samples import manifest

pytestmark = pytest.mark.binaries

PASSWORD = "correct-horse-battery"
SECRET = f"""\
apiVersion: v1
kind: Secret
metadata:
  name: db
stringData:
  password: {PASSWORD}
"""
ONLY_DATA = ("--encrypted-regex", "^(data|stringData)$")


@pytest.fixture
def recipient(kw, monkeypatch, tmp_path_factory):
    identity = tmp_path_factory.mktemp("age") / "keys.txt"
    monkeypatch.setenv("SOPS_AGE_KEY_FILE", str(identity))
    return age_identity(identity)


def declare(**service):
    Path("c.yaml").write_text(manifest(f"services: {json.dumps({'db': service})}"))


def chart(*sources, **values):
    Path("chart/templates").mkdir(parents=True, exist_ok=True)
    Path("chart/Chart.yaml").write_text("{apiVersion: v2, name: db, version: 1.0.0}")
    Path("chart/templates/a.yaml").write_text(
        "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: db}\n"
        'data: {url: "db://app:{{ .Values.db.password }}@db"}\n'
        "{{ if .Values.fail }}{{ fail (b64enc .Values.db.password) }}{{ end }}"
    )
    declare(helm={"chart": "chart", "valuesFrom": sources, "values": values})


def rendering():
    store = open_state().cluster("demo")
    return renderings.stored(store, store.read(), "db")


def assert_nowhere(home):
    assert files_with(PASSWORD, home, ".", tempfile.gettempdir()) == []


def test_later_sources_win_and_inline_values_win_over_all(kw, recipient, monkeypatch, home):
    Path("values.yaml").write_text("db: {user: file, host: file, port: 1, password: file}\nl: [1]")
    encrypt("s.enc.yaml", f"db: {{host: sops, port: 2, password: {PASSWORD}}}\nl: [2]", recipient)
    monkeypatch.setenv("PORT", "007")
    variables = [{"env": "PORT", "path": path} for path in ("db.port", r"notes.a\.b")]
    chart({"file": "values.yaml"}, {"sops": "s.enc.yaml"}, *variables, db={"user": "inline"})
    kw("create -f c.yaml")
    spec = stored_manifest(open_state().cluster("demo").read()).cluster.services["db"]
    assert RenderedService("db", spec, rendering()).values == {
        "db": {"user": "inline", "host": "sops", "port": "007", "password": PASSWORD},
        "l": [2],
        "notes": {"a.b": "007"},
    }
    assert_nowhere(home)

    # The version follows the secrets, and reveals nothing of them.
    first = rendering()
    assert "unchanged" in kw("replace -f c.yaml")
    assert first.digest == rendering().digest != first.content_hash
    monkeypatch.setenv("PORT", "008")
    kw("replace -f c.yaml")
    assert (rendering().digest == first.digest, rendering().earlier_secrets) == (False, ["007"])
    monkeypatch.delenv("PORT")
    kw("edit cluster demo --set spec.kubelet.maxPods=50")


def test_each_missing_secret_is_named_and_a_read_only_preview_needs_none(
    kw, recipient, monkeypatch
):
    encrypt("s.yaml", f"db: {{password: {PASSWORD}}}", recipient)
    chart({"sops": "s.yaml"}, {"env": "UNSET", "path": "a"}, {"env": "EMPTY", "path": "b"})
    monkeypatch.setenv("EMPTY", "")
    monkeypatch.delenv("SOPS_AGE_KEY_FILE")
    said = kw.refuses("apply -f c.yaml")
    for part in ("3 problems", "s.yaml: no key", recipient, "UNSET is not set", "EMPTY is empty"):
        assert part in said
    plan = json.loads(kw.reads("apply -f c.yaml --read-only -o json"))
    assert plan["not_compared"] == ["ConfigMap db: data.url"]


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ({"sops": "plain.yaml"}, "plain.yaml: is not encrypted"),
        ({"file": "s.yaml"}, "Name it under sops"),
        ({"sops": "edited.yaml"}, "edited.yaml: sops says: MAC mismatch"),
        ({"file": "list.yaml"}, "must be a map"),
        ({"file": "none.yaml"}, "none.yaml does not exist"),
        ({"env": "A"}, "needs exactly one source"),
        ({"env": f"${PASSWORD}", "path": "a"}, "is not a variable's name"),
        ({"env": "A", "path": "a..b"}, "is not a path of keys"),
    ],
)
def test_a_mistake_is_named(kw, recipient, source, expected):
    Path("plain.yaml").write_text("a: b")
    Path("list.yaml").write_text("- a")
    encrypt("s.yaml", f"db: {{password: {PASSWORD}}}", recipient)
    Path("edited.yaml").write_text("added_unencrypted: 1\n" + Path("s.yaml").read_text())
    chart(source)
    said = kw.refuses("apply -f c.yaml")
    assert (expected in said, PASSWORD in said) == (True, False), said


def test_a_chart_that_quotes_a_secret_in_base64_is_masked(kw, monkeypatch):
    monkeypatch.setenv("PASSWORD", PASSWORD)
    chart({"env": "PASSWORD", "path": "db.password"}, fail=True)
    said = kw.refuses("apply -f c.yaml")
    assert ("(hidden)" in said, holds(PASSWORD, said.encode())) == (True, False)


@pytest.mark.parametrize("name", ["s.yaml", "s.json", "s.yaml.enc"])
@pytest.mark.parametrize(
    "saved",
    [bytes, lambda c: b"\xef\xbb\xbf" + c.replace(b"\n", b"\r\n")],
    ids=["clean", "windows"],
)
def test_values_are_read_however_sops_stored_them(kw, recipient, name, saved):
    encrypt(name, json.dumps({"db": {"password": PASSWORD}}), recipient)
    Path(name).write_bytes(saved(Path(name).read_bytes()))
    chart({"sops": name})
    kw("create -f c.yaml")
    assert rendering().values == {"db": {"password": PASSWORD}}
    assert PASSWORD in rendering().secrets


@pytest.mark.parametrize("flags", [ONLY_DATA, ()], ids=["its data", "all of it"])
@pytest.mark.parametrize("source", ["manifests", "namespace", "kustomize"])
def test_a_file_of_objects_may_be_encrypted(kw, recipient, home, source, flags):
    encrypt("base/db.yaml", SECRET, recipient, *flags)
    if source == "kustomize":
        Path("base/kustomization.yaml").write_text("resources: [db.yaml]")
        encrypt("top/more.env", f"TOKEN={PASSWORD}\n", recipient)
        generator = "secretGenerator: [{name: more, envs: [more.env]}]"
        Path("top/kustomization.yaml").write_text(f"resources: [../base]\n{generator}")
        declare(kustomize="top")
    else:
        declare(manifests=["base"], **({"namespace": "a"} if source == "namespace" else {}))
    kw("create -f c.yaml")
    values = [value for body in rendering().objects for value in body["data"].values()]
    assert values == [base64.b64encode(PASSWORD.encode()).decode()] * (1 + (source == "kustomize"))
    assert not holds(PASSWORD, json.dumps(rendering().public.objects).encode())
    kw.reads("apply -f c.yaml --read-only")
    assert_nowhere(home)


def test_what_is_meant_to_reach_the_cluster_encrypted_is_left_so(kw, recipient, monkeypatch):
    custom = "apiVersion: isindir.github.com/v1alpha3\nkind: SopsSecret\nmetadata: {name: a}\n"
    encrypt("base/a.yaml", f"{custom}spec: {{data: x}}", recipient, *ONLY_DATA)
    encrypt("inner.yaml", "a: b", recipient)
    inner = textwrap.indent(Path("inner.yaml").read_text(), "    ")
    outer = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: b}\ndata:\n  file: |\n"
    Path("base/b.yaml").write_text(outer + inner)
    monkeypatch.delenv("SOPS_AGE_KEY_FILE")
    declare(manifests=["base"])
    kw("create -f c.yaml")
    assert ["ENC[" in str(body) for body in rendering().objects] == [True, True]


def test_an_encrypted_file_that_is_cut_short_is_not_applied_as_it_is(kw, recipient):
    encrypt("db.yaml", SECRET, recipient, *ONLY_DATA)
    Path("db.yaml").write_text(Path("db.yaml").read_text().partition("sops:")[0])
    declare(manifests=["db.yaml"])
    assert "has lost its sops section" in kw.refuses("apply -f c.yaml")
