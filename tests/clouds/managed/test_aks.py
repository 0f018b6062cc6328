"""What AKS alone has."""

import json
import re
from pathlib import Path
from unittest.mock import ANY

import pytest

from tests.clouds.aws.terraform import validate
from tests.clouds.managed.manifests import APPLY, apply, assert_settled, planned, write
from tests.fakes.aks import API_SERVERS, PRIORITY, SUBSCRIPTION

SUBNET = (
    f"/subscriptions/{SUBSCRIPTION}/resourcegroups/Net/providers/Microsoft.Network"
    "/virtualNetworks/Main/subnets/Nodes"
)
FIXED = {"podCIDR": "10.2.0.0/16", "serviceClusterIPRange": "10.3.0.0/16"}
EVERYTHING = FIXED | {
    "kubernetesVersion": "1.32",
    "kubernetesApiAccess": ["198.51.100.0/24", "192.0.2.0/24"],
    "workloadIdentity": True,
    "cloudLabels": {"team": "a"},
    "aks": {"subnetID": SUBNET, "upgradeChannel": "patch", "tier": "Standard"},
}
SPOT = {"spot": True, "minSize": 0, "zones": [2, 1], "rootVolumeSize": 64}
MARKS = {"nodeLabels": {"a": "b"}, "taints": ["a=b:NoSchedule"], "cloudLabels": {"c": "d"}}
RESERVED = {"taints": ["CriticalAddonsOnly=true:NoSchedule"]}
GENERATE = "apply -f c.yaml --target terraform --yes --out code"


@pytest.fixture
def aks(fake_for):
    cloud = fake_for("aks")
    cloud.latency = 2
    return cloud


def modes(aks):
    return {name: pool["mode"] for name, pool in aks.pools.items()}


def imported(aks, kw):
    Path("c.yaml").write_text(text := kw(f"import cluster shop --cloud aks {aks.import_flags}"))
    return text


def test_every_setting_is_delivered_changed_and_removed(aks, kw):
    write(aks, EVERYTHING, cheap=SPOT | MARKS)
    apply(kw)
    own, cheap = aks.cluster["properties"], aks.pools["cheap"]
    assert own["networkProfile"]["networkPluginMode"] == "overlay"
    assert own["networkProfile"]["dnsServiceIP"] == "10.3.0.10"
    assert (cheap["availabilityZones"], cheap["osDiskSizeGB"]) == (["2", "1"], 64)
    assert (cheap["vnetSubnetID"], cheap["tags"]) == (SUBNET, {"c": "d"})

    aks.go_its_own_way()
    aks.autoscale("pool", 2)
    assert_settled(kw)
    before = aks.state()["pools"]["pool"]
    rest = {"cloudLabels": {"team": "b"}, "aks": {"subnetID": SUBNET, "upgradeChannel": "none"}}
    write(aks, FIXED | rest, cheap=SPOT)
    apply(kw)
    own, cheap = aks.cluster["properties"], aks.pools["cheap"]
    assert aks.cluster["tags"] == {"team": "b", "policy": "audited", "kubewright-cluster-id": ANY}
    assert aks.cluster["sku"]["tier"] == "Standard"
    assert own["apiServerAccessProfile"]["authorizedIPRanges"] == []
    assert own["securityProfile"]["workloadIdentity"] == {"enabled": False}
    assert cheap["nodeLabels"] == {PRIORITY: "spot", "kubernetes.azure.com/tier": "standard"}
    assert (cheap["nodeTaints"][0], cheap["tags"]) == (f"{PRIORITY}=spot:NoSchedule", {})
    assert aks.state()["pools"]["pool"] == before

    write(aks, {"privateEndpoint": True})
    said = kw.refuses(APPLY)
    assert "aks.subnetID: cannot change" in said
    assert "privateEndpoint: cannot change" in said


