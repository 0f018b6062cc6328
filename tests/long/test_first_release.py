"""A local cluster that the first release made."""

import pytest

from tests.e2e.users import manifest, user_at
from tests.promises.first_release import first_release

pytestmark = [pytest.mark.binaries, pytest.mark.timeout(1200)]


@pytest.mark.parametrize("stopped", [False, True], ids=["running", "after a reboot"])
def test_it_is_rolled_once_backed_up_upgraded_and_deleted(tmp_path, stopped):
    (home := tmp_path / "user").mkdir()
    (home / "c.yaml").write_text(manifest("demo", cluster={"kubernetesVersion": "1.33"}))
    with user_at(home) as user:
        user.run(*first_release(tmp_path / "old"), "apply", "-f", "c.yaml", "--yes")
        user.kubectl("create", "configmap", "kept", "--from-literal=since=the-start")
        old = user.nodes()
        user.kubewright("validate", "cluster", "demo", "--wait", "2m")
        user.kubewright("backup", "create", "demo")
        assert "agent version" in user.kubewright("apply", "-f", "c.yaml").stdout
        if stopped:
            user.cut_power()

        user.kubewright("apply", "-f", "c.yaml", "--yes")
        user.kubewright("validate", "cluster", "demo", "--wait", "2m")
        assert len(user.nodes()) == 2
        assert set(user.nodes()).isdisjoint(old)
        assert user.get("configmap", "kept")["data"] == {"since": "the-start"}
        user.assert_plan_is_empty("demo")

        user.kubewright("backup", "create", "demo")
        user.kubewright("upgrade", "cluster", "demo", "--yes")
        user.kubewright("reconcile", "cluster", "demo", "--yes")
        versions = {node["status"]["nodeInfo"]["kubeletVersion"] for node in user.get("nodes")}
        assert {version[:5] for version in versions} == {"v1.34"}
        assert user.get("configmap", "kept")["data"] == {"since": "the-start"}
        user.assert_plan_is_empty("demo")
        user.kubewright("delete", "cluster", "demo", "--yes")
        assert (user.directories(), user.processes()) == ([], [])
