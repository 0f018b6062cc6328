"""The commands and flags that kOps users have in their scripts."""

import base64
import io
import json
from pathlib import Path

import pytest

from kubewright.lifecycle.use_cases import assets
from tests.clouds.aws.account import (
    APPLY,
    KEY,
    NAME,
    age_instances,
    assert_settled,
    changes,
    holdings,
    write,
)
from tests.fakes.aws import BUCKET, REGION

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("no_pauses")]
SECRET = base64.b64encode(b"k" * 32).decode()
ENCRYPTION = f"""\
kind: EncryptionConfig
apiVersion: v1
resources:
- resources: [secrets]
  providers:
  - aescbc: {{keys: [{{name: one, secret: {SECRET}}}]}}
  - identity: {{}}
"""
LOGINS = json.dumps({"auths": {"example.com": {"auth": "aHVudGVyMg=="}}})
UPDATE, ROLL = f"update cluster {NAME}", f"rolling-update cluster {NAME} --cloudonly --yes"


def test_secrets_reach_new_machines_and_neither_a_plan_nor_generated_code(aws, kw):
    write({"encryptionConfig": True})
    kw("create -f c.yaml")
    assert "create secret encryptionconfig" in kw.refuses(UPDATE)
    short = ENCRYPTION.replace(SECRET, "aHVudGVyMg==")
    error = kw.refuses(f"create secret encryptionconfig -f - --name {NAME}", short)
    assert "not 16 or 24 or 32 bytes" in error
    assert "aHVudGVyMg" not in error
    kw(f"create secret encryptionconfig -f - --name {NAME}", ENCRYPTION)
    kw(f"{UPDATE} --yes")
    assert_settled(kw)

    kw(f"create secret dockerconfig -f - {NAME}", LOGINS)
    assert kw.rows(f"get secrets --name {NAME}") == [["dockerconfig"], ["encryptionconfig"]]
    assert json.loads(kw(f"get secrets dockerconfig -o plaintext --name {NAME}")) == json.loads(
        LOGINS
    )
    assert "--force" in kw.refuses(
        f"create secret dockerconfig -f - {NAME}", LOGINS.replace("aH", "bH")
    )
    assert {"replace Machines main", "replace Machines nodes"} < changes(kw).keys()
    shown = kw(UPDATE)
    kw(f"{UPDATE} --target terraform --out code --yes")
    shown += "".join(file.read_text() for file in Path("code").rglob("*") if file.is_file())
    for key in holdings(aws)["Files"]:
        if "/keys/" not in key:
            shown += (
                aws.client("s3").get_object(Bucket=BUCKET, Key=key)["Body"].read().decode("latin-1")
            )
    assert SECRET not in shown
    assert "aHVudGVyMg" not in shown

    assert "Set encryptionConfig to false" in kw.refuses(
        f"delete secret encryptionconfig --name {NAME}"
    )
    kw(f"delete secret dockerconfig --name {NAME}")
    assert "It has: encryptionconfig." in kw.refuses(f"get secret dockerconfig --name {NAME}")


def test_the_ssh_key_is_created_shown_and_deleted(aws, kw):
    write()
    kw("create -f c.yaml")
    Path("id.pub").write_text(f"{KEY}\n")
    kw(f"create secret --name {NAME} sshpublickey admin -i id.pub")
    kw(f"create sshpublickey {NAME} -i id.pub")
    assert kw.rows(f"get sshpublickeys {NAME}") == [["admin", *KEY.split()]]
    assert any(each.startswith("create KeyPair") for each in changes(kw))
    kw(f"delete sshpublickey {NAME}")
    assert "has no SSH public key" in kw.refuses(f"delete sshpublickey {NAME}")


def test_get_full_shows_defaults_that_change_nothing(aws, kw):
    write()
    kw(APPLY)
    full = kw(f"-v 10 get {NAME} --full -o yaml")
    assert "clusterDNSDomain: cluster.local" in full
    assert "clusterDNSDomain" not in kw(f"get cluster {NAME} -o yaml -v2")
    Path("full.yaml").write_text(full)
    assert {each["kind"] for each in changes(kw, "apply -f full.yaml").values()} <= {
        "Cluster",
        "InstanceGroup",
    }


