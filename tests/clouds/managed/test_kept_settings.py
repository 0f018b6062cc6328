"""A replacement, an edit or an import loses no setting that the spec does not name."""

from base64 import b64encode
from copy import deepcopy

import pytest
from google.cloud.container_v1 import NodePool

from tests.clouds.managed.manifests import (
    APPLY,
    adopt,
    apply,
    edit,
    planned,
    without_safe_defaults,
    write,
)
from tests.fakes.gke import ZONES

pytestmark = pytest.mark.slow


def without(body, *keys):
    return {key: value for key, value in body.items() if key not in keys}


def successor_of(pools, name):
    (found,) = (pool for key, pool in pools.items() if key.startswith(name) and key != name)
    return found


def test_a_successor_keeps_the_labels_and_taints_of_others(cloud, kw):
    write(cloud, web={"nodeLabels": {"tier": "web"}})
    apply(kw)
    cloud.go_its_own_way()
    old = deepcopy(cloud.state()["pools"]["web"])
    write(cloud, web={"machineType": cloud.machine_types[1]})
    apply(kw)
    new = successor_of(cloud.state()["pools"], "web")
    own = "kubernetes.azure.com/"  # AKS refuses these in a request, and adds them by itself.
    assert new["labels"].keys() == {k for k in old["labels"] if k != "tier" and own not in k}
    assert new["taints"] == [key for key in old["taints"] if own not in key]


def eks_with(fake_for, kw, template=None, **more):
    (eks := fake_for("eks")).make_foreign()
    eks.make_foreign_pool("second", eks.pools["pool"]["subnets"], {})
    eks.pools["second"]["nodeRole"] = eks.pools["pool"]["nodeRole"]
    if template:
        more["launchTemplate"] = eks.make_template("own", **template)
    eks.make_foreign_pool("web", eks.pools["pool"]["subnets"], {"Name": "web"}, **more)
    adopt(eks, kw)
    return eks


@pytest.mark.parametrize(
    ("template", "more"),
    [
        ({"InstanceType": "t3.large"}, {"amiType": "BOTTLEROCKET_x86_64_NVIDIA"}),
        ({"ImageId": "ami-0123456789abcdef0"}, {"instanceTypes": ["t3.large"]}),
        (None, {"instanceTypes": ["t3.large", "m5.large"], "remoteAccess": {"ec2SshKey": "ops"}}),
    ],
)
def test_an_eks_successor_differs_only_in_the_edit(fake_for, kw, template, more):
    more = more | {"updateConfig": {"maxUnavailable": 2}, "nodeRepairConfig": {"enabled": True}}
    eks = eks_with(fake_for, kw, template, **more)
    old = deepcopy(eks.pools["web"])
    edit("web", spot=True)
    apply(kw)
    own = ("nodegroupName", "nodegroupArn", "createdAt", "resources", "launchTemplate")
    new = successor_of(eks.pools, "web")
    if template:
        # It has a copy of the template, and names the instance type itself.
        old["instanceTypes"] = ["t3.large"]
        copy = without(
            eks.template_of(new["nodegroupName"]), "BlockDeviceMappings", "TagSpecifications"
        )
        assert copy == without(template, "InstanceType")
    assert without(new, *own) == without(old, *own) | {"capacityType": "SPOT"}


def test_an_eks_successor_keeps_its_ami_family_on_another_architecture(fake_for, kw):
    types = ["t3.medium", "m5.large"]
    eks = eks_with(fake_for, kw, amiType="BOTTLEROCKET_x86_64", instanceTypes=types)
    edit("web", machineType="m6g.large", imageType=None, mixedInstancesPolicy=None)
    apply(kw)
    new = successor_of(eks.pools, "web")
    assert (new["amiType"], new["instanceTypes"]) == ("BOTTLEROCKET_ARM_64", ["m6g.large"])


def test_an_edit_goes_into_a_copy_of_somebody_elses_launch_template(fake_for, kw):
    disks = [{"DeviceName": f"/dev/xvd{d}", "Ebs": {"VolumeSize": 30}} for d in "ac"]
    kept = {"SecurityGroupIds": ["sg-0a"], "UserData": b64encode(b"#!/bin/sh\n").decode()}
    eks = eks_with(fake_for, kw, {"InstanceType": "t3.large", "BlockDeviceMappings": disks} | kept)
    edit("web", machineType="t3.medium", rootVolumeSize=50)
    apply(kw)
    data = eks.template_of((new := successor_of(eks.pools, "web"))["nodegroupName"])
    assert [each["Ebs"]["VolumeSize"] for each in data["BlockDeviceMappings"]] == [50, 30]
    assert (data, new["instanceTypes"]) == (data | kept, ["t3.medium"])
    assert eks.moto.client("ec2").describe_launch_templates(LaunchTemplateNames=["own"])
    edit("web", additionalUserData=[{"name": "a", "type": "text/cloud-config", "content": "{}"}])
    assert "would replace the user data of pool" in kw.refuses(APPLY)


