"""A preview that could not read the cluster never passes for one with no changes."""

import json

import pytest

from kubewright.graph.plan import Action, Change, Plan

WHY = "Services were not compared: storage is (re)initializing."


@pytest.fixture(params=[(), (Change(Action.CREATE, "Disk", "a"),)], ids=["empty", "with changes"])
def changes(request, demo, monkeypatch):
    plan = Plan("demo", request.param, (WHY,), WHY)
    monkeypatch.setattr("kubewright.lifecycle.use_cases.plan.plan_cluster", lambda *_, **__: plan)
    return request.param


@pytest.mark.parametrize("form", ["text", "markdown"])
def test_it_says_that_it_is_incomplete(kw, changes, form):
    out = kw(f"update cluster demo -o {form}")
    assert "incomplete" in out.splitlines()[0]
    assert "It disrupts nothing" not in out
    assert WHY in out
    assert "No changes" not in out


def test_a_script_can_tell(kw, changes):
    result = kw.run("update cluster demo -o json --detailed-exitcode")
    assert json.loads(result.out)["unobserved"] == WHY
    assert result.code == 1


def test_cloudonly_needs_no_answer_from_the_api(kw, changes):
    result = kw.run("update cluster demo --cloudonly --detailed-exitcode")
    assert result.code == (2 if changes else 0)
