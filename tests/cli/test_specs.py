"""create, get, edit, replace and delete, on specs that are only stored."""

import json
import re
import shlex
import stat
from pathlib import Path

import pytest

from kubewright.store.status import ClusterStatus
from tests.cli.stores import directory, mark_applied
from tests.spec.samples import PUBLIC_KEY, RICH, group, manifest

GROUPS = {
    "": "control-plane:1 nodes:1",
    "--control-plane-count 3 --node-count 4": "control-plane:3 nodes:4",
    "--zones a,b": "control-plane-a:1 nodes-a:1 nodes-b:1",
    "--zones a --zones b --control-plane-count 3 --node-count 3": (
        "control-plane-a-1:1 control-plane-a-2:1 control-plane-b-1:1 nodes-a:2 nodes-b:1"
    ),
}


def spec(kw, what="cluster demo"):
    return json.loads(kw(f"get {what} --name demo -o json"))["spec"]


def sizes(kw, cluster="demo"):
    return " ".join(f"{row[0]}:{row[2]}" for row in kw.rows(f"get ig --name {cluster}"))


@pytest.mark.parametrize(("flags", "groups"), GROUPS.items())
def test_create_cluster_stores_its_groups_and_previews(kw, flags, groups):
    out = kw(f"create cluster demo --cloud local {flags}")
    assert "+ create Cluster demo" in out
    assert out.endswith("\n  kubewright update cluster demo --yes\n")
    assert sizes(kw) == groups


@pytest.mark.parametrize("form", ["{}\n", "\ufeff{}\r\n"])
def test_flags_reach_the_spec(kw, home, form):
    (home / "key.pub").write_bytes(form.format(PUBLIC_KEY).encode())
    kw(
        "create cluster demo --cloud local --kubernetes-version 1.33 --network-cidr 10.9.0.0/16 "
        "--cloud-labels a=b=c,d= --set spec.kubelet.maxPods=50 --ssh-public-key ~/key.pub"
    )
    cluster, *_, key = json.loads(kw("get all demo -o json"))
    assert key["spec"] == {"publicKey": PUBLIC_KEY}
    assert cluster["spec"] == {
        "cloudProvider": "local",
        "kubernetesVersion": "1.33",
        "networkCIDR": "10.9.0.0/16",
        "cloudLabels": {"a": "b=c", "d": ""},
        "kubelet": {"maxPods": 50},
    }


@pytest.mark.parametrize("form", ["", "-o yaml", "-o json"])
def test_a_dry_run_prints_a_manifest_with_its_version(kw, form):
    printed = kw.reads(f"create cluster demo --cloud local --dry-run {form}")
    assert "1.34.3" in printed
    kw("create -f -", printed)
    kw("create -f -", kw.reads(f"create ig more --name demo --dry-run {form}"))
    assert sizes(kw) == "control-plane:1 more:1 nodes:1"


def test_the_default_store_is_private_and_pins_the_version(kw, demo, home):
    assert directory(demo).is_relative_to(home)
    assert stat.S_IMODE(directory(demo).parent.stat().st_mode) == 0o700
    assert demo.read().status == ClusterStatus({"kubernetes": "1.34.3"})
    assert kw.rows("get clusters") == [["demo", "local", "1.34.3", "-"]]


def test_the_flag_then_our_variable_then_kops_choose_the_store(kw, monkeypatch, tmp_path):
    for variable in ("KOPS_STATE_STORE", "KUBEWRIGHT_STATE"):
        monkeypatch.setenv(variable, f"file://{tmp_path / variable}")
        kw("create -f -", manifest())
        assert (tmp_path / variable / "demo").is_dir()
    suggested = kw("create -f - --state 'file://my store'", manifest()).splitlines()[-1]
    assert (tmp_path / "my store/demo").is_dir()
    assert shlex.split(suggested)[-2:] == ["--state", "file://my store"]


def test_an_empty_store(kw):
    assert kw.reads("get clusters") == ""
    assert "There are no clusters in file://" in kw.run("get clusters").err
    assert json.loads(kw("get clusters -o json")) == []


def test_json_is_one_object_only_when_one_is_named(kw, demo):
    lines = ["clusters", "cluster demo", "ig --name demo", "ig nodes --name demo", "all demo"]
    found = [type(json.loads(kw(f"get {line} -o json"))) for line in lines]
    assert found == [list, dict, list, dict, list]


def test_a_damaged_cluster_does_not_hide_the_others(kw, demo):
    kw("create -f -", manifest(name="other"))
    (directory(demo) / "cluster.json").write_text("{")
    result = kw.run("get clusters")
    assert (result.code, "other" in result.out) == (1, True)
    assert "demo/cluster.json is damaged" in result.err


@pytest.mark.parametrize("form", ["yaml", "json"])
@pytest.mark.parametrize("text", [manifest(), RICH], ids=["plain", "rich"])
def test_handing_back_what_get_printed_changes_nothing(kw, text, form):
    kw("create -f -", text)
    out = kw.reads("replace -f -", kw(f"get all demo -o {form}"))
    assert {line.rpartition(": ")[2] for line in out.splitlines()} == {"unchanged"}


