"""An unexpected exception gives one line and a private log, wherever it is raised."""

import re
import stat
import tempfile
from pathlib import Path

import pytest

from kubewright import crashes
from tests.e2e.terraform import Module, cluster
from tests.e2e.users import User
from tests.spec.samples import manifest

SECRET = "hunter2"
# The secret is not spelled in the source, since a traceback quotes the lines that raised.
FAIL = """
import os, threading
def fail(*arguments, **more):
    password = os.environ["SECRET"]
    try:
        {}[password]
    except KeyError as error:
        error.add_note(password)
        raise ExceptionGroup(password, [ValueError(password)]) from error
"""
IN_THE_STORE = "import kubewright.store.state as state; state.open_state = fail"
IN_A_THREAD = """
import kubewright.store.state as state
def open_state(url, real=state.open_state):
    (thread := threading.Thread(target=fail)).start()
    thread.join()
    return real(url)
state.open_state = open_state
"""
# As a library that is written in Rust panics.
PANIC = """
class Panic(BaseException): pass
def fail(*arguments): raise Panic(os.environ["SECRET"])
"""


def missing(module):
    return f"import sys; sys.modules[{module!r}] = None"


@pytest.fixture
def user(home):
    (home / "tmp").mkdir()
    user = User(home)
    user.environment |= {"PYTHONPATH": str(home), "TMPDIR": str(home / "tmp"), "SECRET": SECRET}
    user.environment["KUBEWRIGHT_CACHE"] = str(home / "cache")
    return user


def crash(user, fault, *command):
    """Run the command with that code loaded into Python, and return what it said and its log."""
    (user.home / "sitecustomize.py").write_text(FAIL + fault)
    with user.start(*command) as process:
        try:
            said = "".join(process.communicate(timeout=120))
        finally:
            process.kill()
    assert process.returncode == 1, said
    log = Path(re.search(r"/\S+\.log", said)[0])
    assert stat.S_IMODE(log.stat().st_mode) == 0o600
    assert "Traceback" in log.read_text()
    assert "Traceback" not in said
    assert SECRET not in said + log.read_text()
    return said, log.read_text()


@pytest.mark.parametrize(
    ("line", "fault", "logged"),
    [
        (f"get clusters --name {SECRET}", IN_THE_STORE, ["KeyError", "ValueError", "in fail"]),
        ("credential --state file:///none --name a", IN_THE_STORE, ["in answer_kubectl"]),
        ("get clusters", PANIC + IN_THE_STORE, ["Panic"]),
        ("get clusters -o yaml", IN_A_THREAD, ["threading.py", "in fail"]),
        ("version", missing("typer"), ["import of typer halted"]),
    ],
    ids=["command", "credential", "panic", "thread", "import"],
)
def test_a_command_prints_one_line(user, line, fault, logged):
    said, log = crash(user, fault, "kubewright", *line.split())
    assert re.fullmatch(r"Error: Kubewright failed unexpectedly with .*\n", said)
    assert [text for text in logged if text not in log] == []


def test_an_edit_is_not_lost(user):
    user.kubewright("create", "-f", "-", stdin=manifest())
    user.environment["KUBE_EDITOR"] = "echo '# mine' >>"
    fault = """
import kubewright.cli.ui.editor as editor
editor.parse = fail
"""
    said, _ = crash(user, fault, "kubewright", "edit", "cluster", "demo")
    assert "# mine" in Path(re.search(r"kept in (\S+)\. ", said)[1]).read_text()


def test_a_log_that_cannot_be_written_is_no_second_crash(monkeypatch, home):
    monkeypatch.setattr(tempfile, "tempdir", str(home / "gone"))
    assert "could not be written: No such file" in crashes.report(ValueError())


def test_an_interrupt_while_modules_load_is_no_crash(user):
    fault = "import gc\ndef stop(limit): raise KeyboardInterrupt\ngc.set_threshold = stop"
    (user.home / "sitecustomize.py").write_text(fault)
    assert user.kubewright("version", code=-2).stderr == ""


@pytest.mark.binaries
@pytest.mark.parametrize(
    "fault",
    [missing("grpc"), missing("pydantic"), IN_THE_STORE, PANIC + IN_THE_STORE],
    ids=["before the handshake", "while loading", "in a call", "panic"],
)
def test_terraform_shows_the_line_in_a_diagnostic(user, fault):
    user.kubewright("provider", "install")
    module = Module(user, "terraform").write({"demo": cluster()})
    said, _ = crash(user, fault, *module.command, "plan")
    assert "Kubewright failed unexpectedly" in " ".join(said.split())
