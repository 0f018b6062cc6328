"""Generated Terraform code replaces no cluster, and renames no pool that exists."""

import re
from pathlib import Path

import pytest

from kubewright.clouds.managed.status import ManagedStatus
from kubewright.store.state import open_state
from tests.cli.stores import edit_cloud_status
from tests.clouds.managed.manifests import (
    GENERATE,
    adopt,
    apply,
    generated,
    without_safe_defaults,
    write,
)

FIXED = {
    "aks": ({"privateEndpoint": True}, "private_cluster_enabled"),
    "eks": ({"eks": {"clusterRoleARN": "arn:aws:iam::123456789012:role/other"}}, "role_arn"),
    "gke": ({"gke": {"network": "other"}}, "network"),
    "ovh": (
        {"ovh": {"privateNetworkID": "11111111-aaaa-bbbb-cccc-dddddddddddd"}},
        "private_network_id",
    ),
}


def ignored(code):
    return set(re.findall(r"\w+", " ".join(re.findall(r"(?s)ignore_changes += \[(.*?)\]\n", code))))


def test_an_edit_that_needs_a_new_cluster_is_refused(cloud, kw):
    fields, argument = FIXED[cloud.cloud]
    write(cloud)
    assert argument in ignored(generated(kw))
    write(cloud, fields)
    assert "that needs a new cluster" in kw.refuses(GENERATE)


def test_a_protected_cluster_cannot_be_destroyed(cloud, kw):
    for protected in (True, False):
        write(cloud, {"deletionProtection": protected})
        assert len(re.findall(r"prevent_destroy += true", generated(kw))) == protected


@pytest.mark.parametrize("by_an_earlier_release", [False, True])
def test_no_code_is_written_for_an_imported_cluster(cloud, kw, by_an_earlier_release):
    cloud.make_foreign()
    adopt(cloud, kw)
    store = open_state().cluster("shop")
    # A request that the cloud refuses leaves `create_requested_at` empty, and not unset.
    emptied = "imported_id" if by_an_earlier_release else "create_requested_at"
    edit_cloud_status(store, ManagedStatus, **{emptied: ""})
    assert "was imported" in kw.refuses(GENERATE)


@pytest.mark.slow
def test_a_hand_over_imports_every_resource_and_keeps_the_pools_names(cloud, kw):
    more = {"kubernetesApiAccess": ["192.0.2.0/24"]}
    if cloud.cloud == "eks":
        entry = {"principalARN": cloud.make_role("ops"), "policies": [{"name": "View"}]}
        own = {"addOns": [{"name": "coredns"}], "accessEntries": [entry]}
        more |= {"eks": own, "workloadIdentity": True}
    other = {"machineType": cloud.machine_types[1]}
    write(cloud, more, web={})
    apply(kw)
    write(cloud, more, pool=other, web={})
    assert "replaces or removes the pool pool" in kw.refuses(GENERATE)
    apply(kw)
    assert "--yes" in kw.refuses("update cluster shop --target terraform --out code")

    def check(code):
        resources = {".".join(each) for each in re.findall(r'resource "(.+)" "(.+)"', code)}
        assert set(re.findall(r"to = (.+)", Path("code/imports.tf").read_text())) == resources
        return set(re.findall(r'name += "(.+)"', code))

    names = set(cloud.state()["pools"])
    assert names <= check(generated(kw))
    write(cloud, more, pool=other, web=other)
    assert names & check(generated(kw)) == names - {"web"}
    write(cloud, more, pool=other)
    check(generated(kw))


def test_eks_code_overwrites_only_the_add_ons_that_come_with_the_cluster(fake_for, kw):
    eks, add_ons = fake_for("eks"), [{"name": "coredns"}, {"name": "vpc-cni"}]
    without_safe_defaults(kw, eks)
    write(eks, {"eks": {"addOns": add_ons[:1]}})
    generated(kw)
    write(eks, {"eks": {"addOns": add_ons}})
    found = re.findall(r'resolve_conflicts_on_\w+ += "(\w+)"', generated(kw))
    assert found == ["OVERWRITE", "PRESERVE", "NONE", "PRESERVE"]


def test_ovh_code_leaves_the_oidc_settings_that_have_no_field(fake_for, kw):
    oidc = {"issuerURL": "https://id.example.com", "clientID": "k8s"}
    write(fake_for("ovh"), {"ovh": {"oidc": oidc}})
    assert {"oidc_required_claim", "oidc_ca_content"} <= ignored(generated(kw))


def test_a_pool_keeps_the_name_that_earlier_releases_gave_it_in_the_code(cloud, kw):
    """Another name would replace it."""
    without_safe_defaults(kw, cloud)
    write(cloud, web={"machineType": cloud.machine_types[1]})
    name = {"aks": "webbdaf3", "eks": "web-bd631", "gke": "web-bd0d9", "ovh": "web-bdf81"}[
        cloud.cloud
    ]
    assert f'"{name}"' in generated(kw)
