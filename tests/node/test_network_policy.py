"""What a node loads while its view is incomplete. tests/e2e has the rules' real effect."""

from kubewright.node.network_policy import rules
from kubewright.node.network_policy.daemon import _POLICIES, _table

DENY = {"metadata": {"namespace": "a"}, "spec": {"policyTypes": ["Ingress"]}}


def test_the_first_policy_closes_the_node_until_the_pods_are_known():
    opened = _table({_POLICIES: []}, "")
    assert opened == rules.open_table()
    assert _table({_POLICIES: [DENY]}, opened) == rules.closed_table()


def test_a_restarted_daemon_keeps_the_rules_that_it_finds():
    assert _table({}, "") == _table({_POLICIES: [DENY]}, "") == ""
