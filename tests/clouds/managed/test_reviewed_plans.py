"""A plan leads with what is risky, and a policy can refuse it. EKS has every kind of risk."""

import json
import subprocess
from pathlib import Path

import jsonschema
import pytest

from kubewright.store.state import open_state
from tests.clouds.managed.manifests import EXAMPLES, apply, edit, production, write
from tests.downloads import conftest
from tests.secrets import files_with

PREVIEW = "apply -f c.yaml --cloudonly"


def risks(kw):
    plan = json.loads(kw(f"{PREVIEW} -o json"))
    jsonschema.validate(plan, schema := json.loads(kw("schema --plan")))
    keys = schema["properties"]["changes"]["items"]["properties"].keys()
    assert all(each.keys() == keys for each in plan["changes"])
    return {(each["kind"], risk) for each in plan["changes"] for risk in each["risks"]}


def allowing(*actions):
    return {"node": json.dumps([{"Effect": "Allow", "Action": actions, "Resource": "*"}])}


@pytest.mark.slow
def test_only_what_opens_or_widens_is_a_risk(fake_for, kw):
    eks = fake_for("eks")
    production(eks)
    text = kw(PREVIEW)
    assert text.index("Subnet   ") < text.index("It widens IAM:") < text.index("+ create")
    assert "cluster-id: (known after apply)" in text
    edit("shop", additionalPolicies=allowing("s3:GetObject", "s3:ListBucket"))
    apply(kw)
    edit("shop", additionalPolicies=allowing("s3:GetObject"), kubernetesApiAccess=["10.0.0.0/8"])
    assert risks(kw) == set()
    edit("shop", additionalPolicies=allowing("s3:PutObject"), kubernetesApiAccess=["0.0.0.0/0"])
    edit("pool", spot=True)
    assert risks(kw) == {
        ("ControlPlane", "opens-access"),
        ("RolePolicy", "widens-iam"),
        ("Pool", "replaces-machines"),
        ("Pool", "removes-machines"),
    }
    for form in ("text", "markdown"):
        assert "It opens access to the world:" in kw(f"{PREVIEW} -o {form}")


@pytest.mark.binaries
def test_the_example_policy_refuses_an_open_api(fake_for, kw):
    production(fake_for("eks"))
    for access, code in ((["192.0.2.0/24"], 0), ([], 1)):
        edit("shop", kubernetesApiAccess=access)
        Path("plan.json").write_text(kw(f"{PREVIEW} -o json"))
        command = [conftest(), "test", "--policy", EXAMPLES.parent / "policy", "plan.json"]
        done = subprocess.run(command, capture_output=True, text=True)
        assert (done.returncode, "widens-iam" in done.stdout) == (code, True), done.stderr
    assert "create ControlPlane shop: opens-access" in done.stdout


def test_a_managed_cluster_is_previewed_without_keys_and_applied_from_a_saved_plan(cloud, kw):
    body = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "a"}}
    services = {"a": {"manifests": [body | {"stringData": {"a": "correct-horse"}}]}}
    write(cloud, {"services": services})
    kw(f"{PREVIEW} --save-plan plan.json")
    kw("apply --plan plan.json --yes")
    assert "Replaced the store key" in kw("rotate keys shop --yes")
    assert files_with("correct-horse", open_state().url.removeprefix("file://")) == []

    write(cloud, {"services": services}, pool={"maxSize": 5})
    cloud.writes.clear()
    full, read_only = (kw(f"{PREVIEW} -o json {flag}") for flag in ("", "--read-only"))
    assert (read_only, cloud.writes) == (full, [])
    kw(f"{PREVIEW} --save-plan plan.json")
    kw("apply --plan plan.json --yes")
    assert "No changes" in kw(f"{PREVIEW} --read-only")
