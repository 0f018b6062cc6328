"""Three control-plane nodes and two workers, changed under load. The tests run in order."""

import json

import pytest

from tests.e2e.terraform import Module, cluster
from tests.e2e.traffic import PORT, PUBLISHED, serve_web, unbroken_traffic
from tests.e2e.users import manifest, user_at

pytestmark = pytest.mark.binaries


@pytest.fixture(scope="class")
def user(tmp_path_factory):
    with user_at(tmp_path_factory.mktemp("upgrade")) as user:
        yield user


def kubelets(user):
    return [node["status"]["nodeInfo"]["kubeletVersion"] for node in user.get("nodes")]


def backups(user):
    return json.loads(user.kubewright("backup", "list", "demo", "-o", "json").stdout)


class TestCommandLine:
    def test_an_upgrade_refuses_no_write_and_fails_no_call(self, user):
        spec = manifest("demo", 3, 2, cluster=PUBLISHED | {"kubernetesVersion": "1.33"})
        user.kubewright("apply", "-f", "-", "--yes", stdin=spec)
        serve_web(user)
        assert '"1.33.4" -> "1.34.3"' in user.kubewright("upgrade", "cluster", "--yes").stdout
        preview = user.kubewright("reconcile", "cluster").stdout
        assert "replaces 3 machines of group main" in preview
        assert 'kubernetes version: "1.33.4" -> "1.34.3"' in preview
        assert "the API is down" not in preview

        with unbroken_traffic(user, "demo"):
            user.kubewright("reconcile", "cluster", "--yes")

        assert kubelets(user) == ["v1.34.3"] * 5
        assert [(b["name"][17:], b["kubernetes"]) for b in backups(user)] == [
            ("before-upgrade", "1.33.4")
        ]
        user.kubewright("validate", "cluster", "--wait=1m")
        user.assert_plan_is_empty("demo")

    @pytest.mark.timeout(1500)
    def test_so_does_a_rotation_which_can_be_killed_and_shuts_out_the_old_ca(self, user):
        old = user.home / "old.kubeconfig"
        user.kubewright("export", "kubeconfig", "demo", "--admin", "--kubeconfig", old)
        as_before = ("--kubeconfig", old, "--insecure-skip-tls-verify", "get", "nodes")

        with unbroken_traffic(user, "demo"):
            user.kubewright("rotate", "ca", "demo", "--yes", "--until=trust")
            assert (
                "next stage is issue" in user.kubewright("validate", "cluster", "--wait=1m").stderr
            )
            user.kill_at("Removing main", "rotate", "ca", "demo", "--yes")
            user.kubectl(*as_before)
            user.kubewright("rotate", "ca", "demo", "--yes")

        assert "must be logged in" in user.run("kubectl", *as_before, code=1).stderr
        assert "Warning" not in user.kubewright("validate", "cluster", "--wait=1m").stderr
        assert "trusted" not in user.kubewright("get", "certificates").stdout
        user.kubectl("logs", "deployment/web")
        user.assert_plan_is_empty("demo")


class TestTerraform:
    def test_an_upgrade_refuses_no_write_and_fails_no_call(self, user):
        def at(version):
            groups = {
                "main": {"role": "ControlPlane", "min_size": 3},
                "nodes": {"role": "Node", "min_size": 2},
            }
            local = {"ports": [{"host_port": PORT, "node_port": 30081}]}
            return {
                "demo": cluster(kubernetes_version=version, instance_groups=groups, local=local)
            }

        user.kubewright("provider", "install")
        module = Module(user, "terraform").write(at("1.33"))
        module.apply()
        user.kubewright("export", "kubeconfig", "demo")
        serve_web(user)
        with unbroken_traffic(user, "demo"):
            assert "replaces 3 machines of group main" in module.write(at("1.34")).apply()
        assert kubelets(user) == ["v1.34.3"] * 5
        module.assert_plan_is_empty()
