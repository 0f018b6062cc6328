"""The production examples, the defaults of a new cluster, and updates of nodes and add-ons."""

import json
from base64 import b64decode
from pathlib import Path

import pytest

from kubewright.lifecycle.context import Context
from kubewright.lifecycle.dispatch import applied_cluster
from kubewright.store.state import open_state
from tests.clouds.managed.manifests import (
    APPLY,
    apply,
    assert_settled,
    differing,
    edit,
    planned,
    production,
    without_safe_defaults,
    write,
)
from tests.fakes.eks_parts import add_on_version
from tests.spec.samples import SHARED, needs_shared

pytestmark = pytest.mark.slow
TYPE_AND_NAME = {
    "eks": {"instanceTypes", "nodegroupName", "amiType"},
    "gke": {"config.machineType", "name"},
    "aks": {"vmSize"},
    "ovh": {"flavor", "name"},
}


def add_on_versions(eks):
    return {each["addonVersion"] for name, each in eks.add_ons.items() if name != "metrics-server"}


def test_a_production_example_keeps_its_settings_through_a_new_type_and_an_upgrade(cloud, kw):
    production(cloud)
    apply(kw)
    before = cloud.described()
    edit("pool", machineType=cloud.machine_types[1])
    apply(kw)
    after = cloud.described()
    ((_, old),), ((name, new),) = (each.pop("pools").items() for each in (before, after))
    assert (differing(before, after), differing(old, new)) == (set(), TYPE_AND_NAME[cloud.cloud])

    edit("shop", kubernetesVersion="1.33")
    shown = planned(kw)
    apply(kw)
    assert (cloud.state()["version"], cloud.state()["pools"][name]["version"]) == ("1.33", "1.33")
    if cloud.cloud == "eks":
        assert "update AddOn kube-proxy" in shown
        assert add_on_versions(cloud) == {add_on_version("1.33")}
        assert json.loads(cloud.add_ons["coredns"]["configurationValues"]) == {"replicaCount": 3}

    edit("shop", deletionProtection=False)
    apply(kw)
    kw("delete cluster shop --yes")
    if cloud.cloud == "gke":
        project = cloud.project
        assert (project.resources, project.accounts, len(project.policy["bindings"])) == ({}, {}, 1)
    if cloud.cloud == "eks":
        assert cloud.moto.client("ec2").describe_launch_templates()["LaunchTemplates"] == []
        assert cloud.moto.client("iam").list_roles()["Roles"] == []


@needs_shared
def test_the_reference_example_for_production_works_as_written(fake_for, kw):
    eks = fake_for("eks")
    Path("c.yaml").write_text((SHARED / "examples/eks-production.yaml").read_text())
    kw("apply -f c.yaml --yes")
    assert_settled(kw)
    pool, roles = eks.pools["pool"], {e["serviceAccount"]: e for e in eks.associations.values()}
    assert (pool["instanceTypes"], pool["capacityType"]) == (["m5.large", "m5a.large"], "SPOT")
    name = roles["reports"]["roleArn"].rpartition("/")[2]
    listed = eks.moto.client("iam").list_attached_role_policies(RoleName=name)["AttachedPolicies"]
    assert [each["PolicyName"] for each in listed] == ["AmazonS3ReadOnlyAccess"]


def test_a_new_eks_cluster_is_safe(fake_for, kw):
    write(eks := fake_for("eks"))
    apply(kw)
    data, (logs,) = eks.template_of("pool"), eks.cluster["logging"]["clusterLogging"]
    assert (logs["enabled"], "audit" in logs["types"]) == (True, True)
    assert data["BlockDeviceMappings"][0]["Ebs"]["Encrypted"]
    options = data["MetadataOptions"]
    assert (options["HttpTokens"], options["HttpPutResponseHopLimit"]) == ("required", 1)
    values = {k: json.loads(v["configurationValues"] or "{}") for k, v in eks.add_ons.items()}
    assert values["vpc-cni"] == {"enableNetworkPolicy": "true"}
    assert values["aws-ebs-csi-driver"] == {"defaultStorageClass": {"enabled": True}}
    assert "eks-pod-identity-agent" in values
    assert [e["serviceAccount"] for e in eks.associations.values()] == ["ebs-csi-controller-sa"]


def test_the_autoscaler_on_eks_gets_a_role_and_the_image_for_the_version(fake_for, kw):
    write(
        eks := fake_for("eks"),
        {"kubernetesVersion": "1.33", "clusterAutoscaler": {"enabled": True}},
    )
    assert "create Deployment kube-system/cluster-autoscaler" in kw("apply -f c.yaml")
    apply(kw)
    objects = applied_cluster(Context(open_state()), "shop").add_ons()
    assert "cluster-autoscaler:v1.33." in str(objects)
    assert "cluster-autoscaler" in [each["serviceAccount"] for each in eks.associations.values()]


