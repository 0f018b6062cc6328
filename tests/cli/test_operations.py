"""What the commands of a running cluster do before any machine is involved."""

import json
from pathlib import Path

import pytest

from kubewright.store.state import open_state
from tests.cli.stores import edit_status, mark_applied
from tests.spec.samples import manifest


@pytest.fixture
def older(kw):
    Path("c.yaml").write_text(manifest("kubernetesVersion: '1.33'"))
    kw("create -f c.yaml")
    mark_applied("demo")
    return open_state().cluster("demo")


def test_upgrade_previews_then_stores_the_next_minor(kw, older):
    assert '"1.33.4" -> "1.34.3"' in kw.reads("upgrade cluster demo")
    assert "reconcile cluster demo" in kw("upgrade cluster demo --yes")
    stored = json.loads(kw("get cluster demo -o json"))
    assert stored["spec"]["kubernetesVersion"] == "1.34.3"
    assert older.read().status.kubernetes == "1.33.4"
    assert "the newest that it can move to" in kw.reads("upgrade cluster demo")


def test_a_cluster_that_has_lost_its_disks_is_not_built_empty_at_a_smaller_size(kw, older):
    edit_status(older, etcd_members=("control-1", "a-1", "b-1"))
    result = kw.run("update cluster demo")
    assert "lost the disks of a-1, b-1, control-1" in result.out + result.err


def test_a_downgrade_is_refused(kw, demo):
    mark_applied("demo")
    assert "1.34" in kw.refuses("upgrade cluster demo --kubernetes-version 1.33 --yes")


@pytest.mark.parametrize(
    "line",
    [
        "rolling-update cluster demo --yes",
        "delete instance nodes-1 --name demo --yes",
        "backup create demo",
        "rotate ca demo --yes",
        "toolbox dump demo",
    ],
)
def test_a_cluster_that_was_never_built_says_how_to_build_it(kw, demo, line):
    result = kw.run(line)
    assert result.code == 1
    assert "update cluster demo --yes" in result.err


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("rolling-update cluster demo --instance-group nodse", "nodes"),
        ("rolling-update cluster demo --instance-group-roles worker-bee", "--instance-group-roles"),
        ("delete instance nodes-9 --name demo", "nodes-9"),
        ("backup restore 20270301T120000Z-manual --name demo", "It has none."),
    ],
)
def test_a_name_that_matches_nothing_is_refused(kw, older, line, message):
    assert message in kw.refuses(line)
