import json
import re
import subprocess
from pathlib import Path

import pytest
import yaml

from kubewright.lifecycle.stored.records import stored_manifest
from kubewright.registry import CLOUDS
from kubewright.store.state import open_state
from tests.downloads import actionlint
from tests.secrets import files_with
from tests.spec.samples import manifest

SECRET = "{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {a: hunter2}}"


@pytest.mark.binaries
@pytest.mark.parametrize("cloud", CLOUDS)
def test_a_new_repository_is_valid_in_every_environment_and_its_workflow_is_too(kw, cloud):
    kw(f"init 2027 --cloud {cloud}")
    for name in ("production", "staging", "local"):
        assert f"name: {'k' * (cloud == 'gke')}2027-{name}\n" in kw.reads(
            f"render -f 2027/cluster.yaml --env {name}"
        )
    done = subprocess.run(
        [actionlint(), *Path("2027/.github/workflows").iterdir()], capture_output=True
    )
    assert (done.returncode, done.stdout) == (0, b"")


def jobs(kw, cloud):
    kw(f"init shop --cloud {cloud}")
    return yaml.safe_load(Path("shop/.github/workflows/kubewright.yaml").read_text())["jobs"]


def step(job, name):
    (found,) = (each for each in job["steps"] if each.get("name") == name)
    return found


def settings(job):
    return set(re.findall(r"\b(?:vars|secrets)\.(\w+)", str(job)))


@pytest.mark.parametrize("cloud", CLOUDS)
def test_a_preview_shares_no_identity_with_an_apply_and_the_readme_names_each_setting(kw, cloud):
    preview, *apply = jobs(kw, cloud).values()
    assert [job["environment"] for job in (preview, *apply)] == [
        "preview",
        "staging",
        "production-plan",
        "production",
    ]
    assert str(preview).count("kubewright apply") == str(preview).count("--read-only") == 2
    harmless = {"AWS_REGION", "AZURE_TENANT_ID", "RUNNER"}
    assert settings(preview) & settings(apply) - harmless == {
        "KUBEWRIGHT_SOURCE",
        "KUBEWRIGHT_COMMIT",
    }
    readme = Path("shop/README.md").read_text()
    assert [name for name in settings([preview, apply]) if f"`{name}`" not in readme] == []


@pytest.mark.parametrize("cloud", ["aws", "eks"])
def test_the_aws_session_lasts_as_long_as_the_job(kw, cloud):
    apply = jobs(kw, cloud)["production"]
    (login,) = (each["with"] for each in apply["steps"] if "aws-actions" in each.get("uses", ""))
    assert login["role-duration-seconds"] >= apply["timeout-minutes"] * 60


def test_a_self_hosted_runner_first_refuses_a_public_repository(kw, home):
    for job in jobs(kw, "local").values():
        first = job["steps"][0]
        assert first["if"] == "${{ !github.event.repository.private }}"
        assert "private" in subprocess.getoutput(first["run"] + "echo went on").splitlines()[-1]


def test_over_ssh_production_is_highly_available_and_shares_no_host_with_staging(kw):
    def addresses(environment):
        _, *groups = json.loads(kw(f"render -f shop/cluster.yaml --env {environment} -o json"))
        return [[host["address"] for host in each["spec"]["hosts"].values()] for each in groups]

    kw("init shop --cloud ssh")
    production, staging = addresses("production"), addresses("staging")
    assert [len(each) for each in production] == [3, 2]
    assert not {*production[0], *production[1]} & {*staging[0], *staging[1]}


@pytest.mark.parametrize("cloud", sorted(set(CLOUDS) - {"local", "ssh"}))
def test_production_has_three_zones_private_nodes_and_a_closed_api(kw, cloud):
    kw(f"init shop --cloud {cloud}")
    cluster, *groups = json.loads(kw("render -f shop/cluster.yaml --env production -o json"))
    spec = cluster["spec"]
    private = [each for each in spec.get("subnets", ()) if each["type"] == "Private"]
    zones = {each["zone"] for each in private} or {z for g in groups for z in g["spec"]["zones"]}
    assert (len(zones), spec["kubernetesApiAccess"]) == (3, ["192.0.2.0/24"])
    assert private or spec.get("privateNodes") or spec["ovh"]["privateNetworkID"]