def test_a_new_gke_cluster_is_safe(fake_for, kw):
    write(gke := fake_for("gke"))
    apply(kw)
    network, pool = gke.cluster.network_config, gke.pool("pool")
    assert network.datapath_provider.name == "ADVANCED_DATAPATH"
    assert (network.default_enable_private_nodes, pool.network_config.enable_private_nodes) == (
        True,
        True,
    )
    assert gke.project.resources["regions/europe-west1/routers/shop-europe-west1"]["nats"]
    roles = gke.project.roles_of(pool.config.service_account)
    assert roles == ["roles/container.defaultNodeServiceAccount"]
    assert gke.cluster.maintenance_policy.window.daily_maintenance_window.start_time == "03:00"

    link = gke.project.resources["global/networks/shop-europe-west1"]["selfLink"]
    gke.project.resources["global/firewalls/k8s-fw-a1"] = {"name": "k8s-fw-a1", "network": link}
    assert "keeps the disks of PersistentVolumes" in kw.run("delete cluster shop --yes").err
    assert gke.project.resources == {}


def test_gke_leaves_a_network_of_its_name_that_is_somebody_elses(fake_for, kw):
    write(gke := fake_for("gke"))
    gke.project.resources["global/networks/shop-europe-west1"] = {"name": "shop-europe-west1"}
    assert "name it in gke.network" in kw.refuses(APPLY)


def test_a_new_aks_cluster_is_safe(fake_for, kw):
    write(aks := fake_for("aks"))
    apply(kw)
    assert aks.cluster["properties"]["networkProfile"]["networkPolicy"] == "cilium"
    workspace, setting = aks.resources.values()
    assert setting["properties"]["logs"] == [{"category": "kube-audit-admin", "enabled": True}]
    write(aks, {"controlPlaneLogs": []})
    apply(kw)
    assert list(aks.resources.values()) == [workspace], "it holds the earlier logs"


def test_a_new_ovh_cluster_is_told_that_its_plan_is_for_good(fake_for, kw):
    write(ovh := fake_for("ovh"))
    assert "Set ovh.plan" in kw.run("apply -f c.yaml").err
    apply(kw)
    write(ovh, {"ovh": {"plan": "standard"}})
    assert "cannot change from free to standard" in kw.refuses(APPLY)


def test_a_cluster_without_the_safe_defaults_never_gets_them(cloud, kw):
    without_safe_defaults(kw, cloud)
    write(cloud, web={})
    apply(kw)
    text = json.dumps(cloud.described())
    for mark in (
        "vpc-cni",
        "HttpTokens",
        "ADVANCED_DATAPATH",
        "gserviceaccount",
        "cilium",
        "-logs",
    ):
        assert mark not in text


def test_after_the_clouds_own_upgrade_the_plan_warns_and_upgrade_cluster_catches_up(cloud, kw):
    write(cloud)
    apply(kw)
    cloud.go_its_own_way()
    assert_settled(kw)
    said = kw.run("apply -f c.yaml --cloudonly").err
    if cloud.cloud == "ovh":
        assert "has moved" not in said, "its pools move with the control plane"
        return
    assert "has moved the control plane to 1.33, without pool pool (1.32)" in said
    kw("upgrade cluster shop --yes")
    apply(kw)
    assert (cloud.state()["version"], cloud.state()["pools"]["pool"]["version"]) == ("1.33", "1.33")
    assert cloud.cloud != "eks" or add_on_versions(cloud) == {add_on_version("1.33")}
    assert "has moved" not in kw.run("apply -f c.yaml --cloudonly").err


@pytest.mark.parametrize("command", ["rolling-update", "upgrade"])
def test_a_new_node_image_comes_only_on_request(cloud, kw, command):
    write(cloud, {"kubernetesVersion": "1.34"}, web={})
    apply(kw)
    before = cloud.images()
    cloud.publish_image()
    assert_settled(kw)
    if command == "upgrade":
        assert "Pool web" in kw("upgrade cluster shop --yes")
        assert "update Pool web" in planned(kw)
    else:
        assert "nodeImage" in kw("rolling-update cluster shop --cloudonly")
        assert "Leave out --force" in kw.refuses("rolling-update cluster shop --force")
        kw("rolling-update cluster shop --cloudonly --yes")
    apply(kw)
    assert all(image != before[name] for name, image in cloud.images().items())
    assert "No changes" in kw("rolling-update cluster shop --cloudonly")


