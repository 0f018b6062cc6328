"""`create cluster`, against what kOps writes for the same flags."""

import re
import shlex
from pathlib import Path

import pytest
import yaml

from kubewright.spec.loader import parse
from kubewright.spec.manifest import build
from tests.clouds.aws.account import (
    NAME,
    ZONES,
    assert_settled,
    counts,
    existing_subnet,
    existing_vpc,
    holdings,
)
from tests.fakes.aws import REGION, UBUNTU
from tests.spec.samples import SHARED, needs_shared

FLAGS = {
    "ClusterName": "name",
    "CloudProvider": "cloud",
    "NetworkCIDRs": "network-cidr",
    "NetworkID": "vpc",
    "SSHAccess": "ssh-access",
    "Sets": "set",
    "DNSType": "dns",
    "APIServerCount": "api-server-count",
    "IPv6": "ipv6",
    "SubnetIDs": "subnets",
    "UtilitySubnetIDs": "utility-subnets",
    "NodeSizes": "node-size",
    "ControlPlaneSizes": "master-size",
}
CASES = {
    file.name.removesuffix(".options.yaml"): file
    for file in SHARED.glob("kops/**/create/*.options.yaml")
}
# kOps' fake cloud has other defaults than the real one.
DEFAULT_SIZES = {"m3.medium": "t3.medium", "t2.medium": "t3.medium", "t2.micro": "t3.micro"}


def as_flags(options):
    for key, value in options.items():
        flag = FLAGS.get(key) or "".join(f"-{c.lower()}" if c.isupper() else c for c in key).lstrip(
            "-"
        )
        text = ",".join(value) if isinstance(value, list) else str(value).replace("True", "true")
        yield f"--{flag}={text}"


def meaning(text):
    """Without the fields that have no effect here, or that only repeat a default."""
    documents = list(yaml.safe_load_all(text))
    spec = documents[0]["spec"]
    for key, usual in (("nonMasqueradeCIDR", "100.64.0.0/10"), ("cloudControllerManager", {})):
        if spec.get(key) == usual:
            del spec[key]
    for key in ("channel", "configBase"):
        spec.pop(key, None)
    for etcd in spec["etcdClusters"]:
        assert etcd.pop("manager", None) in (None, {"backupRetentionDays": 90})
        etcd.pop("cpuRequest", None), etcd.pop("memoryRequest", None)
    return build(parse(yaml.safe_dump_all(documents).encode(), "")).documents()


@needs_shared
def test_there_are_25_cases():
    assert len(CASES) == 25


@needs_shared
@pytest.mark.parametrize("name", sorted(CASES))
@pytest.mark.slow
def test_it_writes_what_kops_does(aws, kw, name):
    options = CASES[name].read_text()
    expected = CASES[name].with_name(f"{name}.expected.yaml").read_text()
    real = {"us-test-1": REGION, "10.0.0.0/12": "10.0.0.0/16", "memfs://": "s3://"}
    real["vpc-12345678"] = vpc = existing_vpc(aws, "10.0.0.0/16")
    real |= {"10.10.0.0/24": "10.0.10.0/24", "10.11.0.0/24": "10.0.11.0/24"}
    subnets = next(yaml.safe_load_all(expected))["spec"]["subnets"]
    for subnet in (each for each in subnets if "id" in each):
        real[subnet["id"]] = existing_subnet(aws, vpc, real[subnet["cidr"]])
    # A gate that Kubernetes 1.32 no longer has is refused, since no component would start with it.
    real["ReadWriteOncePod"] = "ImageVolume"
    real["SELinuxMountReadWriteOncePod"] = "SELinuxMountReadWriteOncePod"
    real |= DEFAULT_SIZES
    names = re.compile("|".join(map(re.escape, sorted(real, key=len, reverse=True))))
    options, expected = (names.sub(lambda m: real[m[0]], text) for text in (options, expected))
    options = yaml.safe_load(options)
    for image in ("ami-image", "ami-control-plane", "ami-worker-image"):
        aws.add_image(image, image)
    # kOps' tests have this option, and its command line has no flag for it.
    if egress := options.pop("Egress", None):
        options["Sets"] = [f"spec.subnets[0].egress={egress}"]
    written = kw(f"create cluster --dry-run -o yaml {shlex.join(as_flags(options))}")
    desired = meaning(expected)
    # Unlike kOps, it opens SSH only on request.
    if not any(options.get(key) for key in ("SSHAccess", "AdminAccess", "Bastion")):
        desired[0]["spec"]["sshAccess"] = []
    assert meaning(written) == desired


@pytest.mark.parametrize(
    ("flags", "sources"),
    [
        ("", []),
        ("--admin-access 192.0.2.0/24", ["192.0.2.0/24"]),
        ("--admin-access 192.0.2.0/24 --ssh-access 192.0.2.7/32", ["192.0.2.7/32"]),
        ("--topology private --bastion", ["0.0.0.0/0", "::/0"]),
    ],
)
def test_ssh_is_closed_unless_a_flag_asks_for_it(aws, kw, flags, sources):
    preview = kw(f"create cluster {NAME} --zones {REGION}a {flags}")
    assert sorted(set(re.findall(r"from-(\S+/\d+)-ingress-tcp-22to22", preview))) == sources


