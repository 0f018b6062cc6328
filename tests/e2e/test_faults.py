"""A real cluster that is unlucky. Nothing in it is lost."""

import os
import random
import signal
import socket
import time
from contextlib import suppress

import pytest

from tests.e2e.users import command_line, eventually, manifest, user_at

pytestmark = pytest.mark.binaries
APPLY = ("apply", "-f", "c.yaml", "--yes")
PORT = 18443


@pytest.fixture(scope="module")
def user(tmp_path_factory):
    with user_at(tmp_path_factory.mktemp("faults")) as user:
        (user.home / "c.yaml").write_text(manifest("unlucky", cluster={"local": {"apiPort": PORT}}))
        yield user


def kill_at_random(user, seed, most_lines, *arguments):
    """After a seeded number of lines of its progress, and a seeded part of a second."""
    dice = random.Random(seed)
    with user.start("kubewright", *arguments) as process:
        said = [process.stderr.readline() for _ in range(dice.randint(1, most_lines))]
        time.sleep(dice.random() / 2)
        process.kill()
    assert "Traceback" not in "".join(said)


def assert_whole(user):
    user.kubewright("validate", "cluster", "unlucky", "--wait", "3m")
    assert user.get("configmap", "kept")["data"] == {"a": "b"}
    user.assert_plan_is_empty("unlucky")


def test_a_port_that_is_taken_is_named(user):
    with socket.create_server(("127.0.0.1", PORT)):
        said = user.kubewright(*APPLY, code=1).stderr
    assert str(PORT) in said
    assert "apiPort" in said


def test_a_create_is_killed_at_random_points(user):
    for seed in range(3):
        kill_at_random(user, seed, 12, *APPLY)
    user.kubewright(*APPLY)
    user.kubectl("create", "configmap", "kept", "--from-literal=a=b")
    assert_whole(user)


def test_an_address_that_a_killed_create_left_reserved_is_freed(user):
    dns = ("--namespace=kube-system", "service", "kube-dns")
    address = user.get(*dns)["spec"]["clusterIP"]
    reservation = user.get("ipaddress", address)
    reservation["metadata"] = {"name": address, "labels": reservation["metadata"]["labels"]}
    user.kubectl("delete", *dns)
    user.create(reservation)

    user.kubewright(*APPLY)

    assert user.get(*dns)["spec"]["clusterIP"] == address
    assert_whole(user)


@pytest.mark.parametrize("binary", [b"etcd", b"kube-apiserver"])
def test_a_program_that_is_killed_comes_back_by_itself(user, binary):
    def running():
        return [p for p in user.processes() if command_line(p).split(b"\0")[0].endswith(binary)]

    (victim,) = running()
    os.kill(victim, signal.SIGKILL)
    eventually(lambda: running() not in ([], [victim]))
    assert_whole(user)


def test_a_supervisor_that_is_killed_takes_all_with_it_and_an_apply_brings_it_back(user):
    everything = user.processes()
    os.kill(everything[0], signal.SIGKILL)
    eventually(lambda: not any(map(is_alive, everything)))
    assert "is stopped" in user.kubewright("validate", "cluster", "unlucky", code=1).stderr
    user.kubewright(*APPLY)
    assert_whole(user)


def test_a_restore_is_killed_at_random_points(user):
    backup = user.kubewright("backup", "create", "--name=unlucky").stdout.strip()
    user.kubectl("create", "configmap", "later")
    restore = ("backup", "restore", backup, "--name=unlucky", "--yes")
    for seed in (1, 5):
        kill_at_random(user, seed, 12, *restore)
    user.kubewright(*restore)
    assert_whole(user)
    user.kubectl("get", "configmap", "later", code=1)


def test_a_roll_and_a_delete_are_killed_at_random_points(user):
    roll = ("rolling-update", "cluster", "unlucky", "--yes")
    kill_at_random(user, 1, 12, *roll, "--force")
    kill_at_random(user, 2, 12, *roll)
    user.kubewright(*APPLY)
    assert_whole(user)

    delete = ("delete", "cluster", "unlucky", "--yes")
    kill_at_random(user, 1, 2, *delete)
    said = user.kubewright(*delete, code=None)
    assert said.returncode == 0 or "There is no cluster" in said.stderr
    assert (user.directories(), user.processes()) == ([], [])


def is_alive(pid):
    with suppress(OSError):
        return command_line(pid) != b""
    return False
