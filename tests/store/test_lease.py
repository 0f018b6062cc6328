import json
import os
import subprocess
import sys
import threading
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from kubewright.errors import Conflict, TemporaryError
from kubewright.store import lease as lease_module
from kubewright.store.process import has_ended, this_process
from kubewright.store.state import open_state

CONTENDER = """
import sys
from kubewright.errors import Conflict
from kubewright.store.state import open_state

cluster = open_state(sys.argv[1]).cluster("demo")
print("ready", flush=True)
input()
try:
    with cluster.lock("apply"):
        print("won", flush=True)
        sys.stdin.read()
except Conflict:
    print("refused", flush=True)
"""


@contextmanager
def contenders(url, count):
    """Processes that ask for the lock at the same moment. The winner keeps it."""
    with ExitStack() as stack:
        command = [sys.executable, "-c", CONTENDER, url]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
        processes = [stack.enter_context(subprocess.Popen(command, **pipes)) for _ in range(count)]
        assert [process.stdout.readline() for process in processes] == ["ready\n"] * count
        for process in processes:
            process.stdin.write("\n")
        outcomes = [process.stdout.readline().strip() for process in processes]
        assert sorted(outcomes) == ["refused"] * (count - 1) + ["won"]
        yield processes[outcomes.index("won")]


def test_one_process_wins_and_one_takes_over_when_it_is_killed(url, blobs):
    with contenders(url, 3) as winner:
        with pytest.raises(Conflict, match=rf"pid {winner.pid}\), for apply"):
            open_state(url).cluster("demo").lock("edit").__enter__()
        winner.kill()
        # Not reaped yet: a zombie holds nothing either.
        os.waitid(os.P_PID, winner.pid, os.WEXITED | os.WNOWAIT)
        with contenders(url, 3) as successor:
            claim = json.loads(blobs.read("demo/lock.json").content)
            assert claim["process"]["pid"] == successor.pid
    assert blobs.directories() == []


def test_a_second_writer_learns_who_holds_the_lock(state, demo, clock, monkeypatch):
    monkeypatch.setenv("LOGNAME", "ada")
    with demo.lock("apply"), state.cluster("other").lock("apply"):
        clock.sleep(10)
        with pytest.raises(Conflict) as refusal:
            demo.lock("delete").__enter__()
    holder = f"ada on {os.uname().nodename} (pid {os.getpid()})"
    assert f"{holder}, for apply, since 2030-01-01 00:00:00 UTC" in refusal.value.message
    assert "expires at 00:01:00 UTC, in 50s" in refusal.value.fix


def test_a_failure_under_the_lock_leaves_nothing(demo, blobs):
    with pytest.raises(ZeroDivisionError), demo.lock("create"):
        raise ZeroDivisionError
    assert blobs.directories() == []


def test_an_expired_lease_is_taken_and_its_holder_finds_out(demo, clock):
    with ExitStack() as first:
        old = first.enter_context(demo.lock("apply"))
        clock.sleep(61)
        with demo.lock("delete") as new:
            with pytest.raises(Conflict, match=r"lost its lock.*for delete"):
                old.check()
            first.close()
            new.check()
        with pytest.raises(Conflict, match="lost its lock"):
            old.check()


def test_a_holder_that_slept_keeps_a_lease_that_nobody_took(demo, clock):
    with demo.lock("apply") as lease:
        clock.sleep(3600)
        lease.check()
        with pytest.raises(Conflict, match="in 60s"):
            demo.lock("delete").__enter__()


def test_the_lease_is_renewed_in_the_background(demo, blobs, clock, monkeypatch):
    monkeypatch.setattr(lease_module, "RENEW_EVERY", timedelta(milliseconds=10))
    renewed = threading.Event()
    write = type(blobs).replace

    def watched(self, path, content, seen):
        written = write(self, path, content, seen)
        if b"00:01:50" in content:
            renewed.set()
        return written

    monkeypatch.setattr(type(blobs), "replace", watched)
    with demo.lock("apply"):
        clock.sleep(50)
        assert renewed.wait(20)
        clock.sleep(50)
        with pytest.raises(Conflict, match="locked by"):
            demo.lock("delete").__enter__()


def test_an_outage_matters_only_once_the_lease_has_run_out(demo, blobs, clock, monkeypatch):
    def down(self, path):
        raise TemporaryError("The store is down.")

    with demo.lock("apply") as lease:
        monkeypatch.setattr(type(blobs), "read", down)
        clock.sleep(59)
        lease.check()
        clock.sleep(1)
        with pytest.raises(Conflict, match=r"ran out.*store is down"):
            lease.check()


def test_a_damaged_lock_says_what_to_remove(demo, blobs):
    blobs.write("demo/lock.json", b"{}")
    with pytest.raises(Conflict, match=r"remove demo/lock\.json"):
        demo.lock("apply").__enter__()


LONG_AGO = datetime(2000, 1, 1, tzinfo=UTC)
UNUSED_PID = 2**22 + 1


@pytest.mark.parametrize(
    ("holder", "last_seen", "ended"),
    [
        pytest.param({}, None, False, id="alive"),
        pytest.param({"pid": UNUSED_PID}, None, True, id="gone"),
        pytest.param({"started": "1"}, None, True, id="pid reused"),
        pytest.param({"pid": UNUSED_PID, "namespace": "pid:[1]"}, None, False, id="container"),
        pytest.param({"pid": UNUSED_PID, "boot": ""}, LONG_AGO, False, id="boot unknown"),
        pytest.param({"boot": "other"}, LONG_AGO, True, id="earlier boot"),
        pytest.param({"boot": "other"}, None, False, id="running clone"),
        pytest.param({"boot": "other", "machine": "b"}, LONG_AGO, False, id="other machine"),
        pytest.param({"boot": "other", "host": "elsewhere"}, LONG_AGO, False, id="other host"),
    ],
)
def test_a_holder_has_ended_only_with_proof(holder, last_seen, ended):
    here = replace(this_process(), machine="a")
    assert has_ended(replace(here, **holder), last_seen or datetime.now(UTC), here) is ended
