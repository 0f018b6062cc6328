"""`overrides`: checked against the vendor's model, delivered, and compared key by key."""

import json

import pytest

from kubewright.clouds.managed.overrides import projected
from kubewright.clouds.ovh import overrides as ovh_overrides
from tests.clouds.managed.manifests import APPLY, GENERATE, apply, flat, planned, write
from tests.spec.samples import SHARED, needs_shared


def nested(path, value):
    for key in reversed(path.split(".")):
        value = {key: value}
    return value


# A switch of the cluster, a number or a list that a pool can change, and a key that a field sets.
KEYS = {
    "eks": ("zonalShiftConfig.enabled", "nodeRepairConfig.maxParallelNodesRepairedCount", "tags"),
    "gke": ("costManagementConfig.enabled", "nodeDrainConfig.graceTerminationDuration", "network"),
    "aks": (
        "properties.metricsProfile.costAnalysis.enabled",
        "upgradeSettings.drainTimeoutInMinutes",
        "tags",
    ),
    "ovh": ("customization.cilium.hubble.enabled", "autoscaling.scaleDownUnreadyTimeSeconds", ""),
}


def with_overrides(cloud, cluster, pool):
    write(cloud, {cloud.cloud: {"overrides": cluster}}, pool={"overrides": pool})


def test_they_are_delivered_changed_in_place_and_repaired(cloud, kw):
    switch, number, _ = KEYS[cloud.cloud]
    for on, count in ((True, 20), (False, 30), (True, 30)):
        value = f"{count}s" if cloud.cloud == "gke" else count
        with_overrides(cloud, nested(switch, on), nested(number, value))
        apply(kw)
        found = flat(cloud.described())
        assert (found.get(switch, False), found[f"pools.pool.{number}"]) == (on, value)
    write(cloud)
    assert planned(kw) == []


def test_a_mistake_is_named_before_any_request(cloud, kw):
    switch, number, taken = KEYS[cloud.cloud]
    with_overrides(cloud, nested(f"{switch}d", True), nested(number, [1]))
    said = kw.refuses(APPLY)
    assert f"overrides.{switch}d: is not a field of the cloud's request" in said
    assert "Did you mean enabled?" in said
    assert f"spec.overrides.{number}: must be" in said
    if taken:
        with_overrides(cloud, {taken: {} if taken == "tags" else "x"}, {})
        assert f"overrides.{taken}: cannot be overridden: the field" in kw.refuses(APPLY)
    for wrong in ([1], 5, {1: 2}, {switch.split(".")[0]: None}, nested(switch, "yes")):
        with_overrides(cloud, wrong, wrong)
        kw.refuses(APPLY)
    assert cloud.writes == []


def test_generated_code_names_the_override_that_it_cannot_express(fake_for, kw):
    with_overrides(fake_for("gke"), {"description": "Shop"}, {})
    assert "gke.overrides.description: cannot be written as Terraform" in kw.refuses(GENERATE)


def test_one_that_the_cloud_cannot_change_replaces_a_pool_and_never_a_cluster(fake_for, kw):
    gke = fake_for("gke")
    with_overrides(gke, {"description": "Shop"}, {})
    apply(kw)
    with_overrides(gke, {"description": "Shop"}, nested("config.gvnic.enabled", True))
    assert planned(kw) == ["replace Pool pool", "delete Pool pool"]
    apply(kw)
    with_overrides(gke, {"description": "Other"}, {})
    assert "it is sent only when a cluster is created" in kw.refuses(APPLY)


@pytest.mark.parametrize(
    ("live", "wanted"),
    [
        ({"a": 1, "b": 2}, {"a": 1}),
        ({}, {"a": False, "b": [], "c": {"d": 0}}),
        ({"count": "2"}, {"count": 2}),
        ({"period": "P0D"}, {"period": "PT0S"}),
        (
            {"/subscriptions/a/resourcegroups/b": {"id": 1}},
            {"/subscriptions/a/resourceGroups/b": {}},
        ),
        ([{"a": 1, "more": 2}, {"a": 2}], [{"a": 2}, {"a": 1}]),
    ],
)
def test_what_a_cloud_adds_omits_or_respells_is_no_difference(live, wanted):
    assert projected(live, wanted) == wanted


@needs_shared
def test_our_model_of_ovhcloud_agrees_with_its_schema():
    models = json.loads((SHARED / "ovh/kube-api-schema.json").read_text())["models"]

    def check(shape, kind):
        if shape.members:
            for key, member in shape.members().items():
                inner = "cloud.ProjectKubeOpenIdConnectCreation"
                check(
                    member,
                    inner
                    if key == "openIdConnect"
                    else models[kind]["properties"][key]["fullType"],
                )
        elif shape.item:
            check(shape.item(), kind.removesuffix("[]").removeprefix("map[string]"))
        else:
            assert shape.kind is {"boolean": bool, "long": int, "double": float}.get(kind, str)
            assert sorted(shape.choices) == sorted(models.get(kind, {}).get("enum", ()))

    check(ovh_overrides.CLUSTER.shape(), "cloud.ProjectKubeCreation")
    check(ovh_overrides.POOL.shape(), "cloud.ProjectKubeNodePoolCreation")
