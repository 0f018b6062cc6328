"""What GKE alone has."""

import re
from pathlib import Path

import pytest

from kubewright.clouds.gke import sizes
from tests.clouds.aws.terraform import validate
from tests.clouds.managed.manifests import (
    APPLY,
    apply,
    assert_settled,
    without_safe_defaults,
    write,
)
from tests.fakes.gke import PROJECT, ZONES, refusal

NETWORK = {"network": f"projects/{PROJECT}/global/networks/own", "subnetwork": "nodes"}
EVERYTHING = {
    "kubernetesVersion": "1.33",
    "kubernetesApiAccess": ["10.1.0.0/24", "10.0.0.0/24"],
    "privateEndpoint": True,
    "podCIDR": "10.2.0.0/16",
    "serviceClusterIPRange": "10.3.0.0/20",
    "cloudLabels": {"team": "web"},
    "workloadIdentity": True,
    "gke": NETWORK | {"releaseChannel": "STABLE"},
}
POOL = {"zones": ZONES[:2], "rootVolumeSize": 50, "spot": True, "cloudLabels": {"cost": "web"}}
POOL |= {"nodeLabels": {"a": "b"}, "taints": ["a:NoExecute"], "machineType": "e2-custom-2-4096"}


@pytest.fixture
def gke(fake_for):
    return fake_for("gke")


def adopt(gke):
    return f"import cluster shop --cloud gke {gke.import_flags}"


def endpoints(gke):
    ip = gke.cluster.control_plane_endpoints_config.ip_endpoints_config
    allowed = ip.authorized_networks_config
    ranges = [each.cidr_block for each in allowed.cidr_blocks] if allowed.enabled else None
    return ip.enable_public_endpoint, ranges


def test_every_setting_is_delivered_changed_and_removed(gke, kw):
    write(gke, EVERYTHING, pool=POOL)
    apply(kw)
    assert sum("/clusters" in each for each in gke.writes) == 1
    cluster, config = gke.cluster, gke.pool("pool").config
    assert endpoints(gke) == (False, ["10.0.0.0/24", "10.1.0.0/24"])
    assert (cluster.network, cluster.cluster_ipv4_cidr) == ("own", "10.2.0.0/16")
    assert cluster.workload_identity_config.workload_pool == f"{PROJECT}.svc.id.goog"
    assert (config.spot, config.disk_size_gb, config.resource_labels["cost"]) == (True, 50, "web")
    assert gke.sizes["pool"] == dict.fromkeys(ZONES[:2], 1)
    write(gke, EVERYTHING | {"kubernetesVersion": "1.34"}, pool=POOL)
    assert "does not offer 1.34" in kw.refuses(APPLY)

    gke.go_its_own_way()
    cluster.control_plane_endpoints_config.ip_endpoints_config.global_access = True
    bare = POOL | {"cloudLabels": {}, "nodeLabels": {}, "taints": []}
    write(gke, {"workloadIdentity": True, "gke": {"releaseChannel": "REGULAR"}}, pool=bare)
    apply(kw)
    assert (endpoints(gke), cluster.release_channel.channel.name) == ((True, None), "REGULAR")
    assert cluster.control_plane_endpoints_config.ip_endpoints_config.global_access
    assert sorted(cluster.resource_labels) == ["goog-gke-cost-management", "kubewright-cluster-id"]
    assert list(config.resource_labels) == ["goog-gke-node-pool-provisioning-model"]
    write(gke, {"gke": {"network": "other"}}, pool=bare)
    assert "gke.network: cannot change from own to other" in kw.refuses(APPLY)


def test_workload_identity_goes_off_only_once_no_pool_uses_it(gke, kw):
    write(gke)
    apply(kw)
    write(gke, {"workloadIdentity": True}, new={})
    apply(kw)
    write(gke, new={})
    assert "gcloud container node-pools update new" in kw.run(APPLY).err
    gke.pool("new").config.workload_metadata_config.mode = "GCE_METADATA"
    apply(kw)
    assert not gke.cluster.workload_identity_config.workload_pool


@pytest.mark.parametrize(
    ("size", "least", "most", "each"),
    [(1, 1, 3, 1), (4, 4, 9, 2), (5, 1, 5, 1), (4, 4, 5, 2), (2, 0, 2, 1), (0, 0, 2, 0)],
)
def test_a_total_is_rounded_to_three_zones(size, least, most, each):
    assert sizes.per_zone(size, {"minSize": least, "maxSize": most}, 3) == each


