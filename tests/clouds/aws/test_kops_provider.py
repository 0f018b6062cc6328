"""terraform-provider-kops' resources on moto, beside the real aws provider."""

import json
import os
import re
import shutil

import pytest

from kubewright.provider.kops.names import FORK
from tests.clouds.aws.account import KEY, counts, holdings
from tests.clouds.aws.terraform import against
from tests.clouds.aws.test_apply import STATEMENT
from tests.downloads import provider_mirrors
from tests.e2e.terraform import Module, both_binaries, configure_mirrors
from tests.e2e.users import User
from tests.fakes.aws import ACCOUNT, BUCKET, REGION, UBUNTU
from tests.provider.kops.modules import SOURCE, UPDATER, actions, write
from tests.spec.samples import SHARED, needs_shared

pytestmark = pytest.mark.binaries


@pytest.fixture
def user(aws, home):
    user = User(home)
    user.environment |= aws.environment
    configure_mirrors(user)
    return user


@needs_shared
@both_binaries
def test_a_real_configuration_works_by_changing_its_source(aws, user, binary):
    report = next((SHARED / "threads").glob("000_*")).read_text()
    text = report[report.index("terraform {") : report.index("[eddycharly]")]
    text = text.replace('"eddycharly/kops"', f'"{SOURCE}"').replace("1.18.0-beta.2", "1.23.5")
    text = re.sub(r"(skip +=) false", r"\1 true", text)
    module = Module(user, binary)
    (module.directory / "main.tf").write_text(text)
    (module.directory / "id_ed25519.pub").write_text(KEY + "\n")
    # OpenTofu would look for the aws provider in a registry of its own.
    mirror = user.home / "mirror/registry.opentofu.org"
    shutil.copytree(
        provider_mirrors()[-1] / "registry.terraform.io", mirror, copy_function=os.symlink
    )
    (user.home / ".aws").mkdir()
    keys = "aws_access_key_id = operator\naws_secret_access_key = testing\n"
    (user.home / ".aws/credentials").write_text(f"[default]\n{keys}")
    user.environment |= against(aws) | {"AWS_ENDPOINT_URL_S3": aws.url}
    aws.client("s3").create_bucket(Bucket="redacted")
    aws.add_image("ami-west", UBUNTU.format("amd64", "20260101"), region="us-west-1")
    module.run("init")

    def held():
        return {kind: len(found) for kind, found in holdings(aws, "us-west-1").items()}

    before, said = held(), module.apply()
    assert "has no workers" in said
    assert "These keepers never change" in said
    assert (held()["Instances"], held()["Balancers"]) == (3, 1)
    assert [address for address in actions(module) if address.startswith("kops_")] == []
    # Nothing in it ties the cluster to its zone, which Terraform would delete with records in it.
    module.destroy("-target=kops_cluster.cluster")
    module.destroy()
    assert held() == before


def test_the_updater_undoes_drift_as_the_role_that_it_is_given(aws, user):
    role = {"assume_role": {"role_arn": f"arn:aws:iam::{ACCOUNT}:role/admin"}}
    cluster = {"cloud_provider": {"aws": {}}, "subnet": [{"name": "a", "zone": f"{REGION}a"}]}
    cluster["additional_policies"] = {"node": STATEMENT, "master": STATEMENT}
    provider = {"kops": {"state_store": f"s3://{BUCKET}/other", "aws": role}}
    user.environment["AWS_ACCESS_KEY_ID"] = "person"
    before = counts(aws)
    module = write(
        Module(user, "terraform"),
        cluster,
        provider={"kops": {"state_store": "s3://yet-to-be-made"}},
    )
    assert "4 to add" in module.run("plan")
    aws.callers.clear()
    write(module, cluster, provider=provider)
    module.apply()
    assert {call for key, call in aws.callers if key == "person"} == {"sts:AssumeRole"}
    module.assert_plan_is_empty()

    aws.client("autoscaling").update_auto_scaling_group(
        AutoScalingGroupName="nodes.demo", MaxSize=9
    )
    assert actions(module) == {UPDATER: "update"}
    module.run("apply", "plan")
    assert {each["MaxSize"] for each in holdings(aws)["Groups"]} == {1}
    module.assert_plan_is_empty()
    module.destroy()
    assert counts(aws) == before


def test_the_forks_layout_applies_settles_and_takes_over_from_the_earlier_one(aws, user):
    subnet = {"name": "a", "zone": f"{REGION}a"}
    store = {"provider": {"kops": {"state_store": f"s3://{BUCKET}/team"}}}
    before, module = counts(aws), Module(user, "terraform")
    earlier = {
        "cloud_provider": {"aws": {}},
        "subnet": [subnet],
        "kubernetes_api_access": ["0.0.0.0/0"],
    }
    groups = {"main": {"role": "ControlPlane"}, "nodes": {"role": "Node", "root_volume_size": 50}}
    write(module, earlier, groups, **store).apply()
    instances = holdings(aws)["Instances"]

    nothing = {"dynamic": {"weave": {"for_each": [], "content": {"mtu": 1}}}}
    cluster = {
        "cloud_provider": {"aws": {}},
        "api": {"access": ["0.0.0.0/0"]},
        "networking": {"subnet": [subnet], **nothing},
        "delete": {"wait": "10m"},
    }
    groups["nodes"] = {"role": "Node", "root_volume": {"size": 50, "iops": 0}}
    write(module, cluster, groups, release=FORK, **store).apply()
    module.assert_plan_is_empty()
    assert holdings(aws)["Instances"] == instances
    assert changes_of(user) == []

    logins = json.dumps({"auths": {"example.com": {"auth": "aHVudGVyMg=="}}})
    write(module, cluster | {"secrets": {"docker_config": logins}}, groups, release=FORK, **store)
    assert "aHVudGVyMg" not in module.apply()
    assert "dockerconfig" in user.kubewright("get", "secrets", "--name=demo").stdout
    module.assert_plan_is_empty()
    module.destroy()
    assert counts(aws) == before


def changes_of(user):
    return json.loads(user.kubewright("update", "cluster", "demo", "-ojson").stdout)["changes"]