def test_an_update_of_some_groups_leaves_the_others_until_a_full_one(aws, kw):
    def versions():
        found = holdings(aws)["LaunchTemplates"]
        return {t["LaunchTemplateName"].split(".")[0]: t["LatestVersionNumber"] for t in found}

    write()
    kw(APPLY)
    kw(f"edit cluster {NAME} --set spec.kubelet.maxPods=50")
    some = "--instance-group-roles=control-plane,apiserver"
    left = kw(f"{UPDATE} {some}").partition("Left for an update of all groups:")[2]
    assert f"update LaunchTemplate nodes.{NAME}" in left
    kw(f"{UPDATE} {some} --allow-kops-downgrade --yes")
    assert versions() == {"main": 2, "nodes": 1}
    age_instances(aws)
    kw(f"{ROLL} {some}")
    assert versions() == {"main": 2, "nodes": 1}
    kw(f"{UPDATE} --yes")
    kw(ROLL)
    assert versions() == {"main": 2, "nodes": 2}
    assert_settled(kw, UPDATE)


def test_instances_are_listed_with_bastions_and_a_wrong_region_deletes_nothing(aws, kw):
    write(jump={"role": "Bastion"})
    kw(APPLY)
    found = {each["group"]: each for each in json.loads(kw(f"get instances {NAME} -o json"))}
    assert found.keys() == {"jump", "main", "nodes"}
    assert (found["nodes"]["zone"], found["nodes"]["spot"]) == (f"{REGION}a", False)
    assert kw.rows(f"get instances {NAME}")[0][-2] == "0m"
    assert "not in eu-west-1" in kw.refuses(f"delete cluster {NAME} --region eu-west-1 --yes")
    kw(f"delete cluster {NAME} --region {REGION} --yes")


@pytest.mark.parametrize(
    ("repository", "bucket"),
    [
        ("https://s3.amazonaws.com/mirror/kops", "s3://mirror/kops"),
        ("https://s3.eu-west-1.amazonaws.com/mirror", "s3://mirror"),
        ("https://my.mirror.s3-eu-west-1.amazonaws.com/a/b", "s3://my.mirror/a/b"),
        ("https://storage.googleapis.com/mirror/a", "gs://mirror/a"),
    ],
)
def test_a_mirrors_bucket(repository, bucket):
    assert assets.bucket_url(repository) == bucket


def test_assets_are_copied_once_to_where_machines_ask_for_them(aws, kw, monkeypatch):
    def download(url, file: io.BytesIO):
        asked.append(url)
        file.write(url.encode())
        file.seek(0)

    asked, root = [], f"https://{BUCKET}.s3.amazonaws.com"
    monkeypatch.setattr(assets, "download", download)
    monkeypatch.setattr(assets.Helm, "fetch", lambda helm, chart, path: chart.chart.encode())
    write({"assets": {"fileRepository": f"{root}/mirror"}})
    kw("create -f c.yaml")
    kw(f"get assets {NAME} --copy")
    listed = json.loads(kw(f"get assets {NAME} -o json"))
    copied = {f"{root}/{key}" for key in holdings(aws)["Files"] if key.startswith("mirror/")}
    assert copied == {each["download"] for each in listed}
    asked.clear()
    kw(f"get assets {NAME} --copy")
    assert asked == []


def test_a_shell_goes_through_the_bastion_and_its_command_stays_text(aws, kw, monkeypatch):
    write({"sshAccess": ["192.0.2.0/24"]}, key=True, jump={"role": "Bastion"})
    kw(APPLY)
    listed = json.loads(kw(f"get instances --name {NAME} -o json"))
    node = next(each for each in listed if each["role"] == "Node")
    started = []
    monkeypatch.setattr("os.execvp", lambda _, words: started.append(words))
    kw(f"shell {node['name']} --name {NAME} -- echo '$HOME; x'")
    balancers = aws.client("elbv2").describe_load_balancers()["LoadBalancers"]
    (jump,) = (each["DNSName"] for each in balancers if "bastion" in each["LoadBalancerName"])
    login = ["-J", f"ubuntu@{jump}", "-l", "ubuntu"]
    assert started == [["ssh", *login, "--", node["address"], "echo '$HOME; x'"]]
