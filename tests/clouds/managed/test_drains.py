"""No node is removed undrained. tests/e2e/test_managed.py has the drain itself, on real nodes."""

import re

import pytest

from kubewright.kube.drain import DRAINING
from kubewright.lifecycle.cluster import Cluster
from kubewright.lifecycle.managed import nodes
from kubewright.lifecycle.workloads.local_volumes import LocalVolumes
from tests.clouds.managed.manifests import adopt, apply, assert_settled, edit, generated, write
from tests.fakes.gke import ZONES

pytestmark = pytest.mark.slow

DRAINING_APPLY = "apply -f c.yaml --yes"


def node(name, zone="a", ready="True", **metadata):
    return {
        "metadata": {"name": name, "labels": {"topology.kubernetes.io/zone": zone}, **metadata},
        "spec": {"providerID": f"aws:///us-east-1{zone}/{name}"},
        "status": {"conditions": [{"type": "Ready", "status": ready}]},
    }


@pytest.fixture
def eks(fake_for, monkeypatch):
    """Each instance is a Node, unless it is in `unregistered`. `drained` has those drained."""
    cloud = fake_for("eks")
    cloud.drained, cloud.unregistered, cloud.local_volumes = [], [], {}

    def nodes_of(cluster, pool):
        found = (each for each in cloud.instances(pool.name) if each not in cloud.unregistered)
        return {name: node(name) for name in found}

    def drain(client, name, **how):
        assert name in cloud.instances("pool")
        cloud.drained.append(name)
        yield from ()

    monkeypatch.setattr(Cluster, "client", None)
    monkeypatch.setattr(LocalVolumes, "_by_node", cloud.local_volumes)
    monkeypatch.setattr(nodes, "nodes_of", nodes_of)
    monkeypatch.setattr(nodes, "cordon", lambda client, name: None)
    monkeypatch.setattr(nodes, "drain", drain)
    return cloud


@pytest.mark.parametrize("terraform", [False, True])
def test_eks_terminates_just_the_instances_that_were_drained(eks, kw, terraform):
    write(eks, pool={"minSize": 6, "maxSize": 6})
    apply(kw)
    before, ignored = eks.launch("pool"), "scaling_config[0].desired_size"
    if terraform:
        assert ignored not in generated(kw)
    write(eks, pool={"minSize": 2, "maxSize": 2})
    if terraform:
        assert [ignored in generated(kw) for _ in range(2)] == [True, True]
    kw(DRAINING_APPLY)
    assert (eks.undrained, len(eks.drained)) == ([], 4)
    assert set(eks.instances("pool")) == set(before) - set(eks.drained)
    assert_settled(kw)
    if terraform:
        assert ignored not in generated(kw)


def test_eks_is_not_left_to_choose_among_instances_that_were_not_drained(eks, kw):
    write(eks, pool={"minSize": 3, "maxSize": 3})
    apply(kw)
    eks.unregistered = eks.launch("pool")[:1]
    write(eks, pool={"minSize": 1, "maxSize": 1})
    assert "2 instances that were not drained" in kw.run(DRAINING_APPLY).err
    eks.unregistered = []
    kw(DRAINING_APPLY)
    assert (eks.undrained, len(eks.instances("pool"))) == ([], 1)
    assert_settled(kw)


@pytest.mark.parametrize("change", [{"minSize": 1, "maxSize": 1}, {"spot": True}])
def test_a_pool_with_local_volumes_loses_its_nodes_only_if_its_group_is_named(eks, kw, change):
    write(eks, pool={"minSize": 2, "maxSize": 2})
    apply(kw)
    for instance in eks.launch("pool"):
        eks.local_volumes[instance] = [f"PersistentVolumeClaim/default/{instance}"]
    write(eks, pool={"minSize": 2, "maxSize": 2} | change)
    eks.writes.clear()
    assert kw.refuses(DRAINING_APPLY).endswith("--allow-data-loss InstanceGroup/pool\n")
    assert (eks.writes, eks.drained) == ([], [])
    if "spot" not in change:
        kw(f"{DRAINING_APPLY} --allow-data-loss InstanceGroup/pool")
        assert len(eks.drained) == 1
        assert_settled(kw)


def test_the_nodes_of_an_eks_pool_that_failed_to_come_up_are_drained(eks, kw):
    write(eks)
    eks.fails_next_pool = True
    assert kw.run(DRAINING_APPLY).code == 1
    joined = eks.launch("pool")
    kw(DRAINING_APPLY)
    assert eks.drained == joined
    assert_settled(kw)


def test_the_surplus_is_what_was_begun_or_is_unready_and_then_keeps_the_zones_even():
    found = [node(f"a{index}") for index in range(3)] + [node("b0", "b"), node("c0", "c", "False")]
    found.append(node("c1", "c", annotations={DRAINING: "true"}))
    assert [each["metadata"]["name"] for each in nodes.surplus(found, 2)] == [
        "c1",
        "c0",
        "a2",
        "a1",
    ]


def test_gke_respects_disruption_budgets_when_it_deletes_a_pool(fake_for, kw):
    (gke := fake_for("gke")).make_foreign()
    adopt(gke, kw)
    edit("pool", machineType=gke.machine_types[0])
    apply(kw)
    assert (("delete pool", "pool") in gke.history, gke.ignored_budgets) == (True, [])


def test_gke_deletes_just_the_drained_instances_where_zones_do_not_divide_the_size(
    fake_for, kw, monkeypatch
):
    write(gke := fake_for("gke"), pool={"minSize": 3})
    apply(kw)
    found = {z: node(z, z) | {"spec": {"providerID": f"gce://p/{z}/in-{z}"}} for z in ZONES}
    drained = []

    def drain(client, name, **how):
        drained.append(name)
        yield from ()

    monkeypatch.setattr(Cluster, "client", None)
    monkeypatch.setattr(LocalVolumes, "_by_node", {})
    monkeypatch.setattr(nodes, "nodes_of", lambda cluster, pool: found)
    monkeypatch.setattr(nodes, "cordon", lambda client, name: None)
    monkeypatch.setattr(nodes, "drain", drain)
    write(gke, pool={"minSize": 1, "maxSize": 1})
    kw(DRAINING_APPLY)
    assert sorted(gke.deleted) == sorted(f"in-{name}" for name in drained)
    assert (len(drained), gke.undrained, gke.state()["pools"]["pool"]["size"]) == (2, 0, 1)
    assert_settled(kw)


def test_gke_code_has_pools_respect_disruption_budgets(fake_for, kw):
    write(fake_for("gke"))
    assert re.search(r"respect_pdb_during_node_pool_deletion += true", generated(kw))
