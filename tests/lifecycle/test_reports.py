"""What validate and a preview say of a cluster that answers only in part."""

from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from kubewright.errors import TemporaryError
from kubewright.graph.plan import Action, Change
from kubewright.lifecycle.options import RollOptions
from kubewright.lifecycle.self_managed import etcd, plan, validate
from kubewright.node.etcd_manager.client import EtcdManagerClient

MIB = 2**20


@pytest.mark.parametrize(("used", "count"), [(79, 0), (80, 1)])
def test_validate_warns_at_80_percent_of_the_quota(monkeypatch, used, count):
    answer = {"main": {"used": used * MIB, "quota": 100 * MIB}}
    monkeypatch.setattr(
        etcd, "ask_any", lambda _, ask: ask(EtcdManagerClient({"space": answer}.get))
    )
    found = [warning.partition(",")[0] for warning in validate._space_warnings(None)]
    assert found == ["The etcd cluster main uses 80% of its quota of 100 MiB"] * count


def test_an_agent_that_lacks_the_request_gives_no_warning(monkeypatch):
    monkeypatch.setattr(etcd, "ask_any", Mock(side_effect=TemporaryError("KeyError: 'space'")))
    assert list(validate._space_warnings(None)) == []


def test_a_preview_keeps_the_nodes_changes_when_services_cannot_be_read(monkeypatch):
    gone = Change(Action.DELETE, "Node", "n-1")
    for name, result in (
        ("our_nodes", {}),
        ("flags", {}),
        ("plan_nodes", [gone]),
        ("roll_losses", {}),
    ):
        monkeypatch.setattr(plan, name, Mock(return_value=result))
    monkeypatch.setattr(plan, "health_warnings", Mock(return_value=[]))
    monkeypatch.setattr(plan, "upgrade_is_ahead", Mock(return_value=False))
    monkeypatch.setattr(plan, "plan_services", Mock(side_effect=TemporaryError("busy")))
    seen = plan._read_from_api(Mock(), [SimpleNamespace()], RollOptions(), with_services=True)
    assert (seen.changes, seen.unobserved) == ([gone], "Services were not compared: busy.")
