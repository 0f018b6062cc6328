"""Nothing of Helm's outlives the process that started it."""

import os
import signal
import socket
import subprocess
import sys

import pytest

from kubewright.services.scratch import scratch
from tests.e2e.users import eventually

INSTALL = """\
import sys
from pathlib import Path
from kubewright.clock import Clock, finish
from kubewright.events import ignore
from kubewright.services.helm import Helm
from kubewright.services.rendering import RenderedService, Rendering
from kubewright.spec.model.services import Service

helm = Helm(ignore, Clock(), {
    "current-context": "a",
    "contexts": [{"name": "a", "context": {"cluster": "a"}}],
    "clusters": [{"name": "a", "cluster": {"server": sys.argv[1]}}],
})
service = Service.model_validate({"helm": {"chart": "a", "values": {"password": "secret"}}})
rendered = RenderedService("a", service, Rendering(chart=helm.package(Path(sys.argv[2]))))
finish(helm.install(rendered, "", {}, 60), helm.clock)
"""


def test_the_directory_is_private_and_goes_with_its_program():
    with scratch() as work:
        assert work.directory.stat().st_mode & 0o777 == 0o700
        with work.start(["cat"]) as reader:
            assert reader.wait(10) == 0
        with work.start(["sleep", "60"]) as sleeper:
            (work.directory / "file").touch()
    assert (sleeper.returncode, work.directory.exists()) == (-signal.SIGTERM, False)


@pytest.mark.binaries
@pytest.mark.parametrize("kill", [os.kill, os.killpg])
def test_kill_9_leaves_no_helm_process_kubeconfig_or_values(tmp_path, kill):
    (temporary := tmp_path / "tmp").mkdir()
    (chart := tmp_path / "chart").mkdir()
    (chart / "Chart.yaml").write_text("apiVersion: v2\nname: a\nversion: 1.0.0\n")
    with socket.create_server(("127.0.0.1", 0)) as silent_api:
        silent_api.settimeout(120)
        url = f"http://127.0.0.1:{silent_api.getsockname()[1]}"
        with subprocess.Popen(
            [sys.executable, "-c", INSTALL, url, chart],
            env=os.environ | {"TMPDIR": str(temporary)},
            start_new_session=True,
        ) as process:
            connection, _ = silent_api.accept()
            connection.settimeout(10)
            assert connection.recv(65536).startswith(b"GET /version")
            left = {file.name for file in temporary.glob("*/*")}
            kill(process.pid, signal.SIGKILL)
        with connection:
            assert connection.recv(65536) == b"", "the connection closes when Helm ends"
    assert {"kubeconfig", "values.json"} <= left
    eventually(lambda: not list(temporary.iterdir()), timeout=10)
