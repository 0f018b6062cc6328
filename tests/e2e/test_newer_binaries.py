"""etcd 3.5 and containerd 2, from a newer Debian, on an ordinary user's PATH."""

import pytest

from kubewright.clouds.local.node_binaries import newest_versions
from tests.boot.image import from_debian
from tests.e2e.users import EXAMPLES, pod, user_at

pytestmark = pytest.mark.binaries


def test_an_upgrade_takes_them_after_a_backup_and_they_outlast_the_hosts(tmp_path, monkeypatch):
    newer = from_debian()["etcd"].parent
    with monkeypatch.context() as patch:
        patch.setenv("PATH", str(newer), prepend=":")
        # The user cannot write to the tests' cache.
        offered = newest_versions({})
    assert (offered["etcd"][:4], offered["containerd"][:2]) == ("3.5.", "2.")

    (home := tmp_path / "user").mkdir()
    (home / "dev.yaml").write_text((EXAMPLES / "dev.yaml").read_text())
    with user_at(home, ordinary=True) as user:
        user.kubewright("apply", "-f", "dev.yaml", "--yes")
        user.kubectl("create", "configmap", "kept")
        path = user.environment["PATH"]
        user.environment["PATH"] = f"{newer}:{path}"
        user.assert_plan_is_empty("dev")
        user.kubewright("upgrade", "cluster", "dev", "--yes")
        user.environment["PATH"] = path
        user.kubewright("reconcile", "cluster", "dev", "--yes")

        (node,) = user.get("nodes")
        assert offered["containerd"] in node["status"]["nodeInfo"]["containerRuntimeVersion"]
        said = user.kubewright("shell", node["metadata"]["name"], "--", "etcd", "--version")
        assert offered["etcd"] in said.stdout
        assert "before-upgrade" in user.kubewright("backup", "list").stdout
        assert user.get("configmap", "kept")
        limited = {"resources": {"limits": {"cpu": "1", "memory": "64Mi"}}}
        user.create(pod("a", container=limited))
        user.await_ready("a")
        assert user.shell("a", "echo hello") == "hello\n"
        assert "->" not in user.kubewright("upgrade", "cluster", "dev").stdout
        user.assert_plan_is_empty("dev")
