"""Which errors of AWS are retried, which are ignored, and what a retry may not make twice."""

import json

import pytest
from moto.events.responses import EventsHandler

from kubewright.clock import Clock
from kubewright.clouds.aws.api import Aws, AwsError
from kubewright.errors import KubewrightError
from tests.clouds.aws.account import APPLY, NAME, assert_settled, counts, write
from tests.clouds.aws.test_apply import PRIVATE, everything
from tests.fakes.aws import REGION

DELETE = f"delete cluster {NAME} --yes"

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("quick_clock")]


def test_credentials_that_were_missing_once_are_looked_for_again(aws, monkeypatch, tmp_path):
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(file := tmp_path / "credentials"))
    api = Aws(REGION, Clock())
    with pytest.raises(KubewrightError, match="Unable to locate credentials"):
        api.call("sts", "get_caller_identity")
    file.write_text("[default]\naws_access_key_id = late\naws_secret_access_key = testing\n")
    assert api.call("sts", "get_caller_identity")["Account"]


def test_a_lost_answer_is_asked_for_again_with_the_same_token(aws, kw):
    write({"subnets": PRIVATE})
    before = counts(aws)
    lost = {
        f"ec2:Create{each}" for each in ("Volume", "NatGateway", "RouteTable", "LaunchTemplate")
    }
    faults = dict.fromkeys(lost, (500, "InternalError", True))
    aws.interfere = lambda call: faults.pop(call, None)
    kw(APPLY)
    assert faults == {}
    assert_settled(kw)
    after = counts(aws)
    # Two root volumes and etcd's. The VPC brings a route table of its own.
    made = {"Volumes": 3, "NatGateways": 1, "RouteTables": 3, "LaunchTemplates": 2}
    assert {kind: after[kind] - before[kind] for kind in made} == made


def test_a_refusal_after_a_lost_answer_says_that_the_first_try_may_have_worked(aws, kw):
    write()
    faults = {"iam:CreateRole": (500, "InternalError", True)}
    aws.interfere = lambda call: faults.pop(call, None)
    assert "An earlier try may have taken effect. Run the command again" in kw.run(APPLY).err
    kw(APPLY)
    assert_settled(kw)


def test_an_address_is_released_although_its_interface_was_not_found(aws, kw):
    write({"subnets": PRIVATE})
    kw(APPLY)
    faults = {
        "ec2:ReleaseAddress": (400, "InvalidNetworkInterfaceID.NotFound", False),
        "iam:DeleteRole": (409, "ConcurrentModification", False),
    }
    aws.interfere = lambda call: faults.pop(call, None)
    kw(DELETE)
    assert faults == {}
    assert (counts(aws)["Addresses"], counts(aws)["Roles"]) == (0, 0)


def test_only_its_own_code_says_that_a_resource_is_gone(aws, kw):
    """Each delete is first refused over another resource. It then finds its own already gone."""
    write(everything(aws), key=True)
    empty = counts(aws)
    kw(APPLY)
    gone = {
        "ec2:DeleteVolume": "InvalidVolume.NotFound",
        "ec2:DeleteVpc": "InvalidVpcID.NotFound",
        "ec2:DeleteSubnet": "InvalidSubnetID.NotFound",
        "ec2:DeleteInternetGateway": "InvalidInternetGatewayID.NotFound",
        "ec2:DeleteNatGateway": "NatGatewayNotFound",
        "ec2:DeleteRouteTable": "InvalidRouteTableID.NotFound",
        "ec2:DeleteSecurityGroup": "InvalidGroup.NotFound",
        "ec2:DeleteLaunchTemplate": "InvalidLaunchTemplateId.NotFound",
        "ec2:ReleaseAddress": "InvalidAllocationID.NotFound",
        "elasticloadbalancing:DeleteLoadBalancer": "LoadBalancerNotFound",
        "events:DeleteRule": "ResourceNotFoundException",
        "iam:DeleteRole": "NoSuchEntity",
    }
    refused = set()

    def interfere(call):
        if call in gone and call not in refused:
            refused.add(call)
            return 400, "InvalidOther.NotFound", False
        return (400, gone[call], True) if call in gone else None

    aws.interfere = interfere
    for _ in range(len(gone) + 1):
        if not (result := kw.run(DELETE)).code:
            break
        assert "InvalidOther.NotFound" in result.err
    assert refused == gone.keys()
    assert counts(aws) == empty


def test_a_name_that_a_message_quotes_is_not_taken_for_a_code(aws):
    with pytest.raises(AwsError, match=r"NoSuchEntity.*InUse"):
        Aws(REGION, Clock()).call("iam", "get_role", RoleName="InUse", ignore=["InUse"])
    denial = AwsError("the cluster not found may not be deleted", "AccessDenied")
    assert not denial.is_one_of(["not found"])


def test_a_target_that_eventbridge_did_not_add_fails_the_apply(aws, kw, monkeypatch):
    write({"nodeTerminationHandler": {"enabled": True}})
    failed = [{"TargetId": "queue", "ErrorCode": "ConcurrentModificationException"}]
    answer = {"FailedEntryCount": 1, "FailedEntries": failed}
    monkeypatch.setattr(EventsHandler, "put_targets", lambda response: json.dumps(answer))
    assert "could not add a target to the rule" in kw.run(APPLY).err
