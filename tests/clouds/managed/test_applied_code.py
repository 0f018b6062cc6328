"""The real providers apply the generated code to the fakes, as clients that we did not write."""

import json
import re
from pathlib import Path

import pytest

from tests.clouds.aws.terraform import against, terraform
from tests.clouds.managed.manifests import GENERATE, apply, assert_settled, edit, production
from tests.fakes import gke as gke_fake

pytestmark = [pytest.mark.binaries, pytest.mark.slow]


def environment(cloud):
    if cloud.cloud == "eks":
        return against(cloud.moto)
    if cloud.cloud == "aks":
        return cloud.provider_environment()
    paths = {"CONTAINER": "v1", "COMPUTE": "compute/v1", "IAM": "iam/v1", "IAM_BETA": "iam/v1"}
    paths["RESOURCE_MANAGER"] = "v1"
    found = {
        f"GOOGLE_{name}_CUSTOM_ENDPOINT": f"{cloud.url}/{path}/" for name, path in paths.items()
    }
    # The provider asks Google who it is, and goes on once that has been refused.
    found["HTTPS_PROXY"] = cloud.url
    return found | {
        "GOOGLE_OAUTH_ACCESS_TOKEN": gke_fake.TOKEN,
        "GOOGLE_APPLICATION_CREDENTIALS": "",
    }


def runner(cloud):
    # A provider waits longer between its polls than we do.
    cloud.latency = 1
    return lambda *words, **how: terraform(
        Path("code").resolve(), *words, environment=environment(cloud), **how
    )


def assert_both_plans_are_empty(run, kw):
    run("plan", "-detailed-exitcode")
    assert_settled(kw)


def check_code_applies(cloud, kw):
    run = runner(cloud)
    production(cloud)
    kw(GENERATE)
    run("init")
    run("apply", "-auto-approve")
    assert_both_plans_are_empty(run, kw)
    return run


def check_code_takes_changes(cloud, kw, run):
    edit("pool", machineType=cloud.machine_types[1], nodeLabels={"tier": "web"})
    kw(GENERATE)
    run("apply", "-auto-approve")
    assert_both_plans_are_empty(run, kw)
    edit("shop", kubernetesVersion="1.33")
    kw(GENERATE)
    apply(kw)
    assert {each["version"] for each in cloud.state()["pools"].values()} == {"1.33"}
    assert_both_plans_are_empty(run, kw)


def check_hand_over(cloud, kw):
    production(cloud)
    apply(kw)
    kw(GENERATE)
    run, pools = runner(cloud), set(cloud.state()["pools"])
    run("init")
    assert re.search(r" 0 added, \d+ changed, 0 destroyed", run("apply", "-auto-approve"))
    assert set(cloud.state()["pools"]) == pools
    assert_both_plans_are_empty(run, kw)


def test_eks_code_applies_and_its_cluster_can_be_imported_and_released(fake_for, kw):
    run = check_code_applies(eks := fake_for("eks"), kw)
    kw("delete cluster shop --unregister --yes")
    Path("default.json").write_text(run("show", "-json"))
    kw("import terraform default.json --out moved")
    assert (
        kw.run("apply -f moved/aws_eks_cluster-shop.yaml --cloudonly --detailed-exitcode").code == 0
    )

    # Here the network stays Terraform's too, but only the released resources are looked at.
    Path("code/kubernetes.tf").write_text(Path("moved/removed.tf").read_text())
    run("plan", "-out=plan")
    changes = json.loads(run("show", "-json", "plan"))["resource_changes"]
    actions = {each["type"]: each["change"]["actions"] for each in changes}
    for kind in ("aws_eks_cluster", "aws_eks_node_group", "aws_eks_addon"):
        assert actions[kind] == ["forget"]
    assert eks.cluster
