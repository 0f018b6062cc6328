"""What EKS alone has."""

import base64
import json
import re
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import pytest
from botocore.auth import SigV4QueryAuth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

from kubewright.clouds.aws.tag_names import CLUSTER_ID
from tests.clouds.aws.terraform import validate
from tests.clouds.managed.manifests import (
    APPLY,
    apply,
    assert_settled,
    planned,
    without_safe_defaults,
    write,
)
from tests.fakes.eks import CLUSTER_GROUP
from tests.fakes.eks_parts import ADMIN, CREATOR

pytestmark = pytest.mark.slow

ROLE = "arn:aws:iam::123456789012:role/team/web"
VIEW = {"name": "AmazonEKSViewPolicy", "namespaces": ["web", "db"]}
STORAGE = {"name": "aws-ebs-csi-driver", "version": "v1.2.0-eksbuild.1", "roleARN": ROLE}
SUBNETS = [
    {"name": "a", "zone": "us-east-1a", "type": "Private"},
    {"name": "b", "zone": "us-east-1b"},
    {"name": "way-out", "zone": "us-east-1a", "type": "Utility"},
]
EVERYTHING = {
    "subnets": SUBNETS,
    "additionalNetworkCIDRs": ["172.21.0.0/16"],
    "kubernetesVersion": "1.32",
    "kubernetesApiAccess": ["192.0.2.0/24", "198.51.100.0/24"],
    "serviceClusterIPRange": "10.3.0.0/16",
    "cloudLabels": {"team": "web"},
    "workloadIdentity": True,
    "eks": {
        "supportType": "STANDARD",
        "addOns": [{"name": "coredns", "configuration": '{"replicaCount": 3}'}, STORAGE],
        "accessEntries": [
            {"principalARN": ROLE, "kubernetesGroups": ["b", "a"], "policies": [VIEW]}
        ],
    },
}
POOL = {"machineType": "m6g.large", "subnets": ["a"], "spot": True, "rootVolumeSize": 50}
POOL |= {"nodeLabels": {"a": "b"}, "taints": ["a:NoSchedule"], "cloudLabels": {"use": "web"}}
GENERATE = "apply -f c.yaml --target terraform --out code --yes"


@pytest.fixture
def eks(fake_for):
    return fake_for("eks")


def holdings(eks):
    ec2, iam = eks.moto.client("ec2"), eks.moto.client("iam")
    return {
        "vpcs": sum(not each["IsDefault"] for each in ec2.describe_vpcs()["Vpcs"]),
        "roles": len(iam.list_roles()["Roles"]),
        "providers": len(iam.list_open_id_connect_providers()["OpenIDConnectProviderList"]),
    }


def existing_network(eks, **how):
    vpc, ids = eks.make_network(**how)
    subnets = [{"name": "a", "id": ids[0], "zone": "us-east-1a"}, {"name": "b", "id": ids[1]}]
    return {"networkID": vpc, "subnets": subnets}


def test_every_setting_is_delivered_changed_and_removed(eks, kw):
    without_safe_defaults(kw, eks)
    write(eks, EVERYTHING, pool=POOL | {"rootVolumeType": "gp3"})
    apply(kw)
    network, pool = eks.cluster["resourcesVpcConfig"], eks.pools["pool"]
    assert network["endpointPrivateAccess"], "nodes are outside the ranges"
    size = eks.template_of("pool")["BlockDeviceMappings"][0]["Ebs"]["VolumeSize"]
    assert (pool["capacityType"], size, len(pool["subnets"])) == ("SPOT", 50, 1)
    assert pool["tags"] == {"team": "web", "use": "web"}
    subnets = eks.moto.client("ec2").describe_subnets(SubnetIds=network["subnetIds"])["Subnets"]
    public = {each["SubnetId"] for each in subnets if each["MapPublicIpOnLaunch"]}
    assert public == {*network["subnetIds"]} - {*pool["subnets"]}
    assert {each["status"] for each in eks.add_ons.values()} == {"ACTIVE"}
    assert holdings(eks) == {"vpcs": 1, "roles": 2, "providers": 1}
    eks.go_its_own_way()
    assert_settled(kw)

    own = {"supportType": "EXTENDED", "addOns": [{"name": STORAGE["name"], "version": "v1.3.0"}]}
    own["accessEntries"] = [{"principalARN": ROLE, "policies": [{"name": "AmazonEKSEditPolicy"}]}]
    changed = {"subnets": SUBNETS, "privateEndpoint": True, "cloudLabels": {"tier": "1"}}
    write(eks, changed | {"eks": own}, pool=POOL | {"taints": ["a:NoExecute"]})
    apply(kw)
    assert not network["endpointPublicAccess"]
    assert eks.cluster["upgradePolicy"] == {"supportType": "EXTENDED"}
    assert eks.cluster["tags"].keys() == {"tier", "cost-centre", "aws:eks:cluster-name", CLUSTER_ID}
    assert [each["effect"] for each in pool["taints"]] == ["NO_EXECUTE"] * 2
    storage = eks.add_ons[STORAGE["name"]]
    assert (storage["addonVersion"], storage["serviceAccountRoleArn"]) == ("v1.3.0", ROLE)
    assert list(eks.entries[ROLE]["policies"].values()) == [{"type": "cluster"}]
    assert holdings(eks)["providers"] == 0

    write(eks, {"subnets": SUBNETS, "workloadIdentity": True}, pool=POOL)
    apply(kw)
    assert (network["endpointPublicAccess"], network["publicAccessCidrs"]) == (True, ["0.0.0.0/0"])
    assert (list(eks.add_ons), eks.preserved) == (["metrics-server"], ("coredns",))
    assert list(eks.entries) == [CREATOR]
    kw("delete cluster shop --yes")
    assert holdings(eks) == {"vpcs": 0, "roles": 0, "providers": 0}


