"""The files that only a cluster on AWS has in its store, cut short."""

import json

import pytest

from tests.clouds.aws.account import APPLY, NAME, changes, holdings, stored, write
from tests.fakes.aws import BUCKET


@pytest.fixture
def cut(aws, kw):
    write()
    kw(APPLY)

    def put(path, content=None):
        content = content or stored(aws, path)
        key = f"team/{NAME}/{path}"
        aws.client("s3").put_object(Bucket=BUCKET, Key=key, Body=content[: len(content) // 2])

    return put


@pytest.mark.slow
def test_the_list_of_add_ons_is_written_again(aws, kw, cut):
    whole = stored(aws, "add-ons/charts.json")
    cut("add-ons/charts.json")
    assert list(changes(kw)) == [f"update File {NAME}-add-on-charts"]
    kw(APPLY)
    assert stored(aws, "add-ons/charts.json") == whole
    assert changes(kw) == {}


def test_the_list_of_api_servers_is_named(kw, cut):
    cut("control-plane.json", json.dumps({"serving": {}, "withdrawn": []}).encode())
    assert "control-plane.json is damaged" in kw.refuses(f"update cluster {NAME}")


def test_what_a_machine_runs_is_named(aws, kw, cut):
    for key in holdings(aws)["Files"]:
        if "/nodes/" in key:
            cut(key.removeprefix(f"team/{NAME}/"))
    write({"kubelet": {"maxPods": 50}})
    assert ".json is missing from the store, or is damaged" in kw.refuses("apply -f c.yaml")
