"""The real aws provider imports a cluster that Kubewright built, with each kind of resource."""

import json

import pytest

from tests.cli.conftest import kw  # noqa: F401
from tests.clouds.aws.account import APPLY, NAME, assert_settled, counts, write
from tests.clouds.aws.conftest import aws, moto_server  # noqa: F401
from tests.clouds.aws.terraform import against, terraform
from tests.clouds.aws.test_apply import everything

pytestmark = pytest.mark.binaries

PROVIDER_DEFAULTS = {
    # Only the provider has these, so no import can read them.
    *("force_delete", "force_delete_warm_pool", "ignore_failed_scaling_activities"),
    "wait_for_capacity_timeout",
    # moto does not report these.
    *("dns_record_client_routing_policy", "enable_zonal_shift"),
    "capacity_reservation_specification",
    # The provider's default is below that of SQS, and far above the size of any event.
    "max_message_size",
}


def test_the_plan_after_the_import_sets_only_the_providers_defaults(aws, kw, tmp_path):  # noqa: F811
    mixed = {"mixedInstancesPolicy": {"instances": ["m5.large", "m5a.large"]}}
    spec = everything(aws) | {"sshAccess": ["192.0.2.0/24", "2001:db8::/32"]}
    write(spec, key=True, jump={"role": "Bastion"}, mixed=mixed)
    kw(APPLY)
    before = counts(aws)
    kw(f"update cluster {NAME} --target terraform --out code --yes")
    code, environment = tmp_path / "code", against(aws)
    terraform(code, "fmt", "-check", "-diff")
    terraform(code, "init")
    terraform(code, "plan", "-out=saved", "-parallelism=30", environment=environment)

    planned = json.loads(terraform(code, "show", "-json", "saved"))["resource_changes"]
    actions = {(each["type"], *each["change"]["actions"]) for each in planned}
    others = {each for each in actions if each[1] not in ("no-op", "update")}
    assert others == {("aws_s3_object", "create")}
    updates = (each["change"] for each in planned if each["change"]["actions"] == ["update"])
    pairs = ((each["before"], each["after"]) for each in updates)
    changed = {key for before, after in pairs for key in before if before[key] != after.get(key)}
    assert changed == PROVIDER_DEFAULTS
    terraform(code, "apply", "-parallelism=30", "saved", environment=environment)
    assert counts(aws) == before
    terraform(code, "plan", "-detailed-exitcode", "-parallelism=30", environment=environment)
    assert_settled(kw)


def test_terraform_plans_the_removal_of_a_group_only_after_its_drain(aws, kw, tmp_path):  # noqa: F811
    write(old={})
    kw(APPLY)
    write()
    kw("apply -f c.yaml --target terraform --out code --yes")
    code, environment = tmp_path / "code", against(aws)
    terraform(code, "fmt", "-check", "-diff")
    terraform(code, "init")
    with pytest.raises(AssertionError, match="have not been drained"):
        terraform(code, "plan", "-parallelism=30", environment=environment)
    kw(f"rolling-update cluster {NAME} --cloudonly --yes")
    terraform(code, "plan", "-parallelism=30", environment=environment)
