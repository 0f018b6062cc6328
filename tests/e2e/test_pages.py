"""The tutorial and the Python page, run as they are written."""

import re
import sys

import pytest

from tests.downloads import ROOT
from tests.e2e.users import EXAMPLES, user_at

pytestmark = pytest.mark.binaries


def blocks(page):
    text = (ROOT / "docs" / page).read_text()
    return re.findall(r"^```(\w+)\n(.*?)^```$", text, re.DOTALL | re.MULTILINE)


@pytest.fixture
def user(home):
    with user_at(home, ordinary=True) as user:
        yield user
        assert (user.directories(), user.processes()) == ([], [])


def test_the_tutorial(user):
    files, printed = ["cluster.yaml", "web.yaml"], []
    for language, block in blocks("getting-started.md"):
        if language == "sh":
            printed += [user.run("sh", "-c", line).stdout for line in block.splitlines()]
        elif files:
            (user.home / files.pop(0)).write_text(block)
        else:
            *kept, _ = (file := user.home / "cluster.yaml").read_text().splitlines(keepends=True)
            file.write_text("".join(kept) + block)
    assert "hello\n" in printed
    assert any("replaces 1 machine" in each and "--max-pods" in each for each in printed)
    assert "+ create Deployment web of service web" in next(
        each for each in printed if "--yes" in each
    )
    assert "after 1 change." in printed[-4]


def test_the_python_page(user):
    (user.home / "examples").mkdir()
    (user.home / "examples/local.yaml").write_text((EXAMPLES / "local.yaml").read_text())
    script = "\n".join(block for _, block in blocks("python.md"))
    check = 'subprocess.run("kubectl --kubeconfig kubeconfig get nodes".split(), check=True)'
    script = script.replace("assert not cluster.validate", f"{check}\nassert not cluster.validate")
    done = user.run(sys.executable, "-c", f"import subprocess\n{script}")
    assert done.stdout.count(" Ready ") == 3
    assert "create Machines workers" in done.stdout
    assert "Waiting for the API" in done.stdout
    assert "spec.kubelet.maxPod is not a known field Did you mean maxPods?" in done.stdout
    assert done.stderr == ""
    assert not (user.home / ".kube/config").exists()
