from datetime import UTC, datetime

import pytest

from kubewright.kube.health import node_problem, pod_problem

BOOTED = datetime(2030, 1, 1, 9, 0, 0, 500_000, tzinfo=UTC)
READY = {"type": "Ready", "status": "True", "lastHeartbeatTime": "2030-01-01T09:00:00Z"}
UNSCHEDULED = {"type": "PodScheduled", "status": "False", "message": "no room"}
PULLING = {"state": {"waiting": {"reason": "ErrImagePull", "message": "no such image"}}}


@pytest.mark.parametrize(
    ("conditions", "taint", "problem"),
    [
        ([READY], "dedicated", None),
        ([READY], "node.kubernetes.io/not-ready", "does not take pods yet"),
        ([], "", "is not Ready: it has not reported yet"),
        ([READY | {"status": "False", "message": "no CNI"}], "", "is not Ready: no CNI"),
        (
            [READY | {"lastHeartbeatTime": "2030-01-01T08:59:59Z"}],
            "",
            "has not reported since it started",
        ),
    ],
)
def test_a_nodes_problem(conditions, taint, problem):
    node = {"spec": {"taints": [{"key": taint}]}, "status": {"conditions": conditions}}
    assert node_problem(node, BOOTED) == problem


@pytest.mark.parametrize(
    ("metadata", "status", "problem"),
    [
        ({}, {"conditions": [READY]}, None),
        ({}, {"phase": "Failed"}, None),
        ({"deletionTimestamp": "now"}, {}, None),
        ({}, {}, "is not ready"),
        ({}, {"containerStatuses": [PULLING]}, "is not ready: ErrImagePull: no such image"),
        ({}, {"conditions": [UNSCHEDULED]}, "is not scheduled: no room"),
    ],
)
def test_a_pods_problem(metadata, status, problem):
    assert pod_problem({"metadata": metadata, "status": {"phase": "Pending"} | status}) == problem