@pytest.mark.parametrize("size", [1, 2, 4, 5])
def test_a_pool_never_has_more_nodes_than_its_max_size(gke, kw, size):
    totals = []
    gke.on_write = lambda request: totals.append(sum(gke.sizes.get("pool", {}).values()))
    write(gke, pool={"minSize": size, "maxSize": size})
    apply(kw)
    assert max(totals) == gke.state()["pools"]["pool"]["size"] == size
    write(gke, pool={"minSize": 1, "maxSize": 1})
    apply(kw)
    assert gke.state()["pools"]["pool"]["size"] == 1


def test_an_older_cluster_leaves_uneven_sizes_to_the_autoscaler(gke, kw):
    without_safe_defaults(kw, gke)
    write(gke, pool={"minSize": 3, "zones": []})
    apply(kw)
    assert not gke.pool("pool").autoscaling.enabled
    for total, made in ((6, 6), (1, 3), (4, 4), (0, 0)):
        write(gke, pool={"minSize": total, "maxSize": total})
        apply(kw)
        found = gke.state()["pools"]["pool"]
        assert (found["bounds"], found["size"]) == ((total, total), made)
        gke.autoscale("pool", total)
        assert_settled(kw)


def test_a_zone_will_do_for_a_region(gke, kw):
    write(gke, {"region": ZONES[0]}, pool={"minSize": 2, "machineType": None})
    apply(kw)
    assert gke.sizes == {"pool": {ZONES[0]: 2}}


def test_an_import_claims_nothing_of_googles(gke, kw):
    gke.make_foreign(ip_allocation_policy={"cluster_ipv4_cidr_block": "10.8.0.0/20"})
    Path("c.yaml").write_text(text := kw(adopt(gke)))
    assert not re.search("goog-|nap-|podCIDR", text)
    assert "maxSize: 6" in text
    assert_settled(kw)
    kw(APPLY)
    assert gke.writes == []


@pytest.mark.parametrize(
    ("made", "words"),
    [
        ({"autopilot": {"enabled": True}}, "is an Autopilot cluster"),
        ({"control_plane_endpoints_config": {"ip_endpoints_config": {"enabled": False}}}, "DNS"),
    ],
)
def test_what_cannot_be_imported_is_refused_with_the_reason(gke, kw, made, words):
    gke.make_foreign(**made)
    assert words in kw.refuses(adopt(gke))


def test_its_limits_are_named(gke, kw):
    cluster = {"privateEndpoint": True, "kubernetesApiAccess": ["0.0.0.0/0", "2001:db8::/32"]}
    group = {"zones": ["us-east1-b", *ZONES, *ZONES], "cloudLabels": {"goog-a": "b"}}
    write(gke, cluster | {"cloudLabels": {"Team": "a"}}, pool=group | {"rootVolumeSize": 9})
    said = kw.refuses(APPLY)
    for words in ("be everybody", "IPv4", "be a label", "Google's own", "not in", "twice", "small"):
        assert words in said
    write(gke, pool=None)
    assert "has no pool" in kw.run(APPLY).err


def test_refusals_are_reported_in_googles_words(gke, kw, monkeypatch):
    write(gke, {"project": "other"})
    assert re.search("(?s)Permission denied.*roles/container.admin", kw.refuses(APPLY))
    write(gke)
    apply(kw)

    def refuse():
        raise refusal("FAILED_PRECONDITION", "Billing is disabled.")

    monkeypatch.setattr(gke, "_check_idle", refuse)
    write(gke, pool={"maxSize": 6})
    assert "Billing is disabled." in kw.run(APPLY).err
    gke.knows_account = False
    assert re.search("(?s)No such account.*gcloud auth", kw.run(APPLY).err)


def written(kw, directory="code"):
    kw(f"apply -f c.yaml --target terraform --out {directory} --yes")
    return Path(directory, "kubernetes.tf").read_text()


def test_its_terraform_leaves_to_the_cloud_what_the_spec_does(gke, kw, monkeypatch):
    monkeypatch.delenv("GOOGLE_APPLICATION_CREDENTIALS")
    write(gke, fixed={"minSize": 6, "maxSize": 6})
    text = written(kw)
    assert not re.search(r"^  (min_master_)?version ", text, re.MULTILINE)
    assert re.findall(r"^  node_count += (\d)", text, re.MULTILINE) == ["2"]
    assert len(re.findall(r"ignore_changes += \[\s*initial_node_count", text)) == 3


@pytest.mark.binaries
def test_its_terraform_is_valid(gke, kw, tmp_path):
    write(gke, EVERYTHING, pool=POOL, fixed={"minSize": 3})
    written(kw, "root/everything")
    write(gke, name="plain")
    written(kw, "root/plain")
    validate(tmp_path / "root", [tmp_path / "root/everything", tmp_path / "root/plain"])
