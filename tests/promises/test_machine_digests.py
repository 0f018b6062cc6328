"""An unchanged spec keeps its machines. If this fails, a release would roll every cluster.

Where that is meant, raise AGENT_REVISION, give the step in CHANGELOG.md, and update the digests.
"""

import json

import pytest

from kubewright.clouds.aws import machine_spec as aws
from kubewright.clouds.local import machine_spec as local
from kubewright.node.config.render import AGENT_REVISION
from tests.clouds.aws.nodes import aws_manifest, model_context
from tests.spec.samples import built, manifest

BINARIES = "containerd runc cni-plugins etcd helm coredns pause crun iptables nftables"
VERSIONS = dict.fromkeys(BINARIES.split(), "2.1.0") | {
    "kubernetes": "1.34.3",
    "agent": AGENT_REVISION,
}
DIGESTS = {
    ("aws", "control"): "5d01e85bfdcb2572",
    ("aws", "nodes"): "353ddfe7a7476549",
    ("local", "control"): "2018c66d06d46ae0",
    ("local", "nodes"): "72a5f2609709bb3f",
    ("local with controllers", "control"): "de09a41bd0c614f6",
    ("local with controllers", "nodes"): "52ccbc3f4426c83c",
}


def config(cloud, group):
    if cloud.startswith("local"):
        # Only a cluster that was given a newer containerd pins it.
        versions = {name: each for name, each in VERSIONS.items() if name != "containerd"}
        versions |= {local.CONTROLLERS: "1"} if cloud != "local" else {}
        return local.machine_config(built(manifest("")), group, versions)
    return aws.machine_config(model_context(aws_manifest({}, {}), VERSIONS), group)


@pytest.mark.parametrize(("cloud", "group"), DIGESTS)
def test_a_default_machine_has_the_digest_that_it_had(cloud, group):
    found = config(cloud, group)
    assert found.digest == DIGESTS[cloud, group]
    assert "kubewright." not in json.dumps([daemon.command for daemon in found.daemons])
