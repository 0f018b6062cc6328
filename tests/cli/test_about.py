"""What the program prints about itself, and the pages that are generated from it."""

import json
import subprocess
import sys

import pytest

from kubewright import __version__
from kubewright.cli.main import command_tree
from kubewright.spec.schema import json_schema
from scripts.reference import pages
from tests.cli.stores import mark_applied


def commands(command, path=""):
    yield path
    for name, child in getattr(command, "commands", {}).items():
        yield from commands(child, f"{path} {name}")


def imports(*args):
    command = [sys.executable, "-X", "importtime", "-m", "kubewright", *args]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    return {line.rpartition("|")[2].strip().partition(".")[0] for line in lines}


def test_every_command_has_help(kw):
    for path in commands(command_tree()):
        out = kw(f"{path} --help")
        assert out.startswith(f"Usage: kubewright{path} ")
        assert "--state" in out
    assert kw("") == kw("help") == kw("-h")


def test_version(kw):
    assert kw("version --short") == f"{__version__}\n"
    assert "Kubernetes on local: 1.32.3, 1.33.4, 1.34.3" in kw("version")


def test_schema(kw):
    assert json.loads(kw.reads("schema")) == json_schema()


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish", "powershell"])
def test_completion_scripts(kw, shell):
    assert "_KUBEWRIGHT_COMPLETE" in kw.reads(f"completion {shell}")


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("cre", ["create", "credential"]),
        ("get inst", ["instancegroups", "instances"]),
        ("edit ig nodes --uns", ["--unset"]),
        ("update cluster --target x --det", ["--detailed-exitcode"]),
        ("update cluster --yes=maybe --det", ["--detailed-exitcode"]),
    ],
)
def test_completing(kw, monkeypatch, capsys, typed, offered):
    monkeypatch.setenv("_KUBEWRIGHT_COMPLETE", "complete_bash")
    monkeypatch.setenv("COMP_WORDS", f"kubewright {typed}")
    monkeypatch.setenv("COMP_CWORD", str(len(typed.split())))
    with pytest.raises(SystemExit):
        kw("")
    assert capsys.readouterr().out.split() == offered


def test_the_generated_pages_are_current():
    stale = [page.name for page, text in pages().items() if page.read_text() != text]
    assert not stale, "Run `make docs`."


def test_help_imports_nothing_slow():
    found = imports("--help")
    assert "typer" in found
    assert not found & {"pydantic", "cryptography", "ruamel", "rich", "obstore"}


def test_the_plugin_imports_nothing_slow_but_cryptography(demo):
    mark_applied("demo")
    found = imports("credential", "--state", demo.url.rpartition("/")[0], "--name", "demo")
    assert "cryptography" in found
    assert not found & {"pydantic", "ruamel", "rich", "obstore", "typer"}


def test_the_plugin_explains_a_failure_as_the_command_does(kw, demo):
    line = f"credential --state {demo.url.rpartition('/')[0]} --name demo"
    done = subprocess.run([sys.executable, "-m", "kubewright", *line.split()], capture_output=True)
    assert (done.returncode, done.stdout, done.stderr.decode()) == (1, b"", kw.refuses(line))
