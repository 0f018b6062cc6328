"""The runner takes over signals and reaps every child, so each test gives it its own process."""

import json
import os
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from dataclasses import asdict

import pytest

from kubewright.clock import Clock, wait_until
from kubewright.node.config.machine import Daemon
from kubewright.node.init.builtin import LOG_LIMIT

MAIN = """
import json, sys
from pathlib import Path
from kubewright.node.config.machine import Daemon
from kubewright.node.init.builtin import Runner

services = [Daemon(**each) for each in json.loads(sys.argv[1])]
Runner(services, {"name": "machine-1"}, Path("logs"), Path("status.json")).run()
"""


def shell(name, script, **options):
    return Daemon(name, ["/bin/sh", "-c", script, name], **options)


def resident(name, **options):
    """Waits without a child process, on a pipe that closes when the test ends."""
    script = "trap 'echo $0 >> stopped; exit' TERM; echo $$ >> $0.pids; read line"
    return shell(name, script, **options)


class Machine:
    def __init__(self, directory):
        self.directory = directory
        self.process = None

    def start(self, *daemons):
        command = [sys.executable, "-c", MAIN, json.dumps([asdict(each) for each in daemons])]
        self.process = subprocess.Popen(command, cwd=self.directory, stdin=subprocess.PIPE)

    def lines(self, name):
        with suppress(FileNotFoundError):
            return (self.directory / name).read_text().splitlines()
        return []

    def status(self, daemon):
        return json.loads("".join(self.lines("status.json")) or "{}").get(daemon, {})

    def until(self, condition):
        def pending_reason():
            assert self.process.poll() is None, "the runner has exited"
            return None if condition() else str(self.lines("status.json"))

        wait_until(pending_reason, goal="the runner", timeout=60, clock=Clock(), interval=0.01)

    def stop(self):
        self.process.terminate()
        return self.process.wait(60)


@pytest.fixture
def machine(tmp_path):
    machine = Machine(tmp_path)
    yield machine
    machine.process.kill()
    machine.process.communicate()


def test_facts_fill_templates_only_and_both_outputs_are_logged(machine):
    command = ["/bin/sh", "-c", 'echo "$0"; echo "$1" >&2', "${name} 'quoted'"]
    machine.start(Daemon("once", command, templates=["--name=${name}"], runs_once=True))
    machine.until(lambda: machine.status("once").get("exitCode") == 0)
    assert machine.lines("logs/once.log") == ["${name} 'quoted'", "--name=machine-1"]


def test_a_service_waits_for_each_need_in_turn(machine, monkeypatch):
    # A relative path, since a socket's path is limited to about a hundred bytes.
    monkeypatch.chdir(machine.directory)
    with socket.socket(socket.AF_UNIX) as unix, socket.socket() as tcp:
        unix.bind("a.sock")
        tcp.bind(("127.0.0.1", 0))
        needs = ["unix:a.sock", f"tcp:{tcp.getsockname()[1]}"]
        machine.start(resident("late", needs=needs))
        for need, listener in zip(needs, (unix, tcp), strict=True):
            machine.until(lambda need=need: machine.status("late").get("waitsFor") == need)
            assert machine.lines("late.pids") == []
            listener.listen()
        machine.until(lambda: machine.lines("late.pids") and not machine.status("late")["waitsFor"])


def test_a_task_is_retried_until_it_works_and_only_then_do_others_start(machine):
    task = shell("task", "echo try >> order; [ $(wc -l < order) = 2 ]", runs_once=True)
    after = shell("after", "echo after >> order", needs=["service:task"], runs_once=True)
    machine.start(after, task)
    machine.until(lambda: machine.status("after").get("exitCode") == 0)
    assert machine.lines("order") == ["try", "try", "after"]
    assert machine.status("task")["failures"] == 0


def test_a_killed_service_is_restarted_and_the_others_are_left_alone(machine):
    machine.start(resident("victim"), resident("bystander"))
    machine.until(lambda: machine.lines("victim.pids") and machine.lines("bystander.pids"))
    os.kill(int(machine.lines("victim.pids")[0]), signal.SIGKILL)
    machine.until(lambda: len(machine.lines("victim.pids")) == 2)
    assert machine.status("victim")["exitCode"] == -signal.SIGKILL
    assert len(machine.lines("bystander.pids")) == 1


def test_failures_are_counted_and_explained(machine):
    machine.start(shell("broken", "echo bad flag; exit 3"), Daemon("missing", ["/no/such"]))
    machine.until(lambda: machine.status("broken").get("failures", 0) >= 2)
    assert [machine.status(name)["exitCode"] for name in ("broken", "missing")] == [3, 127]
    assert machine.lines("logs/broken.log")[:2] == ["bad flag", "bad flag"]
    assert machine.lines("logs/missing.log")[0].startswith("cannot start /no/such: ")


def test_stopping_ends_the_services_last_first(machine):
    names = ["etcd", "api", "kubelet"]
    machine.start(*map(resident, names), resident("never", needs=["unix:none.sock"]))
    machine.until(lambda: all(machine.lines(f"{name}.pids") for name in names))
    assert machine.stop() == 0
    assert machine.lines("stopped") == names[::-1]
    for name in names:
        with pytest.raises(ProcessLookupError):
            os.kill(int(machine.lines(f"{name}.pids")[0]), 0)


def test_a_long_log_is_cut_down_to_its_end(machine):
    log = machine.directory / "logs/talker.log"
    log.parent.mkdir()
    with log.open("wb") as file:
        file.seek(LOG_LIMIT)
        file.write(b"last words\n")
    machine.start(resident("quiet"))
    machine.until(lambda: log.stat().st_size < LOG_LIMIT)
    assert log.read_bytes().endswith(b"last words\n")
