import pytest

from kubewright.addons.coredns import coredns
from kubewright.spec.model.cluster import ClusterSpec


def pod():
    objects = coredns(ClusterSpec.model_validate({"cloudProvider": "aws"}), "coredns:v1")
    return next(each for each in objects if each["kind"] == "Deployment")["spec"]["template"][
        "spec"
    ]


def test_the_container_keeps_the_file_capability_of_the_official_image():
    capabilities = pod()["containers"][0]["securityContext"]["capabilities"]
    assert capabilities == {"add": ["NET_BIND_SERVICE"], "drop": ["ALL"]}


def test_the_pods_prefer_other_nodes_and_other_zones():
    terms = pod()["affinity"]["podAntiAffinity"]["preferredDuringSchedulingIgnoredDuringExecution"]
    keys = [each["podAffinityTerm"]["topologyKey"] for each in terms]
    assert keys == ["kubernetes.io/hostname", "topology.kubernetes.io/zone"]


@pytest.mark.parametrize(("nodes", "replicas"), [(1, 2), (32, 2), (33, 3), (160, 10)])
def test_there_is_a_replica_for_every_sixteen_nodes(nodes, replicas):
    objects = coredns(ClusterSpec.model_validate({"cloudProvider": "aws"}), "image", nodes=nodes)
    assert [each["spec"]["replicas"] for each in objects if each["kind"] == "Deployment"] == [
        replicas
    ]
