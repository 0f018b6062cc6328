"""The tutorial and the Python page, run as they are written."""

import io
import re
import subprocess
import sys
import tarfile

import pytest

from kubewright.clouds.local.images import _layer, write_image
from kubewright.clouds.local.node_binaries import busybox
from kubewright.events import ignore
from tests.downloads import ROOT, actionlint, traefik
from tests.e2e.users import EXAMPLES, eventually, user_at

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


def with_libraries(binary):
    """Return an image's layer with the binary at its root."""
    libraries = set(re.findall(r"(/\S+) \(0x", subprocess.check_output(["ldd", binary], text=True)))
    with binary.open("rb") as file:
        libraries |= set(map(bytes.decode, re.findall(rb"/lib\w*/ld-[\w.-]+", file.read(4096))))
    with tarfile.open(fileobj=(layer := io.BytesIO()), mode="w", dereference=True) as archive:
        archive.add(binary, binary.name)
        for library in libraries:
            archive.add(library, library.lstrip("/"))
    return layer.getvalue()


def test_the_development_tutorial(user):
    app = _layer(busybox(ignore), "busybox", ["httpd"])
    write_image(user.home / "app.tar", "app:dev", app, {"Env": ["PATH=/bin"]})
    proxy = with_libraries(traefik())
    write_image(user.home / "traefik.tar", "traefik:v3.7.1", proxy, {"Entrypoint": ["/traefik"]})
    # Nothing but Python.
    path = user.environment["PATH"].split(":")
    user.environment["PATH"] = ":".join(each for each in path if "kubernetes" not in each)
    files, lines = ["dev.yaml", "app.yaml", "deny.yaml", "ingress.yaml"], []
    for language, block in blocks("local-development.md"):
        if language == "yaml":
            (user.home / files.pop(0)).write_text(block)
        lines += block.splitlines() if language == "sh" else []
    lines.remove(delete := "kubewright delete cluster dev --yes")
    lines.insert(-4, "kubewright load image - < traefik.tar")
    printed = [user.run("sh", "-c", line).stdout for line in lines]
    pages = [text for line, text in zip(lines, printed, strict=True) if line.startswith("curl")]
    assert pages == ["first\n", "second\n", "blocked\n", "second\n", "second\n"]
    assert "docker.io/library/app:dev" in printed[lines.index("kubewright get images")]
    assert printed[lines.index("kubewright get clusters")].split()[-1] == "stopped"
    assert ":8080" in (user.home / "ingress.curl").read_text()
    writing = user.kubewright("shell", "control-plane-1", "--", "touch", "/src/a", code=1)
    assert "Read-only" in writing.stderr
    user.assert_plan_is_empty("dev")
    user.run("sh", "-c", delete)


def test_the_pytest_fixtures_leave_nothing_even_after_a_kill(user):
    (example,) = (block for kind, block in blocks("local-development.md") if kind == "python")
    dies = "def test_dies(kubewright_cluster):\n    import os\n    os.kill(os.getpid(), 9)\n"
    (user.home / "test_it.py").write_text(f"{example}\n{dies}")
    done = user.run("pytest", "-v", "-p", "no:cacheprovider", code=None)
    assert (done.returncode != 0, "test_a_pod_runs PASSED" in done.stdout) == (True, True), (
        done.stdout
    )
    eventually(lambda: not list(user.home.glob(".local/share/kubewright/pytest/*")))
    assert not (user.home / ".kube/config").exists()
    subprocess.run([actionlint(), EXAMPLES / "ci/test.yaml"], check=True)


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
