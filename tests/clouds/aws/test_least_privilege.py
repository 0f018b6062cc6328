"""A preview under the read-only policy, a wrapped keyring, and saved plans, on AWS."""

import json
import subprocess
from pathlib import Path

import pytest

from tests.clouds.aws.account import (
    APPLY,
    NAME,
    age_instances,
    assert_settled,
    changes,
    holdings,
    stored,
    write,
)
from tests.clouds.aws.policies import allows, documented_policy, policy_of
from tests.fakes.aws import BUCKET, is_write
from tests.promises.first_release import first_release
from tests.secrets import holds

SECRET = "correct-horse-battery"
ASSET = {"fileAssets": [{"path": "/srv/token", "content": SECRET, "isBase64": False}]}
CLOUD_ONLY = "apply -f c.yaml --cloudonly"


def in_the_clear(aws, secret):
    s3, files = aws.client("s3"), [key for key in holdings(aws)["Files"] if key.startswith("team/")]
    contents = {key: s3.get_object(Bucket=BUCKET, Key=key)["Body"].read() for key in files}
    return [
        key for key, content in contents.items() if holds(secret, content) and "/agent/" not in key
    ]


def kms_key(aws):
    return aws.client("kms").create_key()["KeyMetadata"]["Arn"]


def as_preview(aws, monkeypatch):
    """Go on with the read-only policy, and return the list of what it denies."""
    denied, policy = [], documented_policy(read_only=True)

    def permits(key, call, parameters):
        return key != "preview" or allows(policy, call) or denied.append(call)

    aws.permits = permits
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "preview")
    return denied


def test_a_preview_needs_no_more_than_the_read_only_policy(aws, kw, monkeypatch):
    aws.client("s3").create_bucket(Bucket="discovery")
    issuer = {"discoveryStore": "s3://discovery/shop", "enableAWSOIDCProvider": True}
    spec = ASSET | {"serviceAccountIssuerDiscovery": issuer, "keyring": {"kmsKey": kms_key(aws)}}
    write(spec)
    kw(APPLY)
    assert in_the_clear(aws, SECRET) == in_the_clear(aws, "PRIVATE KEY") == []
    denied = as_preview(aws, monkeypatch)
    aws.calls.clear()

    assert changes(kw, f"{CLOUD_ONLY} --read-only") == {}
    assert "This preview is read-only" in kw.run(CLOUD_ONLY).err
    write(
        spec | {"fileAssets": [{"path": "/srv/token", "content": "another", "isBase64": False}]},
        nodes={"maxSize": 9},
    )
    found = changes(kw, CLOUD_ONLY)
    assert {"replace Machines main", f"update AutoscalingGroup nodes.{NAME}"} < found.keys()
    assert "another" not in json.dumps(found)
    assert set(denied) == {f"s3:GET /{BUCKET}/team/{NAME}/keys/store.json"}
    assert "cannot be read" in kw.run(APPLY).err
    assert list(filter(is_write, aws.calls)) == []

    Path("c.yaml").write_text(kw(f"get all {NAME} -o yaml"))
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "operator")
    assert "where its secrets were" in kw.run(APPLY).err


def test_the_keyring_is_wrapped_moved_to_another_key_and_unwrapped(aws, kw):
    def recipients():
        return list(json.loads(stored(aws, "keys/store.json")).get("wrapped", ()))

    write()
    kw(APPLY)
    authorities = kw(f"get certificates {NAME}")
    for key in (kms_key(aws), kms_key(aws), None):
        write({"keyring": {"kmsKey": key}})
        assert f"update Keyring {NAME}" in changes(kw, CLOUD_ONLY)
        kw(APPLY)
        assert recipients() == ([key] if key else [])
        assert bool(in_the_clear(aws, "PRIVATE KEY")) == (key is None)
        usable = [
            each["Resource"]
            for each in policy_of(aws, f"masters.{NAME}")
            if "kms:Decrypt" in each["Action"]
        ]
        assert ([key] in usable) == bool(key)
        assert kw(f"get certificates {NAME}") == authorities
        assert_settled(kw)


def test_a_key_that_cannot_be_used_changes_nothing(aws, kw):
    write({"keyring": {"kmsKey": kms_key(aws)}})
    aws.permits = lambda key, call, parameters: call != "kms:Decrypt"
    assert "KMS refuses to decrypt" in kw.run(APPLY).err
    assert holdings(aws)["Files"] == []
    write({"keyring": {"ageRecipients": ["age1abc"]}})
    assert "needs kmsKey on aws" in kw.run(APPLY).err


@pytest.mark.binaries
def test_keys_are_wrapped_only_once_no_older_agent_needs_them(aws, kw, tmp_path):
    write(ASSET)
    subprocess.run([*first_release(tmp_path / "old"), *APPLY.split()], check=True)
    age_instances(aws)
    write(ASSET | {"keyring": {"kmsKey": kms_key(aws)}})
    assert "will be wrapped once" in kw.run(APPLY).err
    assert {path.split("/")[2] for path in in_the_clear(aws, SECRET)} == {"nodes"}
    kw(f"rolling-update cluster {NAME} --cloudonly --yes")
    assert in_the_clear(aws, SECRET) == in_the_clear(aws, "PRIVATE KEY") == []
    assert_settled(kw)


def test_a_saved_plan_is_applied_once_and_only_if_nothing_has_moved(aws, kw):
    def refusal():
        aws.calls.clear()
        said = kw.run("apply --plan plan.json --yes").err
        # It takes the lock, and deletes that with a POST.
        lock = {f"s3:PUT /{BUCKET}/team/{NAME}/lock.json", f"s3:POST /{BUCKET}"}
        assert set(filter(is_write, aws.calls)) == lock
        return said

    save = f"{CLOUD_ONLY} --save-plan plan.json"
    write(ASSET)
    assert "apply --plan plan.json --yes" in kw(save)
    assert not holds(SECRET, Path("plan.json").read_bytes())
    kw("apply --plan plan.json --yes")
    assert_settled(kw)
    assert "the state store has been written to since" in refusal()

    write(ASSET, nodes={"maxSize": 9})
    kw(save)
    write({"fileAssets": [ASSET["fileAssets"][0] | {"content": "x"}]}, nodes={"maxSize": 9})
    assert "the manifest changed" in refusal()
    write(ASSET, nodes={"maxSize": 9})
    resize = aws.client("autoscaling").update_auto_scaling_group
    resize(AutoScalingGroupName=f"nodes.{NAME}", MaxSize=5)
    assert f"update AutoscalingGroup nodes.{NAME} has changed: MaxSize" in refusal()
    kw(save)
    kw("apply --plan plan.json --yes")
    assert_settled(kw)


@pytest.mark.binaries
@pytest.mark.parametrize("environment", ["production", "staging"])
def test_a_new_repository_builds(aws, kw, environment):
    kw("init shop --cloud aws")
    apply = f"apply -f shop/cluster.yaml --env {environment} --cloudonly"
    kw(f"{apply} --yes")
    assert len(holdings(aws)["NatGateways"]) == 3
    assert changes(kw, f"{apply} --read-only") == {}