def test_there_is_always_a_system_pool(aks, kw):
    write(aks, web={})
    apply(kw)
    write(aks, web={}, api={})
    apply(kw)
    assert modes(aks) == {"pool": "System", "web": "User", "api": "User"}
    write(aks, pool=MARKS, web={}, api={})
    apply(kw)
    assert modes(aks) == {"pool": "User", "web": "User", "api": "System"}
    write(aks, pool=MARKS, web={})
    apply(kw)
    assert modes(aks) == {"pool": "User", "web": "System"}


def test_the_system_pool_is_not_deleted_before_another_is_one(aks, kw, monkeypatch):
    monkeypatch.setattr(
        "kubewright.lifecycle.managed.changes.prepare_pool_deletion", lambda *arguments: None
    )
    write(aks, web={})
    apply(kw)
    kw("delete instancegroup pool --name shop --yes")
    assert modes(aks) == {"web": "System"}


def test_the_last_system_pool_is_refused_before_it_is_drained(aks, kw, monkeypatch):
    write(aks)
    apply(kw)
    drained = []
    monkeypatch.setattr(
        "kubewright.lifecycle.managed.changes.prepare_pool_deletion", lambda *a: drained.append(a)
    )
    assert "System pool" in kw.run("delete instancegroup pool --name shop --yes").err
    assert (drained, modes(aks)) == ([], {"pool": "System"})
    assert_settled(kw)


def test_its_limits_are_named(aks, kw):
    cluster = {"privateEndpoint": True, "kubernetesApiAccess": ["2001:db8::/32"]}
    cluster |= {"cloudLabels": {"a/b": "c"}, "aks": {"subscriptionID": "mine"}}
    group = {"spot": True, "maxSize": 1001, "zones": ["westeurope-1"], "rootVolumeSize": 4096}
    group["nodeLabels"] = {PRIORITY: "spot"}
    write(aks, cluster, pool=None, **{"my-pool": group})
    said = kw.refuses(APPLY)
    for words in (
        "no group that can be the System pool",
        "cannot be set with privateEndpoint",
        "must be an IPv4 CIDR",
        "cannot name a tag",
        "is not a UUID",
        "cannot name a pool",
        "is more than 1000",
        "is more than 2048",
        "is not a zone",
        "is AKS' own",
    ):
        assert words in said


def test_the_plan_names_what_the_subscription_lacks(aks, kw):
    write(aks, {"aks": {"resourceGroup": "other"}})
    assert "az group create --name other --location westeurope" in kw.refuses(APPLY)
    write(aks, {"aks": {"subscriptionID": SUBSCRIPTION.replace("0", "1")}})
    assert "Check aks.subscriptionID" in kw.refuses(APPLY)
    write(aks, pool={"machineType": "Standard_M8ms"})
    assert "does not offer Standard_M8ms" in kw.refuses(APPLY)
    aks.refusals = {"GET .*/(locations|skus)": (403, "AuthorizationFailed")}
    assert "create ControlPlane shop" in planned(kw)
    aks.refusals = {"PUT": (409, "MissingSubscriptionRegistration")}
    write(aks)
    assert "az provider register" in kw.run(APPLY).err
    assert aks.writes == []


def test_a_change_made_since_the_read_is_not_undone(aks, kw):
    write(aks)
    apply(kw)

    def meddle():
        aks.cluster |= {"tags": {"theirs": "kept"}, "eTag": "newer"}
        aks.before_write = lambda: None

    aks.before_write = meddle
    write(aks, {"cloudLabels": {"team": "a"}})
    apply(kw)
    assert aks.cluster["tags"] == {"theirs": "kept", "team": "a"}


@pytest.mark.slow
def test_a_pool_whose_update_failed_is_tried_again_and_not_replaced(aks, kw):
    write(aks, web={})
    apply(kw)
    aks.fails_next_pool = True
    write(aks, web={"maxSize": 5})
    assert aks.failure_text in kw.run(APPLY).err
    assert planned(kw) == ["update Pool web"]
    aks.fails_next_pool = True
    assert aks.failure_text in kw.run(APPLY).err
    apply(kw)
    assert ("delete pool", "web") not in aks.history
    assert aks.state()["pools"]["web"]["bounds"] == (1, 5)


