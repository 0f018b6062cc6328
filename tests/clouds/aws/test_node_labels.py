"""The labels that the agent gives a node from its EC2 instance."""

from unittest.mock import Mock

import pytest

from kubewright.clouds.aws import tag_names
from kubewright.clouds.aws.agent.platform import Ec2Platform
from kubewright.node.agent.node_labels import label_nodes

ROLE = {"node-role.kubernetes.io/node": ""}
LIFECYCLE = "kubewright/instance-lifecycle"


@pytest.mark.parametrize(
    ("instance", "added"),
    [
        ({}, {LIFECYCLE: "on-demand"}),
        (
            {"InstanceLifecycle": "spot"},
            {LIFECYCLE: "spot", "node-role.kubernetes.io/spot-worker": "true"},
        ),
    ],
)
def test_a_spot_instance_is_labelled_as_kops_labels_it(instance, added):
    host = Mock()
    described = {"InstanceId": "i-1", "Placement": {"AvailabilityZone": "eu-west-1a"}}
    described["Tags"] = [{"Key": tag_names.CONFIG, "Value": "digest"}]
    host.platform.find_host.return_value = Ec2Platform._host_info(
        Mock(_is_ipv6=False), described | instance
    )
    host.stored_config.return_value.labels = ROLE
    api = host.api.return_value
    api.find_metadata.return_value = [{"name": "i-1"}]
    label_nodes(host)
    # An apply may have set the role already, so that must not count as done.
    api.find_metadata.assert_called_once_with("/api/v1/nodes", labelSelector=f"!{LIFECYCLE}")
    api.patch.assert_called_once_with("/api/v1/nodes/i-1", {"metadata": {"labels": ROLE | added}})