def test_a_gke_successor_differs_only_in_the_edit(fake_for, kw):
    config = {
        "service_account": "nodes@example-project.iam.gserviceaccount.com",
        "oauth_scopes": ["https://www.googleapis.com/auth/cloud-platform"],
        "accelerators": [{"accelerator_count": 1, "accelerator_type": "nvidia-l4"}],
        "shielded_instance_config": {"enable_secure_boot": True},
        "boot_disk": {"size_gb": 100, "disk_type": "pd-ssd"},
        "labels": {"example.com/group": "web"},
    }
    config |= {"tags": ["web"], "preemptible": True, "image_type": "UBUNTU_CONTAINERD"}
    scaling = {"enabled": True, "min_node_count": 1, "max_node_count": 2, "location_policy": "ANY"}
    pool = {"name": "web", "initial_node_count": 1, "autoscaling": scaling}
    pool |= {
        "config": config | {"disk_size_gb": 100, "disk_type": "pd-ssd"},
        "management": {"auto_repair": True},
    }
    pool["network_config"] = {"enable_private_nodes": True, "pod_range": "pods"}
    (gke := fake_for("gke")).make_foreign(node_pools=[pool])
    expected = NodePool.to_dict(gke.pool("web"))
    adopt(gke, kw)
    edit("web", rootVolumeSize=50)
    apply(kw)
    expected["config"]["labels"]["kubewright/instancegroup"] = "web"
    expected["config"]["disk_size_gb"] = 50
    expected["config"]["boot_disk"]["size_gb"] = "50"
    (new,) = gke.cluster.node_pools
    own = ("name", "etag", "self_link", "instance_group_urls", "node_drain_config")
    assert without(NodePool.to_dict(new), *own) == without(expected, *own)

    edit("web", maxSize=9)
    apply(kw)
    assert gke.cluster.node_pools[0].autoscaling.location_policy.name == "ANY"


def test_an_aks_successor_differs_only_in_the_edit_and_keeps_its_mode(fake_for, kw):
    (aks := fake_for("aks")).make_foreign()
    more = {"osDiskType": "Ephemeral", "enableUltraSSD": True, "enableNodePublicIP": True}
    more |= {"upgradeSettings": {"maxSurge": "2"}, "securityProfile": {"enableVTPM": True}}
    aks.add_pool("apps", gpuProfile={"driver": "None"}, enableAutoScaling=False, **more)
    old = without(aks.pools["apps"], "eTag")
    adopt(aks, kw)
    edit("apps", machineType=aks.machine_types[1])
    apply(kw)
    new = without(successor_of(aks.pools, "apps"), "eTag")
    assert (new, new["mode"]) == (old | {"vmSize": aks.machine_types[1]}, "User")

    edit("apps", spot=True, rollingUpdate=None)
    apply(kw)
    assert successor_of(aks.pools, "apps")["osDiskType"] == "Ephemeral"


def test_an_ovh_successor_differs_only_in_the_edit(fake_for, kw):
    (ovh := fake_for("ovh")).make_foreign()
    (old,) = ovh.pools.values()
    old["attachFloatingIps"] = {"enabled": True}
    old["autoscaling"] = {"scaleDownUnneededTimeSeconds": 60}
    old["template"]["metadata"] |= {"annotations": {"a": "b"}, "finalizers": ["example.com/x"]}
    adopt(ovh, kw)
    edit("pool", machineType=ovh.machine_types[1])
    apply(kw)
    (new,) = ovh.pools.values()
    del new["template"]["metadata"]["annotations"]["kubewright/cluster-id"]
    own = ("id", "name", "status", "flavor", "minNodes", "maxNodes")
    assert without(new, *own) == without(old, *own)