@pytest.mark.binaries
def test_three_masters_in_one_zone_give_valid_terraform(aws, kw, tmp_path):
    from tests.clouds.aws.terraform import validate

    aws.client("s3").create_bucket(Bucket="domaininfrastructurestate")
    aws.add_zone("k8s-cs.domain.net")
    aws.add_image("ami-028e52edfeb33adb2", "an image", region="us-west-2")
    (tmp_path / "code").mkdir()
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir("code")
        kw(
            "create cluster --cloud=aws --zones=us-west-2a --name=k8s-cs.domain.net "
            "--state=s3://domaininfrastructurestate/kops/cs/ --dns-zone=k8s-cs.domain.net "
            "--node-size=t3a.small --node-tenancy=default --node-volume-size=50 --node-count=3 "
            "--master-size=t3a.small --master-volume-size=50 --master-zones=us-west-2a "
            "--master-count=3 --out=. --target=terraform --yes --image=ami-028e52edfeb33adb2"
        )
    code = Path("code/kubernetes.tf").read_text()
    assert 'resource "aws_ebs_volume" "etcd-1-etcd-main-k8s-cs-domain-net"' in code
    assert code.count("prevent_destroy = true") == 6
    assert holdings(aws, "us-west-2")["Instances"] == []
    validate(tmp_path, [tmp_path / "code"])


@pytest.mark.slow
def test_the_default_image_is_canonicals_newest_and_stays(aws, kw):
    out = kw(f"create cluster {NAME} --zones {ZONES} --node-size m6g.large --yes")
    assert "resources of shop.example.com are in place" in out
    images = {(each["InstanceType"], each["ImageId"]) for each in holdings(aws)["Instances"]}
    assert images == {("t3.medium", "ami-amd6420260714"), ("m6g.large", "ami-arm6420260714")}
    (balancer,) = holdings(aws)["Balancers"]
    assert f"server: https://{balancer['DNSName']}" in (Path.home() / ".kube/config").read_text()
    aws.add_image("ami-newer", UBUNTU.format("amd64", "20261201"))
    assert_settled(kw, f"update cluster {NAME}")
    assert "ami-newer" in kw(f"upgrade cluster {NAME} --yes")
    assert "replace Machines control-plane-us-east-1a" in kw(f"update cluster {NAME}")


def test_existing_subnets_are_placed_by_their_zones(aws, kw):
    vpc = existing_vpc(aws, "10.20.0.0/16")
    inner, outer = (existing_subnet(aws, vpc, f"10.20.{n}.0/24") for n in (1, 2))
    flags = f"--topology private --subnets {inner} --utility-subnets {outer}"
    before = holdings(aws)
    kw(f"create cluster {NAME} --zones {REGION}a {flags} --yes")
    after = holdings(aws)
    assert {each["SubnetId"] for each in after["Instances"]} == {inner}
    for kind in ("Vpcs", "InternetGateways", "RouteTables"):
        assert after[kind] == before[kind]
    assert_settled(kw, f"update cluster {NAME}")


def test_ranges_avoid_the_subnets_of_a_shared_vpc(aws, kw):
    vpc = existing_vpc(aws, "10.20.0.0/16")
    for cidr in ("10.20.0.0/20", "10.20.32.0/20"):
        existing_subnet(aws, vpc, cidr)
    kw(f"create cluster {NAME} --zones {REGION}a --topology private --vpc {vpc} --yes")
    ranges = {each["CidrBlock"] for each in holdings(aws)["Subnets"] if each["VpcId"] == vpc}
    assert ranges - {"10.20.0.0/20", "10.20.32.0/20"} == {"10.20.64.0/21", "10.20.128.0/18"}


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--state file:///nowhere", "needs its store in S3"),
        ("--node-size t3.medum", "Did you mean t3.medium?"),
        ("--image ami-nothing", "has no image ami-nothing"),
        ("--image ami-arm6420260714", "is for arm64, and the machines are amd64"),
        (f"--zones {REGION}z", f"the account has no zone {REGION}z"),
        ("--zones us-west-2a", "Keep a cluster within one region"),
        ("--network-cidr 10.0.0.0/8", "Use a /16 to a /28"),
        ("--vpc vpc-0123", "has no VPC vpc-0123"),
        ("--dns-zone example.org", "no public hosted zone example.org"),
        ("--node-volume-size 4", "less than the"),
        ("--kubernetes-version 1.31", "a release of 1.32 to 1.36"),
        ("--networking kubenet --topology private", "kubenet needs one route table"),
        ("--bastion", "--topology private"),
        ("--cloud-labels 'a=${b}'", "a character that AWS refuses"),
        ("--set spec.sshKeyName=lost", "has no key pair lost"),
    ],
)
@pytest.mark.slow
def test_what_aws_would_refuse_is_found_before_anything_is_made(aws, kw, flags, words):
    before = counts(aws)
    assert words in kw.refuses(f"create cluster {NAME} --cloud aws --zones {REGION}a {flags} --yes")
    assert counts(aws) == before


def test_long_names_that_differ_at_the_end_get_roles_of_their_own(aws, kw):
    for last in "12":
        kw(f"create cluster {'a' * 60}.example.{last} --zones {REGION}a --yes")
    roles = {each["RoleName"] for each in holdings(aws)["Roles"]}
    assert len(roles) == 4
    assert max(map(len, roles)) == 64
