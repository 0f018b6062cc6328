import pytest

from kubewright.errors import InvalidInput
from kubewright.spec.assignments import set_field, unset_field
from kubewright.spec.validation.edits import check_edit
from tests.spec.samples import RICH, built, etcd, manifest


@pytest.mark.parametrize(
    ("cluster", "field"),
    [
        ("networkCIDR: 10.9.0.0/16", "networkCIDR"),
        ("podCIDR: 10.9.0.0/16", "podCIDR"),
        ("serviceClusterIPRange: 10.9.0.0/16", "serviceClusterIPRange"),
        ("clusterDNSDomain: corp.local", "clusterDNSDomain"),
        (f"etcdClusters: {etcd('control')}{etcd('control', name='events')}", "etcdClusters"),
    ],
)
def test_edits_that_need_a_new_cluster(cluster, field):
    [problem] = check_edit(built(manifest()), built(manifest(cluster)))
    assert (problem.path, problem.line) == (("spec", field), 7)
    assert "needs a new cluster" in problem.message
    assert len(check_edit(built(manifest(cluster)), built(manifest()))) == 1


def test_a_group_keeps_its_role():
    desired = manifest(nodes="minSize: 2").replace("role: Node", "role: Master")
    [problem] = check_edit(built(manifest()), built(desired))
    assert (problem.name, problem.field) == ("nodes", "spec.role")


def test_spelling_out_defaults_and_resizing_are_fine():
    desired = manifest(
        f"podCIDR: 100.96.0.0/11\netcdClusters: {etcd('control')}", nodes="maxSize: 5"
    )
    assert check_edit(built(manifest()), built(desired)) == []


@pytest.mark.parametrize(
    ("kind", "assignments", "spec"),
    [
        ("Cluster", "spec.kubelet.maxPods=50", {"kubelet": {"maxPods": 50}}),
        ("Cluster", "cluster.spec.kubeProxy.enabled=false", {"kubeProxy": {"enabled": False}}),
        ("Cluster", "kubernetesVersion=1.30", {"kubernetesVersion": "1.30"}),
        ("Cluster", "spec.kubelet.maxPods=many", {"kubelet": {"maxPods": "many"}}),
        ("Cluster", "spec.authorization.rbac=", {"authorization": {"rbac": {}}}),
        ("Cluster", "additionalSans=a additionalSans=b,c", {"additionalSans": ["a", "b", "c"]}),
        ("Cluster", "additionalSans=a,b additionalSans[0]=c", {"additionalSans": ["c", "b"]}),
        (
            "Cluster",
            "subnets[0].name=a subnets[1].name=b subnets[*].zone=z",
            {"subnets": [{"name": "a", "zone": "z"}, {"name": "b", "zone": "z"}]},
        ),
        (
            "Cluster",
            "containerd.registryMirrors.docker.io=http://a containerd.registryMirrors=docker.io=b",
            {"containerd": {"registryMirrors": {"docker.io": ["http://a", "b"]}}},
        ),
        (
            "InstanceGroup",
            "spec.nodeLabels.example.com/tier=web instancegroup.spec.nodeLabels=gpu=true",
            {"nodeLabels": {"example.com/tier": "web", "gpu": "true"}},
        ),
        ("InstanceGroup", "spec.taints=a=b:NoSchedule", {"taints": ["a=b:NoSchedule"]}),
    ],
)
def test_set(kind, assignments, spec):
    document = {"kind": kind, "spec": None}
    for assignment in assignments.split():
        set_field(document, assignment)
    assert document["spec"] == spec


@pytest.mark.parametrize(
    ("assignment", "words"),
    [
        ("spec.kubelet.maxPods", "=VALUE"),
        ("spec.kubelet.maxPod=1", "mean maxPods"),
        ("spec.containerd.nri.enabled=", "not supported yet"),
        ("spec.kubelet=1", "is a section"),
        ("spec.subnets=a", "list of sections"),
        ("spec.subnets.name=a", "cannot be followed"),
        ("spec.podCIDR.x=a", "cannot be followed"),
        ("spec.local.ports[3].hostPort=1", "no item 3"),
        ("spec.cloudLabels=a", "is a map"),
        ("spec.containerd.logLevel=info", "wrong type"),
        ("=", "cannot be followed"),
    ],
)
def test_a_bad_assignment_changes_nothing(assignment, words):
    document = {"kind": "Cluster", "spec": {"containerd": 1}}
    with pytest.raises(InvalidInput, match=words):
        set_field(document, assignment)
    assert document == {"kind": "Cluster", "spec": {"containerd": 1}}


def test_unset():
    document = built(RICH).documents()[0]
    spec = built(RICH).documents()[0]["spec"]
    document["spec"]["sshAccess"] = []
    for path in (
        "spec.kubelet.maxPods",
        "cluster.spec.additionalSans[1]",
        "spec.containerd.registryMirrors.docker.io",
        "spec.etcdClusters[*]",
        "spec.sshAccess",
        "spec.kubeProxy.enabled",
        "spec.subnets[4].zone",
    ):
        unset_field(document, path)
    del spec["kubelet"]["maxPods"], spec["additionalSans"][1], spec["etcdClusters"][:]
    del spec["containerd"]["registryMirrors"]["docker.io"]
    assert document["spec"] == spec
    with pytest.raises(InvalidInput, match="mean kubelet"):
        unset_field(document, "spec.kublet")