def test_an_edit_of_ovh_oidc_keeps_what_the_spec_has_no_field_for(fake_for, kw):
    (ovh := fake_for("ovh")).make_foreign()
    kept = {"requiredClaim": ["team=ops"], "caContent": "Y2E=", "signingAlgorithms": ["ES256"]}
    kept["groupsClaim"] = ["groups", "roles"]
    ovh.oidc = {"issuerUrl": "https://id.example.com", "clientId": "old"} | kept
    adopt(ovh, kw)
    oidc = {"issuerURL": "https://id.example.com", "clientID": "new", "groupsClaim": "groups"}
    edit("shop", ovh={"oidc": oidc})
    apply(kw)
    assert ovh.oidc == ovh.oidc | kept | {"clientId": "new"}


def test_eks_add_ons_keep_edits_until_the_spec_says_to_overwrite(fake_for, kw):
    eks, dns, cni = fake_for("eks"), {"name": "coredns"}, {"name": "vpc-cni"}
    storage = {"name": "aws-ebs-csi-driver"}
    without_safe_defaults(kw, eks)
    write(eks, {"eks": {"addOns": [dns]}})
    apply(kw)
    eks.edited = everything = frozenset({"coredns", "vpc-cni", storage["name"]})
    write(eks, {"eks": {"addOns": [dns | {"version": "v1.3.0"}]}})
    apply(kw)
    for add_on in (storage, storage, cni):
        write(eks, {"eks": {"addOns": [dns, add_on]}})
        assert "set its resolveConflicts to OVERWRITE" in kw.run(APPLY).err
    assert eks.edited == everything
    write(eks, {"eks": {"addOns": [dns, cni | {"resolveConflicts": "OVERWRITE"}]}})
    apply(kw)
    assert eks.edited == everything - {"vpc-cni"}


@pytest.mark.parametrize("aborted", ["pool", "cluster"])
def test_aks_resumes_no_operation_that_was_aborted(fake_for, kw, aborted):
    write(aks := fake_for("aks"))
    apply(kw)
    subject = aks.pools["pool"] if aborted == "pool" else aks.cluster["properties"]
    subject["provisioningState"] = "Canceled"
    aks.writes.clear()
    assert planned(kw) == []
    result = kw.run(APPLY)
    assert (result.code, "was aborted" in result.err) == (0, True)
    write(aks, {"kubernetesVersion": "1.33"})
    assert "az resource update --ids /subscriptions/" in kw.refuses(APPLY)
    if aborted == "pool":
        write(aks, pool={"nodeLabels": {"a": "b"}})
        assert "would resume it" in kw.refuses(APPLY)
    assert aks.writes == []


def closed(**more):
    ip = {"enabled": True, "enable_public_endpoint": True}
    ip["authorized_networks_config"] = {"enabled": True, **more}
    return {"control_plane_endpoints_config": {"ip_endpoints_config": ip}}


def allowed(gke):
    return gke.cluster.control_plane_endpoints_config.ip_endpoints_config.authorized_networks_config


def test_a_gke_api_that_admits_nobody_opens_only_when_the_spec_says_so(fake_for, kw):
    (gke := fake_for("gke")).make_foreign(**closed())
    assert "0.0.0.0/32" in adopt(gke, kw)
    apply(kw)
    # As a manifest from an earlier import has it.
    edit("shop", kubernetesApiAccess=[])
    apply(kw)
    assert gke.writes == []
    edit("shop", kubernetesApiAccess=["0.0.0.0/0"])
    apply(kw)
    assert not allowed(gke).enabled


def test_new_ranges_keep_gke_open_to_google_cloud_addresses(fake_for, kw):
    made = closed(gcp_public_cidrs_access_enabled=True, cidr_blocks=[{"cidr_block": "10.0.0.0/8"}])
    (gke := fake_for("gke")).make_foreign(**made)
    adopt(gke, kw)
    edit("shop", kubernetesApiAccess=["192.0.2.0/24"])
    apply(kw)
    assert allowed(gke).gcp_public_cidrs_access_enabled


def test_raising_the_minimum_of_an_uneven_gke_pool_removes_no_node(fake_for, kw):
    write(gke := fake_for("gke"), pool={"minSize": 3, "maxSize": 12})
    apply(kw)
    gke.sizes["pool"] = uneven = dict(zip(ZONES, (8, 0, 0), strict=True))
    write(gke, pool={"minSize": 9, "maxSize": 12})
    assert "would remove some from its largest zone" in kw.run("apply -f c.yaml --cloudonly").err
    apply(kw)
    assert (gke.sizes["pool"], gke.state()["pools"]["pool"]["bounds"]) == (uneven, (9, 12))