def test_an_imported_pool_is_replaced_by_its_like(aks, kw):
    aks.make_foreign()
    bounds = {"enableAutoScaling": True, "minCount": 1, "maxCount": 2}
    aks.add_pool("cheap", scaleSetPriority="Spot", **bounds)
    aks.add_pool("api")
    aks.autoscale("cheap", 0)
    aks.go_its_own_way()
    text = imported(aks, kw)
    assert "region: westeurope" in text
    assert "kubernetes.azure.com" not in text
    assert_settled(kw)

    Path("c.yaml").write_text(text.replace("rootVolumeSize: 128", "rootVolumeSize: 64"))
    apply(kw)
    (new,) = (pool for name, pool in aks.pools.items() if name.startswith("pool"))
    assert (new["mode"], new["osSKU"], new["osDiskSizeGB"]) == ("System", "AzureLinux", 64)


def test_without_local_accounts_the_credential_is_an_entra_token(aks, kw):
    aks.make_foreign()
    aks.cluster["properties"]["disableLocalAccounts"] = True
    imported(aks, kw)
    status = json.loads(kw("credential --name shop"))["status"]
    assert status["token"] == f"for {API_SERVERS}"
    assert status["expirationTimestamp"]


def test_no_token_goes_in_the_clear_beyond_loopback(aks, kw, monkeypatch):
    write(aks)
    # With no credentials either, so that nothing could be sent if the check were missing.
    monkeypatch.delenv("IDENTITY_HEADER")
    monkeypatch.setenv("AZURE_RESOURCE_MANAGER_ENDPOINT", "http://azure.invalid")
    assert "is not an https URL" in kw.refuses(APPLY)


def test_a_wrong_secret_is_not_shown(aks, kw, monkeypatch):
    write(aks)
    monkeypatch.setenv("IDENTITY_HEADER", "hunter2")
    said = kw.refuses(APPLY)
    assert said.count("No such identity") == 1
    assert "az login" in said
    assert "hunter2" not in said


def test_terraforms_default_pool_stays_with_its_group(aks, kw):
    def default_pool():
        kw(GENERATE)
        text = Path("code/kubernetes.tf").read_text()
        return re.search(r'default_node_pool {\s+name += "(\w+)"', text)[1]

    write(aks)
    assert default_pool() == "pool"
    write(aks, api=RESERVED)
    assert default_pool() == "pool"
    write(aks, pool={"taints": ["a=b:PreferNoSchedule"]})
    assert "cannot have its taints" in kw.refuses(GENERATE)
    write(aks, pool=None, api={})
    assert "only a new cluster can have another" in kw.refuses(GENERATE)
    assert aks.writes == []
    kw(f"{APPLY} --target direct")
    assert modes(aks) == {"api": "System"}


def test_the_pools_that_terraform_names_are_their_groups(aks, kw):
    write(aks, cheap=SPOT)
    kw(GENERATE)
    text = Path("code/kubernetes.tf").read_text()
    kw(f"{APPLY} --target direct")
    aks.pools[re.search(r'name += "(cheap\w+)"', text)[1]] = aks.pools.pop("cheap")
    assert_settled(kw)
    assert f'"{PRIORITY}=spot:NoSchedule"' in text
    assert "default_node_pool[0].node_count" in text


@pytest.mark.binaries
def test_its_terraform_is_valid_and_needs_no_credentials(aks, kw, monkeypatch):
    monkeypatch.delenv("IDENTITY_HEADER")
    write(aks, EVERYTHING, pool=RESERVED | {"zones": [1]}, cheap=SPOT | MARKS, one={"maxSize": 1})
    kw(f"{GENERATE}/full")
    private = {"privateEndpoint": True, "aks": {"upgradeChannel": "none"}}
    write(aks, private, name="a" * 63, pool={"maxSize": 1})
    kw(f"{GENERATE}/private")
    assert "features {" in Path("code/full/providers.tf").read_text()
    root = Path("code").resolve()
    validate(root, [root / "full", root / "private"])
