"""Whether a role's policies allow a call, by IAM's rules for actions and resources."""

import json
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path

from moto.iam.models import iam_backends
from moto.s3.models import s3_backends

from tests.fakes.aws import ACCOUNT, REGION

_S3 = {"GET": "GetObject", "HEAD": "GetObject", "PUT": "PutObject", "DELETE": "DeleteObject"}
_RESOURCE_PARAMETERS = ("ResourceId.", "VolumeId", "InstanceId")


@cache
def documented_policy(*, read_only=False):
    """The operator's or the preview's, for any bucket."""
    page = (Path(__file__).parents[3] / "docs/aws.md").read_text()
    text = page.split("```json")[2 if read_only else 1].split("```")[0]
    return json.loads(text.replace("STATE", "*"))["Statement"]


def policy_of(aws, role):
    iam = aws.client("iam")
    assert iam.list_attached_role_policies(RoleName=role)["AttachedPolicies"] == []
    return [
        statement
        for name in iam.list_role_policies(RoleName=role)["PolicyNames"]
        for statement in iam.get_role_policy(RoleName=role, PolicyName=name)["PolicyDocument"][
            "Statement"
        ]
    ]


def enforce(aws, roles, region=REGION):
    """Deny the keys in `roles` what their roles lack. Returns a list of what was then denied."""
    denied = []

    def permits(key, call, parameters):
        if key not in roles:
            return True
        policies = iam_backends[ACCOUNT]["aws"].get_role(roles[key]).policies.values()
        touched = [v[0] for k, v in parameters.items() if k.startswith(_RESOURCE_PARAMETERS)]
        statements = [each for policy in policies for each in json.loads(policy)["Statement"]]
        # A call that touches several resources must be allowed for each.
        permitted = all(
            allows([each for each in statements if _tags_fit(each, tags)], needed)
            for tags in [_tags_of(aws.ec2(region), each) for each in touched] or [{}]
            for needed in _needed_for(call)
        )
        if not permitted:
            denied.append((roles[key], call))
        return permitted

    aws.permits = permits
    return denied


def _needed_for(call):
    """S3 tells only those who may list a bucket that a key is missing. The others get 403."""
    yield call
    if call.startswith(("s3:GET /", "s3:HEAD /")):
        bucket, _, key = call.partition(" /")[2].partition("/")
        if key and key not in s3_backends[ACCOUNT]["aws"].get_bucket(bucket).keys:
            yield f"s3:GET /{bucket}"


def _tags_of(ec2, resource):
    return dict(ec2.tags.get(resource, {}))


def _tags_fit(statement, tags):
    """Only conditions on a resource's tags are evaluated."""
    tests = statement.get("Condition", {}).get("StringEquals", {})
    desired = {k.partition("/")[2]: v for k, v in tests.items() if ":ResourceTag/" in k}
    return all(_matches(tags.get(key, ""), values) for key, values in desired.items())


def allows(statements, call):
    """`call` is as moto's log has it. Conditions count as met, so a denial here is a real one."""
    action, _, path = call.partition(" ")
    if action == "sts:GetCallerIdentity":
        return True
    if action.startswith("s3:"):
        action = "s3:" + (_S3[action[3:]] if "/" in path.strip("/") else "ListBucket")
    effects = {
        each["Effect"]
        for each in statements
        if _matches(action, each["Action"])
        and (not path or _matches(f"arn:aws:s3:::{path.strip('/')}", each["Resource"]))
    }
    return effects == {"Allow"}


def _matches(text, patterns):
    return any(
        fnmatchcase(text, one) for one in ([patterns] if isinstance(patterns, str) else patterns)
    )
