import jsonschema
import pytest

from kubewright.errors import InvalidInput
from kubewright.spec.environments import resolve
from kubewright.spec.loader import parse
from kubewright.spec.manifest import build
from kubewright.spec.schema import json_schema
from tests.spec.samples import document, manifest

BASE = """cloudLabels: {a: base, b: base}
additionalSans: [a.example.com, b.example.com]
kubelet: {maxPods: 50, featureGates: {A: true}}
clusterDNSDomain: base.local"""


def documents(base=BASE, *, name="shop", cloud="local", **environments):
    more = [document("Environment", key, spec) for key, spec in environments.items()]
    return parse(manifest(base, name=name, cloud=cloud, more=more).encode(), "c.yaml")


def ops(*base, **more):
    return build(resolve(documents(*base, **more), "ops"))


def error(chosen="ops", **environments):
    with pytest.raises(InvalidInput) as caught:
        build(resolve(documents(**environments), chosen))
    (problem,) = caught.value.problems
    return str(problem)


def test_maps_merge_lists_are_replaced_null_removes_and_defaults_come_last():
    cluster = ops(
        apps="cluster: {cloudLabels: {b: apps, c: apps}, kubelet: {featureGates: {B: false}}}",
        ops="inherits: apps\ncluster: {cloudLabels: {a: null, c: ''}, clusterDNSDomain: null,"
        " additionalSans: [c.example.com]}",
    ).cluster
    marks = {"kubewright-name": "shop", "kubewright-environment": "ops"}
    assert cluster.cloud_labels == {"b": "apps", "c": ""} | marks
    assert cluster.kubelet.dump() == {"maxPods": 50, "featureGates": {"A": "true", "B": "false"}}
    assert (cluster.additional_sans, cluster.cluster_dns_domain) == (
        ["c.example.com"],
        "cluster.local",
    )


def test_groups_are_changed_added_and_removed_and_their_nodes_are_labelled():
    found = ops(
        apps="instanceGroups: {nodes: null, big: {role: Node, minSize: 3}}",
        ops="inherits: apps\ninstanceGroups: {big: {minSize: 1}, nodes: {role: Node}}",
    )
    assert {name: group.minimum for name, group in found.groups.items()} == dict.fromkeys(
        ("big", "control", "nodes"), 1
    )
    labels = {"kubewright/name": "shop", "kubewright/environment": "ops"}
    assert all(group.node_labels == labels for group in found.groups.values())


def test_the_environment_joins_the_first_label_of_the_name():
    assert ops(name="shop.k8s.example.com", ops="").name == "shop-ops.k8s.example.com"


def test_another_clouds_fields_are_set_aside_and_listed():
    base = "subnets: [{name: a, zone: z, type: Private, cidr: 172.20.1.0/24}]"
    found = ops(base, cloud="aws", ops="cluster: {cloudProvider: local}")
    assert found.cluster.subnets[0].dump() == {"name": "a", "zone": "z"}
    assert list(map(str, found.warnings)) == [
        "Cluster shop-ops: set aside on the local cloud: subnets[0].type, subnets[0].cidr"
    ]


@pytest.mark.parametrize(
    ("chosen", "environments", "message"),
    [
        (None, {"apps": "", "ops": ""}, "Choose one with --env: apps, ops."),
        ("opps", {"apps": "", "ops": ""}, "Use one of: apps, ops."),
        ("ops", {}, "has no environments"),
        ("ops", {"apps": "", "ops": "inherits: app"}, "Did you mean apps?"),
        ("ops", {"ops": "inherits: ops"}, "circle: ops -> ops"),
        ("ops", {"a": "inherits: b", "b": "inherits: a", "ops": "inherits: a"}, "a -> b -> a"),
        (
            "ops",
            {"ops": "instanceGroups: {ndoes: null}"},
            "removes no group\n  Did you mean nodes?",
        ),
        ("ops", {"ops": "cluster: {kublet: null}"}, "Did you mean kubelet?"),
        ("ops", {"ops": "instanceGroups: {new: {}}"}, "spec.instanceGroups.new.role: is required"),
        ("ops", {"ops": "clusters: {}"}, "Did you mean cluster?"),
    ],
)
def test_a_wrong_choice_or_link_lists_the_right_ones(chosen, environments, message):
    assert message in error(chosen, **environments)


def test_a_fault_is_reported_where_it_was_written():
    said = error(apps="cluster:\n  kubelet:\n    maxPods: many", ops="inherits: apps")
    assert said.startswith("c.yaml:33: Environment apps: spec.cluster.kubelet.maxPods: must be")


@pytest.mark.slow
def test_editors_accept_an_environment():
    for each in documents(apps="", ops="inherits: apps\ninstanceGroups: {nodes: null}"):
        jsonschema.validate(each.data, json_schema())


@pytest.mark.parametrize("kind", ["Cluster", "Environment"])
def test_a_mistyped_kind_is_named_as_the_cause(kind):
    text = manifest(more=[document("Environment", "ops")]).replace(
        f"kind: {kind}", f"kind: {kind}."
    )
    with pytest.raises(InvalidInput, match=f"Did you mean {kind}"):
        resolve(parse(text.encode(), "c.yaml"), "ops")