def test_the_creators_entry_is_added_to_and_never_narrowed(eks, kw):
    policies = [VIEW, {"name": "AmazonEKSClusterAdminPolicy", "namespaces": ["web"]}]
    entry = {"principalARN": CREATOR, "kubernetesGroups": ["web"], "policies": policies}
    for entries in ([entry], []):
        write(eks, {"eks": {"accessEntries": entries}})
        apply(kw)
        found = eks.entries[CREATOR]
        assert (found["kubernetesGroups"], len(found["policies"])) == (["founders", "web"], 2)
        assert found["policies"][ADMIN] == {"type": "cluster"}


def test_failures_come_in_eks_words_and_a_second_try_is_a_new_request(eks, kw):
    own = {"eks": {"addOns": [{"name": "coredns"}]}}
    without_safe_defaults(kw, eks)
    write(eks, own)
    eks.loses_next_answer, eks.failing_add_ons = True, 2
    assert "AdmissionRequestDenied: A webhook denied it" in kw.run(APPLY).err
    apply(kw)
    assert eks.history.count(("create cluster", "shop")) == 1

    write(eks, own, pool={"maxSize": 5})
    eks.fails_next_update = True
    assert "update the pool pool: PodEvictionFailure: Reached max retries" in kw.run(APPLY).err
    apply(kw)

    eks.profiles = ["batch"]
    assert "has Fargate profiles: batch" in kw.run("delete cluster shop --yes").err
    eks.profiles, eks.cluster["status"] = [], "FAILED"
    assert "the cluster has failed" in kw.run(APPLY).err
    kw("delete cluster shop --yes")


def test_a_pool_is_replaced_for_its_subnets_or_role_before_those_go(eks, kw):
    write(eks)
    apply(kw)
    third = {"name": "c", "zone": "us-east-1c", "cidr": "172.21.0.0/20"}
    wider = {"additionalNetworkCIDRs": ["172.21.0.0/16"]}
    write(eks, wider | {"subnets": [eks.place["subnets"][0], third]})
    assert "cannot lose b, which the control plane is in" in kw.refuses(APPLY)
    write(eks, wider | {"subnets": [*eks.place["subnets"], third]})
    apply(kw)
    assert [len(each["subnets"]) for each in eks.pools.values()] == [3]

    role = eks.make_role("nodes")
    write(eks, {"eks": {"nodeRoleARN": role}})
    apply(kw)
    assert [(each["nodeRole"], len(each["subnets"])) for each in eks.pools.values()] == [(role, 2)]
    assert holdings(eks)["roles"] == 3, "the control plane's, the EBS driver's and the user's"
    write(eks, {"eks": {"clusterRoleARN": role}})
    assert "clusterRoleARN: cannot change" in kw.refuses(APPLY)


