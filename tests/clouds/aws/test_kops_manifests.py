"""kOps' own manifests, and what kOps makes of each."""

import json
import re
from pathlib import Path

import pytest

from tests.clouds.aws.account import assert_settled, counts, localised
from tests.clouds.aws.terraform import validate
from tests.fakes.aws import REGION
from tests.spec.samples import SHARED, needs_shared

pytestmark = [pytest.mark.slow, needs_shared]
DIRECTORY = SHARED / "kops/manifests"
REFUSED = {
    "additionalobjects": "kind: 'KubeSchedulerConfiguration' is not a kind of document",
    # It names a security group of a VPC that it has yet to make.
    "bastionadditional_user-data": "loadBalancer.additionalSecurityGroups: the cluster's VPC",
    "complex": "spec.authentication: is a kOps field that is not supported yet",
    "privateciliumadvanced": "etcdManaged",
    "shared_vpc_ipv6": "ipv6CIDR: is a kOps field that is not supported yet",
}
ACCEPTED = sorted({file.stem for file in DIRECTORY.glob("*.yaml")} - REFUSED.keys())
# One manifest sets this gate, with which no supported API server starts.
REMOVED_GATE = 'ServiceAccountIssuerDiscovery: "true"'
COUNTED = """vpc subnet internet_gateway nat_gateway security_group autoscaling_group
    launch_template ebs_volume lb lb_target_group"""


def take(aws, name):
    text = localised(aws, (DIRECTORY / f"{name}.yaml").read_text())
    Path("c.yaml").write_text(text.replace(REMOVED_GATE, ""))
    return re.search(r"^  name: (\S+)", text, re.MULTILINE)[1].strip('"')


@pytest.mark.parametrize("name", ACCEPTED)
def test_it_applies_plans_nothing_more_and_deletes_to_nothing(aws, kw, name):
    cluster, before = take(aws, name), counts(aws)
    kw("apply -f c.yaml --cloudonly --yes")
    assert counts(aws)["Instances"] >= 2
    assert_settled(kw)
    kw(f"delete cluster {cluster} --yes")
    assert counts(aws) == before


@pytest.mark.parametrize("name", REFUSED)
def test_the_others_are_refused_by_name(aws, kw, name):
    text = (DIRECTORY / f"{name}.yaml").read_text()
    Path("c.yaml").write_text(localised(aws, text) if name.startswith("bastion") else text)
    assert REFUSED[name] in kw.refuses("apply -f c.yaml --yes")


def test_the_one_with_a_removed_feature_gate_is_refused_as_written(aws, kw):
    text = (DIRECTORY / "public-jwks-apiserver.yaml").read_text()
    Path("c.yaml").write_text(localised(aws, text))
    assert "has no feature gate ServiceAccountIssuerDiscovery" in kw.refuses("apply -f c.yaml")


@pytest.mark.binaries
def test_their_terraform_is_valid_and_has_kops_resources(aws, kw, tmp_path):
    for name in ACCEPTED:
        aws.reset()
        take(aws, name)
        kw(f"apply -f c.yaml --target terraform --out modules/{name} --yes")
        code = Path(f"modules/{name}/kubernetes.tf").read_text()
        text = (DIRECTORY / f"{name}.resources.json").read_text().replace("us-test-1", REGION)
        for kind in COUNTED.split():
            ours = re.findall(rf'^resource "aws_{kind}" "(.*)"', code, re.MULTILINE)
            assert sorted(ours) == sorted(json.loads(text).get(f"aws_{kind}", ())), name
    assert len(ACCEPTED) >= 20
    validate(tmp_path, [tmp_path / "modules" / name for name in ACCEPTED])
