"""The typed status is stored as format 1's flat map of strings, and loses none of it."""

import json
from dataclasses import replace

import pytest

from kubewright.clouds.aws.status import AwsStatus, HostedZone, RootDevice
from kubewright.clouds.local.status import LocalStatus
from kubewright.store.status import ClusterStatus, TerraformOrigin
from tests.downloads import ROOT

STORED = {
    "kubernetes": "1.34.3",
    "chart.cilium": "1.20.0",
    "image/default/amd64": "ami-1",
    "next.etcd": "3.6.15",
    "endpoint": "",
    "service.web": "digest",
    "applying": "true",
    "builtByTerraform": "handed over",
    "etcdFounders": "main-1 main-2",
    "etcdRestoreRevision": "1000",
    "hostedZone": "Z1 example.com",
    "rootDevice/ami-1": "/dev/sda1 8",
    "podAddresses/t3.medium": "17",
    "tagKeys": '["a", "b"]',
    "records": "[]",
    "issuers": "[]",
    "fromANewerRelease": "kept",
}


@pytest.mark.parametrize("file", sorted(ROOT.glob("tests/*/format-*/**/cluster.json")))
def test_the_first_releases_records_are_written_back_whole(file):
    stored = json.loads(file.read_text())["pins"]
    status = ClusterStatus.decode(stored)
    # The first release left an empty string where a flag had been set.
    assert status.encode() == {key: text for key, text in stored.items() if text}
    assert LocalStatus.of(status).merged_into(status) == status


def test_each_stored_key_is_read_as_its_type():
    status = ClusterStatus.decode(STORED)
    assert set(status.versions) == {"kubernetes", "chart.cilium", "image/default/amd64"}
    assert (status.pending_versions, status.endpoint) == ({"etcd": "3.6.15"}, "")
    assert (status.applying, status.terraform) == (True, TerraformOrigin.HANDED_OVER)
    assert status.etcd_initial_members == ("main-1", "main-2")
    assert status.etcd_restore_revision == 1000
    aws = AwsStatus.of(status)
    assert (aws.hosted_zone, aws.tag_keys) == (HostedZone("Z1", "example.com"), {"a", "b"})
    assert aws.root_devices == {"ami-1": RootDevice("/dev/sda1", 8)}
    assert aws.merged_into(status).encode() == STORED


def test_the_first_releases_flags_are_read():
    assert ClusterStatus.decode({"clearing": "yes"}).restoring
    assert not ClusterStatus.decode({"clearing": "", "applying": ""}).restoring


def test_an_edit_changes_only_its_own_key():
    edited = replace(ClusterStatus.decode(STORED), applying=False, rotation_stage="issue")
    expected = {key: text for key, text in STORED.items() if key != "applying"}
    assert edited.encode() == expected | {"rotation": "issue"}


def test_a_version_of_any_name_stays_a_version():
    status = ClusterStatus({"crun": "1.0", "endpoint": "2.0"})
    assert ClusterStatus.decode(status.encode()) == status
