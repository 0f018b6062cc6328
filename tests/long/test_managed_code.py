"""Generated code for managed clouds, through edits, an upgrade and a hand-over."""

import pytest

from tests.clouds.managed.conftest import fake_for, kw  # noqa: F401
from tests.clouds.managed.test_applied_code import (
    check_code_applies,
    check_code_takes_changes,
    check_hand_over,
)

# OVHcloud's provider cannot be had.
pytestmark = pytest.mark.parametrize("name", ["eks", "gke", "aks"])


def test_the_code_applies_and_takes_changes(fake_for, kw, name):  # noqa: F811
    check_code_takes_changes(cloud := fake_for(name), kw, check_code_applies(cloud, kw))


def test_a_cluster_is_handed_over_with_nothing_replaced(fake_for, kw, name):  # noqa: F811
    check_hand_over(fake_for(name), kw)