def test_edit_unsets_and_then_sets(kw, demo):
    kw("edit cluster demo --set spec.additionalSans=a.example")
    kw("edit cluster demo --set spec.additionalSans=b.example --unset spec.additionalSans")
    out = kw("edit ig nodes --name demo --set spec.minSize=3")
    assert out.startswith("InstanceGroup nodes of demo: changed\n")
    assert (spec(kw)["additionalSans"], sizes(kw)) == (["b.example"], "control:1 nodes:3")
    assert len(demo.history()) == 3


@pytest.mark.parametrize(
    ("line", "editor", "said", "groups"),
    [
        ("edit ig nodes", "true", "unchanged", "control:1 nodes:1"),
        ("edit ig nodes", "echo '  minSize: 2' >>", "changed", "control:1 nodes:2"),
        ("create ig web --edit", "sed -i s/Size:.1/Size:\\ 4/", "created", "nodes:1 web:4"),
        ("create ig web", "false", "created", "nodes:1 web:1"),
    ],
)
def test_the_editor(kw, demo, monkeypatch, line, editor, said, groups):
    monkeypatch.setenv("KUBE_EDITOR", editor)
    assert f"of demo: {said}\n" in kw(f"{line} --name demo")
    assert sizes(kw).endswith(groups)


def test_an_editor_that_fails_stores_nothing(kw, demo):
    assert "`false` ended with the code 1" in kw.refuses("edit cluster demo")


def test_a_refused_edit_is_kept_with_the_command_that_stores_it(kw, demo, monkeypatch):
    monkeypatch.setenv("KUBE_EDITOR", "echo '  minSiz: 2' >>")
    error = kw.refuses("edit ig nodes --name demo")
    kept = Path(re.search(r"kept in (\S+)\. ", error)[1])
    assert f"{kept}:9: " in error
    kept.write_text(kept.read_text().replace("minSiz", "minSize"))
    kw(error.splitlines()[-1].replace("kubewright ", "", 1))
    assert sizes(kw) == "control:1 nodes:2"


def test_an_edit_does_not_undo_one_that_was_made_meanwhile(kw, demo, monkeypatch):
    def meanwhile(path):
        kw("edit ig nodes --name demo --set spec.minSize=5")

    monkeypatch.setattr("kubewright.cli.ui.editor._run_editor", meanwhile)
    assert "during the edit" in kw.run("edit ig nodes --name demo").err
    assert sizes(kw) == "control:1 nodes:5"


def test_a_second_writer_is_told_who_holds_the_lock(kw, demo):
    with demo.lock("apply"):
        assert "apply" in kw.refuses("edit ig nodes --name demo --set spec.minSize=2")


def test_replace_keeps_the_other_documents_and_creates_only_with_force(kw, demo):
    more = group("more", "role: Node")
    assert "does not say which cluster" in kw.refuses("replace -f -", more)
    assert "Add --force" in kw.refuses("replace -f - --name demo", more)
    kw("replace -f - --name demo --force", more)
    kw("replace -f - --name demo", group("nodes", "role: Node", "minSize: 2"))
    assert sizes(kw) == "control:1 more:1 nodes:2"


def test_several_clusters_are_stored_together_or_not_at_all(kw):
    a, b = (kw(f"create cluster {name} --cloud local --dry-run") for name in "ab")
    assert "Nod" in kw.refuses("create -f -", f"{a}---\n{b.replace('role: Node', 'role: Nod')}")
    kw("create -f -", f"{a}---\n{b}")
    assert [row[0] for row in kw.rows("get clusters")] == ["a", "b"]


@pytest.mark.parametrize("change", ["podCIDR=10.8.0.0/14", "kubernetesVersion=1.33"])
def test_some_changes_are_refused_once_the_cluster_is_built(kw, demo, change):
    mark_applied("demo")
    assert "cannot" in kw.refuses(f"edit cluster demo --set spec.{change}")


@pytest.mark.parametrize(
    ("what", "preview", "left"),
    [
        ("ig nodes", "- delete InstanceGroup nodes", ["control"]),
        ("cluster", "- delete Cluster demo", None),
        ("cluster --unregister", "leaves the machines running", None),
    ],
)
def test_delete_previews_until_it_is_told_yes(kw, demo, what, preview, left):
    assert preview in kw.reads(f"delete {what} --name demo")
    assert preview in kw.reads(f"delete {what} --name demo --yes --yes=false")
    kw(f"delete {what} --name demo --yes")
    if left:
        assert [row[0] for row in kw.rows("get ig --name demo")] == left
    else:
        assert not directory(demo).exists()


@pytest.mark.parametrize("flags", ["", "--yes", "--unregister --yes"])
def test_a_protected_cluster_is_not_deleted(kw, demo, flags):
    kw("edit cluster demo --set spec.deletionProtection=true")
    assert "protected from deletion" in kw.refuses(f"delete cluster demo {flags}")
