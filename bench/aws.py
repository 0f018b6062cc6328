"""How fast a plan of a cluster on AWS is against Terraform's, and how many calls it makes."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from bench.figures import ratio, seconds
from tests.clouds.aws.account import NAME, ZONES
from tests.clouds.aws.terraform import against, terraform
from tests.e2e.users import User
from tests.fakes.aws import Moto

RUNS = 5
_GROUP = "{{apiVersion: kubewright/v1, kind: InstanceGroup, metadata: {{name: more-{}}}, spec: {}}}"
_GROUPS_AT_FIRST = 6


def measure() -> Iterator[str]:
    aws = Moto()
    aws.reset()
    with tempfile.TemporaryDirectory() as home:
        user, code = User(Path(home)), Path(home, "out/terraform")
        user.environment |= aws.environment
        user.kubewright(
            "create", "cluster", NAME, f"--zones={ZONES}", "--master-count=3", "--target=terraform"
        )
        theirs = partial(terraform, code, environment=aws.environment | against(aws))
        theirs("init")
        theirs("apply", "-auto-approve")
        flags = ("--cloudonly", "--detailed-exitcode")
        plan = partial(user.kubewright, "update", "cluster", NAME, *flags)
        ours, baseline = [], []
        for _ in range(RUNS):
            ours.append(seconds(plan))
            baseline.append(seconds(partial(theirs, "plan", "-detailed-exitcode")))
        yield ratio("Plan on AWS with no change", ours, "terraform plan", baseline, 0.2)
        for groups in (_GROUPS_AT_FIRST, 10, 100):
            if more := range(groups - _GROUPS_AT_FIRST):
                text = "\n---\n".join(_GROUP.format(number, "{role: Node}") for number in more)
                user.kubewright("replace", "--force", "-f", "-", "--name", NAME, stdin=text)
                user.kubewright("update", "cluster", NAME, "--yes", "--target=direct")
            aws.calls.clear()
            plan()
            most = 70 if groups == 100 else 72 + 2 * len(more)
            hooks = aws.calls.count("autoscaling:DescribeLifecycleHooks")
            calls = len(aws.calls) - hooks
            verdict = "met" if calls <= most else "MISSED"
            yield f"Its calls with {groups} groups: {calls}; target {most}: {verdict}"
            yield f"  and for lifecycle hooks: {hooks}"
    aws.close()
