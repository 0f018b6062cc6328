"""Render an EC2 node's configuration without an account."""

import json
from collections import defaultdict

from kubewright.clouds.aws.cloud import AwsCloud
from kubewright.clouds.aws.machine_spec import VERSIONS, machine_config
from kubewright.clouds.aws.model.context import ModelContext
from kubewright.clouds.aws.status import AwsStatus, RootDevice
from kubewright.node.host.machine_config import HOST_VERSIONS
from kubewright.store.status import ClusterStatus
from tests.spec.samples import built, manifest


def aws_manifest(cluster, group):
    def lines(spec):
        return "\n".join(f"{key}: {json.dumps(value)}" for key, value in spec.items())

    cluster = {"subnets": [{"name": "a", "zone": "us-east-1a"}]} | cluster
    others = {key: value for key, value in group.items() if key != "role"}
    text = manifest(lines(cluster), nodes=lines(others), cloud="aws")
    return built(text.replace("role: Node", f"role: {group.get('role', 'Node')}"))


def model_context(desired, versions):
    """A context in which every other version is 50, and an instance type takes 50 pods."""
    types = [kind for group in desired.groups.values() for kind in group.machine_types]
    known = {"max_pods": dict.fromkeys(types, 50), "architectures": dict.fromkeys(types, "amd64")}
    known["root_devices"] = {"50": RootDevice("50", 50)}
    status = ClusterStatus(defaultdict(lambda: "50", versions))
    status = AwsStatus(partition="aws", **known).merged_into(status)
    return ModelContext(desired, "id", status, "s3://state/demo")


def node(group=None, /, **cluster):
    """The configuration of a worker."""
    desired = aws_manifest(cluster, group or {})
    assert AwsCloud.problems(desired) == []
    return machine_config(
        model_context(desired, HOST_VERSIONS | VERSIONS | {"kubernetes": "1.34.3"}), "nodes"
    )


def files(config):
    return {file.path: file.content for file in config.files}


def refusal(group=None, /, **cluster):
    """The one problem of a spec, which must still be readable, as a stored one has to be."""
    (problem,) = AwsCloud.problems(aws_manifest(cluster, group or {}))
    return problem
