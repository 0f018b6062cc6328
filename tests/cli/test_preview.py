"""`apply` and `update cluster` without --yes."""

import json
from pathlib import Path

import pytest

from kubewright.cli.ui.preview import show_preview
from kubewright.graph.plan import Action, Change, Difference, Disruption, Plan
from tests.cli.stores import mark_applied
from tests.spec.samples import manifest

EXAMPLE = Path(__file__).parents[2] / "examples/local.yaml"


def test_a_preview_writes_nothing_at_all(kw):
    out = kw.reads("apply -f -", EXAMPLE.read_text())
    assert "  + create Machines workers\n      count: 0 -> 2\n" in out
    assert out.endswith("It disrupts nothing.\nAdd --yes to make these changes.\n")


def test_a_preview_shows_old_and_new_against_the_store(kw, demo):
    changed = manifest("kubelet: {maxPods: 9}").replace("name: nodes", "name: web")
    out = kw.reads("apply -f -", changed)
    assert "  ~ update Cluster demo\n      spec.kubelet.maxPods: (unset) -> 9\n" in out
    assert "- delete InstanceGroup nodes" in out
    assert "+ create InstanceGroup web" in out


def test_json_has_the_documented_keys(kw):
    text = manifest("kubeAPIServer: {auditPolicyFile: /absent.yaml}", nodes="minSize: 0")
    plan = json.loads(kw.reads("apply -f - -o json", text))
    assert (plan["cluster"], len(plan["warnings"])) == ("demo", 1)
    [machines] = [change for change in plan["changes"] if change["kind"] == "Machines"]
    assert machines == {
        "action": "create",
        "kind": "Machines",
        "name": "control",
        "differences": [{"field": "count", "old": 0, "new": 1}],
        "disruption": "nothing",
        "effect": "",
        "service": "",
        "data_loss": None,
        "risks": [],
    }


@pytest.mark.parametrize("form", ["text", "json"])
def test_a_files_content_is_not_shown(kw, form):
    text = manifest("fileAssets: [{path: /srv/token, content: SECRET}]")
    out = kw(f"apply -f - -o {form}", text)
    assert "/srv/token" in out
    assert "SECRET" not in out


@pytest.mark.parametrize("form", ["text", "json"])
@pytest.mark.parametrize("line", ["apply -f c.yaml", "update cluster demo"])
def test_the_detailed_exit_code(kw, demo, monkeypatch, line, form):
    assert kw.run(f"{line} -o {form} --detailed-exitcode").code == 2
    kw.reads(f"{line} -o {form}")
    # Only a running cluster has an empty plan.
    monkeypatch.setattr(
        "kubewright.lifecycle.use_cases.plan.plan_cluster", lambda *_, **__: Plan("demo", ())
    )
    out = kw(f"{line} -o {form} --detailed-exitcode")
    assert ("No changes" if form == "text" else '"changes": []') in out


def test_a_built_cluster_that_is_not_running_can_be_previewed(kw, demo):
    mark_applied("demo")
    assert "+ create Machines nodes" in kw.reads("update cluster demo")
    assert "- delete Cluster demo" in kw.reads("delete cluster demo")


def test_the_summary_names_the_worst_disruption(capsys):
    flag = (Difference("flag", "", False),)
    changes = (
        Change(Action.DELETE, "Disk", "a", (), Disruption.DESTROYS_DATA),
        Change(Action.REPLACE, "Machines", "b", flag, Disruption.REPLACES_MACHINES, "replaces b-1"),
    )
    show_preview(Plan("demo", changes), "text", "Next.")
    assert capsys.readouterr().out.splitlines()[2:] == [
        "  - delete Disk a (destroys data)",
        "  ! replace Machines b (replaces b-1)",
        '      flag: "" -> false',
        "",
        "Plan: 1 to replace, 1 to delete. It destroys data.",
        "Next.",
    ]


def test_an_interruption_exits_130(kw, demo, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr("kubewright.lifecycle.use_cases.plan.plan_cluster", interrupt)
    result = kw.run("update cluster demo")
    assert (result.code, result.out) == (130, "")
    assert "Interrupted." in result.err


def test_a_long_list_is_compared_by_element():
    old = [f"192.0.2.{number}/32" for number in range(6)]
    change = Change(Action.UPDATE, "A", "a", (Difference("cidrs", old, [*old[:4], "b", old[5]]),))
    assert [line.strip() for line in change.details()] == [
        "cidrs:",
        "(4 unchanged)",
        '- "192.0.2.4/32"',
        '+ "b"',
        "(1 unchanged)",
    ]