def test_a_pinned_add_on_moves_after_the_control_plane_that_it_needs(fake_for, kw):
    eks = fake_for("eks")
    for version in ("1.32", "1.33"):
        add_ons = [{"name": "kube-proxy", "version": f"v{version}.2-eksbuild.1"}]
        write(eks, {"kubernetesVersion": version, "eks": {"addOns": add_ons}})
        apply(kw)
    assert eks.add_ons["kube-proxy"]["addonVersion"] == "v1.33.2-eksbuild.1"


def test_a_custom_ami_is_told_what_to_join_and_holds_up_no_upgrade(fake_for, kw):
    eks, own = fake_for("eks"), {"image": "ami-0123456789abcdef0"}
    own["additionalUserData"] = [{"name": "a.sh", "type": "text/x-shellscript", "content": "hush"}]
    write(eks, {"kubernetesVersion": "1.32"}, pool=own)
    assert "hush" not in kw("apply -f c.yaml -o json")
    apply(kw)
    text = b64decode(eks.template_of("pool")["UserData"]).decode()
    assert text.index("hush") < text.index(f'"apiServerEndpoint": "{eks.api[0]}"')
    write(eks, {"kubernetesVersion": "1.33"}, pool=own)
    assert "stays at 1.32, since its image is pinned" in kw.run("apply -f c.yaml --cloudonly").err
    apply(kw)
    assert eks.state()["version"] == "1.33"


def test_a_zone_without_control_planes_is_only_for_nodes(fake_for, kw):
    eks = fake_for("eks")
    zones = eks.moto.client("ec2").describe_availability_zones()["AvailabilityZones"]
    (barred,) = ({"name": "x", "zone": z["ZoneName"]} for z in zones if z["ZoneId"] == "use1-az3")
    write(eks, {"subnets": [eks.place["subnets"][0], barred]}, pool={"machineType": "m4.large"})
    assert "has no control planes" in kw.refuses(APPLY)
    write(eks, {"subnets": [*eks.place["subnets"], barred]}, pool={"machineType": "m4.large"})
    apply(kw)
    subnets = eks.cluster["resourcesVpcConfig"]["subnetIds"], eks.pools["pool"]["subnets"]
    assert tuple(map(len, subnets)) == (2, 3)


def test_a_label_that_no_kubelet_takes_is_refused(cloud, kw):
    write(cloud, pool={"nodeLabels": {"node-role.kubernetes.io/worker": "true"}})
    assert "Use a prefix of your own, like example.com/worker" in kw.refuses(APPLY)
    write(cloud, pool={"nodeLabels": {"node.kubernetes.io/pool": "web"}})
    apply(kw)


@pytest.mark.parametrize("state", ["RUNNING_WITH_ERROR", "RECONCILING"])
def test_a_pool_that_is_not_ours_neither_fails_nor_delays_an_apply(fake_for, kw, state):
    write(gke := fake_for("gke"))
    apply(kw)
    gke.cluster.node_pools.append({"name": "theirs", "status": state, "version": "1.32.1"})
    gke.sizes["theirs"] = {}
    write(gke, pool={"maxSize": 6})
    apply(kw)
    kw("delete cluster shop --yes")


def test_a_busy_kubectl_asks_aks_for_its_certificate_once(fake_for, kw):
    write(aks := fake_for("aks"))
    apply(kw)
    before = aks.credential_requests
    assert len({kw("credential --name shop") for _ in range(5)}) == 1
    assert aks.credential_requests == before + 1


def test_aks_takes_premium_a_windows_pool_a_user_without_the_admin_role_and_a_stop(fake_for, kw):
    write(
        aks := fake_for("aks"),
        {"aks": {"tier": "Premium"}},
        npwin={"overrides": {"osType": "Windows"}},
    )
    aks.refusals["listClusterAdminCredential"] = (403, "AuthorizationFailed")
    apply(kw)
    assert "clientKeyData" in kw("credential --name shop")
    edit("npwin", machineType=aks.machine_types[1])
    apply(kw)
    assert sorted(map(len, aks.pools)) == [4, 6]
    aks.pools["pool"] |= {"powerState": {"code": "Stopped"}, "count": 0}
    aks.cluster["properties"]["powerState"] = {"code": "Stopped"}
    assert_settled(kw)
    edit("pool", maxSize=5)
    assert "az aks start -g shop -n shop" in kw.refuses(APPLY)
