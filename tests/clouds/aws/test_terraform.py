"""Generated code, under the real Terraform and the real aws provider."""

import json
import re
import shutil
from pathlib import Path

import pytest

from tests.clouds.aws.account import (
    APPLY,
    NAME,
    ZONES,
    assert_settled,
    changes,
    counts,
    holdings,
    named,
    stored,
    write,
)
from tests.clouds.aws.terraform import against, terraform, validate
from tests.clouds.aws.test_apply import everything

GENERATE = "apply -f c.yaml --target terraform --out code --yes"


def files(directory="code"):
    return {path: path.read_bytes() for path in Path(directory).rglob("*") if path.is_file()}


def labels():
    return set(
        re.findall(
            r'^resource "(\w+)" "(.*)"', Path("code/kubernetes.tf").read_text(), re.MULTILINE
        )
    )


@pytest.mark.binaries
def test_terraform_leaves_what_a_direct_apply_does(aws, kw, tmp_path):
    aws.add_zone("example.com")
    flags = f"--zones {ZONES} --master-count 3 --topology private --bastion --dns-zone example.com"
    empty = counts(aws)
    kw(f"create cluster {NAME} {flags} --yes")
    direct = counts(aws)
    kw(f"delete cluster {NAME} --yes")

    kw(f"create cluster {NAME} {flags} --target terraform --out code")
    assert counts(aws) | {"Files": 0} == empty
    assert "is built by Terraform, which has yet to create" in kw.refuses(
        f"update cluster {NAME} --yes"
    )
    code, environment = tmp_path / "code", against(aws)
    terraform(code, "init")
    terraform(code, "apply", "-auto-approve", "-parallelism=30", environment=environment)
    assert counts(aws) == direct
    # A direct plan compares every attribute.
    assert_settled(kw, f"update cluster {NAME}")
    terraform(code, "plan", "-detailed-exitcode", environment=environment)
    outputs = json.loads(terraform(code, "output", "-json"))
    assert outputs["cluster_name"]["value"] == NAME
    assert len(outputs["master_autoscaling_group_ids"]["value"]) == 3
    assert {"vpc_id", "nodes_role_arn", "route_table_private-us-east-1a_id"} < outputs.keys()
    refusal = terraform(code, "plan", "-destroy", "-json", code=1, environment=environment)
    assert "prevent_destroy" in refusal


@pytest.mark.binaries
def test_every_kind_of_resource_is_valid_and_two_clusters_share_a_root(aws, kw, tmp_path):
    mixed = {"instances": ["m5.large", "m5a.large"], "spotAllocationStrategy": "lowest-price"}
    tuned = {
        "maxPrice": "0.1",
        "tenancy": "dedicated",
        "cpuCredits": "standard",
        "compressUserData": True,
    }
    tuned |= {"detailedInstanceMonitoring": True, "rootVolumeOptimization": True}
    write(
        everything(aws),
        key=True,
        nodes=tuned,
        mixed={"mixedInstancesPolicy": mixed, "maxPrice": "1"},
    )
    kw(GENERATE)
    write(name="1." + "a" * 60 + ".example.com", **{"1": {}, "a.b": {}, "a-b": {}})
    kw(GENERATE.replace("code", "other"))
    validate(tmp_path, [tmp_path / "code", tmp_path / "other"])


def test_it_is_the_same_each_time_and_holds_no_secret(aws, kw):
    write({"fileAssets": [{"path": "/etc/token", "content": "hunter2"}]})
    kw(GENERATE)
    first = files()
    shutil.rmtree("code")
    kw(f"update cluster {NAME} --target terraform --out code")
    assert files() == first
    assert b'version = "~> 6.46.0"' in first[Path("code/kubernetes.tf")]
    keys = [
        key["private"]
        for each in json.loads(stored(aws, "keys/keyring.json")).values()
        for key in each["keys"]
    ]
    for secret in ("hunter2", "aHVudGVyMg", "PRIVATE KEY", *keys):
        assert not any(secret.encode() in content for content in first.values())
    assert f"create Vpc {NAME}" in changes(kw)


def test_labels_stay_when_others_come_and_go(aws, kw):
    def generated(*names):
        write(**dict.fromkeys(names, {}))  # noqa: RUF024
        kw(GENERATE)
        return labels()

    dotted = generated("a.b")
    assert ("aws_autoscaling_group", "a-b-shop-example-com") in dotted
    both = generated("a-b", "a.b")
    assert dotted < both
    assert both - dotted < generated("a-b") < both
    assert len(list(Path("code/data").glob("*user_data"))) == 3


def test_files_of_the_users_own_are_left_alone(aws, kw):
    write()
    kw(GENERATE)
    Path("code/providers.tf").write_text("# mine\n")
    kw(GENERATE)
    assert Path("code/providers.tf").read_text() == "# mine\n"
    write(name="other.example.com")
    assert "was not written for cluster other.example.com" in kw.refuses(GENERATE)


def test_going_on_without_terraform_must_be_asked_for(aws, kw):
    write()
    kw(GENERATE)
    assert "--target direct" in kw.refuses(APPLY)
    assert holdings(aws)["Instances"] == []
    kw(f"{APPLY} --target direct")
    assert_settled(kw)


@pytest.mark.binaries
def test_terraform_can_change_the_apis_health_check_to_tcp(aws, kw, tmp_path):
    code, environment = tmp_path / "code", against(aws)
    for version in ("VersionTLS12", "VersionTLS13"):
        write({"kubeAPIServer": {"tlsMinVersion": version}})
        kw(GENERATE)
        (target,) = (f"-target={kind}.{name}" for kind, name in labels() if "target_group" in kind)
        if not (code / ".terraform").exists():
            terraform(code, "init")
        terraform(code, "apply", "-auto-approve", target, environment=environment)
    assert [each["HealthCheckProtocol"] for each in holdings(aws)["TargetGroups"]] == ["TCP"]
    terraform(code, "plan", "-detailed-exitcode", target, environment=environment)


@pytest.mark.slow
def test_a_cluster_that_we_built_is_handed_over_only_with_yes(aws, kw):
    write(everything(aws), key=True)
    kw(APPLY)
    record, command = stored(aws, "cluster.json"), f"update cluster {NAME} --target terraform"
    assert "Add --yes" in kw.refuses(f"{command} --out code")
    assert stored(aws, "cluster.json") == record

    kw(f"{command} --out code --yes")
    imports = Path("code/imports.tf").read_text()
    imported = set(re.findall(r"to = (\w+)\.(.*)", imports))
    assert {kind for kind, _ in labels() - imported} == {"aws_s3_object"}
    assert imported < labels()
    assert f'id = "{named(aws, "Vpcs", NAME)["VpcId"]}"' in imports

    # Terraform may not have run yet, so they are written again, unless the user has emptied them.
    shutil.rmtree("code")
    kw(f"{command} --out code")
    assert Path("code/imports.tf").read_text() == imports
    Path("code/imports.tf").write_text("")
    kw(f"{command} --out code")
    assert Path("code/imports.tf").read_text() == ""
