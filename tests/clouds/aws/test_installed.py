"""The wheel in an empty virtualenv, with only the aws extra and the tested constraints."""

import json
import shlex

import pytest

from tests.clouds.aws.account import counts, holdings
from tests.clouds.aws.terraform import terraform
from tests.e2e.installs import install
from tests.e2e.users import User
from tests.fakes.aws import BUCKET, UBUNTU

pytestmark = pytest.mark.binaries

REGION = "us-west-2"
CREATE = """create cluster shop.example.com --zones us-west-2a,us-west-2b,us-west-2c
    --control-plane-count 3 --topology private --admin-access 192.0.2.0/24 --yes"""
# kOps panicked on this: three etcd members in one zone get names that start with a digit.
ONE_ZONE = """create cluster --cloud=aws --zones=us-west-2a --name=k8s-cs.domain.net
    --state=s3://domaininfrastructurestate/kops/cs/ --dns-zone=k8s-cs.domain.net
    --node-size=t3a.small --node-tenancy=default --node-volume-size=50 --node-count=3
    --master-size=t3a.small --master-volume-size=50 --master-zones=us-west-2a --master-count=3
    --out=. --target=terraform --yes --image=ami-028e52edfeb33adb2"""


def create_and_delete(user, aws):
    user.environment |= aws.environment
    aws.add_image("ami-028e52edfeb33adb2", UBUNTU.format("amd64", "20260714"), region=REGION)
    before = counts(aws), holdings(aws, REGION)["Vpcs"]
    user.kubewright(*shlex.split(CREATE))
    assert len(holdings(aws, REGION)["Instances"]) == 6
    manifest = user.kubewright("get", "shop.example.com", "-o", "yaml").stdout
    user.kubewright("apply", "-f", "-", "--cloudonly", "--detailed-exitcode", stdin=manifest)
    user.kubewright("delete", "cluster", "shop.example.com", "--yes")
    assert holdings(aws, REGION)["Instances"] == []
    assert (counts(aws), holdings(aws, REGION)["Vpcs"]) == before
    assert aws.client("s3").list_objects_v2(Bucket=BUCKET)["KeyCount"] == 0


def test_an_install_creates_and_deletes_a_cluster_and_writes_valid_terraform_code(aws, home):
    install(user := User(home), "wheel", "aws")
    create_and_delete(user, aws)
    aws.client("s3").create_bucket(Bucket="domaininfrastructurestate")
    aws.add_zone("k8s-cs.domain.net")
    user.kubewright(*shlex.split(ONE_ZONE))
    code = "".join(file.read_text() for file in home.glob("*.tf"))
    assert code.count('resource "aws_ebs_volume"') == 6
    terraform(home, "init")
    assert json.loads(terraform(home, "validate", "-json", code=None))["diagnostics"] == []