def test_init_overwrites_nothing(kw):
    Path("README.md").write_text("mine")
    assert "already has README.md" in kw.refuses("init . --cloud local")
    assert "Use" in kw.refuses("init new --cloud moon")


def test_what_render_prints_is_a_manifest_of_the_same_cluster(kw):
    kw("init shop --cloud local")
    printed = kw("render -f shop/cluster.yaml --env staging")
    assert kw("render -f -", printed) == printed
    assert "--env: production, staging, local." in kw.refuses("apply -f shop/cluster.yaml")


def test_a_preview_for_a_pull_request_keeps_text_in_its_fence_and_secrets_out(kw):
    spec = manifest(f"cloudLabels: {{a: '``` @all'}}\nservices: {{a: {{manifests: [{SECRET}]}}}}")
    printed = kw.reads("apply -f - -o markdown", spec)
    assert printed.startswith("### Cluster `demo`\n")
    outside = re.sub(r"(?ms)^(`{3,})diff$.*?^\1$", "", printed)
    assert ("+ create Secret s of service a" in printed, "@all" in printed) == (True, True)
    assert ("@all" in outside, "`" * 3 in outside, "hunter2" in printed) == (False, False, False)


def test_a_long_preview_fits_in_a_comment(kw):
    names = (f"{'x' * 200}{number}" for number in range(400))
    Path("many.yaml").write_text(
        "\n---\n".join(SECRET.replace("name: s", f"name: {n}") for n in names)
    )
    printed = kw("apply -f - -o markdown", manifest("services: {a: {manifests: [many.yaml]}}"))
    assert "This is cut short" in printed
    assert len(printed) < 65536


def test_a_stored_service_needs_its_files_only_when_it_changes(kw):
    Path("s.yaml").write_text(SECRET)
    kw("create -f -", manifest("services: {a: {manifests: [s.yaml]}}"))
    Path("s.yaml").unlink()
    kw("edit cluster demo --set spec.kubelet.maxPods=50")
    assert "create Secret s of service a" in kw.reads("update cluster demo")
    assert "s.yaml does not exist" in kw.refuses(
        "edit cluster demo --set spec.services.a.namespace=b"
    )


def test_the_history_keeps_a_removed_service_encrypted(kw, home):
    secret = "{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {a: hunter22}}"
    kw("create -f -", manifest(f"services: {{a: {{manifests: [{secret}]}}}}"))
    kw("replace -f -", manifest())
    (first,) = open_state().cluster("demo").history()
    assert list(stored_manifest(first).cluster.services) == ["a"]
    assert files_with("hunter22", home) == []


def test_diff_shows_what_environments_do_not_share_and_no_secret(kw):
    layer = (
        "---\n{{apiVersion: kubewright/v1, kind: Environment, metadata: {{name: {}}}, spec: {}}}\n"
    )
    own = {
        "cluster": {
            "kubelet": {"maxPods": 9},
            "fileAssets": [{"path": "/srv/a", "content": "hush"}],
        },
        "instanceGroups": {"nodes": {"maxSize": 7}, "batch": {"role": "Node"}},
    }
    text = manifest() + "".join(
        layer.format(*e) for e in (("a", {}), ("b", {}), ("c", json.dumps(own)))
    )
    assert kw.reads("diff -f - --env a --env b", text) == "a and b have the same spec.\n"
    out = kw.reads("diff -f - --env a --env c", text)
    assert "  Cluster\n" in out
    assert "spec.kubelet.maxPods: (unset) -> 9\n" in out
    assert "  InstanceGroup batch, only in c\n" in out
    assert not re.search("hush|kubewright[-/]", out)
    assert "compares two environments" in kw.refuses("diff -f - --env a", text)
    assert "has no environment 'd'" in kw.refuses("diff -f - --env a --env d", text)
