"""terraform-provider-kops' resources, with a real cluster behind them."""

import shutil

import pytest

from tests.e2e.terraform import Module, both_binaries
from tests.e2e.test_terraform import assert_nothing_is_left, user  # noqa: F401
from tests.e2e.users import EXAMPLES

pytestmark = pytest.mark.binaries


def greetings(user):  # noqa: F811
    return {e["data"]["greeting"] for e in user.get("configmaps", "from-helm", "from-kubectl")}


@both_binaries
def test_providers_fed_from_the_updater_survive_a_change_and_a_destroy(user, binary):  # noqa: F811
    shutil.copytree(EXAMPLES / "terraform/chart", user.home / "terraform/chart")
    module = Module(user, binary).copy(EXAMPLES / "kops", "main.tf")
    assert "healthy = true" in module.apply()
    user.environment["KUBECONFIG"] = str(module.directory / "kubeconfig")
    assert greetings(user) == {"hello"}
    module.assert_plan_is_empty()

    changed = ("-var=max_pods=50", "-var=greeting=bonjour")
    text, changes = module.plan(*changed)
    assert "replaces 1 machine of group nodes" in text
    assert changes["helm_release.greeting"]["actions"] == ["update"]
    assert changes["kubectl_manifest.greeting"]["actions"] == ["update"]
    module.run("apply", "plan")
    assert greetings(user) == {"bonjour"}
    assert user.get("node", "nodes-2")["status"]["capacity"]["pods"] == "50"
    module.assert_plan_is_empty(*changed)
    user.assert_plan_is_empty("demo")

    del user.environment["KUBECONFIG"]
    assert "helm_release.greeting: Destruction complete" in module.destroy()
    assert_nothing_is_left(user)
