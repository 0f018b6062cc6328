import io
import shlex
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pytest

from kubewright.cli.main import main
from kubewright.store.state import open_state
from tests.spec.samples import manifest


@dataclass
class Result:
    code: int
    out: str
    err: str


class Shell:
    """Runs command lines in process. Calling it expects success, and returns stdout."""

    def __init__(self, capsys, monkeypatch, directory):
        self._capsys, self._monkeypatch, self._directory = capsys, monkeypatch, directory

    def run(self, line, stdin=""):
        self._monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin.encode())))
        code = main(shlex.split(line))
        return Result(code, *self._capsys.readouterr())

    def __call__(self, line, stdin=""):
        result = self.run(line, stdin)
        assert result.code == 0, result.err
        return result.out

    def reads(self, line, stdin=""):
        """Expects success that writes nothing."""
        before = self.files()
        out = self(line, stdin)
        assert self.files() == before
        return out

    def refuses(self, line, stdin=""):
        """Expects a failure that prints no result and writes nothing. Returns stderr."""
        before = self.files()
        result = self.run(line, stdin)
        assert (result.code, result.out) == (1, ""), result.err
        assert "Error: " in result.err
        assert "Traceback" not in result.err
        assert self.files() == before
        return result.err

    def rows(self, line):
        return [row.split() for row in self.reads(line).splitlines()[1:]]

    def files(self):
        return {path: path.is_file() and path.read_bytes() for path in self._directory.rglob("*")}


@pytest.fixture
def kw(capsys, monkeypatch, tmp_path, tmp_path_factory):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path_factory.mktemp("edits")))
    monkeypatch.setenv("USER", "zoe")
    monkeypatch.setenv("KUBE_EDITOR", "false")
    monkeypatch.delenv("NO_COLOR", raising=False)
    return Shell(capsys, monkeypatch, tmp_path)


@pytest.fixture
def demo(kw):
    """A stored cluster with the groups `control` and `nodes`, and its manifest in c.yaml."""
    Path("c.yaml").write_text(manifest())
    kw("create -f c.yaml")
    return open_state().cluster("demo")
