"""A local cluster's node under cgroup version 2. The checks run only in the guest.

They run as its root, to log an ordinary user in and out, and to see what systemd sees.
"""

import json
import os
import pwd
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from kubewright.clouds.local.runtime import cgroups
from tests.cgroup2 import lone_node
from tests.e2e.users import eventually, manifest, pod, user_at

NAME = "tester"
LOGIN = ["/sbin/runuser", "--login", NAME, "--command", 'exec "$@"', "--", "sh"]
# Like su and sudo, it opens no session.
NO_LOGIN = ["/sbin/runuser", "--user", NAME, "--"]
LIMITS = {"limits": {"memory": "64Mi", "cpu": "500m"}}
USERS_SYSTEMD = "user.slice/user-1000.slice/user@1000.service"


def as_root(*command):
    subprocess.run(command, check=True)


@pytest.fixture(scope="module")
def account():
    assert Path("/mnt/run").exists(), "These checks change the system. Run `make test-cgroup2`."
    assert cgroups.is_version_2()
    as_root("/sbin/useradd", "--create-home", NAME)
    as_root("chown", NAME, os.environ["KUBEWRIGHT_CACHE"])
    return pwd.getpwnam(NAME)


@contextmanager
def user_through(way, account):
    with user_at(Path(account.pw_dir)) as user:
        user.prefix = [*way, "env", *(f"{k}={v}" for k, v in user.environment.items())]
        try:
            yield user
        finally:
            as_root("loginctl", "disable-linger", NAME)


@contextmanager
def logged_in():
    with subprocess.Popen([*LOGIN, "cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as shell:
        shell.stdin.write(b"\n")
        shell.stdin.flush()
        assert shell.stdout.readline()
        yield


def start_node(user):
    """Its static pod says which user it runs as."""
    script, ids = "id -u; sleep 9999", {"runAsUser": 12}
    static = pod("limited", script, container={"resources": LIMITS}, securityContext=ids)
    asset = {"name": "a", "path": f"{lone_node.PODS}/a.json", "content": json.dumps(static)}
    described = manifest("two", group={"fileAssets": [asset]})
    apply = ("python", lone_node.__file__, "apply", "-f", "-", "--yes")
    return user.run(*apply, stdin=described).stderr


def assert_pod_runs(user):
    logs = user.directories()[0] / "machines/nodes-1/root/var/log"

    def output():
        return "".join(log.read_text() for log in logs.glob("pods/*/main/0.log"))

    try:
        assert eventually(output, 240).split()[-1] == "12"
    finally:
        print((logs / "kubewright/kubelet.log").read_text()[-4000:])  # noqa: T201


def our_cgroups():
    tops = (top for top, _, _ in os.walk(cgroups.ROOT))
    return [Path(top) for top in tops if "kubewright" in top or "/run-" in top]


def assert_delete_leaves_nothing(user):
    processes = user.processes()
    user.kubewright("delete", "cluster", "two", "--yes")
    assert [pid for pid in processes if Path(f"/proc/{pid}/cwd").exists()] == []
    assert user.directories() == []
    assert our_cgroups() == []


def test_in_a_session_limits_land_in_the_cgroup_and_lingering_keeps_the_node(account):
    with user_through(LOGIN, account) as user:
        with logged_in():
            assert "Isolation: full" in start_node(user)
            as_root("loginctl", "enable-linger", NAME)
        logged_out = time.monotonic()
        assert_pod_runs(user)

        pods = (each for each in our_cgroups() if each.parent.name.startswith("pod"))
        (container,) = (each for each in pods if (each / "memory.max").read_text() != "max\n")
        assert container.is_relative_to(cgroups.ROOT / USERS_SYSTEMD)
        assert (container / "memory.max").read_text() == f"{64 * 2**20}\n"
        assert (container / "cpu.max").read_text() == "50000 100000\n"
        assert (container / "cgroup.procs").read_text()

        # Twice the time that logind leaves a user's systemd running.
        time.sleep(max(0, logged_out + 20 - time.monotonic()))
        assert len(user.processes()) > 5
        assert_delete_leaves_nothing(user)


def test_without_a_session_a_pod_runs_with_no_cgroup(account):
    with user_through(NO_LOGIN, account) as user:
        assert "not through su" in user.kubewright("doctor").stdout
        assert "not enforced" in start_node(user)
        assert_pod_runs(user)
        assert our_cgroups() == []
        assert_delete_leaves_nothing(user)


def test_the_last_logout_stops_a_cluster_as_the_doctor_says(account):
    with user_through(LOGIN, account) as user:
        with logged_in():
            assert "last session ends" in user.kubewright("doctor").stdout
            start_node(user)
            assert user.processes()
        eventually(lambda: not user.processes())
        assert_delete_leaves_nothing(user)