@pytest.mark.parametrize("name_conflict", [False, True])
def test_an_existing_network_stays_and_what_kubernetes_left_goes(eks, kw, name_conflict):
    existing = existing_network(eks)
    roles = {"clusterRoleARN": eks.make_role("control"), "nodeRoleARN": eks.make_role("nodes")}
    no_driver = {"cloudConfig": {"awsEBSCSIDriver": {"enabled": False}}}
    write(eks, existing | no_driver | {"eks": roles, "workloadIdentity": True})
    assert planned(kw) == ["create ControlPlane shop", "create Pool pool"]
    apply(kw)
    ec2, elb = eks.moto.client("ec2"), eks.moto.client("elbv2")
    ids = [each["id"] for each in existing["subnets"]]
    for name in ("shop", "other"):
        tags = [{"Key": f"kubernetes.io/cluster/{name}", "Value": "owned"}]
        group = ec2.create_security_group(
            GroupName=name, Description="-", VpcId=existing["networkID"]
        )
        ec2.create_tags(Resources=[group["GroupId"]], Tags=tags)
        elb.create_load_balancer(Name=name, Subnets=ids, Tags=tags)
    if name_conflict:
        eks.cluster |= {"createdAt": eks.cluster["createdAt"] + 60, "tags": {}}
    kw("delete cluster shop --yes")
    left = {"other", *["shop"] * name_conflict}
    assert {e["LoadBalancerName"] for e in elb.describe_load_balancers()["LoadBalancers"]} == left
    groups = ec2.describe_security_groups()["SecurityGroups"]
    assert {each["GroupName"] for each in groups} == {"default", *left}
    assert holdings(eks) == {"vpcs": 1, "roles": 2, "providers": 0}
    assert (eks.cluster is not None) == name_conflict


def test_pools_with_roles_and_tags_of_their_own_are_imported_as_they_are(eks, kw):
    eks.make_foreign()
    subnets = eks.cluster["resourcesVpcConfig"]["subnetIds"]
    eks.make_foreign_pool("more", subnets, {"team": "db", "made-by": "hand"})
    text = kw("import cluster shop --cloud eks --region us-east-1")
    Path("c.yaml").write_text(text)
    assert_settled(kw)
    kw(APPLY)
    assert eks.writes == []
    entries = f"  eks:\n    accessEntries: [{{principalARN: '{ROLE}'}}]\n"
    Path("c.yaml").write_text(text.replace("  eks:\n", entries))
    assert "authenticationMode to API_AND_CONFIG_MAP" in kw.refuses(APPLY)
    Path("c.yaml").write_text(
        Path("c.yaml").read_text().replace("CONFIG_MAP", "API_AND_CONFIG_MAP")
    )
    apply(kw)
    assert ROLE in eks.entries
    ec2, tags = eks.moto.client("ec2"), [{"Key": "kubernetes.io/cluster/shop", "Value": "owned"}]
    for name in ("shop-node", "k8s-elb-a1"):
        vpc = eks.cluster["resourcesVpcConfig"]["vpcId"]
        group = ec2.create_security_group(GroupName=name, Description="-", VpcId=vpc)
        ec2.create_tags(Resources=[group["GroupId"]], Tags=tags)
    kw("delete cluster shop --yes")
    groups = ec2.describe_security_groups()["SecurityGroups"]
    assert {each["GroupName"] for each in groups} == {"default", "shop-node"}
    assert holdings(eks) == {"vpcs": 1, "roles": 3, "providers": 0}


def test_the_token_is_signed_for_this_cluster_and_the_account_is_checked(eks, kw, monkeypatch):
    write(eks)
    apply(kw)
    status = json.loads(kw("credential --name shop"))["status"]
    prefix, _, text = status["token"].partition(".")
    assert (prefix, "=" in text, "expirationTimestamp" in status) == ("k8s-aws-v1", False, True)
    url, signature = base64.urlsafe_b64decode(text + "==").decode().split("&X-Amz-Signature=")
    query = parse_qs(urlsplit(url).query)
    assert query["Action"] == ["GetCallerIdentity"]
    assert query["X-Amz-SignedHeaders"] == ["host;x-k8s-aws-id"]
    request = AWSRequest("GET", url, {"x-k8s-aws-id": "shop"})
    request.context["timestamp"] = query["X-Amz-Date"][0]
    signer = SigV4QueryAuth(Credentials("operator", "testing"), "sts", "us-east-1")
    signed = signer.string_to_sign(request, signer.canonical_request(request))
    assert signer.signature(signed, request) == signature

    monkeypatch.setenv("MOTO_ACCOUNT_ID", "111111111111")
    assert "these credentials are for 111111111111" in kw.refuses(APPLY)
    for name in eks.credential_variables:
        monkeypatch.delenv(name)
    assert "AWS_ACCESS_KEY_ID" in kw.refuses("credential --name shop")


