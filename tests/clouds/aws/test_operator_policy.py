"""The documented IAM policy allows every call in the source, also those that no test makes."""

import ast
from pathlib import Path

import botocore.session
from botocore import xform_name

from kubewright.clouds import aws
from tests.clouds.aws.policies import allows, documented_policy

# With the prefix of each one's IAM actions. The `aws` fixture checks S3's, which need a path.
SERVICES = {name: name for name in ("autoscaling", "ec2", "events", "iam", "route53", "sqs", "sts")}
SERVICES |= {"elb": "elasticloadbalancing", "elbv2": "elasticloadbalancing", "ssm": "ssm"}


def named_operations():
    """The IAM actions that each operation in the source may stand for."""
    session, actions = botocore.session.get_session(), {}
    for service, prefix in SERVICES.items():
        for operation in session.get_service_model(service).operation_names:
            actions.setdefault(xform_name(operation), []).append(f"{prefix}:{operation}")
    root = Path(aws.__file__).parent
    named = {
        node.value
        for path in root.rglob("*.py")
        if root / "agent" not in path.parents
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Constant) and node.value in actions
    }
    assert {"reboot_instances", "set_subnets", "update_assume_role_policy"} < named
    return {name: actions[name] for name in named}


def refused(policy, operations):
    return [name for name, each in operations.items() if not any(allows(policy, a) for a in each)]


def test_the_operators_policy_allows_every_operation_that_the_source_names():
    assert refused(documented_policy(), named_operations()) == []


def test_the_read_only_policy_allows_every_read_and_no_write():
    operations = named_operations()
    writes = [name for name in operations if not name.startswith(("describe_", "get_", "list_"))]
    assert refused(documented_policy(read_only=True), operations) == writes
