"""kOps' `addons`."""

import json

import pytest

from kubewright.errors import Invalid
from kubewright.services.channels import channel_objects
from tests.clouds.aws.conftest import aws, moto_server  # noqa: F401
from tests.fakes.aws import BUCKET

ADD_ONS = [
    {"name": "a", "manifest": "old.yaml", "kubernetesVersion": "<1.33.0"},
    {"name": "a", "manifest": "a/new.yaml", "kubernetesVersion": ">= 1.33.0 <1.35.0 || 1.36.1"},
    {"name": "b", "manifest": "../shared.yaml"},
]
FILES = {"x/channel.yaml": {"kind": "Addons", "spec": {"addons": ADD_ONS}}} | {
    path: {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}
    for name, path in {"old": "x/old.yaml", "new": "x/a/new.yaml", "shared": "shared.yaml"}.items()
}


def names(location, kubernetes="1.34.3"):
    return [each["metadata"]["name"] for each in channel_objects(str(location), kubernetes)]


@pytest.fixture
def directory(tmp_path):
    for path, content in FILES.items():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(json.dumps(content))
    return tmp_path


@pytest.mark.parametrize(
    ("kubernetes", "expected"),
    [("1.32.9", ["old"]), ("1.34.3", ["new"]), ("1.35.0", []), ("1.36.1", ["new"])],
)
def test_a_channel_gives_the_manifests_for_the_version(directory, kubernetes, expected):
    assert names(directory / "x/channel.yaml", kubernetes) == [*expected, "shared"]


def test_a_manifest_stands_for_itself(directory):
    assert names(directory / "shared.yaml") == ["shared"]


def test_in_a_bucket(aws):  # noqa: F811
    for path, content in FILES.items():
        aws.client("s3").put_object(Bucket=BUCKET, Key=f"addons/{path}", Body=json.dumps(content))
    assert names(f"s3://{BUCKET}/addons/x/channel.yaml") == ["new", "shared"]
    with pytest.raises(Invalid, match=r"addons/none\.yaml does not exist"):
        names(f"s3://{BUCKET}/addons/none.yaml")