def test_its_limits_are_named(eks, kw):
    cluster = {"subnets": SUBNETS[1:2], "region": "eu-west-1", "privateEndpoint": True}
    cluster |= {"kubernetesApiAccess": ["pl-0a"], "serviceClusterIPRange": "100.64.0.0/16"}
    group = {"minSize": 0, "maxSize": 0, "nodeLabels": {"a": ""}}
    write(eks, cluster | {"eks": {"addOns": [STORAGE, STORAGE]}}, name="a.shop", pool=group)
    said = kw.refuses(APPLY)
    for words in (
        *("cannot name a cluster", "at least two zones", "is not us-east-1", "cannot let in pl-0a"),
        *("privateEndpoint turns off", "does not take 100.64.0.0/16", "a second time"),
        *("needs workloadIdentity", "must be at least 1", "not a label that EKS takes"),
    ):
        assert words in said
    write(eks, {"eks": {"addOns": [{"name": "coredns", "configuration": "{"}]}})
    assert "is not a map in JSON or YAML" in kw.refuses(APPLY)
    write(eks, {"subnets": []})
    assert "is required on AWS" in kw.refuses(APPLY)
    write(eks, existing_network(eks, public=False))
    assert "Turn on its MapPublicIpOnLaunch" in kw.refuses(APPLY)


def test_its_terraform_renames_a_pool_exactly_when_it_is_replaced(eks, kw):
    def name(cluster=None, **pool):
        write(eks, cluster, pool=pool)
        kw(GENERATE)
        return re.search(r"node_group_name += (.*)", Path("code/kubernetes.tf").read_text())[1]

    first = name()
    text = Path("code/kubernetes.tf").read_text()
    assert not re.search(r"^  version ", text, re.MULTILINE)
    assert "scaling_config[0].desired_size," in text
    assert re.search(r"map_public_ip_on_launch += true", text)
    assert name(maxSize=9, nodeLabels={"a": "b"}, subnets=["b", "a"]) == first
    others = {name(subnets=["a"]), name(spot=True), name({"eks": {"nodeRoleARN": ROLE}})}
    assert len(others - {first}) == 3
    assert "which has yet to create" in kw.run(APPLY).err
    assert eks.writes == []


def test_the_vpc_may_take_the_range_that_pods_have_elsewhere(eks, kw):
    write(eks, {"additionalNetworkCIDRs": ["100.64.0.0/16"]})
    assert "create VpcRange cidr-100.64.0.0/16" in kw("apply -f c.yaml").replace("+ ", "")


@pytest.mark.binaries
def test_its_terraform_is_valid(eks, kw, tmp_path):
    write(
        eks,
        EVERYTHING | {"region": "us-east-1"},
        pool=POOL,
        fixed={"maxSize": 1, "machineType": None},
    )
    kw("apply -f c.yaml --target terraform --out root/own --yes")
    roles = {"clusterRoleARN": ROLE, "nodeRoleARN": ROLE}
    write(eks, existing_network(eks) | {"eks": roles, "privateEndpoint": True}, name="lent")
    kw("apply -f c.yaml --target terraform --out root/lent --yes")
    validate(tmp_path / "root", [tmp_path / "root/own", tmp_path / "root/lent"])


def test_a_name_that_only_eks_would_take_is_refused_with_the_rule(fake_for, kw):
    write(eks := fake_for("eks"), name="shop_eu")
    assert "lower-case letters" in kw.refuses(APPLY)
    assert eks.writes == []


def test_a_pool_with_security_groups_keeps_the_clusters_own(eks, kw):
    existing = existing_network(eks)
    asked = {"GroupName": "db", "Description": "-", "VpcId": existing["networkID"]}
    group = eks.moto.client("ec2").create_security_group(**asked)["GroupId"]
    write(eks, existing, pool={"additionalSecurityGroups": [group]})
    apply(kw)
    assert eks.template_of("pool")["SecurityGroupIds"] == [CLUSTER_GROUP, group]
    assert f"- {group}" in kw("import cluster shop --cloud eks --region us-east-1 --dry-run")
    write(eks, existing)
    apply(kw)
    assert not eks.template_of(*eks.pools).get("SecurityGroupIds")
    write(eks, existing, pool={"additionalSecurityGroups": [group]})
    apply(kw)
    kw(GENERATE)
    assert f'cluster_security_group_id, "{group}"]' in " ".join(
        Path("code/kubernetes.tf").read_text().split()
    ).replace(", ]", "]")
