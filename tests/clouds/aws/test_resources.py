"""Names, health checks, keys and permissions, which AWS must accept and kOps' users expect."""

import json
from fnmatch import fnmatchcase
from pathlib import Path

import pytest

from kubewright.clouds.aws.status import AwsStatus
from kubewright.store.state import open_state
from tests.cli.stores import edit_cloud_status
from tests.clouds.aws.account import (
    APPLY,
    KEY,
    NAME,
    assert_settled,
    changes,
    counts,
    holdings,
    named,
    tags,
    write,
)
from tests.clouds.aws.policies import policy_of
from tests.fakes.aws import BUCKET, REGION

DASHED = "minimal-ipv6.example.com"
ECDSA = (
    "ecdsa-sha2-nistp256 AAAAE2VjZHNhLXNoYTItbmlzdHAyNTYAAAAIbmlzdHAyNTYAAABBBEmKSENjQEezOmxkZMy7op"
    "KgwFB9nkt5YRrYMjNuG5N87uRgg6CLrbo5wAdT/y6v0mKV0U2w0WZ2YB/++Tpockg="
)


def test_a_new_clusters_target_group_has_no_double_dash(aws, kw):
    write(name=DASHED)
    kw(APPLY)
    (group,) = holdings(aws)["TargetGroups"]
    assert group["TargetGroupName"] == "tcp-minimal-ipv6-example-bne5ih"
    assert_settled(kw)


def test_a_cluster_that_was_stored_with_double_dashes_keeps_them(aws, kw):
    write(name=DASHED)
    kw("apply -f c.yaml --target terraform --out code --yes")
    store = open_state().cluster(DASHED)
    label = 'resource "aws_lb_target_group" "tcp-minimal-ipv6-example--bne5ih"'
    assert label in Path("code/kubernetes.tf").read_text()
    edit_cloud_status(store, AwsStatus, single_dashes=False)
    kw("apply -f c.yaml --target terraform --out code --yes")
    assert '= "tcp-minimal-ipv6-example--bne5ih"' in Path("code/kubernetes.tf").read_text()


def test_a_gossip_name_is_told_what_replaces_gossip(aws, kw):
    write({"topology": {"dns": {"type": "Public"}}}, name="shop.k8s.local")
    refusal = " ".join(kw.refuses(APPLY).split())
    assert "spec.topology.dns: in kOps, a name in .k8s.local meant gossip" in refusal
    assert "Set topology.dns.type to None" in refusal
    write({"topology": {"dns": {"type": "None"}}}, name="shop.k8s.local")
    assert "create LoadBalancer api.shop.k8s.local" in changes(kw, "apply -f c.yaml")


def test_an_ssh_key_that_ec2_cannot_import_is_refused_before_anything_is_made(aws, kw):
    write(key=True)
    text = Path("c.yaml").read_text().replace("\n    admin", " admin")
    Path("c.yaml").write_text(text.replace(KEY, ECDSA))
    before = counts(aws)
    refusal = " ".join(kw.refuses(APPLY).split())
    assert "SSHCredential admin: spec.publicKey: is of the type ecdsa-sha2-nistp256" in refusal
    assert counts(aws) == before


def test_an_api_server_that_needs_tls_13_is_checked_over_tcp(aws, kw):
    for version, protocol in {"VersionTLS12": "HTTPS", "VersionTLS13": "TCP"}.items():
        write({"kubeAPIServer": {"tlsMinVersion": version}})
        kw(APPLY)
        assert [each["HealthCheckProtocol"] for each in holdings(aws)["TargetGroups"]] == [protocol]
    assert not any("TargetGroup" in change for change in changes(kw))


@pytest.mark.parametrize("key", [None, f"arn:aws:kms:{REGION}:123456789012:alias/etcd"])
def test_instances_may_use_the_kms_keys_of_their_volumes_and_their_bucket(aws, kw, key):
    member = {"name": "a", "instanceGroup": "main"} | ({"kmsKeyId": key} if key else {})
    write({"etcdClusters": [{"name": "main", "etcdMembers": [member]}]})
    kw(APPLY)

    def allowed(role, service):
        """Return the KMS actions that the role has for any key, through this service."""
        # The EBS driver's own statement, which may be in another role, names one service.
        return {
            action
            for each in policy_of(aws, f"{role}.{NAME}")
            if each["Resource"] == ["*"]
            for via in each.get("Condition", {}).get("StringLike", {}).get("kms:ViaService", ())
            if fnmatchcase(f"{service}.{REGION}.amazonaws.com", via)
            for action in each["Action"]
        }

    assert {"kms:CreateGrant", "kms:Decrypt", "kms:ReEncrypt*"} <= allowed("masters", "ec2")
    assert {"kms:Decrypt", "kms:GenerateDataKey*"} <= allowed("masters", "s3")
    assert (allowed("nodes", "s3"), allowed("nodes", "ec2")) == ({"kms:Decrypt"}, set())
    assert allowed("masters", "secretsmanager") == set()


def test_interfaces_volumes_and_the_load_balancer_have_kops_tags_and_rules(aws, kw):
    write({"cloudLabels": {"team": "shop"}})
    kw(APPLY)
    (version,) = aws.client("ec2").describe_launch_template_versions(
        LaunchTemplateName=f"nodes.{NAME}"
    )["LaunchTemplateVersions"]
    launched = version["LaunchTemplateData"]["TagSpecifications"]
    assert {each["ResourceType"]: tags(each)["team"] for each in launched} == dict.fromkeys(
        ("instance", "volume", "network-interface"), "shop"
    )
    assert "k8s.io/role/master" in tags(named(aws, "Volumes", f"main-1.etcd-main.{NAME}"))
    assert named(aws, "SecurityGroups", f"masters.{NAME}")["GroupId"] in [
        pair["GroupId"]
        for rule in named(aws, "SecurityGroups", f"api-elb.{NAME}")["IpPermissions"]
        if rule["IpProtocol"] == "icmp"
        for pair in rule["UserIdGroupPairs"]
    ]


def test_a_deletion_says_what_a_versioned_bucket_keeps_and_the_docs_have_a_rule(aws, kw):
    write()
    kw(APPLY)
    warning = " ".join(kw.run(f"delete cluster {NAME}").err.split())
    assert "keys and backups stay in it as noncurrent versions" in warning
    page = (Path(__file__).parents[3] / "docs/state.md").read_text()
    rules = json.loads(page.split("```json")[1].split("```")[0])
    s3 = aws.client("s3")
    s3.put_bucket_lifecycle_configuration(Bucket=BUCKET, LifecycleConfiguration=rules)
    (rule,) = s3.get_bucket_lifecycle_configuration(Bucket=BUCKET)["Rules"]
    assert rule["NoncurrentVersionExpiration"] == {"NoncurrentDays": 7}
