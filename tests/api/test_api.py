"""The Python API, short of a running cluster. tests/e2e/test_pages.py runs its page."""

import inspect
import subprocess
import sys
from dataclasses import fields
from pathlib import Path

import pytest

import kubewright
from tests.downloads import ROOT
from tests.spec.samples import manifest

PAGE = (ROOT / "docs/python.md").read_text()


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return kubewright.open_store(f"file://{tmp_path}/state")


def test_importing_the_package_loads_none_of_it():
    script = "import sys, kubewright; print(*(m for m in sys.modules if 'kubewright' in m))"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert sorted(loaded) == ["kubewright", "kubewright.version"]


def test_the_page_has_every_public_name_method_and_option():
    names = [name for name in kubewright.__all__ if name != "__version__"]
    assert all(getattr(kubewright, name) for name in names)
    for kind in (kubewright.Store, kubewright.StoredCluster, kubewright.LoadedManifest):
        names += [name for name, _ in inspect.getmembers(kind) if not name.startswith("_")]
    for kind in (kubewright.ApplyOptions, kubewright.RollOptions, kubewright.Plan):
        names += [field.name for field in fields(kind)]
    assert [name for name in names if f"`{name}`" not in PAGE and f"`{name}(" not in PAGE] == []


def test_a_plan_writes_and_prints_nothing(store, tmp_path, capsys):
    Path("c.yaml").write_text(manifest())
    plan = store.plan(kubewright.load(Path("c.yaml")))
    assert ("create", "Machines", "nodes") in [(c.action, c.kind, c.name) for c in plan.changes]
    assert (store.cluster_names(), capsys.readouterr()) == ([], ("", ""))
    assert not (tmp_path / "state").exists()


def test_a_problem_has_its_file_line_and_field(store):
    Path("c.yaml").write_text(manifest("kubelet: {maxPod: 5}"))
    with pytest.raises(kubewright.InvalidInput) as raised:
        store.apply(kubewright.load("c.yaml"))
    (problem,) = raised.value.problems
    assert (problem.file, problem.field) == ("c.yaml", "spec.kubelet.maxPod")
    assert "maxPod:" in Path("c.yaml").read_text().splitlines()[problem.line - 1]
    assert store.cluster_names() == []


@pytest.mark.parametrize("operation", ["plan", "apply", "documents", "validate", "plan_delete"])
def test_a_cluster_that_does_not_exist_is_not_found(store, operation):
    with pytest.raises(kubewright.NotFound, match="no cluster absent"):
        getattr(store.cluster("absent"), operation)()


def test_dictionaries_are_copied_and_mean_what_the_file_does(store):
    Path("c.yaml").write_text(manifest())
    documents = kubewright.load("c.yaml").validate()
    made = kubewright.LoadedManifest.from_dicts(documents)
    documents[0]["spec"]["cloudProvider"] = "changed"
    assert made.validate() == kubewright.load("c.yaml").validate()


@pytest.mark.parametrize("given", ["c.yaml", Path("c.yaml"), [{"kind": "Cluster"}]])
@pytest.mark.parametrize("operation", ["plan", "apply"])
def test_what_is_not_a_loaded_manifest_is_told_how_to_become_one(store, operation, given):
    with pytest.raises(TypeError, match=r"kubewright\.load"):
        getattr(store, operation)(given)


@pytest.mark.parametrize(
    ("kind", "field"),
    [("ApplyOptions", "allow_data_loss"), ("RollOptions", "groups"), ("RollOptions", "machines")],
)
def test_one_string_is_not_taken_for_a_collection_of_names(kind, field):
    with pytest.raises(TypeError, match=rf"{field}=\['nodes-10'\]"):
        getattr(kubewright, kind)(**{field: "nodes-10"})


def test_one_dictionary_is_not_taken_for_a_list_of_documents():
    with pytest.raises(TypeError, match="a list of dictionaries"):
        kubewright.LoadedManifest.from_dicts({"kind": "Cluster"})
